// Draws what a FilmWeaver node did (the `lines`, `notices` and `pictures` of nodes/report.py) and colours our edges.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const STYLE = `
.fw-report { box-sizing: border-box; height: 100%; overflow: auto; font: 12px/16px sans-serif; color: var(--input-text, #ddd); }
.fw-report p { margin: 0; overflow-wrap: anywhere; }
.fw-report p:first-child { font-weight: bold; }
.fw-report .fw-notice { color: #d9962b; }
.fw-report .fw-pictures { display: grid; grid-template-columns: repeat(3, 1fr); gap: 4px; margin-top: 4px; }
.fw-report figure { margin: 0; min-width: 0; font-size: 10px; line-height: 12px; text-align: center; white-space: pre-line; }
.fw-report img { display: block; width: 100%; height: 84px; object-fit: contain; margin-bottom: 2px; }
`;
const EDGE_COLOURS = {
  FW_MODEL: "#b39ddb",
  FW_SHOT: "#e0e0e0",
  FW_FILM: "#ef7f7f",
  FW_SHOT_CACHE: "#ffb74d",
  FW_TEMPORAL_CACHE: "#66d19e",
};
const LINE_HEIGHT = 16;
const CHARACTER_WIDTH = 6.2;
const PICTURE_ROW_HEIGHT = 116;
const MARGIN = 10;
const MOST_HEIGHT = 320; // a longer report scrolls

// Prompts are users' text, so everything goes in as text and never as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function figure({ file, caption, query }) {
  const src = api.apiURL(`/view?${new URLSearchParams(file)}`);
  return element("figure", { title: query ?? "" }, element("img", { src, alt: caption }), element("figcaption", {}, caption));
}

// Worked out from the text, since a node that is off screen has no layout to measure.
function heightOf({ lines, notices, pictures }, width) {
  const rows = [...lines, ...notices].map((text) => Math.ceil((text.length * CHARACTER_WIDTH) / (width - 2 * MARGIN)));
  const height = rows.reduce((a, b) => a + b, 0) * LINE_HEIGHT + Math.ceil(pictures.length / 3) * PICTURE_ROW_HEIGHT;
  return Math.min(height, MOST_HEIGHT) + 2 * MARGIN;
}

function addReport(node) {
  let report = { lines: [], notices: [], pictures: [] };
  const box = element("div", { className: "fw-report" });
  const height = () => heightOf(report, node.size[0]);
  const widget = node.addDOMWidget("report", "FW_REPORT", box, {
    serialize: false, // not an input of the prompt
    hideOnZoom: false,
    margin: MARGIN,
    getMinHeight: height,
    getMaxHeight: height,
  });
  widget.serialize = false; // nor a value in the workflow

  const onExecuted = node.onExecuted;
  node.onExecuted = function (output) {
    onExecuted?.apply(this, arguments);
    if (!output?.filmweaver) return;
    report = output.filmweaver.at(-1);
    box.replaceChildren(
      ...report.lines.map((line) => element("p", {}, line)),
      ...report.notices.map((notice) => element("p", { className: "fw-notice" }, notice)),
      element("div", { className: "fw-pictures" }, ...report.pictures.map(figure)),
    );
    this.setSize([this.size[0], Math.max(this.size[1], this.computeSize()[1])]);
    this.setDirtyCanvas(true, true);
  };
}

app.registerExtension({
  name: "FilmWeaver.report",
  init() {
    document.head.append(element("style", {}, STYLE));
  },
  afterConfigureGraph() {
    // Loading a palette blanks the colours of types that it does not know.
    Object.assign(LGraphCanvas.link_type_colors, EDGE_COLOURS);
    Object.assign(app.canvas.default_connection_color_byType, EDGE_COLOURS);
  },
  nodeCreated(node) {
    if (node.constructor.nodeData?.category === "FilmWeaver") addReport(node);
  },
});
