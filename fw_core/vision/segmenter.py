"""Segment Anything, which outlines the figure in a box."""

from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from fw_core.store.digest import digest
from fw_core.store.store import Store
from fw_core.vision.figures import Figure
from fw_core.vision.model_files import ModelFiles

SAM_2 = ModelFiles("facebook/sam2.1-hiera-small")
SAM_1 = ModelFiles("facebook/sam-vit-base")
_FIRST_WITH_SAM_2 = (4, 56)  # a release of transformers; ComfyUI accepts older ones


class Segmenter:
    """Each figure is outlined once, and kept in the store."""

    def __init__(self, store: Store, models_folder: Path | None = None) -> None:
        self._store = store
        self._models_folder = models_folder

    @cached_property
    def files(self) -> ModelFiles:
        release = tuple(int(part) for part in version("transformers").split(".")[:2])
        return SAM_2 if release >= _FIRST_WITH_SAM_2 else SAM_1

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        import transformers

        if self.files is SAM_2:
            return SAM_2.load(transformers.Sam2Model, transformers.Sam2Processor, self._models_folder)
        return SAM_1.load(transformers.SamModel, transformers.SamProcessor, self._models_folder)

    @torch.inference_mode()
    def _segment(self, image: str, figure: Figure) -> Tensor:
        model, processor = self._parts
        picture = Image.fromarray(self._store.image(image))
        width, height = picture.size
        box = figure.box
        prompts: dict[str, Any] = {
            "input_boxes": [[[box.left * width, box.top * height, box.right * width, box.bottom * height]]]
        }
        if figure.face is not None:  # with the box alone, a close portrait can come back as its hair or its helmet
            across, down = figure.face.centre
            prompts |= {"input_points": [[[[across * width, down * height]]]], "input_labels": [[[1]]]}
        inputs = processor(images=picture, return_tensors="pt", **prompts)
        tensors = {name: inputs[name] for name in ("pixel_values", *prompts)}
        logits: Tensor = model(**tensors, multimask_output=False).pred_masks[0, 0, 0]
        if self.files is SAM_1:  # it pads the picture to a square, where SAM 2 stretches it
            scale = len(logits) / max(width, height)
            logits = logits[: max(round(height * scale), 1), : max(round(width * scale), 1)]
        return logits.half()

    def logits(self, image: str, figure: Figure) -> Tensor:
        """A coarse grid [h, w] over the whole picture, above 0 on the figure."""
        key = digest("outline", self.files.repository, image, figure.box, figure.face)
        return self._store.tensor_or(key, lambda: self._segment(image, figure)).float()
