"""Finishing a film: its shots are refined, then upscaled, then interpolated. Any of the three may be left out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate

import torch

from fw_core.errors import FilmWeaverError, in_shot
from fw_core.film.film import Film, KeyedShot
from fw_core.film.revising import in_place_of
from fw_core.film.shot import Shot
from fw_core.finishing.footage import is_all_footage
from fw_core.finishing.interpolating import Interpolator, interpolated
from fw_core.finishing.pieces import Made
from fw_core.finishing.refining import Refinement, model_for
from fw_core.finishing.upscaling import Upscaler, scaled, upscaled
from fw_core.media.rates import MAX_FPS, typed_rate
from fw_core.progress import Progress, part_of, silent
from fw_core.sampling.backbone import Model, OnStep
from fw_core.sampling.request import Request
from fw_core.store.digest import digest
from fw_core.store.store import Store

MAX_SCALE = 8


@dataclass(frozen=True)
class Finish:
    """How a film is to be finished.

    `models` are at the final size. With `strength` at 0 each has its own, and with `fps` at 0 a shot's rate is doubled.
    """

    models: tuple[Model, ...] = ()
    strength: float = 0
    upscaler: Upscaler | None = None
    scale: float = 2
    interpolator: Interpolator | None = None
    fps: float = 0

    def __post_init__(self) -> None:
        if not (self.models or self.upscaler or self.interpolator):
            raise FilmWeaverError(
                "Wire something to finish with: a model at the final size, an upscaler or an interpolation model."
            )
        if not 0 <= self.strength <= 1:
            raise FilmWeaverError(f"`strength` is {self.strength:g}. Set it between 0 and 1.")
        if not 1 <= self.scale <= MAX_SCALE:
            raise FilmWeaverError(f"`scale` is {self.scale:g}. Set it between 1 and {MAX_SCALE}.")
        if not (self.fps == 0 or 1 <= self.fps <= MAX_FPS):
            raise FilmWeaverError(f"`fps` is {self.fps:g}. Set it to 0, or from 1 to {MAX_FPS}.")

    @property
    def identity(self) -> str:
        """A digest of its models."""
        others = (one and one.identity for one in (self.upscaler, self.interpolator))
        return digest([model.identity for model in self.models], *others)

    def rate_for(self, shot: Shot) -> Fraction:
        """The rate that a shot is interpolated to."""
        return typed_rate(self.fps) or min(2 * shot.format.fps, Fraction(MAX_FPS))


@dataclass(frozen=True)
class Finished:
    """A finished film. `new_chunks` has how many were made now for each shot that is not footage, by its number."""

    film: Film
    new_chunks: dict[int, int]
    reused_chunks: int
    notices: list[str]


def _refinements(store: Store, finish: Finish, drafts: dict[int, Shot]) -> dict[int, Refinement]:
    """The refinement of each shot that needs one, once all that is asked of every shot is known to be possible."""
    refinements = {}
    for number, draft in drafts.items():
        with in_shot(number):
            size = draft.format
            refinement = finish.models and Refinement(store, model_for(draft, finish.models), draft, finish.strength)
            if refinement and not refinement.is_needless:
                refinement.check()
                refinements[number] = refinement
                size = refinement.model.backbone.description.format
            if finish.upscaler:
                scaled(size, finish.scale)
    return refinements


def _requests_from(refinements: dict[int, Refinement], first: int) -> Iterator[Request]:
    """The requests that are still to be sampled on shot `first`'s model, from that shot on."""
    for number, refinement in refinements.items():
        if number >= first and refinement.model is refinements[first].model:
            yield from refinement.unmade_requests()


def _on_the_clock(film: Film, shots: dict[int, Shot]) -> Iterator[Shot]:
    """Every shot of the film. One at a new rate ends on the frame nearest to its cut, so no error adds up."""
    start = Fraction()
    cuts = accumulate(keyed.shot.seconds for keyed in film.shots)
    for number, (keyed, cut) in enumerate(zip(film.shots, cuts, strict=True), 1):
        shot = shots.get(number, keyed.shot)
        if shot.format.fps != keyed.shot.format.fps:
            shot = replace(shot, frames=min(max(round((cut - start) * shot.format.fps), 1), shot.stored_frames))
        start += shot.seconds
        yield shot


def _keyed_like(store: Store, shot: Shot, draft: KeyedShot) -> KeyedShot:
    """The finished shot with its draft's cast, and with keyframes at the same times."""
    if shot == draft.shot:
        return draft
    rise = shot.format.fps / draft.shot.format.fps
    frames = dict.fromkeys(min(round(frame * rise), shot.frames - 1) for frame, _ in draft.keyframes)
    return in_place_of(KeyedShot(shot, tuple((frame, store.put_frame(shot, frame)) for frame in frames)), draft)


Stage = Callable[[int, Shot, Progress], Made]  # is given a shot's number, and the shot as the last stage left it


def _stages(store: Store, finish: Finish, refinements: dict[int, Refinement], on_preview: OnStep) -> list[Stage]:
    """The stages that the finish has a model for."""

    def refine(number: int, shot: Shot, progress: Progress) -> Made:
        if number not in refinements:
            return Made(shot)
        return refinements[number].made(progress, on_preview, _requests_from(refinements, number))

    def upscale(number: int, shot: Shot, progress: Progress) -> Made:
        assert finish.upscaler is not None
        return upscaled(store, shot, finish.upscaler, finish.scale, progress)

    def interpolate(number: int, shot: Shot, progress: Progress) -> Made:
        assert finish.interpolator is not None
        fps = finish.rate_for(shot)
        return interpolated(store, shot, finish.interpolator, fps, progress) if fps > shot.format.fps else Made(shot)

    stages = (refine, finish.models), (upscale, finish.upscaler), (interpolate, finish.interpolator)
    return [stage for stage, model in stages if model]


def _notices(finish: Finish, shots: dict[int, Shot], refinements: dict[int, Refinement]) -> list[str]:
    notices = [notice for refinement in refinements.values() for notice in refinement.notices]
    if finish.models and len(refinements) < len(shots):
        notices.append("A shot that is as large as the model's size already is not refined.")
    if finish.interpolator and any(finish.rate_for(shot) <= shot.format.fps for shot in shots.values()):
        notices.append("A shot that has that frame rate already, or a higher one, is not interpolated.")
    return list(dict.fromkeys(notices))


@torch.inference_mode()
def finished(
    store: Store, film: Film, finish: Finish, progress: Progress = silent, on_preview: OnStep = lambda preview: None
) -> Finished:
    """Checks every shot, and then finishes them. Each stage goes through the whole film, to load its model once."""
    shots = {number: keyed.shot for number, keyed in enumerate(film.shots, 1) if not is_all_footage(keyed.shot)}
    refinements = _refinements(store, finish, shots)
    notices = _notices(finish, shots, refinements)
    stages = _stages(store, finish, refinements, on_preview)
    lengths = {number: shot.frames for number, shot in shots.items()}
    total = len(stages) * sum(lengths.values())
    done = 0
    new_chunks = dict.fromkeys(shots, 0)
    reused_chunks = 0
    for stage in stages:
        for number, length in lengths.items():
            with in_shot(number):
                made = stage(number, shots[number], part_of(progress, done, length, total))
            shots[number] = made.shot
            new_chunks[number] += made.new
            reused_chunks += made.reused
            done += length
            progress(done, total)
    pairs = zip(_on_the_clock(film, shots), film.shots, strict=True)
    film = replace(film, shots=tuple(_keyed_like(store, shot, draft) for shot, draft in pairs))
    return Finished(film, new_chunks, reused_chunks, notices)
