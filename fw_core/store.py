"""The folder that holds every result under a digest of what made it. docs/store.md gives the layout."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import Tensor

from fw_core import sound, video
from fw_core.digest import digest
from fw_core.errors import FilmWeaverError
from fw_core.files import atomic
from fw_core.film import Chunk, Shot
from fw_core.pictures import Picture

VERSION = 1
Tensors = dict[str, Tensor]


class Store:
    """Every write is atomic and no entry ever changes, so processes can share a store and a crash leaves it sound."""

    def __init__(self, root: Path) -> None:
        self.root = root
        manifest = root / "store.json"
        if not manifest.exists():
            with atomic(manifest) as draft:
                draft.write_text(json.dumps({"version": VERSION, "id": token_hex(8)}))
        fields: dict[str, Any] = json.loads(manifest.read_bytes())
        if fields["version"] > VERSION:
            raise FilmWeaverError(f"The store at {root} is from a newer FilmWeaver. Update the pack.")
        self.id: str = fields["id"]  # tells a store from a new one in its place

    def _path(self, kind: str, key: str, suffix: str) -> Path:
        return self.root / kind / key[:2] / f"{key}{suffix}"

    def _existing(self, path: Path) -> Path:
        if not path.exists():
            raise FilmWeaverError(f"{path.name} was deleted from {self.root}. Restart, and it will be made again.")
        return path

    def _tensor_path(self, key: str) -> Path:
        return self._path("tensors", key, ".safetensors")

    def tensors(self, key: str) -> Tensors:
        return load(self._existing(self._tensor_path(key)).read_bytes())

    def find(self, key: str) -> Tensors | None:
        """None for an entry that is missing or damaged."""
        try:
            return load(self._tensor_path(key).read_bytes())
        except (FileNotFoundError, SafetensorError):
            return None

    def put(self, key: str, tensors: Tensors) -> Tensors:
        """Gives them back as `find` will."""
        tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise FilmWeaverError("The model gave NaN or infinite values. Load it in a higher precision, such as bf16.")
        with atomic(self._tensor_path(key)) as draft:
            save_file(tensors, draft)
        return tensors

    def tensor_or(self, key: str, make: Callable[[], Tensor]) -> Tensor:
        return (self.find(key) or self.put(key, {"value": make()}))["value"]

    def put_image(self, picture: Picture) -> str:
        key = digest(torch.tensor(picture))
        path = self._path("images", key, ".png")
        if not path.exists():
            with atomic(path) as draft:
                Image.fromarray(picture).save(draft, "PNG", compress_level=1)
        return key

    def image_path(self, key: str) -> Path:
        return self._existing(self._path("images", key, ".png"))

    def image(self, key: str) -> Picture:
        with Image.open(self.image_path(key)) as image:
            return np.array(image)

    def put_clip(self, key: str, write: Callable[[Path], object]) -> None:
        """Calls `write` with a draft's path, unless the clip is there."""
        path = self._path("clips", key, ".video")
        if not path.exists():
            with atomic(path) as draft:
                write(draft)

    def clip_path(self, key: str) -> Path:
        return self._existing(self._path("clips", key, ".video"))

    def frames(self, shot: Shot, start: int = 0) -> Iterator[Picture]:
        """A shot's frames from `start` to its out-point, one in memory at a time."""
        first = 0
        for chunk in shot.chunks:
            if start < first + chunk.frames and first < shot.frames:
                yield from video.read_clip(self.clip_path(chunk.clip), max(start - first, 0), shot.frames - first)
            first += chunk.frames

    def put_sound(self, key: str, blocks: Iterable[video.Block]) -> None:
        path = self._path("sounds", key, ".wav")
        if not path.exists():
            with atomic(path) as draft:
                sound.write(draft, blocks)

    def sound(self, shot: Shot, start: int = 0) -> Iterator[video.Block]:
        """A shot's sound from sample `start` to its out-point. Each chunk's is fitted to its frames, or is silence."""
        frames = 0
        for chunk in shot.chunks:
            begin = sound.samples_in(frames, shot.format.fps)
            frames += chunk.frames
            count = sound.samples_in(min(frames, shot.frames), shot.format.fps) - max(begin, start)
            if count > 0:
                path = chunk.sound and self._existing(self._path("sounds", chunk.sound, ".wav"))
                yield from sound.fitted(sound.read(path, max(start - begin, 0)) if path else (), count)

    def holds(self, chunk: Chunk) -> bool:
        heard = chunk.sound is None or self._path("sounds", chunk.sound, ".wav").exists()
        return heard and self._path("clips", chunk.clip, ".video").exists()
