"""A stored file's last 32 bytes, which give its length and digest so that damage is noticed.

They have the form of an MP4 `free` box. Readers of Matroska, PNG and WAV stop before them.
"""

import os
import struct
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from fw_core.digest import file_digest

_SEAL = struct.Struct(">I4sQ16s")
_LARGE, _LARGE_FOOTAGE = 10**8, 10**6  # bytes


def _claimed(path: Path) -> bytes | None:
    """The digest in a seal that has the right length."""
    length = path.stat().st_size - _SEAL.size
    if length < 0:
        return None
    with path.open("rb") as file:
        file.seek(length)
        *head, digest = _SEAL.unpack(file.read(_SEAL.size))
    return bytes(digest) if head == [_SEAL.size, b"free", length] else None


def is_sealed(path: Path) -> bool:
    """Quick, and false for a file that was cut short."""
    return _claimed(path) is not None


def seal(path: Path) -> None:
    if not is_sealed(path):  # a copy from another store already is
        packed = _SEAL.pack(_SEAL.size, b"free", path.stat().st_size, bytes.fromhex(file_digest(path)))
        with path.open("ab") as file:
            file.write(packed)


class Unsealed:
    """An open file without its seal, if it has one. Some video formats are read from their end, or up to it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        path = Path(file.name)
        self._length = path.stat().st_size - (_SEAL.size if is_sealed(path) else 0)
        self.name = file.name
        self.tell = file.tell

    def read(self, size: int) -> bytes:
        return self._file.read(max(min(size, self._length - self._file.tell()), 0))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(self._length + offset) if whence == os.SEEK_END else self._file.seek(offset, whence)


def is_intact(path: Path, often_read: bool = False) -> bool:
    """Reads the whole file, unless it is large and has passed before.

    Footage is `often_read`, a few frames at a time, so it counts as large sooner.
    """
    claimed, facts = _claimed(path), path.stat()
    large = facts.st_size > (_LARGE_FOOTAGE if often_read else _LARGE)
    check = _matches if large else _matches.__wrapped__
    return claimed is not None and check(path, facts.st_ino, facts.st_size - _SEAL.size, claimed)


@lru_cache(maxsize=64)
def _matches(path: Path, inode: int, length: int, claimed: bytes) -> bool:
    return file_digest(path, length) == claimed.hex()
