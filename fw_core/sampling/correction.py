"""Correcting a chunk's colours before it is stored: the join's error is removed, and the colours may be held."""

from dataclasses import asdict, replace
from itertools import takewhile

import torch
from torch import Tensor

from fw_core.film.prompt import SETTLING_SECONDS
from fw_core.film.shot import Format, Shot
from fw_core.media.colour_maps import sketch_of
from fw_core.media.pictures import to_floats
from fw_core.sampling import drift, holding
from fw_core.sampling.draft import Draft
from fw_core.sampling.holding import ColourAnchor
from fw_core.sampling.past import Past
from fw_core.store.store import Store, Tensors, look_key

_MAX_STRAY = 3 / 255  # the mean correction beyond which the model must go on from the pictures, not from its latents


def _is_settling(shot: Shot, prompt: str) -> bool:
    """Whether the prompt is so new in the shot that it may still be changing the light."""
    same = list(takewhile(lambda chunk: chunk.prompt == prompt, reversed(shot.chunks)))
    seconds = sum(chunk.frames for chunk in same) / shot.format.fps
    return len(same) < len(shot.chunks) and seconds < SETTLING_SECONDS


def _at_width(video_format: Format, width: int) -> Format:
    return replace(video_format, width=width, height=round(video_format.height * width / video_format.width))


def _anchor_after(store: Store, shot: Shot) -> ColourAnchor:
    """The anchor that the shot's last chunk was held to, or else one from its last frame."""
    found = store.reuse(look_key(shot.chunks[-1].clip))
    if found and "anchor" in found:
        return ColourAnchor(found["anchor"], found["last"], found["colour_map"])
    return ColourAnchor.of(Past(store, shot).pictures(1)[0])


class Correction:
    """The colour correction of the next chunk of `shot`. With a `draft`, each frame takes the colours of that."""

    def __init__(
        self, store: Store, shot: Shot, prompt: str, correct_drift: bool, hold_look: bool, draft: Draft | None = None
    ) -> None:
        self._draft = draft
        self._store = store
        self._shot = shot
        self._correct_drift = correct_drift
        is_held = hold_look and shot.chunks and not _is_settling(shot, prompt)
        self._anchor = _anchor_after(store, shot) if is_held else None

    @property
    def applies(self) -> bool:
        """Whether there is anything to do. A shot's first chunk has nothing to go by but a draft."""
        return bool((self._shot.chunks or self._draft) and (self._correct_drift or self._anchor))

    @property
    def identity(self) -> object:
        """All that decides the corrected pictures, besides the chunk's latents and the clip before it."""
        version = drift.VERSION if self._correct_drift and self.applies else None
        if self._anchor:
            return [version, holding.VERSION, asdict(self._anchor)]
        return version

    def apply(self, frames: Tensor, overlap: Tensor | None) -> Tensors:
        """Corrects the frames in place. Gives whether their latents have `strayed`, and a held chunk's anchor."""
        as_decoded = sketch_of(frames[-1]).clone()
        if self._correct_drift and self._draft:
            first = self._shot.stored_frames
            small = _at_width(self._shot.format, self._draft.format.width)
            drafts = self._draft.pictures(range(first, first + len(frames)), small)
            for frame, draft in zip(frames, drafts, strict=True):
                drift.match_tone(frame, to_floats([draft])[0])
        elif self._correct_drift and overlap is not None and len(overlap):
            past = Past(self._store, self._shot)
            count = min(len(overlap), past.frames, drift.MAX_COMPARED_FRAMES)
            drift.remove_join_error(frames, overlap[-count:].float().cpu().clamp(0, 1), past.pictures(count))
        state = {}
        if self._anchor:
            state = asdict(holding.hold(frames, self._anchor, self._shot.format.fps))
        moved = float((sketch_of(frames[-1]) - as_decoded).abs().mean())
        return state | {"strayed": torch.tensor(moved > _MAX_STRAY)}
