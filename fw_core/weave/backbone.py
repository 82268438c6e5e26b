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
    """A VAE, or the demo's stand-in for one.

    1 + 4n frames [F, H, W, 3] in 0..1 are 1 + n latents [1, C, T, h, w], scaled as the transformer takes them.
    """

    @property
    def identity(self) -> str:
        """A digest of its weights."""

    @property
    def latent_shape(self) -> tuple[int, int, int]:
        """A latent's channels, height and width."""

    @property
    def decode_latents(self) -> int:
        """How many past latents are decoded in front of a chunk."""

    def encode(self, frames: Tensor) -> Tensor:
        """Turns frames into latents."""

    def decode(self, latents: Tensor) -> Tensor:
        """Turns latents into frames."""


class TextEncoder(Protocol):
    """Turns a prompt into the transformer's text embeddings."""

    @property
    def identity(self) -> str:
        """A digest of its weights."""

    def __call__(self, prompt: str) -> Text: ...

    def notices(self, prompt: str) -> list[str]:
        """What the artist should know about how this prompt will be read."""


@dataclass(frozen=True)
class Start:
    """What denoising starts from: `noise`, or the latents of a `draft` with that noise at the level `strength`."""

    noise: Tensor
    draft: Tensor | None = None
    strength: float = 1.0


class Sampler(Protocol):
    """Owns the transformer, and takes noise to clean latents."""

    @property
    def identity(self) -> str:
        """A digest of the transformer's weights and the sampler's settings."""

    @property
    def steps(self) -> int:
        """The number of denoising steps for a chunk."""

    def __call__(self, denoiser: Denoiser, start: Start, text: Text, seed: int, on_step: OnStep) -> Tensor:
        """Denoises one chunk. `seed` is for samplers that draw noise of their own."""


def describe(name: str, width: int, height: int, steps: int, codec: str, trained: bool = True) -> Description:
    """Describes a model of the paper's layout. One that FilmWeaver has not `trained` can use neither cache."""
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
    """The `Backbone` that puts both caches in the transformer's context."""

    description: Description
    recipe: Recipe
    codec: Codec
    text_encoder: TextEncoder
    sampler: Sampler

    @cached_property
    def identity(self) -> str:
        """A digest of all that decides a chunk's latents, besides the request and the codec."""
        parts = (self.text_encoder.identity, self.sampler.identity)
        return digest("weave", _CODE_VERSION, self.recipe.model_dump(), parts)

    @cached_property
    def _prompts(self) -> Prompts[Text]:
        return Prompts(self.text_encoder)

    def chunk_frames(self, past_frames: int, references: int) -> range:
        """The lengths that the next chunk can have: whole latents, and one frame more if it opens the shot."""
        opening_frames = 1 if past_frames == 0 else 0
        shortest = opening_frames + FRAMES_PER_LATENT
        longest = opening_frames + CHUNK_LATENTS * FRAMES_PER_LATENT
        return range(shortest, longest + 1, FRAMES_PER_LATENT)

    def notices(self, prompt: str) -> list[str]:
        """What the text encoder has to say about the prompt."""
        return self.text_encoder.notices(prompt)

    def _keyframes(self, job: ChunkJob) -> Tensor | None:
        """The Shot Cache's latents, or None if it is empty. Each keyframe is encoded alone, as a still."""
        stills = [job.encoded(self.codec.encode, to_floats([picture])) for picture in job.references]
        return torch.cat(stills, 2) if stills else None

    def _past(self, job: ChunkJob, limit: int) -> Tensor | None:
        """The shot's last `limit` latents, or None as it opens. Where none are stored, its pictures are encoded."""
        if job.past is None:
            return None
        parts: list[Tensor] = []
        count = 0
        for latents in job.past.latents():
            parts.insert(0, latents["video"])
            count += latents["video"].shape[2]
            if count >= limit:
                break
        if count < limit and (earlier := job.past.before_latents):
            whole_latents = min((earlier.frames - 1) // FRAMES_PER_LATENT, PAST_LATENTS - 1)
            tail = earlier.pictures(1 + whole_latents * FRAMES_PER_LATENT)
            parts.insert(0, job.encoded(self.codec.encode, tail))
        return torch.cat(parts, 2)[:, :, -limit:]

    def _draft(self, job: ChunkJob, length: int) -> Tensor | None:
        """The `length` latents of the job's draft, encoded behind the frames that lead up to them."""
        if job.draft is None:
            return None
        lead = min(1 + (job.past_frames - 1) // FRAMES_PER_LATENT, self.codec.decode_latents)
        overlap = 1 + (lead - 1) * FRAMES_PER_LATENT if lead else 0
        frames = 1 + (lead + length - 1) * FRAMES_PER_LATENT
        return self.codec.encode(job.starting_pictures(overlap, frames))[:, :, lead:].cpu()

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        """Samples a chunk's latents, with both caches noised as the recipe says."""

        def noised(cache: Tensor | None, timestep: int) -> Tensor | None:
            if cache is None:
                return None
            return add_noise(cache, torch.randn(cache.shape, generator=job.rng), timestep)

        channels, height, width = self.codec.latent_shape
        length = CHUNK_LATENTS + 1 if job.past is None else CHUNK_LATENTS
        noise = torch.randn(1, channels, length, height, width, generator=job.rng)
        seed = int(torch.randint(2**31, (), generator=job.rng))
        keyframes = noised(self._keyframes(job), self.recipe.shot_noise)
        past = noised(self._past(job, PAST_LATENTS), self.recipe.temporal_noise)
        denoiser = Denoiser(self.recipe, keyframes, past)
        text = self._prompts(job.prompt, job.upcoming_prompts)
        start = Start(noise, self._draft(job, length), job.request.strength)
        latents = self.sampler(denoiser, start, text, seed, on_step)
        # The model was trained on whole chunks, so a short one is the start of a whole one.
        return {"video": latents[:, :, : ceil(job.frames / FRAMES_PER_LATENT)]}

    def decode(self, job: ChunkJob, latents: Tensors) -> Decoded:
        """Decodes a chunk behind the last latents of its shot, which are returned as the overlap."""
        past = self._past(job, self.codec.decode_latents)
        window = latents["video"] if past is None else torch.cat([past, latents["video"]], 2)
        frames = self.codec.decode(window)
        # The window's first latent is decoded as a still, so its frame is no measure of drift.
        return Decoded(frames[-job.frames :], overlap=frames[1 : -job.frames])
