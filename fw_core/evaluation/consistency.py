"""The paper's consistency and text alignment, from CLIP embeddings of length 1, and the shot that fits worst."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor


@dataclass(frozen=True)
class Group:
    """Pictures that should be alike, each from another shot: a scene's keyframes, or one character's crops in it."""

    shots: Sequence[int]
    embeddings: Tensor

    @property
    def to_others(self) -> Tensor:
        """Each one's mean similarity to the rest."""
        similarities = (self.embeddings @ self.embeddings.T).fill_diagonal_(0)
        return similarities.sum(1) / (len(self.shots) - 1)


def _with_pairs(groups: Sequence[Group]) -> list[Group]:
    return [group for group in groups if len(group.shots) > 1]


def consistency(groups: Sequence[Group]) -> float | None:
    """The mean over groups of their mean pairwise similarity, out of 100."""
    means = [float(group.to_others.mean()) for group in _with_pairs(groups)]
    return 100 * fmean(means) if means else None


def alignment(pictures: Tensor, texts: Tensor) -> float:
    """The mean similarity between each picture's embedding and its text's, out of 100."""
    return 100 * float(torch.linalg.vecdot(pictures, texts).mean())


def shortfalls(groups: Sequence[Group]) -> dict[int, float]:
    """How much less like the rest of a group each shot is than they are like each other, at worst, out of 100.

    Of two pictures neither is the odd one, so a group of two counts for nothing.
    """
    worst: dict[int, float] = {}
    for group in _with_pairs(groups):
        count = len(group.shots)
        # The group's mean includes the shot's own pairs, which would hide more of the gap in a smaller group.
        gaps = 100 * (group.to_others.mean() - group.to_others) * count / max(count - 2, 1)
        for shot, gap in zip(group.shots, gaps.tolist(), strict=True):
            worst[shot] = max(worst.get(shot, gap), gap)
    return worst
