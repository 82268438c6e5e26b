"""What `render` calls a film's files."""

import unicodedata
from pathlib import Path

from fw_core.errors import FilmWeaverError
from fw_core.store.digest import digest
from fw_core.store.files import shortened
from fw_core.store.saved import is_someone_elses, read_manifest

_MAX_CHARACTERS = 55


def _slug(title: str) -> str:
    """The title's words, joined by hyphens. Marks are kept, as many scripts write their vowels with them."""
    text = unicodedata.normalize("NFC", title).lower()
    in_words = "LMN"  # Unicode's letters, marks and numbers
    spaced = "".join(one if one == "_" or unicodedata.category(one)[0] in in_words else " " for one in text)
    return shortened("-".join(spaced.split()), _MAX_CHARACTERS) or "untitled"


def _is_taken(manifest: Path, title: str) -> bool:
    """Whether the file holds a film of another title, or something that is no film."""
    if not manifest.exists():
        return False
    try:
        return read_manifest(manifest).script_title not in (title, None)
    except FilmWeaverError:
        return is_someone_elses(manifest)


def film_stem(folder: Path, title: str, number: int, first_shots: int = 0) -> Path:
    """The path of a film's files, less their suffixes. No two titles get the same one.

    `number` is the film's place in a script that holds several, and `first_shots` the length of an unfinished film.
    The prefix keeps a title such as CON from being a device's name on Windows.
    """
    name = f"film-{number:02}-{_slug(title)}" if number else f"film-{_slug(title)}"
    part = f".first-{first_shots}" if first_shots else ""
    plain = f"{name}{part}"
    with_digest = f"{name}-{digest(title)[:6]}{part}"
    if (folder / f"{with_digest}.json").exists() or _is_taken(folder / f"{plain}.json", title):
        return folder / with_digest
    return folder / plain
