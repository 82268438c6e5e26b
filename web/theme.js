// The pack's style sheet, and the colours of its edges on a dark or a light canvas.
import { app } from "../../scripts/app.js";
import { element } from "./dom.js";

const EDGE_COLOURS = {
  FW_MODEL: { dark: "#b39ddb", light: "#5e35b1" },
  FW_SHOT: { dark: "#e0e0e0", light: "#37474f" },
  FW_FILM: { dark: "#ef7f7f", light: "#c62828" },
  FW_CAST: { dark: "#64b5f6", light: "#1565c0" },
  FW_GUIDES: { dark: "#f48fb1", light: "#ad1457" },
  FW_SHOT_CACHE: { dark: "#ffb74d", light: "#a35200" },
  FW_TEMPORAL_CACHE: { dark: "#66d19e", light: "#1b6e43" },
};

// Loading a palette blanks the colours of types that it does not know.
function colourEdges() {
  const theme = app.extensionManager.colorPalette.getActiveColorPalette().light_theme ? "light" : "dark";
  for (const [type, colours] of Object.entries(EDGE_COLOURS)) {
    LGraphCanvas.link_type_colors[type] = app.canvas.default_connection_color_byType[type] = colours[theme];
    document.documentElement.style.setProperty(`--color-datatype-${type}`, colours[theme]);
  }
  app.canvas.setDirty(true, true);
}

app.registerExtension({
  name: "FilmWeaver.theme",
  init() {
    document.head.append(element("link", { rel: "stylesheet", href: new URL("style.css", import.meta.url) }));
    app.ui.settings.addEventListener("Comfy.ColorPalette.change", () => setTimeout(colourEdges));
  },
  afterConfigureGraph: colourEdges,
});
