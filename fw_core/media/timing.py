"""When a video's frames are shown and where decoding can start, found from its packets without decoding them."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import inf

import av
import numpy as np
from av.format import Flags
from numpy.typing import NDArray

Seconds = NDArray[np.float64]

DEFAULT_FPS = Fraction(24)
_MIN_FPS = Fraction(1)  # of uneven video, such as a slide show
_STANDARD_RATES = (
    *map(Fraction, (8, 10, 12, 15, 16, 20, 24, 25, 30, 48, 50, 60, 90, 100, 120, 240)),
    *(Fraction(rate * 1000, 1001) for rate in (24, 30, 60, 120)),
)
# The share by which a rate may differ from a standard one and be taken for it, if its frames are steady or uneven.
_MAX_STEADY_ERROR = 0.0015
_MAX_UNEVEN_ERROR = 0.05
_MAX_STEP = 1.75  # in median steps. A longer one is a dropped frame or a pause
_MAX_JUMP_SECONDS = 10  # in a stream that can be joined byte by byte, a longer jump is the start of another part


@dataclass(frozen=True)
class Part:
    """A piece of a file that was joined on, and has its own clock.

    From byte `position` on, `shift` seconds are added to timestamps.
    """

    position: int
    shift: float


@dataclass(frozen=True)
class Timing:
    """When a file's frames are shown, in seconds on its clock. `times` has each frame's, in the order of showing.

    `entries` are the times at which decoding can start. A file is not `stamped` if its frames do not carry their times,
    as in raw H.264, or in AVI with B-frames. Its frames can only be counted from the start, so it has no entries.
    """

    fps: Fraction
    times: Seconds
    end: float
    entries: Seconds
    parts: tuple[Part, ...]
    stamped: bool


def _standard_near(rate: Fraction, max_error: float) -> Fraction:
    standard = min(_STANDARD_RATES, key=lambda standard: abs(standard - rate))
    return standard if abs(rate / standard - 1) < max_error else rate


def nominal_rate(times: Seconds, declared: Sequence[Fraction], resolution: float) -> Fraction:
    """The rate that frames at `times` were recorded at, whatever frames were dropped and however the clock shook.

    It is one that the file declares, if every frame is on its grid to within the timestamps' `resolution`.
    """
    steps = np.diff(np.unique(times))
    if not len(steps):
        return declared[0] if declared else DEFAULT_FPS
    regular = steps[steps < _MAX_STEP * np.quantile(steps, 0.5, method="lower")]
    measured = 1 / float(regular.mean())
    for rate in declared:
        ticks = (times - times[0]) * float(rate)
        tolerance = min(1.01 * resolution * rate, 0.25)
        on_grid = np.abs(ticks - ticks.round()).max() <= tolerance
        if on_grid and round(rate / measured, 0) == 1:
            return _standard_near(rate, _MAX_STEADY_ERROR)
    uneven = min(max(Fraction(measured).limit_denominator(1001), _MIN_FPS), max(_STANDARD_RATES))
    return _standard_near(uneven, _MAX_UNEVEN_ERROR)


def read_timing(container: av.container.InputContainer) -> Timing:
    """Finds a video's timing from all the packets of its picture."""
    stream = container.streams.video[0]
    time_base = float(stream.time_base or 1)
    declared = [
        Fraction(str(rate)).limit_denominator(1001) for rate in (stream.guessed_rate, stream.average_rate) if rate
    ]
    step = 1 / float(declared[0] if declared else DEFAULT_FPS)
    joinable = Flags.ts_discont in Flags(container.format.flags)
    times = array("d")
    entries = array("d")
    parts = [Part(0, 0.0)]
    latest = -inf  # the time of the last frame to be shown, of those so far
    length = 0.0  # and how long it lasts, if the file says
    last_dts = None
    stamped = True
    for packet in container.demux(stream):
        if not packet.size:
            continue
        if packet.pts is None:
            time = latest + (length or step) if times else 0.0
            if not times:  # the first packet has no time
                stamped = False
        else:
            time = packet.pts * time_base + parts[-1].shift
        if joinable and packet.dts is not None and packet.pos is not None:
            if last_dts is not None and not 0 <= (packet.dts - last_dts) * time_base <= _MAX_JUMP_SECONDS:
                end = latest + (length or step)
                parts.append(Part(packet.pos, parts[-1].shift + end - time))
                time = end
            last_dts = packet.dts
        if packet.is_keyframe and packet.pts is not None:
            entries.append(time)
        if not packet.is_discard:  # an editor's trim leaves such frames, which are decoded and not shown
            times.append(time)
            if time > latest:
                latest = time
                length = (packet.duration or 0) * time_base
    if container.format.name == "avi" and stream.codec_context.has_b_frames:
        stamped &= bool((np.diff(times) < 0).any())
    shown = np.sort(times)
    fps = nominal_rate(shown, declared, time_base)
    end = latest + (length or float(1 / fps))
    return Timing(fps, shown, end, np.sort(entries if stamped else []), tuple(parts), stamped)


def on_one_clock(packets: Iterable[av.Packet], parts: Sequence[Part]) -> Iterator[av.Packet]:  # type: ignore[type-arg]
    """Yields one stream's packets, with each one's timestamp shifted as its part of the file is."""
    shift = 0.0
    for packet in packets:
        if packet.pos is not None:
            index = bisect_right(parts, packet.pos, key=lambda part: part.position) - 1
            shift = parts[index].shift
        if shift and packet.pts is not None:
            packet.pts += round(shift / packet.time_base)
        yield packet
