"""Holding a shot's colour and contrast to its opening, where `hold_look` asks. docs/drift.md gives the figures.

Matching whole-frame statistics would fight every pan and every entrance. So small patches are matched to the same
things in the shot's opening, or else in a recent frame, and a colour map is fitted to those pairs alone.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from fw_core.media.colour_maps import MIN_SKETCH_SIDE, UNCHANGED, apply_map, fitted_change, mapped, sketch_of, terms_of

VERSION = 1  # raise it when the same frames would be held differently
_KNOT_SECONDS = 0.5  # a map is fitted this often, and blended in between
_PATCH = MIN_SKETCH_SIDE
_STRIDE = 4
_ROUNDS = 10
# All in RGB from 0 to 1.
_FASTEST_DRIFT = 0.025  # mean change from one knot to the next; anything faster is a real change of light
_GRAIN = 0.002  # the noise in a patch
_UNSEEN = 0.006  # a mean change that no one would notice
_DISAGREEMENT = 0.004  # the typical error at which a fit to few patches is only half believed
_TOLERANCE = 0.25  # how far two patterns may differ, as a share of their strength
_MOVING = 0.1  # the trust in a patch that does not move with the camera
_FARTHEST = 0.15  # between the mean colours of two patches that show the same thing
_STIFFNESS = 0.005


@dataclass(frozen=True)
class ColourAnchor:
    """What a held chunk hands to the next: sketches of the look to hold and of its last frame, and its last map."""

    anchor: Tensor
    last: Tensor
    colour_map: Tensor

    @classmethod
    def of(cls, frame: Tensor) -> "ColourAnchor":
        """Holds the look of a frame [H, W, 3], which is the last before the next chunk."""
        return cls(sketch_of(frame), sketch_of(frame), UNCHANGED)


def _distance(sketch: Tensor, first: Tensor, second: Tensor) -> float:
    return float((mapped(sketch, first) - mapped(sketch, second)).abs().mean())


def _patches(picture: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Each patch's mean [N, C], and its pattern about that mean, scaled so that distances are RMS."""
    patches = F.unfold(picture[None], _PATCH, stride=stride)[0].T.unflatten(1, (len(picture), -1))
    means = patches.mean(2)
    return means, (patches - means[..., None]).flatten(1) / patches[0].numel() ** 0.5


def _matches(sketch: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    """For each patch, the mean colour of its best match in the reference, and how far to trust that, from 0 to 1."""
    (means, patterns), (their_means, their_patterns) = _patches(sketch, _STRIDE), _patches(reference, 1)
    # Colour only breaks ties between patterns, since it is what may have drifted.
    best = torch.cdist(torch.cat([patterns, means / 20], 1), torch.cat([their_patterns, their_means / 20], 1)).argmin(1)
    texture = patterns.norm(dim=1)

    def likeness(indices: Tensor, tolerance: float) -> Tensor:
        mismatch = (patterns - their_patterns[indices]).norm(dim=1)
        near = (their_means[indices] - means).abs().amax(1) < _FARTHEST
        return torch.exp(-(mismatch / (tolerance * texture + _GRAIN)).square()) * near

    # What moves with the camera is the best witness: a thing that moves on its own also moves through the light.
    rows, columns = (size - _PATCH + 1 for size in sketch.shape[1:])
    places = torch.cartesian_prod(torch.arange(0, rows, _STRIDE), torch.arange(0, columns, _STRIDE))
    moves, voter = (torch.stack([best // columns, best % columns], 1) - places).unique(dim=0, return_inverse=True)
    followed = places + moves[voter.bincount(likeness(best, _TOLERANCE)).argmax()]
    inside = ((followed >= 0) & (followed < torch.tensor([rows, columns]))).all(1)
    with_camera = (followed[:, 0] * columns + followed[:, 1]).where(inside, 0)
    still, moving = likeness(with_camera, _TOLERANCE) * inside, likeness(best, _TOLERANCE / 2) * _MOVING
    return their_means[with_camera.where(still >= moving, best)], torch.maximum(still, moving)


def _fitted(sketch: Tensor, anchor: Tensor, recent: Tensor, prior: Tensor) -> Tensor:
    """The map that takes `sketch` to the references' look. Where they say nothing, or disagree, it stays at `prior`."""
    (old, in_anchor), (new, in_recent) = (_matches(mapped(sketch, prior), picture) for picture in (anchor, recent))
    terms = _patches(terms_of(sketch), _STRIDE)[0].repeat(2, 1)
    wanted, trust = torch.cat([old, new]) - terms @ prior, torch.cat([in_anchor, (1 - in_anchor) * in_recent])
    weights, spread = trust, _GRAIN
    for _ in range(_ROUNDS):
        change = fitted_change(terms, wanted, weights, _STIFFNESS * (1 + (spread / _GRAIN) ** 2))
        errors = (wanted - terms @ change).norm(dim=1)
        spread = float((errors * weights).sum() / (weights.sum() + 1e-6))
        weights = trust / (1 + (errors / (spread + _GRAIN)).square()).square()
    # Drift moves every patch by one map. If the patches still disagree, what changed was the scene.
    doubt = spread / (_DISAGREEMENT * (1 + 2 * float(trust.view(2, -1).sum(0).mean())))
    fitted: Tensor = prior + change / (1 + doubt**8)
    return fitted


def _softened(sketch: Tensor, colour_map: Tensor) -> Tensor:
    """Nothing for a map too small to see, and nearly all of a large one, so footage with no drift is left as it is."""
    size = max(_distance(sketch, colour_map, UNCHANGED), _UNSEEN)
    return torch.lerp(UNCHANGED, colour_map, 1 - (_UNSEEN / size) ** 2)


def hold(frames: Tensor, look: ColourAnchor, fps: Fraction) -> ColourAnchor:
    """Holds a chunk's frames [F, H, W, 3] to the look, in place, and gives the look for the next chunk."""
    first, anchor = sketch_of(frames[0]), look.anchor
    # A model that continues from stored pictures has seen the last correction; one that continues from latents has not.
    priors = (UNCHANGED, look.colour_map)
    prior = min(priors, key=lambda known: float((mapped(first, known) - look.last).mean((1, 2)).norm()))
    # The step at the join is not fitted, as it may be a flash. What is left of it at the first knot is taken out then.
    colour_map, recent = prior, look.last

    count = max(round(len(frames) / fps / _KNOT_SECONDS), 1)
    knots = [index * (len(frames) - 1) // count for index in range(count + 1)]
    maps = [_softened(first, prior)]
    for knot in knots[1:]:
        sketch = sketch_of(frames[knot])
        fitted = _fitted(sketch, anchor, recent, colour_map)
        intended = _distance(sketch, fitted, colour_map) > _FASTEST_DRIFT
        colour_map = colour_map if intended else fitted
        maps.append(_softened(sketch, colour_map))
        recent = mapped(sketch, colour_map)
        anchor = recent if intended else anchor

    for (begin, end), (before, after) in zip(pairwise(knots), pairwise(maps), strict=True):
        if before.equal(UNCHANGED) and after.equal(UNCHANGED):
            continue
        for index in range(begin, end + (end == knots[-1])):
            blend = torch.lerp(before, after, (index - begin) / max(end - begin, 1))
            apply_map(frames[index], blend)
    return ColourAnchor(anchor, recent, colour_map)
