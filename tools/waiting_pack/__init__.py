"""A node pack with a stand-in model that waits in place of computing, so that one small machine can play many cards."""

import time
from fractions import Fraction
from pathlib import Path
from typing import Any

import folder_paths
import torch
import torch.nn.functional as F
from torch import Tensor

_SIDE = 64
_STEPS = 10


class _Backbone:
    """Its pictures are noise that depends on every input. It logs each chunk's key as it starts and as it ends.

    A file called `weights` in the server's own folder makes it another model.
    """

    def __init__(self, seconds: float) -> None:
        from fw_core.film.shot import Format
        from fw_core.sampling.backbone import Description

        self._seconds = seconds
        self._home = Path(folder_paths.base_path)
        self.identity = f"waiting {seconds} {(self._home / 'weights').exists()}"
        self.description = Description("a stand-in", Format(_SIDE, _SIDE, Fraction(24)), 16, 3, _STEPS, "stand-in")

    def chunk_frames(self, past_frames: int, references: int) -> range:
        return range(24, 25)

    def notices(self, prompt: str) -> list[str]:
        return []

    def _log(self, event: str, job: Any) -> None:
        with (self._home / "chunks.log").open("a") as log:
            print(event, job.request.key, file=log)

    def sample(self, job: Any, on_step: Any) -> dict[str, Tensor]:
        from fw_core.store.digest import generator

        self._log("started", job)
        for _ in range(_STEPS):
            time.sleep(self._seconds / _STEPS)
            on_step(None)
        self._log("ended", job)
        return {"video": torch.rand(1, 3, 2, 4, 4, generator=generator(job.request.key))}

    def decode(self, job: Any, latents: dict[str, Tensor]) -> Any:
        from fw_core.sampling.backbone import Decoded

        frames = F.interpolate(latents["video"], (job.frames, _SIDE, _SIDE), mode="trilinear")
        return Decoded(frames[0].permute(1, 2, 3, 0))


class WaitingModel:
    """A node that gives the stand-in as an FW_MODEL. A chunk is one second of film, and takes `seconds`."""

    RETURN_TYPES = ("FW_MODEL",)
    FUNCTION = "make"

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": {"seconds": ("FLOAT", {})}}

    def make(self, seconds: float) -> tuple[Any]:
        """Runs the node."""
        from fw_core.sampling.backbone import Model

        return (Model(_Backbone(seconds)),)


NODE_CLASS_MAPPINGS = {"WaitingModel": WaitingModel}
