"""Finished shots in the store, under a digest of their inputs: to reuse whole, to lock, and to explain a change."""

from pydantic import BaseModel, ValidationError

from fw_core.errors import FilmWeaverError
from fw_core.film.film import KeyedShot
from fw_core.store.digest import digest
from fw_core.store.files import atomic
from fw_core.store.saved import entries
from fw_core.store.store import Store


class Inputs(BaseModel):
    """All that decides a shot. `prompts`, `seconds` and the image keys in `references` are for each beat."""

    model: str
    prompts: list[str]
    seconds: list[float]
    seed: int
    image: str | None
    references: list[list[str]]
    hold_look: int = 0  # the version of the method that holds it, or 0

    @property
    def key(self) -> str:
        return digest("take", self.model_dump(exclude_defaults=True))


class Take(BaseModel):
    """`starts` and `modes` are each beat's first frame and mode."""

    keyed: KeyedShot
    inputs: Inputs
    starts: list[int]
    modes: list[int]
    notices: list[str]


def find_take(store: Store, key: str) -> Take | None:
    """None unless it is whole."""
    for kind in ("locks", "takes"):
        try:
            take = Take.model_validate_json(store.path(kind, key).read_bytes())
        except (FileNotFoundError, ValidationError):
            continue
        store.has(kind, key)
        missing = [entry for entry, needed in entries([take.keyed]).items() if not store.has(*entry) and needed]
        if not missing:
            return take
    return None


def write_record(store: Store, kind: str, key: str, record: BaseModel) -> None:
    """Writes a JSON entry, unless it is there already and unchanged."""
    data, path = record.model_dump_json().encode(), store.path(kind, key)
    if not store.has(kind, key) or path.read_bytes() != data:
        with atomic(path) as draft:
            draft.write_bytes(data)


def put_take(store: Store, take: Take) -> None:
    write_record(store, "takes", take.inputs.key, take)


def lock(store: Store, key: str) -> Take:
    """Pruning leaves the take alone from now on."""
    take = find_take(store, key)
    if take is None:
        raise FilmWeaverError(f"The locked take is not in {store.root}. Bring that folder back, or unlock the shot.")
    write_record(store, "locks", key, take)
    return take
