"""Turning a detector's many boxes into the few figures of a picture, each with its face."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import dist

from fw_core.vision.boxes import Box

Detection = tuple[Box, float]  # with the detector's score, from 0 to 1
MAX_FIGURES = 6
_SAME_BOX = 0.5  # intersection over union
_INSIDE = 0.7  # the share of a box that lies in another
_FAR_LESS_SURE = 0.5  # as a ratio of scores


@dataclass(frozen=True)
class Figure:
    """A person, an animal or a thing. `face_score` is low for a face that is turned away or hidden."""

    box: Box
    score: float
    face: Box | None = None
    face_score: float = 0


def _without_repeats(detections: Sequence[Detection]) -> list[Detection]:
    kept: list[Detection] = []
    for box, score in detections:
        if box.area > 0 and all(box.overlap(other) < _SAME_BOX for other, _ in kept):
            kept.append((box, score))
    return kept


def _own_face(body: Box, faces: Sequence[Detection]) -> Detection | None:
    """Of the clear faces in a body's box, the nearest to where a head would be. Another may be a neighbour's."""
    inside = [(face, score) for face, score in faces if face.share_inside(body) >= _INSIDE]
    clear = [(face, score) for face, score in inside if score >= _FAR_LESS_SURE * inside[0][1]]
    head = body.centre[0], body.top + body.height / 4
    return min(clear, key=lambda face: dist(face[0].centre, head), default=None)


def _is_piece_of(box: Box, score: float, figure: Figure, is_named: bool) -> bool:
    """Whether a box is a second reading of a figure, such as its head, its coat, or it and the wall behind."""
    nested = max(box.share_inside(figure.box), figure.box.share_inside(box)) >= _INSIDE
    has_its_face = figure.face is not None and figure.face.share_inside(box) >= _INSIDE
    is_doubtful = score < _FAR_LESS_SURE * figure.score and not is_named
    return nested and (has_its_face or is_doubtful)


def figures(bodies: Sequence[Detection], faces: Sequence[Detection], named: Collection[Box] = ()) -> list[Figure]:
    """The distinct figures, no two with one face. Both lists, and the result, run from the surest.

    A box in `named` is the best for something that is sought. It is kept even inside a surer one, as it may be held.
    """
    unclaimed = _without_repeats(faces)
    found: list[Figure] = []
    for box, score in _without_repeats(bodies):
        if face := _own_face(box, unclaimed):
            unclaimed = [other for other in unclaimed if other[0].share_inside(face[0]) < _INSIDE]
            found.append(Figure(box, score, *face))
        elif not any(_is_piece_of(box, score, figure, box in named) for figure in found):
            found.append(Figure(box, score))
    return found[:MAX_FIGURES]
