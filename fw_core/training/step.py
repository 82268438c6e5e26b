"""The paper's training step: negatives in the Shot Cache, noise on both caches, and the flow-matching loss."""

import torch
from torch import Tensor, nn

from fw_core.training.config import StepConfig
from fw_core.training.examples import Examples
from fw_core.weave.denoiser import TIMESTEPS, Denoiser, Text, add_noise, shifted
from fw_core.weave.recipe import Recipe

_MIN_SIGMA = 1e-3


def with_negatives(keyframes: Tensor, irrelevant: Tensor, chance: float, rng: torch.Generator) -> Tensor:
    """Swaps each keyframe for an irrelevant one by chance, but always leaves one that belongs."""
    batch, _, count = keyframes.shape[:3]
    swap = torch.rand(batch, count, generator=rng) < chance
    swap[torch.arange(batch), torch.randint(count, (batch,), generator=rng)] = False
    return torch.where(swap[:, None, :, None, None].to(keyframes.device), irrelevant, keyframes)


def noised_cache(latents: Tensor, timesteps: tuple[int, int], rng: torch.Generator) -> Tensor:
    """Noises each example's cache to its own timestep, drawn evenly from the range."""
    timestep = torch.empty(len(latents), 1, 1, 1, 1).uniform_(*timesteps, generator=rng)
    return add_noise(latents, torch.randn(latents.shape, generator=rng).to(latents), timestep.to(latents))


class TrainingStep(nn.Module):
    """The loss of one batch of examples.

    It is a module, so that a distributed wrapper sees the context's pass and the chunk's as one forward.
    """

    def __init__(
        self, driver: nn.Module, recipe: Recipe, config: StepConfig, dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__()
        self.driver = driver
        self.recipe = recipe
        self.config = config
        self.dtype = dtype

    def forward(self, examples: Examples, rng: torch.Generator, shift: float | None = None) -> Tensor:
        """Gives the flow-matching loss. `shift` replaces the config's shift of the noise levels."""
        config = self.config
        device = next(self.parameters()).device
        keyframes = past = None
        if examples.keyframes.shape[2]:
            mixed = with_negatives(examples.keyframes, examples.irrelevant, config.negatives, rng)
            keyframes = noised_cache(mixed.float(), config.shot_noise, rng)
        if examples.past.shape[2]:
            past = noised_cache(examples.past.float(), config.temporal_noise, rng)

        chunk = examples.chunk.to(device, torch.float32)
        # One noise level from each of `batch` equal strata, which steadies the gradient.
        strata = (torch.randperm(len(chunk), generator=rng) + torch.rand(len(chunk), generator=rng)) / len(chunk)
        sigma = shifted(strata, shift or config.shift).clamp(min=_MIN_SIGMA).to(device)
        timestep = sigma * TIMESTEPS
        noise = torch.randn(chunk.shape, generator=rng).to(chunk)
        noisy = add_noise(chunk, noise, timestep.view(-1, 1, 1, 1, 1))
        text = Text(examples.text.tokens.to(device, self.dtype), examples.text.pooled.to(device, self.dtype))

        velocity = Denoiser(self.recipe, keyframes, past)(self.driver, noisy, timestep, text)
        error = (velocity - (noise - chunk)).square().mean((1, 2, 3, 4))
        weight = (sigma / sigma.clamp(min=config.full_weight_above)).square()
        return (error * weight).mean()
