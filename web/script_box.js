// FW Render Script's text box, with line numbers.
// A hidden copy of the text lies under the textarea. It wraps alike, so it gives each line its number and its place.
import { app } from "../../scripts/app.js";
import { element, keepWheel } from "./dom.js";

const MIN_HEIGHT = 140;
export const scriptBoxes = new WeakMap();

class ScriptBox {
  lines = element("div", { className: "fw-lines" });
  input = element("textarea", { spellcheck: false, ariaLabel: "Script", placeholder: "shots:\n  - A red ball circles." });
  root = keepWheel(element("div", { className: "fw-script" }, element("div", {}, element("div", {}, this.lines, this.input))));
  onEdit = () => {};

  get text() {
    return this.input.value;
  }

  set text(text) {
    if (this.input.value !== text) this.input.value = text;
    const rows = this.input.value.split("\n");
    while (this.lines.childElementCount > rows.length) this.lines.lastChild.remove();
    const drawn = [...this.lines.children];
    for (const [index, row] of rows.entries()) {
      const line = drawn[index] ?? this.lines.appendChild(element("div", {}));
      if (line.textContent !== row) line.textContent = row;
    }
  }

  markMistake(line) {
    this.lines.querySelector(".fw-mistaken")?.classList.remove("fw-mistaken");
    this.lines.children[line - 1]?.classList.add("fw-mistaken");
  }

  // Scrolls to these lines, counted from 1, and selects them.
  goTo(first, last = first) {
    const rows = this.text.split("\n");
    const start = rows.slice(0, first - 1).reduce((length, row) => length + row.length + 1, 0);
    this.input.focus({ preventScroll: true });
    this.input.setSelectionRange(start, start + rows.slice(first - 1, last).join("\n").length);
    const scroller = this.root.firstChild;
    scroller.scrollTop = (this.lines.children[first - 1]?.offsetTop ?? 0) - scroller.clientHeight / 3;
  }
}

function addScriptBox(node, name) {
  const box = new ScriptBox();
  scriptBoxes.set(node, box);
  const widget = node.addDOMWidget(name, "FW_SCRIPT", box.root, {
    getValue: () => box.text,
    setValue(text) {
      box.text = String(text ?? "");
    },
    getMinHeight: () => MIN_HEIGHT,
    getMaxHeight: () => Math.max(node.size[1] / 4, MIN_HEIGHT),
    hideOnZoom: false,
  });
  box.text = "";
  box.input.oninput = () => {
    widget.value = box.input.value;
    box.onEdit();
  };
  return { widget };
}

app.registerExtension({ name: "FilmWeaver.script", getCustomWidgets: () => ({ FW_SCRIPT: addScriptBox }) });
