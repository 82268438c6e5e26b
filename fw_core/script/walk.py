"""The one walk through a production's shots, which both rendering and surveying take."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from fw_core.errors import in_shot
from fw_core.film.film import Film, KeyedShot, Role
from fw_core.film.footage import Footage
from fw_core.film.shot import Shot
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.script.casting import Filled
from fw_core.script.judging import best_take
from fw_core.script.plan import Plan, PlannedShot
from fw_core.script.production import Production
from fw_core.script.resolving import TakeRequest, shot_caches, take_requests
from fw_core.script.validating import validate
from fw_core.script.waiting import may_draw_on, named_shots, waits_for
from fw_core.store.footage import excerpt_shot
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
        Role(member.description, start, stop, member.subject.kind)
        for beat, (start, stop) in zip(shot.beats, pairwise(bounds), strict=False)
        for member in plan.members(beat)
    )
    return replace(take.keyed, roles=roles if plan.cast else None, new_scene=shot.new_scene)


def _footage_step(production: Production, number: int) -> Step:
    shot = production.shots[number]
    rest = production.footage_of(shot)
    footage = excerpt_shot(Footage.of_shot(rest), rest.format, range(production.timings[number].frames))
    keyed = with_keyframes(production.store, footage)
    take = Take(key=footage.chunks[0].clip, keyed=keyed, starts=[0], modes=[], notices=[])
    keyed = _in_film(production.plan, shot, take)
    return Step(number, shot, [], {}, [take], take, replace(keyed, roles=keyed.roles or None))


def _missing_shot(production: Production, shot: PlannedShot) -> KeyedShot:
    """What stands in the film for a shot that has not been made."""
    return KeyedShot(Shot(production.model.backbone.description.format, (), 0), (), (), shot.new_scene)


def _step(production: Production, film: Film, number: int, make_take: MakeTake) -> Step:
    shot = production.shots[number]
    caches: list[Filled] = []
    asked: dict[int, TakeRequest] = {}
    if all(film.shot(named).keyframes for named in named_shots(production, shot)):
        caches = shot_caches(production, film, shot)
        asked = take_requests(production, film, number, caches)

    if shot.lock:
        takes = [take_to_lock(production.store, shot.lock)]
    else:
        found = (
            find_take(production.store, request.key) or make_take(number, take_number, request)
            for take_number, request in asked.items()
        )
        takes = [take for take in found if take]
    if not takes or len(takes) < len(asked):
        return Step(number, shot, caches, asked, takes, None, _missing_shot(production, shot))
    best = best_take(production.store, production.eyes.embeddings, shot, takes) if len(takes) > 1 else 0
    keyed = _in_film(production.plan, shot, takes[best])
    return Step(number, replace(shot, take=shot.take + best), caches, asked, takes, takes[best], keyed)


def walk(production: Production, order: Iterable[int], make_take: MakeTake) -> Iterator[Step]:
    """Resolves each shot against the film before it, and finds its takes or has them made.

    A shot must come after all that it waits for. Any such `order` gives the same film.
    """
    shots = [*production.before.shots, *(_missing_shot(production, shot) for shot in production.shots.values())]
    for number in order:
        with in_shot(number):
            if production.shots[number].video:
                step = _footage_step(production, number)
            else:
                step = _step(production, Film(tuple(shots[: number - 1])), number, make_take)
        shots[number - 1] = step.keyed
        yield step


def fewest_swaps(production: Production, numbers: Sequence[int]) -> list[int]:
    """An order for these shots that stays with one model for as long as any of its shots is ready."""
    sampled = (number for number in numbers if not production.shots[number].lock and not production.shots[number].video)
    models = {number: production.model_of(production.shots[number]).identity for number in sampled}
    if len(set(models.values())) < 2:
        return list(numbers)
    waiting = {number: may_draw_on(production, number) for number in numbers}
    order: list[int] = []
    done: set[int] = set()
    loaded = None
    while waiting:
        ready = [number for number, awaited in waiting.items() if awaited <= done]
        number = next((number for number in ready if models.get(number, loaded) == loaded), ready[0])
        loaded = models.get(number, loaded)
        order.append(number)
        done.add(number)
        del waiting[number]
    return order


def surveyed(production: Production) -> Iterator[tuple[Step, str]]:
    """Each shot with its state, with nothing sampled: `footage`, `locked`, `rendered`, `to sample` or `may change`.

    The last is rendered, but waits for a shot that is not, whose keyframes it may turn out to prefer.
    """
    validate(production)
    unsettled: set[int] = set()
    for step in walk(production, production.shots, make_take=lambda *_: None):
        if step.planned.video:
            yield step, "footage"
        elif step.planned.lock:
            yield step, "locked"
        elif step.take and (not unsettled or unsettled.isdisjoint(waits_for(production, step.number))):
            yield step, "rendered"
        else:
            unsettled.add(step.number)
            yield step, "may change" if step.take else "to sample"


def survey(production: Production) -> list[str]:
    """Each shot's state, as `surveyed` gives it."""
    return [state for _, state in surveyed(production)]
