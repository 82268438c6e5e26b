"""Users' own pictures and video, brought into the store and made into shots."""

import shutil
from collections import deque
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path

import torch
from torch import Tensor

from fw_core import sound, splitting, video
from fw_core.digest import digest, file_digest
from fw_core.errors import FilmWeaverError
from fw_core.film import Chunk, Format, Shot
from fw_core.pictures import Picture, cover, from_floats
from fw_core.progress import Progress, part_of, reported, silent
from fw_core.store import Store

MOST_SECONDS = 3600


@dataclass(frozen=True)
class Footage:
    """A stored video, as it came, and the part to use. With `seconds` at 0 that runs to the end.

    `sound` is already cut to begin at `start`.
    """

    clip: str
    sound: str | None = None
    start: float = 0
    seconds: float = 0


@dataclass(frozen=True)
class Still:
    image: str


def _length(claimed: float, start: float, seconds: float) -> float:
    length = min(seconds or claimed, claimed - start) if claimed else seconds
    if length > MOST_SECONDS:
        raise FilmWeaverError(f"The video lasts {length:.0f} s. Trim it to {MOST_SECONDS} s or less.")
    return length


def store_file(store: Store, path: Path, start: float = 0, seconds: float = 0) -> Footage:
    """Keeps a copy, since the user's file may change or go."""
    length = _length(video.probe(path)[1], start, seconds)
    video.check_whole(path)
    key = file_digest(path)
    store.keep("clips", key, lambda draft: shutil.copyfile(path, draft))
    blocks, sound_key = sound.from_video(path, start), None
    if (first := next(blocks, None)) is not None:
        sound_key, whole = digest("sound", key, float(start), float(seconds)), chain([first], blocks)
        store.put_sound(sound_key, sound.fitted(whole, round(length * video.SAMPLE_RATE)) if length else whole)
    return Footage(key, sound_key, start, seconds)


def store_frames(
    store: Store, frames: Tensor, fps: Fraction, waveform: tuple[Tensor, int] | None = None, progress: Progress = silent
) -> Footage:
    """From [F, H, W, C] in 0..1, and ([channels, samples], samples a second)."""
    if not len(frames):
        raise FilmWeaverError("The video has no frames. Wire one that has.")
    fps = fps.limit_denominator(1001)
    key = digest("frames", frames, str(fps))
    pictures = reported(map(from_floats, frames), len(frames), progress)
    store.keep("clips", key, lambda draft: video.write(draft, pictures, fps, video.LOSSLESS))
    sound_key = None
    if waveform and waveform[0].numel():
        sound_key = digest("sound", waveform)
        store.put_sound(sound_key, sound.from_waveform(*waveform))
    return Footage(key, sound_key)


def as_shot(store: Store, source: Footage | Still, form: Format | None = None, progress: Progress = silent) -> Shot:
    """A shot of one lossless clip: cropped to fill `form`, at its rate, and as long as before.

    With no `form`, footage keeps its own.
    """
    pictures: Iterator[Picture]
    if isinstance(source, Still):
        picture = store.image(source.image)
        target = form or Format(picture.shape[1], picture.shape[0], Fraction(24))
        pictures, expected, heard = iter([picture]), 1, None
    else:
        path = store.clip_path(source.clip)
        own, claimed = video.probe(path)
        target = form or own
        pictures = video.read_at(path, target.fps, source.start, source.seconds)
        expected = max(round(_length(claimed, source.start, source.seconds) * target.fps), 1)
        heard = source.sound
    key = digest("shot", astuple(source), target.width, target.height, str(target.fps))
    fitted = (cover(picture, target.width, target.height) for picture in reported(pictures, expected, progress))
    store.keep("clips", key, lambda draft: video.write(draft, fitted, target.fps, video.LOSSLESS))
    frames = video.count_frames(store.clip_path(key))
    return Shot(target, (Chunk(key, frames, heard),), frames)


def as_shots(store: Store, source: Footage, progress: Progress = silent) -> list[Shot]:
    """Footage parted at its cuts, each part a lossless clip of its own with the sound that was under it."""
    path = store.clip_path(source.clip)
    form, claimed = video.probe(path)
    expected = max(round(_length(claimed, source.start, source.seconds) * form.fps), 1)
    read = partial(video.read_at, path, form.fps, source.start, source.seconds)

    def bounds() -> Tensor:  # looking takes about a fifth of the time
        pictures = reported(read(splitting.SIDE), expected, part_of(progress, 0, expected, 5 * expected))
        return torch.tensor(splitting.shot_bounds(pictures, form.fps))

    ends = list(pairwise(store.tensor_or(digest("cuts", splitting.VERSION, astuple(source)), bounds).tolist()))
    keys = [digest("part", astuple(source), *pair) for pair in ends]
    if not all(store.has("clips", key) for key in keys):
        pictures = reported(read(), expected, part_of(progress, expected, 4 * expected, 5 * expected))
        for key, (start, stop) in zip(keys, ends, strict=True):
            part = islice(pictures, stop - start)
            store.keep("clips", key, partial(video.write, pictures=part, fps=form.fps, encoding=video.LOSSLESS))
            deque(part, 0)  # a clip that was already there has read none

    shots = []
    for key, (start, stop) in zip(keys, ends, strict=True):
        if source.sound:
            whole = Shot(form, (Chunk(source.clip, stop, source.sound),), stop)
            store.put_sound(key, store.sound(whole, sound.samples_in(start, form.fps)))
        shots.append(Shot(form, (Chunk(key, stop - start, source.sound and key),), stop - start))
    return shots
