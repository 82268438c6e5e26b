"""What each stage records about a video, and the folder in which that is kept."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fw_core.errors import FilmWeaverError
from fw_core.store.dataset import Manifest
from fw_core.store.digest import digest
from fw_core.store.files import atomic


class Part(BaseModel):
    """A shot, or a piece of a long one. Shots count from 0, and frames at the video's own rate."""

    shot: int
    start: int
    stop: int


class Split(Manifest):
    """The result of `split`: the video's format, the frames at which it cuts, and its parts."""

    width: int
    height: int
    fps: Fraction
    cuts: list[int]
    parts: list[Part]


class Clustered(Manifest):
    """The result of `cluster`. Each scene is a list of parts, by their index in `Split.parts`."""

    scenes: list[list[int]]


class Dropped(BaseModel):
    """Parts that a stage left out, and why."""

    parts: list[int]
    reason: str


class Scene(BaseModel):
    """A scene's parts, and what the captioner has said of it so far.

    A caption writes each of `characters` as [1], [2] and so on, so that their descriptions cannot differ.
    """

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
    """The folder of a dataset that holds one video's manifests, frames and examples."""

    path: Path

    def frame(self, part: int, index: int) -> Path:
        """The path of one of the small frames that `split` saves of a part."""
        return self.path / "frames" / f"{part:05}_{index}.jpg"

    def stage[StageManifest: Manifest](
        self,
        name: str,
        schema: type[StageManifest],
        before: Manifest | None,
        settings: object,
        make: Callable[[], StageManifest],
    ) -> StageManifest:
        """Reads a stage's manifest, or makes and writes it if its input or its settings have changed.

        `before` is the manifest of the stage before. With `settings` at None, a manifest made with any will do.
        """
        path = self.path / f"{name}.json"
        content = before.model_dump(mode="json", exclude={"made_from", "settings", "unfinished"}) if before else None
        made_from = digest(content)
        if path.exists():
            try:
                found = schema.model_validate_json(path.read_bytes())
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
