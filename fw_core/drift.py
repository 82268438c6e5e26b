"""Holding a shot's colour and contrast to its opening. docs/drift.md gives the reasons and the figures.

Matching whole-frame statistics would fight every pan and every entrance. So small patches are matched to the same
things in the shot's opening, or else in a recent frame, and a colour map is fitted to those pairs alone.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

VERSION = 1  # raise it when the same frames would be corrected differently
SETTLING_SECONDS = 4  # for this long after a new prompt, any change of light is taken as asked for
_KNOT_SECONDS = 0.5  # a map is fitted this often, and blended in between
_SKETCH_PIXELS, _PATCH, _STRIDE = 4600, 6, 4
_ROUNDS = 10
# All in RGB from 0 to 1.
_FASTEST_DRIFT = 0.025  # mean change from one knot to the next; anything faster is a real change of light
_LARGEST_STEP = 0.08  # the same across a join
_FADING = 0.008  # the same from one frame to the next
_STRAYED = 0.012
_GRAIN = 0.002  # the noise in a patch
_UNSEEN = 0.006  # a mean change that no one would notice
_DISAGREEMENT = 0.004  # the typical error at which a fit to few patches is only half believed
_TOLERANCE = 0.25  # how far two patterns may differ, as a share of their strength
_MOVING = 0.1  # the trust in a patch that does not move with the camera
_FARTHEST = 0.15  # between the mean colours of two patches that show the same thing
_UNCHANGED = torch.cat([torch.full((1, 3), 0.5), torch.eye(3), torch.zeros(3, 3)])
_STIFFNESS = 0.005


def _ways() -> Tensor:
    """The ways in which a map may change, [W, 7, 3], each as large as it is likely.

    A free map could treat a subject and its background apart, and so take a change of shade for drift.
    """
    ways = torch.zeros(13, 7, 3)
    for channel in range(3):
        ways[channel, 0, channel] = 0.5  # a cast
        ways[3 + channel, 1 + channel, channel] = 0.3  # one channel's contrast
        ways[6 + channel, 4 + channel, channel] = 0.2  # one channel's curve
    ways[9, 0] = 0.5  # brightness
    ways[10, 1:4] = torch.eye(3)  # contrast
    ways[11, 1:4] = torch.eye(3) - 1 / 3  # saturation
    ways[12, 4:] = torch.eye(3)  # the tone curve
    return ways


_WAYS = _ways()


@dataclass(frozen=True)
class Look:
    """What a chunk hands to the next: small copies [3, h, w] of the anchor and of its last frame, and its last map."""

    anchor: Tensor
    last: Tensor
    colour_map: Tensor

    @classmethod
    def of(cls, frame: Tensor) -> "Look":
        return cls(_sketch(frame), _sketch(frame), _UNCHANGED)

    @property
    def strayed(self) -> bool:
        """Whether the chunk's latents are too far from its corrected pictures for the model to go on from them."""
        return _distance(self.last, self.colour_map, _UNCHANGED) > _STRAYED


def _sketch(frame: Tensor) -> Tensor:
    height, width = frame.shape[:2]
    scale = min((_SKETCH_PIXELS / (height * width)) ** 0.5, 1)
    size = (max(round(height * scale), _PATCH), max(round(width * scale), _PATCH))
    return F.interpolate(frame.permute(2, 0, 1)[None], size, mode="bilinear", antialias=True)[0]


def _terms(picture: Tensor) -> Tensor:
    """A map [7, 3] is linear in these: 1, the three channels about mid grey, and their squares, for [3, h, w]."""
    return torch.cat([torch.ones_like(picture[:1]), picture - 0.5, (picture - 0.5).square()])


def _mapped(picture: Tensor, colour_map: Tensor) -> Tensor:
    return (colour_map.T @ _terms(picture).flatten(1)).view(picture.shape).clamp(0, 1)


def _distance(sketch: Tensor, first: Tensor, second: Tensor) -> float:
    return float((_mapped(sketch, first) - _mapped(sketch, second)).abs().mean())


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
    (old, in_anchor), (new, in_recent) = (_matches(_mapped(sketch, prior), picture) for picture in (anchor, recent))
    terms = _patches(_terms(sketch), _STRIDE)[0].repeat(2, 1)
    wanted, trust = torch.cat([old, new]) - terms @ prior, torch.cat([in_anchor, (1 - in_anchor) * in_recent])
    effects, weights, spread = terms @ _WAYS, trust, _GRAIN
    for _ in range(_ROUNDS):
        weighted = (effects * weights[:, None]).flatten(1)
        stiffness = _STIFFNESS * (1 + (spread / _GRAIN) ** 2) * torch.eye(len(_WAYS))
        amounts = torch.linalg.solve(weighted @ effects.flatten(1).T + stiffness, weighted @ wanted.flatten())
        change = torch.tensordot(amounts, _WAYS, 1)
        errors = (wanted - terms @ change).norm(dim=1)
        spread = float((errors * weights).sum() / (weights.sum() + 1e-6))
        weights = trust / (1 + (errors / (spread + _GRAIN)).square()).square()
    # Drift moves every patch by one map. If the patches still disagree, what changed was the scene.
    doubt = spread / (_DISAGREEMENT * (1 + 2 * float(trust.view(2, -1).sum(0).mean())))
    fitted: Tensor = prior + change / (1 + doubt**8)
    return fitted


def _softened(sketch: Tensor, colour_map: Tensor) -> Tensor:
    """Nothing for a map too small to see, and nearly all of a large one, so footage with no drift is left as it is."""
    size = max(_distance(sketch, colour_map, _UNCHANGED), _UNSEEN)
    return torch.lerp(_UNCHANGED, colour_map, 1 - (_UNSEEN / size) ** 2)


def corrected(frames: Tensor, look: Look | None, fps: Fraction, settling: bool) -> Look:
    """Corrects a chunk's frames [F, H, W, 3] in place. `look` is the previous chunk's, or None as a shot opens.

    While `settling`, only the step at the join is removed, and the anchor moves to the end of the chunk.
    """
    if look is None:
        return Look.of(frames[-1])
    first, anchor = _sketch(frames[0]), look.anchor
    # A model that continues from stored pictures has seen the last correction; one that continues from latents has not.
    priors = (_UNCHANGED, look.colour_map)
    prior = min(priors, key=lambda known: float((_mapped(first, known) - look.last).mean((1, 2)).norm()))
    start = _fitted(first, look.last, look.last, prior)
    # In the middle of a fade, the step at the join is only the fade's next.
    fading = _distance(first, _fitted(_sketch(frames[1 % len(frames)]), first, first, _UNCHANGED), _UNCHANGED) > _FADING
    if fading or _distance(first, start, prior) > _LARGEST_STEP:
        start, anchor = prior, _mapped(first, prior)

    count = max(round(len(frames) / fps / _KNOT_SECONDS), 1)
    knots = [index * (len(frames) - 1) // count for index in range(count + 1)]
    colour_map, recent, maps = start, _mapped(first, start), [_softened(first, start)]
    for knot in knots[1:]:
        sketch = _sketch(frames[knot])
        fitted = colour_map if settling else _fitted(sketch, anchor, recent, colour_map)
        intended = settling or _distance(sketch, fitted, colour_map) > _FASTEST_DRIFT
        colour_map = colour_map if intended else fitted
        maps.append(_softened(sketch, colour_map))
        recent = _mapped(sketch, colour_map)
        anchor = recent if intended else anchor

    for (begin, end), (before, after) in zip(pairwise(knots), pairwise(maps), strict=True):
        if before.equal(_UNCHANGED) and after.equal(_UNCHANGED):
            continue
        for index in range(begin, end + (end == knots[-1])):
            blend = torch.lerp(before, after, (index - begin) / max(end - begin, 1))
            frames[index] = _mapped(frames[index].permute(2, 0, 1), blend).permute(1, 2, 0)
    return Look(anchor, recent, colour_map)
