"""Choosing a few sharp, distinct frames to stand for a shot."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import islice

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
_WINDOW_SECONDS = 0.5  # each offers its sharpest frame
_DEFAULTS, _MOST, _SECONDS_FOR_ONE_MORE = 3, 12, 10
_BLURRED = 0.35  # of the upper quartile of the offers' sharpness; this also drops the black of a fade
_DISTINCT = 0.04  # RMS difference between thumbnails, out of 1
_MEASURE_SIDE, _THUMBNAIL_SIDE = 384, 16
Measure = tuple[float, NDArray[np.uint8]]


def measure(picture: Picture) -> Measure:
    """The RMS of the Laplacian, and a thumbnail."""
    image = Image.fromarray(picture)
    image = image.reduce(max(max(image.size) // _MEASURE_SIDE, 1))
    grey = np.pad(np.asarray(image.convert("L"), np.float32), 1, "edge")
    laplacian = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:] - 4 * grey[1:-1, 1:-1]
    thumbnail = image.resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BOX)
    return float(laplacian.std()), np.asarray(thumbnail).ravel()


def choose(sharpness: NDArray[np.float64], thumbnails: NDArray[np.float32], window: int, most: int) -> list[int]:
    """Indices in order: the earliest sharp offer, then each time the one least like those already taken."""
    starts = range(0, len(sharpness), window)
    offers = np.array([start + sharpness[start : start + window].argmax() for start in starts])
    offers = offers[sharpness[offers] >= _BLURRED * np.quantile(sharpness[offers], 0.75)]
    chosen, novelty = [int(offers[0])], np.full(len(offers), np.inf)
    while len(chosen) < most:
        novelty = np.minimum(novelty, np.sqrt(np.square(thumbnails[offers] - thumbnails[chosen[-1]]).mean(1)))
        if novelty.max() < _DISTINCT:
            break
        chosen.append(int(offers[novelty.argmax()]))
    return sorted(chosen)


def numbers_of_measured(measures: Iterable[Measure], frames: int, fps: Fraction) -> list[int]:
    """A shot's keyframes, from the measures of every `STRIDE`th of its `frames`."""
    sharpness, thumbnails = zip(*measures, strict=True)
    window = max(round(_WINDOW_SECONDS * fps / STRIDE), 1)
    most = min(_DEFAULTS + frames / fps // _SECONDS_FOR_ONE_MORE, _MOST)
    chosen = choose(np.array(sharpness), np.stack(thumbnails) / np.float32(255), window, most)
    return [index * STRIDE for index in chosen]


def frame_numbers(pictures: Iterable[Picture], frames: int, fps: Fraction) -> list[int]:
    return numbers_of_measured(map(measure, islice(pictures, 0, None, STRIDE)), frames, fps)


def with_keyframes(store: Store, shot: Shot, progress: Progress = silent) -> KeyedShot:
    key = digest("keyframes", VERSION, [chunk.clip for chunk in shot.chunks], shot.frames)
    pictures = reported(store.frames(shot), shot.frames, progress)
    numbers = store.tensor_or(key, lambda: torch.tensor(frame_numbers(pictures, shot.frames, shot.format.fps))).tolist()
    return KeyedShot(shot, tuple((number, store.put_image(next(store.frames(shot, number)))) for number in numbers))
