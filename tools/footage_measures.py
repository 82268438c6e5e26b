"""Measures of how faithfully video, sound and images are read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fw_core.export.joining import export
from fw_core.film.shot import Shot
from fw_core.media.colour_maps import lab
from fw_core.media.pictures import Picture, open_picture
from fw_core.media.video import SAMPLE_RATE, Block
from fw_core.store.footage import as_shot, store_file
from fw_core.store.store import Store


def delta_e(first: NDArray[Any], second: NDArray[Any]) -> float:
    """The mean dE76 between two arrays of sRGB colours in 0..255."""
    first_lab, second_lab = (lab(torch.tensor(colours / 255).float()) for colours in (first, second))
    return float((first_lab - second_lab).norm(dim=-1).mean())


def combing(picture: Picture) -> float:
    """The share of pixels that are over 40 of 255 brighter, or darker, than both the rows beside them."""
    steps = np.diff(picture.mean(2), axis=0)
    above = steps[:-1]
    below = steps[1:]
    combed = (above * below < 0) & (np.minimum(abs(above), abs(below)) > 40)
    return float(combed.mean())


def sharpest_bend(sound: Block) -> float:
    """The largest second difference, out of full scale. A click stands far above a tone in it."""
    return float(np.abs(np.diff(sound / 2**15, 2, axis=0)).max())


def _onsets(on: NDArray[np.bool_], rate: float) -> NDArray[np.float64]:
    """The seconds at which something comes on after a fifth of a second without."""
    times = np.flatnonzero(on) / rate
    return times[np.diff(times, prepend=-1) > 0.2]


def _worst_lag(store: Store, shot: Shot) -> float:
    """The most milliseconds between a beep and the flash that is nearest to it."""
    light = np.array([picture.mean() for picture in store.frames(shot)])
    loudness = np.abs(np.concatenate(list(store.sound(shot)))[:, 0] / 2**15)
    flashes = _onsets(light > (light.min() + light.max()) / 2, float(shot.format.fps))
    beeps = _onsets(loudness > loudness.max() / 4, SAMPLE_RATE)
    return float(np.abs(beeps[:, None] - flashes).min(1).max() * 1000)


def measures(folder: Path, store: Store) -> Iterator[tuple[str, str, float]]:
    """Measures the awkward files in `folder`. Yields each file's name, what is measured, and the figure."""

    def shot(path: Path) -> Shot:
        return as_shot(store, store_file(store, path))

    def exported(*names: str) -> Shot:
        export(store, [shot(folder / name) for name in names], store.root / "film.mov", "prores")
        return shot(store.root / "film.mov")

    for name in ("audio_gap.mp4", "concat30.mp4", "audio_change.ts"):
        yield name, "ms from a beep to its flash, at worst", _worst_lag(store, exported(name))
    once = np.concatenate(list(store.sound(exported("tone.mov"))))
    thrice = np.concatenate(list(store.sound(exported("tone.mov", "tone.mov", "tone.mov"))))
    yield "tone.mov", "times the tone's own sharpest bend, over two cuts", sharpest_bend(thrice) / sharpest_bend(once)
    original = open_picture(folder / "ref.png")
    for name in ("hlg.mov", "pq.mp4"):
        yield name, "dE76", delta_e(next(store.frames(shot(folder / name))), original)
    for name in ("adobe.jpg", "prophoto.jpg", "cmyk.jpg"):
        yield name, "dE76", delta_e(open_picture(folder / name), original)
    combed = max(map(combing, store.frames(shot(folder / "interlaced.mpg"))))
    yield "interlaced.mpg", "% of pixels combed, at worst", 100 * combed
    corner = next(store.frames(shot(folder / "alpha.webm")))[:8, :8]
    yield "alpha.webm", "dE76 from white, where it is clear", delta_e(corner, np.full(3, 255))
    yield "phone_vfr.mp4", "fps", float(shot(folder / "phone_vfr.mp4").format.fps)
