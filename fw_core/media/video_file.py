"""Any video file, read by time from any point in it."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import chain, dropwhile, groupby
from math import ceil, inf
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np

from fw_core.errors import FilmWeaverError
from fw_core.film.shot import Format
from fw_core.media.colour import PictureConverter
from fw_core.media.containers import default_track, opened
from fw_core.media.filters import FilterChain
from fw_core.media.pictures import Picture
from fw_core.media.timing import on_one_clock, read_timing

VERSION = 1  # of the pictures and the sound that a file is read as. It is in the key of whatever is made from them
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own leave out WebM's alpha
_TOLERANCE = 1e-6  # seconds, so that rounding never decides between two frames
_MIN_SKIP_SECONDS = 1  # a shorter way is quicker to decode than to seek over
_MAX_ENTRIES_TRIED = 3


class _TimedFrame(NamedTuple):
    frame: av.VideoFrame
    time: float


def _decoder(stream: av.VideoStream) -> av.VideoCodecContext:
    has_alpha = any(key.lower() == "alpha_mode" and value == "1" for key, value in stream.metadata.items())
    if has_alpha and (name := _ALPHA_DECODERS.get(stream.codec_context.name)):
        return cast(av.VideoCodecContext, av.CodecContext.create(name, "r"))
    return stream.codec_context


def _deinterlaced(frames: Iterable[_TimedFrame]) -> Iterator[_TimedFrame]:
    """Yields one whole frame for each. Those that are not marked as interlaced pass untouched."""

    def layout(shown: _TimedFrame) -> tuple[bool, int, int, str]:
        return shown.frame.interlaced_frame, shown.frame.width, shown.frame.height, shown.frame.format.name

    for (interlaced, *_), run in groupby(frames, layout):
        if interlaced:
            yield from _fields_merged(run)
        else:
            yield from run


def _fields_merged(frames: Iterator[_TimedFrame]) -> Iterator[_TimedFrame]:
    first = next(frames)
    bwdif = FilterChain(first.frame, [("bwdif", "mode=send_frame")])
    times: deque[float] = deque()
    for frame, time in chain([first], frames):
        times.append(time)
        yield from (_TimedFrame(whole, times.popleft()) for whole in bwdif.push(frame))
    yield from (_TimedFrame(whole, times.popleft()) for whole in bwdif.push(None))


class VideoFile:
    """A video file that is read by time, in seconds from its first frame.

    Making one reads the file's packets and that frame. `format` is the picture as it is shown, at its nominal rate, and
    `origin` is the first frame's time on the file's own clock.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with opened(path) as container:
            self.has_sound = default_track(container) is not None
            self.timing = read_timing(container)
        with opened(path) as container:
            first = next(self._decoded(container), None)
            if first is None:
                raise FilmWeaverError("The video has no frames. Choose another.")
            stream = container.streams.video[0]
            height, width = PictureConverter(stream)(first.frame).shape[:2]
            # Only H.264 marks frames that no other depends on for sure. Deinterlacing reads those too, and a
            # broadcast may turn interlaced at any point.
            progressive = not first.frame.interlaced_frame and container.format.name != "mpegts"
            self._skips_frames = stream.codec_context.name == "h264" and self.timing.stamped and progressive
        self.origin = first.time
        self.seconds = self.timing.end - self.origin
        self.format = Format(width, height, self.timing.fps)

    def count(self, fps: Fraction, start: float = 0, seconds: float = 0) -> int:
        """How many frames at `fps` there are from `start`, and at least one. With `seconds` at 0, up to the end."""
        if start >= self.seconds:
            raise FilmWeaverError(f"The video is trimmed to start at {start:g} s, past its end. Trim it less.")
        length = min(seconds or inf, self.seconds - start)
        return max(ceil((length - _TOLERANCE) * fps - 0.5), 1)

    def pictures(self, numbers: Sequence[int], fps: Fraction, start: float = 0, side: float = inf) -> Iterator[Picture]:
        """The frames with these rising `numbers`, counted at `fps` from `start`, and shrunk to fit `side`.

        Each is the picture on screen at the middle of its time. Little is decoded that they do not depend on.
        """
        rate = float(fps)

        def time_of(number: int) -> float:
            return self.origin + start + (number + 0.5) / rate + _TOLERANCE

        def needed(time: float) -> bool:
            """Whether the file's frame at `time` is on screen at any of the times asked for, or cannot be skipped."""
            times = self.timing.times
            after = int(np.searchsorted(times, time + _TOLERANCE))
            if not (self._skips_frames and 1 < after < len(times)):
                return True
            nearest = bisect_left(numbers, time, key=time_of)
            return nearest < len(numbers) and time_of(numbers[nearest]) < times[after] + _TOLERANCE

        with ExitStack() as reading:
            shown = following = picture = None
            convert: PictureConverter | None = None
            for time in map(time_of, numbers):
                if shown is None or (following and self._can_skip(following.time, time)):
                    frames, stream = self._open_at(time, needed, reading)
                    shown = next(frames)
                    following = next(frames, None)
                    picture = None
                while following and following.time <= time:
                    shown = following
                    following = next(frames, None)
                    picture = None
                if picture is None:
                    convert = convert or PictureConverter(stream, side)
                    picture = convert(shown.frame)
                yield picture

    def _entries_before(self, time: float) -> list[float]:
        """The last few times up to `time` at which decoding can start, latest first."""
        stop = int(np.searchsorted(self.timing.entries, time, "right"))
        return [float(entry) for entry in self.timing.entries[max(stop - _MAX_ENTRIES_TRIED, 0) : stop][::-1]]

    def _can_skip(self, now: float, time: float) -> bool:
        """Whether seeking from `now` to `time` would save enough decoding to be worth it."""
        far = time > now + _MIN_SKIP_SECONDS and len(self.timing.parts) == 1
        return far and any(entry > now + _MIN_SKIP_SECONDS for entry in self._entries_before(time))

    def _open_at(
        self, time: float, needed: Callable[[float], bool], reading: ExitStack
    ) -> tuple[Iterator[_TimedFrame], av.VideoStream]:
        """Opens the frames from `time` or before, as they would be if all were decoded. `reading` keeps the file open.

        The nearest entry may not do: the seek may pass it, or it may start a refresh that takes many frames.
        """
        entries = [entry for entry in self._entries_before(time) if entry > self.origin]
        for entry in [*entries, None]:
            reading.close()
            container = reading.enter_context(opened(self.path))
            frames = reading.enter_context(closing(self._decoded(container, entry, needed)))
            first = next(frames, None)
            second = next(frames, None)
            earliest = second if first and first.frame.interlaced_frame else first  # bwdif needs the frame before
            if earliest and earliest.time <= time:
                break
        whole = _deinterlaced(chain(filter(None, (first, second)), frames))
        return whole, container.streams.video[0]

    def _decoded(
        self,
        container: av.container.InputContainer,
        entry: float | None = None,
        needed: Callable[[float], bool] = lambda time: True,
    ) -> Generator[_TimedFrame, None, None]:
        """Frames from an entry, or else from the start. One that is not `needed` may be left out."""
        stream = container.streams.video[0]
        timing = self.timing
        time_base = float(stream.time_base or 1)
        step = float(1 / timing.fps)
        decoder = _decoder(stream)
        packets = on_one_clock(container.demux(stream), timing.parts)
        if entry is not None:
            self.seek(container, entry)
            stamp = round(entry / time_base)
            packets = dropwhile(lambda packet: packet.pts is None or packet.pts < stamp, packets)
            packets = dropwhile(lambda packet: not packet.is_keyframe, packets)
            # In an open GOP, the frames that are shown before the entry need frames that were not decoded.
            packets = (packet for packet in packets if packet.pts is None or packet.pts >= stamp)

        def frames() -> Iterator[av.VideoFrame]:
            for packet in packets:
                skippable = packet.pts is not None and not needed(packet.pts * time_base)
                decoder.skip_frame = "NONREF" if skippable else "DEFAULT"
                yield from decoder.decode(packet)

        time = (entry or 0.0) - step
        for index, frame in enumerate(frames()):
            if not timing.stamped and index < len(timing.times):
                time = float(timing.times[index])
            else:
                time = time + step if frame.pts is None else frame.pts * time_base
            yield _TimedFrame(frame, time)

    def seek(self, container: av.container.InputContainer, time: float) -> None:
        """Moves a newly opened container to somewhat before `time` on the file's clock, if the file allows it.

        It aims an entry early, since some formats seek by when a frame is decoded and others by when it is shown.
        """
        earlier = self._entries_before(time)[1:]
        if earlier and earlier[0] > self.origin and len(self.timing.parts) == 1:
            stream = container.streams.video[0]
            container.seek(round(earlier[0] / (stream.time_base or 1)), stream=stream)
