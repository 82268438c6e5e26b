"""Where the members of a cast appear in a film, and the best picture of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, takewhile
from pathlib import Path

from fw_core.film.cast import Subject
from fw_core.film.film import Film
from fw_core.film.references import Keyframe, Reference
from fw_core.media.masks import plain_ground
from fw_core.progress import Progress, silent
from fw_core.retrieval.clip import Clip
from fw_core.retrieval.embeddings import Embeddings
from fw_core.retrieval.ranking import AS_GOOD, FAIR_MATCH
from fw_core.store.store import Store
from fw_core.vision.subjects import SubjectFinder

_MAX_AUDITIONS = 3  # a member's reference is settled within the first so many shots that name them


@dataclass(frozen=True)
class Eyes:
    """The models that look at a store's pictures. Each is loaded when it is first needed."""

    store: Store
    load_clip: Callable[[], Clip]
    finder_folder: Path | None = None
    progress: Progress = silent

    @cached_property
    def embeddings(self) -> Embeddings:
        return Embeddings(self.store, self.load_clip(), self.progress)

    @cached_property
    def finder(self) -> SubjectFinder:
        return SubjectFinder(self.store, self.finder_folder, self.progress)


class Appearances:
    """Looks for the `cast` among some `keyframes` of a film."""

    def __init__(self, eyes: Eyes, film: Film, keyframes: Sequence[Keyframe], cast: Sequence[Subject]) -> None:
        self._eyes = eyes
        self._film = film
        self._keyframes = keyframes
        self._cast = cast

    def _described_in(self, keyframe: Keyframe) -> set[str] | None:
        """The descriptions of whoever is in a keyframe, or None if neither a script nor its prompts say."""
        keyed = self._film.shot(keyframe.shot or 0)
        if keyed.roles is not None:
            return {role.description for role in keyed.roles if role.start <= (keyframe.frame or 0) < role.stop}
        prompts = {chunk.prompt for chunk in keyed.shot.chunks if chunk.prompt}
        return {one.description for one in self._cast if any(one.description in text for text in prompts)} or None

    def names(self, keyframe: Keyframe, subject: Subject) -> bool:
        """Whether the keyframe's prompt says that the subject is in it."""
        return subject.description in (self._described_in(keyframe) or ())

    def without_outsiders(self, keyframes: list[Keyframe], present: Sequence[Subject]) -> list[Keyframe]:
        """The keyframes that show no other member, or all if there are none. Models copy whoever they are shown."""
        wanted = {subject.description for subject in present}
        return [keyframe for keyframe in keyframes if (self._described_in(keyframe) or set()) <= wanted] or keyframes

    def good_frames(self, subject: Subject, present: Sequence[Subject], only_named: bool) -> list[Keyframe]:
        """The whole keyframes that show a subject about as well as any does, by CLIP, earliest first."""
        named = {keyframe for keyframe in self._keyframes if self.names(keyframe, subject)}
        possible = [
            keyframe
            for keyframe in self._keyframes
            if keyframe in named or (not only_named and self._described_in(keyframe) is None)
        ]
        if not possible:
            return []
        embeddings = self._eyes.embeddings
        if not embeddings.can_read(subject.description):
            return self.without_outsiders([keyframe for keyframe in possible if keyframe in named], present)
        scores, neutral = embeddings.scores([subject.description], embeddings.pictures(possible))
        score = dict(zip(possible, scores[0].tolist(), strict=True))
        matches = (scores[0] - neutral > FAIR_MATCH).tolist()
        found = [keyframe for keyframe, match in zip(possible, matches, strict=True) if match or keyframe in named]
        found = self.without_outsiders(found, present)
        best = max((score[keyframe] for keyframe in found), default=0)
        return [keyframe for keyframe in found if score[keyframe] >= best - AS_GOOD]

    def _view_among(self, subject: Subject, keyframes: Sequence[Keyframe]) -> tuple[Reference | None, bool]:
        """The subject's best view in these keyframes, and whether it is clear enough to settle for."""
        described = [self._described_in(keyframe) for keyframe in keyframes]
        others = [one for one in self._cast if any(who is None or one.description in who for who in described)]
        view = self._eyes.finder.best_view(subject, others, [keyframe.image for keyframe in keyframes])
        if view is None:
            return None, False
        keyframe = next(keyframe for keyframe in keyframes if keyframe.image == view.image)
        return Reference.of(keyframe, subject, view.mask), view.is_clear

    def best_view(self, subject: Subject) -> Reference | None:
        """The subject's one reference, with their mask.

        Earlier footage is searched first, then each shot that names them until one has a clear view.
        No later shot changes it.
        """
        before_named = takewhile(lambda keyframe: not self.names(keyframe, subject), self._keyframes)
        footage = [keyframe for keyframe in before_named if self._described_in(keyframe) is None]
        named = (keyframe for keyframe in self._keyframes if self.names(keyframe, subject))
        auditions = [list(frames) for _, frames in groupby(named, key=lambda keyframe: keyframe.shot)]
        reference, is_clear = self._view_among(subject, footage) if footage else (None, False)
        seen: list[Keyframe] = [frame for frame in footage if reference and frame.image == reference.image]
        for frames in auditions[:_MAX_AUDITIONS]:
            if is_clear:
                break
            seen += frames
            reference, is_clear = self._view_among(subject, seen)
        return reference

    def mask_in_portrait(self, subject: Subject, image: str) -> str | None:
        """A mask for a member's own picture. One on a plain ground, such as a turnaround sheet, is used whole."""
        if plain_ground(self._eyes.store.image(image)):
            return None
        return self._eyes.finder.mask_of(subject, image)
