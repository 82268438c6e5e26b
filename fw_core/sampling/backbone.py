"""What the render step needs from a video model. docs/backbones.md says how to add one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode
from fw_core.film.shot import Format
from fw_core.media.pictures import Picture
from fw_core.sampling.past import Past
from fw_core.store.store import Tensors

MAX_SIDE = 4096
OnStep = Callable[[object], None]  # called after each step, with the host's live preview or None


@dataclass(frozen=True)
class Description:
    """`codec` is a digest of the VAE: backbones that share it can extend each other's shots."""

    name: str
    format: Format
    size_multiple: int
    max_references: int
    steps: int
    codec: str
    modes: frozenset[Mode] = frozenset(Mode)
    for_other_modes: str = ""  # what to do about a mode that is not in `modes`
    sound: bool = False

    def __post_init__(self) -> None:
        for name, size in (("width", self.format.width), ("height", self.format.height)):
            if not self.size_multiple <= size <= MAX_SIDE:
                raise FilmWeaverError(f"The {name} is {size}. Set it between {self.size_multiple} and {MAX_SIDE}.")
            if off := size % self.size_multiple:
                raise FilmWeaverError(
                    f"The {name} is {size}, but {self.name} needs a multiple of {self.size_multiple}. "
                    f"Set it to {size - off} or {size - off + self.size_multiple}."
                )


@dataclass(frozen=True)
class ChunkRequest:
    """All randomness must come from `rng`.

    `stored(encode, pixels)` is `encode(pixels)`, run only if the store has not seen these pixels with this codec.
    `frames` is how many new frames to make, and is one of `Backbone.chunk_frames`. `upcoming` is the model's.
    """

    prompt: str
    references: tuple[Picture, ...]
    past: Past | None
    rng: torch.Generator
    stored: Callable[[Callable[[Tensor], Tensor], Tensor], Tensor]
    frames: int
    upcoming: tuple[str, ...] = ()

    @property
    def held(self) -> int:
        return self.past.frames if self.past else 0


@dataclass(frozen=True)
class Decoded:
    """A chunk's new frames [F, H, W, 3] in 0..1, and their sound as ([channels, samples], samples a second).

    `overlap` is the frames in front of those, which repeat the end of the shot. Drift is measured on them.
    """

    frames: Tensor
    sound: tuple[Tensor, int] | None = None
    overlap: Tensor | None = None


class Backbone(Protocol):
    @property
    def description(self) -> Description: ...

    @property
    def identity(self) -> str:
        """A digest of everything but the request and the description that decides a chunk."""

    def chunk_frames(self, held: int, references: int) -> range:
        """The numbers of new frames that a chunk can add to a shot that holds `held`. The last is a whole chunk."""

    def notices(self, prompt: str) -> list[str]:
        """What the user should know about sampling this prompt."""

    def sample(self, request: ChunkRequest, on_step: OnStep) -> Tensors:
        """The chunk's latents: `video`, and `sound` if it has any."""

    def decode(self, request: ChunkRequest, latents: Tensors) -> Decoded: ...


@dataclass(frozen=True)
class Model:
    """A backbone with the settings that apply to any. `upcoming` prompts may be encoded early, and change nothing.

    `correct_drift` removes the error measured at each join. `hold_look` is set for a shot that asks to keep its look.
    """

    backbone: Backbone
    correct_drift: bool = True
    upcoming: tuple[str, ...] = ()
    hold_look: bool = False
