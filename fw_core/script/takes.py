"""Finished shots in the store, under a digest of their inputs: to reuse whole, to lock, and to explain a change."""

from pydantic import BaseModel, ValidationError

from fw_core.digest import digest
from fw_core.errors import FilmWeaverError
from fw_core.files import atomic
from fw_core.film import KeyedShot
from fw_core.saved import entries
from fw_core.store import Store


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


class History(BaseModel):
    """A shot's last render, and each take's latest result. `sources` has the id of the shot that gave each image."""

    inputs: Inputs
    take: int
    style: str
    sources: dict[str, str | None]
    takes: dict[int, str]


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


def find_history(store: Store, key: str) -> History | None:
    try:
        return History.model_validate_json(store.path("boards", key).read_bytes()) if store.has("boards", key) else None
    except ValidationError:
        return None


def put_history(store: Store, key: str, history: History) -> None:
    write_record(store, "boards", key, history)


def _source_changes(old: History, new: History, numbers: dict[str, int]) -> list[str]:
    gone = [source for image, source in old.sources.items() if image not in new.sources]
    come = [source for image, source in new.sources.items() if image not in old.sources]
    changes = []
    for source in dict.fromkeys([*come, *gone]):
        shot = f"shot {numbers[source]}" if source in numbers else "a shot that was edited or removed"
        if source is None:
            changes.append("a reference image changed")
        elif source in come and source in gone:
            changes.append(f"keyframe from {shot} changed")
        elif source in come:
            changes.append(f"draws on a new keyframe from {shot}")
        elif source in numbers or not come:
            changes.append(f"no longer draws on a keyframe from {shot}")
    return changes or ["its keyframes are in other slots"]


def changes(old: History, new: History, numbers: dict[str, int]) -> list[str]:
    """What differs, in the artist's words. `numbers` gives each earlier shot's, by its id."""
    before, now = old.inputs, new.inputs
    reworded = before.prompts != now.prompts
    found = {
        "the model or its settings changed": before.model != now.model,
        "the style changed" if old.style != new.style else "the prompt changed": reworded,
        f"take {new.take}": old.take != new.take,
        "the seed changed": before.seed != now.seed and old.take == new.take and not reworded,
        "the length changed": before.seconds != now.seconds,
        "the start image changed": before.image != now.image,
        "`hold_look` changed": before.hold_look != now.hold_look,
    }
    others = _source_changes(old, new, numbers) if before.references != now.references else []
    return [*(text for text, happened in found.items() if happened), *others]
