"""Stage 2: runs of shots that belong to one scene, by their similarity within a sliding window."""

from collections import deque
from collections.abc import Iterable
from math import ceil

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fw_core.curation.manifests import Clustered, Part, Split, VideoFolder
from fw_core.curation.split import MIDDLE
from fw_core.media.pictures import Picture, open_picture
from fw_core.progress import Progress, reported
from fw_core.retrieval.clip import Clip

WINDOW = 4  # enough to reach over a cutaway and a reverse angle
MAX_PARTS = 20  # a scene goes to the captioner in one request
_LEVELS = 12  # of the colour histogram, in each channel
_PALETTE_SHARE = 0.5  # of a similarity. The rest is CLIP's


def _palette(picture: Picture) -> Tensor:
    """The root of a soft colour histogram, so that a product of two is the share that they have in common."""
    pixels = torch.from_numpy(np.array(Image.fromarray(picture).resize((32, 32), Image.Resampling.BOX))).view(-1, 3)
    levels = (pixels / 255).sqrt() * (_LEVELS - 1)
    red, green, blue = (1 - (levels[..., None] - torch.arange(_LEVELS)).abs()).clamp(min=0).unbind(1)
    return (torch.einsum("ni,nj,nk->ijk", red, green, blue).flatten() / len(pixels)).sqrt()


def features(clip_encoder: Clip, picture: Picture) -> Tensor:
    """A vector of length 1 for a picture, from its CLIP embedding and its colours.

    CLIP sees what a shot is of, and so alone would join one actor's shots across scenes. A scene has its own colours.
    """
    content = clip_encoder.embed_pictures(picture)[0]
    return torch.cat([content * (1 - _PALETTE_SHARE) ** 0.5, _palette(picture) * _PALETTE_SHARE**0.5])


def group(parts: list[Part], vectors: Iterable[Tensor], similarity: float) -> list[list[int]]:
    """Groups parts into scenes, as lists of their indices.

    A part that is like one of the last few joins that one's scene, with all that lies between them.
    """
    starts: list[int] = []
    recent: deque[tuple[int, Tensor]] = deque(maxlen=WINDOW)
    for index, vector in enumerate(vectors):
        alike = (
            other_index
            for other_index, other in recent
            if parts[other_index].shot == parts[index].shot or vector @ other >= similarity
        )
        earliest = next(alike, index)
        while starts and starts[-1] > earliest:
            starts.pop()
        if earliest == index:
            starts.append(index)
        recent.append((index, vector))
    scenes = [np.arange(start, stop) for start, stop in zip(starts, [*starts[1:], len(parts)], strict=True)]
    return [piece.tolist() for scene in scenes for piece in np.array_split(scene, ceil(len(scene) / MAX_PARTS))]


def cluster(shots: Split, folder: VideoFolder, clip_encoder: Clip, similarity: float, progress: Progress) -> Clustered:
    """Runs the stage on one video, by each part's middle frame."""
    numbers = reported(range(len(shots.parts)), len(shots.parts), progress)
    vectors = (features(clip_encoder, open_picture(folder.frame(number, MIDDLE))) for number in numbers)
    return Clustered(scenes=group(shots.parts, vectors, similarity))
