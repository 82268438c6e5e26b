"""ComfyUI's entry point. Only the standard library is imported here, so tools can import this folder without a host."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

WEB_DIRECTORY = "web"


def _register_core() -> None:
    """Makes the bundled `fw_core` importable. On `sys.path`, this folder's `nodes` would hide the host's."""
    bundled = Path(__file__).resolve().parent / "fw_core" / "__init__.py"
    if loaded := sys.modules.get("fw_core"):
        if Path(str(loaded.__file__)).resolve() != bundled:
            raise ImportError(f"Another copy of FilmWeaver is already loaded, from {loaded.__file__}. Remove one.")
        return
    spec = spec_from_file_location("fw_core", bundled)
    if spec is None or spec.loader is None:
        raise ImportError(f"{bundled} cannot be loaded. Install FilmWeaver again.")
    sys.modules["fw_core"] = core = module_from_spec(spec)
    spec.loader.exec_module(core)


def comfy_entrypoint() -> Any:
    _register_core()
    return import_module(".nodes.extension", __name__).FilmWeaverExtension()
