"""The folder that holds every result under a digest of what made it. docs/store.md gives the layout."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from secrets import token_hex

import numpy as np
import torch
from PIL import Image
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.shot import Chunk, Shot
from fw_core.media import sound, video
from fw_core.media.pictures import Picture, cover
from fw_core.media.trailer import is_sealed
from fw_core.media.video_file import VideoFile
from fw_core.store.digest import digest
from fw_core.store.files import atomic
from fw_core.store.integrity import is_intact, seal

VERSION = 1
Tensors = dict[str, Tensor]
Entry = tuple[str, str]  # a kind and a key
SUFFIXES = {
    "tensors": ".safetensors",
    "clips": ".video",
    "sounds": ".wav",
    "images": ".png",
    "takes": ".json",
    "locks": ".json",
    "boards": ".json",
    "outlines": ".json",
    "mp4": ".mp4",
    "webm": ".webm",
    "prores": ".mov",
    "movies": ".mov",
}
DISPOSABLE = (*video.DELIVERY, "movies")  # made again from the clips, with no model
KEY = "[0-9a-f]{32}"
_SEALED = ("clips", "sounds", "images", *DISPOSABLE)
_CHECK = "digest"  # safetensors allows no seal, so this tensor holds a digest of the others
_video_file = lru_cache(maxsize=32)(VideoFile)  # what is stored at a path never changes


def _check(tensors: Tensors) -> Tensor:
    return torch.tensor(list(bytes.fromhex(digest(tensors))), dtype=torch.uint8)


def entry_path(root: Path, kind: str, key: str) -> Path:
    if not re.fullmatch(KEY, key):  # keys also come from workflows and saved films, and must not be paths
        raise FilmWeaverError(f"{key!r:.50} is not the key of a stored result, which is 32 hex digits.")
    return root / kind / key[:2] / f"{key}{SUFFIXES[kind]}"


class _Header(BaseModel):
    version: int = VERSION
    id: str


class Store:
    """Every write is atomic and no result ever changes, so processes can share a store and a crash leaves it sound.

    A damaged entry is set aside where it is met, and from then on is missing.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        try:
            header = _Header.model_validate_json((root / "store.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            header = self.renew()
        if header.version > VERSION:
            raise FilmWeaverError(f"The store at {root} is from a newer FilmWeaver. Update the pack.")
        self.id = header.id

    def renew(self) -> _Header:
        """A new `id` tells whoever holds keys that their entries may be gone."""
        header = _Header(id=token_hex(8))
        with atomic(self.root / "store.json") as draft:
            draft.write_text(header.model_dump_json())
        return header

    def path(self, kind: str, key: str) -> Path:
        return entry_path(self.root, kind, key)

    def _set_aside(self, path: Path) -> None:
        """Not deleted, as part of it may still play. Pruning removes it."""
        with suppress(FileNotFoundError):
            path.replace(path.with_suffix(".damaged"))

    def has(self, kind: str, key: str) -> bool:
        """Also dates the entry, as pruning goes by when one was last used."""
        path = self.path(kind, key)
        try:
            if kind in _SEALED and not is_sealed(path):
                self._set_aside(path)
            os.utime(path)
        except FileNotFoundError:
            return False
        except OSError:  # a saved film on a read-only disk
            return path.exists()
        return True

    def keep(self, kind: str, key: str, write: Callable[[Path], object]) -> Path:
        """Calls `write` with a draft's path, unless the entry is there. Of two processes, the first to finish wins."""
        if not self.has(kind, key):
            with atomic(self.path(kind, key), overwrite=False) as draft:
                write(draft)
                if kind in _SEALED:
                    seal(draft)
        return self.path(kind, key)

    def _lost(self, kind: str, key: str) -> FilmWeaverError:
        self.renew()
        return FilmWeaverError(f"{self.path(kind, key)} was deleted or damaged. Run again, and it will be made again.")

    def intact(self, kind: str, key: str, often_read: bool = False) -> bool:
        """As `has`, but it reads the whole entry."""
        if kind == "tensors":
            return self.find(key) is not None
        if self.has(kind, key) and not is_intact(self.path(kind, key), often_read):
            self._set_aside(self.path(kind, key))
        return self.has(kind, key)

    def existing(self, kind: str, key: str, often_read: bool = False) -> Path:
        if not self.intact(kind, key, often_read):
            raise self._lost(kind, key)
        return self.path(kind, key)

    def tensors(self, key: str) -> Tensors:
        if (found := self.find(key)) is None:
            raise self._lost("tensors", key)
        return found

    def find(self, key: str) -> Tensors | None:
        """None for an entry that is missing or damaged."""
        if not self.has("tensors", key):
            return None
        with suppress(SafetensorError, KeyError):
            tensors = load(self.path("tensors", key).read_bytes())
            if tensors.pop(_CHECK).equal(_check(tensors)):
                return tensors
        self._set_aside(self.path("tensors", key))
        return None

    def put(self, key: str, tensors: Tensors) -> Tensors:
        """Gives what `find` will, which is another process's result if that was there first."""
        tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise FilmWeaverError("The model gave NaN or infinite values. Load it in a higher precision, such as bf16.")
        self.keep("tensors", key, lambda draft: draft.write_bytes(save(tensors | {_CHECK: _check(tensors)})))
        return self.tensors(key)

    def tensor_or(self, key: str, make: Callable[[], Tensor]) -> Tensor:
        return (self.find(key) or self.put(key, {"value": make()}))["value"]

    def put_image(self, picture: Picture) -> str:
        key = digest(torch.tensor(picture))
        self.keep("images", key, lambda draft: Image.fromarray(picture).save(draft, "PNG", compress_level=1))
        return key

    def image_path(self, key: str) -> Path:
        return self.existing("images", key)

    def image(self, key: str) -> Picture:
        with Image.open(self.image_path(key), formats=["PNG"]) as image:
            return np.array(image)

    def clip_path(self, key: str) -> Path:
        return self.existing("clips", key)

    def video_file(self, key: str) -> VideoFile:
        """A stored video of any kind, to read by time."""
        return _video_file(self.existing("clips", key, often_read=True))

    def frames(self, shot: Shot, start: int = 0) -> Iterator[Picture]:
        """A shot's frames from `start` to its out-point, one in memory at a time."""
        first = 0
        for chunk in shot.chunks:
            numbers = range(max(start - first, 0), min(chunk.frames, shot.frames - first))
            if numbers and chunk.excerpt:
                pictures = self.video_file(chunk.file).pictures(numbers, shot.format.fps, chunk.excerpt.start)
                yield from (cover(picture, shot.format.width, shot.format.height) for picture in pictures)
            elif numbers:
                yield from video.read_clip(self.clip_path(chunk.clip), numbers.start, numbers.stop)
            first += chunk.frames

    def put_sound(self, key: str, blocks: Iterable[video.Block]) -> None:
        self.keep("sounds", key, lambda draft: sound.write(draft, blocks))

    def sound(self, shot: Shot, start: int = 0) -> Iterator[video.Block]:
        """A shot's sound from sample `start` to its out-point. Each chunk's is fitted to its frames, or is silence."""
        frames = 0
        for chunk in shot.chunks:
            begin = sound.samples_in(frames, shot.format.fps)
            frames += chunk.frames
            count = sound.samples_in(min(frames, shot.frames), shot.format.fps) - max(begin, start)
            if count > 0:
                yield from sound.fitted(self._chunk_sound(chunk, max(start - begin, 0), count), count)

    def _chunk_sound(self, chunk: Chunk, start: int, count: int) -> Iterable[video.Block]:
        """From sample `start`. There may be more than `count` samples, or fewer."""
        if chunk.excerpt:
            start += round(chunk.excerpt.start * video.SAMPLE_RATE)
            if chunk.excerpt.has_sound:
                return sound.from_video(self.video_file(chunk.file), start, count)
        return sound.read(self.existing("sounds", chunk.sound), start) if chunk.sound else ()

    def holds(self, chunk: Chunk) -> bool:
        return self.has("clips", chunk.file) and (chunk.sound is None or self.has("sounds", chunk.sound))


def look_key(clip: str) -> str:
    """Where the store keeps what `Correction.apply` gave for this clip."""
    return digest("look", clip)
