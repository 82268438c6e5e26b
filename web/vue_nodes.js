// After an undo the host makes every node anew, but its Vue renderer goes on showing the old nodes' elements.
// What was typed or clicked in those would be lost, so the new ones are put in their place.
import { app } from "../../scripts/app.js";
import { afterLoading } from "./runs.js";

const OURS = ["fw-report", "fw-script", "fw-board"];

afterLoading(() => {
  for (const node of app.canvas.graph.nodes) {
    for (const { element } of node.widgets ?? []) {
      const kind = OURS.find((name) => element?.classList.contains(name));
      const shown = kind && document.querySelector(`[data-node-id="${CSS.escape(node.id)}"] .${kind}`);
      if (shown && shown !== element) shown.replaceWith(element);
    }
  }
});
