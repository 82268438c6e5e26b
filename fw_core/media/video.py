"""Writing, joining and reading video files through PyAV, with one frame in memory at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from fw_core.film.shot import Format
from fw_core.media.colour import EXACT, PictureConverter
from fw_core.media.containers import opened
from fw_core.media.pictures import Picture
from fw_core.media.video_file import VideoFile

SAMPLE_RATE = 48_000
Block = NDArray[np.int16]  # [samples, 2]

_SUFFIXES = frozenset(".avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ts .webm .wmv".split())
_BT709 = 1  # FFmpeg's number for the matrix, the primaries and the transfer alike


@dataclass(frozen=True)
class Encoding:
    """How a video file is written, in FFmpeg's names. `pixels` is the pixel format."""

    container: str
    codec: str
    pixels: str
    options: dict[str, str]
    container_options: dict[str, str]
    sound_codec: str = ""
    reordering: int = 0  # the most frames by which decoding runs ahead of showing


_TAGGED = {"movflags": "+faststart+use_metadata_tags"}
LOSSLESS = Encoding("matroska", "ffv1", "bgr0", {"level": "3", "g": "1"}, {})
# For other programs to read. QuickTime keeps an exact rate and count of frames, and PNG decodes straight to RGB.
EXACT_MOVIE = Encoding("mov", "png", "rgb24", {"compression_level": "1"}, {}, "pcm_s16le")
# Without cpu-independent, x264's AVX-512 rate control gives other pixels for the same frames from run to run.
_H264 = {"crf": "16", "preset": "veryfast", "x264-params": "stitchable=1:cpu-independent=1"}
_VP9 = {"crf": "22", "b": "0", "cpu-used": "4", "row-mt": "1"}
DELIVERY = {
    "mp4": Encoding("mp4", "libx264", "yuv420p", _H264, _TAGGED, "aac", reordering=2),
    "webm": Encoding("webm", "libvpx-vp9", "yuv420p", _VP9, {}, "libopus"),
    "prores": Encoding("mov", "prores_ks", "yuv422p10le", {"profile": "hq"}, _TAGGED, "pcm_s16le"),
}


class _SoundTrack:
    """A file's sound, which is written in step with the picture so that neither waits in memory for the other."""

    def __init__(self, container: av.container.OutputContainer, codec: str, blocks: Iterable[Block]) -> None:
        self._container = container
        self._blocks = iter(blocks)
        self._written = 0
        self._stream = cast(av.AudioStream, container.add_stream(codec, SAMPLE_RATE, layout="stereo"))
        self._stream.codec_context.bit_rate = 192_000

    def catch_up(self, seconds: Fraction | float) -> None:
        while self._written < seconds * SAMPLE_RATE and (block := next(self._blocks, None)) is not None:
            frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "s16", "stereo")
            frame.sample_rate = SAMPLE_RATE
            frame.pts = self._written
            frame.time_base = Fraction(1, SAMPLE_RATE)
            self._container.mux(self._stream.encode(frame))
            self._written += len(block)

    def finish(self) -> None:
        self.catch_up(inf)
        self._container.mux(self._stream.encode())


@contextmanager
def _created(path: Path, encoding: Encoding) -> Iterator[av.container.OutputContainer]:
    with path.open("wb") as file, av.open(file, "w", encoding.container, encoding.container_options) as container:
        yield container


def write(path: Path, pictures: Iterable[Picture], fps: Fraction, encoding: Encoding) -> None:
    """Encodes pictures as a silent video of the first one's size. YUV is limited-range BT.709, and tagged as that."""
    yuv = encoding.pixels.startswith("yuv")
    colour: dict[str, Any] = {"dst_colorspace": Colorspace.ITU709, "dst_color_range": ColorRange.MPEG} if yuv else {}
    converter = VideoReformatter()
    with _created(path, encoding) as container:
        stream = cast(av.VideoStream, container.add_stream(encoding.codec, fps, dict(encoding.options)))
        context = stream.codec_context
        context.pix_fmt = encoding.pixels
        context.thread_type = "AUTO"
        if yuv:
            context.colorspace = context.color_primaries = context.color_trc = _BT709
            context.color_range = ColorRange.MPEG
        for index, picture in enumerate(pictures):
            if index == 0:
                context.height, context.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame = converter.reformat(frame, format=encoding.pixels, interpolation=EXACT, **colour)
            if yuv and hasattr(frame, "color_trc"):  # ProRes takes its tags from each frame, which PyAV 16 cannot set
                frame.color_primaries = frame.color_trc = _BT709
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def join(
    path: Path,
    parts: Iterable[Path],
    fps: Fraction,
    encoding: Encoding,
    sound: Iterable[Block] | None = None,
    tags: Mapping[str, str] | None = None,
) -> None:
    """Joins files that `write` made with one encoding and size, without encoding them again, and adds the sound."""
    with _created(path, encoding) as container:
        container.metadata.update(tags or {})
        stream = track = None
        written = 0
        for part in parts:
            with opened(part) as source:
                source_stream = source.streams.video[0]
                if stream is None:
                    stream = container.add_stream_from_template(source_stream, opaque=True)
                    stream.codec_context.framerate = fps
                    stream.time_base = 1 / fps
                    track = None if sound is None else _SoundTrack(container, encoding.sound_codec, sound)
                first_frame = written
                for packet in source.demux(source_stream):
                    if packet.pts is None:
                        continue
                    packet.pts = first_frame + round(packet.pts * packet.time_base * fps)
                    packet.dts = written - encoding.reordering
                    packet.duration = 1
                    packet.time_base = 1 / fps
                    packet.stream = stream
                    container.mux(packet)
                    written += 1
                    if track:
                        track.catch_up(written / fps)
        if track:
            track.finish()


def is_video(path: Path) -> bool:
    """Whether a file is a video, by its name. Hidden files, such as those that macOS leaves beside a copy, are not."""
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".") and path.is_file()


def read_clip(path: Path, start: int = 0, stop: int | None = None) -> Iterator[Picture]:
    """Reads a file's frames by number. Only a `LOSSLESS` file, whose frames decode alone, can have a `start`."""
    with opened(path) as container:
        stream = container.streams.video[0]
        packets = islice(container.demux(stream), start, None)
        frames = (frame for packet in packets for frame in packet.decode())
        yield from map(PictureConverter(stream), islice(frames, None if stop is None else stop - start))


def probe(path: Path) -> tuple[Format, float]:
    """A video's format as it is shown, and the seconds that its picture lasts."""
    file = VideoFile(path)
    return file.format, file.seconds


def read_at(
    path: Path,
    fps: Fraction,
    start: float = 0,
    seconds: float = 0,
    side: float = inf,
    wanted: Callable[[int], bool] = lambda tick: True,
) -> Iterator[Picture]:
    """Reads the frame on screen at the middle of each `wanted` tick of `fps`. A video has at least one tick.

    Times count from the first frame. With `seconds` at 0, it reads to the end. Frames are shrunk to fit `side`.
    """
    file = VideoFile(path)
    ticks = [tick for tick in range(file.count(fps, start, seconds)) if wanted(tick)]
    return file.pictures(ticks, fps, start, side)
