"""Writing a file so that it is either whole or absent, under a name that any system takes."""

import errno
import os
import re
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from filelock import FileLock
from safetensors import SafetensorError

from fw_core.errors import FilmWeaverError
from fw_core.store.digest import digest

DAY_SECONDS = 24 * 3600
_WINDOWS_DEVICES = re.compile(r"^(con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[\d\u00b9\u00b2\u00b3])(?=$|[. ])", re.I)
_MAX_CHARACTERS = 60
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def _is_disk_full(error: Exception) -> bool:
    """Whether an error means a full disk. safetensors gives only a number, in its message. 112 is Windows'."""
    return getattr(error, "errno", 0) in _DISK_FULL or bool(re.search(r"os error (28|112)\b", str(error)))


@contextmanager
def atomic(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Gives a draft path beside `path`. If the block ends well the draft is flushed and takes its place.

    Without `overwrite`, a file that another process has put there meanwhile stays.
    """
    draft = path.with_name(f".{token_hex(6)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        mode = draft.stat().st_mode
        yield draft
        if draft.stat().st_mode != mode:  # safetensors leaves a file that only its owner can read
            draft.chmod(mode)
        with draft.open("rb+") as file:  # Windows cannot sync a read-only handle
            os.fsync(file.fileno())
        if overwrite:
            _replace(draft, path)
        else:
            _claim(draft, path)
    except (OSError, SafetensorError) as error:
        if not _is_disk_full(error):
            raise
        raise FilmWeaverError(
            f"The disk is full, so {path} was not written. Free some space and run again. Finished work is kept."
        ) from error
    finally:
        with suppress(FileNotFoundError, NotADirectoryError):
            draft.unlink()


def _replace(draft: Path, path: Path) -> None:
    try:
        draft.replace(path)
    except PermissionError as error:  # as on Windows, while a player has the film open
        raise FilmWeaverError(f"{path} is in use or read-only. Close it, and run again.") from error


def _claim(draft: Path, path: Path) -> None:
    """Puts a draft at `path` unless a file is there. Of any number of processes that try at once, one succeeds."""
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        return
    except OSError:  # exFAT and some shares have no hard links
        with FileLock(path.with_name(".lock")):
            if not path.exists():
                _replace(draft, path)


def remove_stale_drafts(folder: Path) -> None:
    """Removes the drafts that a killed process left. A draft that is being written is never a day old."""
    for draft in folder.glob(f".{'[0-9a-f]' * 12}.part"):
        if draft.stat().st_mtime < time.time() - DAY_SECONDS:
            draft.unlink()


def shortened(name: str, length: int) -> str:
    """Cuts a name to `length` characters. One that is cut ends in a digest of all of it, so no two become one."""
    return name if len(name) <= length else f"{name[: length - 9]}-{digest(name)[:8]}"


def safe_name(text: str) -> str:
    """Makes text into one part of a path, which Windows takes too. A name that is already safe stays as it is."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]', "_", unicodedata.normalize("NFC", text))
    name = _WINDOWS_DEVICES.sub(r"\1_", name.strip(" ."))
    return shortened(name, _MAX_CHARACTERS) or "_"
