"""Where the pack, its host and a browser are. Standard library only, as run.py needs it before installing."""

import os
import shutil
from pathlib import Path

PACK = Path(__file__).resolve().parents[1]
NO_COMFYUI = "there is no ComfyUI at $COMFYUI_PATH, around this pack or at ~/comfy/ComfyUI"


def find_comfyui() -> Path | None:
    """The ComfyUI checkout at $COMFYUI_PATH, around this pack or at ~/comfy/ComfyUI, or None."""
    if named := os.environ.get("COMFYUI_PATH"):
        if not _is_comfyui(Path(named)):
            raise SystemExit(f"COMFYUI_PATH is {named}, which is not a ComfyUI checkout. Correct it or unset it.")
        return Path(named).resolve()
    return next(filter(_is_comfyui, [*PACK.parents, Path.home() / "comfy" / "ComfyUI"]), None)


def find_chromium() -> str | None:
    """The browser at $CHROMIUM_PATH or on the PATH, or None."""
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return os.environ.get("CHROMIUM_PATH") or next(filter(None, found), None)


def _is_comfyui(folder: Path) -> bool:
    return (folder / "comfyui_version.py").is_file()
