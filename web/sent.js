// The prompt and the pictures exactly as the model got them, folded away until they are asked for.
import { element, viewURL } from "./dom.js";

function beat({ prompt, pictures }) {
  const images = pictures.map((file) => {
    const href = viewURL(file);
    return element("a", { href, target: "_blank" }, element("img", { src: href, alt: "A reference", loading: "lazy" }));
  });
  return [element("div", { className: "fw-sent-pictures" }, ...images), element("pre", {}, prompt)];
}

export function drawSent(beats, properties = {}, title = "What the model got") {
  if (!beats?.length) return undefined;
  return element("details", { className: "fw-sent", ...properties }, element("summary", {}, title), ...beats.flatMap(beat));
}
