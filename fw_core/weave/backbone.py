"""The paper's backbone, put together from a codec, a text encoder and a sampler."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import ceil
from typing import Protocol

import torch
from torch import Tensor

from fw_core.film.caches import Mode
from fw_core.film.shot import Format
from fw_core.media.pictures import to_floats
from fw_core.sampling.backbone import Decoded, Description, OnStep
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.prompt_encoding import Prompts
from fw_core.store.digest import digest
from fw_core.store.store import Tensors
from fw_core.weave.denoiser import Denoiser, Text, add_noise
from fw_core.weave.layout import CHUNK_LATENTS, FRAMES_PER_LATENT, KEYFRAMES, PAST_LATENTS
from fw_core.weave.recipe import Recipe

FPS = Fraction(24)
SIZE_MULTIPLE = 16
_CODE_VERSION = 1  # raise it when the same inputs would give another chunk


class Codec(Protocol):
    """1 + 4n frames [F, H, W, 3] in 0..1 are 1 + n latents [1, C, T, h, w], scaled as the transformer takes them."""

    @property
    def identity(self) -> str: ...

    @property
    def latent_shape(self) -> tuple[int, int, int]:
        """Channels, height and width."""

    @property
    def decode_latents(self) -> int:
        """How many past latents are decoded in front of a chunk."""

    def encode(self, frames: Tensor) -> Tensor: ...

    def decode(self, latents: Tensor) -> Tensor: ...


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

    def __call__(self, denoiser: Denoiser, noise: Tensor, text: Text, seed: int, on_step: OnStep) -> Tensor:
        """`seed` is for samplers that draw noise of their own."""


def describe(name: str, width: int, height: int, steps: int, codec: str, trained: bool = True) -> Description:
    return Description(
        name=name if trained else f"{name} without FilmWeaver weights",
        format=Format(width, height, FPS),
        size_multiple=SIZE_MULTIPLE,
        max_references=KEYFRAMES,
        steps=steps,
        codec=codec,
        modes=frozenset(Mode if trained else [Mode.NO_CACHE]),
        for_other_modes="Load a checkpoint or LoRA from `filmweaver train`, or choose vace, h3 or demo.",
    )


@dataclass(frozen=True)
class WeaveBackbone:
    description: Description
    recipe: Recipe
    codec: Codec
    text_encoder: TextEncoder
    sampler: Sampler

    @cached_property
    def identity(self) -> str:
        parts = (self.text_encoder.identity, self.sampler.identity)
        return digest("weave", _CODE_VERSION, self.recipe.model_dump(), parts)

    @cached_property
    def _prompts(self) -> Prompts[Text]:
        return Prompts(self.text_encoder)

    def chunk_frames(self, past_frames: int, references: int) -> range:
        opening = past_frames == 0
        return range(FRAMES_PER_LATENT + opening, CHUNK_LATENTS * FRAMES_PER_LATENT + opening + 1, FRAMES_PER_LATENT)

    def notices(self, prompt: str) -> list[str]:
        return self.text_encoder.notices(prompt)

    def _keyframes(self, job: ChunkJob) -> Tensor | None:
        """Each is encoded alone, as a still."""
        stills = [job.encoded(self.codec.encode, to_floats([picture])) for picture in job.references]
        return torch.cat(stills, 2) if stills else None

    def _past(self, job: ChunkJob, most: int) -> Tensor | None:
        if job.past is None:
            return None
        parts: list[Tensor] = []
        for latents in job.past.latents():
            parts.insert(0, latents["video"])
            if sum(part.shape[2] for part in parts) >= most:
                break
        else:
            if earlier := job.past.before_latents:
                whole_latents = min((earlier.frames - 1) // FRAMES_PER_LATENT, PAST_LATENTS - 1)
                tail = earlier.pictures(1 + whole_latents * FRAMES_PER_LATENT)
                parts.insert(0, job.encoded(self.codec.encode, tail))
        return torch.cat(parts, 2)[:, :, -most:]

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        def noised(cache: Tensor | None, timestep: int) -> Tensor | None:
            if cache is None:
                return None
            return add_noise(cache, torch.randn(cache.shape, generator=job.rng), timestep)

        channels, height, width = self.codec.latent_shape
        noise = torch.randn(1, channels, CHUNK_LATENTS + (job.past is None), height, width, generator=job.rng)
        seed = int(torch.randint(2**31, (), generator=job.rng))
        keyframes = noised(self._keyframes(job), self.recipe.shot_noise)
        past = noised(self._past(job, PAST_LATENTS), self.recipe.temporal_noise)
        denoiser = Denoiser(self.recipe, keyframes, past)
        text = self._prompts(job.prompt, job.upcoming_prompts)
        latents = self.sampler(denoiser, noise, text, seed, on_step)
        # The model was trained on whole chunks, so a short one is the start of a whole one.
        return {"video": latents[:, :, : ceil(job.frames / FRAMES_PER_LATENT)]}

    def decode(self, job: ChunkJob, latents: Tensors) -> Decoded:
        past = self._past(job, self.codec.decode_latents)
        window = latents["video"] if past is None else torch.cat([past, latents["video"]], 2)
        frames = self.codec.decode(window)
        # The window's first latent is decoded as a still, so its frame is no measure of drift.
        return Decoded(frames[-job.frames :], overlap=frames[1 : -job.frames])
