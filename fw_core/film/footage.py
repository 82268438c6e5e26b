"""Pictures that a user brings, as values: a stored video or a stored image."""

from dataclasses import dataclass
from typing import Self

from fw_core.film.shot import Excerpt, Shot

MAX_SECONDS = 3600


@dataclass(frozen=True)
class Footage:
    """A stored video, as it came, and the part to use. With `seconds` at 0 that runs to the end.

    Its sound is the file's own if it `has_sound`, or else the stored `sound`, which starts with the file.
    """

    clip: str
    sound: str | None = None
    start: float = 0
    seconds: float = 0
    has_sound: bool = False

    @classmethod
    def of_shot(cls, shot: Shot) -> Self:
        """The footage that a shot of one chunk shows."""
        chunk = shot.chunks[0]
        excerpt = chunk.excerpt or Excerpt(chunk.clip)
        return cls(excerpt.file, chunk.sound, excerpt.start, float(shot.seconds), excerpt.has_sound)


@dataclass(frozen=True)
class Still:
    """The key of a stored image that a shot starts from."""

    image: str
