"""What the nodes take from ComfyUI: its folders, its progress bar and its Cancel button."""

from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.utils
import folder_paths
from comfy_api.latest import io

from fw_core.progress import Progress
from fw_core.store import Store

CATEGORY = "FilmWeaver"


def open_store() -> Store:
    return Store(Path(folder_paths.get_output_directory()) / "filmweaver" / "store")


def progress_bar() -> Progress:
    bar = comfy.utils.ProgressBar(1)

    def progress(done: int, total: int) -> None:
        comfy.model_management.throw_exception_if_processing_interrupted()  # the bar skips this when it throttles
        bar.update_absolute(done, total)

    return progress


class StoreNode(io.ComfyNode):
    """A node whose outputs are keys into the store. It runs again if the store is deleted under a running server."""

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        return open_store().id
