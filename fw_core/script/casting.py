"""A scripted shot's Shot Cache: its pins, a slot for each of its cast, then scenery. docs/scripts.md has the rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fw_core.film.caches import ShotCache
from fw_core.film.film import Film, Keyframe
from fw_core.retrieval.queries import queries
from fw_core.retrieval.ranking import AS_GOOD, FAIR_MATCH, Embeddings, coverage, distinct, retrieve
from fw_core.retrieval.subjects import shot_prompts
from fw_core.script.plan import Beat, Member

_DEFAULT_SLOTS = 3  # the paper's


@dataclass(frozen=True)
class Slot:
    """`purpose` is a member's name, `pinned`, `scenery` or `retrieved`. A `given` one is never dropped."""

    keyframe: Keyframe
    purpose: str
    given: bool = False


def shot_cache(slots: Sequence[Slot]) -> ShotCache:
    return ShotCache(*(tuple(slot.keyframe for slot in slots if slot.given == given) for given in (False, True)))


class Casting:
    """For the shot that follows `film`. `images` gives a reference image's key."""

    def __init__(
        self,
        embeddings: Callable[[], Embeddings],
        images: Callable[[str], str],
        film: Film,
        new_scene: bool,
        excluded: Callable[[Keyframe], bool],
    ) -> None:
        self._embeddings, self._images, self._film = embeddings, images, film
        self._keyframes = [keyframe for keyframe in film.keyframes if not excluded(keyframe)]
        starts = [1, *(number for number, keyed in enumerate(film.shots, 1) if keyed.new_scene)]
        self._scene = [] if new_scene else [frame for frame in self._keyframes if (frame.shot or 0) >= starts[-1]]

    def _shown(self, keyframe: Keyframe) -> set[str] | None:
        """The descriptions of whoever is in it, or None if no script says."""
        roles = self._film.shot(keyframe.shot or 0).roles
        if roles is None:
            return None
        return {role.description for role in roles if role.start <= (keyframe.frame or 0) < role.stop}

    def _without_outsiders(self, keyframes: list[Keyframe], members: Sequence[Member]) -> list[Keyframe]:
        """Models copy whoever they are shown, so frames with other members in them are the last resort."""
        wanted = {member.description for member in members}
        return [keyframe for keyframe in keyframes if (self._shown(keyframe) or set()) <= wanted] or keyframes

    def _good(self, member: Member, members: Sequence[Member]) -> list[Keyframe]:
        """The keyframes that show a member about as well as any does, earliest first."""
        shown = {keyframe: self._shown(keyframe) for keyframe in self._keyframes}
        possible = [keyframe for keyframe, who in shown.items() if who is None or member.description in who]
        if not possible:
            return []
        embeddings = self._embeddings()
        scores, neutral = embeddings.scores([member.description], embeddings.pictures(possible))
        score = dict(zip(possible, scores[0].tolist(), strict=True))
        matches = (scores[0] - neutral > FAIR_MATCH).tolist()
        found = [keyframe for keyframe, match in zip(possible, matches, strict=True) if shown[keyframe] or match]
        found = self._without_outsiders(found, members)
        best = max(map(score.__getitem__, found), default=0)
        return [keyframe for keyframe in found if score[keyframe] >= best - AS_GOOD]

    def _scenery(self, beat: Beat, members: Sequence[Member], taken: set[str], room: int) -> list[Keyframe]:
        if not self._scene or room <= 0:
            return []
        embeddings = self._embeddings()
        if not taken and not members:
            found = retrieve(embeddings, self._scene, beat.prompt, room, prompts=shot_prompts(self._film))
            return list(found.cache.retrieved)
        usable = set(self._without_outsiders(self._scene, members))
        frames = distinct([frame for frame in self._scene if frame in usable or frame.image in taken])
        asked = queries(beat.scenery.strip() or beat.prompt)
        scores, neutral = embeddings.scores(asked, embeddings.pictures(frames))
        held = [index for index, frame in enumerate(frames) if frame.image in taken]
        if not held:  # the script says that the scene goes on, whether or not the prompt describes it
            neutral = neutral.clamp(max=float(scores.min()))
        return [frames[index] for _, index in coverage(scores, neutral, room if held else 1, held, AS_GOOD)]

    def slots(self, beat: Beat, members: Sequence[Member], pins: Sequence[Keyframe], most: int) -> list[Slot]:
        """Past `most`, the last members' keyframes are left for the render step to drop and report."""
        slots = {pin.image: Slot(pin, "pinned", given=True) for pin in pins}

        def add(keyframe: Keyframe, purpose: str, given: bool = False) -> None:
            slots.setdefault(keyframe.image, Slot(keyframe, purpose, given))

        for member in members:
            if member.images:
                add(Keyframe(self._images(member.images[0])), member.name, given=True)
        for member in members:
            if not member.images and not any(member.description in (self._shown(p) or ()) for p in pins if p.shot):
                good = self._good(member, members)
                # Two members from one frame need a second only if the same shot has it, which adds no dependency.
                fresh = [frame for frame in good if frame.shot == good[0].shot and frame.image not in slots]
                for keyframe in fresh[:1]:
                    add(keyframe, member.name)
        room = min(max(_DEFAULT_SLOTS, len(slots) + 1), most) - len(slots)
        for keyframe in self._scenery(beat, members, set(slots), room):
            add(keyframe, "scenery" if members else "retrieved")
        for member in members:
            for name in member.images[1:]:
                if len(slots) < most:
                    add(Keyframe(self._images(name)), member.name, given=True)
        return sorted(slots.values(), key=lambda slot: not slot.given)
