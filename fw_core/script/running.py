"""Rendering a production shot by shot, through the same render step as a hand-wired film."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate, chain, islice

from fw_core.errors import FilmWeaverError, in_shot
from fw_core.film.caches import TemporalCache
from fw_core.film.film import KeyedShot
from fw_core.progress import Progress, part_of, silent
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.sampling.backbone import OnStep
from fw_core.sampling.prompt_encoding import AHEAD
from fw_core.sampling.render import Rendered, render
from fw_core.sampling.repair import repaired
from fw_core.sampling.request import Request
from fw_core.script import history
from fw_core.script.card import Card
from fw_core.script.production import Production
from fw_core.script.resolving import TakeRequest, bare_requests, takes_keyframes
from fw_core.script.timing import first_sampled_frame
from fw_core.script.validating import validate
from fw_core.script.waiting import with_all_it_draws_on
from fw_core.script.walk import Step, fewest_swaps, walk
from fw_core.store.takes import Take, lock, put_take, take_to_lock
from fw_core.vision.judge import OnFaults, judge, watcher

_PARTS_OF_A_TAKE = 1000  # in which its progress is counted


@dataclass(frozen=True)
class Observer:
    """Who is told how a run is going. `progress` is in the script's frames.

    `on_faults` is told the faults of the take that is being sampled: none as it starts, then each change.
    """

    progress: Progress = silent
    on_preview: OnStep = lambda preview: None
    on_faults: OnFaults = lambda faults: None
    on_shot: Callable[[int], None] = lambda number: None


_UNOBSERVED = Observer()


def _secure_locks(production: Production) -> None:
    """Protects each locked take from pruning, and rebuilds whatever of it is damaged."""
    for number, shot in production.shots.items():
        if not shot.lock:
            continue
        take = take_to_lock(production.store, shot.lock)
        with in_shot(number):
            try:
                keyed = repaired(production.model_of(shot).backbone, production.store, take)
            except FilmWeaverError as error:
                raise FilmWeaverError(f"The locked take is damaged, and {error}") from error
        lock(production.store, take.model_copy(update={"keyed": keyed}))


def _may_need_finder(production: Production) -> bool:
    """Whether any shot's backbone will have a member looked for in an earlier shot, or cut out of their own picture."""
    seen: set[str] = set()
    has_footage = bool(production.before.shots or production.videos)
    for shot in production.shots.values():
        members = [member for beat in shot.beats for member in production.members(beat)]
        backbone = production.model_of(shot).backbone
        form = backbone.description.reference_form
        if form.finds_members and takes_keyframes(backbone, shot) and not shot.lock and not shot.video:
            to_find = any(not one.portraits and (has_footage or one.subject.name in seen) for one in members)
            to_mask = any(portrait.mask is None for one in members for portrait in one.portraits)
            if to_find or (to_mask and form.masks_portraits):
                return True
        seen.update(member.subject.name for member in members)
    return False


class _Run:
    """One rendering of some of a production's shots, in the `order` of their numbers."""

    def __init__(self, production: Production, order: list[int], observer: Observer) -> None:
        self._production = production
        self._order = order
        self._observer = observer
        lengths = [production.timings[number].frames for number in order]
        total = sum(lengths)
        self._progress = {
            number: part_of(observer.progress, start, length, total)
            for number, length, start in zip(order, lengths, accumulate(lengths, initial=0), strict=False)
        }
        self._sampled: Counter[int] = Counter()
        self._first_with_take: dict[str, int] = {}
        self._is_edited = cache(partial(history.is_edited, production))

    def _upcoming(self, number: int) -> tuple[Request, ...]:
        """The next requests that are sure to be sampled on this shot's model."""
        production = self._production
        model = production.model_of(production.shots[number])
        later = filter(self._is_edited, self._order[self._order.index(number) + 1 :])
        requests = (
            model.fitted(request)
            for other in chain([number], later)
            if production.model_of(production.shots[other]) is model
            for request in bare_requests(production, other)
        )
        return tuple(islice(requests, AHEAD))

    def _render_beats(self, number: int, request: TakeRequest, progress: Progress) -> list[Rendered]:
        shot = self._production.shots[number]
        model = self._production.model_of(shot)
        store = self._production.store
        ends = self._production.timings[number].beat_ends
        self._observer.on_faults([])
        on_chunk = watcher(store, self._observer.on_faults)
        upcoming = self._upcoming(number)
        beats: list[Rendered] = []
        for beat, end in zip(request.beats, ends, strict=True):
            start = beats[-1].shot.frames if beats else first_sampled_frame(shot)
            frames = max(end - start, 1)
            timed = replace(
                beat,
                seconds=float(frames / model.backbone.description.format.fps),
                temporal_cache=TemporalCache(beats[-1].shot) if beats else beat.temporal_cache,
                end_on_chunk_boundary=len(beats) + 1 < len(ends),
            )
            part = part_of(progress, start, frames, ends[-1])
            beats.append(render(model, store, timed, part, self._observer.on_preview, on_chunk, upcoming))
        return beats

    def _make_take(self, number: int, take_number: int, request: TakeRequest) -> Take:
        shot = self._production.shots[number]
        done = (take_number - shot.take) * _PARTS_OF_A_TAKE
        progress = part_of(self._progress[number], done, _PARTS_OF_A_TAKE, shot.best_of * _PARTS_OF_A_TAKE)
        beats = self._render_beats(number, request, progress)
        take = Take(
            key=request.key,
            keyed=with_keyframes(self._production.store, beats[-1].shot),
            requests=request.fields,
            sent=[sent for beat in beats for sent in beat.sent],
            starts=[0, *(beat.prompt_from_frame for beat in beats[1:])],
            modes=[beat.mode for beat in beats],
            notices=list(dict.fromkeys(notice for beat in beats for notice in beat.notices)),
        )
        put_take(self._production.store, take)
        self._sampled[number] += sum(beat.sampled for beat in beats)
        return take

    def _notices(self, step: Step, take: Take) -> list[str]:
        backbone = self._production.model_of(step.planned).backbone
        description = backbone.description
        notices = list(take.notices)
        if not step.planned.lock:
            notices += [notice for filled in step.caches for notice in filled.notices]
        if (twin := self._first_with_take.setdefault(take.key, step.number)) != step.number:
            notices.append(f"This is shot {twin} again, as its inputs are the same. Give it another take.")
        shot = step.planned
        if step.number > 1 and shot.references and not shot.image and not takes_keyframes(backbone, shot):
            notices.append(f"It draws on no earlier shot, as {description.name} cannot. {description.for_other_modes}")
        return list(dict.fromkeys(notices))

    def _card(self, step: Step) -> Card:
        assert step.take is not None  # every missing take has been made
        if step.planned.video:
            return Card(step.number, step.planned, step.keyed, step.take)
        chunks = sum(bool(chunk.prompt) for take in step.takes for chunk in take.keyed.shot.chunks)
        changes = history.changes(self._production, step, step.take)
        return Card(
            number=step.number,
            planned=step.planned,
            keyed=step.keyed,
            take=step.take,
            slots=[filled.slots for filled in step.caches],
            sampled=self._sampled[step.number],
            reused=chunks - self._sampled[step.number],
            changes=changes,
            takes=history.record(self._production, step),
            notices=self._notices(step, step.take),
            faults=judge(self._production.store, step.keyed.shot).faults,
        )

    def cards(self) -> Iterator[Card]:
        """Renders the shots one by one, and gives the card of each."""
        steps = walk(self._production, self._order, self._make_take)
        for number, progress in self._progress.items():
            self._observer.on_shot(number)
            progress(0, 1)
            step = next(steps)
            progress(1, 1)
            yield self._card(step)

    def last_shot(self) -> tuple[KeyedShot, Counter[int]]:
        """Renders the shots with no card and no history. Gives the last, and the chunks that were sampled for each."""
        *_, step = walk(self._production, self._order, self._make_take)
        if not step.planned.video:
            judge(self._production.store, step.keyed.shot)  # its measures are stored, for the card
        return step.keyed, self._sampled


def _may_need_clip(production: Production) -> bool:
    return any(
        shot.best_of > 1 or (number > 1 and takes_keyframes(production.model_of(shot).backbone, shot))
        for number, shot in production.shots.items()
        if not shot.video
    )


def prepare(production: Production, until: int = 0) -> range:
    """Checks the whole production, fetches what it needs and secures its locks. Gives the numbers of the shots to make.

    `until` is the last of them, or 0 for all.
    """
    validate(production)
    first = len(production.before.shots) + 1
    last = len(production.ids)
    if until and not first <= until <= last:
        raise FilmWeaverError(f"Stop after a shot from {first} to {last}, and not {until}.")
    # A download that fails must do so before any sampling.
    if _may_need_clip(production):
        _ = production.eyes.embeddings
    if _may_need_finder(production):
        production.eyes.finder.fetch_models()
    _secure_locks(production)
    return range(first, (until or last) + 1)


def run(production: Production, observer: Observer = _UNOBSERVED, until: int = 0) -> Iterator[Card]:
    """Prepares the production at once, and then renders a shot for each card that is taken.

    With several models, the cards may not come in the film's order.
    """
    return _Run(production, fewest_swaps(production, prepare(production, until)), observer).cards()


def run_one(production: Production, number: int, observer: Observer = _UNOBSERVED) -> tuple[KeyedShot, Counter[int]]:
    """Puts one shot of a prepared production in the store, just as `run` would make it.

    Gives the shot, and the chunks that were sampled by shot. Any that it draws on and that is missing is made first.
    """
    return _Run(production, with_all_it_draws_on(production, number), observer).last_shot()
