"""Guides: a picture that a shot must show at a time, or sound that it must be sampled to. Times are the shot's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PictureGuide:
    """The key of an image, and its time. With no `second`, it is the last frame that is delivered.

    Once such an end image has been given its time, it is marked `is_end`.
    """

    image: str
    second: float | None = None
    is_end: bool = False


@dataclass(frozen=True)
class SoundGuide:
    """The key of a stored sound, and the time at which it starts. That is negative for one that began earlier."""

    sound: str
    second: float = 0.0


Guide = PictureGuide | SoundGuide
