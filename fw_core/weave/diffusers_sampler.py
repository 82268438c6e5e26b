"""The command line's sampler: the host's `euler` or `lcm`, with its `simple` schedule, on diffusers' blocks."""

from itertools import pairwise
from typing import Literal

import torch
from accelerate import PartialState, init_empty_weights
from torch import Tensor

from fw_core.backbone import OnStep
from fw_core.digest import digest
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.denoiser import TIMESTEPS, Denoiser, Text, add_noise, shifted
from fw_core.weave.diffusers_driver import DiffusersDriver, build_transformer
from fw_core.weave.weight_names import to_diffusers

Method = Literal["euler", "lcm"]


class DiffusersSampler:
    def __init__(
        self,
        checkpoint: Checkpoint,
        steps: int,
        shift: float,
        method: Method = "euler",
        dtype: torch.dtype = torch.float32,
    ) -> None:
        architecture = checkpoint.header.architecture
        with init_empty_weights():
            transformer = build_transformer(architecture)
        transformer.load_state_dict(to_diffusers(checkpoint.transformer, architecture), assign=True)
        self._device, self._dtype = PartialState().device, dtype
        self._driver = DiffusersDriver(transformer).to(self._device, dtype).eval()
        self._sigmas = shifted(1 - (torch.arange(steps + 1) * TIMESTEPS // steps) / TIMESTEPS, shift)
        self.steps, self._method = steps, method
        self.identity = digest(method, checkpoint.transformer, architecture.model_dump(), self._sigmas, str(dtype))

    def __call__(self, denoiser: Denoiser, noise: Tensor, text: Text, seed: int, on_step: OnStep) -> Tensor:
        latents, rng = noise.to(self._device), torch.Generator().manual_seed(seed + 1)  # as the host seeds it on a CPU
        text = Text(text.tokens.to(self._device, self._dtype), text.pooled.to(self._device, self._dtype))
        for sigma, following in pairwise(self._sigmas.to(self._device)):
            velocity = denoiser(self._driver, latents.to(self._dtype), sigma[None] * TIMESTEPS, text)
            if self._method == "euler":
                latents = latents + (following - sigma) * velocity.float()
            else:
                fresh = torch.randn(noise.shape, generator=rng).to(latents)
                latents = add_noise(latents - sigma * velocity.float(), fresh, following * TIMESTEPS)
            on_step(None)
        return latents
