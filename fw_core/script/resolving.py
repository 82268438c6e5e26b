"""From a planned shot and the film before it to the requests that render it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from fw_core.film.caches import Mode, TemporalCache
from fw_core.film.film import Film
from fw_core.film.footage import Still
from fw_core.film.guides import Guide, PictureGuide, SoundGuide
from fw_core.film.keys import key_fields
from fw_core.film.prompt import Prompt
from fw_core.film.references import Keyframe, Reference
from fw_core.media.video import SAMPLE_RATE
from fw_core.retrieval import keyframes
from fw_core.sampling import drift, holding
from fw_core.sampling.backbone import Backbone, Feature
from fw_core.sampling.request import Request
from fw_core.script.casting import Casting, Filled, shot_cache
from fw_core.script.plan import PlannedShot
from fw_core.script.production import Production
from fw_core.script.schema import Source
from fw_core.script.timing import Timing
from fw_core.script.voices import with_first_voices, with_own_voices
from fw_core.store.digest import digest
from fw_core.store.recordings import store_slice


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


def takes_keyframes(backbone: Backbone, shot: PlannedShot) -> bool:
    """Whether this shot gets a Shot Cache on the backbone."""
    return shot.references and Mode.of(shot=True, temporal=bool(shot.image)) in backbone.description.modes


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


def bare_requests(production: Production, number: int) -> list[Request]:
    """Each beat's request as far as it is known before any earlier shot is made. An end image has no picture yet."""
    plan = production.plan
    shot = production.shots[number]
    timing = production.timings[number]
    requests = [
        Request(
            with_own_voices(plan.prompt_of(beat), production.members(beat)),
            float((stop - start) / timing.fps),
            plan.seed_of(shot),
            hold_look=shot.hold_look,
        )
        for beat, (start, stop) in zip(shot.beats, pairwise((0, *timing.beat_ends)), strict=True)
    ]
    if shot.end_image:
        requests[-1] = replace(requests[-1], guides=(PictureGuide(""),))
    return requests


def _track_under(production: Production, timing: Timing) -> tuple[Guide, ...]:
    """A guide of the part of the soundtrack that a shot is cut to, if the track lasts that far."""
    if production.soundtrack is None:
        return ()
    start = round(timing.start * SAMPLE_RATE)
    count = round(timing.frames * SAMPLE_RATE / timing.fps)
    sound = store_slice(production.store, production.soundtrack, start, count)
    return (SoundGuide(sound),) if sound else ()


def take_requests(production: Production, film: Film, number: int, caches: Sequence[Filled]) -> dict[int, TakeRequest]:
    """Each take that a shot asks for, by its number, for the shot that follows `film`."""
    shot = production.shots[number]
    model = production.model_of(shot)
    features = model.backbone.description.features
    track = _track_under(production, production.timings[number]) if Feature.SOUND_GUIDES in features else ()
    requests = []
    for request, filled in zip(bare_requests(production, number), caches, strict=True):
        prompt = with_first_voices(Prompt.of(request.prompt), film) if Feature.VOICES in features else request.prompt
        requests.append(replace(request, prompt=prompt, shot_cache=shot_cache(filled.slots), guides=track))
    if shot.image:
        start = Still(_picture(production, film, shot.image, last=True).image)
        requests[0] = replace(requests[0], temporal_cache=TemporalCache(start))
    if shot.end_image:
        end = PictureGuide(_picture(production, film, shot.end_image).image)
        requests[-1] = replace(requests[-1], guides=(*track, end))
    fit = model.trimmed if shot.lock else model.fitted  # a locked take may be another model's
    asked = {}
    for take in range(shot.take, shot.take + (1 if shot.lock else shot.best_of)):
        seed = production.plan.seed_of(replace(shot, take=take))
        asked[take] = TakeRequest(tuple(fit(replace(request, seed=seed)) for request in requests))
    return asked
