"""A subject alone on a plain ground."""

import numpy as np
from PIL import Image

from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import Picture
from fw_core.vision.masks import Mask

WHITE = (255, 255, 255)
DEFAULT_MARGIN = 0.05


def cut_out(
    picture: Picture, mask: Mask, ground: tuple[int, int, int] = WHITE, margin: float = DEFAULT_MARGIN
) -> Picture:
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
