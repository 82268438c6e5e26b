"""A node pack for the memory benchmark: one source of 832x480x81 clips, as an IMAGE and as a backbone."""

from fractions import Fraction
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_WIDTH = 832
_HEIGHT = 480
_FRAMES = 81


def _latents(rng: torch.Generator) -> Tensor:
    return torch.rand(1, 3, 4, 6, 10, generator=rng)


def _decoded(latents: Tensor) -> Tensor:
    """Frames [F, H, W, 3] from latents, with the channels first in memory as VAEs give them."""
    return F.interpolate(latents, (_FRAMES, _HEIGHT, _WIDTH), mode="trilinear")[0].permute(1, 2, 3, 0)


class _Backbone:
    identity = "stand-in"

    def __init__(self) -> None:
        from fw_core.film.shot import Format
        from fw_core.sampling.backbone import Description

        self.description = Description("a stand-in", Format(_WIDTH, _HEIGHT, Fraction(16)), 16, 3, 1, "stand-in")

    def chunk_frames(self, past_frames: int, references: int) -> range:
        return range(_FRAMES, _FRAMES + 1)

    def notices(self, prompt: str) -> list[str]:
        return []

    def sample(self, job: Any, on_step: Any) -> dict[str, Tensor]:
        return {"video": _latents(job.rng)}

    def decode(self, job: Any, latents: dict[str, Tensor]) -> Any:
        from fw_core.sampling.backbone import Decoded

        return Decoded(_decoded(latents["video"]))


class StandInModel:
    """A node that gives the stand-in backbone as an FW_MODEL."""

    RETURN_TYPES = ("FW_MODEL",)
    FUNCTION = "make"

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {}

    def make(self) -> tuple[Any]:
        """Runs the node."""
        from fw_core.sampling.backbone import Model

        return (Model(_Backbone()),)


class StandInClip:
    """A node that gives one clip as an IMAGE batch."""

    RETURN_TYPES = ("IMAGE",)
    FUNCTION = "make"

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": {"seed": ("INT", {})}}

    def make(self, seed: int) -> tuple[Tensor]:
        """Runs the node."""
        return (_decoded(_latents(torch.Generator().manual_seed(seed))),)


NODE_CLASS_MAPPINGS = {"StandInModel": StandInModel, "StandInClip": StandInClip}
