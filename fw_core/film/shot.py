"""A shot, and the chunks that it is made of. Each value is frozen and small: keys into the store, and a few numbers."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Annotated, Self

from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

from fw_core.film.guides import Guide
from fw_core.film.prompt import Prompt
from fw_core.film.references import Reference

_MAX_START_SECONDS = 10**7

# In JSON it is text such as 30000/1001. Spelt out, as ComfyUI allows a pydantic that knows no fractions.
_RATE = core_schema.no_info_after_validator_function(
    Fraction,
    core_schema.str_schema(pattern=r"^\d{1,12}(/[1-9]\d{0,11})?$"),
    serialization=core_schema.to_string_ser_schema(),
)


@dataclass(frozen=True)
class Format:
    """The size and the frame rate of a video."""

    width: int
    height: int
    fps: Annotated[Fraction, GetPydanticSchema(lambda *_: _RATE)]

    def __str__(self) -> str:
        return f"{self.width}x{self.height} at {float(self.fps):.5g} fps"

    def with_even_sides(self) -> "Format":
        """The format with any odd side made a pixel longer, as players need."""
        return Format(self.width + self.width % 2, self.height + self.height % 2, self.fps)


@dataclass(frozen=True)
class Excerpt:
    """Where a chunk of footage is: in the stored video `file`, from `start` seconds after its first frame.

    It is read at its shot's rate and size. With `has_sound` the file's own sound goes with it.
    """

    file: str
    start: Annotated[float, Field(ge=0, le=_MAX_START_SECONDS)] = 0.0
    has_sound: bool = False


@dataclass(frozen=True)
class Inputs:
    """What a chunk was sampled from, besides its past, so that it can be refined later. `model` is that one's name."""

    prompt: Prompt
    seed: int = 0
    references: tuple[Reference, ...] = ()
    guides: tuple[Guide, ...] = ()
    model: str = ""


@dataclass(frozen=True)
class Chunk:
    """Keys of a stored clip, its sound, its latents and the images in its Shot Cache.

    Footage has no prompt or latents, and is continued from its pictures. So is a chunk whose latents have `strayed`.
    With an `excerpt`, nothing is stored under `clip`. It still stands for these pictures, and no others, in any key.
    `dropped` frames at the end of the clip are not used.
    `speaker` describes the one member who speaks in it, if one does.
    A start image is a chunk of one frame, and `still` is the key of that image at its own size.
    A chunk from format 1 has no `inputs` and no `still`.
    """

    clip: str
    frames: int
    sound: str | None = None
    latents: str | None = None
    prompt: str | None = None
    references: tuple[str, ...] = ()
    strayed: bool = False
    excerpt: Excerpt | None = None
    dropped: int = 0
    speaker: str | None = None
    inputs: Inputs | None = None
    still: str | None = None

    @property
    def is_footage(self) -> bool:
        """Whether it is the user's own video. Footage that stands for a sampled shot has that shot's prompt."""
        return not (self.inputs or self.still) and (self.excerpt is not None or self.prompt is None)

    @property
    def file(self) -> str:
        """The key of the stored video that holds its pictures."""
        return self.excerpt.file if self.excerpt else self.clip

    @property
    def has_audio(self) -> bool:
        return bool(self.sound or (self.excerpt and self.excerpt.has_sound))


@dataclass(frozen=True)
class Shot:
    """Whole chunks and an out-point, `frames`. `codec` is the digest of the codec that reads the chunks' latents."""

    format: Format
    chunks: tuple[Chunk, ...]
    frames: int
    codec: str | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        """What stands for the shot in a key. Each clip's key is made from the one before, so the last will do."""
        last = self.chunks[-1]
        return last.clip, last.latents, last.strayed, len(self.chunks), self.frames

    @property
    def stored_frames(self) -> int:
        """All the chunks' frames, with the surplus past the out-point."""
        return sum(chunk.frames for chunk in self.chunks)

    @property
    def spans(self) -> list[range]:
        """The frames of the shot that each chunk holds."""
        bounds = accumulate((chunk.frames for chunk in self.chunks), initial=0)
        return [range(start, stop) for start, stop in pairwise(bounds)]

    def as_far_as(self, stop: int) -> Self:
        """The shot's stored frames up to `stop`, with no chunk that starts later."""
        chunks = tuple(chunk for chunk, span in zip(self.chunks, self.spans, strict=True) if span.start < stop)
        return replace(self, chunks=chunks, frames=min(stop, self.stored_frames))

    @property
    def has_audio(self) -> bool:
        return any(chunk.has_audio for chunk in self.chunks)

    @property
    def seconds(self) -> Fraction:
        return self.frames / self.format.fps


@dataclass(frozen=True)
class Span:
    """A shot's place in the delivered film, in frames."""

    shot: Shot
    start: int
    stop: int
