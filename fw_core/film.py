"""The values that travel on edges. Each is frozen and small: keys into the store, and a few numbers."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

from fw_core.errors import FilmWeaverError

_MAX_START_SECONDS = 10**7
# In JSON it is text such as 30000/1001. Spelt out, as ComfyUI allows a pydantic that knows no fractions.
_RATE = core_schema.no_info_after_validator_function(
    Fraction,
    core_schema.str_schema(pattern=r"^\d{1,12}(/[1-9]\d{0,11})?$"),
    serialization=core_schema.to_string_ser_schema(),
)


@dataclass(frozen=True)
class Format:
    width: int
    height: int
    fps: Annotated[Fraction, GetPydanticSchema(lambda *_: _RATE)]

    def __str__(self) -> str:
        return f"{self.width}x{self.height} at {float(self.fps):.5g} fps"


@dataclass(frozen=True)
class Excerpt:
    """Where a chunk of footage is: in the stored video `file`, from `start` seconds after its first frame.

    It is read at its shot's rate and size. With `has_sound` the file's own sound goes with it.
    """

    file: str
    start: Annotated[float, Field(ge=0, le=_MAX_START_SECONDS)] = 0.0
    has_sound: bool = False


@dataclass(frozen=True)
class Chunk:
    """Keys of a stored clip, its sound, its latents and the images in its Shot Cache.

    Footage has no prompt or latents, and is continued from its pictures. So is a chunk whose latents have `strayed`.
    With an `excerpt`, nothing is stored under `clip`. It still stands for these pictures, and no others, in any key.
    """

    clip: str
    frames: int
    sound: str | None = None
    latents: str | None = None
    prompt: str | None = None
    references: tuple[str, ...] = ()
    strayed: bool = False
    excerpt: Excerpt | None = None

    @property
    def file(self) -> str:
        """The key of the stored video that holds its pictures."""
        return self.excerpt.file if self.excerpt else self.clip

    @property
    def heard(self) -> bool:
        return bool(self.sound or (self.excerpt and self.excerpt.has_sound))


@dataclass(frozen=True)
class Shot:
    """Whole chunks and an out-point, `frames`. `codec` is the digest of the codec that reads the chunks' latents."""

    format: Format
    chunks: tuple[Chunk, ...]
    frames: int
    codec: str | None = None

    @property
    def held(self) -> int:
        """All the chunks' frames, with the surplus past the out-point."""
        return sum(chunk.frames for chunk in self.chunks)

    @property
    def heard(self) -> bool:
        return any(chunk.heard for chunk in self.chunks)

    @property
    def seconds(self) -> Fraction:
        return self.frames / self.format.fps


@dataclass(frozen=True)
class Span:
    """A shot's place in the delivered film, in frames."""

    shot: Shot
    start: int
    stop: int


@dataclass(frozen=True)
class Keyframe:
    """A stored picture. One from a film knows its shot's number, from 1, and its frame there, from 0."""

    image: str
    shot: int | None = None
    frame: int | None = None


@dataclass(frozen=True)
class Role:
    """A cast member, by their description, and the frames of a shot whose prompt names them."""

    description: str
    start: int
    stop: int


@dataclass(frozen=True)
class KeyedShot:
    """A shot with its keyframes, as (frame, image key). Nothing in it depends on its place in a film.

    Only a script knows who is in a shot, so the others have no `roles`.
    """

    shot: Shot
    keyframes: tuple[tuple[int, str], ...]
    roles: tuple[Role, ...] | None = None
    new_scene: bool = False


@dataclass(frozen=True)
class Film:
    shots: tuple[KeyedShot, ...] = ()

    @property
    def keyframes(self) -> list[Keyframe]:
        """From the earliest to the latest."""
        return [
            Keyframe(image, number, frame)
            for number, keyed in enumerate(self.shots, 1)
            for frame, image in keyed.keyframes
        ]

    def shot(self, number: int) -> KeyedShot:
        return self.shots[self._index(number)]

    def appended(self, keyed: KeyedShot) -> "Film":
        return Film((*self.shots, keyed))

    def replaced(self, number: int, keyed: KeyedShot) -> "Film":
        index = self._index(number)
        return Film((*self.shots[:index], keyed, *self.shots[index + 1 :]))

    def _index(self, number: int) -> int:
        if not self.shots:
            raise FilmWeaverError(f"There is no shot {number}, as the film is empty. Wire a film that has that shot.")
        if not 1 <= number <= len(self.shots):
            raise FilmWeaverError(f"The film has no shot {number}. Choose a number from 1 to {len(self.shots)}.")
        return number - 1
