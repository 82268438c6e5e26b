"""How much a store holds, and removing what is no longer used."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from fw_core.errors import FilmWeaverError
from fw_core.film.film import KeyedShot
from fw_core.store.files import DAY_SECONDS
from fw_core.store.previews import preview_keys
from fw_core.store.saved import entries, manifests, read_manifest
from fw_core.store.store import DISPOSABLE, SUFFIXES, Store
from fw_core.store.takes import Take
from fw_core.words import size

FILMS = "films"
DEFAULT_DAYS = 7


@dataclass(frozen=True)
class Usage:
    """In bytes. `kept` is what saved films and locks name, and `unused` is what pruning removes.

    `unreadable` are the locks and manifests whose needs are unknown. While there are any, only previews are removed.
    """

    total: int
    kept: int
    unused: int
    unreadable: tuple[str, ...] = ()

    @property
    def notices(self) -> list[str]:
        advice = "Until it is restored or deleted, pruning removes only previews."
        return [f"{path} cannot be read, so what it needs is unknown. {advice}" for path in self.unreadable]

    def __str__(self) -> str:
        return f"The store holds {size(self.total)}, of which saved films and locks need {size(self.kept)}"


@dataclass
class _Needs:
    """The files of a store that locks and saved films need, and those records that could not be read."""

    store: Store
    paths: set[Path] = field(default_factory=set)
    unreadable: list[Path] = field(default_factory=list)

    def _add_shots(self, shots: tuple[KeyedShot, ...]) -> None:
        self.paths |= {self.store.path(*entry) for entry in entries(shots)}

    def add_lock(self, lock: Path) -> None:
        """The take that it was copied from stands in for a damaged one. Its preview is kept, so that its card plays."""
        copies = lock, self.store.root / "takes" / lock.parent.name / lock.name
        self.paths.update(copies)
        for path in copies:
            try:
                take = Take.model_validate_json(path.read_bytes())
                self._add_shots((take.keyed,))
                self.paths.update(self.store.path("images", image) for image in take.extra_images)
            except (OSError, ValidationError, FilmWeaverError):
                continue
            self.paths |= {self.store.path("mp4", key) for key in preview_keys(take.keyed.shot)}
            return
        self.unreadable.append(lock)

    def add_films(self, folder: Path) -> None:
        """A film with a store of its own loses nothing by pruning, so its damage stops nothing."""
        for path in manifests(folder):
            try:
                self._add_shots(read_manifest(path).film.shots)
            except (OSError, FilmWeaverError):
                if folder == self.store.root.parent:
                    self.unreadable.append(path)


def _needs(store: Store) -> _Needs:
    """Saved films are beside the store, or in `FILMS` there."""
    needs, home = _Needs(store), store.root.parent
    for lock in store.root.glob(f"locks/??/{'[0-9a-f]' * 32}.json"):
        needs.add_lock(lock)
    for folder in (home, *home.glob(f"{FILMS}/*")):
        needs.add_films(folder)
    needs.paths.update(store.root.glob("outlines/??/*.json"))  # they are tiny, and keep choices with their shots
    return needs


def _files(store: Store) -> Iterator[Path]:
    return (path for kind in SUFFIXES for path in store.root.glob(f"{kind}/??/*") if path.is_file())


def usage(store: Store, days: float = DEFAULT_DAYS, remove: bool = False) -> Usage:
    """Measures the store. `unused` is all that is not kept and has not been used for `days`. With `remove`, it goes."""
    if not days >= 0:
        raise FilmWeaverError(f"The age is {days:g} days. Give 0 or more.")
    needs, since = _needs(store), time.time() - days * DAY_SECONDS
    files = {path: path.stat() for path in _files(store)}
    unused = [path for path, facts in files.items() if path not in needs.paths and facts.st_mtime <= since]
    if needs.unreadable:
        unused = [path for path in unused if path.parent.parent.name in DISPOSABLE]
    if remove and unused:
        store.renew_id()
        for path in unused:
            path.unlink(missing_ok=True)
    total, kept, freed = (
        sum(files[path].st_size for path in group) for group in (files, needs.paths & files.keys(), unused)
    )
    return Usage(total, kept, freed, tuple(map(str, needs.unreadable)))
