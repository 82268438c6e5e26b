"""FW Cast Member."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.cast import KINDS, Cast, CastMember, Kind, Portrait, Subject
from fw_core.film.prompt import checked_prompt
from fw_core.film.references import Keyframe
from fw_core.media.masks import WHITE, Marks, cut_out, subject_masks
from fw_core.media.pictures import from_floats
from fw_core.script.schema import MAX_CAST, MAX_SOURCES
from fw_core.store.store import Store
from fw_core.words import counted

from . import edges
from .host import CATEGORY, StoreNode, open_store
from .report import picture, report

_MAX_NAME_CHARACTERS = 100


def stored_portraits(store: Store, images: Tensor, mask: Tensor | None, marks: Marks = "auto") -> list[Portrait]:
    """Stores each image of a batch with its mask."""
    if len(images) > MAX_SOURCES:
        raise FilmWeaverError(f"{len(images)} images are wired. Wire {MAX_SOURCES} or fewer.")
    return [
        Portrait(store.put_image(from_floats(frame)), None if own is None else store.put_image(own))
        for frame, own in zip(images, subject_masks(images, mask, marks), strict=True)
    ]


def as_shown(store: Store, image: str, mask: str | None) -> Keyframe:
    """A picture for a node to show: cut out if it has a mask, so that a wrong one is seen at once."""
    return Keyframe(store.put_image(cut_out(store.image(image), store.image(mask), WHITE)) if mask else image)


def _checked_name(typed: str) -> str:
    name = typed.strip().removeprefix("@").strip()
    if not name or len(name) > _MAX_NAME_CHARACTERS or "\n" in name:
        raise FilmWeaverError("Give the member a short name, such as mara, to write as @mara in prompts.")
    return name


class FWCastMember(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWCastMember",
            display_name="FW Cast Member",
            category=CATEGORY,
            description="A character, prop or place that stays the same in every shot whose prompt names it.",
            inputs=[
                io.String.Input("name", tooltip="Write it after an @ in prompts, as in @mara."),
                io.String.Input(
                    "description", multiline=True, tooltip="What they look like, as in: a woman in a green coat."
                ),
                io.Combo.Input("kind", list(KINDS), tooltip="Characters get a reference first, then props and places."),
                edges.Cast.Input("cast", optional=True, tooltip="The members so far, to add this one to."),
                io.Image.Input(
                    "images", optional=True, tooltip="Pictures of them. With none, they are found in the film."
                ),
                io.Mask.Input("mask", optional=True, tooltip="Cuts them out of the images."),
                io.Combo.Input(
                    "mask_marks",
                    ["auto", "subject", "background"],
                    optional=True,
                    advanced=True,
                    tooltip="Which side of the picture the mask marks. Set it if the node shows the wrong side.",
                ),
                io.Audio.Input("voice", optional=True, tooltip="A few seconds of them speaking, for their lines."),
            ],
            outputs=[edges.Cast.Output("cast", tooltip="For the next member, FW Render Script or a Shot Cache.")],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls,
        name: str,
        description: str,
        kind: Kind = "character",
        cast: Cast | None = None,
        images: Tensor | None = None,
        mask: Tensor | None = None,
        mask_marks: Marks = "auto",
        voice: dict[str, Any] | None = None,
    ) -> io.NodeOutput:
        store = open_store()
        name = _checked_name(name)
        cast = edges.if_wired("cast", cast, Cast) or Cast()
        if cast.member(name):
            raise FilmWeaverError(f"The cast already has @{name}. Give this member another name.")
        if len(cast.members) >= MAX_CAST:
            raise FilmWeaverError(f"The cast has {MAX_CAST} members, which is the most that it can hold.")
        if images is None and mask is not None:
            raise FilmWeaverError(f"@{name} has a mask but no image. Wire `images`, or unwire `mask`.")
        portraits = [] if images is None else stored_portraits(store, images, mask, mask_marks)
        described = checked_prompt(description).rstrip(".") if description.strip() else ""
        subject = Subject(described, kind, name=name)
        cast = cast.with_member(CastMember(subject, tuple(portraits), edges.stored_audio(store, voice)))
        shown = [picture(store, as_shown(store, one.image, one.mask), caption=name) for one in portraits]
        line = f"@{name}, {counted(len(portraits), 'image')}" if portraits else f"@{name} is found in the film"
        return io.NodeOutput(cast, ui=report([line], pictures=shown))
