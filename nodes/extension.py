"""What the pack gives ComfyUI as it starts: its nodes, its routes, two model folders and the examples' inputs."""

import logging
import shutil
from pathlib import Path

import folder_paths
from comfy_api.latest import ComfyExtension, io
from server import PromptServer

from .backbones import demo
from .caches import FWShotCacheManual, FWShotCacheRetrieve, FWTemporalCache
from .cast import FWCastMember
from .clip_models import CLIP_FOLDER
from .evaluate import FWEvaluateFilm
from .export import FWExportFilm
from .film import FWAppendShot, FWImportFootage, FWPickShot
from .finish import FWFinishFilm
from .guide import FWGuide
from .model import FWLoadModel
from .refusing import refuser
from .remote import FWScriptTask, FWSendFilm
from .routes import add_routes
from .sample import FWSampleChunk
from .saved import FWLoadFilm, FWSaveFilm
from .script import FWRenderScript

_EXAMPLE_INPUTS = Path(__file__).parents[1] / "workflows" / "inputs"


def _offer_example_inputs() -> None:
    """Load Image and Load Video see only the host's input folder. A file that is there is never replaced."""
    try:
        for example in _EXAMPLE_INPUTS.glob("filmweaver_*"):
            target = Path(folder_paths.get_input_directory()) / example.name
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(example, target)
    except OSError as error:
        logging.warning("FilmWeaver could not copy its example inputs from %s: %s", _EXAMPLE_INPUTS, error)


class FilmWeaverExtension(ComfyExtension):
    async def on_load(self) -> None:
        for name in (demo.FOLDER, CLIP_FOLDER):
            folder_paths.add_model_folder_path(name, str(Path(folder_paths.models_dir) / name))
        _offer_example_inputs()
        if hasattr(PromptServer, "instance"):  # a program that only imports the nodes has no server
            add_routes(PromptServer.instance.routes)
            PromptServer.instance.add_on_prompt_handler(refuser(await self.get_node_list()))

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            FWLoadModel,
            FWCastMember,
            FWShotCacheRetrieve,
            FWShotCacheManual,
            FWTemporalCache,
            FWGuide,
            FWSampleChunk,
            FWAppendShot,
            FWPickShot,
            FWExportFilm,
            FWRenderScript,
            FWImportFootage,
            FWSaveFilm,
            FWLoadFilm,
            FWEvaluateFilm,
            FWFinishFilm,
            FWScriptTask,
            FWSendFilm,
        ]
