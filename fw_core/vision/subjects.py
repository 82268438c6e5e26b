"""Finding a cast member in stored pictures. docs/finding-the-cast.md explains the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from pydantic import TypeAdapter
from torch import Tensor

from fw_core.film.cast import Subject
from fw_core.progress import Progress, reported, silent
from fw_core.store.digest import digest
from fw_core.store.store import Store
from fw_core.vision.boxes import WHOLE, Box
from fw_core.vision.clarity import clarity
from fw_core.vision.detector import DETECTOR, Detector
from fw_core.vision.figures import Figure, figures
from fw_core.vision.identities import assigned, crops_of_first
from fw_core.vision.masks import box_mask, checked_mask
from fw_core.vision.matcher import MATCHER, Matcher
from fw_core.vision.nouns import head_noun
from fw_core.vision.segmenter import Segmenter

VERSION = 1  # of the rules; raise it when they change, since their answers are stored
MAX_PICTURES = 12  # the most that go through the detector for one subject
_ANY_CHARACTER = ("a person", "an animal")
_MIN_BODY_SCORE = 0.05
_MIN_FACE_SCORE = 0.1
_MIN_NOSE_SCORE = 0.02
_PLACE_ALLOWANCE = 3.0  # in the matcher's log odds, which the people in a frame lower for its setting
_CLARITY_WEIGHT = 2.0  # in the matcher's log odds
_CLEAR_FACE = 0.15  # of the picture's height, as in a medium shot
_CLEAR_PROP = 0.05  # of the picture
_MAX_TRIES = 3  # the views that are outlined before the best one is cropped
_NEARLY_AS_GOOD = 3.5  # the merit that is given up, at most, for a view with a clean mask


@dataclass(frozen=True)
class View:
    """The keys of a stored picture and of the subject's mask in it. With no mask, the whole picture is the reference.

    `is_crop` says that no outline passed the check, so the mask is the subject's box.
    `is_clear` says that there is no need to look for a better one.
    """

    image: str
    mask: str | None = None
    is_crop: bool = False
    is_clear: bool = False


_RECORD: TypeAdapter[View | None] = TypeAdapter(View | None)


@dataclass(frozen=True)
class _Sighting:
    """A figure in a picture, and the faces of the others there."""

    image: str
    figure: Figure
    other_faces: tuple[Box, ...] = ()


def _is_large(subject: Subject, figure: Figure) -> bool:
    if subject.kind == "character":
        return figure.face is not None and figure.face.bottom - figure.face.top >= _CLEAR_FACE
    return figure.box.area >= _CLEAR_PROP


def _whole(image: str) -> _Sighting:
    return _Sighting(image, Figure(WHOLE, 0))


class SubjectFinder:
    """A model is downloaded and loaded only when the store lacks an answer, and is let go with the finder.

    A folder in `models_folder` that has a model's name is used in place of its download.
    """

    def __init__(self, store: Store, models_folder: Path | None = None, progress: Progress = silent) -> None:
        self.store = store
        self._progress = progress
        self._models_folder = models_folder
        self._detector = Detector(store, models_folder)
        self._matcher = Matcher(store, models_folder)
        self._segmenter = Segmenter(store, models_folder)

    def fetch_models(self) -> None:
        """Downloads any model that is missing, and loads none."""
        for files in (DETECTOR, MATCHER, self._segmenter.files):
            files.located(self._models_folder)

    def best_view(self, subject: Subject, others: Sequence[Subject], images: Sequence[str]) -> View | None:
        """The best reference for a subject among the pictures, or None if it is in none of them.

        `others` are the members who may be there too. The subject is not given a figure that is one of theirs.
        """
        rivals = {other.description for other in others if other.kind == subject.kind} - {subject.description}
        cast = [subject, *(Subject(description, subject.kind) for description in sorted(rivals))]
        distinct = list(dict.fromkeys(images))
        key = digest("best view", VERSION, [(member.description, member.kind) for member in cast], distinct)
        if (record := self.store.reuse(key)) is not None:
            view = _from_record(record["value"])
            if view is None or view.mask is None or self.store.has("images", view.mask):
                return view
        view = self._first_clean(subject, self._ranked(cast, distinct)) if distinct else None
        self.store.put(key, {"value": _as_record(view)})
        return view

    def mask_of(self, subject: Subject, image: str) -> str | None:
        """The key of a subject's mask in a picture that is known to be of it, or None to use the picture whole."""
        sightings = [] if subject.kind == "place" else self._sightings([subject], image)
        if len(sightings) > 1:
            fits = self._matcher.fits(self._embeddings(sightings), [subject.description])[:, 0]
            sightings = [sightings[int(self._merits(sightings, fits).argmax())]]
        view = self._first_clean(subject, sightings)
        return None if view is None else view.mask

    def boxes(self, subjects: Sequence[Subject], image: str) -> list[Box | None]:
        """Where each subject is in one picture. No two get the same figure."""
        sightings = self._sightings(subjects, image) if subjects else []
        if not sightings:
            return [None] * len(subjects)
        fits = self._matcher.fits(self._embeddings(sightings), [subject.description for subject in subjects])
        return [None if index is None else sightings[index].figure.box for index in assigned(fits)]

    def _sightings(self, cast: Sequence[Subject], image: str) -> list[_Sighting]:
        names = [head_noun(member.description) for member in cast]
        named = [box for name in names for box, _ in self._detector.detect(image, [name], _MIN_BODY_SCORE)[:1]]
        faces = []
        if any(member.kind == "character" for member in cast):
            names += _ANY_CHARACTER
            faces = self._detector.detect(image, ["a face"], _MIN_FACE_SCORE)
        found = figures(self._detector.detect(image, names, _MIN_BODY_SCORE), faces, named)
        return [
            _Sighting(image, figure, tuple(other.face for other in found if other.face and other is not figure))
            for figure in found
        ]

    def _embeddings(self, sightings: Sequence[_Sighting]) -> Tensor:
        steps = reported(sightings, len(sightings), self._progress)
        return torch.stack([self._matcher.embedding(sighting.image, sighting.figure.box) for sighting in steps])

    def _clarity(self, sighting: _Sighting) -> float:
        noses = self._detector.detect(sighting.image, ["a nose"], _MIN_NOSE_SCORE) if sighting.figure.face else []
        return clarity(self.store.image(sighting.image), sighting.figure, [nose for nose, _ in noses])

    def _merits(self, sightings: Sequence[_Sighting], fits: Tensor) -> Tensor:
        """Once a description is sure to fit, a better fit adds little, and the clearer view wins."""
        return F.logsigmoid(fits) + _CLARITY_WEIGHT * torch.tensor(list(map(self._clarity, sightings)))

    def _shortlist(self, subject: Subject, images: Sequence[str]) -> Sequence[str]:
        """The pictures that fit the description best as a whole, in their order."""
        if len(images) <= MAX_PICTURES:
            return images
        fits = self._matcher.fits(self._embeddings(list(map(_whole, images))), [subject.description])[:, 0]
        return [images[index] for index in sorted(fits.argsort(descending=True, stable=True)[:MAX_PICTURES].tolist())]

    def _ranked(self, cast: Sequence[Subject], images: Sequence[str]) -> list[_Sighting]:
        """The best sightings of the first of the cast. A picture where nothing is detected is a last resort."""
        if cast[0].kind == "place":
            return self._best_of_first(cast, list(map(_whole, images)))
        images = self._shortlist(cast[0], images)
        found = {image: self._sightings(cast, image) for image in reported(images, len(images), self._progress)}
        best = self._best_of_first(cast, [sighting for sightings in found.values() for sighting in sightings])
        return best or self._best_of_first(cast, [_whole(image) for image in images if not found[image]])

    def _best_of_first(self, cast: Sequence[Subject], sightings: Sequence[_Sighting]) -> list[_Sighting]:
        if not sightings:
            return []
        embeddings = self._embeddings(sightings)
        fits = self._matcher.fits(embeddings, [member.description for member in cast])
        if cast[0].kind == "place":
            fits += _PLACE_ALLOWANCE
        indices = crops_of_first(fits, embeddings, [sighting.image for sighting in sightings])
        own = [sightings[index] for index in indices]
        merits, order = self._merits(own, fits[indices, 0]).sort(descending=True, stable=True)
        return [own[index] for index in order[merits >= merits[:1] - _NEARLY_AS_GOOD][:_MAX_TRIES]]

    def _first_clean(self, subject: Subject, sightings: Sequence[_Sighting]) -> View | None:
        """The first sighting whose outline passes the check, or else the very first, cropped."""
        if not sightings:
            return None
        best = sightings[0]
        if best == _whole(best.image):
            return View(best.image, is_clear=subject.kind == "place")
        for sighting in reported(sightings, len(sightings), self._progress):
            logits = self._segmenter.logits(sighting.image, sighting.figure).numpy()
            shape = self.store.image(sighting.image).shape
            if (mask := checked_mask(logits, sighting.figure, sighting.other_faces, shape)) is not None:
                return View(sighting.image, self.store.put_image(mask), is_clear=_is_large(subject, sighting.figure))
        crop = box_mask(best.figure.box, self.store.image(best.image).shape)
        return View(best.image, self.store.put_image(crop), is_crop=True)


def _as_record(view: View | None) -> Tensor:
    """A view as the bytes of its JSON, since the store keeps tensors."""
    return torch.tensor(list(_RECORD.dump_json(view)), dtype=torch.uint8)


def _from_record(record: Tensor) -> View | None:
    return _RECORD.validate_json(record.numpy().tobytes())
