"""OWL-ViT, which proposes boxes in a picture and scores each against short English names."""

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

DETECTOR = ModelFiles(
    "google/owlvit-base-patch32",
    ("merges.txt", "vocab.json", "tokenizer_config.json", "special_tokens_map.json", *BASE_FILES),
)
_QUERY = "a photo of {}"  # as on the model's card
_MAX_TOKENS = 16


class Detector:
    """Its boxes do not depend on the names asked for, so a picture goes through the model once, whoever is sought."""

    def __init__(self, store: Store, models_folder: Path | None = None) -> None:
        self._store = store
        self._models_folder = models_folder

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        from transformers import OwlViTForObjectDetection, OwlViTProcessor

        return DETECTOR.load(OwlViTForObjectDetection, OwlViTProcessor, self._models_folder)

    @torch.inference_mode()
    def _proposals(self, image: str) -> Tensors:
        """Boxes [N, 4], and for each the `weights` [N, D] and `biases` [N, 1] that turn a name into a logit."""
        model, processor = self._parts
        pixels = processor(images=Image.fromarray(self._store.image(image)), return_tensors="pt").pixel_values
        grid = model.image_embedder(pixels)[0]
        features = grid.flatten(1, 2)
        centres, sizes = model.box_predictor(features, grid)[0].split(2, dim=1)
        head = model.class_head
        scales = head.elu(head.logit_scale(features[0])) + 1
        return {
            "boxes": torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1).clamp(0, 1),
            "weights": (F.normalize(head.dense0(features[0])) * scales).half(),
            "biases": head.logit_shift(features[0]) * scales,
        }

    @torch.inference_mode()
    def _embed(self, query: str) -> Tensor:
        model, processor = self._parts
        tokens = processor.tokenizer(
            query, padding="max_length", truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        )
        pooled = model.owlvit.text_model(tokens.input_ids, tokens.attention_mask).pooler_output
        return F.normalize(model.owlvit.text_projection(pooled))[0]

    def _embedding(self, name: str) -> Tensor:
        query = _QUERY.format(name)
        return self._store.tensor_or(digest("query", DETECTOR.repository, query), lambda: self._embed(query))

    def detect(self, image: str, names: Sequence[str], min_score: float) -> list[tuple[Box, float]]:
        """The boxes that fit any of the names, each with its score from 0 to 1, the surest first."""
        key = digest("proposals", DETECTOR.repository, image)
        proposals = self._store.reuse(key) or self._store.put(key, self._proposals(image))
        embeddings = torch.stack([self._embedding(name) for name in names])
        scores = (proposals["weights"].float() @ embeddings.T + proposals["biases"]).amax(1).sigmoid()
        order = scores.argsort(descending=True, stable=True)[: int((scores >= min_score).sum())]
        return [(Box(*proposals["boxes"][index].tolist()), float(scores[index])) for index in order]
