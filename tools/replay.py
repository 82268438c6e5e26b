"""A stand-in model that replays known footage in a closed loop, with errors of a known kind put in.

Like a real model, it knows the shot only by what it is given. It learns how the end of the shot differs in colour from
its footage, and goes on in that look. So an error that is stored is kept, and so is a wrong correction.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from fw_core.film.shot import Format
from fw_core.media.colour_maps import lab
from fw_core.media.pictures import to_floats
from fw_core.sampling.backbone import Decoded, Description, Model, OnStep
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.digest import digest
from fw_core.store.store import Store, Tensors
from fw_core.weave.backbone import FPS

# Spoils a clip [F, H, W, 3], given each frame's place [F, 1, 1, 1]: 0 for the first new frame, and less in the overlap.
Error = Callable[[Tensor, Tensor], Tensor]
_LEVELS = 17  # of the look-up table, on each axis


def delta_e(first: Tensor, second: Tensor) -> float:
    """The mean CIE76 difference over all pixels."""
    return float((lab(first) - lab(second)).norm(dim=-1).mean())


def _features(colours: Tensor) -> Tensor:
    """A line and 64 bumps, which is another and a freer family than the corrector's maps."""
    centres = torch.cartesian_prod(*[torch.linspace(0, 1, 4)] * 3)
    bumps = torch.exp(-torch.cdist(colours, centres).square() / 0.15)
    return torch.cat([torch.ones_like(colours[:, :1]), colours - 0.5, 0.1 * bumps], 1).double()


def _in_colours_of(given: Tensor, footage: Tensor) -> Tensor:
    """The footage, in the colours that its first frames have in `given`."""
    own = footage[: len(given)].reshape(-1, 3)
    stride = len(own) // 4000 | 1  # odd, so that the samples do not line up in columns
    features = _features(own[::stride])
    shifts = (given.reshape(-1, 3) - own)[::stride].double()
    ridge = 1e-6 * len(features) * torch.eye(features.shape[1])
    weights = torch.linalg.solve(features.T @ features + ridge, features.T @ shifts)
    table = (_features(torch.cartesian_prod(*[torch.linspace(0, 1, _LEVELS)] * 3)) @ weights).float()
    table = table.T.reshape(1, 3, _LEVELS, _LEVELS, _LEVELS)
    shift = F.grid_sample(table, footage.flip(-1)[None] * 2 - 1, align_corners=True)
    return (footage + shift[0].permute(1, 2, 3, 0)).clamp(0, 1)


@dataclass
class Replay:
    """A `Backbone` whose chunks but the first have the `error`. `grain` is the deviation of noise on the overlap."""

    footage: Tensor
    error: Error
    chunk: int = 12
    overlap: int = 5
    from_latents: bool = False
    grain: float = 0.0
    identity: str = field(init=False)

    def __post_init__(self) -> None:
        places = torch.arange(-self.overlap, self.chunk).view(-1, 1, 1, 1)
        sample = self.error(self.footage[:1].expand(len(places), -1, -1, -1), places)
        self.identity = digest(self.footage, sample, self.overlap, self.from_latents, self.grain)

    @property
    def description(self) -> Description:
        """A model of the footage's size that takes no references."""
        height, width = self.footage.shape[1:3]
        return Description("the replay", Format(width, height, FPS), 1, 0, 1, "pictures")

    def chunk_frames(self, past_frames: int, references: int) -> range:
        """One length only: a whole chunk, or what is left of the footage."""
        frames = min(self.chunk, len(self.footage) - past_frames)
        return range(frames, frames + 1)

    def notices(self, prompt: str) -> list[str]:
        """None, as the prompt is not read."""
        return []

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        """The next frames with their overlap, in the past's colours and with the error. Its latents are pictures."""
        if job.past is None:
            return {"video": self.footage[: job.frames]}
        latents = next(job.past.latents(), None) if self.from_latents else None
        given = latents["video"][-self.overlap :] if latents else job.past.pictures(self.overlap)
        frames = _in_colours_of(given, self.footage[job.past_frames - self.overlap : job.past_frames + job.frames])
        places = torch.arange(-self.overlap, job.frames).view(-1, 1, 1, 1)
        return {"video": self.error(frames, places).clamp(0, 1)}

    def decode(self, job: ChunkJob, latents: Tensors) -> Decoded:
        """Parts the overlap from the new frames, and adds the grain to it."""
        overlap, frames = latents["video"].clone().tensor_split([-job.frames])
        return Decoded(frames, overlap=overlap + self.grain * torch.randn(overlap.shape, generator=job.rng))

    def rendered(self, store: Store, correct_drift: bool = True, hold_look: bool = False) -> Tensor:
        """The whole shot as the render step stores it."""
        model = Model(self, correct_drift)
        shot = render(model, store, Request("A shot.", float(len(self.footage) / FPS), hold_look=hold_look)).shot
        return to_floats(list(store.frames(shot)))
