"""What the adapters for public models share.

These models sample a clip whose first frames repeat the end of the shot and are then dropped.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import torch
from comfy_api.latest import io
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import to_floats
from fw_core.media.video import SAMPLE_RATE
from fw_core.sampling.backbone import Decoded, Description, OnStep
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.prompt_encoding import Prompts
from fw_core.store.digest import digest
from fw_core.store.store import Tensors

from .sampler import HostSampler
from .vram import as_a_node, on_edge_device
from .wiring import Wiring

_CODE_VERSION = 1  # raise it when the same inputs would give another chunk
_MAX_FRAMES = 1000


@dataclass(frozen=True)
class Grid:
    """The clip lengths that a VAE takes: `first`, then every `step` frames. A lone picture always works too."""

    first: int
    step: int

    def floor(self, frames: int) -> int:
        return frames - (frames - self.first) % self.step if frames >= self.first else min(frames, 1)


def length_input(default: int, grid: Grid, overlap: int, trained: str = "", tail: int = 0) -> Any:
    """The `clip_frames` widget."""
    return io.Int.Input(
        "clip_frames",
        default=default,
        min=overlap + grid.step + tail,
        max=_MAX_FRAMES,
        step=grid.step,
        advanced=True,
        tooltip=f"The longest clip to sample, of which up to {overlap} frames repeat the past. "
        f"It was trained at {trained or default}.",
    )


def negative_input(default: str) -> Any:
    """The `negative` widget."""
    return io.String.Input("negative", multiline=True, default=default, tooltip="What no shot should show.")


def as_audio(waveform: Tensor) -> dict[str, Any]:
    """Stored sound [2, samples] as the host's AUDIO."""
    return {"waveform": waveform[None], "sample_rate": SAMPLE_RATE}


class StoringVae:
    """A VAE for the stock nodes to call. It encodes the same pixels only once, such as a keyframe or a grey clip."""

    def __init__(self, vae: Any, job: ChunkJob) -> None:
        self._vae = vae
        self._job = job

    def __getattr__(self, name: str) -> Any:
        return getattr(self._vae, name)

    def encode(self, pixels: Tensor) -> Tensor:
        return on_edge_device(self._job.encoded(as_a_node()(self._vae.encode), pixels))


class PublicBackbone(ABC):
    """A subclass gives `grid`, `max_overlap`, `conditioning` and `sample`."""

    grid: Grid
    max_overlap: int
    min_trained_frames = 0  # a shorter chunk is the start of a clip of this length

    def __init__(self, wiring: Wiring, description: Description, sampler: HostSampler, *identity: object) -> None:
        settings = wiring.settings
        self.sampler = sampler
        self.width = description.format.width
        self.height = description.format.height
        self.clip = settings["clip"]
        self.vae = settings["vae"]
        self.audio_vae: Any = settings.get("audio_vae")
        self.length: int = settings["clip_frames"]
        shortest = self.max_overlap + self.grid.step + description.blurred_tail
        if not shortest <= self.length <= _MAX_FRAMES or self.grid.floor(self.length) != self.length:
            nearest = self.grid.floor(min(max(self.length, shortest), _MAX_FRAMES))
            raise FilmWeaverError(
                f"{description.name} cannot sample {self.length} frames. Set `clip_frames` to {nearest}."
            )
        first_trained = self.grid.floor(min(max(self.min_trained_frames, self.grid.first), self.length))
        self.description = replace(description, trained_frames=range(first_trained, self.length + 1, self.grid.step))
        self._negative = settings.get("negative", "").strip() if sampler.cfg != 1 else None
        parts = (description.name, sampler.identity, wiring.identity("clip"), self.length, self._negative)
        self.identity = digest(_CODE_VERSION, parts, identity)
        clip = self.clip
        self._encoded = Prompts(as_a_node()(lambda text: clip.encode_from_tokens_scheduled(clip.tokenize(text))))

    def overlap(self, past_frames: int, references: int) -> int:
        """How many frames of the past a clip repeats."""
        return self.grid.floor(min(past_frames, self.max_overlap))

    def overlap_of(self, job: ChunkJob) -> int:
        return self.overlap(job.past_frames, job.reference_count)

    def length_of(self, job: ChunkJob) -> int:
        """The frames of the clip to sample."""
        return max(self.overlap_of(job) + job.frames, min(self.min_trained_frames, self.length))

    def chunk_frames(self, past_frames: int, references: int) -> range:
        overlap = self.overlap(past_frames, references)
        shortest = self.grid.floor(max(overlap, self.grid.first)) + self.grid.step
        return range(shortest - overlap, self.length - overlap + 1, self.grid.step)

    def notices(self, prompt: str) -> list[str]:
        return []

    def prompts(self, job: ChunkJob) -> tuple[Any, Any]:
        """Positive and negative conditioning. At cfg 1 the sampler never reads the second."""
        positive = self._encoded(job.prompt, job.upcoming_prompts)
        return positive, positive if self._negative is None else self._encoded(self._negative)

    @staticmethod
    def seed(job: ChunkJob) -> int:
        return int(torch.randint(2**31, (), generator=job.rng))

    def stills(self, job: ChunkJob) -> list[Tensor]:
        """The references' latents. Each is encoded alone, or the VAE would read them as a clip."""
        return [StoringVae(self.vae, job).encode(to_floats([picture])) for picture in job.references]

    @abstractmethod
    def conditioning(self, job: ChunkJob) -> tuple[Any, ...]:
        """A chunk's positive and negative conditioning, and the latent to sample."""

    @as_a_node()
    def draft_latents(self, job: ChunkJob) -> Tensor:
        """The latents of the whole clip that refining starts from: the draft, enlarged and encoded."""
        latents: Tensor = self.vae.encode(job.starting_pictures(self.overlap_of(job), self.length_of(job)))
        return latents

    def with_draft(self, job: ChunkJob, latent: dict[str, Any]) -> dict[str, Any]:
        """The latent to sample, with the job's draft in it. Any latents in front of the clip are its references'."""
        draft = self.draft_latents(job)
        in_front = self.stills(job) if latent["samples"].shape[2] > draft.shape[2] else []
        return {"samples": torch.cat([*in_front, draft], 2)}

    def denoised(self, job: ChunkJob, on_step: OnStep, sampler: HostSampler | None = None, **options: Any) -> Any:
        """All the latents that the sampler gives for a chunk, from noise or from its draft."""
        positive, negative, latent = self.conditioning(job)
        if job.draft:
            latent = self.with_draft(job, latent)
        sample = sampler or self.sampler
        return sample(positive, negative, latent, self.seed(job), on_step, strength=job.request.strength, **options)

    @abstractmethod
    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        """The whole clip's latents, with those of any references cut off."""

    @as_a_node()
    def decode(self, job: ChunkJob, latents: Tensors) -> Decoded:
        """Decodes a clip, and parts its new frames and sound from those that repeat the past."""
        overlap = self.overlap_of(job)
        repeated, frames = self.vae.decode(latents["video"])[0].tensor_split([overlap])
        if "sound" not in latents or job.draft:
            return Decoded(frames, overlap=repeated)
        # Not by VAE Decode Audio, which levels each clip alone and so would step the volume at every join.
        waveform = self.audio_vae.decode(latents["sound"])[0].T
        rate = self.audio_vae.first_stage_model.output_sample_rate
        return Decoded(frames, (waveform[:, round(overlap * rate / self.description.format.fps) :], rate), repeated)
