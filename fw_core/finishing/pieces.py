"""A shot that is made from another shot's pictures, piece by piece. Each piece is stored as a chunk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil

from fw_core.film.keys import key_fields
from fw_core.film.shot import Chunk, Format, Shot
from fw_core.finishing.footage import footage_in
from fw_core.media import video
from fw_core.media.pictures import Picture
from fw_core.progress import Progress
from fw_core.store.digest import digest
from fw_core.store.recordings import store_sound_of
from fw_core.store.store import Store


@dataclass(frozen=True)
class Made:
    """A shot, with how many of its chunks were made now and how many were in the store."""

    shot: Shot
    new: int = 0
    reused: int = 0


def evenly(frames: range, longest: int) -> Iterator[range]:
    """Divides frames into as few runs as keep each within `longest`, of nearly equal lengths."""
    count = ceil(len(frames) / longest)
    bounds = [frames.start + len(frames) * index // max(count, 1) for index in range(count + 1)]
    return (range(start, stop) for start, stop in pairwise(bounds))


class Pieces:
    """A copy of `source` in another format, as it is made. It starts with any footage that the source starts with.

    `method` is all that decides a piece's pictures, besides the source's.
    """

    def __init__(self, store: Store, source: Shot, video_format: Format, method: object, progress: Progress) -> None:
        self._progress = progress
        self._store = store
        self._source = source
        self._method = method
        self._start = footage_in(source, video_format)
        self._new = 0
        self._reused = 0
        self.chunks = list(self._start.chunks)

    def to_make(self, stop: int, longest: int) -> Iterator[tuple[Chunk, range]]:
        """The frames of each piece up to `stop`, with the source's chunk that it shows."""
        source = self._source.as_far_as(self._source.frames)
        start = self._start.stored_frames
        for chunk, span in zip(source.chunks, source.spans, strict=True):
            is_last = span.stop >= source.frames
            end = stop if is_last else min(round(span.stop * self._start.format.fps / source.format.fps), stop)
            yield from ((chunk, frames) for frames in evenly(range(start, end), longest))
            start = max(start, end)

    def _watched(self, pictures: Iterable[Picture], first: int) -> Iterator[Picture]:
        total = ceil(self._source.seconds * self._start.format.fps)
        for frame, picture in enumerate(pictures, first):
            self._progress(min(frame, total), total)
            yield picture

    def add(self, shown: Chunk, frames: range, read: int, pictures: Iterable[Picture], spare: int = 0) -> None:
        """Adds a piece. Its `pictures` are drawn on only if it is not stored, and may run `spare` frames past its end.

        They come from the source's first `read` frames.
        """
        video_format = self._start.format
        before = self.chunks[-1].clip if self.chunks else None
        inputs = key_fields(self._source.as_far_as(read)), before, frames.start, frames.stop, spare
        clip = digest("piece", self._method, str(video_format), inputs)
        was_stored = self._store.has("clips", clip)
        self._reused += was_stored
        self._new += not was_stored
        watched = self._watched(pictures, frames.start)
        self._store.keep("clips", clip, lambda draft: video.write(draft, watched, video_format.fps, video.LOSSLESS))
        sound = store_sound_of(self._store, self._source, frames, video_format.fps)
        own = replace(shown, clip=clip, frames=len(frames), dropped=spare, sound=sound)
        self.chunks.append(replace(own, latents=None, strayed=False, excerpt=None))

    def made(self, frames: int) -> Made:
        """The shot, with its out-point at `frames`. Its codec is no model's, so any goes on from its pictures."""
        return Made(Shot(self._start.format, tuple(self.chunks), frames, codec=""), self._new, self._reused)
