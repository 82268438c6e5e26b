"""Opening a video file, and choosing its picture and its sound."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.stream import Disposition

from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import MAX_SIDE
from fw_core.media.trailer import Unsealed

_NO_URLS = {"protocol_whitelist": "none"}  # given as `options`, it crashes PyAV 16 on MPEG and FLV files
# by which an honest file may overstate its length
_MIN_LOSS_SECONDS = 0.3
_MIN_LOSS_SHARE = 0.02


@contextmanager
def opened(path: Path) -> Iterator[av.container.InputContainer]:
    """Opens a video whose first video stream can be decoded. FFmpeg's errors in the block become `FilmWeaverError`."""
    try:
        # From a file object, so that FFmpeg never takes a name for a URL or a playlist's base.
        with path.open("rb") as file, av.open(Unsealed(file), "r", container_options=_NO_URLS) as container:
            if not container.streams.video:
                raise FilmWeaverError("The file has no picture in it, or was cut short. Choose a whole video.")
            codec = container.streams.video[0].codec_context
            if not codec:
                raise FilmWeaverError("The video's codec cannot be read here. Save it as H.264 or ProRes.")
            if codec.name == "webp" and not codec.width:  # FFmpeg reads only a still one
                raise FilmWeaverError("Animated WebP cannot be read as a video. Save it as MP4, WebM or GIF.")
            if max(codec.width, codec.height) > MAX_SIDE:
                raise FilmWeaverError(f"The video is {codec.width}x{codec.height}. Scale it to {MAX_SIDE} or less.")
            codec.thread_type = "AUTO"
            yield container
    except av.FFmpegError as error:
        raise FilmWeaverError(
            f"The video is damaged or of an unknown kind ({error.strerror}). Save it again."
        ) from error


@contextmanager
def opened_sound(path: Path) -> Iterator[Iterator[av.AudioFrame]]:
    """Gives the frames of a file's default track. FFmpeg's errors in the block become `FilmWeaverError`."""
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=_NO_URLS) as container:
            if (track := default_track(container)) is None:
                raise FilmWeaverError(f"{path.name} has no sound in it. Choose another file.")
            yield container.decode(track)
    except av.FFmpegError as error:
        raise FilmWeaverError(
            f"{path.name} is damaged or is no sound ({error.strerror}). Save it as FLAC or WAV."
        ) from error


def default_track(container: av.container.InputContainer) -> av.AudioStream | None:
    """The sound that a player starts with: the track marked as the default, or else the first that can be decoded."""
    playable = [stream for stream in container.streams.audio if stream.codec_context]
    return max(playable, key=lambda stream: Disposition.default in stream.disposition, default=None)


def check_whole(path: Path) -> None:
    """Refuses a download or a copy that was cut short, which would still play as far as it goes."""
    with opened(path) as container:
        claimed = (container.duration or 0) / av.time_base
        start = (container.start_time or 0) / av.time_base
        ends = (
            float((packet.pts + (packet.duration or 0)) * packet.time_base)
            for packet in container.demux()
            if packet.pts is not None
        )
        actual = max(ends, default=claimed) - min(start, 0)
    if claimed - actual > max(_MIN_LOSS_SECONDS, _MIN_LOSS_SHARE * claimed):
        raise FilmWeaverError(f"The video is cut short, at {actual:.1f} of its {claimed:.1f} s. Copy or save it again.")
