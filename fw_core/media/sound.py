"""Sound, as blocks [samples, 2] of 16-bit stereo at `SAMPLE_RATE`, stored as WAV."""

import wave
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, groupby, starmap
from math import inf
from pathlib import Path

import av
import numpy as np
import torch
from torch import Tensor

from fw_core.media.containers import default_track, opened, opened_sound
from fw_core.media.filters import FilterChain
from fw_core.media.timing import on_one_clock
from fw_core.media.video import SAMPLE_RATE, Block
from fw_core.media.video_file import VideoFile

_MAX_CHANNELS = 7  # that PyAV takes from an array
_WARM_UP_SECONDS = 0.5  # a decoder and a resampler need the sound around what is read
_MAX_INTERLEAVING_SECONDS = 2  # by which sound may come before its picture in a file
_MAX_DRIFT_SECONDS = 0.015  # under a frame at 60 fps, and over the rounding of timestamps
_RESAMPLING = [
    ("aresample", f"{SAMPLE_RATE}:async=1:min_hard_comp={_MAX_DRIFT_SECONDS}"),
    ("aformat", "sample_fmts=s16:channel_layouts=stereo"),
]


def samples_in(frames: int, fps: Fraction) -> int:
    """The number of samples that last as long as `frames`."""
    return round(frames * SAMPLE_RATE / fps)


def write(path: Path, blocks: Iterable[Block]) -> None:
    """Writes blocks of sound as a WAV file."""
    with path.open("wb") as file, wave.open(file, "wb") as wav:
        wav.setparams((2, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in blocks:
            wav.writeframes(block.tobytes())


def read(path: Path, start: int = 0) -> Iterator[Block]:
    """Reads a WAV file that `write` made, from sample `start`, in blocks of a second."""
    with path.open("rb") as file, wave.open(file, "rb") as wav:
        wav.setpos(min(start, wav.getnframes()))
        while data := wav.readframes(SAMPLE_RATE):
            yield np.frombuffer(data, np.int16).reshape(-1, 2)


def fitted(blocks: Iterable[Block], count: int) -> Iterator[Block]:
    """Yields exactly `count` samples, by cutting the sound short or following it with silence."""
    for block in cut_short(blocks, count):
        yield block
        count -= len(block)
    for left in range(count, 0, -SAMPLE_RATE):
        yield np.zeros((min(left, SAMPLE_RATE), 2), np.int16)


def parted(blocks: Iterable[Block], stops: Iterable[int]) -> Iterator[Iterator[Block]]:
    """Splits the sound at the rising sample numbers `stops`. Each part must be used before the next is asked for."""
    source = iter(blocks)
    rest: Block | None = np.zeros((0, 2), np.int16)
    position = 0

    def up_to(stop: int) -> Iterator[Block]:
        nonlocal rest, position
        while rest is not None and position < stop:
            taken = rest[: stop - position]
            rest = rest[len(taken) :]
            position += len(taken)
            if len(taken):
                yield taken
            else:
                rest = next(source, None)

    for stop in stops:
        yield up_to(stop)
        deque(up_to(stop), maxlen=0)  # skips whatever of the part was not used


def _as_block(frame: av.AudioFrame) -> Block:
    return np.asarray(frame.to_ndarray(), np.int16).reshape(-1, 2)


def _resampled(frames: Iterable[av.AudioFrame]) -> Iterator[Block]:
    resampler = av.AudioResampler("s16", "stereo", SAMPLE_RATE)
    for frame in chain(frames, [None]):
        for resampled in resampler.resample(frame):
            yield _as_block(resampled)


def from_waveform(waveform: Tensor, rate: int) -> Iterator[Block]:
    """Converts a waveform [channels, samples] in -1..1, at any rate, to blocks."""
    if len(waveform) > _MAX_CHANNELS:
        waveform = waveform.mean(0, keepdim=True)
    planes = waveform.float().cpu().nan_to_num().contiguous().numpy()
    frame = av.AudioFrame.from_ndarray(planes, "fltp", f"{len(planes)}c")
    frame.sample_rate = rate
    return _resampled([frame])


def from_file(path: Path) -> Iterator[Block]:
    """All of a sound file."""
    with opened_sound(path) as frames:
        for _, alike in groupby(frames, lambda frame: (frame.sample_rate, frame.format.name, frame.layout.name)):
            yield from _resampled(alike)


def as_waveform(blocks: Iterable[Block]) -> Tensor:
    """Sound as [2, samples] in -1..1."""
    return torch.from_numpy(np.concatenate([np.zeros((0, 2), np.int16), *blocks])).T / 2**15


def cut_short(blocks: Iterable[Block], count: int) -> Iterator[Block]:
    """The first `count` samples, or all that there are."""
    for block in blocks:
        if count <= 0:
            return
        yield block[:count]
        count -= len(block)


def _timed_frames(file: VideoFile, start: float, stop: float) -> Iterator[tuple[av.AudioFrame, float]]:
    """The default track's frames from a little before `start` up to `stop`, each with its time on the file's clock."""
    with opened(file.path) as container:
        if (track := default_track(container)) is None:
            return
        file.seek(container, start - _MAX_INTERLEAVING_SECONDS)
        packet_time = -inf
        next_time = file.origin  # where the sound decoded so far ends
        for packet in on_one_clock(container.demux(track), file.timing.parts):
            stamp = None if packet.pts is None else float(packet.pts * packet.time_base)
            if stamp is not None:
                if stamp < max(start - _WARM_UP_SECONDS, packet_time):
                    continue
                next_time = stamp
            packet_time = next_time
            if packet_time > stop:
                return
            with suppress(av.InvalidDataError):  # a player goes on too, and the gap is filled with silence
                for frame in track.decode(packet):
                    time = next_time
                    if frame.pts is not None:  # a decoder that drops its first samples moves the frame's time on
                        time = max(time, float(frame.pts * packet.time_base))
                    next_time = time + frame.samples / frame.sample_rate
                    yield frame, time


def _aligned(frames: Iterator[tuple[av.AudioFrame, float]], start: float) -> Iterator[Block]:
    """Resamples timed frames of one format to sound that begins at `start`. Gaps are filled, and overlaps dropped."""
    first, first_time = next(frames)
    rate = first.sample_rate
    resampler = FilterChain(first, _RESAMPLING)

    def stamped(frame: av.AudioFrame, time: float) -> av.AudioFrame:
        frame.pts = round((time - first_time) * rate)
        frame.time_base = Fraction(1, rate)
        return frame

    to_skip = round((start - first_time) * SAMPLE_RATE)
    yield from fitted((), -to_skip)  # silence, if the first frame comes after `start`
    for resampled in resampler.run(starmap(stamped, chain([(first, first_time)], frames))):
        if to_skip < resampled.samples:
            yield _as_block(resampled)[max(to_skip, 0) :]
        to_skip -= resampled.samples


def from_video(file: VideoFile, start: int, count: int) -> Iterator[Block]:
    """Reads about `count` samples of a video's sound, from `start` samples after its first picture, or none.

    Each sound is placed by its timestamp, so it stays with its picture through dropouts, joins and changes of rate.
    """

    def sample_format(timed: tuple[av.AudioFrame, float]) -> tuple[int, str, str]:
        frame, _ = timed
        return frame.sample_rate, frame.format.name, frame.layout.name

    begin = file.origin + start / SAMPLE_RATE
    yielded = 0
    end = begin + count / SAMPLE_RATE + _WARM_UP_SECONDS
    for _, frames in groupby(_timed_frames(file, begin, end), sample_format):
        for block in _aligned(frames, begin + yielded / SAMPLE_RATE):
            yielded += len(block)
            yield block
