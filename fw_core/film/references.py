"""Stored pictures that a model is shown: a film's keyframes, and references, which also say whose they are."""

from dataclasses import dataclass, field
from typing import Self

from fw_core.film.cast import Subject
from fw_core.film.keys import NOT_IN_KEY


@dataclass(frozen=True)
class Keyframe:
    """A stored picture. One from a film knows its shot's number, from 1, and its frame there, from 0."""

    image: str
    shot: int | None = field(default=None, metadata=NOT_IN_KEY)
    frame: int | None = field(default=None, metadata=NOT_IN_KEY)


@dataclass(frozen=True)
class Reference(Keyframe):
    """A whole picture with its meaning: whose it is, if that is known, and perhaps the key of their mask."""

    subject: Subject | None = None
    mask: str | None = None

    @classmethod
    def of(cls, keyframe: Keyframe, subject: Subject | None = None, mask: str | None = None) -> Self:
        return cls(keyframe.image, keyframe.shot, keyframe.frame, subject, mask)
