"""The models that look at pictures, as the host finds them."""

from functools import partial
from pathlib import Path

import folder_paths

from fw_core.script.appearances import Eyes
from fw_core.store.store import Store

from .clip_models import load_chosen
from .host import ProgressBar


def finder_folder() -> Path:
    """Where a user may put the subject finder's models, in place of their download."""
    return Path(folder_paths.models_dir) / "filmweaver"


def eyes_on(store: Store, clip_model: str) -> Eyes:
    """The models for a node's work on this store, which report to its progress bar."""
    return Eyes(store, partial(load_chosen, clip_model), finder_folder(), ProgressBar())
