"""Every metric of one film."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from math import ceil, floor
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.evaluation import quality
from fw_core.evaluation.consistency import Group, alignment, consistency, shortfalls
from fw_core.evaluation.finders import Box, Finder
from fw_core.export.pages import inline
from fw_core.film.film import Film, KeyedShot
from fw_core.film.shot import Shot
from fw_core.media.pictures import Picture
from fw_core.progress import Progress, reported, silent
from fw_core.retrieval.clip import Clip
from fw_core.store.store import Store
from fw_core.vision.faults import Kind, gravity, in_words
from fw_core.vision.judge import Verdict, judge

METRICS = {
    "aesthetics": "Aesthetics, on MovieBench's scale",
    "aesthetics_usual": "Aesthetics, from 0 to 10",
    "inception_score": "Inception Score",
    "character_consistency": "Character consistency",
    "overall_consistency": "Overall consistency",
    "character_alignment": "Character text alignment",
    "overall_alignment": "Overall text alignment",
    "join_jump": "Jump at the worst join of a shot, over the motion around it",
    "colour_drift": "Colour drift along a shot, in dE76",
    "frozen_shots": "Frozen shots",
    "near_copies": "Shots with a near-copy of a reference",
}
MAX_SHORTFALL = 19.0  # a change of framing alone costs a shot up to about 17 points


@dataclass(frozen=True)
class Crop:
    """A character as they were found in one shot. `image` is a data URL for the report."""

    shot: int
    image: str
    embedding: Tensor


@dataclass
class ShotFacts:
    """What was measured of one shot. `image` and `embedding` are of its middle frame.

    `missing` are the characters whom its prompt names, but who were not found in it.
    """

    number: int
    scene: int
    prompt: str | None
    image: str
    embedding: Tensor
    verdict: Verdict
    missing: list[str] = field(default_factory=list)
    shortfall: float | None = None

    @property
    def stands_out(self) -> bool:
        """Whether it has a fault, has lost a character, or is far unlike the shots that it should match."""
        return bool(self.verdict.faults or self.missing) or (self.shortfall or 0) > MAX_SHORTFALL

    @property
    def why_weak(self) -> str:
        """The gravest of those reasons, in words."""
        if self.verdict.faults:
            return in_words(self.verdict.faults)
        if self.missing:
            return f"It does not seem to show {self.missing[0]}."
        return f"It is {self.shortfall or 0:.1f} points less like its scene, or its characters, than the others are."


@dataclass
class Evaluation:
    """All that was measured of a film. A metric that is None in `metrics` has its reason in `not_measured`."""

    title: str
    finder: str
    shots: list[ShotFacts]
    crops: dict[str, list[Crop]] = field(default_factory=dict)
    metrics: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(METRICS))
    not_measured: dict[str, str] = field(default_factory=dict)

    @property
    def weakest(self) -> ShotFacts | None:
        """The shot with the gravest fault, or else one that has lost a character or is far unlike the others."""

        def badness(shot: ShotFacts) -> tuple[tuple[bool, ...], int, float]:
            return gravity(shot.verdict.faults), len(shot.missing), shot.shortfall or 0

        return max((shot for shot in self.shots if shot.stands_out), key=badness, default=None)

    def record(self, name: str, value: float | None, otherwise: str = "") -> None:
        """Sets a metric. If its value is None, `otherwise` is the reason."""
        self.metrics[name] = value
        if value is None:
            self.not_measured[name] = otherwise


def _prompt_at(shot: Shot, frame: int) -> str | None:
    ends = accumulate(chunk.frames for chunk in shot.chunks)
    return next(chunk.prompt for chunk, end in zip(shot.chunks, ends, strict=True) if frame < end)


def _cropped(picture: Picture, box: Box) -> Picture:
    """The part of a picture in a box, which is at least one pixel."""
    height, width = picture.shape[:2]
    left = min(floor(box[0] * width), width - 1)
    top = min(floor(box[1] * height), height - 1)
    right = max(ceil(box[2] * width), left + 1)
    bottom = max(ceil(box[3] * height), top + 1)
    return picture[top:bottom, left:right]


@dataclass(frozen=True)
class Evaluator:
    """Measures films. `head` is the aesthetic model's file."""

    clip_encoder: Clip
    finder: Finder
    head: Path | None = None

    def _measure_shots(self, store: Store, film: Film, progress: Progress) -> Iterator[ShotFacts]:
        scene = 0
        for number, keyed in enumerate(reported(film.shots, len(film.shots), progress), 1):
            shot = keyed.shot
            if keyed.new_scene:
                scene += 1
            middle = next(store.frames(shot, shot.frames // 2))
            verdict = judge(store, shot)
            prompt = _prompt_at(shot, shot.frames // 2)
            yield ShotFacts(number, scene, prompt, inline(middle), self.clip_encoder.embed_pictures(middle), verdict)

    def _crops(self, store: Store, keyed: KeyedShot, number: int) -> Iterator[tuple[str, Crop | None]]:
        """Looks for each character in the middle of the first beat that names them. The crop is None if not found."""
        middles: dict[str, int] = {}
        for role in keyed.roles or ():
            if role.kind != "place":
                middles.setdefault(role.description, (role.start + role.stop) // 2)
        for frame in sorted(set(middles.values())):
            descriptions = [description for description, middle in middles.items() if middle == frame]
            picture = next(store.frames(keyed.shot, min(frame, keyed.shot.frames - 1)))
            for description, box in zip(descriptions, self.finder(store, picture, descriptions), strict=True):
                if box is None:
                    yield description, None
                else:
                    cropped = _cropped(picture, box)
                    yield description, Crop(number, inline(cropped), self.clip_encoder.embed_pictures(cropped))

    def _find_characters(self, store: Store, film: Film, result: Evaluation, progress: Progress) -> None:
        """Fills in the result's crops, and each shot's missing characters."""
        crops: dict[str, list[Crop]] = {}
        missing = []
        for number, keyed in enumerate(reported(film.shots, len(film.shots), progress), 1):
            for description, crop in self._crops(store, keyed, number):
                found = crops.setdefault(description, [])
                if crop:
                    found.append(crop)
                else:
                    missing.append((number, description))
        result.crops = {description: found for description, found in crops.items() if found}
        for number, description in missing:
            if description in result.crops:  # one found nowhere may be a place
                result.shots[number - 1].missing.append(description)

    def _measure_characters(self, store: Store, film: Film, result: Evaluation, progress: Progress) -> list[Group]:
        """Records both character metrics, and gives each character's crops as a group."""
        has_cast = any(keyed.roles for keyed in film.shots)
        reason = "No character was found." if has_cast else "The film has no cast. Name one in its script."
        try:
            self._find_characters(store, film, result, progress)
        except FilmWeaverError as error:
            reason = str(error)
        if not result.crops:
            result.record("character_alignment", None, reason)
            result.record("character_consistency", None, reason)
            return []
        groups = []
        texts = []
        for description, crops in result.crops.items():
            groups.append(Group([crop.shot for crop in crops], torch.cat([crop.embedding for crop in crops])))
            texts.append(self.clip_encoder.embed_text(description).expand(len(crops), -1))
        pictures = torch.cat([group.embeddings for group in groups])
        result.record("character_alignment", alignment(pictures, torch.cat(texts)))
        result.record("character_consistency", consistency(groups), "No character is in two shots.")
        return groups

    def _measure_scenes(self, result: Evaluation) -> list[Group]:
        """Records both overall metrics, and gives each scene's shots as a group."""
        groups = []
        for scene in sorted({shot.scene for shot in result.shots}):
            shots = [shot for shot in result.shots if shot.scene == scene]
            groups.append(Group([shot.number for shot in shots], torch.cat([shot.embedding for shot in shots])))
        result.record("overall_consistency", consistency(groups), "No scene has two shots.")
        pictures = [shot.embedding for shot in result.shots if shot.prompt]
        texts = [self.clip_encoder.embed_text(shot.prompt) for shot in result.shots if shot.prompt]
        aligned = alignment(torch.cat(pictures), torch.cat(texts)) if texts else None
        result.record("overall_alignment", aligned, "No shot has a prompt.")
        return groups

    def _measure_quality(self, store: Store, film: Film, result: Evaluation, progress: Progress) -> None:
        def frames() -> Iterator[Picture]:
            shots = [keyed.shot for keyed in film.shots]
            return reported(quality.sampled_frames(store, shots), quality.FRAMES * len(shots), progress)

        measures: dict[tuple[str, ...], Callable[[], tuple[float, ...]]] = {
            ("aesthetics", "aesthetics_usual"): lambda: quality.aesthetics(frames(), self.head),
            ("inception_score",): lambda: (quality.inception_score(frames()),),
        }
        for names, measure in measures.items():
            try:
                result.metrics |= zip(names, measure(), strict=True)
            except FilmWeaverError as error:
                result.not_measured |= dict.fromkeys(names, str(error))

    @torch.inference_mode()
    def evaluate(self, store: Store, film: Film, title: str = "", progress: Progress = silent) -> Evaluation:
        """Measures a film. A metric that cannot be taken is left out with its reason, and is no error."""
        if not film.shots:
            raise FilmWeaverError("The film has no shots, so there is nothing to measure.")
        shots = list(self._measure_shots(store, film, progress))
        result = Evaluation(title, self.finder.name, shots)
        scenes = self._measure_scenes(result)
        characters = self._measure_characters(store, film, result, progress)
        for number, gap in shortfalls([*scenes, *characters]).items():
            shots[number - 1].shortfall = gap

        jumps = [shot.verdict.jump for shot in shots if shot.verdict.jump is not None]
        copies = [shot.verdict.has(Kind.NEAR_COPY) for shot in shots if shot.verdict.nearest_reference is not None]
        result.record("join_jump", fmean(jumps) if jumps else None, "No shot has a known join.")
        result.record("colour_drift", fmean(shot.verdict.drift for shot in shots))
        result.record("frozen_shots", sum(shot.verdict.has(Kind.FROZEN) for shot in shots))
        result.record("near_copies", sum(copies) if copies else None, "No shot has a reference.")
        self._measure_quality(store, film, result, progress)
        return result
