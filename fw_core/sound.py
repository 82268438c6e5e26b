"""Sound, as blocks [samples, 2] of 16-bit stereo at `SAMPLE_RATE`, stored as WAV."""

import wave
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from torch import Tensor

from fw_core import video
from fw_core.video import SAMPLE_RATE, Block

_MOST_CHANNELS = 7  # that PyAV takes from an array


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


def _resampled(frames: Iterable[av.AudioFrame]) -> Iterator[Block]:
    resampler = av.AudioResampler("s16", "stereo", SAMPLE_RATE)
    for frame in chain(frames, [None]):
        for made in resampler.resample(frame):
            yield np.asarray(made.to_ndarray(), np.int16).reshape(-1, 2)


def from_waveform(waveform: Tensor, rate: int) -> Iterator[Block]:
    """From [channels, samples] in -1..1."""
    if len(waveform) > _MOST_CHANNELS:
        waveform = waveform.mean(0, keepdim=True)
    planes = waveform.float().cpu().nan_to_num().contiguous().numpy()
    frame = av.AudioFrame.from_ndarray(planes, "fltp", f"{len(planes)}c")
    frame.sample_rate = rate
    return _resampled([frame])


def from_video(path: Path, start: float) -> Iterator[Block]:
    """A file's sound from `start` seconds after its first picture. Nothing if it has none."""
    with video.opened(path) as container:
        origin = next(container.decode(video=0)).time or 0.0
    with video.opened(path) as container:
        playable = [stream for stream in container.streams.audio if stream.codec_context]
        frames = container.decode(playable[0]) if playable else iter(())
        if (first := next(frames, None)) is None:
            return
        early = round((origin + start - (first.time or 0.0)) * SAMPLE_RATE)
        yield from fitted((), -early)
        for block in _resampled(chain([first], frames)):
            yield block[max(early, 0) :]
            early -= len(block)
