// Keeps each run with the workflow tab that queued it. The host gives a run's messages to whichever tab is in view.
// Here, ours wait until their own tab is.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const BOARD_EVENT = "filmweaver.storyboard";
const tabs = new Map(); // by a run's prompt id; null if no open tab queued it
const cachedNodes = new Map(); // by prompt id, the nodes that the host did not run again
const asked = new Set();
const loadListeners = [];
const boardListeners = [];
let held = []; // messages, each as its run's id and a function that delivers it
let queueing = 0;
let loading = 0;

export const activeTab = () => app.extensionManager?.workflow.activeWorkflow;

// `listener` is called when a graph has been loaded and its tab is active: on opening, a switch of tab or an undo.
export const afterLoading = (listener) => loadListeners.push(listener);

// `listener` gets each message of nodes/storyboard.py's LiveBoard, and `{ node, stopped }` if a run ends early.
export const onBoardMessage = (listener) => boardListeners.push(listener);

// Every node, with the path that the host's messages call it by and the key of its outputs. Subgraphs are included.
export function* everyNode(graph = app.rootGraph, path = "") {
  for (const node of graph.nodes) {
    yield { node, path: `${path}${node.id}`, locator: path ? `${graph.id}:${node.id}` : `${node.id}` };
    if (node.subgraph) yield* everyNode(node.subgraph, `${path}${node.id}:`);
  }
}

const isInView = (id) => !loading && tabs.has(id) && tabs.get(id) === activeTab();

function release() {
  const due = held.filter(({ id }) => isInView(id));
  held = held.filter(({ id }) => !isInView(id) && tabs.get(id) !== null);
  for (const { deliver } of due) deliver();
  for (const { id } of queueing || loading ? [] : held) findTab(id);
}

function whenInView(id, deliver) {
  held.push({ id, deliver });
  release();
}

// For a run that this page did not queue, such as one from before a reload.
async function findTab(id) {
  if (tabs.has(id) || asked.has(id)) return;
  asked.add(id);
  const { workflow_id } = await (await api.fetchApi(`/jobs/${id}`)).json();
  const open = [activeTab(), ...app.extensionManager.workflow.openWorkflows];
  if (!tabs.has(id)) tabs.set(id, (workflow_id && open.find((tab) => tab?.activeState?.id === workflow_id)) || null);
  release();
}

function toBoard(message) {
  if (message.status && !isInView(message.prompt_id)) return; // it would be out of date
  whenInView(message.prompt_id, () => boardListeners.forEach((listener) => listener(message)));
}

// The host's own listener comes before any that an extension adds, so a report is held back before it is sent out.
function watchReports() {
  const dispatch = api.dispatchCustomEvent;
  api.dispatchCustomEvent = function (type, detail) {
    if (type !== "executed" || !detail.output?.filmweaver) return dispatch.call(this, type, detail);
    // A node that the host did not run again sends its last report, which must not claim that work a second time.
    const repeated = cachedNodes.get(detail.prompt_id)?.includes(detail.node) ?? false;
    for (const report of detail.output.filmweaver) report.repeated = repeated;
    whenInView(detail.prompt_id, () => dispatch.call(this, type, detail));
    return true;
  };
}

function watchQueueing() {
  const queuePrompt = api.queuePrompt;
  api.queuePrompt = async function (...parameters) {
    const tab = activeTab();
    queueing += 1;
    try {
      const reply = await queuePrompt.apply(this, parameters);
      tabs.set(reply.prompt_id, tab);
      return reply;
    } finally {
      queueing -= 1;
      release();
    }
  };
}

function watchLoading() {
  const loadGraphData = app.loadGraphData;
  app.loadGraphData = async function (...parameters) {
    loading += 1;
    try {
      return await loadGraphData.apply(this, parameters);
    } finally {
      loading -= 1;
      for (const listener of loadListeners) listener();
      release();
    }
  };
}

app.registerExtension({
  name: "FilmWeaver.runs",
  init() {
    watchQueueing();
    watchLoading();
    watchReports();
    api.addEventListener("execution_cached", ({ detail }) => cachedNodes.set(detail.prompt_id, detail.nodes));
    api.addEventListener(BOARD_EVENT, ({ detail }) => toBoard(detail));
    for (const name of ["execution_error", "execution_interrupted"]) {
      api.addEventListener(name, ({ detail }) => toBoard({ prompt_id: detail.prompt_id, node: detail.node_id, stopped: true }));
    }
  },
});
