"""A plan with all that it takes to render it. Making one reads and writes nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fw_core.film.cast import Cast, CastMember, Portrait
from fw_core.film.film import Film
from fw_core.retrieval.clip import Clip
from fw_core.sampling.backbone import Model
from fw_core.script.appearances import Eyes
from fw_core.script.plan import Beat, Plan, PlannedShot
from fw_core.script.schema import Source
from fw_core.store.digest import digest
from fw_core.store.store import Store


def ids_of(film: Film) -> list[str]:
    """Ids for shots that no script has named."""
    return [f"f{digest([chunk.clip for chunk in keyed.shot.chunks])[:7]}" for keyed in film.shots]


@dataclass(frozen=True)
class Production:
    """`images` has the key of each of `plan.images`. Shots are numbered from 1, starting with those of `before`.

    `cast` has the pictures of the members who are wired.
    `model` renders every shot that does not name one of the `other_models`.
    """

    model: Model
    store: Store
    load_clip: Callable[[], Clip]
    plan: Plan
    images: Mapping[str, str] = field(default_factory=dict)
    before: Film = field(default_factory=Film)
    cast: Cast = field(default_factory=Cast)
    finder_folder: Path | None = None
    check_cancel: Callable[[], None] = lambda: None
    other_models: Mapping[str, Model] = field(default_factory=dict)

    @cached_property
    def eyes(self) -> Eyes:
        return Eyes(self.store, self.load_clip, self.finder_folder, lambda done, total: self.check_cancel())

    @cached_property
    def shots(self) -> dict[int, PlannedShot]:
        """The plan's shots, by number."""
        return dict(enumerate(self.plan.shots, len(self.before.shots) + 1))

    @cached_property
    def ids(self) -> list[str]:
        """Every shot's id, in order."""
        return [*ids_of(self.before), *(shot.id for shot in self.plan.shots)]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Every shot's number, by its id and by that number as text."""
        return {name: number for number, id in enumerate(self.ids, 1) for name in (id, str(number))}

    def number_of(self, source: Source) -> int | None:
        """The number of the shot that a picture comes from, or None for an image."""
        return self.numbers[source.shot] if source.shot else None

    def members(self, beat: Beat) -> list[CastMember]:
        """Those who are in a beat, with their wired pictures and then those that the script names."""
        found = []
        for member in self.plan.members(beat):
            wired = self.cast.member(member.name)
            named = tuple(Portrait(self.images[name]) for name in member.images)
            found.append(CastMember(member.subject, (*wired.portraits, *named) if wired else named))
        return found

    def model_of(self, shot: PlannedShot) -> Model:
        return self.other_models[shot.model] if shot.model else self.model
