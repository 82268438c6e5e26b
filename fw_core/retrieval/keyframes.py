"""Choosing a few sharp, distinct frames to stand for a shot."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from fw_core.film.film import KeyedShot
from fw_core.film.shot import Shot
from fw_core.media.pictures import Picture
from fw_core.progress import Progress, reported, silent
from fw_core.store.digest import digest
from fw_core.store.store import Store

VERSION = 1
STRIDE = 2  # every other frame is looked at
_WINDOW_SECONDS = 0.5  # the sharpest frame of each window is a candidate
_BASE_COUNT = 3
_SECONDS_PER_EXTRA_KEYFRAME = 10
_MAX_COUNT = 12
_BLURRED = 0.35  # of the upper quartile of the candidates' sharpness; this also drops the black of a fade
_MIN_DIFFERENCE = 0.04  # RMS difference between thumbnails, out of 1
_MEASURE_SIDE = 384
_THUMBNAIL_SIDE = 16


class Measure(NamedTuple):
    """A frame's `sharpness`, as the RMS of its Laplacian, and its flattened `thumbnail`."""

    sharpness: float
    thumbnail: NDArray[np.uint8]


def measure(picture: Picture) -> Measure:
    """Measures a frame, at a small size."""
    image = Image.fromarray(picture)
    image = image.reduce(max(max(image.size) // _MEASURE_SIDE, 1))
    grey = np.pad(np.asarray(image.convert("L"), np.float32), 1, "edge")
    laplacian = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:] - 4 * grey[1:-1, 1:-1]
    thumbnail = image.resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BOX)
    return Measure(float(laplacian.std()), np.asarray(thumbnail).ravel())


def choose(sharpness: NDArray[np.float64], thumbnails: NDArray[np.float32], window: int, max_count: int) -> list[int]:
    """Chooses the earliest sharp candidate, then each time the one least like those taken. Gives sorted indices."""
    starts = range(0, len(sharpness), window)
    candidates = np.array([start + sharpness[start : start + window].argmax() for start in starts])
    min_sharpness = _BLURRED * np.quantile(sharpness[candidates], 0.75)
    candidates = candidates[sharpness[candidates] >= min_sharpness]
    chosen = [int(candidates[0])]
    to_nearest_chosen = np.full(len(candidates), np.inf)
    while len(chosen) < max_count:
        to_last_chosen = np.sqrt(np.square(thumbnails[candidates] - thumbnails[chosen[-1]]).mean(1))
        to_nearest_chosen = np.minimum(to_nearest_chosen, to_last_chosen)
        if to_nearest_chosen.max() < _MIN_DIFFERENCE:
            break
        chosen.append(int(candidates[to_nearest_chosen.argmax()]))
    return sorted(chosen)


def frame_numbers_from_measures(measures: Iterable[Measure], frames: int, fps: Fraction) -> list[int]:
    """The frame numbers of a shot's keyframes, from the measures of every `STRIDE`th of its `frames`."""
    sharpness, thumbnails = zip(*measures, strict=True)
    window = max(round(_WINDOW_SECONDS * fps / STRIDE), 1)
    max_count = min(_BASE_COUNT + frames / fps // _SECONDS_PER_EXTRA_KEYFRAME, _MAX_COUNT)
    chosen = choose(np.array(sharpness), np.stack(thumbnails) / np.float32(255), window, max_count)
    return [index * STRIDE for index in chosen]


def frame_numbers(pictures: Iterable[Picture], frames: int, fps: Fraction) -> list[int]:
    """The frame numbers of a shot's keyframes, from all its `pictures`."""
    measures = map(measure, islice(pictures, 0, None, STRIDE))
    return frame_numbers_from_measures(measures, frames, fps)


def with_keyframes(store: Store, shot: Shot, progress: Progress = silent) -> KeyedShot:
    """The shot with its keyframes, which are chosen once and stored as images."""
    key = digest("keyframes", VERSION, [chunk.clip for chunk in shot.chunks], shot.frames)
    pictures = reported(store.frames(shot), shot.frames, progress)
    numbers = store.tensor_or(key, lambda: torch.tensor(frame_numbers(pictures, shot.frames, shot.format.fps)))
    keyframes = tuple((number, store.put_frame(shot, number)) for number in numbers.tolist())
    return KeyedShot(shot, keyframes)
