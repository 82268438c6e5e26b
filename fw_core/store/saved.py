"""A saved film: a folder with a manifest for each version, and a store of only what those name."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fw_core.errors import FilmWeaverError
from fw_core.film.film import Film, KeyedShot
from fw_core.film.guides import PictureGuide, SoundGuide
from fw_core.film.shot import Chunk
from fw_core.media.pictures import MAX_SIDE
from fw_core.progress import Progress, reported, silent
from fw_core.store.files import atomic
from fw_core.store.integrity import is_intact
from fw_core.store.store import Entry, Store, entry_path, look_key, media_of

_NUMBERED = re.compile(r"film_([0-9]{4,6})")
_MIN_FPS = 0.01
_MAX_FPS = 1000
_MAX_SHOT_SECONDS = 24 * 3600
_MAX_BYTES = 10**8


class Manifest(BaseModel):
    """One version of a saved film.

    The command line's `title` is the name of its files, and `script_title` is the title that the name was made from.
    """

    version: Literal[1, 2] = 2  # from 2, a chunk may be an excerpt
    title: str = ""
    script_title: str | None = None
    film: Film


def needed_entries(keyed: KeyedShot) -> Iterator[Entry]:
    """The store's entries that it takes to show a shot, to retrieve from it and to extend it."""
    for chunk in keyed.shot.chunks:
        yield from media_of(chunk)
        if chunk.latents:
            yield "tensors", chunk.latents
    yield from (("images", image) for _, image in keyed.keyframes)


def _inputs_of(chunk: Chunk) -> Iterator[Entry]:
    """The entries that a chunk was made from, which finishing reads again."""
    images = [*chunk.references, chunk.still]
    if chunk.inputs:
        guides = chunk.inputs.guides
        images += [reference.mask for reference in chunk.inputs.references]
        images += [guide.image for guide in guides if isinstance(guide, PictureGuide)]
        yield from (("sounds", guide.sound) for guide in guides if isinstance(guide, SoundGuide))
        yield from (("sounds", voice) for voice in chunk.inputs.prompt.voices.values())
    yield from (("images", image) for image in images if image)


def entries(shots: Iterable[KeyedShot]) -> dict[Entry, bool]:
    """All that the shots may have in a store, and whether each is needed."""
    found: dict[Entry, bool] = {}
    for keyed in shots:
        for chunk in keyed.shot.chunks:
            found.setdefault(("tensors", look_key(chunk.clip)), False)
            for entry in _inputs_of(chunk):
                found.setdefault(entry, False)
        found |= dict.fromkeys(needed_entries(keyed), True)
    return found


def film_entries(film: Film) -> dict[Entry, bool]:
    """All that a film may have in a store, with its soundtrack, and whether each is needed."""
    return entries(film.shots) | ({("sounds", film.soundtrack): True} if film.soundtrack else {})


def is_someone_elses(path: Path) -> bool:
    """Whether a file is valid JSON but no manifest. One that cannot be read may be a damaged film, so it is not."""
    try:
        found = json.loads(path.read_bytes()) if path.stat().st_size <= _MAX_BYTES else None
    except (OSError, ValueError, RecursionError):
        return False
    return not (isinstance(found, dict) and {"version", "film"} <= found.keys())


def versions(folder: Path) -> dict[int, Path]:
    """A folder's manifests in order, by version number.

    A saved version has its number in its name, and keeps it whatever is deleted. The command line's films, which are
    named by title, take the lowest numbers that are left.
    """
    numbered = {int(found[1]): path for path in folder.glob("film_*.json") if (found := _NUMBERED.fullmatch(path.stem))}
    titled = [path for path in sorted(folder.glob("film-*.json")) if not is_someone_elses(path)]
    free_numbers = (number for number in count(1) if number not in numbered)
    by_number = numbered | dict(zip(free_numbers, titled, strict=False))
    return dict(sorted(by_number.items()))


def manifests(folder: Path) -> list[Path]:
    """A folder's manifests, in the order of their version numbers."""
    return list(versions(folder).values())


def _is_plausible(keyed: KeyedShot) -> bool:
    """Whether a shot has keyframes, and a size, rate and length that are within the limits."""
    shot = keyed.shot
    return (
        bool(keyed.keyframes)
        and 0 < shot.format.width <= MAX_SIDE
        and 0 < shot.format.height <= MAX_SIDE
        and _MIN_FPS <= shot.format.fps <= _MAX_FPS
        and all(chunk.frames > 0 for chunk in shot.chunks)
        and 0 < shot.frames <= shot.stored_frames
        and shot.stored_frames / shot.format.fps <= _MAX_SHOT_SECONDS
    )


def read_manifest(path: Path) -> Manifest:
    """Reads a manifest, and refuses one that is damaged or from a newer FilmWeaver."""
    if path.stat().st_size > _MAX_BYTES:
        raise FilmWeaverError(f"{path} is over {_MAX_BYTES // 10**6} MB, so it is not a saved film.")
    try:
        manifest = Manifest.model_validate_json(path.read_bytes())
    except ValidationError as error:
        if error.errors()[0]["loc"] == ("version",):
            raise FilmWeaverError(f"{path} was saved by a newer FilmWeaver. Update the pack.") from error
        raise FilmWeaverError(f"{path} is damaged, or is not a saved film. Copy the folder again.") from error
    for number, keyed in enumerate(manifest.film.shots, 1):
        if not _is_plausible(keyed):
            raise FilmWeaverError(f"{path} is damaged at shot {number}. Copy the folder again.")
    return manifest


def write_manifest(path: Path, manifest: Manifest) -> None:
    """Writes a manifest atomically."""
    with atomic(path) as draft:
        draft.write_text(json.dumps(manifest.model_dump(mode="json"), indent=1))


def save_film(store: Store, film: Film, folder: Path, progress: Progress = silent) -> int:
    """Saves a film in `folder`, and gives its version's number, from 1.

    A film that differs from the folder's latest is added as a new version, and never put over it.
    """
    if not film.shots:
        raise FilmWeaverError("The film has no shots, so there is nothing to save.")
    own_store = Store(folder / "store")
    wanted = film_entries(film)
    for entry, is_needed in reported(wanted.items(), len(wanted), progress):
        if is_needed or store.has(*entry):
            own_store.copy_in(*entry, store.use(*entry))
    earlier = versions(folder)
    latest = max(earlier, default=0)
    with suppress(FilmWeaverError):  # a version that cannot be read is left as it is, under the new one
        if latest and read_manifest(earlier[latest]).film == film:
            return latest
    write_manifest(folder / f"film_{latest + 1:04}.json", Manifest(title=folder.name, film=film))
    return latest + 1


def chosen_manifest(folder: Path, version: int = 0) -> Path:
    """The manifest of a version, or with 0 of the latest."""
    if not (found := versions(folder)):
        raise FilmWeaverError(f"{folder} holds no saved film. Choose a folder from FW Save Film or `render`.")
    if version and version not in found:
        listed = ", ".join(map(str, found))
        raise FilmWeaverError(
            f"{folder.name} has no version {version}. Choose 0 for the latest, or one of {listed:.200}."
        )
    return found[version or max(found)]


def load_film(store: Store, path: Path, progress: Progress = silent) -> Film:
    """Reads the manifest at `path`, copies what it names into the store, and gives its film."""
    manifest = read_manifest(path)
    folder = path.parent
    wanted = film_entries(manifest.film)
    for entry, is_needed in reported(wanted.items(), len(wanted), progress):
        source = entry_path(folder / "store", *entry)
        if store.is_intact(*entry):
            store.mark_used(*entry)
        elif source.is_file() and source.resolve().is_relative_to(folder.resolve()) and is_intact(source):
            store.copy_in(*entry, source)
        elif is_needed:
            name = source.relative_to(folder).as_posix()
            raise FilmWeaverError(f"The saved film {folder.name} has lost or damaged {name}. Copy the folder again.")
    return manifest.film
