// Keeps each run with the workflow tab that queued it. The host gives a run's messages to whichever tab is in view.
// Here, ours wait until their own tab is.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

export const BOARD_EVENT = "filmweaver.storyboard";
const tabs = new Map(); // by a run's prompt id; null if no open tab queued it
const cachedNodes = new Map(); // by prompt id, the nodes that the host did not run again
const asked = new Set();
const loadListeners = [];
let held = [];
let queueing = 0;
let loading = 0;

export const activeTab = () => app.extensionManager?.workflow.activeWorkflow;

// `listener` is called when a graph has been loaded and its tab is active: on opening, a switch of tab or an undo.
export const afterLoading = (listener) => loadListeners.push(listener);

// Every node, with the path that the host's messages call it by and the key of its outputs. Subgraphs are included.
export function* everyNode(graph = app.rootGraph, path = "") {
  for (const node of graph.nodes) {
    yield { node, path: `${path}${node.id}`, locator: path ? `${graph.id}:${node.id}` : `${node.id}` };
    if (node.subgraph) yield* everyNode(node.subgraph, `${path}${node.id}:`);
  }
}

const isInView = (id) => !loading && tabs.has(id) && tabs.get(id) === activeTab();

function release() {
  const due = held.filter(({ detail }) => isInView(detail.prompt_id));
  held = held.filter((event) => !due.includes(event) && tabs.get(event.detail.prompt_id) !== null);
  for (const { type, detail } of due) api.dispatchCustomEvent(type, detail);
  for (const { detail } of queueing || loading ? [] : held) findTab(detail.prompt_id);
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

function hold(event) {
  if (isInView(event.detail.prompt_id)) return;
  event.stopImmediatePropagation();
  if (event.detail.status) return; // it would be out of date
  held.push({ type: event.type, detail: event.detail });
  release();
}

function onExecuted(event) {
  const { output, node, prompt_id } = event.detail;
  if (!output?.filmweaver) return;
  // A node that the host did not run again sends its last report, which must not claim that work a second time.
  for (const report of output.filmweaver) report.repeated = cachedNodes.get(prompt_id)?.includes(node) ?? false;
  hold(event);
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
    api.addEventListener("execution_cached", ({ detail }) => cachedNodes.set(detail.prompt_id, detail.nodes));
    api.addEventListener("executed", onExecuted, { capture: true });
    api.addEventListener(BOARD_EVENT, hold, { capture: true });
    for (const name of ["execution_error", "execution_interrupted"]) {
      api.addEventListener(name, ({ detail: { prompt_id, node_id } }) => {
        api.dispatchCustomEvent(BOARD_EVENT, { prompt_id, node: node_id, stopped: true });
      });
    }
  },
});
