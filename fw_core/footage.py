"""Users' own pictures and video, brought into the store and made into shots."""

import shutil
from dataclasses import astuple, dataclass, replace
from fractions import Fraction
from pathlib import Path

from torch import Tensor

from fw_core import sound, video, video_file
from fw_core.containers import check_whole
from fw_core.digest import digest, file_digest
from fw_core.errors import FilmWeaverError
from fw_core.film import Chunk, Excerpt, Format, Shot
from fw_core.pictures import cover, from_floats
from fw_core.progress import Progress, reported, silent
from fw_core.store import Store
from fw_core.video_file import VideoFile

MOST_SECONDS = 3600


@dataclass(frozen=True)
class Footage:
    """A stored video, as it came, and the part to use. With `seconds` at 0 that runs to the end.

    Its sound is the file's own if it `has_sound`, or else the stored `sound`, which starts with the file.
    """

    clip: str
    sound: str | None = None
    start: float = 0
    seconds: float = 0
    has_sound: bool = False

    @classmethod
    def of_shot(cls, shot: Shot) -> "Footage":
        """The footage that a shot of one chunk shows."""
        chunk = shot.chunks[0]
        excerpt = chunk.excerpt or Excerpt(chunk.clip)
        return cls(excerpt.file, chunk.sound, excerpt.start, float(shot.seconds), excerpt.has_sound)

    def shot(self, form: Format, frames: range) -> Shot:
        """These frames, counted at the rate of `form`, as a shot. Nothing is read or written."""
        excerpt = Excerpt(self.clip, self.start + float(frames.start / form.fps), self.has_sound)
        clip = digest("excerpt", video_file.VERSION, astuple(excerpt), self.sound, len(frames), str(form))
        return Shot(form, (Chunk(clip, len(frames), self.sound, excerpt=excerpt),), len(frames))


@dataclass(frozen=True)
class Still:
    image: str


def store_file(store: Store, path: Path, start: float = 0, seconds: float = 0) -> Footage:
    """Keeps a copy of a video file, since the user's own may change or go."""
    check_whole(path)
    file = VideoFile(path)
    length = file.count(file.format.fps, start, seconds) / file.format.fps
    if length > MOST_SECONDS + 1:
        raise FilmWeaverError(f"The video lasts {float(length):.0f} s. Trim it to {MOST_SECONDS} s or less.")
    key = file_digest(path)
    store.intact("clips", key, often_read=True)  # so that a damaged copy is made again
    store.keep("clips", key, lambda draft: shutil.copyfile(path, draft))
    return Footage(key, None, start, seconds, file.has_sound)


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


def as_shot(store: Store, source: Footage | Still, form: Format | None = None) -> Shot:
    """A shot of one chunk: cropped to fill `form`, at its rate, and as long as before.

    With no `form`, footage keeps its own.
    """
    if isinstance(source, Still):
        return _still_shot(store, source, form)
    file = store.video_file(source.clip)
    form = form or file.format
    return source.shot(form, range(file.count(form.fps, source.start, source.seconds)))


def _still_shot(store: Store, still: Still, form: Format | None) -> Shot:
    picture = store.image(still.image)
    form = form or Format(picture.shape[1], picture.shape[0], Fraction(24))
    key = digest("shot", astuple(still), form.width, form.height, str(form.fps))
    fitted = cover(picture, form.width, form.height)
    store.keep("clips", key, lambda draft: video.write(draft, [fitted], form.fps, video.LOSSLESS))
    return Shot(form, (Chunk(key, 1),), 1)


def from_pictures(shot: Shot, form: Format) -> Shot:
    """A shot without its latents, for a model that cannot read them. In another format it ends at its out-point."""
    if shot.format == form:
        return replace(shot, chunks=tuple(replace(chunk, latents=None) for chunk in shot.chunks))
    chunks, own_frames, frames = [], 0, 0
    for chunk in shot.chunks:
        own_frames = min(own_frames + chunk.frames, shot.frames)
        count = max(round(own_frames * form.fps / shot.format.fps), 1) - frames
        if count:
            (fitted,) = Footage.of_shot(Shot(shot.format, (chunk,), chunk.frames)).shot(form, range(count)).chunks
            chunks.append(replace(fitted, prompt=chunk.prompt, references=chunk.references))
        frames += count
    return Shot(form, tuple(chunks), frames)
