"""How much a store holds, and removing what is no longer used."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from fw_core.errors import FilmWeaverError
from fw_core.film.film import Film
from fw_core.store.files import DAY_SECONDS
from fw_core.store.previews import preview_keys
from fw_core.store.saved import film_entries, manifests, read_manifest
from fw_core.store.store import DISPOSABLE, SUFFIXES, Store
from fw_core.store.takes import Take
from fw_core.words import size

FILMS = "films"
DEFAULT_DAYS = 7


@dataclass(frozen=True)
class Usage:
    """A store's sizes in bytes. `kept` is what saved films and locks name, and `unused` is what pruning removes.

    `unreadable` are the locks and manifests whose needs are unknown. While there are any, only previews are removed.
    """

    total: int
    kept: int
    unused: int
    unreadable: tuple[str, ...] = ()

    @property
    def notices(self) -> list[str]:
        """A warning for each record that cannot be read."""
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

    def _add(self, film: Film) -> None:
        self.paths |= {self.store.path(*entry) for entry in film_entries(film)}

    def add_lock(self, lock: Path) -> None:
        """Adds a lock's needs, with its preview so that its card plays.

        If the lock is damaged, the take that it was copied from stands in for it.
        """
        copies = lock, self.store.root / "takes" / lock.parent.name / lock.name
        self.paths.update(copies)
        for path in copies:
            try:
                take = Take.model_validate_json(path.read_bytes())
                self._add(Film((take.keyed,)))
                self.paths.update(self.store.path("images", image) for image in take.extra_images)
            except (OSError, ValidationError, FilmWeaverError):
                continue
            self.paths |= {self.store.path("mp4", key) for key in preview_keys(take.keyed.shot)}
            return
        self.unreadable.append(lock)

    def add_films(self, folder: Path) -> None:
        """Adds the needs of a folder's saved films.

        A film with a store of its own loses nothing by pruning, so its damage stops nothing.
        """
        for path in manifests(folder):
            try:
                self._add(read_manifest(path).film)
            except (OSError, FilmWeaverError):
                if folder == self.store.root.parent:
                    self.unreadable.append(path)


def _needs(store: Store) -> _Needs:
    """Finds what the store must keep. Saved films are beside the store, or in `FILMS` there."""
    needs = _Needs(store)
    home = store.root.parent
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
    needs = _needs(store)
    cutoff = time.time() - days * DAY_SECONDS
    files = {path: path.stat() for path in _files(store)}
    unused = [path for path, status in files.items() if path not in needs.paths and status.st_mtime <= cutoff]
    if needs.unreadable:
        unused = [path for path in unused if path.parent.parent.name in DISPOSABLE]
    if remove and unused:
        store.renew_id()
        for path in unused:
            path.unlink(missing_ok=True)

    def total_size(paths: Iterable[Path]) -> int:
        return sum(files[path].st_size for path in paths)

    kept = needs.paths & files.keys()
    return Usage(total_size(files), total_size(kept), total_size(unused), tuple(map(str, needs.unreadable)))
