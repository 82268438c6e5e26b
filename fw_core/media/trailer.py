"""The trailer: 32 bytes that the store adds to the end of a file, which give its length and digest.

It is laid out as an MP4 `free` box. Readers of Matroska, PNG and WAV stop before it.
"""

import os
import struct
from pathlib import Path
from typing import BinaryIO

TRAILER = struct.Struct(">I4sQ16s")


def claimed_digest(path: Path) -> bytes | None:
    """The digest in a file's trailer, or None if it has no trailer that gives its true length."""
    length = path.stat().st_size - TRAILER.size
    if length < 0:
        return None
    with path.open("rb") as file:
        file.seek(length)
        *head, digest = TRAILER.unpack(file.read(TRAILER.size))
    return bytes(digest) if head == [TRAILER.size, b"free", length] else None


def is_sealed(path: Path) -> bool:
    """Whether a file ends in a trailer. It is quick, and false for a file that was cut short."""
    return claimed_digest(path) is not None


class Unsealed:
    """A view of an open file that hides its trailer. Some video formats are read from their end, or up to it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        path = Path(file.name)
        self._length = path.stat().st_size - (TRAILER.size if is_sealed(path) else 0)
        self.name = file.name
        self.tell = file.tell

    def read(self, size: int) -> bytes:
        """Reads up to `size` bytes, and none of the trailer."""
        remaining = max(self._length - self._file.tell(), 0)
        return self._file.read(max(min(size, remaining), 0))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Seeks as if the file ended where the trailer starts."""
        if whence == os.SEEK_END:
            return self._file.seek(self._length + offset)
        return self._file.seek(offset, whence)
