"""The folder that holds every result under a digest of what made it. docs/store.md gives the layout."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from secrets import token_hex

import numpy as np
import torch
from PIL import Image
from pydantic import BaseModel, ValidationError
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.shot import Chunk, Shot
from fw_core.media import sound, video
from fw_core.media.pictures import Picture, cover
from fw_core.media.trailer import is_sealed
from fw_core.media.video_file import VideoFile
from fw_core.store.digest import digest
from fw_core.store.files import atomic
from fw_core.store.integrity import is_intact, read_tensors, seal, write_tensors

VERSION = 2  # from 2, tensor files have a trailer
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
    "paces": ".json",
    "mp4": ".mp4",
    "webm": ".webm",
    "prores": ".mov",
    "movies": ".mov",
}
DISPOSABLE = (*video.DELIVERY, "movies")  # made again from the clips, with no model
KEY = "[0-9a-f]{32}"
_RECORDS = (
    "takes",
    "locks",
    "boards",
    "outlines",
    "paces",
)  # JSON, which is validated as it is read and has no trailer
_video_file = lru_cache(maxsize=32)(VideoFile)  # what is stored at a path never changes


def entry_path(root: Path, kind: str, key: str) -> Path:
    """The path of an entry in the store at `root`."""
    if not re.fullmatch(KEY, key):  # keys also come from workflows and saved films, and must not be paths
        raise FilmWeaverError(f"{key!r:.50} is not the key of a stored result, which is 32 hex digits.")
    return root / kind / key[:2] / f"{key}{SUFFIXES[kind]}"


def media_of(chunk: Chunk) -> list[Entry]:
    """The entries that hold a chunk's pictures and its sound."""
    return [("clips", chunk.file), ("sounds", chunk.sound)] if chunk.sound else [("clips", chunk.file)]


class _Header(BaseModel):
    version: int = VERSION
    id: str


class Store:
    """Results on disk, by kind and key.

    Every write is atomic and no result ever changes, so processes can share a store and a crash leaves it sound.
    `has`, `is_intact`, `holds` and `find` are questions, and change nothing.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        try:
            self._header = _Header.model_validate_json((root / "store.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            self._header = self.renew_id()
        if self._header.version > VERSION:
            raise FilmWeaverError(f"The store at {root} is from a newer FilmWeaver. Update the pack.")
        self.id = self._header.id

    def _write_header(self, header: _Header) -> _Header:
        with atomic(self.root / "store.json") as draft:
            draft.write_text(header.model_dump_json())
        return header

    def renew_id(self) -> _Header:
        """Gives the store a new id, which tells whoever holds keys that their entries may be gone."""
        return self._write_header(_Header(id=token_hex(8)))

    def path(self, kind: str, key: str) -> Path:
        return entry_path(self.root, kind, key)

    def has(self, kind: str, key: str) -> bool:
        """Whether the entry is there and not cut short. It is quick, as only the end of the file is read."""
        path = self.path(kind, key)
        try:
            return path.exists() if kind in _RECORDS else is_sealed(path) or is_intact(path)
        except FileNotFoundError:
            return False

    def is_intact(self, kind: str, key: str, often_read: bool = False) -> bool:
        """Whether a result is there and matches its digest."""
        try:
            return is_intact(self.path(kind, key), often_read)
        except FileNotFoundError:
            return False

    def holds(self, chunk: Chunk) -> bool:
        """Whether the store has a chunk's pictures and sound."""
        return all(self.has(*entry) for entry in media_of(chunk))

    def find(self, key: str) -> Tensors | None:
        """The tensors with this key, or None if they are missing or damaged."""
        return read_tensors(self.path("tensors", key))

    def mark_used(self, kind: str, key: str) -> None:
        """Dates the entry, if it is there. Pruning goes by when each was last used."""
        with suppress(OSError):  # a saved film may be on a read-only disk
            os.utime(self.path(kind, key))

    def set_aside_if_damaged(self, kind: str, key: str, often_read: bool = False) -> None:
        """Renames a damaged result, so that it can be made again. Part of it may still play. Pruning removes it."""
        path = self.path(kind, key)
        with suppress(FileNotFoundError):
            if not is_intact(path, often_read):
                path.replace(path.with_suffix(".damaged"))

    def keep(self, kind: str, key: str, write: Callable[[Path], object]) -> Path:
        """Stores a result, unless it is there. `write` gets a draft's path. Of two processes, the first to end wins."""
        if self.has(kind, key):
            self.mark_used(kind, key)
            return self.path(kind, key)
        if self._header.version < VERSION:  # an earlier FilmWeaver would take what is written now for damage
            self._header = self._write_header(_Header(id=self.id))
        self.set_aside_if_damaged(kind, key)
        with atomic(self.path(kind, key), overwrite=False) as draft:
            write(draft)
            seal(draft)
        return self.path(kind, key)

    def _lost(self, kind: str, key: str) -> FilmWeaverError:
        """Clears the way for a lost result to be made again, and gives the error that says so."""
        self.set_aside_if_damaged(kind, key)
        self.renew_id()
        return FilmWeaverError(f"{self.path(kind, key)} was deleted or damaged. Run again, and it will be made again.")

    def use(self, kind: str, key: str, often_read: bool = False) -> Path:
        """Checks a result that is about to be read, marks it as used and gives its path. A lost one is an error."""
        if not self.is_intact(kind, key, often_read):
            raise self._lost(kind, key)
        self.mark_used(kind, key)
        return self.path(kind, key)

    def reuse(self, key: str) -> Tensors | None:
        """The tensors with this key, now marked as used, or None if they are missing or damaged."""
        self.mark_used("tensors", key)
        return self.find(key)

    def tensors(self, key: str) -> Tensors:
        """The tensors with this key. It is an error if they are lost."""
        if (found := self.reuse(key)) is None:
            raise self._lost("tensors", key)
        return found

    def put(self, key: str, tensors: Tensors) -> Tensors:
        """Stores tensors and gives them back, or gives another process's if those were there first."""
        tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise FilmWeaverError("The model gave NaN or infinite values. Load it in a higher precision, such as bf16.")
        self.set_aside_if_damaged("tensors", key)
        self.keep("tensors", key, lambda draft: write_tensors(draft, tensors))
        return self.tensors(key)

    def copy_in(self, kind: str, key: str, source: Path) -> None:
        """Takes an intact result from another store, in place of one that is missing or damaged here."""
        self.set_aside_if_damaged(kind, key)
        if kind != "tensors":
            self.keep(kind, key, partial(shutil.copyfile, source))
        elif not self.has(kind, key) and (tensors := read_tensors(source)):
            self.put(key, tensors)

    def tensor_or(self, key: str, make: Callable[[], Tensor]) -> Tensor:
        """The one tensor with this key, which is made and stored if it is not there."""
        return (self.reuse(key) or self.put(key, {"value": make()}))["value"]

    def put_image(self, picture: Picture) -> str:
        key = digest(torch.tensor(picture))
        self.keep("images", key, lambda draft: Image.fromarray(picture).save(draft, "PNG", compress_level=1))
        return key

    def put_frame(self, shot: Shot, frame: int) -> str:
        """Stores one frame of a shot as an image, and gives its key."""
        return self.put_image(next(self.frames(shot, frame)))

    def image_path(self, key: str) -> Path:
        return self.use("images", key)

    def image(self, key: str) -> Picture:
        with Image.open(self.image_path(key), formats=["PNG"]) as image:
            return np.array(image)

    def clip_path(self, key: str) -> Path:
        return self.use("clips", key)

    def video_file(self, key: str) -> VideoFile:
        """A stored video of any kind, to read by time."""
        return _video_file(self.use("clips", key, often_read=True))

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
        """A chunk's sound from sample `start`. There may be more than `count` samples, or fewer."""
        if chunk.excerpt:
            start += round(chunk.excerpt.start * video.SAMPLE_RATE)
            if chunk.excerpt.has_sound:
                return sound.from_video(self.video_file(chunk.file), start, count)
        return sound.read(self.use("sounds", chunk.sound), start) if chunk.sound else ()


def look_key(clip: str) -> str:
    """The key of the state that drift correction left with this clip."""
    return digest("look", clip)
