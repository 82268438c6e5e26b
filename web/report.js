// Draws what a FilmWeaver node did: the `lines`, `notices`, `downloads` and `pictures` of nodes/report.py.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { afterCall, element, viewURL } from "./dom.js";
import { afterLoading, everyNode } from "./runs.js";
import { drawSent } from "./sent.js";

const LINE_HEIGHT = 16;
const CHARACTER_WIDTH = 6.2;
const PICTURE_ROW_HEIGHT = 116;
const MARGIN = 10;
const MAX_HEIGHT = 320; // a longer report scrolls
const restorers = new WeakMap();

function figure({ file, caption, query }) {
  const src = viewURL(file);
  return element("figure", { title: query ?? "" }, element("img", { src, alt: caption }), element("figcaption", {}, caption));
}

function link({ label, file, archive }) {
  const href = archive ? api.apiURL(`/filmweaver/archive?${new URLSearchParams(file)}`) : viewURL(file);
  return element("a", { href, download: archive ? `${file.filename}.zip` : file.filename }, `Download ${label}`);
}

// Worked out from the text, since a node that is off screen has no layout to measure.
function heightOf({ lines, notices, pictures, downloads = [], sent = [] }, width) {
  const rows = [...lines, ...notices].map((text) => Math.ceil((text.length * CHARACTER_WIDTH) / (width - 2 * MARGIN)));
  const height = rows.reduce((a, b) => a + b, downloads.length + sent.length) * LINE_HEIGHT + Math.ceil(pictures.length / 3) * PICTURE_ROW_HEIGHT;
  return Math.min(height, MAX_HEIGHT) + 2 * MARGIN;
}

function addReport(node) {
  let report = { lines: [], notices: [], pictures: [] };
  let ownHeight; // the node's, before its first report
  const box = element("div", { className: "fw-report" });
  const height = () => (box.querySelector("details[open]") ? MAX_HEIGHT : heightOf(report, node.size[0]));
  const makeRoom = () => node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
  const widget = node.addDOMWidget("report", "FW_REPORT", box, {
    serialize: false, // not an input of the prompt
    hideOnZoom: false,
    margin: MARGIN,
    getMinHeight: height,
    getMaxHeight: height,
  });
  widget.serialize = false; // nor a value in the workflow

  function show(output) {
    ownHeight ??= node.size[1];
    report = output.filmweaver.at(-1);
    const lines = (report.repeated && report.repeated_lines) || report.lines;
    box.replaceChildren(
      ...lines.map((line) => element("p", {}, line)),
      ...report.notices.map((notice) => element("p", { className: "fw-notice" }, notice)),
      ...(report.downloads ?? []).map(link),
      element("div", { className: "fw-pictures" }, ...report.pictures.map(figure)),
      drawSent(report.sent, { ontoggle: makeRoom }) ?? "",
    );
    makeRoom();
    node.setDirtyCanvas(true, true);
  }

  afterCall(node, "onExecuted", (output) => output?.filmweaver && show(output));
  restorers.set(node, show);

  // Growing for a report is no edit. Were it saved, each undo would be followed by a new step to undo.
  afterCall(node, "onSerialize", (saved) => {
    const [width, height] = saved.size;
    if (ownHeight < height && height <= node.computeSize()[1]) saved.size = [width, ownHeight];
  });
}

// The host keeps each tab's outputs, but makes its nodes anew.
afterLoading(() => {
  for (const { node, locator } of everyNode()) {
    if (app.nodeOutputs[locator]?.filmweaver) restorers.get(node)?.(app.nodeOutputs[locator]);
  }
});

app.registerExtension({
  name: "FilmWeaver.report",
  nodeCreated(node) {
    // The storyboard shows its node's report itself, and needs all the height.
    if (node.constructor.nodeData?.category === "FilmWeaver" && node.comfyClass !== "FWRenderScript") addReport(node);
  },
});
