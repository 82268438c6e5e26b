"""The Temporal Cache as a backbone reads it. Nothing is loaded until it is asked for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np
import torch
from torch import Tensor

from fw_core.film.shot import Shot
from fw_core.media.pictures import to_floats
from fw_core.media.sound import samples_in
from fw_core.store.store import Store, Tensors


class Past:
    """All that a shot holds, with the frames past its out-point."""

    def __init__(self, store: Store, shot: Shot) -> None:
        self._store, self._shot = store, replace(shot, frames=shot.stored_frames)
        self.frames = self._shot.frames

    def pictures(self, count: int) -> Tensor:
        """The last `count` frames, [count, H, W, 3] in 0..1."""
        return to_floats(list(self._store.frames(self._shot, self.frames - count)))

    def first_picture(self) -> Tensor:
        return to_floats([next(self._store.frames(self._shot))])

    def sound(self, frames: int) -> Tensor | None:
        """The sound under the last `frames` frames, [2, samples] in -1..1, or None if there is none."""
        if not self._shot.chunks[-1].has_audio:
            return None
        blocks = self._store.sound(self._shot, samples_in(self.frames - frames, self._shot.format.fps))
        return torch.from_numpy(np.concatenate(list(blocks))).T / 2**15

    def _carried(self) -> list[str]:
        keys = ("" if chunk.strayed else chunk.latents or "" for chunk in reversed(self._shot.chunks))
        return list(takewhile(bool, keys))

    def latents(self) -> Iterator[Tensors]:
        """Each chunk's, newest first, back to the first that is to be continued from its pictures."""
        return map(self._store.tensors, self._carried())

    @property
    def before_latents(self) -> "Past | None":
        """The part of the shot that `latents` does not cover."""
        chunks = self._shot.chunks[: len(self._shot.chunks) - len(self._carried())]
        return Past(self._store, replace(self._shot, chunks=chunks)) if chunks else None
