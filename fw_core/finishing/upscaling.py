"""Enlarging a shot with an upscaling model, which sees no prompt."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Protocol

import numpy as np

from fw_core.errors import FilmWeaverError
from fw_core.film.shot import Chunk, Format, Shot
from fw_core.finishing.pieces import Made, Pieces
from fw_core.media import video
from fw_core.media.pictures import MAX_SIDE, Picture
from fw_core.progress import Progress
from fw_core.store.store import Store

_VERSION = 1  # raise it when the same inputs would give other pictures


class Upscaler(Protocol):
    """A model that enlarges up to `window` frames at a time, and `overlap` more, over which two windows are blended."""

    identity: str
    window: int
    overlap: int

    def __call__(self, pictures: Iterable[Picture], width: int, height: int) -> Iterator[Picture]: ...


def scaled(video_format: Format, scale: float) -> Format:
    """The format with each side multiplied by `scale`, and even. One that is too large is an error."""
    width = 2 * max(round(video_format.width * scale / 2), 1)
    height = 2 * max(round(video_format.height * scale / 2), 1)
    if max(width, height) > MAX_SIDE:
        raise FilmWeaverError(f"It would be {width}x{height}, and a side can be {MAX_SIDE} at most. Lower `scale`.")
    return Format(width, height, video_format.fps)


def _blended(store: Store, before: Chunk | None, pictures: Iterator[Picture]) -> Iterator[Picture]:
    """The pictures, faded in from the frames that the piece before drew past its end."""
    if before and before.dropped:
        spare = video.read_clip(store.clip_path(before.clip), before.frames)
        for index, (earlier, picture) in enumerate(zip(spare, pictures, strict=False), 1):
            share = index / (before.dropped + 1)
            yield np.rint(earlier * (1 - share) + picture * share).astype(np.uint8)
    yield from pictures


def upscaled(store: Store, shot: Shot, upscaler: Upscaler, scale: float, progress: Progress) -> Made:
    """The shot at `scale` times its size."""
    large = scaled(shot.format, scale)
    pieces = Pieces(store, shot, large, ("upscaled", _VERSION, upscaler.identity), progress)
    before = None
    for shown, frames in pieces.to_make(shot.frames, upscaler.window):
        read = min(frames.stop + upscaler.overlap, shot.frames)
        small = islice(store.frames(shot, frames.start), read - frames.start)
        pictures = _blended(store, before, upscaler(small, large.width, large.height))
        pieces.add(shown, frames, read, pictures, spare=read - frames.stop)
        before = pieces.chunks[-1]
    return pieces.made(shot.frames)
