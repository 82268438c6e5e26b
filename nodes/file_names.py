"""`filename_prefix`, as ComfyUI's own saving nodes read it."""

import re
from datetime import datetime

from fw_core.errors import FilmWeaverError
from fw_core.store.files import safe_name

DEFAULT_PREFIX = "filmweaver/film"


def _dated(pattern: re.Match[str]) -> str:
    """Writes out a `%date:...%` pattern for the present moment."""
    now = datetime.now()
    numbers = {"y": now.year, "M": now.month, "d": now.day, "h": now.hour, "m": now.minute, "s": now.second}

    def number(letters: re.Match[str]) -> str:
        value = numbers[letters[0][0]]
        return str(value % 100 if letters[0] == "yy" else value).zfill(len(letters[0]))

    return re.sub("yyyy|yy|MM?|dd?|hh?|mm?|ss?", number, pattern[1])


def checked_prefix(prefix: str) -> str:
    """The prefix with `%date:yyyy-MM-dd%` written out, and each part made a name that any system takes."""
    dated = re.sub("%date:([^%]+)%", _dated, str(prefix).strip())
    parts = re.split(r"[/\\]", dated or DEFAULT_PREFIX)
    is_absolute = not parts[0] or re.fullmatch("[a-zA-Z]:", parts[0])
    if is_absolute or ".." in parts:
        raise FilmWeaverError(f"`filename_prefix` is {prefix:.200}. Give a name inside the output folder.")
    return "/".join(safe_name(part) for part in parts if part.strip(" .")) or DEFAULT_PREFIX
