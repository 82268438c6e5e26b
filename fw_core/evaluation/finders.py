"""Where each character is in a picture: from a vision endpoint, as in the paper, or from a local detector."""

from collections.abc import Sequence
from functools import cached_property
from io import BytesIO
from typing import Annotated, Any, Protocol

import torch
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from fw_core.downloads import fetching
from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import Picture
from fw_core.vision.captioner import Captioner, Unanswered

Box = tuple[float, float, float, float]  # left, top, right and bottom, from 0 to 1
DETECTOR = "google/owlvit-base-patch32"
_MIN_SCORE = 0.02  # long descriptions score low even where they fit
_SAME_BOX = 0.5  # intersection over union
_SIDE = 768
_QUESTION = (
    "Find this character in the picture: {description}. If they are there, give the box around them as "
    "[top, left, bottom, right], each from 0 to 1000. If not, give an empty list. "
    'Answer in JSON: {{"box_2d": [numbers]}}'
)


class Finder(Protocol):
    @property
    def name(self) -> str: ...

    def __call__(self, picture: Picture, descriptions: Sequence[str]) -> list[Box | None]: ...


class _Found(BaseModel):
    model_config = ConfigDict(extra="forbid")

    box_2d: Annotated[list[Annotated[int, Field(ge=0, le=1000)]], Field(max_length=4)]


def _box_fault(found: _Found) -> str | None:
    box = found.box_2d
    return None if not box or (len(box) == 4 and box[0] < box[2] and box[1] < box[3]) else "That is not a box."


class EndpointFinder:
    def __init__(self, captioner: Captioner) -> None:
        self._captioner, self.name = captioner, captioner.model

    def __call__(self, picture: Picture, descriptions: Sequence[str]) -> list[Box | None]:
        image, file = Image.fromarray(picture), BytesIO()
        image.thumbnail((_SIDE, _SIDE))
        image.save(file, "JPEG", quality=90)
        questions: list[list[str | bytes]] = [[file.getvalue(), _QUESTION.format(description=t)] for t in descriptions]
        try:
            boxes = [self._captioner.ask(question, _Found, _box_fault).box_2d for question in questions]
        except Unanswered as error:
            raise FilmWeaverError(str(error)) from error
        return [(box[1] / 1000, box[0] / 1000, box[3] / 1000, box[2] / 1000) if box else None for box in boxes]


def assigned(scores: torch.Tensor, boxes: torch.Tensor) -> list[Box | None]:
    """From scores [boxes, characters]. The surest goes first, and no two characters get one box."""
    from torchvision.ops import box_iou

    scores, found = scores.clone(), list[Box | None]([None] * scores.shape[1])
    while scores.max() >= _MIN_SCORE:
        box, character = divmod(int(scores.argmax()), scores.shape[1])
        left, top, right, bottom = boxes[box].clamp(0, 1).tolist()
        found[character] = left, top, right, bottom
        scores[:, character] = scores[box_iou(boxes, boxes[box, None])[:, 0] > _SAME_BOX] = 0
    return found


class LocalFinder:
    """OWL-ViT, on the CPU. It reads the first 16 tokens of a description."""

    name = DETECTOR

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        from transformers import OwlViTForObjectDetection, OwlViTProcessor

        with fetching(f"The detector, {DETECTOR}, could not be downloaded", "Check the connection."):
            model = OwlViTForObjectDetection.from_pretrained(DETECTOR, use_safetensors=True)
            return model.eval(), OwlViTProcessor.from_pretrained(DETECTOR)

    @torch.inference_mode()
    def __call__(self, picture: Picture, descriptions: Sequence[str]) -> list[Box | None]:
        from torchvision.ops import box_convert

        model, processor = self._parts
        inputs = processor(
            text=[list(descriptions)], images=Image.fromarray(picture), truncation=True, return_tensors="pt"
        )
        output = model(**inputs)
        return assigned(output.logits[0].sigmoid(), box_convert(output.pred_boxes[0], "cxcywh", "xyxy"))
