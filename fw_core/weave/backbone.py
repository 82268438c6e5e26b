"""The paper's backbone, put together from a codec, a text encoder and a sampler."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from fw_core.backbone import ChunkRequest, Codec, Description
from fw_core.caches import Mode
from fw_core.digest import digest
from fw_core.film import Format
from fw_core.weave.denoiser import Denoiser, Text, add_noise
from fw_core.weave.layout import CHUNK_LATENTS, FRAMES_PER_LATENT, KEYFRAMES, PAST_LATENTS
from fw_core.weave.recipe import Recipe

FPS = Fraction(24)
SIZE_MULTIPLE = 16
_CODE_VERSION = 1  # raise it when the same inputs would give another chunk


class WeaveCodec(Codec, Protocol):
    @property
    def latent_shape(self) -> tuple[int, int, int]:
        """Channels, height and width."""


class TextEncoder(Protocol):
    @property
    def identity(self) -> str: ...

    def __call__(self, prompt: str) -> Text: ...

    def notices(self, prompt: str) -> list[str]: ...


class Sampler(Protocol):
    """Owns the transformer, and takes noise to clean latents."""

    @property
    def identity(self) -> str: ...

    @property
    def steps(self) -> int: ...

    def __call__(self, denoiser: Denoiser, noise: Tensor, text: Text, seed: int, on_step: Callable[[], None]) -> Tensor:
        """`seed` is for samplers that draw noise of their own."""


def describe(name: str, width: int, height: int, steps: int, decode_latents: int, trained: bool) -> Description:
    return Description(
        name=name if trained else f"{name} without FilmWeaver weights",
        format=Format(width, height, FPS),
        size_multiple=SIZE_MULTIPLE,
        frames_per_latent=FRAMES_PER_LATENT,
        chunk_latents=CHUNK_LATENTS,
        past_latents=PAST_LATENTS,
        decode_latents=decode_latents,
        most_references=KEYFRAMES,
        steps=steps,
        modes=frozenset(Mode if trained else [Mode.NO_CACHE]),
        for_other_modes="Load a checkpoint or LoRA from `filmweaver train`, or choose the demo backbone.",
    )


@dataclass(frozen=True)
class WeaveBackbone:
    description: Description
    recipe: Recipe
    codec: WeaveCodec
    text_encoder: TextEncoder
    sampler: Sampler
    standing_notices: tuple[str, ...] = ()

    @cached_property
    def identity(self) -> str:
        parts = (self.text_encoder.identity, self.sampler.identity, self.codec.latent_shape)
        return digest("weave", _CODE_VERSION, self.recipe.model_dump(), parts)

    def notices(self, prompt: str) -> list[str]:
        return [*self.standing_notices, *self.text_encoder.notices(prompt)]

    def sample(self, request: ChunkRequest, on_step: Callable[[], None]) -> Tensor:
        def noised(cache: Tensor | None, timestep: int) -> Tensor | None:
            return (
                None if cache is None else add_noise(cache, torch.randn(cache.shape, generator=request.rng), timestep)
            )

        channels, height, width = self.codec.latent_shape
        noise = torch.randn(1, channels, CHUNK_LATENTS + (request.past is None), height, width, generator=request.rng)
        seed = int(torch.randint(2**31, (), generator=request.rng))
        keyframes, past = (
            noised(request.keyframes, self.recipe.shot_noise),
            noised(request.past, self.recipe.temporal_noise),
        )
        return self.sampler(
            Denoiser(self.recipe, keyframes, past), noise, self.text_encoder(request.prompt), seed, on_step
        )
