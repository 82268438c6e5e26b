// FW Load Model's `backbone` choice. The host makes its inputs anew at each switch, from the lists that it had at first.
// Here each backbone gets back the values and wires that it was left with, and its lists of files follow a refresh.
import { app } from "../../scripts/app.js";
import { afterCall } from "./dom.js";

const CHOICE = "backbone";
const isSetting = ({ name }) => name.startsWith(`${CHOICE}.`);
const widgetOf = (node, name) => node.widgets.find((widget) => widget.name === name);
let refreshedInputs;

function settingsOf(node) {
  const wires = node.inputs.filter(isSetting).map(({ name, link }) => [name, node.graph?.getLink(link)]);
  return {
    values: node.widgets.filter(isSetting).map(({ name, value }) => [name, value]),
    wires: wires.filter(([, link]) => link).map(([name, link]) => [name, link.origin_id, link.origin_slot]),
  };
}

// In order, since a recipe makes the widgets that come after it.
function restore(node, { values, wires }) {
  for (const [name, value] of values) {
    const widget = widgetOf(node, name);
    if (widget) widget.value = value;
  }
  for (const [name, origin, slot] of wires) {
    const input = node.findInputSlot(name);
    if (input >= 0) node.graph.getNodeById(origin)?.connect(slot, node, input);
  }
}

function refreshLists(node) {
  const chosen = refreshedInputs?.required[CHOICE][1].options.find(({ key }) => key === widgetOf(node, CHOICE).value);
  for (const [name, [kind, { options }]] of Object.entries(chosen?.inputs.required ?? {})) {
    if (kind === "COMBO") widgetOf(node, `${CHOICE}.${name}`).options.values = options;
  }
}

function rememberSettings(node) {
  const choice = widgetOf(node, CHOICE);
  let remembered = {};
  let shown = choice.value;
  afterCall(node, "onConfigure", () => {
    remembered = { ...node.properties.backbones };
    shown = choice.value;
  });
  // The host serialises the graph after every change, and so just before a switch.
  afterCall(node, "onSerialize", (saved) => {
    if (shown === choice.value) remembered[shown] = settingsOf(node);
    const others = Object.entries(remembered).filter(([name]) => name !== choice.value);
    if (others.length) saved.properties.backbones = Object.fromEntries(others);
  });
  afterCall(choice, "callback", () => {
    shown = choice.value;
    refreshLists(node);
    if (remembered[shown]) restore(node, remembered[shown]);
  });
  node.refreshComboInNode = (definitions) => {
    refreshedInputs = definitions.FWLoadModel.input;
    refreshLists(node);
  };
}

app.registerExtension({
  name: "FilmWeaver.backbones",
  nodeCreated(node) {
    if (node.comfyClass === "FWLoadModel") rememberSettings(node);
  },
});
