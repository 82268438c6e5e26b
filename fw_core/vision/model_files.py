"""Finding a transformers model's files: in a folder of the user's, or else downloaded once from the hub."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from fw_core.downloads import fetching, hub_file
from fw_core.errors import FilmWeaverError

BASE_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")


@contextmanager
def _without_config_warnings() -> Iterator[None]:
    """The makers' own configs draw warnings, about token ids and a video model, that users can do nothing about."""
    logger = logging.getLogger("transformers.configuration_utils")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@dataclass(frozen=True)
class ModelFiles:
    """The files that one model needs from its repository."""

    repository: str
    names: tuple[str, ...] = BASE_FILES

    @property
    def folder_name(self) -> str:
        return self.repository.partition("/")[2]

    def load(self, model_class: Any, processor_class: Any, models_folder: Path | None) -> tuple[Any, Any]:
        """The model and its processor. It stays on the CPU, so it never competes with the video model for memory."""
        folder = self.located(models_folder)
        try:
            with _without_config_warnings():
                model = model_class.from_pretrained(folder, use_safetensors=True)
                return model.float().eval(), processor_class.from_pretrained(folder)
        except (OSError, ValueError, SafetensorError) as error:
            problem = f"The model in {folder} cannot be read ({type(error).__name__})."
            raise FilmWeaverError(f"{problem} Delete that folder, or replace it with {self.repository}.") from error

    def located(self, models_folder: Path | None) -> Path:
        """The folder that holds the files. One of the model's name in `models_folder` comes before the hub."""
        if models_folder is None or not (models_folder / self.folder_name).is_dir():
            return self._downloaded(models_folder)
        folder = models_folder / self.folder_name
        if missing := [name for name in self.names if not (folder / name).is_file()]:
            raise FilmWeaverError(f"{folder} lacks {', '.join(missing)}. Add what is missing from {self.repository}.")
        return folder

    def _downloaded(self, models_folder: Path | None) -> Path:
        """The hub's client shows each file's progress on the console."""
        advice = "Check the connection."
        if models_folder is not None:
            advice = f"Check the connection, or put its {', '.join(self.names)} in {models_folder / self.folder_name}."
        with fetching(f"The model {self.repository} could not be downloaded", advice):
            paths = [hub_file(self.repository, name) for name in self.names]
        return paths[0].parent
