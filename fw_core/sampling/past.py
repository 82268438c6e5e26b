"""The Temporal Cache as a backbone reads it. Nothing is loaded until it is asked for."""

from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor

from fw_core.film.shot import Shot
from fw_core.media.pictures import Picture, to_floats
from fw_core.media.sound import as_waveform, samples_in
from fw_core.store.store import Store, Tensors


class Past:
    """The pictures, sound and latents that a shot has stored, including the frames past its out-point."""

    def __init__(self, store: Store, shot: Shot) -> None:
        self._store = store
        self._shot = replace(shot, frames=shot.stored_frames)
        self.frames = self._shot.frames

    def last_pictures(self, count: int) -> list[Picture]:
        return list(self._store.frames(self._shot, self.frames - count))

    def pictures(self, count: int) -> Tensor:
        """The last `count` frames, [count, H, W, 3] in 0..1."""
        return to_floats(self.last_pictures(count))

    def first_picture(self) -> Tensor:
        """The shot's first frame, [1, H, W, 3] in 0..1."""
        return to_floats([next(self._store.frames(self._shot))])

    def sound(self, frames: int) -> Tensor | None:
        """The sound under the last `frames` frames, [2, samples] in -1..1, or None if there is none."""
        if not self._shot.chunks[-1].has_audio:
            return None
        blocks = self._store.sound(self._shot, samples_in(self.frames - frames, self._shot.format.fps))
        return as_waveform(blocks)

    def _latent_keys(self) -> list[str]:
        keys = []
        for chunk in reversed(self._shot.chunks):
            if chunk.strayed or not chunk.latents:
                break
            keys.append(chunk.latents)
        return keys

    def latents(self) -> Iterator[Tensors]:
        """Each chunk's latents, newest first. They stop at a chunk that must be continued from its pictures."""
        return map(self._store.tensors, self._latent_keys())

    @property
    def before_latents(self) -> "Past | None":
        """The part of the shot that `latents` does not cover, or None if it covers all."""
        chunks = self._shot.chunks[: len(self._shot.chunks) - len(self._latent_keys())]
        return Past(self._store, replace(self._shot, chunks=chunks)) if chunks else None
