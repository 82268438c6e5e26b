"""Training examples from a folder that `filmweaver curate` made."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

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

Item = TypeVar("Item")
_STRANGER_TRIES = 20


@dataclass(frozen=True)
class Entry:
    folder: Path
    size: tuple[int, int]
    example: Example

    @property
    def scene(self) -> tuple[Path, int]:
        return self.folder, self.example.scene

    def read(self, name: str, start: int = 0, stop: int | None = None, key: str | None = None) -> Tensor:
        """A tensor, with a batch of one in front. `start` and `stop` are in time, and `key` is another example's."""
        path = example_path(self.folder, key or self.example.key)
        try:
            with safe_open(path, "pt") as file:
                tensor: Tensor = file.get_slice(name)[:, start:stop] if stop else file.get_tensor(name)
        except SafetensorError as error:
            raise FilmWeaverError(f"{path} is damaged. Delete it and encode.json, and curate again.") from error
        return tensor[None].to(torch.float32, copy=True)

    @property
    def text(self) -> Text:
        return Text(self.read("tokens"), self.read("pooled"))


def _entries(folder: Path) -> list[Entry]:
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


def _any_of(items: Sequence[Item], rng: torch.Generator) -> Item:
    return items[int(torch.randint(len(items), (), generator=rng))]


class CuratedFootage:
    """A step's examples all come from one size bucket, so that no process waits for another's larger picture."""

    def __init__(self, folder: Path) -> None:
        self.entries = _entries(folder)
        if not any(entry.example.latents > CHUNK_LATENTS for entry in self.entries):
            raise FilmWeaverError(f"{folder} has no encoded clip over a second. Run `filmweaver curate` to its end.")
        self.identity = digest([entry.example.model_dump() for entry in self.entries])
        self._able = cache(self._find)

    def _find(self, latents: int, retrieved: bool, size: tuple[int, int] | None) -> list[Entry]:
        return [
            entry
            for entry in self.entries
            if entry.example.latents >= latents
            and (entry.example.shot_cache or not retrieved)
            and size in (None, entry.size)
        ]

    @property
    def has_shot_caches(self) -> bool:
        return bool(self._able(CHUNK_LATENTS + 1, True, None))

    def _stranger(self, entry: Entry, own: Tensor, rng: torch.Generator) -> Tensor:
        """A keyframe from another scene, or `own` again if the bucket has no other."""
        for _ in range(_STRANGER_TRIES):
            if (other := _any_of(self._able(0, False, entry.size), rng)).scene != entry.scene:
                index = _any_of(range(other.example.keyframes), rng)
                return other.read("keyframes", index, index + 1)
        return own

    def __call__(self, slots: Slots, count: int, rng: torch.Generator) -> Examples:
        """One example. It has less than `slots` asks if no clip is that long, or retrieval picked fewer."""
        assert count == 1
        retrieved = slots.keyframes > 0
        length = next(n for n in range(max(slots.past, 1), 0, -1) if self._able(n + CHUNK_LATENTS, retrieved, None))
        able = self._able(length + CHUNK_LATENTS, retrieved, None)
        entry = _any_of(self._able(length + CHUNK_LATENTS, retrieved, able[int(slots.lot * len(able))].size), rng)
        # A past that is not full starts where its shot does, as it will in sampling.
        start = _any_of(range(entry.example.latents - length - CHUNK_LATENTS + 1), rng) if length == PAST_LATENTS else 0
        latents = entry.read("latents", start, start + length + CHUNK_LATENTS)
        past, chunk = latents.tensor_split([min(slots.past, length)], 2)
        own = [entry.read("keyframes", at, at + 1, key) for key, at in entry.example.shot_cache[: slots.keyframes]]
        others = [self._stranger(entry, keyframe, rng) for keyframe in own]
        keyframes, irrelevant = (torch.cat([past[:, :, :0], *stills], 2) for stills in (own, others))
        return Examples(chunk, past, keyframes, irrelevant, entry.text)
