"""The one walk through a production's shots, which both rendering and surveying take."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from fw_core.film.film import Film, KeyedShot, Role
from fw_core.film.shot import Shot
from fw_core.script.casting import Filled
from fw_core.script.judging import best_take
from fw_core.script.plan import Plan, PlannedShot
from fw_core.script.production import Production
from fw_core.script.resolving import TakeRequest, named_shots, shot_caches, take_request, waits_for
from fw_core.script.validating import in_shot, validate
from fw_core.store.takes import Take, find_take, take_to_lock


@dataclass(frozen=True)
class Step:
    """One shot of a walk. `asked` has each take that it asks for, by number, and `takes` those that were there.

    `planned.take` is the number of the take that was chosen. With no `take`, the shot is missing from the film.
    """

    number: int
    planned: PlannedShot
    caches: list[Filled]
    asked: dict[int, TakeRequest]
    takes: list[Take]
    take: Take | None
    keyed: KeyedShot


# Makes a take that is not in the store, given its shot's number, its own number and its request.
MakeTake = Callable[[int, int, TakeRequest], Take | None]


def _in_film(plan: Plan, shot: PlannedShot, take: Take) -> KeyedShot:
    """The take with what the script says of it. A locked one may have fewer beats than the shot has now, or more."""
    bounds = [*take.starts[: len(shot.beats)], take.keyed.shot.frames]
    roles = tuple(
        Role(member.description, start, stop)
        for beat, (start, stop) in zip(shot.beats, pairwise(bounds), strict=False)
        for member in plan.members(beat)
    )
    return replace(take.keyed, roles=roles if plan.cast else None, new_scene=shot.new_scene)


def _step(production: Production, film: Film, number: int, make_take: MakeTake, missing: set[int]) -> Step:
    shot = production.shots[number]
    caches: list[Filled] = []
    asked: dict[int, TakeRequest] = {}
    if missing.isdisjoint(named_shots(production, shot)):
        caches = shot_caches(production, film, shot)
        for take_number in range(shot.take, shot.take + (1 if shot.lock else shot.best_of)):
            asked[take_number] = take_request(production, film, replace(shot, take=take_number), caches)

    if shot.lock:
        takes = [take_to_lock(production.store, shot.lock)]
    else:
        found = (
            find_take(production.store, request.key) or make_take(number, take_number, request)
            for take_number, request in asked.items()
        )
        takes = [take for take in found if take]
    if not takes or len(takes) < len(asked):
        nothing = Shot(production.model_of(shot).backbone.description.format, (), 0)
        return Step(number, shot, caches, asked, takes, None, KeyedShot(nothing, (), (), shot.new_scene))
    best = best_take(production.store, production.eyes.embeddings, shot, takes) if len(takes) > 1 else 0
    keyed = _in_film(production.plan, shot, takes[best])
    return Step(number, replace(shot, take=shot.take + best), caches, asked, takes, takes[best], keyed)


def walk(production: Production, make_take: MakeTake) -> Iterator[Step]:
    """Resolves each shot against the film so far, and finds its takes or has them made."""
    film = production.before
    missing: set[int] = set()
    for number in production.shots:
        with in_shot(number):
            step = _step(production, film, number, make_take, missing)
        if step.take is None:
            missing.add(number)
        film = film.appended(step.keyed)
        yield step


def survey(production: Production) -> Iterator[str]:
    """Each shot's state, with nothing sampled: `locked`, `rendered`, `to sample` or `may change`.

    The last is rendered, but waits for a shot that is not, whose keyframes it may turn out to prefer.
    """
    validate(production)
    unsettled: set[int] = set()
    for step in walk(production, make_take=lambda *_: None):
        if step.planned.lock:
            yield "locked"
        elif step.take and (not unsettled or unsettled.isdisjoint(waits_for(production, step.number))):
            yield "rendered"
        else:
            unsettled.add(step.number)
            yield "may change" if step.take else "to sample"
