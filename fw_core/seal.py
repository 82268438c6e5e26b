"""A stored file's last 32 bytes, which give its length and digest so that damage is noticed.

They have the form of an MP4 `free` box. Readers of Matroska, PNG and WAV stop before them.
"""

import struct
from functools import lru_cache
from pathlib import Path

from fw_core.digest import file_digest

_SEAL = struct.Struct(">I4sQ16s")
_LARGE = 10**8  # imported footage, from which single frames are often read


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


def is_intact(path: Path) -> bool:
    """Reads the whole file, unless it is large and has passed before."""
    claimed, facts = _claimed(path), path.stat()
    check = _matches if facts.st_size > _LARGE else _matches.__wrapped__
    return claimed is not None and check(path, facts.st_ino, facts.st_size - _SEAL.size, claimed)


@lru_cache(maxsize=64)
def _matches(path: Path, inode: int, length: int, claimed: bytes) -> bool:
    return file_digest(path, length) == claimed.hex()
