"""Filling the Shot Cache: which of a film's keyframes a prompt calls for. docs/retrieval.md explains the rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from fw_core.caches import ShotCache
from fw_core.clip import Clip
from fw_core.digest import digest
from fw_core.errors import FilmWeaverError
from fw_core.film import Keyframe
from fw_core.progress import Progress, reported, silent
from fw_core.queries import queries
from fw_core.render import checked_prompt
from fw_core.store import Store

STRATEGIES = ("coverage", "top_k")
_NEUTRAL = "a photo"
# Differences of cosine similarity, set on ViT-B/32, where a plain match stands about 0.08 above the other frames.
_UNRELATED = 0.03  # this far below the frame's score for the neutral text
# What earns a further slot, as (score above neutral, rise in the query's best match): a fair match that is new, or a
# strong one that is only a little better, as when two characters look alike.
_EARNS_A_SLOT = ((0.03, 0.04), (0.06, 0.015))
_NEAR_EQUAL = 0.01
_OTHER_VIEW = 0.025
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
        return ShotCache(retrieved=tuple(pick.keyframe for pick in self.picks))


def top_k(scores: Tensor, k: int) -> list[tuple[int, int]]:
    """The paper's equation 2, on one query's scores [1, frames]. Gives (query, frame) pairs, best first."""
    return [(0, frame) for frame in scores[0].argsort(descending=True, stable=True)[:k].tolist()]


def coverage(scores: Tensor, neutral: Tensor, k: int) -> list[tuple[int, int]]:
    """Takes the frame that most raises the queries' best matches, for as long as one clearly does.

    `scores` are [queries, frames], the frames from earliest to latest, and `neutral` [frames] are for a text that
    says nothing. The first pick need only be not plainly unrelated, since a vague prompt such as "He smiles" still
    wants the film's look. A further one must be a real match. Gives (query, frame) pairs.
    """
    picks: list[tuple[int, int]] = []
    standing = scores.median(1).values  # some texts score high on everything
    while len(picks) < k:
        rises = scores - standing[:, None]
        bars = _EARNS_A_SLOT if picks else [(-_UNRELATED, -torch.inf)]
        earned = torch.stack([(scores - neutral > match) & (rises > rise) for match, rise in bars]).any(0)
        rises, eligible = rises.masked_fill(~earned, -torch.inf), earned.any(0)
        if not eligible.any():
            break
        # The norm lets one real match outweigh many chance ones.
        gains = rises.clamp(min=0).norm(dim=0).masked_fill(~eligible, -torch.inf)
        frame = int((gains >= gains.max() - _NEAR_EQUAL).nonzero()[0])
        picks.append((int(rises[:, frame].argmax()), frame))
        standing = scores[:, [frame for _, frame in picks]].amax(1)
    return picks


def _other_views(
    picks: list[tuple[int, int]], scores: Tensor, pictures: Tensor, keyframes: Sequence[Keyframe]
) -> list[tuple[int, int]]:
    """Frames that show a pick's subject as well, from the pick's own shot so that they add no dependency."""
    views: dict[int, int] = {}
    for query, picked in picks:
        alike = (pictures @ pictures[picked] >= _LOOKS_ALIKE) & (scores[query] >= scores[query, picked] - _OTHER_VIEW)
        for frame in alike.nonzero()[:, 0].tolist():
            if keyframes[frame].shot == keyframes[picked].shot:
                views.setdefault(frame, query)
    taken = {frame for _, frame in picks}
    return [(query, frame) for frame, query in views.items() if frame not in taken]


def retrieve(
    store: Store,
    clip: Clip,
    keyframes: Sequence[Keyframe],
    prompt: str,
    k: int = 3,
    strategy: str = "coverage",
    progress: Progress = silent,
) -> Retrieval:
    """`keyframes` run from earliest to latest. Each picture and text is embedded once, then kept in the store."""
    prompt = checked_prompt(prompt)
    if k < 1:
        raise FilmWeaverError(f"`k` is {k}. Set it to 1 or more.")
    if strategy not in STRATEGIES:
        raise FilmWeaverError(f"There is no strategy called {strategy}. Choose {' or '.join(STRATEGIES)}.")
    earliest: dict[str, Keyframe] = {}
    for keyframe in keyframes:
        earliest.setdefault(keyframe.image, keyframe)
    keyframes = list(earliest.values())
    if not keyframes:
        return Retrieval(())

    def embed_picture(image: str) -> Tensor:
        return clip.embed_picture(store.image(image))

    asked = queries(prompt) if strategy == "coverage" else [prompt]
    jobs: list[tuple[str, str, Callable[[str], Tensor]]]
    jobs = [("picture", keyframe.image, embed_picture) for keyframe in keyframes]
    jobs += [("text", text, clip.embed_text) for text in (_NEUTRAL, *asked)]
    embeddings = [
        store.tensor_or(digest(kind, clip.identity, what), partial(embed, what))
        for kind, what, embed in reported(jobs, len(jobs), progress)
    ]
    pictures, neutral, texts = torch.cat(embeddings).split([len(keyframes), 1, len(asked)])
    scores = texts @ pictures.T
    if strategy == "top_k":
        pairs = top_k(scores, k)
    else:
        pairs = coverage(scores, pictures @ neutral[0], k)
        pairs = [*pairs, *_other_views(pairs, scores, pictures, keyframes)][:k]
    return Retrieval(tuple(Pick(keyframes[frame], float(scores[query, frame]), asked[query]) for query, frame in pairs))
