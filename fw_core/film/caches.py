"""The paper's two caches, and the four modes that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import zip_longest
from typing import Self

from fw_core.film.cast import Cast
from fw_core.film.film import Film
from fw_core.film.footage import Footage, Still
from fw_core.film.keys import NOT_IN_KEY
from fw_core.film.references import Reference
from fw_core.film.shot import Shot


class Mode(IntEnum):
    """Which of the two caches a chunk is sampled with, numbered as in the paper."""

    NO_CACHE = 1
    TEMPORAL_ONLY = 2
    SHOT_ONLY = 3
    FULL = 4

    @classmethod
    def of(cls, *, shot: bool, temporal: bool) -> Self:
        return cls(1 + temporal + 2 * shot)

    @property
    def label(self) -> str:
        return f"mode {self.value} ({self.name.lower().replace('_', ' ')})"


@dataclass(frozen=True)
class Search:
    """Where the members of a cast are to be found: in `film`, for `prompt`."""

    film: Film
    prompt: str
    clip_model: str


@dataclass(frozen=True)
class ShotCache:
    """References as pixels, so any backbone can use them. `retrieved` is best first, and gives way to `manual`.

    A wired one may also carry a `cast`, and a `search` for them. They become references once the backbone is known.
    """

    retrieved: tuple[Reference, ...] = ()
    manual: tuple[Reference, ...] = ()
    cast: Cast = field(default=Cast(), metadata=NOT_IN_KEY)
    search: Search | None = field(default=None, metadata=NOT_IN_KEY)

    @property
    def in_order(self) -> tuple[Reference, ...]:
        """All its references, with first those that must not be dropped."""
        return (*self.manual, *self.retrieved)

    def with_references(self, images: Sequence[str], masks: Sequence[str | None] = ()) -> Self:
        """The cache with these images among its manual ones. A picture that is already there takes no second slot."""
        added = (Reference(image, mask=mask) for image, mask in zip_longest(images, masks))
        manual = tuple(dict.fromkeys((*self.manual, *added)))
        retrieved = tuple(reference for reference in self.retrieved if reference.image not in images)
        return replace(self, retrieved=retrieved, manual=manual)


@dataclass(frozen=True)
class TemporalCache:
    """What a new chunk continues: a sampled shot, or pictures that have yet to meet a backbone."""

    source: Shot | Footage | Still

    @classmethod
    def of_shot(cls, shot: Shot) -> Self:
        return cls(Footage.of_shot(shot) if shot.codec is None else shot)
