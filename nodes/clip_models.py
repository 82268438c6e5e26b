"""The CLIP models that retrieval can use."""

from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io

from fw_core.errors import FilmWeaverError
from fw_core.retrieval.clip import CONFIG_FILE, DEFAULT_CLIP, Clip, load_clip

CLIP_FOLDER = "open_clip"


def _sources() -> dict[str, str | Path]:
    roots = map(Path, folder_paths.get_folder_paths(CLIP_FOLDER))
    folders = {config.parent.name: config.parent for root in roots for config in sorted(root.glob(f"*/{CONFIG_FILE}"))}
    return {DEFAULT_CLIP: DEFAULT_CLIP, **folders}


def clip_input(optional: bool = False) -> Any:
    return io.Combo.Input(
        "clip_model",
        list(_sources()),
        optional=optional,
        advanced=True,
        tooltip=f"The default downloads once (605 MB). Others are folders in models/{CLIP_FOLDER}.",
    )


def load_chosen(choice: str) -> Clip:
    if choice not in (sources := _sources()):
        raise FilmWeaverError(f"There is no CLIP model {choice} in models/{CLIP_FOLDER}. Choose one from the list.")
    return load_clip(sources[choice])
