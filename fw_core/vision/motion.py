"""What each frame of a chunk looks like and how it differs from those before it, measured on thumbnails."""

from collections import deque
from collections.abc import Iterator
from dataclasses import asdict
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from fw_core.film.shot import Chunk, Format, Shot
from fw_core.media.pictures import Picture
from fw_core.progress import Progress, reported, silent
from fw_core.store.digest import digest
from fw_core.store.store import Store

_VERSION = 2  # raise it when the same frames would be measured differently
_SIDE = 128  # differences are taken at half this
_REGION = 8  # of those 64 pixels
_WHITE = 250
_BLACK = 5
_UNKNOWN = -1000.0  # stands for None in the store, which holds only numbers


class FrameMeasures(NamedTuple):
    """What is measured of one frame.

    Levels and RMS differences are out of 255. A difference is None where there is nothing to compare with.
    """

    red: float
    green: float
    blue: float
    contrast: float  # the deviation of its grey levels
    detail: float  # how far a pixel is from the mean of those around it
    blown: float  # the share of pixels with a channel at white
    crushed: float  # the share of pixels that are black
    step: float | None  # from the frame before
    brightening: float | None  # the mean change of level from the frame before
    movement: float | None  # from a quarter second before
    local_movement: float | None  # the same, in the region that changed most
    nearest_reference: float | None

    @property
    def colour(self) -> tuple[float, float, float]:
        """The mean red, green and blue."""
        return self.red, self.green, self.blue

    @property
    def level(self) -> float:
        """The mean of all three channels."""
        return sum(self.colour) / 3


def movement_frames(fps: Fraction) -> int:
    """The frames over which movement is measured."""
    return max(round(fps / 4), 1)


def _thumbnail(picture: Picture) -> Tensor:
    small = Image.fromarray(picture).resize((_SIDE, _SIDE), Image.Resampling.BOX)
    return torch.from_numpy(np.array(small)).permute(2, 0, 1).float().contiguous()


def _halved(picture: Picture) -> Tensor:
    return F.avg_pool2d(_thumbnail(picture), 2)


def _difference(first: Tensor, second: Tensor) -> float:
    return float((first - second).square().mean().sqrt())


def _measure_frame(thumbnail: Tensor, half: Tensor, recent: deque[Tensor], references: list[Tensor]) -> FrameMeasures:
    grey = thumbnail.mean(0, keepdim=True)
    brightest = thumbnail.amax(0)
    change = (half - recent[0]).square().mean(0, keepdim=True) if len(recent) == recent.maxlen else None
    red, green, blue = half.mean((1, 2)).tolist()
    return FrameMeasures(
        red,
        green,
        blue,
        contrast=float(grey.std()),
        detail=float((grey[:, 1:-1, 1:-1] - F.avg_pool2d(grey, 3, 1)).abs().mean()),
        blown=float((brightest >= _WHITE).float().mean()),
        crushed=float((brightest <= _BLACK).float().mean()),
        step=_difference(half, recent[-1]) if recent else None,
        brightening=float((half - recent[-1]).mean()) if recent else None,
        movement=None if change is None else float(change.mean().sqrt()),
        local_movement=None if change is None else float(F.avg_pool2d(change, _REGION).max().sqrt()),
        nearest_reference=min((_difference(half, reference) for reference in references), default=None),
    )


def _frames(store: Store, video_format: Format, chunk: Chunk, start: int = 0) -> Iterator[Picture]:
    return store.frames(Shot(video_format, (chunk,), chunk.frames), start)


def measure_chunk(
    store: Store, video_format: Format, chunk: Chunk, previous: Chunk | None, progress: Progress = silent
) -> list[FrameMeasures]:
    """Measures each frame of a chunk that follows `previous`. The measures are taken once, and then stored."""
    images = [image for image in chunk.references if store.has("images", image)]

    def measure() -> Tensor:
        span = movement_frames(video_format.fps)
        earlier = _frames(store, video_format, previous, max(previous.frames - span, 0)) if previous else ()
        recent = deque(map(_halved, earlier), maxlen=span)
        references = [_halved(store.image(image)) for image in images]
        rows = []
        for thumbnail in map(_thumbnail, reported(_frames(store, video_format, chunk), chunk.frames, progress)):
            half = F.avg_pool2d(thumbnail, 2)
            measures = _measure_frame(thumbnail, half, recent, references)
            rows.append([_UNKNOWN if value is None else value for value in measures])
            recent.append(half)
        return torch.tensor(rows)

    key = digest("motion", _VERSION, str(video_format), asdict(chunk), previous and asdict(previous), images)
    rows = store.tensor_or(key, measure).tolist()
    return [FrameMeasures._make(None if value == _UNKNOWN else value for value in row) for row in rows]
