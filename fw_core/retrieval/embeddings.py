"""CLIP's embeddings of a store's pictures and of texts, each made once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from fw_core.film.references import Keyframe
from fw_core.progress import Progress, reported, silent
from fw_core.retrieval.clip import MULTILINGUAL_CLIP, Clip
from fw_core.retrieval.language import is_english
from fw_core.store.digest import digest
from fw_core.store.store import Store

_NEUTRAL_TEXT = "a photo"
_BATCH_SIZE = 8  # for one picture, CLIP spends much of its time reading its weights
_RUN_END = "02"  # one image key in 128 sorts below this
_MIN_RUN = 16
_CANNOT_READ = (
    "The prompt is not in English, which is all that this CLIP model reads, so keyframes cannot be matched to it. "
    f"Write it in English, or choose the CLIP model {MULTILINGUAL_CLIP}."
)
_PICTURES_ONLY = (
    "The prompt is not in English, so it was matched to the pictures alone and not to earlier prompts. Check that its "
    "keyframes show the right people."
)


@dataclass
class _Memory:
    """One model's embeddings by kind and item, and the runs that are known to be stored, each with its store's id."""

    known: dict[tuple[str, str], Tensor] = field(default_factory=dict)
    runs: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)


def _runs(images: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Runs of images, less a few at the end. A key's own digits end a run, so an edit to a film changes few runs."""
    start = 0
    for stop, image in enumerate(images, 1):
        if image < _RUN_END and stop - start >= _MIN_RUN:
            yield tuple(images[start:stop])
            start = stop


_IN_MEMORY: WeakKeyDictionary[Clip, _Memory] = WeakKeyDictionary()


class Embeddings:
    """CLIP's embeddings [N, D] of pictures and texts. Each is made once, then kept in the store and in memory."""

    def __init__(self, store: Store, clip: Clip, progress: Progress = silent) -> None:
        self._store = store
        self._clip = clip
        self._progress = progress
        memory = _IN_MEMORY.setdefault(clip, _Memory())
        self._known = memory.known
        self._stored_runs = memory.runs

    def _cached(self, kind: str, items: Sequence[str], embed: Callable[[Sequence[str]], Tensor]) -> Tensor:
        keys = {item: digest(kind, self._clip.identity, item) for item in items if (kind, item) not in self._known}
        for item, key in keys.items():
            if found := self._store.reuse(key):
                self._known[kind, item] = found["value"]
        new = [item for item in keys if (kind, item) not in self._known]
        batches = list(batched(new, _BATCH_SIZE))
        for batch in reported(batches, len(batches), self._progress) if new else ():
            for item, embedding in zip(batch, embed(batch), strict=True):
                self._known[kind, item] = self._store.put(keys[item], {"value": embedding[None]})["value"]
        return torch.cat([self._known[kind, item] for item in items])

    def _embed_pictures(self, images: Sequence[str]) -> Tensor:
        return self._clip.embed_pictures(*map(self._store.image, images))

    def pictures(self, keyframes: Sequence[Keyframe]) -> Tensor:
        """The keyframes' embeddings. A long film's are also stored in runs, so that a restart reads few files."""
        images = [keyframe.image for keyframe in keyframes]
        runs = [run for run in _runs(images) if (self._store.id, run) not in self._stored_runs]
        keys = {run: digest("pictures", self._clip.identity, run) for run in runs}
        unstored = []
        for run, key in keys.items():
            if found := self._store.reuse(key):
                self._known.update(zip((("picture", image) for image in run), found["value"].split(1), strict=True))
            else:
                unstored.append(run)
        embedded = self._cached("picture", images, self._embed_pictures)
        for run in unstored:
            self._store.put(keys[run], {"value": self._cached("picture", run, self._embed_pictures)})
        self._stored_runs.update((self._store.id, run) for run in runs)
        return embedded

    def texts(self, texts: Sequence[str]) -> Tensor:
        return self._cached("text", texts, lambda batch: torch.cat([self._clip.embed_text(text) for text in batch]))

    def scores(self, texts: Sequence[str], pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The similarities [texts, pictures], and those [pictures] for a neutral text."""
        scores = self.texts([_NEUTRAL_TEXT, *texts]) @ pictures.T
        return scores[1:], scores[0]

    def can_read(self, text: str) -> bool:
        """Whether the model knows the text's language. If not, its scores for the text are noise."""
        return self._clip.multilingual or is_english(text)

    def language_notice(self, text: str) -> str | None:
        """What to tell someone who searches by this text, unless it is in English."""
        if is_english(text):
            return None
        return _PICTURES_ONLY if self._clip.multilingual else _CANNOT_READ
