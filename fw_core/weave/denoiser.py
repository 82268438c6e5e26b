"""One denoising step with both caches in context, written once for every driver.

With `cached` attention the context attends only to itself, at timestep 0, so its keys and values are computed once
a chunk. With `joint` attention, the paper's, it goes through every step beside the chunk. The two are different models:
weights work only with the attention that they were trained with.
"""

from dataclasses import dataclass
from math import inf
from typing import Protocol

import torch
from torch import Tensor

from fw_core.weave.kv_cache import KVCache, KVRecorder, KVReplayer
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

    def __call__(self, tokens: Tokens, timestep: Tensor, text: Text, kv_cache: KVCache | None) -> Tensor: ...


def add_noise(latents: Tensor, noise: Tensor, timestep: Tensor | float) -> Tensor:
    """Noises latents by HunyuanVideo's forward process. A tensor of timesteps broadcasts against the latents."""
    return torch.lerp(latents, noise, timestep / TIMESTEPS)


def shifted(sigmas: Tensor, shift: float) -> Tensor:
    """Moves noise levels towards 1, as flow models are trained and sampled."""
    return shift * sigmas / (1 + (shift - 1) * sigmas)


class Denoiser:
    """Predicts the velocity of one chunk, for one prompt. The cache latents come already noised.

    Before the first step, a sampler may set `kv_budget_bytes`: how much of the keys and values can stay on the card.
    """

    def __init__(self, recipe: Recipe, keyframes: Tensor | None, past: Tensor | None) -> None:
        self.recipe = recipe
        self.context = context_tokens(keyframes, past, recipe.keyframes_at)
        self.kv_budget_bytes = inf
        self._start = 0 if past is None else 1  # the chunk's place on RoPE's time axis
        self._replayer: KVReplayer | None = None

    @property
    def context_length(self) -> int:
        """The number of tokens in both caches."""
        return 0 if self.context is None else len(self.context)

    def __call__(self, driver: Driver, latents: Tensor, timestep: Tensor, text: Text) -> Tensor:
        chunk = pack(latents, self._start)
        if self.context is not None:
            self.context = self.context.like(latents)  # kept, since each copy to the card would wait for the card
        if self.context is None:
            patches = driver(chunk, timestep, text, None)
        elif self.recipe.attention == "joint":
            patches = driver(join([self.context, chunk]), timestep, text, None)[:, :, -len(chunk) :]
        else:
            if self._replayer is None:
                recorder = KVRecorder(self.kv_budget_bytes)
                no_text = Text(text.tokens[:, :1], text.pooled)
                driver(self.context, torch.zeros_like(timestep), no_text, recorder)
                self._replayer = KVReplayer(recorder.blocks, latents.device)
            patches = driver(chunk, timestep, text, self._replayer)
        output = unpack(patches, latents)
        if self.recipe.prediction == "x0":
            return (latents - output) / (timestep / TIMESTEPS).view(-1, 1, 1, 1, 1)
        return output
