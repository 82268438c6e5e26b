// Puts a board on FW Render Script, and brings it each run's messages.
// The widget's value is part of the host's cache key. The cards are not: they are a property of the node.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { Board } from "./board.js";
import { afterCall } from "./dom.js";
import { activeTab, afterLoading, everyNode, onBoardMessage } from "./runs.js";
import { scriptBoxes } from "./script_box.js";

const DEFAULT_SIZE = [520, 860];
const MIN_HEIGHT = 420;
const boards = new WeakMap();
const latestRuns = new WeakMap(); // for each tab, by node: an undo takes back edits, and not what was rendered

const everyBoard = () => [...everyNode()].filter(({ node }) => boards.has(node)).map((found) => ({ ...found, board: boards.get(found.node) }));

function runsOfTab() {
  if (!latestRuns.has(activeTab())) latestRuns.set(activeTab(), new Map());
  return latestRuns.get(activeTab());
}

function addBoard(node, name) {
  const board = new Board(node, scriptBoxes.get(node), (run) => runsOfTab().set(`${node.graph?.id}:${node.id}`, run));
  boards.set(node, board);
  const widget = node.addDOMWidget(name, "FW_STORYBOARD", board.root, {
    getValue: () => board.value,
    setValue(value) {
      board.value = value;
      board.draw();
    },
    getMinHeight: () => MIN_HEIGHT,
    hideOnZoom: false,
  });
  afterCall(node, "onConfigure", () => {
    if (node.properties.storyboard?.cards) board.run = JSON.parse(JSON.stringify(node.properties.storyboard));
    board.draw();
  });
  afterCall(node, "onExecuted", (output) => output?.filmweaver && board.finish(output.filmweaver.at(-1)));
  return { widget };
}

// FW Evaluate Film names the weakest shot by its clip, so a retake clears the flag.
function flagWeakest(output) {
  const report = output?.filmweaver?.at(-1);
  for (const { board } of report?.metrics ? everyBoard() : []) {
    board.flag = report.flag;
    board.draw();
  }
}

onBoardMessage((message) => everyBoard().find(({ path }) => path === message.node)?.board.update(message));

afterLoading(() => {
  for (const { node, board } of everyBoard()) {
    const latest = runsOfTab().get(`${node.graph.id}:${node.id}`);
    const film = (board.choices.outline ?? board.run.outline)?.film;
    // An undo of "Open a script" goes back to the other film's cards.
    if (latest?.outline && (!film || film === latest.outline.film)) board.show(latest);
  }
  Object.values(app.nodeOutputs).forEach(flagWeakest);
});

app.registerExtension({
  name: "FilmWeaver.storyboard",
  getCustomWidgets: () => ({ FW_STORYBOARD: addBoard }),
  nodeCreated(node) {
    if (boards.has(node)) node.setSize(DEFAULT_SIZE);
  },
  init() {
    api.addEventListener("executed", ({ detail }) => flagWeakest(detail.output));
  },
});
