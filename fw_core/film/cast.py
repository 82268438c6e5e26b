"""Who and what a film is about: its characters, props and places."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from fw_core.film.keys import NOT_IN_KEY

Kind = Literal["character", "prop", "place"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # in the order in which they get a slot in the Shot Cache


@dataclass(frozen=True)
class Subject:
    """A cast member as a model is told of them. `twin` tells apart members who are described alike."""

    description: str
    kind: Kind = "character"
    twin: int = 0
    name: str = field(default="", metadata=NOT_IN_KEY)


SETTING = Subject("", "place")  # the place in a frame that was chosen for its scenery


@dataclass(frozen=True)
class Portrait:
    """The keys of a member's own picture, and of its mask, which is white on the member."""

    image: str
    mask: str | None = None


@dataclass(frozen=True)
class CastMember:
    """A member with their own pictures, and the key of a recording of their voice."""

    subject: Subject
    portraits: tuple[Portrait, ...] = ()
    voice: str | None = None


@dataclass(frozen=True)
class Cast:
    """Members with names that differ in more than their case."""

    members: tuple[CastMember, ...] = ()

    @property
    def subjects(self) -> list[Subject]:
        return [member.subject for member in self.members]

    def member(self, name: str) -> CastMember | None:
        return next((member for member in self.members if member.subject.name.lower() == name.lower()), None)

    def with_member(self, member: CastMember) -> "Cast":
        *_, subject = told_apart([*self.subjects, member.subject])
        return Cast((*self.members, replace(member, subject=subject)))


def told_apart(subjects: Iterable[Subject]) -> list[Subject]:
    """The subjects, with those of one description numbered as twins."""
    seen: Counter[str] = Counter()
    numbered = []
    for subject in subjects:
        numbered.append(replace(subject, twin=seen[subject.description]))
        seen[subject.description] += 1
    return numbered
