"""Removing the colour error that a model makes at a join. docs/drift.md gives the reasons and the figures.

A model that continues a shot draws the shot's last frames again. Where they differ from the stored ones, the model is
known to be wrong, whatever the scene does next. Nothing else is corrected, since anything else might be meant.
A refined frame has a better witness: the same frame of its draft.
"""

from itertools import accumulate, pairwise
from statistics import median

import torch
import torch.nn.functional as F
from torch import Tensor

from fw_core.media.colour_maps import UNCHANGED, apply_map, fitted_change, sketch_of, sketch_size, terms_of

VERSION = 2  # raise it when the same frames would be corrected differently
MAX_COMPARED_FRAMES = 4  # one latent's worth, so that a VAE's flicker averages out
_CELL = 4  # a sketch is compared in cells of this side, over which a VAE's blur and grain average out
_ITERATIONS = 6
_STIFFNESS = 2e-5  # for each cell
_FLASH_FRAMES = 8  # an error that is gone this soon after the join was a flash
_TREND_FRAMES = 24  # the scene's own change of light is the median over this many
_MIN_LASTING_SHARE = 0.6  # the share of an error that must stay for it to be removed
# Mean differences in RGB from 0 to 1.
_GRAIN = 0.5 / 255
_MIN_ERROR = 0.2 / 255
_MAX_MISMATCH = 4 / 255  # what a map may leave unexplained, if the model did draw the same frames


def _cells(frames: Tensor, size: list[int] | None = None) -> Tensor:
    """A colour map's terms [F, cells, 7] for frames [F, H, W, 3], in sketches of `size` or of their own."""
    sketches = torch.stack([terms_of(sketch_of(frame, size)) for frame in frames])
    return F.avg_pool2d(sketches, _CELL, ceil_mode=True).flatten(2).mT


def _robust_weights(errors: Tensor) -> Tensor:
    """Robust weights [N], which fall to nothing for samples whose errors [N, 3] are far above the median."""
    sizes: Tensor = errors.norm(dim=1)
    return 1 / (1 + (sizes / (2 * sizes.median() + _GRAIN)).square()).square()


def _measured_change(terms: Tensor, wanted: Tensor) -> Tensor | None:
    """The change of map that moves cells [N, 7] by `wanted` [N, 3], or None if no map explains an error."""
    weights = torch.ones(len(terms))
    for _ in range(_ITERATIONS):
        change = fitted_change(terms, wanted, weights, _STIFFNESS * len(terms))
        weights = _robust_weights(wanted - terms @ change)
    size = float((terms @ change).abs().mean())
    mismatch = float((wanted - terms @ change).abs().mean(1).median())
    return change if size > max(_MIN_ERROR, mismatch) and mismatch < _MAX_MISMATCH else None


def _share_made(before: Tensor, after: Tensor, correction: Tensor) -> float:
    """How much of a correction is made between two pictures, where nothing else happens. All three are [cells, 3]."""
    weights = torch.ones(len(correction))
    for _ in range(_ITERATIONS):
        weighted = correction * weights[:, None]
        share = (weighted * (after - before)).sum() / (weighted * correction).sum()
        weights = _robust_weights(after - before - share * correction)
    return float(share)


def _lasting_share(stored: Tensor, drawn: Tensor, correction: Tensor) -> float:
    """The share of the overlap's error that is still in the new frames, once a flash would be over.

    `stored` are the cells' colours in the shot's last frames. `drawn` repeats the very last, and goes on to new ones.
    """
    at_join = _share_made(drawn[0], stored[-1], correction)
    before = [_share_made(*pair, correction) for pair in pairwise(stored)]
    after = [_share_made(*pair, correction) for pair in pairwise(drawn)]
    # The scene's own light may be changing too, but it does so steadily.
    steps = before + after if len(after) > _FLASH_FRAMES else before
    trend = median(steps) if steps else 0.0
    undone = max(accumulate(step - trend for step in after[:_FLASH_FRAMES]))
    return at_join - undone


def remove_join_error(frames: Tensor, repeated: Tensor, stored: Tensor) -> None:
    """Corrects a chunk's new frames in place. All three are [F, H, W, 3] in 0..1.

    `stored` are the last frames of the shot, and `repeated` the same frames as the model drew them with this chunk.
    """
    cells = _cells((repeated * 255).round() / 255)  # as they would be stored, so a faithful copy has no error
    true_colours = _cells(stored) @ UNCHANGED
    change = _measured_change(cells.flatten(0, 1), (true_colours - cells @ UNCHANGED).flatten(0, 1))
    if change is None:
        return
    drawn = torch.cat([cells[-1:], _cells(frames[:_TREND_FRAMES])]) @ UNCHANGED
    if _lasting_share(true_colours, drawn, cells[-1] @ change) > _MIN_LASTING_SHARE:
        colour_map = UNCHANGED + change
        for frame in frames:
            apply_map(frame, colour_map)


def match_tone(frame: Tensor, draft: Tensor) -> None:
    """Gives a refined frame its draft's colours, in place. Both are [H, W, 3] in 0..1, and of one shape.

    Every cell counts alike. A robust fit would pass over a small subject, and give it whatever suited the background.
    """
    (cells,) = _cells(frame[None])
    (draft_cells,) = _cells(draft[None], sketch_size(*frame.shape[:2]))
    change = fitted_change(cells, (draft_cells - cells) @ UNCHANGED, torch.ones(len(cells)), _STIFFNESS * len(cells))
    apply_map(frame, UNCHANGED + change)
