"""One denoising step with both caches in context, written once for every driver.

With `cached` attention the context attends only to itself, at timestep 0, so its keys and values are computed once
a chunk. With `joint` attention, the paper's, it goes through every step beside the chunk. The two forms are different
models: weights work only in the form that they were trained in.
"""

from dataclasses import dataclass
from math import inf
from typing import Protocol

import torch
from torch import Tensor

from fw_core.weave.exchange import KVCache, Record, Replay
from fw_core.weave.layout import Tokens, context_tokens, join, pack, unpack
from fw_core.weave.recipe import Recipe

TIMESTEPS = 1000


@dataclass(frozen=True)
class Text:
    """A prompt's token embeddings [B, L, D], cropped to their real length, and its pooled embedding [B, P]."""

    tokens: Tensor
    pooled: Tensor


class Driver(Protocol):
    """One pass of a HunyuanVideo transformer over tokens at free positions. Gives patches of the same shape."""

    def __call__(self, tokens: Tokens, timestep: Tensor, text: Text, exchange: KVCache | None) -> Tensor: ...


def add_noise(latents: Tensor, noise: Tensor, timestep: Tensor | float) -> Tensor:
    """HunyuanVideo's forward process. A tensor of timesteps broadcasts against the latents."""
    return torch.lerp(latents, noise, timestep / TIMESTEPS)


def shifted(sigmas: Tensor, shift: float) -> Tensor:
    """Noise levels moved towards 1, as flow models are trained and sampled."""
    return shift * sigmas / (1 + (shift - 1) * sigmas)


class Denoiser:
    """Predicts the velocity of one chunk, for one prompt. The cache latents come already noised.

    Before the first step, a sampler may set `room`: the bytes of keys and values that can stay on the card.
    """

    def __init__(self, recipe: Recipe, keyframes: Tensor | None, past: Tensor | None) -> None:
        self.recipe = recipe
        self.context = context_tokens(keyframes, past, recipe.keyframes_at)
        self.room = inf
        self._start = 0 if past is None else 1
        self._replay: Replay | None = None

    @property
    def context_length(self) -> int:
        return 0 if self.context is None else len(self.context)

    def __call__(self, driver: Driver, latents: Tensor, timestep: Tensor, text: Text) -> Tensor:
        chunk = pack(latents, self._start)
        self.context = self.context and self.context.like(latents)  # kept, as a copy to the card waits for it
        if self.context is None:
            patches = driver(chunk, timestep, text, None)
        elif self.recipe.attention == "joint":
            patches = driver(join([self.context, chunk]), timestep, text, None)[:, :, -len(chunk) :]
        else:
            if self._replay is None:
                record = Record(self.room)
                no_text = Text(text.tokens[:, :1], text.pooled)
                driver(self.context, torch.zeros_like(timestep), no_text, record)
                self._replay = Replay(record.blocks, latents.device)
            patches = driver(chunk, timestep, text, self._replay)
        output = unpack(patches, latents)
        if self.recipe.prediction == "x0":
            return (latents - output) / (timestep / TIMESTEPS).view(-1, 1, 1, 1, 1)
        return output
