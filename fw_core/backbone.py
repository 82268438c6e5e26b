"""What the render step needs from a video model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from fw_core.caches import Mode
from fw_core.errors import FilmWeaverError
from fw_core.film import Format

MOST_SIDE = 4096


@dataclass(frozen=True)
class Description:
    """On the frame grid, 1 + n latents are 1 + n x `frames_per_latent` frames, so a shot opens with one latent more."""

    name: str
    format: Format
    size_multiple: int
    frames_per_latent: int
    chunk_latents: int
    past_latents: int
    decode_latents: int  # how many past latents are decoded in front of a chunk
    most_references: int
    steps: int
    modes: frozenset[Mode] = frozenset(Mode)
    for_other_modes: str = ""  # what to do about a mode that is not in `modes`

    def __post_init__(self) -> None:
        for name, size in (("width", self.format.width), ("height", self.format.height)):
            if not self.size_multiple <= size <= MOST_SIDE:
                raise FilmWeaverError(f"The {name} is {size}. Set it between {self.size_multiple} and {MOST_SIDE}.")
            if off := size % self.size_multiple:
                raise FilmWeaverError(
                    f"The {name} is {size}, but {self.name} needs a multiple of {self.size_multiple}. "
                    f"Set it to {size - off} or {size - off + self.size_multiple}."
                )

    def chunk_frames(self, opens_shot: bool) -> int:
        return self.chunk_latents * self.frames_per_latent + opens_shot


class Codec(Protocol):
    """Frames are [F, H, W, 3] in 0..1. Latents are [1, C, T, h, w], scaled as the transformer takes them."""

    @property
    def identity(self) -> str: ...

    def encode(self, frames: Tensor) -> Tensor: ...

    def decode(self, latents: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class ChunkRequest:
    """Both caches as clean latents, or None where empty. All randomness must come from `rng`."""

    prompt: str
    keyframes: Tensor | None
    past: Tensor | None
    rng: torch.Generator


@runtime_checkable
class Backbone(Protocol):
    @property
    def description(self) -> Description: ...

    @property
    def codec(self) -> Codec: ...

    @property
    def identity(self) -> str:
        """A digest of everything but the request that decides a chunk."""

    def notices(self, prompt: str) -> list[str]:
        """What the user should know about sampling this prompt."""

    def sample(self, request: ChunkRequest, on_step: Callable[[], None]) -> Tensor:
        """The chunk's latents."""
