"""Loading and running CLIP or SigLIP through open_clip, on the CPU so that the video model keeps the card."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

from fw_core.downloads import fetching, hub_file
from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import Picture
from fw_core.store.digest import digest, file_digest

HUB_PREFIX = "hf-hub:"
DEFAULT_CLIP = f"{HUB_PREFIX}timm/vit_base_patch32_clip_224.openai"
MULTILINGUAL_CLIP = f"{HUB_PREFIX}timm/ViT-B-16-SigLIP2"
# The config says which activation the weights need. Under a plain model name, OpenAI's would silently get another.
CONFIG_FILE = "open_clip_config.json"
WEIGHTS_FILE = "open_clip_model.safetensors"
_MODEL_FILES = (CONFIG_FILE, WEIGHTS_FILE)
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
_MULTILINGUAL_TOKENIZERS = re.compile("siglip2|i18n|xlm|mt5|nllb", re.I)


def _tokenizer_name(folder: Path) -> str:
    """The name of the model's own tokenizer, or "" if it uses the one built into open_clip."""
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        return str(config["model_cfg"]["text_cfg"].get("hf_tokenizer_name") or "")
    except (ValueError, KeyError, TypeError) as error:
        raise FilmWeaverError(f"{folder / CONFIG_FILE} is not an open_clip config. Download it again.") from error


def _download(repository: str) -> Path:
    """The model's folder in the hub's cache, after fetching whatever it lacks."""
    advice = (
        f"Check the name and the connection, or put its {CONFIG_FILE} and {WEIGHTS_FILE} in a folder and choose that."
    )
    with fetching(f"The CLIP model {repository} could not be downloaded", advice):
        folder = hub_file(repository, CONFIG_FILE).parent
        hub_file(repository, WEIGHTS_FILE)
        if _tokenizer_name(folder):
            for name in _TOKENIZER_FILES:
                hub_file(repository, name)
    return folder


@contextmanager
def _in_full_precision() -> Iterator[None]:
    """Inference that ignores a caller's autocast. Embeddings are kept, and compared with those of other callers."""
    with torch.inference_mode(), torch.autocast("cpu", enabled=False):
        yield


class Clip:
    """Embeds pictures and texts as [N, D], each of length 1. The weights are read when they are first needed."""

    def __init__(self, folder: Path, from_hub: bool) -> None:
        self._name = f"local-dir:{folder}"
        # The hub's folder is named after its commit, so a film that is all in the store need not read the weights.
        self.identity = digest(folder.name if from_hub else [file_digest(folder / name) for name in _MODEL_FILES])
        self.multilingual = bool(_MULTILINGUAL_TOKENIZERS.search(_tokenizer_name(folder)))

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        import open_clip

        # Squashed and not cropped, as a centre crop drops over 40% of a wide frame.
        model, _, preprocess = open_clip.create_model_and_transforms(self._name, image_resize_mode="squash")
        return model.eval(), preprocess

    @cached_property
    def _tokenizer(self) -> Any:
        import open_clip

        return open_clip.get_tokenizer(self._name)

    @_in_full_precision()
    def embed_pictures(self, *pictures: Picture) -> Tensor:
        model, preprocess = self._model
        batch = torch.stack([preprocess(Image.fromarray(picture)) for picture in pictures])
        return F.normalize(model.encode_image(batch))

    @_in_full_precision()
    def raw_embedding(self, picture: Picture) -> Tensor:
        """The embedding of the centre square, not scaled to length 1, as heads that were trained on CLIP expect."""
        model, preprocess = self._model
        image = Image.fromarray(picture)
        side = min(image.size)
        square = ImageOps.fit(image, (side, side))
        embedding: Tensor = model.encode_image(preprocess(square)[None])
        return embedding

    @_in_full_precision()
    def embed_text(self, text: str) -> Tensor:
        model, _ = self._model
        return F.normalize(model.encode_text(self._tokenizer([text])))


@lru_cache(maxsize=1)
def _cached_clip(folder: Path, from_hub: bool, modified: tuple[int, ...]) -> Clip:
    """The files' `modified` times are part of the cache's key, so that replaced weights are read again."""
    return Clip(folder, from_hub)


def load_clip(source: str | Path = DEFAULT_CLIP) -> Clip:
    """The model at `hf-hub:<repository>` or in a folder. The last one asked for stays loaded."""
    from_hub = str(source).startswith(HUB_PREFIX)
    folder = _download(str(source).removeprefix(HUB_PREFIX)) if from_hub else Path(source)
    files = [folder / name for name in _MODEL_FILES]
    if not all(file.is_file() for file in files):
        raise FilmWeaverError(f"{source} is not a CLIP model. Choose a folder with {CONFIG_FILE} and {WEIGHTS_FILE}.")
    if _tokenizer_name(folder) and not all((folder / name).is_file() for name in _TOKENIZER_FILES):
        raise FilmWeaverError(f"{source} lacks its tokenizer. Add the model's {' and '.join(_TOKENIZER_FILES)}.")
    return _cached_clip(folder, from_hub, tuple(file.stat().st_mtime_ns for file in files))
