"""Deciding which crops show whom, so that two members never get the same person."""

import torch
from torch import Tensor

MIN_FIT = -7.0  # the matcher's log odds, below which a crop is not of that description
_SAME_VIEW = 0.93  # the cosine between two crops of one subject, framed alike
_OTHER_VIEW = 0.75  # and between two that are framed differently
_AS_WELL = 2.0  # a difference of log odds that a change of view alone can make


def assigned(fits: Tensor) -> list[int | None]:
    """For each column of `fits` [crops, descriptions], a crop of its own or None, with the best total fit."""
    from scipy.optimize import linear_sum_assignment

    gains = (fits - MIN_FIT).clamp(min=0)
    rows, columns = linear_sum_assignment(gains.numpy(), maximize=True)
    chosen = {int(column): int(row) for row, column in zip(rows, columns, strict=True) if gains[row, column] > 0}
    return [chosen.get(column) for column in range(fits.shape[1])]


def _groups(embeddings: Tensor, images: list[str]) -> list[list[int]]:
    """The crops, gathered into repeats of one view. Two crops of one picture are two subjects, however alike."""
    similarities = embeddings @ embeddings.T
    groups: list[list[int]] = []
    for crop, image in enumerate(images):
        free = [group for group in groups if all(images[other] != image for other in group)]
        nearest = max(free, key=lambda group: float(similarities[crop, group].mean()), default=None)
        if nearest is not None and similarities[crop, nearest].mean() >= _SAME_VIEW:
            nearest.append(crop)
        else:
            groups.append([crop])
    return groups


def crops_of_first(fits: Tensor, embeddings: Tensor, images: list[str]) -> list[int]:
    """The crops that show whoever the first description is of, in order.

    `fits` are [crops, descriptions], `embeddings` [crops, D], and `images` names the picture of each crop. Every
    description is first given one group of crops. A group that is left over joins the first description's if it fits
    that one best, and either looks like its group or fits about as well.
    """
    groups = _groups(embeddings, images)
    group_fits = torch.stack([fits[group].amax(0) for group in groups])
    own, *taken = assigned(group_fits)
    if own is None:
        return []
    crops = list(groups[own])
    own_images = {images[crop] for crop in crops}
    for index, group in enumerate(groups):
        if index == own or index in taken or any(images[crop] in own_images for crop in group):
            continue
        fits_best = group_fits[index].argmax() == 0 and group_fits[index, 0] > MIN_FIT
        fits_as_well = group_fits[index, 0] >= group_fits[own, 0] - _AS_WELL
        looks_alike = (embeddings[group] @ embeddings[groups[own]].T).max() >= _OTHER_VIEW
        if fits_best and (fits_as_well or looks_alike):
            crops += group
    return sorted(crops)
