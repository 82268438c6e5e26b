"""FW Guide."""

from math import isfinite
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.footage import MAX_SECONDS
from fw_core.film.guides import Guide, PictureGuide, SoundGuide
from fw_core.film.references import Keyframe
from fw_core.media.pictures import from_floats

from . import edges
from .host import CATEGORY, StoreNode, open_store
from .report import picture, report

_THE_END = -1.0


class FWGuide(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        seconds = {"max": MAX_SECONDS, "step": 0.5, "round": 0.001, "optional": True}
        return io.Schema(
            node_id="FWGuide",
            display_name="FW Guide",
            category=CATEGORY,
            description="A picture that a shot must reach, or sound that it is sampled to.",
            inputs=[
                io.Image.Input("image", optional=True, tooltip="A picture for the shot to show."),
                io.Float.Input(
                    "image_time",
                    default=_THE_END,
                    min=_THE_END,
                    tooltip="Its time from the shot's start, in seconds. With -1, the last frame.",
                    **seconds,
                ),
                io.Audio.Input("audio", optional=True, tooltip="Speech or music for the picture to follow."),
                io.Float.Input(
                    "audio_start",
                    default=0,
                    min=-MAX_SECONDS,
                    tooltip="When it starts, from the shot's start. For a shot 12 s into a song, -12.",
                    **seconds,
                ),
                edges.Guides.Input("guides", optional=True, tooltip="The guides so far, to add these to."),
            ],
            outputs=[edges.Guides.Output("guides", tooltip="Wire it to FW Sample Chunk.")],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls,
        image: Tensor | None = None,
        image_time: float = _THE_END,
        audio: dict[str, Any] | None = None,
        audio_start: float = 0,
        guides: tuple[Guide, ...] | None = None,
    ) -> io.NodeOutput:
        if image is None and audio is None:
            raise FilmWeaverError("Nothing is wired to FW Guide. Wire an `image`, or `audio`.")
        if not (isfinite(image_time) and isfinite(audio_start)):
            raise FilmWeaverError("A guide's time must be a number of seconds.")
        store = open_store()
        added: list[Guide] = []
        lines = []
        pictures = []
        if image is not None:
            if len(image) != 1:
                raise FilmWeaverError(f"{len(image)} images are wired. Choose one with ImageFromBatch.")
            key = store.put_image(from_floats(image[0]))
            added.append(PictureGuide(key, None if image_time < 0 else float(image_time)))
            lines.append("Ends on the image" if image_time < 0 else f"Shows the image at {image_time:g} s")
            pictures.append(picture(store, Keyframe(key), caption="guide"))
        if sound := edges.stored_audio(store, audio):
            added.append(SoundGuide(sound, float(audio_start)))
            lines.append(f"Follows the sound from {audio_start:g} s")
        earlier = edges.if_wired("guides", guides, tuple) or ()
        return io.NodeOutput((*earlier, *added), ui=report(lines, pictures=pictures))
