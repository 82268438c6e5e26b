"""How good a reference a figure would make: large, sharp, and facing the camera."""

from collections.abc import Sequence
from math import log2

import numpy as np
from PIL import Image

from fw_core.media.pictures import Picture
from fw_core.vision.boxes import Box
from fw_core.vision.figures import Figure

_LARGE_ENOUGH = 0.45  # a face's height over the picture's shorter side; a larger one leaves little room for the rest
_FULL_FACE = 0.8  # its width over its height, which falls as it turns away
_PROFILE = 0.8  # how far a nose is from the middle of a face in profile, where 1 is the edge
_MAX_NOSE = 0.3  # of a face's area
_NO_FACE = 0.01  # what is left of the score of a figure in which no face was found
_AT_EDGE = 0.02  # of the picture
_MEASURE_SIDE = 96


def _sharpness(crop: Picture) -> float:
    """Fine detail over contrast, at one size, so that neither the light nor the resolution counts."""
    image = Image.fromarray(crop).convert("L").resize((_MEASURE_SIDE, _MEASURE_SIDE), Image.Resampling.BICUBIC)
    grey = np.asarray(image, np.float32)
    detail = np.diff(grey, 2, axis=0).std() + np.diff(grey, 2, axis=1).std()
    return float((detail + 0.1) / (grey.std() + 10))


def _sides_cut_off(box: Box) -> int:
    return sum(gap < _AT_EDGE for gap in (box.left, box.top, 1 - box.right, 1 - box.bottom))


def _facing(face: Box, noses: Sequence[Box]) -> float:
    """1 for a face that looks at the camera, and about a third for one in profile or with no nose to be seen."""
    own = [nose for nose in noses if nose.share_inside(face) > 0.5 and nose.area < _MAX_NOSE * face.area]
    turn = abs(own[0].centre[0] - face.centre[0]) / (face.width / 2) if own else _PROFILE
    return 1 - min(turn, _PROFILE) ** 2


def clarity(picture: Picture, figure: Figure, noses: Sequence[Box]) -> float:
    """A score that rises by 1 when the face's width, its sharpness, or the detector's trust in it doubles.

    `noses` are all that were detected in the picture, the surest first. With no face, the whole box is measured,
    and each side of it that the picture's edge cuts off costs 1.
    """
    crop = picture[(figure.face or figure.box).slices(picture.shape)]
    height, width = crop.shape[:2]
    side = min(picture.shape[:2])
    if figure.face is None:
        return log2(min(height, width) / side * _NO_FACE * _sharpness(crop)) - _sides_cut_off(figure.box)
    size = min(height / side, _LARGE_ENOUGH) * min(width / height, _FULL_FACE)
    return log2(size * figure.face_score * _facing(figure.face, noses) * _sharpness(crop))
