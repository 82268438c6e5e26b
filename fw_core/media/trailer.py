"""The 32 bytes that the store adds to a media file, which give its length and digest.

They have the form of an MP4 `free` box. Readers of Matroska, PNG and WAV stop before them.
"""

import os
import struct
from pathlib import Path
from typing import BinaryIO

TRAILER = struct.Struct(">I4sQ16s")


def claimed_digest(path: Path) -> bytes | None:
    """The digest in a seal that has the right length."""
    length = path.stat().st_size - TRAILER.size
    if length < 0:
        return None
    with path.open("rb") as file:
        file.seek(length)
        *head, digest = TRAILER.unpack(file.read(TRAILER.size))
    return bytes(digest) if head == [TRAILER.size, b"free", length] else None


def is_sealed(path: Path) -> bool:
    """Quick, and false for a file that was cut short."""
    return claimed_digest(path) is not None


class Unsealed:
    """An open file without its seal, if it has one. Some video formats are read from their end, or up to it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        path = Path(file.name)
        self._length = path.stat().st_size - (TRAILER.size if is_sealed(path) else 0)
        self.name = file.name
        self.tell = file.tell

    def read(self, size: int) -> bytes:
        return self._file.read(max(min(size, self._length - self._file.tell()), 0))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(self._length + offset) if whence == os.SEEK_END else self._file.seek(offset, whence)
