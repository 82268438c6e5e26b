"""The Temporal Cache as a backbone reads it. Nothing is loaded until it is asked for."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fw_core.film import Shot
from fw_core.pictures import to_floats
from fw_core.sound import samples_in
from fw_core.store import Store, Tensors


class Past:
    """All that a shot holds, with the frames past its out-point."""

    def __init__(self, store: Store, shot: Shot) -> None:
        self._store, self._shot = store, replace(shot, frames=shot.held)
        self.frames = self._shot.frames

    def pictures(self, count: int) -> Tensor:
        """The last `count` frames, [count, H, W, 3] in 0..1."""
        return to_floats(list(self._store.frames(self._shot, self.frames - count)))

    def first_picture(self) -> Tensor:
        return to_floats([next(self._store.frames(self._shot))])

    def sound(self, frames: int) -> Tensor | None:
        """The sound under the last `frames` frames, [2, samples] in -1..1, or None if there is none."""
        if self._shot.chunks[-1].sound is None:
            return None
        blocks = self._store.sound(self._shot, samples_in(self.frames - frames, self._shot.format.fps))
        return torch.from_numpy(np.concatenate(list(blocks))).T / 2**15

    def latents(self) -> Iterator[Tensors]:
        """Each sampled chunk's, newest first."""
        return (self._store.tensors(chunk.latents) for chunk in reversed(self._shot.chunks) if chunk.latents)

    @property
    def footage(self) -> "Past | None":
        """The user's own pictures that the shot opens on, which have no latents."""
        first = self._shot.chunks[0]
        return None if first.latents else Past(self._store, replace(self._shot, chunks=(first,)))
