"""Noticing damage: each stored result is sealed with a trailer that gives its length and digest."""

from functools import lru_cache
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from fw_core.media.trailer import TRAILER, claimed_digest, is_sealed
from fw_core.store.digest import digest, file_digest

_LARGE_BYTES = 10**8
_LARGE_FOOTAGE_BYTES = 10**6
_TRAILER_TENSOR = "~trailer"  # by this name and as booleans, safetensors writes it last
_FORMAT_1_TENSOR = "digest"  # format 1 had no trailer on a tensor file, but this digest of its other tensors


def seal(path: Path) -> None:
    """Appends the trailer, unless the file is a copy that already has one."""
    if is_sealed(path):
        return
    trailer = TRAILER.pack(TRAILER.size, b"free", path.stat().st_size, bytes.fromhex(file_digest(path)))
    with path.open("ab") as file:
        file.write(trailer)


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    """Writes a safetensors file less its last tensor, which is the size of a trailer. Sealing makes it whole."""
    place_for_trailer = torch.zeros(TRAILER.size, dtype=torch.bool)
    data = save(tensors | {_TRAILER_TENSOR: place_for_trailer})
    path.write_bytes(memoryview(data)[: -TRAILER.size])


def read_tensors(path: Path) -> dict[str, Tensor] | None:
    """The tensors in a stored file, or None if it is missing or damaged."""
    try:
        if not is_sealed(path):
            return _read_format_1_tensors(path)
        if not is_intact(path):
            return None
        tensors = load(path.read_bytes())
    except FileNotFoundError:
        return None
    del tensors[_TRAILER_TENSOR]
    return tensors


def _read_format_1_tensors(path: Path) -> dict[str, Tensor] | None:
    try:
        tensors = load(path.read_bytes())
        claimed = tensors.pop(_FORMAT_1_TENSOR)
    except (SafetensorError, KeyError):
        return None
    return tensors if claimed.tolist() == list(bytes.fromhex(digest(tensors))) else None


def is_intact(path: Path, often_read: bool = False) -> bool:
    """Whether a file matches its trailer. All of it is read, unless it is large and has passed before.

    Footage is `often_read`, a few frames at a time, so it counts as large sooner.
    """
    claimed = claimed_digest(path)
    if claimed is None:
        return path.suffix == ".safetensors" and _read_format_1_tensors(path) is not None
    facts = path.stat()
    is_large = facts.st_size > (_LARGE_FOOTAGE_BYTES if often_read else _LARGE_BYTES)
    check = _matches if is_large else _matches.__wrapped__
    return check(path, facts.st_ino, facts.st_size - TRAILER.size, claimed)


@lru_cache(maxsize=64)
def _matches(path: Path, inode: int, length: int, claimed: bytes) -> bool:
    return file_digest(path, length) == claimed.hex()
