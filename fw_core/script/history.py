"""The last render of each shot, kept so that the next one can say what changed."""

from pydantic import BaseModel, ValidationError

from fw_core.store.store import Store
from fw_core.store.takes import Inputs, write_record


class History(BaseModel):
    """A shot's last render, and each take's latest result. `sources` has the id of the shot that gave each image."""

    inputs: Inputs
    take: int
    style: str
    sources: dict[str, str | None]
    takes: dict[int, str]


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
