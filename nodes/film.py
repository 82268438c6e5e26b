"""The nodes that put a film together and take it apart."""

from typing import Any

from comfy_api.latest import Input, io

from fw_core.export.joining import cuts
from fw_core.film.film import Film
from fw_core.film.references import Keyframe
from fw_core.film.revising import with_shot
from fw_core.film.shot import Shot
from fw_core.media.pictures import to_floats
from fw_core.media.splitting import require_splitter
from fw_core.retrieval.importing import split_footage
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.script.schema import MAX_SHOTS
from fw_core.store.footage import as_shot
from fw_core.store.store import Store

from . import edges
from .host import CATEGORY, ProgressBar, StoreNode, open_store
from .report import film_report, length, location, picture, preview_file, report
from .shot_video import ShotVideo


def _shot_report(store: Store, film: Film, number: int, **shown: Any) -> dict[str, Any]:
    keyed = film.shot(number)
    keyframes = [
        picture(store, Keyframe(image, number, frame), caption=f"frame {frame}") for frame, image in keyed.keyframes
    ]
    title = f"Shot {number} of {len(film.shots)}: {length(keyed.shot)}"
    return report([title], pictures=keyframes, shot=number, frames=keyed.shot.frames, **shown)


class FWAppendShot(StoreNode):
    """Adds a shot or a video to a film, at its end or in place of a shot."""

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
                    max=MAX_SHOTS,
                    optional=True,
                    tooltip="The number of a shot to replace, from 1. With 0 the shot goes at the end.",
                ),
            ],
            outputs=[edges.Film.Output("film", tooltip="The film with this shot in it.")],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, shot: Any, film: Film | None = None, replace: int = 0) -> io.NodeOutput:
        store = open_store()
        film = edges.if_wired("film", film, Film) or Film()
        if isinstance(shot, Input.Video):
            shot = as_shot(store, edges.stored_video(store, shot))
        keyed = with_keyframes(store, edges.wired("shot", shot, Shot), ProgressBar())
        film = with_shot(film, keyed, replace)
        return io.NodeOutput(film, ui=_shot_report(store, film, replace or len(film.shots)))


class FWPickShot(StoreNode):
    """Gives one shot of a film, with its video and its keyframes."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWPickShot",
            display_name="FW Pick Shot",
            category=CATEGORY,
            description="Takes one shot out of a film, to watch it, extend it or use its keyframes.",
            inputs=[
                edges.Film.Input("film", tooltip="The film to pick from."),
                io.Int.Input("number", default=1, min=1, max=MAX_SHOTS, tooltip="The shot's number, from 1."),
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
        store = open_store()
        keyed = edges.wired("film", film, Film).shot(number)
        path = preview_file(store, keyed.shot)
        keyframes = to_floats([store.image(image) for _, image in keyed.keyframes])
        ui = _shot_report(store, film, number, plays=location(path))
        return io.NodeOutput(keyed.shot, ShotVideo(store, keyed.shot), keyframes, ui=ui)


class FWImportFootage(StoreNode):
    """Splits a video at its cuts, and adds the shots to a film."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWImportFootage",
            display_name="FW Import Footage",
            category=CATEGORY,
            description="Splits your own video at its cuts, into shots that new ones can draw on.",
            inputs=[
                io.Video.Input("video", tooltip="It is split at hard cuts and at fades through black."),
                edges.Film.Input("film", optional=True, tooltip="Shots that come before it."),
            ],
            outputs=[edges.Film.Output("film", tooltip="The film with the video's shots at its end.")],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, video: Any, film: Film | None = None) -> io.NodeOutput:
        require_splitter()
        store = open_store()
        before = edges.if_wired("film", film, Film) or Film()
        bar = ProgressBar()
        shots = split_footage(store, edges.stored_video(store, edges.wired("video", video, Input.Video)), bar)
        film = Film((*before.shots, *shots), before.soundtrack)
        found = cuts([keyed.shot for keyed in shots], shots[0].shot.format.fps)[1:-1]
        return io.NodeOutput(film, ui=film_report(store, film, len(before.shots) + 1, cuts=found))
