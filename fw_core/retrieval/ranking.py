"""Filling the Shot Cache with the keyframes that a prompt calls for. docs/retrieval.md explains the rules.

Scores are cosine similarities, and every margin here is a difference between two. On ViT-B/32, where the margins were
set, a plain match stands about 0.08 above the other frames.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import ShotCache
from fw_core.film.prompt import checked_prompt
from fw_core.film.references import Keyframe, Reference
from fw_core.retrieval.embeddings import Embeddings
from fw_core.retrieval.language import is_english
from fw_core.retrieval.mentions import Mention, mentions
from fw_core.retrieval.queries import queries
from fw_core.retrieval.subjects import referents

STRATEGIES = ("coverage", "top_k")

# How far a frame scores above its score for the neutral text.
_UNRELATED = -0.03
_WEAK_MATCH = 0.0
FAIR_MATCH = 0.03
_CLEAR_MATCH = 0.05
# What earns a further slot, as (score above neutral, rise in the query's best match): a fair match that is new, or a
# strong one that is only a little better, as when two characters look alike.
_FURTHER_SLOT_BARS = ((FAIR_MATCH, 0.04), (0.06, 0.015))

_TIE = 0.01
AS_GOOD = 0.025  # two views of one subject differ by up to this
_RUNNER_UP = 0.04
NEAR_COPY = 0.9  # the cosine between two frames above which StoryMem keeps only one


@dataclass(frozen=True)
class Pick:
    """A chosen keyframe. `score` is its cosine similarity to `query`, the text that it was chosen for."""

    keyframe: Keyframe
    score: float
    query: str


@dataclass(frozen=True)
class Retrieval:
    """The picks, best first, and anything that the user should be told about them."""

    picks: tuple[Pick, ...]
    notice: str | None = None

    @property
    def cache(self) -> ShotCache:
        return ShotCache(retrieved=tuple(Reference.of(pick.keyframe) for pick in self.picks))


def top_k(scores: Tensor, k: int) -> list[int]:
    """The paper's equation 2: the k frames with the highest `scores` [frames], best first."""
    frames: list[int] = scores.argsort(descending=True, stable=True)[:k].tolist()
    return frames


def _earliest_best(scores: Tensor, margin: float) -> int:
    """The first frame within `margin` of the best. Later frames have drifted, and make retakes dearer."""
    return int((scores >= scores.max() - margin).nonzero()[0])


def coverage(
    scores: Tensor, neutral: Tensor, k: int, held: Sequence[int] = (), margin: float = _TIE
) -> list[tuple[int, int]]:
    """Takes the frame that most raises the queries' best matches, for as long as one clearly does.

    `scores` are [queries, frames], the frames from earliest to latest, and `neutral` [frames] are for the neutral text.
    The first pick need only be not plainly unrelated. A further one must be a real match, as must one beside the
    frames already `held`. The earliest frame within `margin` of the best wins. Gives (query, frame) pairs.
    """
    picks: list[tuple[int, int]] = []
    while len(picks) < k:
        taken = [*held, *(frame for _, frame in picks)]
        standing = scores[:, taken].amax(1) if taken else scores.median(1).values  # some texts score high on everything
        rises = scores - standing[:, None]
        bars = _FURTHER_SLOT_BARS if taken else [(_UNRELATED, -torch.inf)]
        earned = torch.stack([(scores - neutral > match) & (rises > rise) for match, rise in bars]).any(0)
        eligible = earned.any(0)
        if not eligible.any():
            break
        rises = rises.masked_fill(~earned, -torch.inf)
        # The norm lets one real match outweigh many chance ones.
        gains = rises.clamp(min=0).norm(dim=0).masked_fill(~eligible, -torch.inf)
        frame = _earliest_best(gains, margin)
        picks.append((int(rises[:, frame].argmax()), frame))
    return picks


def distinct(keyframes: Sequence[Keyframe]) -> list[Keyframe]:
    """The keyframes without any that repeats an earlier one's picture."""
    first: dict[str, Keyframe] = {}
    for keyframe in keyframes:
        first.setdefault(keyframe.image, keyframe)
    return list(first.values())


class _Search:
    """One prompt's search among keyframes. Each step adds to `picks`, which are by frame index, in order of need."""

    def __init__(self, embeddings: Embeddings, keyframes: Sequence[Keyframe], prompt: str) -> None:
        self._embeddings = embeddings
        self._keyframes = keyframes
        self._prompt = prompt
        self._pictures = embeddings.pictures(keyframes)
        self.picks: dict[int, Pick] = {}

    def _scores(self, text: str) -> Tensor:
        return self._pictures @ self._embeddings.texts([text])[0]

    def _add(self, frame: int, query: str, scores: Tensor) -> None:
        self.picks[frame] = Pick(self._keyframes[frame], float(scores[frame]), query)

    def _picked_shots(self) -> set[int]:
        return {pick.keyframe.shot for pick in self.picks.values() if pick.keyframe.shot}

    def add_top_k(self, k: int) -> None:
        scores = self._scores(self._prompt)
        for frame in top_k(scores, k):
            self._add(frame, self._prompt, scores)

    def add_subjects(self, phrases: Sequence[Mention], prompts: Mapping[int, str]) -> None:
        """Adds a frame of each earlier subject whom the phrases name, from the shots that were about them."""
        guesses = [
            (rank, phrase, subject) for phrase in phrases for rank, subject in enumerate(referents(phrase, prompts))
        ]
        for _, phrase, subject in sorted(guesses, key=lambda guess: (guess[0], not guess[1].leads)):
            shown_in = subject.best_shots if phrase.leads else subject.shots
            candidates = torch.tensor([keyframe.shot in subject.best_shots for keyframe in self._keyframes])
            if candidates.any() and shown_in.isdisjoint(self._picked_shots()):
                scores = self._scores(subject.description)
                # The prompt has an equal say, so that a close-up draws on a close-up.
                fit = (scores + self._scores(self._prompt)) / 2
                frame = _earliest_best(fit.masked_fill(~candidates, -torch.inf), _TIE)
                self._add(frame, subject.description, scores)

    def matches(self, bars: Sequence[float]) -> bool:
        """Whether any frame scores above neutral by its own bar, for some part of the prompt."""
        scores, neutral = self._embeddings.scores(queries(self._prompt), self._pictures)
        return bool((scores - neutral > torch.tensor(bars)).any())

    def add_coverage(self, k: int) -> None:
        """Adds frames for the parts of the prompt that no pick shows yet."""
        parts = queries(self._prompt)
        scores, neutral = self._embeddings.scores(parts, self._pictures)
        for part, frame in coverage(scores, neutral, k - len(self.picks), list(self.picks)):
            self._add(frame, parts[part], scores[part])

    def add_runners_up(self, k: int) -> None:
        """Adds the frames of `top_k` that come close to the best and are no copies of a pick."""
        scores = self._scores(self._prompt)
        for frame in top_k(scores, k):
            if scores[frame] >= scores.max() - _RUNNER_UP and not self._is_copy(frame):
                self._add(frame, self._prompt, scores)

    def _is_copy(self, frame: int) -> bool:
        if self._keyframes[frame].shot in self._picked_shots():
            return True
        return any(self._pictures[frame] @ self._pictures[picked] > NEAR_COPY for picked in self.picks)


def _bars(keyframes: Sequence[Keyframe], opening: Mention | None, prompts: Mapping[int, str]) -> list[float]:
    """How well each frame must match a prompt that names no earlier subject, for that to get any keyframe."""
    if opening and not opening.name:  # "He smiles" can only be about someone who has been seen
        return [_UNRELATED] * len(keyframes)
    without_prompt = _WEAK_MATCH if opening and opening.definite else FAIR_MATCH
    return [_CLEAR_MATCH if keyframe.shot in prompts else without_prompt for keyframe in keyframes]


def _by_coverage(
    embeddings: Embeddings, keyframes: Sequence[Keyframe], prompt: str, k: int, prompts: Mapping[int, str]
) -> tuple[Pick, ...]:
    phrases = mentions(prompt) if is_english(prompt) else ()
    comparable = {shot: text for shot, text in prompts.items() if is_english(text)} if phrases else {}
    opening = phrases[0] if phrases else None
    search = _Search(embeddings, keyframes, prompt)
    search.add_subjects(phrases, comparable)
    if not search.picks and not search.matches(_bars(keyframes, opening, comparable)):
        return ()
    search.add_coverage(k)
    # With only "the leader" to go by, CLIP's first choice is often the wrong person.
    if opening is None or (opening.definite and not referents(opening, comparable)):
        search.add_runners_up(k)
    return tuple(search.picks.values())[:k]


def retrieve(
    embeddings: Embeddings,
    keyframes: Sequence[Keyframe],
    prompt: str,
    k: int = 3,
    strategy: str = "coverage",
    prompts: Mapping[int, str] | None = None,
) -> Retrieval:
    """Picks up to `k` of the `keyframes`, which run from earliest to latest.

    `prompts` are those of the keyframes' shots, as `subjects.shot_prompts` gives them. Without them, only the pictures
    say who is in a shot.
    """
    prompt = checked_prompt(prompt)
    if k < 1:
        raise FilmWeaverError(f"`k` is {k}. Set it to 1 or more.")
    if strategy not in STRATEGIES:
        raise FilmWeaverError(f"There is no strategy called {strategy}. Choose {' or '.join(STRATEGIES)}.")
    if not keyframes:
        return Retrieval(())
    notice = embeddings.language_notice(prompt)
    if strategy == "top_k":
        search = _Search(embeddings, distinct(keyframes), prompt)
        search.add_top_k(k)
        return Retrieval(tuple(search.picks.values()), notice)
    if not embeddings.can_read(prompt):
        return Retrieval((), notice)
    return Retrieval(_by_coverage(embeddings, distinct(keyframes), prompt, k, prompts or {}), notice)
