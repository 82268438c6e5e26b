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
    """`image` is for a page's `src`."""

    shot: int
    image: str
    embedding: Tensor


@dataclass
class ShotFacts:
    """`missing` are the characters whom its prompt names, but who were not found in it."""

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
        return bool(self.verdict.faults or self.missing) or (self.shortfall or 0) > MAX_SHORTFALL

    @property
    def why_weak(self) -> str:
        if self.verdict.faults:
            return in_words(self.verdict.faults)
        if self.missing:
            return f"It does not seem to show {self.missing[0]}."
        return f"It is {self.shortfall or 0:.1f} points less like its scene, or its characters, than the others are."


@dataclass
class Evaluation:
    """A metric is in `metrics` as a number, or as None with its reason in `not_measured`."""

    title: str
    finder: str
    shots: list[ShotFacts]
    crops: dict[str, list[Crop]] = field(default_factory=dict)
    metrics: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(METRICS))
    not_measured: dict[str, str] = field(default_factory=dict)

    @property
    def weakest(self) -> ShotFacts | None:
        """The shot with the gravest fault, or else one that has lost a character or is far unlike its fellows."""
        odd = [shot for shot in self.shots if shot.stands_out]
        return max(odd, key=lambda s: (gravity(s.verdict.faults), len(s.missing), s.shortfall or 0), default=None)

    def record(self, name: str, value: float | None, otherwise: str = "") -> None:
        self.metrics[name] = value
        if value is None:
            self.not_measured[name] = otherwise


def _prompt_at(shot: Shot, frame: int) -> str | None:
    ends = accumulate(chunk.frames for chunk in shot.chunks)
    return next(chunk.prompt for chunk, end in zip(shot.chunks, ends, strict=True) if frame < end)


def _cropped(picture: Picture, box: Box) -> Picture:
    height, width = picture.shape[:2]
    left, top = min(floor(box[0] * width), width - 1), min(floor(box[1] * height), height - 1)
    return picture[top : max(ceil(box[3] * height), top + 1), left : max(ceil(box[2] * width), left + 1)]


@dataclass(frozen=True)
class Evaluator:
    """`head` is the aesthetic model's file."""

    clip: Clip
    finder: Finder
    head: Path | None = None

    def _shots(self, store: Store, film: Film, progress: Progress) -> Iterator[ShotFacts]:
        scene = 0
        for number, keyed in enumerate(reported(film.shots, len(film.shots), progress), 1):
            shot, scene = keyed.shot, scene + keyed.new_scene
            middle = next(store.frames(shot, shot.frames // 2))
            verdict = judge(store, shot)
            prompt = _prompt_at(shot, shot.frames // 2)
            yield ShotFacts(number, scene, prompt, inline(middle), self.clip.embed_pictures(middle), verdict)

    def _crops(self, store: Store, keyed: KeyedShot, number: int) -> Iterator[tuple[str, Crop | None]]:
        """Each character is looked for in the middle of the first beat that names them."""
        first = {role.description: role for role in reversed(keyed.roles or ())}
        for frame in sorted({(role.start + role.stop) // 2 for role in first.values()}):
            present = [text for text, role in first.items() if (role.start + role.stop) // 2 == frame][::-1]
            picture = next(store.frames(keyed.shot, min(frame, keyed.shot.frames - 1)))
            for text, box in zip(present, self.finder(store, picture, present), strict=True):
                crop = None if box is None else _cropped(picture, box)
                yield text, None if crop is None else Crop(number, inline(crop), self.clip.embed_pictures(crop))

    def _characters(self, store: Store, film: Film, result: Evaluation, progress: Progress) -> list[Group]:
        crops: dict[str, list[Crop]] = {}
        missing, reason = [], "No character was found." if any(keyed.roles for keyed in film.shots) else ""
        try:
            for number, keyed in enumerate(reported(film.shots, len(film.shots), progress), 1):
                for text, crop in self._crops(store, keyed, number):
                    crops.setdefault(text, []).extend([crop] if crop else [])
                    missing += [] if crop else [(number, text)]
        except FilmWeaverError as error:
            crops, reason = {}, str(error)
        result.crops = crops = {text: found for text, found in crops.items() if found}
        for number, text in missing:
            result.shots[number - 1].missing += [text] * (text in crops)  # one found nowhere may be a place
        groups = [Group([c.shot for c in found], torch.cat([c.embedding for c in found])) for found in crops.values()]
        texts = [self.clip.embed_text(text).expand(len(found), -1) for text, found in crops.items()]
        aligned = alignment(torch.cat([group.embeddings for group in groups]), torch.cat(texts)) if crops else None
        reason = reason or "The film has no cast. Name one in its script."
        result.record("character_alignment", aligned, reason)
        result.record(
            "character_consistency", consistency(groups), "No character is in two shots." if crops else reason
        )
        return groups

    def _quality(self, store: Store, film: Film, result: Evaluation, progress: Progress) -> None:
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
        if not film.shots:
            raise FilmWeaverError("The film has no shots, so there is nothing to measure.")
        shots = list(self._shots(store, film, progress))
        result = Evaluation(title, self.finder.name, shots)
        scenes = [[shot for shot in shots if shot.scene == scene] for scene in {shot.scene for shot in shots}]
        groups = [Group([s.number for s in scene], torch.cat([s.embedding for s in scene])) for scene in scenes]
        result.record("overall_consistency", consistency(groups), "No scene has two shots.")
        pairs = [(shot.embedding, self.clip.embed_text(shot.prompt)) for shot in shots if shot.prompt]
        aligned = alignment(*map(torch.cat, zip(*pairs, strict=True))) if pairs else None
        result.record("overall_alignment", aligned, "No shot has a prompt.")
        for number, gap in shortfalls([*groups, *self._characters(store, film, result, progress)]).items():
            shots[number - 1].shortfall = gap

        jumps = [shot.verdict.jump for shot in shots if shot.verdict.jump is not None]
        copies = [shot.verdict.has(Kind.NEAR_COPY) for shot in shots if shot.verdict.nearest_reference is not None]
        result.record("join_jump", fmean(jumps) if jumps else None, "No shot has a known join.")
        result.record("colour_drift", fmean(shot.verdict.drift for shot in shots))
        result.record("frozen_shots", sum(shot.verdict.has(Kind.FROZEN) for shot in shots))
        result.record("near_copies", sum(copies) if copies else None, "No shot has a reference.")
        self._quality(store, film, result, progress)
        return result
