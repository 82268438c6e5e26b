"""A plan rendered shot by shot, through the same render step as a hand-wired film."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice, pairwise

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import TemporalCache
from fw_core.film.film import Film, KeyedShot, Keyframe, Role
from fw_core.film.footage import Still
from fw_core.film.prompt import checked_prompt
from fw_core.film.shot import Shot
from fw_core.progress import Progress, part_of, silent
from fw_core.retrieval import keyframes
from fw_core.retrieval.clip import Clip
from fw_core.retrieval.ranking import Embeddings
from fw_core.sampling import drift, holding
from fw_core.sampling.backbone import Model
from fw_core.sampling.prompt_encoding import AHEAD
from fw_core.sampling.render import Rendered, render
from fw_core.script import history
from fw_core.script.card import Card
from fw_core.script.casting import Casting, Slot, shot_cache
from fw_core.script.checks import beat_ends, check_shot, in_shot, takes_keyframes
from fw_core.script.history import History
from fw_core.script.judging import best_take
from fw_core.script.plan import Plan, PlannedShot
from fw_core.script.schema import Source
from fw_core.store import takes
from fw_core.store.digest import digest
from fw_core.store.store import Store
from fw_core.store.takes import Inputs, Take
from fw_core.strict import nearest
from fw_core.vision.judge import OnFaults, judge, watcher


def ids_of(film: Film) -> list[str]:
    """Ids for shots that no script has named."""
    return [f"f{digest([chunk.clip for chunk in keyed.shot.chunks])[:7]}" for keyed in film.shots]


class Director:
    """Making one checks every shot, so that no fault in the script is met after hours of sampling.

    `images` has the key of each of `plan.images`. Shots are numbered from the start of `before`.
    """

    def __init__(
        self, model: Model, store: Store, clip: Callable[[], Clip], plan: Plan, images: Mapping[str, str], before: Film
    ) -> None:
        self._model, self._store, self._plan, self._images, self._before = model, store, plan, images, before
        self._embeddings = cache(lambda: Embeddings(store, clip()))
        backbone, about = model.backbone, model.backbone.description
        rules = model.correct_drift and drift.VERSION, keyframes.VERSION
        self._made_by = digest(backbone.identity, about.codec, str(about.format), rules)
        self._ids = [*ids_of(before), *(shot.id for shot in plan.shots)]
        self._numbers = {name: n for n, id in enumerate(self._ids, 1) for name in (id, str(n))}
        self._shots = list(enumerate(plan.shots, len(before.shots) + 1))
        self._lengths = [keyed.shot.frames for keyed in before.shots]
        self._locked: dict[str, Take] = {}
        met: set[str] = set()
        for number, shot in self._shots:
            names = {name for beat in shot.beats for name in beat.members}
            with in_shot(number):
                self._check(number, shot, bool(names & met) or (number > 1 and not shot.new_scene))
            met |= names
        if len(self._ids) > 1 or plan.shots[0].best_of > 1:
            self._embeddings()

    def _check(self, number: int, shot: PlannedShot, may_retrieve: bool) -> None:
        for source in (*shot.sources, *shot.exclude):
            if source.shot and self._numbers.get(source.shot, number) >= number:
                like = nearest(source.shot, self._ids[: number - 1])
                advice = f"Did you mean {like}?" if like else "Name one by its number or its id."
                raise FilmWeaverError(f"No shot {source.shot} comes before it. {advice}")
        if shot.lock:
            self._locked[shot.id] = takes.lock(self._store, shot.lock)
            self._lengths.append(self._locked[shot.id].keyed.shot.frames)
        else:
            check_shot(self._model.backbone, self._plan, shot, may_retrieve)
            self._lengths.append(beat_ends(self._model.backbone, shot)[-1])
        for source in shot.sources:
            if source.shot and (source.frame or 0) >= (frames := self._lengths[self._numbers[source.shot] - 1]):
                raise FilmWeaverError(
                    f"It names frame {source.frame} of shot {self._numbers[source.shot]}, whose last is {frames - 1}. "
                    "Choose another, or make that shot longer."
                )

    def _picture(self, film: Film, source: Source, last: bool = False) -> Keyframe:
        """A shot with no frame named is its first keyframe, or its `last` frame."""
        if source.shot is None:
            return Keyframe(self._images[source.image or ""])
        number = self._numbers[source.shot]
        keyed = film.shot(number)
        usual = keyed.shot.frames - 1 if last else keyed.keyframes[0][0]
        frame = usual if source.frame is None else source.frame
        image = dict(keyed.keyframes).get(frame) or self._store.put_image(next(self._store.frames(keyed.shot, frame)))
        return Keyframe(image, number, frame)

    def _slots(self, film: Film, shot: PlannedShot) -> list[list[Slot]]:
        if not takes_keyframes(self._model.backbone, shot):
            return [[] for _ in shot.beats]
        barred = {(self._numbers[source.shot or ""], source.frame) for source in shot.exclude}

        def excluded(keyframe: Keyframe) -> bool:
            return (keyframe.shot, None) in barred or (keyframe.shot, keyframe.frame) in barred

        pins = [self._picture(film, source) for source in shot.pin]
        pins = [pin for pin in pins if (pin.shot, pin.frame) not in barred]
        casting = Casting(self._embeddings, self._images.__getitem__, film, shot.new_scene, excluded)
        most = self._model.backbone.description.max_references
        return [casting.slots(beat, self._plan.members(beat), pins, most) for beat in shot.beats]

    def _inputs(self, film: Film, shot: PlannedShot, slots: list[list[Slot]]) -> Inputs:
        most = self._model.backbone.description.max_references
        return Inputs(
            model=self._made_by,
            prompts=[self._plan.prompt_of(beat) for beat in shot.beats],
            seconds=[beat.seconds for beat in shot.beats],
            seed=self._plan.seed_of(shot),
            image=self._picture(film, shot.image, last=True).image if shot.image else None,
            references=[[slot.keyframe.image for slot in beat[:most]] for beat in slots],
            hold_look=holding.VERSION if shot.hold_look else 0,
        )

    def _is_new(self, shot: PlannedShot) -> bool:
        """Whether it differs from its last render in a way that is known before the shots in front of it are made."""
        old, now = (
            history.find_history(self._store, self._plan.history_of(shot)),
            self._inputs(Film(), replace(shot, image=None), []),
        )
        return not shot.lock and (old is None or old.inputs.model_copy(update={"image": None, "references": []}) != now)

    def _sample(
        self,
        model: Model,
        shot: PlannedShot,
        inputs: Inputs,
        slots: list[list[Slot]],
        progress: Progress,
        show: Callable[[object], None],
        on_faults: OnFaults,
    ) -> tuple[Take, int]:
        ends, fps = beat_ends(self._model.backbone, shot), self._model.backbone.description.format.fps
        past, frames = (TemporalCache(Still(inputs.image)), 1) if inputs.image else (None, 0)
        beats: list[Rendered] = []
        on_faults([])
        watch = watcher(self._store, on_faults)
        for prompt, beat_slots, end in zip(inputs.prompts, slots, ends, strict=True):
            new, cache = max(end - frames, 1), shot_cache(beat_slots) if beat_slots else None
            part, meet = part_of(progress, frames, new, ends[-1]), len(beats) + 1 < len(ends)
            beats.append(
                render(model, self._store, prompt, float(new / fps), inputs.seed, cache, past, part, show, meet, watch)
            )
            past, frames = TemporalCache(beats[-1].shot), beats[-1].shot.frames
        take = Take(
            keyed=keyframes.with_keyframes(self._store, beats[-1].shot),
            inputs=inputs,
            starts=[0, *(beat.prompt_from_frame for beat in beats[1:])],
            modes=[beat.mode for beat in beats],
            notices=list(dict.fromkeys(notice for beat in beats for notice in beat.notices)),
        )
        takes.put_take(self._store, take)
        return take, sum(beat.sampled for beat in beats)

    def _candidates(self, film: Film, shot: PlannedShot, slots: list[list[Slot]]) -> dict[int, Inputs]:
        """Each take that is asked for."""
        numbers = range(shot.take, shot.take + (1 if shot.lock else shot.best_of))
        return {number: self._inputs(film, replace(shot, take=number), slots) for number in numbers}

    def _best(self, shot: PlannedShot, made: list[Take]) -> int:
        return best_take(self._store, self._embeddings(), shot, made) if len(made) > 1 else 0

    def _in_film(self, shot: PlannedShot, take: Take) -> KeyedShot:
        """A locked take may have fewer beats than the shot has now, or more."""
        starts = take.starts[: len(shot.beats)]
        spans = zip(shot.beats, pairwise([*starts, take.keyed.shot.frames]), strict=False)
        roles = tuple(Role(member.description, *span) for beat, span in spans for member in self._plan.members(beat))
        return replace(take.keyed, roles=roles if self._plan.cast else None, new_scene=shot.new_scene)

    def _changes(
        self, shot: PlannedShot, asked: dict[int, Inputs], slots: list[list[Slot]]
    ) -> tuple[list[str], dict[int, str]]:
        """Also records this render, for the next one to compare itself with."""
        key = self._plan.history_of(shot)
        old = history.find_history(self._store, key)
        frames = [slot.keyframe for beat in slots for slot in beat]
        sources = {frame.image: self._ids[frame.shot - 1] if frame.shot else None for frame in frames}
        results = (old.takes if old else {}) | {number: shot.lock or inputs.key for number, inputs in asked.items()}
        new = History(inputs=asked[shot.take], take=shot.take, style=self._plan.style, sources=sources, takes=results)
        if not shot.lock:
            history.put_history(self._store, key, new)
            return history.changes(old, new, self._numbers) if old else ["new shot"], results
        locked, known = self._locked[shot.id].inputs, (old.sources if old else {}) | sources
        drawn = {image: known.get(image) for beat in locked.references for image in beat}
        then = new.model_copy(update={"inputs": locked, "sources": drawn})
        return history.changes(then, new, self._numbers), results

    def render(
        self,
        progress: Progress = silent,
        show: Callable[[object], None] = lambda preview: None,
        until: int = 0,
        on_faults: OnFaults = lambda faults: None,
    ) -> Iterator[Card]:
        """Progress is in the script's frames. `until` is the number of the last shot to render, or 0 for all.

        `on_faults` is told the faults of the take that is being sampled: none as it starts, then each change.
        """
        film, done, first = self._before, 0, dict[str, int]()
        if until and not len(film.shots) < until <= len(self._ids):
            raise FilmWeaverError(f"Stop after a shot from {len(film.shots) + 1} to {len(self._ids)}, and not {until}.")
        shots = [(number, shot) for number, shot in self._shots if number <= (until or number)]
        total = sum(self._lengths[number - 1] for number, _ in shots)
        is_new = cache(lambda number: self._is_new(shots[number - shots[0][0]][1]))

        def upcoming(number: int) -> tuple[str, ...]:
            later = (shot for other, shot in shots[number - shots[0][0] :] if other == number or is_new(other))
            prompts = (checked_prompt(self._plan.prompt_of(beat)) for shot in later for beat in shot.beats)
            return tuple(islice(prompts, AHEAD))

        for number, shot in shots:
            part = part_of(progress, done, self._lengths[number - 1], total)
            part(0, 1)
            with in_shot(number):
                slots = self._slots(film, shot)
                asked, made, sampled = self._candidates(film, shot, slots), list[Take](), 0
                for inputs in asked.values():
                    found, new = self._locked.get(shot.id) or takes.find_take(self._store, inputs.key), 0
                    if found is None:
                        share = part_of(part, 1000 * len(made), 1000, 1000 * len(asked))
                        model = replace(self._model, upcoming=upcoming(number), hold_look=shot.hold_look)
                        found, new = self._sample(model, shot, inputs, slots, share, show, on_faults)
                    made, sampled = [*made, found], sampled + new
                best = self._best(shot, made)
            take, shot = made[best], replace(shot, take=shot.take + best)
            notices = list(take.notices)
            if (twin := first.setdefault(take.inputs.key, number)) != number:
                notices.append(f"This is shot {twin} again, as its inputs are the same. Give it another take.")
            if number > 1 and not takes_keyframes(self._model.backbone, shot):
                about = self._model.backbone.description
                notices.append(f"It draws on no earlier shot, as {about.name} cannot. {about.for_other_modes}")
            keyed = self._in_film(shot, take)
            reused = sum(bool(chunk.prompt) for one in made for chunk in one.keyed.shot.chunks) - sampled
            film, done = film.appended(keyed), done + self._lengths[number - 1]
            part(1, 1)
            changes, results = self._changes(shot, asked, slots)
            faults = judge(self._store, keyed.shot).faults
            yield Card(number, shot, keyed, take, slots, sampled, reused, changes, results, notices, faults)

    def survey(self) -> Iterator[str]:
        """Each shot's state, with nothing sampled: `locked`, `rendered`, `to sample` or `may change`.

        The last is rendered, but comes after one that is not, whose keyframes it may turn out to prefer.
        """
        film, missing = self._before, set[int]()
        for number, shot in self._shots:
            take = self._locked.get(shot.id)
            if take is None and missing.isdisjoint(self._numbers.get(source.shot or "") for source in shot.sources):
                asked = self._candidates(film, shot, self._slots(film, shot)).values()
                made = [found for inputs in asked if (found := takes.find_take(self._store, inputs.key))]
                take = made[self._best(shot, made)] if len(made) == len(asked) else None
            yield "locked" if shot.lock else "to sample" if take is None else "may change" if missing else "rendered"
            if take is None:
                missing.add(number)
            nothing = Shot(self._model.backbone.description.format, (), 0)
            film = film.appended(self._in_film(shot, take) if take else KeyedShot(nothing, (), (), shot.new_scene))
