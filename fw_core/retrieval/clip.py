"""CLIP's two towers, through open_clip, on the CPU so that they never compete with the video model for memory."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

from fw_core.downloads import fetching
from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import Picture
from fw_core.store.digest import digest, file_digest

HUB_PREFIX = "hf-hub:"
DEFAULT_CLIP = f"{HUB_PREFIX}timm/vit_base_patch32_clip_224.openai"
# The config says which activation the weights need. Under a plain model name, OpenAI's would silently get another.
_FILES = CONFIG_FILE, WEIGHTS_FILE = "open_clip_config.json", "open_clip_model.safetensors"


def _downloaded(repository: str) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    advice = (
        f"Check the name and the connection, or put its {CONFIG_FILE} and {WEIGHTS_FILE} in a folder and choose that."
    )
    with fetching(f"The CLIP model {repository} could not be downloaded", advice):
        for name in _FILES:
            if not isinstance(path := try_to_load_from_cache(repository, name), str):
                get_hf_file_metadata(
                    hf_hub_url(repository, name)
                )  # fails in seconds, where a download retries for minutes
                path = hf_hub_download(repository, name)
    return Path(str(path)).parent


class Clip:
    """The weights are read only when something has to be embedded. Embeddings are [N, D], each of length 1."""

    def __init__(self, folder: Path, from_hub: bool) -> None:
        self._name = f"local-dir:{folder}"
        # The hub's folder is named after its commit, so a film that is all in the store need not read the weights.
        self.identity = digest(folder.name if from_hub else [file_digest(folder / name) for name in _FILES])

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

    @torch.inference_mode()
    def embed_pictures(self, *pictures: Picture) -> Tensor:
        model, preprocess = self._model
        return F.normalize(model.encode_image(torch.stack([preprocess(Image.fromarray(one)) for one in pictures])))

    @torch.inference_mode()
    def raw_embedding(self, picture: Picture) -> Tensor:
        """Of the centre square and not scaled to length 1, as heads that were trained on CLIP expect."""
        model, preprocess = self._model
        image = Image.fromarray(picture)
        embedding: Tensor = model.encode_image(preprocess(ImageOps.fit(image, (min(image.size),) * 2))[None])
        return embedding

    @torch.inference_mode()
    def embed_text(self, text: str) -> Tensor:
        return F.normalize(self._model[0].encode_text(self._tokenizer([text])))


@lru_cache(maxsize=1)
def _loaded(folder: Path, from_hub: bool, changed: tuple[int, ...]) -> Clip:
    return Clip(folder, from_hub)


def load_clip(source: str | Path = DEFAULT_CLIP) -> Clip:
    """From `hf-hub:<repository>` or a folder. The last one asked for stays loaded."""
    from_hub = str(source).startswith(HUB_PREFIX)
    folder = _downloaded(str(source).removeprefix(HUB_PREFIX)) if from_hub else Path(source)
    files = [folder / name for name in _FILES]
    if not all(file.is_file() for file in files):
        raise FilmWeaverError(f"{source} is not a CLIP model. Choose a folder with {CONFIG_FILE} and {WEIGHTS_FILE}.")
    return _loaded(folder, from_hub, tuple(file.stat().st_mtime_ns for file in files))
