// Makes the host's own widgets on our nodes keep what is typed into them.
import { app } from "../../scripts/app.js";

const DECIMALS = 3; // the host rounds a number to the decimals of its arrows' step, so 29.97 fps would become 30
const LINES_HEIGHT = 60;

app.registerExtension({
  name: "FilmWeaver.widgets",
  nodeCreated(node) {
    if (node.constructor.nodeData?.category !== "FilmWeaver") return;
    for (const widget of node.widgets ?? []) {
      if (["fps", "seconds", "image_time", "audio_start"].includes(widget.name)) widget.options.precision = DECIMALS;
      if (widget.name === "lines") widget.options.getMaxHeight = () => LINES_HEIGHT; // the prompt gets the room
      // The host does this only for its own saving nodes. It fills in such as %FW Load Model.backbone%.
      if (widget.name === "filename_prefix") widget.serializeValue = () => comfyAPI.utils.applyTextReplacements(app, widget.value);
    }
  },
});
