"""Raising a shot's frame rate with a model that draws the frames between two others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from math import ceil, floor
from typing import Protocol

from fw_core.film.shot import Shot
from fw_core.finishing.pieces import Made, Pieces, evenly
from fw_core.media.pictures import Picture
from fw_core.progress import Progress
from fw_core.store.store import Store

_VERSION = 1  # raise it when the same inputs would give other pictures
_MAX_MULTIPLIER = 8  # a frame that falls on no finer grid than this takes the nearest place on it
_PIECE_FRAMES = 240
_BATCH_FRAMES = 16  # the model holds all that it draws in one call


class Interpolator(Protocol):
    """A model that makes (N - 1) x `multiplier` + 1 pictures of N."""

    identity: str

    def __call__(self, pictures: Sequence[Picture], multiplier: int) -> Sequence[Picture]: ...


def _pictures(store: Store, shot: Shot, interpolator: Interpolator, frames: range, step: Fraction) -> Iterator[Picture]:
    """These frames of a copy whose frames are `step` of the shot's apart. The shot's last frame is held."""
    multiplier = min(step.denominator, _MAX_MULTIPLIER)
    for batch in evenly(frames, _BATCH_FRAMES):
        times = [min(frame * step, Fraction(shot.frames - 1)) for frame in batch]
        first = floor(times[0])
        own = list(store.frames(shot.as_far_as(ceil(times[-1]) + 1), first))
        drawn = interpolator(own, multiplier) if len(own) > 1 else own
        yield from (drawn[round((time - first) * multiplier)] for time in times)


def interpolated(store: Store, shot: Shot, interpolator: Interpolator, fps: Fraction, progress: Progress) -> Made:
    """The shot at a higher rate. It stores a frame to spare, so that its cut can be rounded up or down."""
    step = shot.format.fps / fps
    method = "interpolated", _VERSION, interpolator.identity
    pieces = Pieces(store, shot, replace(shot.format, fps=fps), method, progress)
    for shown, frames in pieces.to_make(floor(shot.seconds * fps) + 1, _PIECE_FRAMES):
        read = min(ceil(frames[-1] * step) + 1, shot.frames)
        pieces.add(shown, frames, read, _pictures(store, shot, interpolator, frames, step))
    return pieces.made(round(shot.seconds * fps))
