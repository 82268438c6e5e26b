"""Listing and loading the CLIP models that a node's `clip_model` widget offers."""

from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io

from fw_core.errors import FilmWeaverError
from fw_core.retrieval.clip import CONFIG_FILE, DEFAULT_CLIP, MULTILINGUAL_CLIP, Clip, load_clip

CLIP_FOLDER = "open_clip"


def _sources() -> dict[str, str | Path]:
    """Each option of the widget, with the hub name or the folder that it stands for."""
    roots = map(Path, folder_paths.get_folder_paths(CLIP_FOLDER))
    folders = {config.parent.name: config.parent for root in roots for config in sorted(root.glob(f"*/{CONFIG_FILE}"))}
    return {DEFAULT_CLIP: DEFAULT_CLIP, **folders, MULTILINGUAL_CLIP: MULTILINGUAL_CLIP}


def clip_input(optional: bool = False) -> Any:
    """The `clip_model` widget."""
    return io.Combo.Input(
        "clip_model",
        list(_sources()),
        optional=optional,
        advanced=True,
        tooltip=(
            "The default reads only English, and downloads once (605 MB). SigLIP2 reads other languages too (1.5 GB). "
            f"Others are folders in models/{CLIP_FOLDER}."
        ),
    )


def load_chosen(choice: str) -> Clip:
    """Loads the CLIP model that the widget names."""
    sources = _sources()
    if choice not in sources:
        raise FilmWeaverError(f"There is no CLIP model {choice} in models/{CLIP_FOLDER}. Choose one from the list.")
    return load_clip(sources[choice])
