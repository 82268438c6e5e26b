"""Small JSON entries of the store, which unlike its results may be rewritten."""

from pydantic import BaseModel, ValidationError

from fw_core.store.files import atomic
from fw_core.store.store import Store


def read_record[Record: BaseModel](store: Store, kind: str, key: str, schema: type[Record]) -> Record | None:
    """The record with this key, or None if it is missing or damaged."""
    try:
        return schema.model_validate_json(store.path(kind, key).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def write_record(store: Store, kind: str, key: str, record: BaseModel) -> None:
    """Writes a record. If it is there already and unchanged, it is only marked as used."""
    data = record.model_dump_json().encode()
    path = store.path(kind, key)
    if path.exists() and path.read_bytes() == data:
        store.mark_used(kind, key)
        return
    with atomic(path) as draft:
        draft.write_bytes(data)
