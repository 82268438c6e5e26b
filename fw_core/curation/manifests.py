"""What each stage records about a video, and the folder in which that is kept."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from fw_core.errors import FilmWeaverError
from fw_core.store.dataset import Manifest
from fw_core.store.digest import digest
from fw_core.store.files import atomic

Kind = TypeVar("Kind", bound=Manifest)


class Part(BaseModel):
    """A shot, or a piece of a long one. Shots count from 0, and frames at the video's own rate."""

    shot: int
    start: int
    stop: int


class Split(Manifest):
    width: int
    height: int
    fps: Fraction
    cuts: list[int]
    parts: list[Part]


class Clustered(Manifest):
    """Each scene is a list of parts, by their place in `Split.parts`."""

    scenes: list[list[int]]


class Dropped(BaseModel):
    parts: list[int]
    reason: str


class Scene(BaseModel):
    """A caption writes each of `characters` as [1], [2] and so on, so that their descriptions cannot differ."""

    parts: list[int]
    people: int | None = None
    characters: list[str] = []
    captions: list[str] = []
    refined: list[bool] = []


class Scenes(Manifest):
    """What is left after `filter`, `caption` or `validate`, and all that has been dropped so far."""

    scenes: list[Scene]
    dropped: list[Dropped]
    labels: Literal["model-labelled"] = "model-labelled"
    labelled_by: str | None = None


@dataclass(frozen=True)
class VideoFolder:
    path: Path

    def frame(self, part: int, index: int) -> Path:
        return self.path / "frames" / f"{part:05}_{index}.jpg"

    def stage(
        self, name: str, kind: type[Kind], before: Manifest | None, settings: object, make: Callable[[], Kind]
    ) -> Kind:
        """The stage's manifest, made unless it is there for the same input. With no `settings`, any will do."""
        path = self.path / f"{name}.json"
        made_from = digest(before and before.model_dump(mode="json", exclude={"made_from", "settings", "unfinished"}))
        if path.exists():
            try:
                found = kind.model_validate_json(path.read_bytes())
            except ValidationError as error:
                problem = error.errors()[0]["msg"]
                raise FilmWeaverError(f"{path} cannot be read ({problem}). Correct it, or delete it.") from error
            current = found.settings == digest(settings) and not found.unfinished
            if found.made_from == made_from and (current or settings is None):
                return found
        made = make().model_copy(update={"made_from": made_from, "settings": digest(settings)})
        with atomic(path) as draft:
            draft.write_text(made.model_dump_json(indent=1), "utf-8")
        return made
