"""FW Export Film."""

import json
import re
from pathlib import Path
from typing import Any

import folder_paths
from comfy.cli_args import args
from comfy_api.latest import InputImpl, io

from fw_core.delivery import Delivery
from fw_core.errors import FilmWeaverError
from fw_core.export import MOST_FPS, cuts, film_format
from fw_core.files import safe_name
from fw_core.film import Film
from fw_core.pictures import MOST_SIDE
from fw_core.video import DELIVERY
from fw_core.words import counted

from . import edges
from .host import CATEGORY, ProgressBar, StoreNode, open_store
from .report import location, report

_USUAL_PREFIX = "filmweaver/film"


def _tags(hidden: Any) -> dict[str, str]:
    """The workflow and the prompt, so that dropping the video on ComfyUI opens them."""
    found = {} if args.disable_metadata else {**(hidden.extra_pnginfo or {}), "prompt": hidden.prompt}
    return {name: json.dumps(value) for name, value in found.items() if value is not None}


def _checked_prefix(prefix: str) -> str:
    """With each part made a name that any system takes."""
    parts = re.split(r"[/\\]", str(prefix).strip() or _USUAL_PREFIX)
    if ".." in parts or not parts[0] or re.fullmatch("[a-zA-Z]:", parts[0]):
        raise FilmWeaverError(f"`filename_prefix` is {prefix:.200}. Give a name inside the output folder.")
    return "/".join(safe_name(part) for part in parts if part.strip(" .")) or _USUAL_PREFIX


class FWExportFilm(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        as_first = {"default": 0, "min": 0, "optional": True, "advanced": True, "tooltip": "With 0, the first shot's."}
        return io.Schema(
            node_id="FWExportFilm",
            display_name="FW Export Film",
            category=CATEGORY,
            description="Saves the film as one video in the output folder, and as clips and a timeline for an editor.",
            inputs=[
                edges.Film.Input("film", tooltip="Its shots may differ in size, frame rate and sound."),
                io.Combo.Input(
                    "format", list(DELIVERY), tooltip="mp4 is H.264, webm is VP9 and prores is ProRes 422 HQ."
                ),
                io.String.Input(
                    "filename_prefix",
                    default=_USUAL_PREFIX,
                    optional=True,
                    tooltip="The folder and name under the output folder. A counter is added.",
                ),
                io.Int.Input("width", max=MOST_SIDE, step=2, **as_first),
                io.Int.Input("height", max=MOST_SIDE, step=2, **as_first),
                io.Float.Input("fps", max=MOST_FPS, step=1, round=0.001, **as_first),
                io.Boolean.Input(
                    "timeline",
                    default=False,
                    optional=True,
                    tooltip="Also saves a clip for each shot, with an OpenTimelineIO timeline and an EDL.",
                ),
                io.Boolean.Input(
                    "contact_sheet", default=False, optional=True, tooltip="Also saves one picture of all the shots."
                ),
            ],
            outputs=[io.Video.Output("video", tooltip="The saved file.")],
            hidden=[io.Hidden.prompt, io.Hidden.extra_pnginfo],
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, timeline: bool | None = False, filename_prefix: str | None = None) -> bool | str:
        """So that a missing package or a bad name stops the queue before the film is sampled."""
        try:
            _checked_prefix(filename_prefix or "")
            Delivery(timeline=bool(timeline))
        except FilmWeaverError as error:
            return str(error)
        return True

    @classmethod
    def execute(
        cls,
        film: Film,
        format: str,
        filename_prefix: str = _USUAL_PREFIX,
        width: int = 0,
        height: int = 0,
        fps: float = 0,
        timeline: bool = False,
        contact_sheet: bool = False,
    ) -> io.NodeOutput:
        shots = [keyed.shot for keyed in edges.wired("film", film, Film).shots]
        form = film_format(shots, width, height, fps)
        folder, name, counter, _, _ = folder_paths.get_save_image_path(
            _checked_prefix(filename_prefix), folder_paths.get_output_directory(), form.width, form.height
        )
        stem, delivery = Path(folder) / f"{name}_{counter:05}_", Delivery(format, timeline, contact_sheet)
        paths = delivery.write(open_store(), shots, form, stem, ProgressBar(), _tags(cls.hidden))
        video, (_, *starts, frames) = paths.pop("video"), cuts(shots, form.fps)
        lines = [f"{counted(len(shots), 'shot')}, {float(frames / form.fps):.4g} s, {form}", f"Saved as {video.name}"]
        lines += [path.relative_to(folder).as_posix() for path in paths.values()]
        files = {"file": location(video)} | {name: location(path) for name, path in paths.items()}
        # Browsers cannot play ProRes.
        plays = None if format == "prores" else location(video)
        facts: dict[str, Any] = {"shots": len(shots), "frames": frames, "cuts": starts, **files}
        ui = report(lines, plays=plays, **facts)
        return io.NodeOutput(InputImpl.VideoFromFile(str(video)), ui=ui)
