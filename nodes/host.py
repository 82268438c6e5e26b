"""What the nodes take from ComfyUI: its folders, its progress bar and its Cancel button."""

from importlib import import_module
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.utils
import folder_paths
from comfy_api.latest import io

from fw_core.store.store import Store

CATEGORY = "FilmWeaver"


def home() -> Path:
    """The pack's folder in the host's output folder."""
    return Path(folder_paths.get_output_directory()) / "filmweaver"


def open_store() -> Store:
    """Opens the store that all the nodes share."""
    return Store(home() / "store")


def is_stock(node_type: str) -> bool:
    """Whether a node ships with the host."""
    node = import_module("nodes").NODE_CLASS_MAPPINGS.get(node_type)
    return node is not None and not str(getattr(node, "RELATIVE_PYTHON_MODULE", "")).startswith("custom_nodes")


def check_cancel() -> None:
    """Raises the host's own exception if Cancel has been pressed."""
    comfy.model_management.throw_exception_if_processing_interrupted()


class ProgressBar:
    """The running node's bar, as a `Progress`. Each call is also where Cancel takes effect."""

    def __init__(self) -> None:
        self._bar = comfy.utils.ProgressBar(1)
        self._preview: object = None

    def show(self, preview: object) -> None:
        """Sends a live preview with the next update."""
        self._preview = preview

    def __call__(self, done: int, total: int) -> None:
        check_cancel()  # the bar skips this when it throttles
        self._bar.update_absolute(done, total, self._preview)
        self._preview = None


class StoreNode(io.ComfyNode):
    """A node whose outputs are keys into the store. It runs again if the store is deleted under a running server."""

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> Any:
        """Changes when the store's entries may be gone."""
        return open_store().id
