"""Filling a Shot Cache: its pins, a slot for each of its cast, then scenery. docs/cast.md has the rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fw_core.film.caches import ShotCache
from fw_core.film.cast import KINDS, SETTING, CastMember, Portrait, Subject
from fw_core.film.film import Film
from fw_core.film.prompt import Prompt
from fw_core.film.references import Keyframe, Reference
from fw_core.retrieval.queries import queries
from fw_core.retrieval.ranking import AS_GOOD, NEAR_COPY, coverage, distinct, retrieve
from fw_core.retrieval.subjects import shot_prompts
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.script.appearances import Appearances, Eyes

_EARLY_MEMORIES = 3  # a memory bank keeps so many of the scene's first keyframes, and then its latest


@dataclass(frozen=True)
class Slot:
    """One reference in a Shot Cache, and why it is there.

    `purpose` is a member's name, `pinned`, `scenery`, `retrieved` or `memory`. A `given` one is the artist's own.
    """

    reference: Reference
    purpose: str
    given: bool = False


def shot_cache(slots: Sequence[Slot]) -> ShotCache:
    """The Shot Cache that holds these slots."""
    return ShotCache(
        retrieved=tuple(slot.reference for slot in slots if not slot.given),
        manual=tuple(slot.reference for slot in slots if slot.given),
    )


@dataclass(frozen=True)
class Filled:
    """One beat's slots, and what the artist should know about them."""

    slots: tuple[Slot, ...] = ()
    notices: tuple[str, ...] = ()


class _Slots:
    """A Shot Cache as it is filled. No picture takes two slots, unless it is cut out for two members."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.notices: list[str] = []
        self._slots: dict[tuple[str, str | None], Slot] = {}

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def is_full(self) -> bool:
        return len(self) >= self.limit

    @property
    def references(self) -> list[Reference]:
        return [slot.reference for slot in self._slots.values()]

    def add(self, reference: Reference, purpose: str, given: bool = False) -> None:
        if not self.is_full:
            self._slots.setdefault((reference.image, reference.mask), Slot(reference, purpose, given))

    def filled(self) -> Filled:
        return Filled(tuple(sorted(self._slots.values(), key=lambda slot: not slot.given)), tuple(self.notices))


class Casting:
    """Fills the Shot Cache of the shot that follows `film`, with up to `limit` references in a backbone's `form`."""

    def __init__(
        self,
        eyes: Eyes,
        film: Film,
        cast: Sequence[Subject],
        form: WholeFrames,
        limit: int,
        new_scene: bool = False,
        is_excluded: Callable[[Keyframe], bool] = lambda keyframe: False,
    ) -> None:
        self._eyes = eyes
        self._film = film
        self._form = form
        self._limit = limit
        keyframes = [keyframe for keyframe in film.keyframes if not is_excluded(keyframe)]
        self._appearances = Appearances(eyes, film, keyframes, cast)
        scene_start = max((number for number, keyed in enumerate(film.shots, 1) if keyed.new_scene), default=1)
        self._scene = [] if new_scene else [frame for frame in keyframes if (frame.shot or 0) >= scene_start]

    def _add_portrait(self, slots: _Slots, subject: Subject, portrait: Portrait) -> None:
        if slots.is_full:
            return
        mask = portrait.mask
        if mask is None and self._form.masks_portraits:
            mask = self._appearances.mask_in_portrait(subject, portrait.image)
        slots.add(Reference(portrait.image, subject=subject, mask=mask), subject.name, given=True)

    def _add_found(self, slots: _Slots, subject: Subject, present: Sequence[Subject]) -> None:
        if self._form.finds_members and (view := self._appearances.best_view(subject)):
            slots.add(view, subject.name)
            return
        good = self._appearances.good_frames(subject, present, only_named=self._form.finds_members)
        # Two members from one frame need a second only if the same shot has it, which adds no dependency.
        taken = {reference.image for reference in slots.references if reference.mask is None}
        fresh = next((frame for frame in good if frame.shot == good[0].shot and frame.image not in taken), None)
        if fresh:
            slots.add(Reference.of(fresh, subject), subject.name)
        if fresh and self._form.finds_members:
            slots.notices.append(
                f"{subject.name} could not be made out in shot {fresh.shot}, so a whole frame stands in. "
                "Give them an image, or a closer shot."
            )

    def _add_members(self, slots: _Slots, members: Sequence[CastMember], pins: Sequence[Reference]) -> None:
        """Characters come first, so that it is a place or a prop that goes without."""
        present = [member.subject for member in members]
        left_out = []
        for member in sorted(members, key=lambda member: (KINDS.index(member.subject.kind), not member.portraits)):
            subject = member.subject
            is_pinned = any(self._appearances.names(pin, subject) for pin in pins if pin.shot)
            if is_pinned and not member.portraits:
                continue
            if slots.is_full:
                left_out.append(subject.name)
            elif member.portraits:
                self._add_portrait(slots, subject, member.portraits[0])
            else:
                self._add_found(slots, subject, present)
        if left_out:
            slots.notices.append(
                f"The model takes {slots.limit} references, so there is none for {', '.join(left_out)}."
            )

    def _add_by_prose(self, slots: _Slots, prompt: Prompt, count: int) -> None:
        in_scene = {keyframe.shot for keyframe in self._scene}
        prompts = {number: text for number, text in shot_prompts(self._film).items() if number in in_scene}
        found = retrieve(self._eyes.embeddings, self._scene, prompt.worded(), count, prompts=prompts)
        for reference in found.cache.retrieved:
            slots.add(reference, "retrieved")
        if found.notice:
            slots.notices.append(found.notice)

    def _add_scenery(self, slots: _Slots, prompt: Prompt, present: Sequence[Subject], count: int) -> None:
        """Adds up to `count` frames for what the prompt describes besides its cast, and no whole frame shows yet."""
        whole = {reference.image for reference in slots.references if reference.mask is None}
        usable = set(self._appearances.without_outsiders(self._scene, present))
        frames = distinct([frame for frame in self._scene if frame in usable or frame.image in whole])
        held = [index for index, frame in enumerate(frames) if frame.image in whole]
        embeddings = self._eyes.embeddings
        text = prompt.scenery.strip() or prompt.worded()
        if not embeddings.can_read(text):
            picks = [] if held else [0]
        else:
            scores, neutral = embeddings.scores(queries(text), embeddings.pictures(frames))
            if not held:  # the script says that the scene goes on, whether or not the prompt describes it
                neutral = neutral.clamp(max=float(scores.min()))
            picks = [index for _, index in coverage(scores, neutral, count if held else 1, held, AS_GOOD)]
        for index in picks:
            slots.add(Reference.of(frames[index], SETTING), "scenery" if present else "retrieved")

    def _add_memories(self, slots: _Slots) -> None:
        """Fills the spare slots with frames of the scene that are no near copy of any other."""
        embeddings = self._eyes.embeddings
        for frame in (*self._scene[:_EARLY_MEMORIES], *reversed(self._scene[_EARLY_MEMORIES:])):
            if slots.is_full:
                return
            pictures = embeddings.pictures([frame, *slots.references])
            if not (pictures[1:] @ pictures[0] > NEAR_COPY).any():
                slots.add(Reference.of(frame), "memory")

    def fill(self, prompt: Prompt, members: Sequence[CastMember], pins: Sequence[Reference] = ()) -> Filled:
        """The Shot Cache for one prompt, in which these members are present."""
        limit = max(min(self._limit, self._form.max_count or self._limit), len(pins))
        slots = _Slots(limit)
        present = [member.subject for member in members]
        for pin in pins:
            slots.add(pin, "pinned", given=True)
        self._add_members(slots, members, pins)

        has_place = self._form.finds_members and any(subject.kind == "place" for subject in present)
        spare = min(max(self._form.usual_count, len(slots) + 1), limit) - len(slots)
        if self._scene and spare > 0 and not has_place:
            if slots or members:
                self._add_scenery(slots, prompt, present, 1 if self._form.finds_members else spare)
            else:
                self._add_by_prose(slots, prompt, spare)
        for member in members:
            for portrait in member.portraits[1:]:
                self._add_portrait(slots, member.subject, portrait)
        if self._form.is_memory_bank and slots:
            self._add_memories(slots)
        return slots.filled()
