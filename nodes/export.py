"""FW Export Film, which saves a film as files for viewers and editors."""

import json
from pathlib import Path
from typing import Any

import folder_paths
from comfy.cli_args import args
from comfy_api.latest import InputImpl, io

from fw_core.export.delivery import Delivery
from fw_core.export.joining import cuts, export, film_format
from fw_core.film.film import Film
from fw_core.film.shot import Format, Shot
from fw_core.media.pictures import MAX_SIDE
from fw_core.media.rates import MAX_FPS
from fw_core.media.video import DELIVERY
from fw_core.store.digest import digest
from fw_core.store.previews import preview_keys
from fw_core.store.store import SUFFIXES, Store
from fw_core.words import counted

from . import edges
from .file_names import DEFAULT_PREFIX, checked_prefix
from .host import CATEGORY, ProgressBar, open_store
from .report import download, location, report
from .written import Written

_written = Written()


def _tags(hidden: Any) -> dict[str, str]:
    """The workflow and the prompt, so that dropping the video on ComfyUI opens them."""
    if args.disable_metadata:
        return {}
    found = {**(hidden.extra_pnginfo or {}), "prompt": hidden.prompt}
    return {name: json.dumps(value) for name, value in found.items() if value is not None}


def _playable(store: Store, shots: list[Shot], video_format: Format, video: Path, track: str | None) -> Path:
    """A file of the film that a browser can play: the video itself, or for ProRes an MP4 in the store."""
    if video.suffix != SUFFIXES["prores"]:
        return video
    key = digest("whole film", [preview_keys(shot) for shot in shots], str(video_format), track)
    return store.keep(
        "mp4", key, lambda draft: export(store, shots, draft, "mp4", ProgressBar(), video_format, track=track)
    )


class FWExportFilm(io.ComfyNode):
    """Saves a film as one video, and if asked as a timeline and a contact sheet."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        advanced = {"default": 0, "min": 0, "optional": True, "advanced": True}
        side = {
            "max": MAX_SIDE,
            "step": 2,
            "tooltip": "With 0, that of the largest shot of the film's usual shape.",
            **advanced,
        }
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
                    default=DEFAULT_PREFIX,
                    optional=True,
                    tooltip="The folder and name. It gets a counter, and may hold %date:yyyy-MM-dd%.",
                ),
                io.Int.Input("width", **side),
                io.Int.Input("height", **side),
                io.Float.Input(
                    "fps", max=MAX_FPS, step=1, round=0.001, tooltip="With 0, the rate of most of the film.", **advanced
                ),
                io.Boolean.Input(
                    "timeline",
                    default=False,
                    optional=True,
                    tooltip="Also saves a clip for each shot, with an OpenTimelineIO timeline and an EDL.",
                ),
                io.Boolean.Input(
                    "contact_sheet", default=False, optional=True, tooltip="Also saves one picture of all the shots."
                ),
                io.Audio.Input("soundtrack", optional=True, tooltip="Takes the place of the film's sound."),
            ],
            outputs=[io.Video.Output("video", tooltip="The saved file.")],
            hidden=[io.Hidden.prompt, io.Hidden.extra_pnginfo],
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, timeline: bool | None = False, filename_prefix: str | None = None) -> bool | str:
        """Stops the queue for a missing package or a bad name, before the film is sampled."""
        return edges.checked(lambda: (checked_prefix(filename_prefix or ""), Delivery(timeline=bool(timeline))))

    @classmethod
    def fingerprint_inputs(cls, filename_prefix: str | None = DEFAULT_PREFIX, **_: Any) -> Any:
        """Changes if the store is replaced or an exported file is deleted, so that the node runs again."""
        return [open_store().id, _written.losses(filename_prefix)]

    @classmethod
    def execute(
        cls,
        film: Film,
        format: str,
        filename_prefix: str = DEFAULT_PREFIX,
        width: int = 0,
        height: int = 0,
        fps: float = 0,
        timeline: bool = False,
        contact_sheet: bool = False,
        soundtrack: dict[str, Any] | None = None,
    ) -> io.NodeOutput:
        shots = [keyed.shot for keyed in edges.wired("film", film, Film).shots]
        video_format = film_format(shots, width, height, fps)
        folder, name, counter, _, _ = folder_paths.get_save_image_path(
            checked_prefix(filename_prefix),
            folder_paths.get_output_directory(),
            video_format.width,
            video_format.height,
        )
        stem = Path(folder) / f"{name}_{counter:05}_"
        delivery = Delivery(format, timeline, contact_sheet)
        store = open_store()
        track = edges.stored_audio(store, soundtrack) or film.soundtrack
        paths = delivery.write(store, shots, video_format, stem, ProgressBar(), _tags(cls.hidden), track)
        video = paths.pop("video")
        _, *starts, frames = cuts(shots, video_format.fps)
        lines = [
            f"{counted(len(shots), 'shot')}, {float(frames / video_format.fps):.4g} s, {video_format}",
            f"Saved as {video.name}",
        ]
        lines += [path.relative_to(folder).as_posix() for path in paths.values()]
        files = {"file": location(video)} | {name: location(path) for name, path in paths.items()}
        playable = _playable(store, shots, video_format, video, track)
        _written.add(filename_prefix, [video, playable, *paths.values()])
        downloads = [download("the film", video)]
        if contact_sheet:
            downloads.append(download("the contact sheet", paths["contact_sheet"]))
        if timeline:
            edit_folder = paths["otio"].parent
            _written.add(filename_prefix, edit_folder.iterdir())
            downloads.append(download("the edit folder", edit_folder))
        facts: dict[str, Any] = {"shots": len(shots), "frames": frames, "cuts": starts, **files}
        ui = report(
            lines, notices=delivery.notices(video_format), plays=location(playable), downloads=downloads, **facts
        )
        return io.NodeOutput(InputImpl.VideoFromFile(str(video)), ui=ui)
