"""Tidying and checking a segmenter's outline. A mask is an [H, W] array of 8 bits, 255 on the subject."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from fw_core.vision.boxes import Box
from fw_core.vision.figures import Figure

Mask = NDArray[np.uint8]
Logits = NDArray[np.float32]  # a coarse grid over the picture, above 0 on the subject
Cells = NDArray[np.bool_]
_SMOOTHING = 0.8  # in cells of the grid
_FEATHER = 0.7  # in pixels of the picture
_SURE = 4.0  # the logit of a cell that is beyond doubt
_SPECK = 0.02  # the largest island or hole to tidy away, as a share of the subject's area
_MIN_STABILITY = 0.88
_MIN_FACE = 0.9  # the share of the middle of the face that must be inside
_MAX_OTHER_FACE = 0.5
_MIN_OVERLAP = 0.6  # between the outline's bounds and the detector's box


def _piece_sizes(cells: Cells) -> NDArray[np.intp]:
    """For each cell that is set, the size of the connected piece that it is in. The others get 0."""
    from scipy import ndimage

    labels, _ = ndimage.label(cells)
    sizes: NDArray[np.intp] = np.where(cells, np.bincount(labels.ravel())[labels], 0)
    return sizes


def _tidied(logits: Logits) -> Logits:
    """Smoothed, without small islands, and with small holes filled."""
    from scipy import ndimage

    smooth: Logits = ndimage.gaussian_filter(logits.clip(-_SURE, _SURE), _SMOOTHING)
    inside = smooth > 0
    speck = _SPECK * inside.sum()
    holes = ndimage.binary_fill_holes(inside) & ~inside
    smooth[inside & (_piece_sizes(inside) < speck)] = -_SURE
    smooth[holes & (_piece_sizes(holes) < speck)] = _SURE
    return smooth


def _bounds(cells: Cells) -> Box:
    rows, columns = np.nonzero(cells)
    height, width = cells.shape
    return Box(columns.min() / width, rows.min() / height, (columns.max() + 1) / width, (rows.max() + 1) / height)


def _covered(inside: Cells, face: Box) -> float:
    """How much of a face is inside. The corners of its box are not the face, so only the middle counts."""
    return float(inside[face.scaled(0.6).slices(inside.shape)].mean())


def _is_stable(logits: Logits) -> bool:
    """Whether the outline stays put as the threshold moves. A ragged one does not."""
    return bool((logits > 1).sum() >= _MIN_STABILITY * (logits > -1).sum())


def _is_whole_and_alone(inside: Cells, figure: Figure, other_faces: Sequence[Box]) -> bool:
    if not inside.any() or _bounds(inside).overlap(figure.box) < _MIN_OVERLAP:
        return False
    if _piece_sizes(inside).max() < inside.sum():  # something in front of the subject cuts it in two
        return False
    if figure.face is not None and _covered(inside, figure.face) < _MIN_FACE:
        return False
    return all(_covered(inside, face) <= _MAX_OTHER_FACE for face in other_faces)


def checked_mask(logits: Logits, figure: Figure, other_faces: Sequence[Box], shape: tuple[int, ...]) -> Mask | None:
    """The mask for a picture of this shape, or None if it is ragged, in pieces, headless or holds someone else."""
    tidy = _tidied(logits)
    if not (_is_stable(logits) and _is_whole_and_alone(tidy > 0, figure, other_faces)):
        return None
    enlarged = np.asarray(Image.fromarray(tidy).resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
    hard = Image.fromarray(enlarged > 0).convert("L")
    return np.array(hard.filter(ImageFilter.GaussianBlur(_FEATHER)))


def box_mask(box: Box, shape: tuple[int, ...]) -> Mask:
    """The mask that crops a picture of this shape to the box."""
    mask = np.zeros(shape[:2], np.uint8)
    mask[box.slices(shape)] = 255
    return mask
