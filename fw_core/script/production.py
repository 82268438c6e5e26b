"""A plan with all that it takes to render it. Making one reads and writes nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path

from fw_core.errors import FilmWeaverError, in_shot
from fw_core.film.cast import Cast, CastMember, Portrait
from fw_core.film.film import Film, KeyedShot
from fw_core.film.footage import Footage
from fw_core.film.shot import Shot
from fw_core.retrieval.clip import Clip
from fw_core.sampling.backbone import Model
from fw_core.script.appearances import Eyes
from fw_core.script.plan import Beat, Plan, PlannedShot
from fw_core.script.schema import Source
from fw_core.script.timing import Clock, Timing
from fw_core.store.digest import digest
from fw_core.store.footage import as_shot
from fw_core.store.store import Store
from fw_core.store.takes import take_to_lock


def ids_of(film: Film) -> list[str]:
    """Ids for shots that no script has named."""
    return [f"f{digest([chunk.clip for chunk in keyed.shot.chunks])[:7]}" for keyed in film.shots]


@dataclass(frozen=True)
class Production:
    """A plan with its models, its store and its files.

    `images`, `sounds` and `videos` have the files that the plan names, as they are stored.

    Shots are numbered from 1, starting with those of `before`.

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
    sounds: Mapping[str, str] = field(default_factory=dict)
    videos: Mapping[str, Footage] = field(default_factory=dict)
    wired_soundtrack: str | None = None
    other_models: Mapping[str, Model] = field(default_factory=dict)

    @cached_property
    def eyes(self) -> Eyes:
        # The lambda must not hold `self`. In a cycle the models would outlive the run, which ComfyUI takes for a leak.
        check_cancel = self.check_cancel
        return Eyes(self.store, self.load_clip, self.finder_folder, lambda done, total: check_cancel())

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
        """The members who are in a beat, with their wired pictures and then those that the script names."""
        found = []
        for member in self.plan.members(beat):
            wired = self.cast.member(member.name) or CastMember(member.subject)
            voice = self.sounds[member.voice] if member.voice else None
            named = tuple(Portrait(self.images[name]) for name in member.images)
            found.append(CastMember(member.subject, (*wired.portraits, *named), wired.voice or voice))
        return found

    @property
    def soundtrack(self) -> str | None:
        """The key of the recording that the film is cut to."""
        named = self.sounds[self.plan.soundtrack] if self.plan.soundtrack else None
        return self.wired_soundtrack or named or self.before.soundtrack

    def model_of(self, shot: PlannedShot) -> Model:
        """The model that a shot names, or else the first."""
        models = {self.model.name: self.model, **self.other_models}
        found = {name.lower(): model for name, model in models.items()}.get(shot.model.lower())
        if shot.model and found is None:
            known = ", ".join(name for name in models if name)
            advice = f"Choose one of {known}, or wire it" if known else "To use several models, wire them"
            raise FilmWeaverError(
                f"There is no model called {shot.model:.60}. {advice} to FW Render Script's `models`."
            )
        return found if shot.model and found else self.model

    def footage_of(self, shot: PlannedShot) -> Shot:
        """A shot's video, from its `in` to the end of the file."""
        return as_shot(self.store, replace(self.videos[shot.video or ""], start=shot.video_start))

    def _placed(self, clock: Clock, shot: PlannedShot) -> Timing:
        if shot.video:
            rest = self.footage_of(shot)
            has_length = shot.until is not None or shot.seconds
            timing = clock.place(shot, rest.format.fps, None if has_length else rest.frames)
            if timing.frames > rest.frames + 1:
                raise FilmWeaverError(
                    f"{shot.video:.200} has {float(rest.seconds):g} s from {shot.video_start:g} s, "
                    f"and not {float(timing.frames / timing.fps):g}. Make the shot shorter."
                )
            return timing
        if shot.lock:
            locked = take_to_lock(self.store, shot.lock).keyed.shot
            return clock.place(shot, locked.format.fps, locked.frames)
        return clock.place(shot, self.model_of(shot).backbone.description.format.fps)

    @cached_property
    def timings(self) -> dict[int, Timing]:
        """Each of the plan's shots on the film's clock, by number."""
        clock = Clock(sum((keyed.shot.seconds for keyed in self.before.shots), Fraction()))
        timings = {}
        for number, shot in self.shots.items():
            with in_shot(number):
                timings[number] = self._placed(clock, shot)
        return timings

    def film_of(self, shots: Mapping[int, KeyedShot]) -> Film:
        """The film with these of the plan's shots, by number."""
        return Film((*self.before.shots, *(shots[number] for number in sorted(shots))), self.soundtrack)
