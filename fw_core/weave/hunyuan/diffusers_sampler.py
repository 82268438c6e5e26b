"""The command line's sampler: the host's `euler` or `lcm`, with its `simple` schedule, on diffusers' blocks."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Literal, Self

import torch
from torch import Tensor, nn

from fw_core.sampling.backbone import OnStep
from fw_core.sampling.draft import refining_sigmas
from fw_core.store.digest import digest
from fw_core.weave.backbone import Start
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.denoiser import TIMESTEPS, Denoiser, Text, add_noise, shifted
from fw_core.weave.hunyuan.weight_names import to_diffusers

Method = Literal["euler", "lcm"]


def _driver(checkpoint: Checkpoint, dtype: torch.dtype) -> nn.Module:
    """Loads a checkpoint's transformer onto this process's device.

    Its imports are here since they take seconds, which a film that is already in the store need not wait for.
    """
    from accelerate import init_empty_weights

    from fw_core.processes import processes
    from fw_core.weave.hunyuan.diffusers_driver import DiffusersDriver, build_transformer

    architecture = checkpoint.header.architecture
    with init_empty_weights():
        transformer = build_transformer(architecture)
    transformer.load_state_dict(to_diffusers(checkpoint.transformer, architecture), assign=True)
    return DiffusersDriver(transformer).to(processes().device, dtype).eval()


class DiffusersSampler:
    """A `Sampler` that runs its own denoising loop.

    `driver` is called when it is first needed, and `weights` is a digest of what it gives.
    """

    def __init__(
        self, driver: Callable[[], nn.Module], weights: str, steps: int, shift: float, method: Method = "euler"
    ) -> None:
        self._driver = cache(driver)
        self.steps = steps
        self._method = method
        timesteps_done = torch.arange(steps + 1) * TIMESTEPS // steps
        self._sigmas = shifted(1 - timesteps_done / TIMESTEPS, shift)
        self.identity = digest(method, weights, self._sigmas)

    @classmethod
    def of(
        cls,
        checkpoint: Checkpoint,
        steps: int,
        shift: float,
        method: Method = "euler",
        dtype: torch.dtype = torch.float32,
    ) -> Self:
        """A sampler of a checkpoint's transformer, which is loaded when the first chunk is sampled."""
        weights = digest(checkpoint.transformer, checkpoint.header.architecture.model_dump(), str(dtype))
        return cls(partial(_driver, checkpoint, dtype), weights, steps, shift, method)

    def __call__(self, denoiser: Denoiser, start: Start, text: Text, seed: int, on_step: OnStep) -> Tensor:
        driver = self._driver()
        rng = torch.Generator().manual_seed(seed + 1)  # as the host seeds it on a CPU
        weight = next(driver.parameters())
        sigmas = refining_sigmas(self._sigmas, start.strength)
        latents = start.noise if start.draft is None else add_noise(start.draft, start.noise, sigmas[0] * TIMESTEPS)
        latents = latents.to(weight.device)
        text = Text(text.tokens.to(weight), text.pooled.to(weight))
        for sigma, next_sigma in pairwise(sigmas.to(weight.device)):
            velocity = denoiser(driver, latents.to(weight), sigma[None] * TIMESTEPS, text)
            if self._method == "euler":
                latents = latents + (next_sigma - sigma) * velocity.float()
            else:
                fresh_noise = torch.randn(latents.shape, generator=rng).to(latents)
                latents = add_noise(latents - sigma * velocity.float(), fresh_noise, next_sigma * TIMESTEPS)
            on_step(None)
        return latents
