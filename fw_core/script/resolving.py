"""From a planned shot and the film before it to the requests that render it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fw_core.film.caches import Reference, TemporalCache
from fw_core.film.film import Film, Keyframe
from fw_core.film.footage import Still
from fw_core.film.keys import key_fields
from fw_core.retrieval import keyframes
from fw_core.sampling import drift, holding
from fw_core.sampling.request import Request
from fw_core.script.casting import Casting, Filled, shot_cache
from fw_core.script.plan import PlannedShot
from fw_core.script.production import Production
from fw_core.script.schema import Source
from fw_core.script.validating import takes_keyframes
from fw_core.store.digest import digest


@dataclass(frozen=True)
class TakeRequest:
    """One take of a shot: a request for each beat. Each beat but the first goes on from the one before."""

    beats: tuple[Request, ...]

    @cached_property
    def fields(self) -> list[dict[str, Any]]:
        return [key_fields(request) for request in self.beats]

    @property
    def key(self) -> str:
        """A take also holds corrected pictures and keyframes, so the versions of those methods count."""
        return digest("take", self.fields, drift.VERSION, holding.VERSION, keyframes.VERSION)


def _picture(production: Production, film: Film, source: Source, last: bool = False) -> Keyframe:
    """The picture that a source names. A shot with no frame named is its first keyframe, or its `last` frame."""
    number = production.number_of(source)
    if number is None:
        return Keyframe(production.images[source.image or ""])
    keyed = film.shot(number)
    frame = source.frame
    if frame is None:
        frame = keyed.shot.frames - 1 if last else keyed.keyframes[0][0]
    image = dict(keyed.keyframes).get(frame) or production.store.put_frame(keyed.shot, frame)
    return Keyframe(image, number, frame)


def shot_caches(production: Production, film: Film, shot: PlannedShot) -> list[Filled]:
    """Each beat's Shot Cache, for the shot that follows `film`."""
    backbone = production.model_of(shot).backbone
    if not takes_keyframes(backbone, shot):
        return [Filled() for _ in shot.beats]
    barred = {(production.number_of(source), source.frame) for source in shot.exclude}

    def is_excluded(keyframe: Keyframe) -> bool:
        return (keyframe.shot, None) in barred or (keyframe.shot, keyframe.frame) in barred

    pinned = (_picture(production, film, source) for source in shot.pin)
    pins = [Reference.of(pin) for pin in pinned if (pin.shot, pin.frame) not in barred]
    cast = [member.subject for member in production.plan.cast]
    form = backbone.description.reference_form
    casting = Casting(
        production.eyes, film, cast, form, backbone.description.max_references, shot.new_scene, is_excluded
    )
    return [casting.fill(beat.prompt, production.members(beat), pins) for beat in shot.beats]


def bare_requests(production: Production, shot: PlannedShot) -> list[Request]:
    """Each beat's request without its caches: the part that is known before any earlier shot is made."""
    plan = production.plan
    return [
        Request(plan.prompt_of(beat), beat.seconds, plan.seed_of(shot), hold_look=shot.hold_look) for beat in shot.beats
    ]


def take_request(production: Production, film: Film, shot: PlannedShot, caches: Sequence[Filled]) -> TakeRequest:
    requests = [
        replace(request, shot_cache=shot_cache(filled.slots))
        for request, filled in zip(bare_requests(production, shot), caches, strict=True)
    ]
    if shot.image:
        start = Still(_picture(production, film, shot.image, last=True).image)
        requests[0] = replace(requests[0], temporal_cache=TemporalCache(start))
    return TakeRequest(tuple(production.model_of(shot).fitted(request) for request in requests))


def named_shots(production: Production, shot: PlannedShot) -> set[int]:
    """The numbers of the shots that it pins or starts from."""
    return {number for source in shot.sources if (number := production.number_of(source))}


def waits_for(production: Production, number: int) -> set[int]:
    """The numbers of the plan's earlier shots whose pictures could change this shot's request."""
    shot = production.shots[number]
    if shot.lock:
        return set()
    awaited = set()
    if takes_keyframes(production.model_of(shot).backbone, shot):
        members = (member for beat in shot.beats for member in production.members(beat))
        to_find = {member.subject.name for member in members if not member.portraits}
        in_scene = not shot.new_scene
        for earlier in reversed(range(len(production.before.shots) + 1, number)):
            other = production.shots[earlier]
            if in_scene or any(to_find.intersection(beat.members) for beat in other.beats):
                awaited.add(earlier)
            in_scene = in_scene and not other.new_scene
        awaited -= {production.number_of(source) for source in shot.exclude if source.frame is None}
    return awaited | (named_shots(production, shot) & production.shots.keys())
