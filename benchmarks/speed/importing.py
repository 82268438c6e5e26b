"""Importing two minutes of 1080p, beside splitting it with PySceneDetect alone."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
import torch
from scenedetect import AdaptiveDetector, detect

from benchmarks.speed.rows import compare, state
from fw_core.film.shot import Shot
from fw_core.media import sound, video
from fw_core.media.pictures import cover
from fw_core.retrieval.importing import split_footage
from fw_core.store.footage import store_file
from fw_core.store.store import Store
from tools.sample_videos import sample_video

_FPS = Fraction(25)
_REPEATS = 12
_RUNS = 3
# The keyframes of a camera do not fall on an editor's cuts, and these are far apart, which makes seeking dearest.
_CAMERA = replace(
    video.DELIVERY["mp4"], options={"preset": "veryfast", "b": "6500k", "x264-params": "keyint=250:scenecut=0"}
)


def write_source(folder: Path) -> Path:
    """Writes the video: ten seconds of real footage with six shots, enlarged and repeated, over noise."""
    pictures = (cover(picture, 1920, 1080) for picture in video.read_clip(sample_video("bikes")))
    video.write(folder / "part.mp4", pictures, _FPS, _CAMERA)
    noise = sound.from_waveform(torch.rand(2, 120 * 48000, generator=torch.Generator().manual_seed(0)) - 0.5, 48000)
    video.join(folder / "source.mp4", [folder / "part.mp4"] * _REPEATS, _FPS, _CAMERA, noise)
    return folder / "source.mp4"


def _wall_and_cpu(work: Callable[..., object], *arguments: object) -> tuple[float, float]:
    wall = perf_counter()
    cpu = process_time()
    work(*arguments)
    return perf_counter() - wall, process_time() - cpu


def _imported(store: Store, path: Path) -> list[Shot]:
    return [keyed.shot for keyed in split_footage(store, store_file(store, path))]


def _read(store: Store, shot: Shot) -> None:
    deque(store.frames(shot), 0)


def main() -> None:
    """Prints the time and the space that importing takes."""
    with TemporaryDirectory() as temporary:
        path = write_source(Path(temporary))
        ours = []
        theirs = []
        for run in range(_RUNS):
            store = Store(Path(temporary) / str(run))
            ours.append(_wall_and_cpu(_imported, store, path))
            theirs.append(_wall_and_cpu(detect, str(path), AdaptiveDetector()))
        shots = _imported(store, path)
        size = path.stat().st_size
        work = f"Importing {len(shots)} shots from {size / 1e6:.0f} MB"
        for clock, own, peer in zip(("wall", "CPU"), np.transpose(ours), np.transpose(theirs), strict=True):
            compare(f"{work}, {clock} time", median(own), median(peer))
        stored = sum(file.stat().st_size for file in store.root.glob("*/*/*"))
        keyframes = sum(file.stat().st_size for file in store.root.glob("images/*/*"))
        state("The store over the source, keyframes aside", f"{(stored - keyframes) / size:.4f}x")
        each = keyframes / len(list(store.root.glob("images/*/*")))
        state("A keyframe", f"{each / 1e6:.2g} MB")
        early, late = (_wall_and_cpu(_read, store, shot)[1] for shot in (shots[8], shots[-4]))
        compare("Reading a shot near the end, beside the same shot near the start, CPU time", late, early)


if __name__ == "__main__":
    main()
