// FW Render Script's storyboard. The widget's value is the choices alone, since it is part of the host's cache key.
// The last run's cards are a property of the node, so that they are there again when the workflow is opened.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { drawCard } from "./cards.js";
import { afterCall, element } from "./dom.js";

const LEAST_SIZE = [520, 860];
const LEAST_HEIGHT = 420;
const SCRIPT_HEIGHT = 200;
const boards = new WeakMap();

class Board {
  value = "{}";
  cards = [];
  flag = undefined;
  edited = new Set(); // shots whose keyframes were chosen since the last run
  open = new Set(); // shots whose list of other keyframes is open
  status = element("span", {}, "Press Run to see the storyboard.");
  notices = element("div", { className: "fw-notice" });
  grid = element("div", { className: "fw-cards" });

  constructor(node) {
    this.node = node;
    const file = element("input", { type: "file", accept: ".yaml,.yml,.json,.jsonl,.txt,.md" });
    file.onchange = async () => {
      this.script.value = await file.files[0].text();
      file.value = "";
      this.changed();
    };
    const open = element("button", { type: "button", onclick: () => file.click() }, "Open a script…");
    const content = element("div", {}, element("header", {}, this.status, open), this.notices, this.grid);
    this.root = element("div", { className: "fw-board" }, content);
    this.root.dataset.captureWheel = "true";
    this.root.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), { passive: true });
  }

  get script() {
    return this.node.widgets.find((widget) => widget.name === "script");
  }

  get choices() {
    try {
      return JSON.parse(this.value) ?? {};
    } catch {
      return {}; // the node says what is wrong with it when it runs
    }
  }

  choice(card) {
    const choices = this.choices;
    return { ...choices[card.id], ...choices[card.number] };
  }

  // `origin` is the card that a pinned or excluded keyframe is from.
  choose(card, change, origin) {
    const kept = Object.entries({ ...this.choice(card), ...change }).filter(([, value]) => value?.length ?? value);
    const choice = kept.length ? Object.fromEntries(kept) : undefined;
    this.value = JSON.stringify({ ...this.choices, [card.number]: undefined, [card.id]: choice });
    if (origin) this.edited.add(card.id);
    for (const named of [card, origin]) this.writeId(named);
    this.grid.children[card.number - 1].replaceWith(drawCard(this, card));
    this.changed();
  }

  // With its id in the script, a shot keeps its choices when its prompt is rewritten.
  writeId(card) {
    const saved = this.node.properties.storyboard;
    if (!card?.script?.id_at || saved?.script !== this.script.value) return;
    const [at, text] = card.script.id_at;
    const characters = [...saved.script];
    saved.script = this.script.value = [...characters.slice(0, at), text, ...characters.slice(at)].join("");
    card.script.id_at = null;
    for (const other of this.cards) if (other.script?.id_at?.[0] > at) other.script.id_at[0] += text.length;
  }

  changed() {
    this.node.graph?.change();
    app.extensionManager.workflow.activeWorkflow?.changeTracker?.captureCanvasState();
  }

  complain = (error) => app.extensionManager.toast.add({ severity: "error", summary: error.message });

  show(saved) {
    if (!saved?.cards) return;
    this.cards = saved.cards;
    this.edited.clear();
    this.status.textContent = saved.lines[0];
    this.notices.replaceChildren(...saved.notices.map((notice) => element("p", {}, notice)));
    this.draw();
  }

  draw() {
    this.grid.replaceChildren(...this.cards.map((card) => drawCard(this, card)));
  }

  // Cards arrive one by one while the node runs.
  update({ status, card }) {
    if (status) this.status.textContent = status;
    if (!card || card.number > this.cards.length + 1) return;
    this.cards = Object.assign([...this.cards], { [card.number - 1]: card });
    card.script &&= { ...card.script, id_at: null };
    const [drawn, old] = [drawCard(this, card), this.grid.children[card.number - 1]];
    if (old) old.replaceWith(drawn);
    else this.grid.append(drawn);
  }
}

function addBoard(node, name) {
  const board = new Board(node);
  boards.set(node, board);
  const widget = node.addDOMWidget(name, "FW_STORYBOARD", board.root, {
    getValue: () => board.value,
    setValue(value) {
      board.value = typeof value === "string" ? value : "{}";
      board.draw();
    },
    getMinHeight: () => LEAST_HEIGHT,
    hideOnZoom: false,
  });
  afterCall(node, "onConfigure", () => board.show(node.properties.storyboard));
  afterCall(node, "onExecuted", (output) => {
    const { storyboard: cards, script, lines, notices } = output?.filmweaver?.at(-1) ?? {};
    if (!cards) return;
    node.properties.storyboard = structuredClone({ cards, script, lines, notices });
    board.show(node.properties.storyboard);
    board.changed();
  });
  return { widget };
}

app.registerExtension({
  name: "FilmWeaver.storyboard",
  getCustomWidgets: () => ({ FW_STORYBOARD: addBoard }),
  nodeCreated(node) {
    if (!boards.has(node)) return;
    boards.get(node).script.options.getMinHeight = boards.get(node).script.options.getMaxHeight = () => SCRIPT_HEIGHT;
    node.setSize(LEAST_SIZE);
  },
  setup() {
    const boardOf = (id) => boards.get(app.graph.getNodeById(id) ?? {});
    // FW Evaluate Film names the weakest shot by its clip, so a retake clears the flag.
    api.addEventListener("executed", ({ detail }) => {
      const report = detail.output?.filmweaver?.at(-1);
      if (!report?.metrics) return;
      for (const board of app.graph.nodes.map((node) => boards.get(node)).filter(Boolean)) {
        board.flag = report.flag;
        board.draw();
      }
    });
    api.addEventListener("filmweaver.storyboard", ({ detail }) => boardOf(detail.node)?.update(detail));
    for (const name of ["execution_error", "execution_interrupted"]) {
      api.addEventListener(name, ({ detail }) => boardOf(detail.node_id)?.update({ status: "Stopped. Run carries on." }));
    }
  },
});
