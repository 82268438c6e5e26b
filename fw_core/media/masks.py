"""Masks, as pictures that are white on the subject, and subjects cut out by them."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import Picture, from_floats

Colour = tuple[int, int, int]
Marks = Literal["auto", "subject", "background"]
WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
_MARGIN = 0.05  # around a cut-out, as a share of its longer side
_CORNER = 16  # a corner is a square with this fraction of the picture's side
_PLAIN = 12  # how far a pixel of a plain ground may be from its colour, of 255
_MIN_PLAIN_SHARE = 0.95


def _marks_the_subject(mask: Tensor) -> bool:
    """Tells which side of a mask [H, W] is the subject. Segmenters mark that, but Load Image marks what is clear.

    The ground is the side that has both top corners, which even a close portrait leaves free. If they differ, the
    subject is the side that has the middle.
    """
    height, width = mask.shape
    rows = max(height // _CORNER, 1)
    columns = max(width // _CORNER, 1)
    left = bool(mask[:rows, :columns].mean() > 0.5)
    right = bool(mask[:rows, -columns:].mean() > 0.5)
    if left == right:
        return not left
    return bool(mask[height // 3 : height - height // 3, width // 3 : width - width // 3].mean() > 0.5)


def subject_masks(frames: Tensor, masks: Tensor | None, marks: Marks = "auto") -> list[Picture | None]:
    """A mask for each of the frames [N, H, W, C], from the host's [N or 1, h, w]. One with nothing to cut is None."""
    if masks is None:
        return [None] * len(frames)
    masks = masks.reshape(-1, 1, *masks.shape[-2:]).float()
    if len(masks) not in (1, len(frames)):
        raise FilmWeaverError(f"There are {len(masks)} masks for {len(frames)} images. Give one, or one for each.")
    found: list[Picture | None] = []
    for mask in F.interpolate(masks, frames.shape[1:3], mode="bilinear")[:, 0].expand(len(frames), -1, -1):
        is_subject = _marks_the_subject(mask) if marks == "auto" else marks == "subject"
        subject = mask if is_subject else torch.ones_like(mask) - mask
        found.append(from_floats(subject[..., None]) if subject.min() < 0.5 < subject.max() else None)
    return found


def on_ground(picture: Picture, mask: Picture, ground: Colour) -> Picture:
    """The picture with a plain colour outside the mask."""
    canvas = Image.new("RGB", (picture.shape[1], picture.shape[0]), ground)
    canvas.paste(Image.fromarray(picture), mask=Image.fromarray(mask[..., 0]))
    return np.array(canvas)


def cut_out(picture: Picture, mask: Picture, ground: Colour = WHITE, margin: float = _MARGIN) -> Picture:
    """What the mask marks, on `ground`, cropped to it with a `margin` that is a share of its longer side.

    The mask is [H, W] or [H, W, 3], and is stretched over the picture. A side on which the picture's edge cuts the
    subject gets no margin, so that a portrait runs out of the frame and does not float as a bust.
    """
    image = Image.fromarray(picture)
    alpha = Image.fromarray(mask).convert("L").resize(image.size, Image.Resampling.BILINEAR)
    if (extent := alpha.getbbox()) is None:
        raise FilmWeaverError("The mask marks nothing, so there is nothing to cut out. Mark the subject in white.")
    left, top, right, bottom = extent
    space = round(margin * max(right - left, bottom - top))
    left -= space if left > 0 else 0
    top -= space if top > 0 else 0
    right += space if right < image.width else 0
    bottom += space if bottom < image.height else 0
    canvas = Image.new("RGB", (right - left, bottom - top), ground)
    canvas.paste(image, (-left, -top), alpha)
    return np.array(canvas)


def plain_ground(picture: Picture) -> Colour | None:
    """The colour behind the subject, if the top and the upper sides of the picture are all of one."""
    half = len(picture) // 2
    edge = np.concatenate([picture[0], picture[:half, 0], picture[:half, -1]]).astype(int)
    red, green, blue = np.median(edge, 0).astype(int).tolist()
    is_plain = (np.abs(edge - (red, green, blue)).max(1) <= _PLAIN).mean() >= _MIN_PLAIN_SHARE
    return (red, green, blue) if is_plain else None


def mask_by_colour(picture: Picture, ground: Colour) -> Picture:
    """A mask of all that is not the ground's colour."""
    is_subject = np.abs(picture.astype(int) - ground).max(2, keepdims=True) > 3 * _PLAIN
    mask: Picture = np.repeat(is_subject, 3, 2).astype(np.uint8) * np.uint8(255)
    return mask
