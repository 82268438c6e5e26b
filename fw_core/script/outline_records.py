"""The outline of each film that a store has rendered, for a script that does not bring its own."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from fw_core.script.outline import Outline, new_outline, same_title, shared_share
from fw_core.script.plan import Plan
from fw_core.store.digest import digest
from fw_core.store.records import write_record
from fw_core.store.store import Store

_MAX_COMPARED = 10  # films, the latest first, whose shots are compared with a script's


class _Record(BaseModel):
    outline: Outline
    source: str


def _records(store: Store) -> Iterator[_Record]:
    """Every stored outline, the latest first. One that is damaged costs only its film's history."""
    for path in sorted(store.root.glob("outlines/*/*.json"), key=lambda path: -path.stat().st_mtime_ns):
        with suppress(ValidationError, FileNotFoundError):
            yield _Record.model_validate_json(path.read_bytes())


def recall_outline(store: Store, plan: Plan, source: str, chosen: Collection[str] = (), number: int = 1) -> Outline:
    """The outline of the film that `plan` is an edit of, or a new one.

    `source` says where the script is kept, such as its file or its node, and is empty if that is unknown. Only the
    films from there are considered. With no source and no `chosen` id to go by, most shots must be word for word.
    """
    records = list(_records(store))
    candidates = [record.outline for record in records if (record.source, record.outline.number) == (source, number)]
    for outline in candidates:
        if same_title(outline, plan):
            return outline
    typed_ids = {shot.id for shot in plan.shots if shot.named}  # these tell nothing, as any film may have an `opening`
    telling_ids = set(chosen) - typed_ids

    def evidence(outline: Outline) -> float:
        if source or any(shot.id in telling_ids for shot in outline.shots):
            return shared_share(outline, plan)
        share = shared_share(outline, plan, reworded=False)
        return share if share > 0.5 else 0

    best = max(candidates[:_MAX_COMPARED], key=evidence, default=None)
    if best and evidence(best):
        return best
    return new_outline(plan, {record.outline.film for record in records})


def keep_outline(store: Store, outline: Outline, source: str) -> None:
    """Stores a film's outline, in place of its earlier one."""
    write_record(store, "outlines", digest("outline", outline.film), _Record(outline=outline, source=source))
