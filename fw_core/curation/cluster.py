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
_LEVELS = 12


def _palette(picture: Picture) -> Tensor:
    """The root of a soft colour histogram, so that a product of two is the share that they have in common."""
    pixels = torch.from_numpy(np.array(Image.fromarray(picture).resize((32, 32), Image.Resampling.BOX))).view(-1, 3)
    levels = (pixels / 255).sqrt() * (_LEVELS - 1)
    red, green, blue = (1 - (levels[..., None] - torch.arange(_LEVELS)).abs()).clamp(min=0).unbind(1)
    return (torch.einsum("ni,nj,nk->ijk", red, green, blue).flatten() / len(pixels)).sqrt()


def features(clip: Clip, picture: Picture, palette_share: float = 0.5) -> Tensor:
    """CLIP sees what a shot is of, and so joins one actor's shots across scenes. A scene also has its own colours."""
    return torch.cat(
        [clip.embed_pictures(picture)[0] * (1 - palette_share) ** 0.5, _palette(picture) * palette_share**0.5]
    )


def group(parts: list[Part], vectors: Iterable[Tensor], similarity: float) -> list[list[int]]:
    """A part that is like one of the last few joins its scene, with all that lies between them."""
    starts: list[int] = []
    recent: deque[tuple[int, Tensor]] = deque(maxlen=WINDOW)
    for index, vector in enumerate(vectors):
        alike = (at for at, other in recent if parts[at].shot == parts[index].shot or vector @ other >= similarity)
        earliest = next(alike, index)
        while starts and starts[-1] > earliest:
            starts.pop()
        starts += [index] if earliest == index else []
        recent.append((index, vector))
    scenes = [np.arange(start, stop) for start, stop in zip(starts, [*starts[1:], len(parts)], strict=True)]
    return [piece.tolist() for scene in scenes for piece in np.array_split(scene, ceil(len(scene) / MAX_PARTS))]


def cluster(shots: Split, folder: VideoFolder, clip: Clip, similarity: float, progress: Progress) -> Clustered:
    numbers = reported(range(len(shots.parts)), len(shots.parts), progress)
    vectors = (features(clip, open_picture(folder.frame(number, MIDDLE))) for number in numbers)
    return Clustered(scenes=group(shots.parts, vectors, similarity))
