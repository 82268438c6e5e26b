"""SigLIP 2, which scores how well part of a picture fits a description."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from fw_core.store.digest import digest
from fw_core.store.store import Store, Tensors
from fw_core.vision.boxes import Box
from fw_core.vision.model_files import BASE_FILES, ModelFiles

MATCHER = ModelFiles(
    "google/siglip2-base-patch16-224",
    ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", *BASE_FILES),
)
# It was trained on lower case, padded to this length, and its tokenizer does neither unasked. A description is given
# bare, since "a photo of" lowers the score of a drawn character.
_TOKENS = 64


class Matcher:
    """Each crop and each description is embedded once, and kept in the store."""

    def __init__(self, store: Store, models_folder: Path | None = None) -> None:
        self._store = store
        self._models_folder = models_folder

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        from transformers import AutoProcessor, SiglipModel

        return MATCHER.load(SiglipModel, AutoProcessor, self._models_folder)

    @torch.inference_mode()
    def _embed_crop(self, image: str, box: Box) -> Tensor:
        model, processor = self._parts
        picture = self._store.image(image)
        crop = Image.fromarray(picture[box.slices(picture.shape)])
        pixels = processor.image_processor(crop, input_data_format="channels_last", return_tensors="pt").pixel_values
        return F.normalize(model.vision_model(pixels).pooler_output)[0]

    @torch.inference_mode()
    def _embed_caption(self, caption: str) -> Tensors:
        """The `weights` [D] and `bias` that turn a crop's embedding into a logit."""
        model, processor = self._parts
        tokens = processor.tokenizer(
            caption, padding="max_length", truncation=True, max_length=_TOKENS, return_tensors="pt"
        )
        embedding = F.normalize(model.text_model(tokens.input_ids).pooler_output)[0]
        return {"weights": embedding * model.logit_scale.exp(), "bias": model.logit_bias}

    def _caption(self, description: str) -> Tensors:
        caption = description.lower().strip().rstrip(".")
        key = digest("caption", MATCHER.repository, caption)
        return self._store.reuse(key) or self._store.put(key, self._embed_caption(caption))

    def embedding(self, image: str, box: Box) -> Tensor:
        """The look of a crop, [D], of length 1."""
        key = digest("crop", MATCHER.repository, image, box)
        return self._store.tensor_or(key, lambda: self._embed_crop(image, box))

    def fits(self, embeddings: Tensor, descriptions: Sequence[str]) -> Tensor:
        """The log odds [crops, descriptions] that each description is each crop's caption."""
        captions = [self._caption(description) for description in descriptions]
        return torch.stack([embeddings @ caption["weights"] + caption["bias"] for caption in captions], dim=1)
