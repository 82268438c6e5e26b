"""A stored file's last 32 bytes, which give its length and digest so that damage is noticed.

They have the form of an MP4 `free` box. Readers of Matroska, PNG and WAV stop before them.
"""

from functools import lru_cache
from pathlib import Path

from fw_core.media.trailer import TRAILER, claimed_digest, is_sealed
from fw_core.store.digest import file_digest

_LARGE, _LARGE_FOOTAGE = 10**8, 10**6  # bytes


def seal(path: Path) -> None:
    if not is_sealed(path):  # a copy from another store already is
        packed = TRAILER.pack(TRAILER.size, b"free", path.stat().st_size, bytes.fromhex(file_digest(path)))
        with path.open("ab") as file:
            file.write(packed)


def is_intact(path: Path, often_read: bool = False) -> bool:
    """Reads the whole file, unless it is large and has passed before.

    Footage is `often_read`, a few frames at a time, so it counts as large sooner.
    """
    claimed, facts = claimed_digest(path), path.stat()
    large = facts.st_size > (_LARGE_FOOTAGE if often_read else _LARGE)
    check = _matches if large else _matches.__wrapped__
    return claimed is not None and check(path, facts.st_ino, facts.st_size - TRAILER.size, claimed)


@lru_cache(maxsize=64)
def _matches(path: Path, inode: int, length: int, claimed: bytes) -> bool:
    return file_digest(path, length) == claimed.hex()
