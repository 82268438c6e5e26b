"""`filmweaver store`: shows how much a store holds, or prunes it."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from fw_core.errors import FilmWeaverError
from fw_core.store.pruning import DEFAULT_DAYS, usage
from fw_core.store.store import Store
from fw_core.words import size


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    """Measures or prunes the store. Gives the result as JSON values and as text."""
    roots = [arguments.folder / "store", arguments.folder]
    root = next((root for root in roots if (root / "store.json").is_file()), None)
    if root is None:
        raise FilmWeaverError(f"{arguments.folder} has no store. Name a --out folder, or ComfyUI's output/filmweaver.")
    store = Store(root.resolve())
    if arguments.prune is None:
        found = usage(store)
        result = asdict(found)
        summary = f"{found}. --prune {DEFAULT_DAYS} would remove {size(found.unused)}."
    else:
        removed = usage(store, arguments.prune, remove=True).unused
        found = usage(store)
        result = asdict(found) | {"removed": removed}
        summary = f"Removed {size(removed)}. {found}."
    return result, "\n".join([summary, *found.notices])
