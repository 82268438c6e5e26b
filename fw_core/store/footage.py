"""Users' own pictures and video, brought into the store and made into shots."""

import shutil
from dataclasses import astuple, replace
from fractions import Fraction
from pathlib import Path

from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.footage import MAX_SECONDS, Footage, Still
from fw_core.film.shot import Chunk, Excerpt, Format, Shot
from fw_core.media import video, video_file
from fw_core.media.containers import check_whole
from fw_core.media.pictures import cover, from_floats
from fw_core.media.video_file import VideoFile
from fw_core.progress import Progress, reported, silent
from fw_core.store.digest import digest, file_digest
from fw_core.store.recordings import store_waveform
from fw_core.store.store import Store


def store_file(store: Store, path: Path, start: float = 0, seconds: float = 0) -> Footage:
    """Keeps a copy of a video file, since the user's own may change or go."""
    check_whole(path)
    file = VideoFile(path)
    length = file.count(file.format.fps, start, seconds) / file.format.fps
    if length > MAX_SECONDS + 1:
        raise FilmWeaverError(f"The video lasts {float(length):.0f} s. Trim it to {MAX_SECONDS} s or less.")
    key = file_digest(path)
    store.set_aside_if_damaged("clips", key, often_read=True)
    store.keep("clips", key, lambda draft: shutil.copyfile(path, draft))
    return Footage(key, None, start, seconds, file.has_sound)


def store_frames(
    store: Store, frames: Tensor, fps: Fraction, waveform: tuple[Tensor, int] | None = None, progress: Progress = silent
) -> Footage:
    """Stores frames [F, H, W, C] in 0..1 as a video, with any sound as ([channels, samples], samples a second)."""
    if not len(frames):
        raise FilmWeaverError("The video has no frames. Wire one that has.")
    fps = fps.limit_denominator(1001)
    key = digest("frames", frames, str(fps))
    pictures = reported(map(from_floats, frames), len(frames), progress)
    store.keep("clips", key, lambda draft: video.write(draft, pictures, fps, video.LOSSLESS))
    sound_key = store_waveform(store, *waveform) if waveform and waveform[0].numel() else None
    return Footage(key, sound_key)


def excerpt_shot(footage: Footage, video_format: Format, frames: range) -> Shot:
    """These frames of the footage, counted at the rate of `video_format`, as a shot. Nothing is read or written."""
    excerpt = Excerpt(footage.clip, footage.start + float(frames.start / video_format.fps), footage.has_sound)
    clip = digest("excerpt", video_file.VERSION, astuple(excerpt), footage.sound, len(frames), str(video_format))
    return Shot(video_format, (Chunk(clip, len(frames), footage.sound, excerpt=excerpt),), len(frames))


def as_shot(store: Store, source: Footage | Still, video_format: Format | None = None) -> Shot:
    """A shot of one chunk: cropped to fill `video_format`, at its rate, and as long as before.

    With no `video_format`, footage keeps its own.
    """
    if isinstance(source, Still):
        return _still_shot(store, source, video_format)
    file = store.video_file(source.clip)
    video_format = video_format or file.format
    return excerpt_shot(source, video_format, range(file.count(video_format.fps, source.start, source.seconds)))


def _still_shot(store: Store, still: Still, video_format: Format | None) -> Shot:
    picture = store.image(still.image)
    video_format = video_format or Format(picture.shape[1], picture.shape[0], Fraction(24))
    key = digest("shot", astuple(still), video_format.width, video_format.height, str(video_format.fps))
    fitted = cover(picture, video_format.width, video_format.height)
    store.keep("clips", key, lambda draft: video.write(draft, [fitted], video_format.fps, video.LOSSLESS))
    return Shot(video_format, (Chunk(key, 1, still=still.image),), 1)


def from_pictures(shot: Shot, video_format: Format) -> Shot:
    """A shot without its latents, for a model that cannot read them. In another format it ends at its out-point."""
    if shot.format == video_format:
        return replace(shot, chunks=tuple(replace(chunk, latents=None) for chunk in shot.chunks))
    chunks = []
    own_frames = 0
    frames = 0
    for chunk in shot.chunks:
        own_frames = min(own_frames + chunk.frames, shot.frames)
        count = max(round(own_frames * video_format.fps / shot.format.fps), 1) - frames
        if count:
            footage = Footage.of_shot(Shot(shot.format, (chunk,), chunk.frames))
            (fitted,) = excerpt_shot(footage, video_format, range(count)).chunks
            chunks.append(
                replace(
                    fitted, prompt=chunk.prompt, references=chunk.references, inputs=chunk.inputs, still=chunk.still
                )
            )
        frames += count
    return Shot(video_format, tuple(chunks), frames)
