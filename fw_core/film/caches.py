"""The paper's two caches, and the four modes that they make."""

from dataclasses import dataclass
from enum import IntEnum

from fw_core.film.film import Keyframe
from fw_core.film.footage import Footage, Still
from fw_core.film.shot import Shot


class Mode(IntEnum):
    NO_CACHE = 1
    TEMPORAL_ONLY = 2
    SHOT_ONLY = 3
    FULL = 4

    @classmethod
    def of(cls, *, shot: bool, temporal: bool) -> "Mode":
        return cls(1 + temporal + 2 * shot)

    @property
    def label(self) -> str:
        return f"mode {self.value} ({self.name.lower().replace('_', ' ')})"


@dataclass(frozen=True)
class ShotCache:
    """Keyframes as pixels, so any backbone can use them. `retrieved` is best first, and gives way to `manual`."""

    retrieved: tuple[Keyframe, ...] = ()
    manual: tuple[Keyframe, ...] = ()

    @property
    def in_order(self) -> tuple[Keyframe, ...]:
        """All its keyframes, with first those that must not be dropped."""
        return (*self.manual, *self.retrieved)

    def with_references(self, images: list[str]) -> "ShotCache":
        """A picture that is already there takes no second slot."""
        manual = tuple(dict.fromkeys((*self.manual, *map(Keyframe, images))))
        return ShotCache(tuple(keyframe for keyframe in self.retrieved if keyframe.image not in images), manual)


@dataclass(frozen=True)
class TemporalCache:
    """What a new chunk continues: a sampled shot, or pictures that have yet to meet a backbone."""

    source: Shot | Footage | Still

    @classmethod
    def of_shot(cls, shot: Shot) -> "TemporalCache":
        return cls(Footage.of_shot(shot) if shot.codec is None else shot)
