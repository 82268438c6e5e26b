"""The nodes that put a film together, take it apart and save it."""

from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import Input, InputImpl, io

from fw_core.export import MOST_FPS, MOST_SIDE, cuts, export, film_format
from fw_core.film import Film, Keyframe, Shot
from fw_core.footage import as_shot
from fw_core.keyframes import with_keyframes
from fw_core.pictures import to_floats
from fw_core.script.schema import MOST_SHOTS
from fw_core.store import Store
from fw_core.video import DELIVERY

from . import edges
from .host import CATEGORY, ProgressBar, StoreNode, open_store
from .report import counted, length, location, picture, preview_file, report


def _shot_report(store: Store, film: Film, number: int, **shown: Any) -> dict[str, Any]:
    keyed = film.shot(number)
    keyframes = [
        picture(store, Keyframe(image, number, frame), caption=f"frame {frame}") for frame, image in keyed.keyframes
    ]
    title = f"Shot {number} of {len(film.shots)}: {length(keyed.shot)}"
    return report([title], pictures=keyframes, shot=number, frames=keyed.shot.frames, **shown)


class FWAppendShot(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWAppendShot",
            display_name="FW Append Shot",
            category=CATEGORY,
            description="Adds a finished shot to a film, and keeps a few keyframes for later shots to retrieve.",
            inputs=[
                io.MultiType.Input("shot", [edges.Shot, io.Video], tooltip="A shot, or a video to use as one shot."),
                edges.Film.Input(
                    "film", optional=True, tooltip="The shots before it. Leave it unwired to start a film."
                ),
                io.Int.Input(
                    "replace",
                    default=0,
                    min=0,
                    max=MOST_SHOTS,
                    optional=True,
                    tooltip="The number of a shot to replace, from 1. With 0 the shot goes at the end.",
                ),
            ],
            outputs=[edges.Film.Output("film", tooltip="The film with this shot in it.")],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, shot: Any, film: Film | None = None, replace: int = 0) -> io.NodeOutput:
        store, film = open_store(), edges.if_wired("film", film, Film) or Film()
        if isinstance(shot, Input.Video):
            shot = as_shot(store, edges.stored_video(store, shot), progress=ProgressBar())
        keyed = with_keyframes(store, edges.wired("shot", shot, Shot), ProgressBar())
        film = film.replaced(replace, keyed) if replace else film.appended(keyed)
        return io.NodeOutput(film, ui=_shot_report(store, film, replace or len(film.shots)))


class FWPickShot(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWPickShot",
            display_name="FW Pick Shot",
            category=CATEGORY,
            description="Takes one shot out of a film, to watch it, extend it or use its keyframes.",
            inputs=[
                edges.Film.Input("film", tooltip="The film to pick from."),
                io.Int.Input("number", default=1, min=1, max=MOST_SHOTS, tooltip="The shot's number, from 1."),
            ],
            outputs=[
                edges.Shot.Output("shot", tooltip="Wire it to FW Temporal Cache to extend it."),
                io.Video.Output("video", tooltip="The shot as a video."),
                io.Image.Output("keyframes", tooltip="Its keyframes, as a batch."),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, film: Film, number: int) -> io.NodeOutput:
        store, keyed = open_store(), edges.wired("film", film, Film).shot(number)
        path = preview_file(store, keyed.shot)
        keyframes = to_floats([store.image(image) for _, image in keyed.keyframes])
        ui = _shot_report(store, film, number, plays=location(path, "temp"))
        return io.NodeOutput(keyed.shot, InputImpl.VideoFromFile(str(path)), keyframes, ui=ui)


class FWExportFilm(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        as_first = {"default": 0, "min": 0, "optional": True, "advanced": True, "tooltip": "With 0, the first shot's."}
        return io.Schema(
            node_id="FWExportFilm",
            display_name="FW Export Film",
            category=CATEGORY,
            description="Saves the film as one video in the output folder.",
            inputs=[
                edges.Film.Input("film", tooltip="Its shots may differ in size, frame rate and sound."),
                io.Combo.Input("format", list(DELIVERY), tooltip="mp4 is H.264 and webm is VP9, both in BT.709."),
                io.String.Input(
                    "filename_prefix",
                    default="filmweaver/film",
                    optional=True,
                    tooltip="The folder and name under the output folder. A counter is added.",
                ),
                io.Int.Input("width", max=MOST_SIDE, step=2, **as_first),
                io.Int.Input("height", max=MOST_SIDE, step=2, **as_first),
                io.Float.Input("fps", max=MOST_FPS, step=1, round=0.001, **as_first),
            ],
            outputs=[io.Video.Output("video", tooltip="The saved file.")],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        film: Film,
        format: str,
        filename_prefix: str = "filmweaver/film",
        width: int = 0,
        height: int = 0,
        fps: float = 0,
    ) -> io.NodeOutput:
        shots = [keyed.shot for keyed in edges.wired("film", film, Film).shots]
        form = film_format(shots, width, height, fps)
        folder, name, counter, _, _ = folder_paths.get_save_image_path(
            filename_prefix, folder_paths.get_output_directory(), form.width, form.height
        )
        path = Path(folder) / f"{name}_{counter:05}_.{format}"
        frames = export(open_store(), shots, path, format, ProgressBar(), form)
        saved = location(path, "output")
        lines = [f"{counted(len(shots), 'shot')}, {float(frames / form.fps):.4g} s, {form}", f"Saved as {path.name}"]
        ui = report(lines, plays=saved, file=saved, shots=len(shots), frames=frames, cuts=cuts(shots, form.fps)[1:-1])
        return io.NodeOutput(InputImpl.VideoFromFile(str(path)), ui=ui)
