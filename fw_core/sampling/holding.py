"""Holding a shot's colour and contrast to its opening, where `hold_look` asks. docs/drift.md gives the figures.

Matching whole-frame statistics would fight every pan and every entrance. So small patches are matched to the same
things in the shot's opening, or else in a recent frame, and a colour map is fitted to those pairs alone.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from fw_core.media.colour_maps import MIN_SKETCH_SIDE, UNCHANGED, apply_map, fitted_change, mapped, sketch_of, terms_of

VERSION = 1  # raise it when the same frames would be held differently
_KNOT_SECONDS = 0.5  # a map is fitted this often, and blended in between
_PATCH = MIN_SKETCH_SIDE
_STRIDE = 4
_ITERATIONS = 10
# All in RGB from 0 to 1.
_MAX_DRIFT = 0.025  # mean change from one knot to the next; anything faster is a real change of light
_GRAIN = 0.002  # the noise in a patch
_INVISIBLE_CHANGE = 0.006  # a mean change that no one would notice
_DISAGREEMENT = 0.004  # the typical error at which a fit to few patches is only half believed
_TOLERANCE = 0.25  # how far two patterns may differ, as a share of their strength
_MOVING_TRUST = 0.1  # the trust in a patch that does not move with the camera
_MAX_COLOUR_DISTANCE = 0.15  # between the mean colours of two patches that show the same thing
_STIFFNESS = 0.005


@dataclass(frozen=True)
class ColourAnchor:
    """What a held chunk hands to the next.

    `anchor` is a sketch of the colours to hold, `last` a sketch of the chunk's last frame, and `colour_map` its last
    map.
    """

    anchor: Tensor
    last: Tensor
    colour_map: Tensor

    @classmethod
    def of(cls, frame: Tensor) -> Self:
        """Anchors to the colours of a frame [H, W, 3], which is the last before the next chunk."""
        return cls(sketch_of(frame), sketch_of(frame), UNCHANGED)


def _distance(sketch: Tensor, first: Tensor, second: Tensor) -> float:
    """The mean difference between what two colour maps make of a sketch."""
    return float((mapped(sketch, first) - mapped(sketch, second)).abs().mean())


def _patches(picture: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Each patch's mean [N, C], and its pattern about that mean, scaled so that distances are RMS."""
    patches = F.unfold(picture[None], _PATCH, stride=stride)[0].T.unflatten(1, (len(picture), -1))
    means = patches.mean(2)
    return means, (patches - means[..., None]).flatten(1) / patches[0].numel() ** 0.5


def _matches(sketch: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    """For each patch, the mean colour of its best match in the reference, and how far to trust that, from 0 to 1."""
    means, patterns = _patches(sketch, _STRIDE)
    their_means, their_patterns = _patches(reference, 1)
    # Colour only breaks ties between patterns, since it is what may have drifted.
    features = torch.cat([patterns, means / 20], 1)
    their_features = torch.cat([their_patterns, their_means / 20], 1)
    best = torch.cdist(features, their_features).argmin(1)
    texture = patterns.norm(dim=1)

    def likeness(indices: Tensor, tolerance: float) -> Tensor:
        mismatch = (patterns - their_patterns[indices]).norm(dim=1)
        near = (their_means[indices] - means).abs().amax(1) < _MAX_COLOUR_DISTANCE
        return torch.exp(-(mismatch / (tolerance * texture + _GRAIN)).square()) * near

    # What moves with the camera is the best witness: a thing that moves on its own also moves through the light.
    rows, columns = (size - _PATCH + 1 for size in sketch.shape[1:])
    places = torch.cartesian_prod(torch.arange(0, rows, _STRIDE), torch.arange(0, columns, _STRIDE))
    best_places = torch.stack([best // columns, best % columns], 1)
    moves, move_of_patch = (best_places - places).unique(dim=0, return_inverse=True)
    camera_move = moves[move_of_patch.bincount(likeness(best, _TOLERANCE)).argmax()]
    followed = places + camera_move
    inside = ((followed >= 0) & (followed < torch.tensor([rows, columns]))).all(1)
    with_camera = (followed[:, 0] * columns + followed[:, 1]).where(inside, 0)
    trust_if_still = likeness(with_camera, _TOLERANCE) * inside
    trust_if_moving = likeness(best, _TOLERANCE / 2) * _MOVING_TRUST
    matched = with_camera.where(trust_if_still >= trust_if_moving, best)
    return their_means[matched], torch.maximum(trust_if_still, trust_if_moving)


def _fitted(sketch: Tensor, anchor: Tensor, recent: Tensor, prior: Tensor) -> Tensor:
    """The map that gives `sketch` the colours of `anchor` or else `recent`.

    Where they say nothing, or disagree, it stays at `prior`.
    """
    corrected = mapped(sketch, prior)
    anchor_colours, anchor_trust = _matches(corrected, anchor)
    recent_colours, recent_trust = _matches(corrected, recent)
    terms = _patches(terms_of(sketch), _STRIDE)[0].repeat(2, 1)
    wanted = torch.cat([anchor_colours, recent_colours]) - terms @ prior
    trust = torch.cat([anchor_trust, (1 - anchor_trust) * recent_trust])
    weights = trust
    spread = _GRAIN
    for _ in range(_ITERATIONS):
        change = fitted_change(terms, wanted, weights, _STIFFNESS * (1 + (spread / _GRAIN) ** 2))
        errors = (wanted - terms @ change).norm(dim=1)
        spread = float((errors * weights).sum() / (weights.sum() + 1e-6))
        weights = trust / (1 + (errors / (spread + _GRAIN)).square()).square()
    # Drift moves every patch by one map. If the patches still disagree, what changed was the scene.
    doubt = spread / (_DISAGREEMENT * (1 + 2 * float(trust.view(2, -1).sum(0).mean())))
    fitted: Tensor = prior + change / (1 + doubt**8)
    return fitted


def _softened(sketch: Tensor, colour_map: Tensor) -> Tensor:
    """Cancels a map too small to see and keeps nearly all of a large one, so footage with no drift is left alone."""
    size = max(_distance(sketch, colour_map, UNCHANGED), _INVISIBLE_CHANGE)
    return torch.lerp(UNCHANGED, colour_map, 1 - (_INVISIBLE_CHANGE / size) ** 2)


def hold(frames: Tensor, previous: ColourAnchor, fps: Fraction) -> ColourAnchor:
    """Holds a chunk's frames [F, H, W, 3] to the anchor's colours, in place, and gives the next chunk's anchor."""
    first = sketch_of(frames[0])
    anchor = previous.anchor
    # A model that continues from stored pictures has seen the last correction; one that continues from latents has not.
    priors = (UNCHANGED, previous.colour_map)
    prior = min(priors, key=lambda known: float((mapped(first, known) - previous.last).mean((1, 2)).norm()))
    # The step at the join is not fitted, as it may be a flash. What is left of it at the first knot is taken out then.
    colour_map = prior
    recent = previous.last

    count = max(round(len(frames) / fps / _KNOT_SECONDS), 1)
    knots = [index * (len(frames) - 1) // count for index in range(count + 1)]
    maps = [_softened(first, prior)]
    for knot in knots[1:]:
        sketch = sketch_of(frames[knot])
        fitted = _fitted(sketch, anchor, recent, colour_map)
        is_intended = _distance(sketch, fitted, colour_map) > _MAX_DRIFT
        if not is_intended:
            colour_map = fitted
        maps.append(_softened(sketch, colour_map))
        recent = mapped(sketch, colour_map)
        if is_intended:
            anchor = recent

    for (begin, end), (before, after) in zip(pairwise(knots), pairwise(maps), strict=True):
        if before.equal(UNCHANGED) and after.equal(UNCHANGED):
            continue
        stop = end + 1 if end == knots[-1] else end
        for index in range(begin, stop):
            blend = torch.lerp(before, after, (index - begin) / max(end - begin, 1))
            apply_map(frames[index], blend)
    return ColourAnchor(anchor, recent, colour_map)
