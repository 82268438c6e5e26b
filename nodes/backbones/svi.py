"""Wan 2.2 I2V with the SVI 2.0 Pro LoRA, which extends a shot from an anchor picture and its last raw latent."""

from typing import Any

import torch

from fw_core.film.caches import Mode
from fw_core.media.pictures import to_floats
from fw_core.sampling.backbone import OnStep
from fw_core.sampling.job import ChunkJob
from fw_core.store.store import Tensors

from . import wan
from .public import PublicBackbone, StoringVae
from .sampler import HostSampler, Sampling, recipe_input
from .vram import on_edge_device
from .wiring import Wiring

RECIPES = {
    "standard": Sampling(20, cfg=4, shift=5),
    **wan.FEW_STEP_RECIPES,
}
_TRAINED_OVERLAP = 4


class Svi(PublicBackbone):
    grid = wan.GRID
    max_overlap = 5

    def overlap(self, past_frames: int, references: int) -> int:
        return _TRAINED_OVERLAP if past_frames >= self.max_overlap else 1

    def conditioning(self, job: ChunkJob) -> tuple[Any, Any, dict[str, Any]]:
        """A chunk's positive and negative conditioning, and the latent to sample."""
        past = job.past
        vae = StoringVae(self.vae, job)
        assert past is not None  # its modes all have one
        if past.frames < self.max_overlap:  # too short to have motion, so the clip starts from its last picture
            known = vae.encode(past.pictures(1))
        else:
            chosen = [to_floats([picture]) for picture in job.references]
            last = next(past.latents(), None)
            motion = on_edge_device(last["video"]) if last else vae.encode(past.pictures(self.max_overlap))
            known = torch.cat([vae.encode(chosen[0] if chosen else past.first_picture()), motion[:, :, -1:]], 2)
        unknown = wan.zero_latents(known, wan.latents_in(self.length_of(job)) - known.shape[2])
        latents = torch.cat([known, unknown], 2)
        return wan.image_conditioning(self.prompts(job), latents, 1)

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        return {"video": self.denoised(job, on_step)}


def inputs() -> list[Any]:
    """This backbone's inputs in FW Load Model."""
    return [
        *wan.image_expert_inputs(", through its SVI 2.0 Pro LoRA"),
        *wan.inputs(Svi.max_overlap),
        recipe_input(RECIPES),
    ]


def load(wiring: Wiring) -> Svi:
    """Checks what is wired, and makes the backbone."""
    experts = wan.image_experts(wiring)
    for name in ("high_noise", "low_noise"):
        wiring.require_lora(name, "its SVI 2.0 Pro LoRA", "svi")
    sampler = HostSampler.of_recipe(wiring, experts, RECIPES, wan.IMAGE_BOUNDARY)
    description = wan.describe(
        wiring,
        "SVI",
        sampler.steps,
        1,
        modes=frozenset([Mode.TEMPORAL_ONLY, Mode.FULL]),
        for_other_modes="It only extends. Start from an image, or open the shot with storymem or vace.",
    )
    return Svi(wiring, description, sampler, wiring.identity("high_noise", "low_noise"))
