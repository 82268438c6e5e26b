"""Training examples from a folder that `filmweaver curate` made."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.store.dataset import VIDEOS, Encoded, Example, example_path
from fw_core.store.digest import digest
from fw_core.training.examples import Examples, Slots
from fw_core.weave.denoiser import Text
from fw_core.weave.layout import CHUNK_LATENTS, PAST_LATENTS

_NEGATIVE_TRIES = 20


@dataclass(frozen=True)
class Entry:
    """One encoded example: its video's folder, its size bucket as (width, height), and its record."""

    folder: Path
    size: tuple[int, int]
    example: Example

    @property
    def scene(self) -> tuple[Path, int]:
        """A value that is equal for two examples only if they are from one scene of one video."""
        return self.folder, self.example.scene

    def read(self, name: str, start: int = 0, stop: int | None = None, key: str | None = None) -> Tensor:
        """Reads a tensor of the example's file, with a batch of one in front.

        `start` and `stop` slice it in time. With `key`, it is read from that example of the same video.
        """
        path = example_path(self.folder, key or self.example.key)
        try:
            with safe_open(path, "pt") as file:
                tensor: Tensor = file.get_slice(name)[:, start:stop] if stop else file.get_tensor(name)
        except SafetensorError as error:
            raise FilmWeaverError(f"{path} is damaged. Delete it and encode.json, and curate again.") from error
        return tensor[None].to(torch.float32, copy=True)

    @property
    def text(self) -> Text:
        """The caption's stored embeddings."""
        return Text(self.read("tokens"), self.read("pooled"))


def _read_entries(folder: Path) -> list[Entry]:
    entries = []
    for path in sorted(folder.glob(f"{VIDEOS}/*/encode.json")):
        try:
            encoded = Encoded.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise FilmWeaverError(f"{path} is damaged, or from a newer FilmWeaver. Curate it again.") from error
        entries += [Entry(path.parent, (encoded.width, encoded.height), example) for example in encoded.examples]
    for entry in entries:
        if not (path := example_path(entry.folder, entry.example.key)).is_file():
            raise FilmWeaverError(f"{path} is missing. Delete that video's encode.json, and curate again.")
    return entries


def _random_choice[Item](items: Sequence[Item], rng: torch.Generator) -> Item:
    return items[int(torch.randint(len(items), (), generator=rng))]


class CuratedFootage:
    """Draws training examples from a curated dataset.

    A step's examples all come from one size bucket, so that no process waits for another's larger picture.
    """

    def __init__(self, folder: Path) -> None:
        self.entries = _read_entries(folder)
        if not any(entry.example.latents > CHUNK_LATENTS for entry in self.entries):
            raise FilmWeaverError(f"{folder} has no encoded clip over a second. Run `filmweaver curate` to its end.")
        self.identity = digest([entry.example.model_dump() for entry in self.entries])
        self._candidates = cache(self._find_candidates)

    def _find_candidates(self, latents: int, with_shot_cache: bool, size: tuple[int, int] | None = None) -> list[Entry]:
        """The entries that have at least so many latents, a Shot Cache if one is needed, and this size if given."""
        return [
            entry
            for entry in self.entries
            if entry.example.latents >= latents
            and (entry.example.shot_cache or not with_shot_cache)
            and size in (None, entry.size)
        ]

    @property
    def has_shot_caches(self) -> bool:
        """Whether any example that is long enough to train on has keyframes from another shot."""
        return bool(self._candidates(CHUNK_LATENTS + 1, True))

    def _negative(self, entry: Entry, own: Tensor, rng: torch.Generator) -> Tensor:
        """A keyframe from another scene, or `own` again if the bucket has no other."""
        for _ in range(_NEGATIVE_TRIES):
            other = _random_choice(self._candidates(0, False, entry.size), rng)
            if other.scene != entry.scene:
                index = _random_choice(range(other.example.keyframes), rng)
                return other.read("keyframes", index, index + 1)
        return own

    def __call__(self, slots: Slots, count: int, rng: torch.Generator) -> Examples:
        """Draws one example. It has less than `slots` asks if no shot is that long, or retrieval picked fewer."""
        assert count == 1
        with_shot_cache = slots.keyframes > 0
        # With no past, the latent in front of the chunk is the one that opens the shot.
        longest_first = range(max(slots.past, 1), 0, -1)
        before = next(n for n in longest_first if self._candidates(n + CHUNK_LATENTS, with_shot_cache))
        length = before + CHUNK_LATENTS
        of_any_size = self._candidates(length, with_shot_cache)
        size = of_any_size[int(slots.bucket_draw * len(of_any_size))].size
        entry = _random_choice(self._candidates(length, with_shot_cache, size), rng)

        # A past that is not full starts where its shot does, as it will in sampling.
        start = _random_choice(range(entry.example.latents - length + 1), rng) if before == PAST_LATENTS else 0
        latents = entry.read("latents", start, start + length)
        past, chunk = latents.tensor_split([min(slots.past, before)], 2)

        picks = entry.example.shot_cache[: slots.keyframes]
        keyframes = [entry.read("keyframes", index, index + 1, key) for key, index in picks]
        negatives = [self._negative(entry, keyframe, rng) for keyframe in keyframes]
        empty = past[:, :, :0]
        return Examples(chunk, past, torch.cat([empty, *keyframes], 2), torch.cat([empty, *negatives], 2), entry.text)
