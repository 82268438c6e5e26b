"""Filling the Shot Cache: which of a film's keyframes a prompt calls for. docs/retrieval.md explains the rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Reference, ShotCache
from fw_core.film.film import Keyframe
from fw_core.film.prompt import checked_prompt
from fw_core.progress import Progress, reported, silent
from fw_core.retrieval.clip import Clip
from fw_core.retrieval.queries import queries
from fw_core.store.digest import digest
from fw_core.store.store import Store

STRATEGIES = ("coverage", "top_k")
_NEUTRAL = "a photo"
_BATCH = 8  # for one picture, CLIP spends much of its time reading its weights
# Differences of cosine similarity, set on ViT-B/32, where a plain match stands about 0.08 above the other frames.
_UNRELATED = 0.03  # this far below the frame's score for the neutral text
# What earns a further slot, as (score above neutral, rise in the query's best match): a fair match that is new, or a
# strong one that is only a little better, as when two characters look alike.
FAIR_MATCH = 0.03
_EARNS_A_SLOT = ((FAIR_MATCH, 0.04), (0.06, 0.015))
_NEAR_EQUAL = 0.01
AS_GOOD = 0.025  # two views of one subject differ by up to this
_LOOKS_ALIKE = 0.85  # cosine between two frames


@dataclass(frozen=True)
class Pick:
    """`score` is the cosine similarity to `query`, the text that the keyframe was picked for."""

    keyframe: Keyframe
    score: float
    query: str


@dataclass(frozen=True)
class Retrieval:
    picks: tuple[Pick, ...]

    @property
    def cache(self) -> ShotCache:
        return ShotCache(retrieved=tuple(Reference.of(pick.keyframe) for pick in self.picks))


def top_k(scores: Tensor, k: int) -> list[tuple[int, int]]:
    """The paper's equation 2, on one query's scores [1, frames]. Gives (query, frame) pairs, best first."""
    return [(0, frame) for frame in scores[0].argsort(descending=True, stable=True)[:k].tolist()]


def coverage(
    scores: Tensor, neutral: Tensor, k: int, held: Sequence[int] = (), margin: float = _NEAR_EQUAL
) -> list[tuple[int, int]]:
    """Takes the frame that most raises the queries' best matches, for as long as one clearly does.

    `scores` are [queries, frames], the frames from earliest to latest, and `neutral` [frames] are for a text that
    says nothing. The first pick need only be not plainly unrelated, since a vague prompt such as "He smiles" still
    wants the film's look. A further one must be a real match, as must one beside the frames already `held`. The
    earliest frame within `margin` of the best wins. Gives (query, frame) pairs.
    """
    picks: list[tuple[int, int]] = []
    while len(picks) < k:
        taken = [*held, *(frame for _, frame in picks)]
        standing = scores[:, taken].amax(1) if taken else scores.median(1).values  # some texts score high on everything
        rises = scores - standing[:, None]
        bars = _EARNS_A_SLOT if taken else [(-_UNRELATED, -torch.inf)]
        earned = torch.stack([(scores - neutral > match) & (rises > rise) for match, rise in bars]).any(0)
        rises, eligible = rises.masked_fill(~earned, -torch.inf), earned.any(0)
        if not eligible.any():
            break
        # The norm lets one real match outweigh many chance ones.
        gains = rises.clamp(min=0).norm(dim=0).masked_fill(~eligible, -torch.inf)
        frame = int((gains >= gains.max() - margin).nonzero()[0])
        picks.append((int(rises[:, frame].argmax()), frame))
    return picks


def _other_views(
    picks: list[tuple[int, int]], scores: Tensor, pictures: Tensor, keyframes: Sequence[Keyframe]
) -> list[tuple[int, int]]:
    """Frames that show a pick's subject as well, from the pick's own shot so that they add no dependency."""
    views: dict[int, int] = {}
    for query, picked in picks:
        alike = (pictures @ pictures[picked] >= _LOOKS_ALIKE) & (scores[query] >= scores[query, picked] - AS_GOOD)
        for frame in alike.nonzero()[:, 0].tolist():
            if keyframes[frame].shot == keyframes[picked].shot:
                views.setdefault(frame, query)
    taken = {frame for _, frame in picks}
    return [(query, frame) for frame, query in views.items() if frame not in taken]


_IN_MEMORY: WeakKeyDictionary[Clip, dict[tuple[str, str], Tensor]] = WeakKeyDictionary()


class Embeddings:
    """CLIP's, [N, D]. Each picture and text is embedded once, then kept in the store, and in memory with its CLIP."""

    def __init__(self, store: Store, clip: Clip, progress: Progress = silent) -> None:
        self._store, self._clip, self._progress = store, clip, progress
        self._known = _IN_MEMORY.setdefault(clip, {})

    def _of(self, kind: str, items: Sequence[str], embed: Callable[[list[str]], Tensor]) -> Tensor:
        keys = {item: digest(kind, self._clip.identity, item) for item in items if (kind, item) not in self._known}
        for item, key in keys.items():
            if found := self._store.reuse(key):
                self._known[kind, item] = found["value"]
        new = [item for item in keys if (kind, item) not in self._known]
        batches = [new[start : start + _BATCH] for start in range(0, len(new), _BATCH)]
        for batch in reported(batches, len(batches), self._progress) if new else ():
            for item, embedding in zip(batch, embed(batch), strict=True):
                self._known[kind, item] = self._store.put(keys[item], {"value": embedding[None]})["value"]
        return torch.cat([self._known[kind, item] for item in items])

    def pictures(self, keyframes: Sequence[Keyframe]) -> Tensor:
        images = [keyframe.image for keyframe in keyframes]
        return self._of("picture", images, lambda batch: self._clip.embed_pictures(*map(self._store.image, batch)))

    def texts(self, texts: Sequence[str]) -> Tensor:
        return self._of("text", texts, lambda batch: torch.cat(list(map(self._clip.embed_text, batch))))

    def scores(self, texts: Sequence[str], pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Similarities [texts, pictures], and those [pictures] for a text that says nothing."""
        scores = self.texts([_NEUTRAL, *texts]) @ pictures.T
        return scores[1:], scores[0]


def distinct(keyframes: Sequence[Keyframe]) -> list[Keyframe]:
    """The first of each picture."""
    first: dict[str, Keyframe] = {}
    for keyframe in keyframes:
        first.setdefault(keyframe.image, keyframe)
    return list(first.values())


def retrieve(
    embeddings: Embeddings, keyframes: Sequence[Keyframe], prompt: str, k: int = 3, strategy: str = "coverage"
) -> Retrieval:
    """`keyframes` run from earliest to latest."""
    prompt, keyframes = checked_prompt(prompt), distinct(keyframes)
    if k < 1:
        raise FilmWeaverError(f"`k` is {k}. Set it to 1 or more.")
    if strategy not in STRATEGIES:
        raise FilmWeaverError(f"There is no strategy called {strategy}. Choose {' or '.join(STRATEGIES)}.")
    if not keyframes:
        return Retrieval(())
    asked, pictures = queries(prompt) if strategy == "coverage" else [prompt], embeddings.pictures(keyframes)
    scores, neutral = embeddings.scores(asked, pictures)
    if strategy == "top_k":
        pairs = top_k(scores, k)
    else:
        pairs = coverage(scores, neutral, k)
        pairs = [*pairs, *_other_views(pairs, scores, pictures, keyframes)][:k]
    return Retrieval(tuple(Pick(keyframes[frame], float(scores[query, frame]), asked[query]) for query, frame in pairs))
