"""Rendering a production shot by shot, through the same render step as a hand-wired film."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, islice

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import TemporalCache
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
from fw_core.script.resolving import TakeRequest, bare_requests
from fw_core.script.timing import beat_ends, first_sampled_frame
from fw_core.script.validating import in_shot, takes_keyframes, validate
from fw_core.script.walk import Step, walk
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


def _may_find_members(production: Production) -> bool:
    """Whether any shot's backbone will have a member looked for in an earlier shot."""
    seen: set[str] = set()
    for shot in production.shots.values():
        members = [member for beat in shot.beats for member in production.members(beat)]
        returning = (member for member in members if production.before.shots or member.subject.name in seen)
        form = production.model_of(shot).backbone.description.reference_form
        if form.finds_members and not shot.lock and any(not member.portraits for member in returning):
            return True
        seen.update(member.subject.name for member in members)
    return False


class _Run:
    """One rendering of the shots whose `lengths` are given, by number."""

    def __init__(self, production: Production, lengths: dict[int, int], observer: Observer) -> None:
        self._production = production
        self._observer = observer
        starts = accumulate(lengths.values(), initial=0)
        total = sum(lengths.values())
        self._progress = {
            number: part_of(observer.progress, start, length, total)
            for (number, length), start in zip(lengths.items(), starts, strict=False)
        }
        self._sampled: Counter[int] = Counter()
        self._first_with_take: dict[str, int] = {}
        self._is_edited = cache(lambda number: history.is_edited(production, production.shots[number]))

    def _upcoming(self, number: int) -> tuple[Request, ...]:
        """The next requests that are sure to be sampled on this shot's model."""
        shots = self._production.shots
        model = self._production.model_of(shots[number])
        later = (
            shots[other] for other in self._progress if other == number or (other > number and self._is_edited(other))
        )
        requests = (
            model.fitted(request)
            for shot in later
            if self._production.model_of(shot) is model
            for request in bare_requests(self._production, shot)
        )
        return tuple(islice(requests, AHEAD))

    def _render_beats(self, number: int, request: TakeRequest, progress: Progress) -> list[Rendered]:
        shot = self._production.shots[number]
        model = self._production.model_of(shot)
        store = self._production.store
        ends = beat_ends(model.backbone, shot)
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
            sent=[beat.sent for beat in beats],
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
        if step.number > 1 and not takes_keyframes(backbone, step.planned):
            notices.append(f"It draws on no earlier shot, as {description.name} cannot. {description.for_other_modes}")
        return list(dict.fromkeys(notices))

    def _card(self, step: Step) -> Card:
        assert step.take is not None  # every missing take has been made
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
        steps = walk(self._production, self._make_take)
        for progress in self._progress.values():
            progress(0, 1)
            step = next(steps)
            progress(1, 1)
            yield self._card(step)


def run(production: Production, observer: Observer = _UNOBSERVED, until: int = 0) -> Iterator[Card]:
    """Checks the whole production at once, and then renders a shot for each card that is taken.

    `until` is the number of the last shot to render, or 0 for all.
    """
    lengths = validate(production)
    first = len(production.before.shots) + 1
    last = len(production.ids)
    if until and not first <= until <= last:
        raise FilmWeaverError(f"Stop after a shot from {first} to {last}, and not {until}.")
    if last > 1 or production.plan.shots[0].best_of > 1:
        _ = production.eyes.embeddings  # a download that fails must do so before any sampling
    if _may_find_members(production):
        production.eyes.finder.fetch_models()
    _secure_locks(production)
    return _Run(production, {number: lengths[number] for number in range(first, (until or last) + 1)}, observer).cards()
