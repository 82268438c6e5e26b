"""Makes the UI workflows from workflows/api and tools/layouts.yaml, in the real frontend.

It also makes their inputs and thumbnails, and the README's pictures: python -m tools.build_workflows [NAME...]
"""

import json
import sys
from fractions import Fraction
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import yaml
from PIL import Image
from playwright.sync_api import Page

from fw_core.demo.vocabulary import UNSAID
from fw_core.demo.world import Scenes, Takes
from fw_core.media import video
from fw_core.media.pictures import Picture
from tools.comfyui import Server, frontend, model_links, open_workflow, press_run
from tools.demo_pictures import filmed
from tools.example_inputs import write_production_inputs
from tools.paths import NO_COMFYUI, PACK, find_comfyui

WORKFLOWS, IMAGES = PACK / "workflows", PACK / "docs" / "images"
# Each has room for what the node shows once it has run.
_HEIGHTS = {
    "FWLoadModel": 380,
    "FWSampleChunk": 690,
    "FWShotCacheRetrieve": 460,
    "FWShotCacheManual": 340,
    "FWTemporalCache": 100,
    "FWAppendShot": 250,
    "FWExportFilm": 690,
    "FWImportFootage": 250,
    "FWSaveFilm": 220,
    "LoadImage": 320,
    "LoadVideo": 440,
}
_BUILD = """async ([prompt, layout, heights, links]) => {
  await app.loadApiJson(prompt, "workflow");
  const place = (node, [x, y, width, height]) => { node.pos = [x, y]; node.setSize([width, height]); };
  for (const node of app.graph.nodes) {
    const [x, y, height, width = 255] = layout.nodes[node.id];
    place(node, [x, y, width, height ?? heights[node.type] ?? node.computeSize()[1]]);
    // A wired widget still shows its value, which the frontend takes from the last graph that had such a node.
    for (const widget of node.widgets ?? []) if (Array.isArray(prompt[node.id].inputs[widget.name])) widget.value = "";
    for (const widget of node.widgets ?? []) if (widget.name === "control_after_generate") widget.value = "fixed";
    if (node.type === "FWLoadModel" && "5" in prompt && prompt["5"].class_type === node.type) {
      node.title = `FW Load Model (${node.id == 5 ? "final" : "draft"})`;
    }
    const models = links.filter((link) => Object.values(prompt[node.id].inputs).includes(link.name));
    if (models.length) node.properties.models = models;
  }
  const note = LiteGraph.createNode("MarkdownNote", "Read me");
  app.graph.add(note);
  note.widgets[0].value = layout.note;
  place(note, layout.note_at);
  const colours = ["#3f789e", "#4f8a5b", "#a1783c", "#85559e"];
  for (const [index, [title, ids]] of Object.entries(layout.groups).entries()) {
    const nodes = ids.map((id) => app.graph.getNodeById(id));
    const edge = (pick, axis, far) => pick(...nodes.map((node) => node.pos[axis] + far * node.size[axis]));
    const group = new LiteGraph.LGraphGroup(title);
    app.graph.add(group);
    group.color = colours[index];
    group.pos = [edge(Math.min, 0, 0) - 15, edge(Math.min, 1, 0) - 75];
    group.size = [edge(Math.max, 0, 1) + 15 - group.pos[0], edge(Math.max, 1, 1) + 15 - group.pos[1]];
  }
  const ui = app.graph.serialize();
  delete ui.id;
  ui.extra.ds = { scale: 0.7, offset: [130, 260 - Math.min(...app.graph.nodes.map((node) => node.pos[1]))] };
  return ui;
}"""


def _drawn(shape: int, colours: list[list[float]], framing: int, phase: float, frames: int) -> list[Picture]:
    """`colours` are the sky's, the ground's and the character's."""
    scene, alone = Scenes(torch.tensor([colours + colours[2:] * 2]), torch.zeros(1)), torch.tensor([[shape, UNSAID]])
    circles, framings = torch.tensor([[0, 0]]), torch.tensor([[framing, framing]])
    return filmed(
        scene, Takes(alone, circles, framings, torch.zeros(1), torch.tensor([phase]), torch.ones(1)), frames, 256
    )


def _make_inputs() -> None:
    landscape = [[0.16, 0.28, 0.48], [0.1, 0.24, 0.14]]
    for name, shape, colour in (("box", 1, [0.98, 0.55, 0.2]), ("cone", 2, [0.3, 0.98, 0.85])):
        picture = _drawn(shape, [*landscape, colour], 1, 0.2 + shape, 1)[0]
        Image.fromarray(picture).save(WORKFLOWS / "inputs" / f"filmweaver_{name}.png")
    ball = _drawn(0, [[0.38, 0.2, 0.46], [0.1, 0.14, 0.26], [0.98, 0.86, 0.25]], 1, 3.0, 24)
    dusk = [[0.14, 0.4, 0.42], [0.2, 0.12, 0.2]]
    two_shots = _drawn(0, [*dusk, [0.98, 0.4, 0.6]], 0, 1.0, 36) + _drawn(2, [*dusk, [0.6, 0.98, 0.3]], 1, 4.0, 36)
    for name, pictures in (("ball", ball), ("two_shots", two_shots)):
        video.write(WORKFLOWS / "inputs" / f"filmweaver_{name}.mp4", pictures, Fraction(24), video.DELIVERY["mp4"])


def _thumbnail(frames: list[Image.Image], path: Path) -> None:
    side = frames[0].width
    sheet = Image.new("RGB", (2 * side, 2 * side))
    for index in range(4):
        sheet.paste(frames[(2 * index + 1) * len(frames) // 8], (index % 2 * side, index // 2 * side))
    sheet.save(path, quality=88)


def _screenshot(page: Page, left: int, width: int, height: int, top: int = 0) -> Image.Image:
    """A picture of the graph from (`left`, `top`), at full scale."""
    page.evaluate("app.canvas.deselectAll()")
    page.evaluate(
        f"app.canvas.ds.scale = 1; app.canvas.ds.offset = [{110 - left}, {200 - top}]; app.canvas.setDirty(true, true)"
    )
    page.wait_for_timeout(3000)  # for the players to show their first frames
    return Image.open(BytesIO(page.screenshot(clip={"x": 80, "y": 110, "width": width, "height": height}))).convert(
        "RGB"
    )


def _revise(page: Page, server: Server) -> None:
    """Locks the third shot and retakes the second, to show a card in each state."""
    page.locator(".fw-card").nth(2).get_by_role("button", name="Lock").dispatch_event("click")
    page.locator(".fw-card").nth(1).get_by_role("button", name="Retake").dispatch_event("click")
    page.wait_for_selector(".fw-locked", state="attached")
    press_run(page, server)


def main() -> None:
    comfyui = find_comfyui() or sys.exit(NO_COMFYUI)
    _make_inputs()
    write_production_inputs(WORKFLOWS / "inputs")
    layouts = yaml.safe_load((PACK / "tools" / "layouts.yaml").read_bytes())
    with (
        TemporaryDirectory() as base,
        Server(comfyui, Path(base)) as server,
        frontend(server, size=(2500, 1700)) as page,
    ):
        for name, layout in layouts.items():
            if sys.argv[1:] and name not in sys.argv:
                continue
            path = WORKFLOWS / f"{name}.json"
            prompt = json.loads((WORKFLOWS / "api" / path.name).read_bytes())
            ui = page.evaluate(_BUILD, [prompt, json.loads(json.dumps(layout)), _HEIGHTS, model_links()])
            path.write_text(json.dumps(ui, indent=1) + "\n")
            page.wait_for_timeout(1000)  # or a video that is still loading leaves a stray player
            open_workflow(page, path)
            if prompt["1"]["inputs"]["backbone"] != "demo":  # with no weights to run, the graph is its picture
                _screenshot(page, 0, 1200, 1200, -210).resize((512, 512)).save(path.with_suffix(".jpg"), quality=88)
                continue
            film = next(report["file"] for report in press_run(page, server).values() if "file" in report)
            frames = [Image.fromarray(picture) for picture in video.read_clip(server.saved(film))]
            _thumbnail(frames, path.with_suffix(".jpg"))
            if name == "four_modes":
                _screenshot(page, 0, 2100, 1060).save(IMAGES / "four_modes.png", optimize=True)
            if name == "continue_footage":
                _screenshot(page, 290, 1690, 1090).save(IMAGES / "continue_footage.png", optimize=True)
            if name == "script_to_film":
                _revise(page, server)
                _screenshot(page, 295, 1080, 1090).save(IMAGES / "storyboard.png", optimize=True)
            if name == "three_shot_film":
                frames[0].save(IMAGES / "demo.webp", save_all=True, append_images=frames[1:], duration=42, quality=85)


if __name__ == "__main__":
    main()
