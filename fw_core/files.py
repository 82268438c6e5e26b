"""Writing a file so that it is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Gives a draft path beside `path`. If the block ends well the draft is flushed and takes its place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{token_hex(6)}.part")
    try:
        yield draft
        with draft.open("rb+") as file:  # Windows cannot sync a read-only handle
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
