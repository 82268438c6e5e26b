"""What the training step asks of a dataset, and the paper's two-stage curriculum."""

from dataclasses import dataclass
from random import Random
from typing import Protocol

import torch
from torch import Tensor

from fw_core.film.caches import Mode
from fw_core.training.config import TrainConfig
from fw_core.weave.denoiser import Text
from fw_core.weave.layout import CHUNK_LATENTS, KEYFRAMES, PAST_LATENTS

# How many latents sampling has behind it: after an image, then after each chunk.
_DEFAULT_PASTS = range(1, PAST_LATENTS + 1, CHUNK_LATENTS)


@dataclass(frozen=True)
class Slots:
    """How full each cache is. An empty slot has no token, so a step's examples share one `Slots`.

    With `still`, the chunk is only the picture that opens its shot. `bucket_draw`, in 0..1, picks the size bucket.
    """

    keyframes: int
    past: int
    still: bool = False
    bucket_draw: float = 0

    @property
    def name(self) -> str:
        """The name of the loss curve that these examples belong on."""
        return "still" if self.still else Mode.of(shot=self.keyframes > 0, temporal=self.past > 0).label


def slots_at(step: int, config: TrainConfig) -> Slots:
    """Draws how full the caches are at a step.

    Stage 1 has only the Temporal Cache, which is empty as a shot opens. Stage 2 mixes all four modes.
    """
    rng = Random(f"{config.seed} {step}")
    in_stage2 = step >= config.stills.steps + config.stage1_steps
    if step < config.stills.steps or (in_stage2 and rng.random() < config.stills.share):
        return Slots(rng.randint(2, KEYFRAMES), 0, still=True)
    keyframes = 0
    if in_stage2 and rng.random() < config.step.with_shot_cache:
        keyframes = rng.randint(1, KEYFRAMES)
    past = 0
    if rng.random() >= 1 - config.step.with_temporal_cache:
        # Users' footage, and a chunk shortened for a beat, can leave any length.
        past = rng.choice(_DEFAULT_PASTS) if rng.random() < 0.75 else rng.randint(1, PAST_LATENTS)
    return Slots(keyframes, past, bucket_draw=rng.random())


@dataclass(frozen=True)
class Examples:
    """A batch of clean latents [B, C, T, H, W]. With no past, the chunk opens its shot and has one latent more.

    `keyframes` are stills from other shots of each chunk's scene, and `irrelevant` as many from other scenes.
    """

    chunk: Tensor
    past: Tensor
    keyframes: Tensor
    irrelevant: Tensor
    text: Text


class Footage(Protocol):
    """A dataset, which draws `count` examples whose caches are as full as `slots` says."""

    def __call__(self, slots: Slots, count: int, rng: torch.Generator) -> Examples: ...
