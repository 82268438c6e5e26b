"""The forms in which models were trained to see references, and to be told of them. Each backbone declares one."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import ClassVar

import numpy as np

from fw_core.film.cast import Subject
from fw_core.film.prompt import Prompt
from fw_core.film.references import Reference
from fw_core.film.shot import Format
from fw_core.media.masks import BLACK, WHITE, Colour, cut_out, on_ground
from fw_core.media.pictures import Picture, contain
from fw_core.sampling.request import Request
from fw_core.store.store import Store

_GUTTER = 16  # pixels between panels, on a sheet 768 wide


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _quoted_speech(prompt: Prompt) -> list[str]:
    return [f'{capitalised(line.speaker.description)} says: "{line.words}"' for line in prompt.lines]


@dataclass(frozen=True)
class WholeFrames:
    """The paper's form, from which the others differ: whole keyframes, and a prompt that does not speak of them."""

    usual_count: ClassVar[int] = 3  # spare slots are filled up to this many
    max_count: ClassVar[int | None] = None  # only the artist's own references go past this many
    finds_members: ClassVar[bool] = False  # whether a member is cut out of the keyframe that shows them
    masks_portraits: ClassVar[bool] = False  # whether they are also cut out of their own pictures
    is_memory_bank: ClassVar[bool] = False  # whether spare slots take any distinct keyframe of the scene
    ground: ClassVar[Colour] = WHITE

    def in_order(self, references: Sequence[Reference]) -> Sequence[Reference]:
        """The references in the order that the model expects."""
        return references

    def picture(self, store: Store, reference: Reference) -> Picture:
        """One reference at its own size."""
        picture = store.image(reference.image)
        if reference.mask is None:
            return picture
        mask = store.image(reference.mask)
        return cut_out(picture, mask, self.ground) if self.finds_members else on_ground(picture, mask, self.ground)

    def pictures(self, store: Store, references: Sequence[Reference], canvas: Format) -> list[Picture]:
        """What the model is shown."""
        return [contain(self.picture(store, reference), canvas.width, canvas.height) for reference in references]

    def wording(self, request: Request) -> str:
        """What the model is told for one chunk. Speech is in quotation marks, after its speaker's description."""
        prompt = Prompt.of(request.prompt)
        return " ".join([prompt.text, *_quoted_speech(prompt)])


class MemoryBank(WholeFrames):
    """StoryMem's form: a bank of distinct whole frames, in the order of the film."""

    usual_count = 10
    is_memory_bank = True

    def in_order(self, references: Sequence[Reference]) -> Sequence[Reference]:
        return sorted(references, key=lambda reference: (reference.shot or 0, reference.frame or 0))


class CutOuts(WholeFrames):
    """VACE's form: a picture of the setting, then each subject alone. All are padded with white."""

    max_count = 3
    finds_members = True
    masks_portraits = True

    def in_order(self, references: Sequence[Reference]) -> Sequence[Reference]:
        return sorted(references, key=lambda reference: not (reference.subject and reference.subject.kind == "place"))

    def pictures(self, store: Store, references: Sequence[Reference], canvas: Format) -> list[Picture]:
        return [contain(self.picture(store, one), canvas.width, canvas.height, WHITE) for one in references]


def _columns(count: int) -> int:
    return {1: 1, 2: 2, 4: 2}.get(count, 3)


def _panel_name(index: int, count: int) -> str:
    columns = _columns(count)
    across = {1: ["Centre"], 2: ["Left", "Right"], 3: ["Left", "Centre", "Right"]}[columns][index % columns]
    return f"{across} Panel" if count <= columns else f"{('Top', 'Bottom')[index // columns]} Row {across}"


def _panel_content(subject: Subject | None) -> str:
    if subject is None:
        return "(Scene): The characters and props of the video, in their location."
    label = {"character": "Character", "prop": "Prop", "place": "Setting"}[subject.kind]
    text = subject.description or "the location of the video"
    return f"({label}): {capitalised(text)}."


class Sheet(WholeFrames):
    """The form of LTX's Ingredients LoRA: one sheet of up to six panels on black, each described in the prompt."""

    finds_members = True
    masks_portraits = True
    ground = BLACK

    def pictures(self, store: Store, references: Sequence[Reference], canvas: Format) -> list[Picture]:
        if not references:
            return []
        columns = _columns(len(references))
        cell_width = canvas.width // columns
        cell_height = canvas.height // ceil(len(references) / columns)
        gutter = _GUTTER * canvas.width // 768
        # A lone panel that filled the sheet would look like a frame to copy.
        width = min(cell_width - gutter, canvas.width * 2 // 3)
        height = cell_height - gutter
        sheet = np.zeros((canvas.height, canvas.width, 3), np.uint8)
        for index, reference in enumerate(references):
            top = index // columns * cell_height + (cell_height - height) // 2
            left = index % columns * cell_width + (cell_width - width) // 2
            sheet[top : top + height, left : left + width] = contain(
                self.picture(store, reference), width, height, BLACK
            )
        return [sheet]

    def wording(self, request: Request) -> str:
        prompt = Prompt.of(request.prompt)
        references = request.references
        if not references:
            return super().wording(request)
        if "reference sheet" in prompt.worded().lower():
            return " ".join([prompt.worded(), *_quoted_speech(prompt)])
        panels = (
            f"{_panel_name(index, len(references))} {_panel_content(reference.subject)}"
            for index, reference in enumerate(references)
        )
        return f"Reference sheet: {' '.join(panels)}\n\nGenerated video: {super().wording(request)}"
