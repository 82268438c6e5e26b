"""Colour maps, and the small copies of frames that they are fitted on. All values are sRGB from 0 to 1.

A map is a [7, 3] matrix. Each output channel is a weighted sum of seven terms: 1, the three channels less mid grey, and
the squares of those. A small copy of a frame is called a sketch.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

UNCHANGED = torch.cat([torch.full((1, 3), 0.5), torch.eye(3), torch.zeros(3, 3)])
MIN_SKETCH_SIDE = 6
_SKETCH_PIXELS = 4600
_ROWS = 32  # are mapped at a time, so that their terms stay in the processor's cache


def _adjustments() -> Tensor:
    """The ways in which a map may change, [A, 7, 3], each as large as it is likely.

    A free map could treat a subject and its background apart, and so take a change of shade for drift.
    """
    basis = torch.zeros(13, 7, 3)
    for channel in range(3):
        basis[channel, 0, channel] = 0.5  # a cast
        basis[3 + channel, 1 + channel, channel] = 0.3  # one channel's contrast
        basis[6 + channel, 4 + channel, channel] = 0.2  # one channel's curve
    basis[9, 0] = 0.5  # brightness
    basis[10, 1:4] = torch.eye(3)  # contrast
    basis[11, 1:4] = torch.eye(3) - 1 / 3  # saturation
    basis[12, 4:] = torch.eye(3)  # the tone curve
    return basis


_ADJUSTMENTS = _adjustments()


def lab(rgb: Tensor) -> Tensor:
    """Converts sRGB [..., 3] to CIELAB."""
    linear = torch.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    to_xyz = torch.tensor([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    xyz = linear @ (to_xyz / to_xyz.sum(1, keepdim=True)).T
    x, y, z = torch.where(xyz > 0.008856, xyz ** (1 / 3), 7.787 * xyz + 16 / 116).unbind(-1)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], -1)


def sketch_size(height: int, width: int) -> list[int]:
    """The height and width of the sketch of a frame of this size."""
    scale = min((_SKETCH_PIXELS / (height * width)) ** 0.5, 1)
    return [max(round(side * scale), MIN_SKETCH_SIDE) for side in (height, width)]


def sketch_of(frame: Tensor, size: list[int] | None = None) -> Tensor:
    """A small copy [3, h, w] of a frame [H, W, 3], by default of its own `sketch_size`."""
    size = size or sketch_size(*frame.shape[:2])
    return F.interpolate(frame.permute(2, 0, 1)[None], size, mode="bilinear", antialias=True)[0]


def terms_of(picture: Tensor) -> Tensor:
    """The values [7, h, w] that a map is linear in, for a picture [3, h, w]."""
    return torch.cat([torch.ones_like(picture[:1]), picture - 0.5, (picture - 0.5).square()])


def mapped(picture: Tensor, colour_map: Tensor) -> Tensor:
    """A picture [3, h, w] with the map applied."""
    return (colour_map.T @ terms_of(picture).flatten(1)).view(picture.shape).clamp(0, 1)


def apply_map(frame: Tensor, colour_map: Tensor) -> None:
    """Maps a frame [H, W, 3] in place."""
    for rows in frame.split(_ROWS):
        rows.copy_(mapped(rows.permute(2, 0, 1), colour_map).permute(1, 2, 0))


def fitted_change(terms: Tensor, wanted: Tensor, weights: Tensor, stiffness: float) -> Tensor:
    """What to add to a map so that samples with these `terms` [N, 7] move by `wanted` [N, 3].

    It is a ridge regression with `weights` [N], so a way of changing that the samples do not show is left alone.
    """
    effects = terms @ _ADJUSTMENTS
    weighted = (effects * weights[:, None]).flatten(1)
    normal = weighted @ effects.flatten(1).T + stiffness * torch.eye(len(_ADJUSTMENTS))
    amounts = torch.linalg.solve(normal, weighted @ wanted.flatten())
    change: Tensor = torch.tensordot(amounts, _ADJUSTMENTS, 1)
    return change
