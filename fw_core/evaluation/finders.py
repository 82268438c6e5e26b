"""Where each character is in a picture: from a vision endpoint, as in the paper, or from a local detector."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Annotated, Protocol

from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from fw_core.errors import FilmWeaverError
from fw_core.film.cast import Subject
from fw_core.media.pictures import Picture
from fw_core.store.store import Store
from fw_core.vision.captioner import Captioner, Unanswered
from fw_core.vision.detector import DETECTOR
from fw_core.vision.matcher import MATCHER
from fw_core.vision.subjects import SubjectFinder

Box = tuple[float, float, float, float]  # left, top, right and bottom, from 0 to 1
_SIDE = 768
_QUESTION = (
    "Find this character in the picture: {description}. If they are there, give the box around them as "
    "[top, left, bottom, right], each from 0 to 1000. If not, give an empty list. "
    'Answer in JSON: {{"box_2d": [numbers]}}'
)


class Finder(Protocol):
    @property
    def name(self) -> str: ...

    def __call__(self, store: Store, picture: Picture, descriptions: Sequence[str]) -> Sequence[Box | None]: ...


class _Found(BaseModel):
    model_config = ConfigDict(extra="forbid")

    box_2d: Annotated[list[Annotated[int, Field(ge=0, le=1000)]], Field(max_length=4)]


def _box_fault(found: _Found) -> str | None:
    box = found.box_2d
    return None if not box or (len(box) == 4 and box[0] < box[2] and box[1] < box[3]) else "That is not a box."


class EndpointFinder:
    def __init__(self, captioner: Captioner) -> None:
        self._captioner, self.name = captioner, captioner.model

    def __call__(self, store: Store, picture: Picture, descriptions: Sequence[str]) -> list[Box | None]:
        image, file = Image.fromarray(picture), BytesIO()
        image.thumbnail((_SIDE, _SIDE))
        image.save(file, "JPEG", quality=90)
        questions: list[list[str | bytes]] = [[file.getvalue(), _QUESTION.format(description=t)] for t in descriptions]
        try:
            boxes = [self._captioner.ask(question, _Found, _box_fault).box_2d for question in questions]
        except Unanswered as error:
            raise FilmWeaverError(str(error)) from error
        return [(box[1] / 1000, box[0] / 1000, box[3] / 1000, box[2] / 1000) if box else None for box in boxes]


class LocalFinder:
    """The finder of the cast's references, on the CPU. `models_folder` may hold its models."""

    name = f"{DETECTOR.repository} and {MATCHER.repository}"

    def __init__(self, models_folder: Path | None = None) -> None:
        self._models_folder = models_folder
        self._finder: SubjectFinder | None = None

    def __call__(self, store: Store, picture: Picture, descriptions: Sequence[str]) -> Sequence[Box | None]:
        if self._finder is None or self._finder.store is not store:
            self._finder = SubjectFinder(store, self._models_folder)
        return self._finder.boxes(list(map(Subject, descriptions)), store.put_image(picture))
