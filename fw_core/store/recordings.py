"""Users' own sound, such as a soundtrack or a voice, brought into the store."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from math import ceil
from pathlib import Path

import torch
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.footage import MAX_SECONDS
from fw_core.film.shot import Shot
from fw_core.media import sound
from fw_core.media.video import SAMPLE_RATE, Block
from fw_core.store.digest import digest, file_digest
from fw_core.store.store import Store


def _checked_length(blocks: Iterable[Block]) -> Iterator[Block]:
    samples = 0
    for block in blocks:
        samples += len(block)
        if samples > MAX_SECONDS * SAMPLE_RATE:
            raise FilmWeaverError(f"The sound lasts over {MAX_SECONDS} s. Trim it.")
        yield block
    if not samples:
        raise FilmWeaverError("The sound is empty. Choose one that is not.")


def _stored(store: Store, key: str, blocks: Iterable[Block]) -> str:
    store.set_aside_if_damaged("sounds", key, often_read=True)
    store.put_sound(key, _checked_length(blocks))
    return key


def store_sound_file(store: Store, path: Path) -> str:
    """Stores a file's sound, and gives its key."""
    return _stored(store, digest("sound file", file_digest(path)), sound.from_file(path))


def store_waveform(store: Store, waveform: Tensor, rate: int) -> str:
    """Stores [channels, samples] in -1..1, and gives its key."""
    blocks = sound.from_waveform(waveform, rate) if waveform.numel() else ()
    return _stored(store, digest("sound", (waveform, rate)), blocks)


def read_recording(store: Store, key: str, start: int, count: int) -> Iterator[Block]:
    """Up to `count` samples of a stored sound, from sample `start`."""
    return sound.cut_short(sound.read(store.use("sounds", key, often_read=True), start), count)


def store_sound_of(store: Store, shot: Shot, frames: range, fps: Fraction) -> str | None:
    """Stores the part of a shot's sound that lies under these frames of a copy at `fps`. None for a silent shot."""
    if not shot.has_audio:
        return None
    start = sound.samples_in(frames.start, fps)
    count = sound.samples_in(frames.stop, fps) - start
    heard = shot.as_far_as(ceil(frames.stop * shot.format.fps / fps))
    key = digest("sound of", [(chunk.clip, chunk.sound, chunk.frames) for chunk in heard.chunks], start, count)
    store.put_sound(key, sound.fitted(store.sound(heard, start), count))
    return key


def store_slice(store: Store, key: str, start: int, count: int) -> str | None:
    """Stores part of a sound under a key of its own samples, which no edit elsewhere changes. None if it is empty."""
    contents = [digest(torch.tensor(block)) for block in read_recording(store, key, start, count)]
    return _stored(store, digest("slice", contents), read_recording(store, key, start, count)) if contents else None
