"""The draft that a chunk refines, as a backbone reads it, and the noise levels that refine it."""

from itertools import islice

import torch
from torch import Tensor

from fw_core.film.shot import Format, Shot
from fw_core.media.pictures import Picture, cover
from fw_core.media.sound import as_waveform, cut_short, samples_in
from fw_core.store.store import Store

_MIN_STEP = 0.05  # in noise level; a first step that is shorter is joined to the second


def refining_sigmas(sigmas: Tensor, strength: float) -> Tensor:
    """The end of a falling schedule, from the noise level `strength`. With 1, all of it."""
    if strength >= min(float(sigmas[0]), 1):
        return sigmas
    later = sigmas[:-1][sigmas[:-1] < strength - _MIN_STEP]
    return torch.cat([sigmas.new_tensor([strength]), later, sigmas[-1:]])


class Draft:
    """The pictures, sound and latents of a draft shot. Frames are counted from its start."""

    def __init__(self, store: Store, shot: Shot) -> None:
        self._store = store
        self._shot = shot
        self.format = shot.format

    def pictures(self, frames: range, size: Format) -> list[Picture]:
        """These frames, scaled to fill `size`. Past the draft's end, its last frame is held."""
        stored = islice(self._store.frames(self._shot, min(frames.start, self._shot.frames - 1)), len(frames))
        scaled = [cover(picture, size.width, size.height) for picture in stored]
        return scaled + scaled[-1:] * (len(frames) - len(scaled))

    def sound(self, frames: range) -> Tensor | None:
        """The sound [2, samples] under these frames, as far as the draft goes, or None if it has none there."""
        if not self._shot.has_audio or frames.start >= self._shot.frames:
            return None
        start = samples_in(frames.start, self.format.fps)
        count = samples_in(frames.stop, self.format.fps) - start
        return as_waveform(cut_short(self._store.sound(self._shot, start), count))

    def latents(self, frames: range, codec: str) -> Tensor | None:
        """The video latents of the chunk that was sampled as just these frames, if they still match its pictures."""
        for chunk, span in zip(self._shot.chunks, self._shot.spans, strict=True):
            is_same = (span.start, span.stop + chunk.dropped) == (frames.start, frames.stop)
            if is_same and chunk.latents and not chunk.strayed and self._shot.codec == codec:
                return self._store.tensors(chunk.latents)["video"]
        return None
