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
from torch import Tensor

from fw_core.media.containers import default_track, opened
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
    return round(frames * SAMPLE_RATE / fps)


def write(path: Path, blocks: Iterable[Block]) -> None:
    with path.open("wb") as file, wave.open(file, "wb") as wav:
        wav.setparams((2, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in blocks:
            wav.writeframes(block.tobytes())


def read(path: Path, start: int = 0) -> Iterator[Block]:
    with path.open("rb") as file, wave.open(file, "rb") as wav:
        wav.setpos(min(start, wav.getnframes()))
        while data := wav.readframes(SAMPLE_RATE):
            yield np.frombuffer(data, np.int16).reshape(-1, 2)


def fitted(blocks: Iterable[Block], count: int) -> Iterator[Block]:
    """Exactly `count` samples: cut short, or followed by silence."""
    for block in blocks:
        if count <= 0:
            return
        yield block[:count]
        count -= len(block)
    for left in range(count, 0, -SAMPLE_RATE):
        yield np.zeros((min(left, SAMPLE_RATE), 2), np.int16)


def parted(blocks: Iterable[Block], stops: Iterable[int]) -> Iterator[Iterator[Block]]:
    """The sound up to each of the rising samples `stops`, from the one before. Use each part before the next."""
    source = iter(blocks)
    rest: Block | None = np.zeros((0, 2), np.int16)
    position = 0

    def up_to(stop: int) -> Iterator[Block]:
        nonlocal rest, position
        while rest is not None and position < stop:
            taken, rest = rest[: stop - position], rest[stop - position :]
            position += len(taken)
            if len(taken):
                yield taken
            else:
                rest = next(source, None)

    for stop in stops:
        yield up_to(stop)
        deque(up_to(stop), 0)  # whatever of it was not used


def _block(frame: av.AudioFrame) -> Block:
    return np.asarray(frame.to_ndarray(), np.int16).reshape(-1, 2)


def _resampled(frames: Iterable[av.AudioFrame]) -> Iterator[Block]:
    resampler = av.AudioResampler("s16", "stereo", SAMPLE_RATE)
    for frame in chain(frames, [None]):
        for made in resampler.resample(frame):
            yield _block(made)


def from_waveform(waveform: Tensor, rate: int) -> Iterator[Block]:
    """From [channels, samples] in -1..1."""
    if len(waveform) > _MAX_CHANNELS:
        waveform = waveform.mean(0, keepdim=True)
    planes = waveform.float().cpu().nan_to_num().contiguous().numpy()
    frame = av.AudioFrame.from_ndarray(planes, "fltp", f"{len(planes)}c")
    frame.sample_rate = rate
    return _resampled([frame])


def _track(file: VideoFile, start: float, stop: float) -> Iterator[tuple[av.AudioFrame, float]]:
    """The default track's frames from a little before `start` up to `stop`, each with its time on the file's clock."""
    with opened(file.path) as container:
        if (track := default_track(container)) is None:
            return
        file.seek(container, start - _MAX_INTERLEAVING_SECONDS)
        begun, due = -inf, file.origin
        for packet in on_one_clock(container.demux(track), file.timing.parts):
            stamp = None if packet.pts is None else float(packet.pts * packet.time_base)
            if stamp is not None and stamp < max(start - _WARM_UP_SECONDS, begun):
                continue
            due = begun = due if stamp is None else stamp
            if begun > stop:
                return
            with suppress(av.InvalidDataError):  # a player goes on too, and the gap is filled with silence
                for frame in track.decode(packet):
                    # A decoder that drops its first samples moves the frame's time on.
                    time = due if frame.pts is None else max(due, float(frame.pts * packet.time_base))
                    due = time + frame.samples / frame.sample_rate
                    yield frame, time


def _on_time(frames: Iterator[tuple[av.AudioFrame, float]], start: float) -> Iterator[Block]:
    """Sound from `start` on, of frames that are all of one kind. Gaps are filled, and overlaps dropped."""
    first, first_time = next(frames)
    rate = first.sample_rate
    resampler = FilterChain(first, _RESAMPLING)

    def stamped(frame: av.AudioFrame, time: float) -> av.AudioFrame:
        frame.pts, frame.time_base = round((time - first_time) * rate), Fraction(1, rate)
        return frame

    early = round((start - first_time) * SAMPLE_RATE)
    yield from fitted((), -early)
    for made in resampler.run(starmap(stamped, chain([(first, first_time)], frames))):
        if early < made.samples:
            yield _block(made)[max(early, 0) :]
        early -= made.samples


def from_video(file: VideoFile, start: int, count: int) -> Iterator[Block]:
    """About `count` samples of a file's sound, from `start` samples after its first picture. Nothing if it has none.

    Each sound is placed by its timestamp, so it stays with its picture through dropouts, joins and changes of rate.
    """

    def kind(timed: tuple[av.AudioFrame, float]) -> tuple[int, str, str]:
        return timed[0].sample_rate, timed[0].format.name, timed[0].layout.name

    begin = file.origin + start / SAMPLE_RATE
    given = 0
    for _, frames in groupby(_track(file, begin, begin + count / SAMPLE_RATE + _WARM_UP_SECONDS), kind):
        for block in _on_time(frames, begin + given / SAMPLE_RATE):
            given += len(block)
            yield block
