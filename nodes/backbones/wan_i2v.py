"""Plain Wan 2.2 I2V. Each clip starts from one picture, and may end on another."""

from typing import Any

from fw_core.film.caches import Mode
from fw_core.media.pictures import to_floats
from fw_core.sampling.backbone import Feature, OnStep
from fw_core.sampling.job import ChunkJob
from fw_core.store.store import Tensors

from . import wan
from .public import PublicBackbone, StoringVae
from .sampler import HostSampler, Sampling, recipe_input
from .wiring import Wiring

RECIPES = {
    "standard": Sampling(20, cfg=3.5, shift=5),
    **wan.FEW_STEP_RECIPES,
}


class WanI2V(PublicBackbone):
    grid = wan.GRID
    max_overlap = 1

    def conditioning(self, job: ChunkJob) -> tuple[Any, ...]:
        """A chunk's positive and negative conditioning, and the latent to sample."""
        from comfy_extras.nodes_wan import WanFirstLastFrameToVideo, WanImageToVideo

        assert job.past is not None  # its one mode has one
        positive, negative = self.prompts(job)
        length = self.length_of(job)
        inputs = {
            "positive": positive,
            "negative": negative,
            "vae": StoringVae(self.vae, job),
            "width": self.width,
            "height": self.height,
            "length": length,
            "batch_size": 1,
            "start_image": job.past.pictures(1),
        }
        for frame, picture in job.picture_guides(overlap=1).items():
            # The clip may end up to three frames after the last that is delivered, so the picture is held.
            held = to_floats([picture] * (length - frame))
            return tuple(WanFirstLastFrameToVideo.execute(end_image=held, **inputs).result)
        return tuple(WanImageToVideo.execute(**inputs).result)

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        return {"video": self.denoised(job, on_step)}


def inputs() -> list[Any]:
    """This backbone's inputs in FW Load Model."""
    return [*wan.image_expert_inputs(""), *wan.inputs(WanI2V.max_overlap, (640, 640)), recipe_input(RECIPES)]


def load(wiring: Wiring) -> WanI2V:
    """Checks what is wired, and makes the backbone."""
    sampler = HostSampler.of_recipe(wiring, wan.image_experts(wiring), RECIPES, wan.IMAGE_BOUNDARY)
    wiring.warn_without_few_step_lora("low_noise")
    description = wan.describe(
        wiring,
        "Wan 2.2 I2V",
        sampler.steps,
        max_references=0,
        modes=frozenset([Mode.TEMPORAL_ONLY]),
        for_other_modes="Give each shot a start image and no Shot Cache, or choose storymem or vace.",
        features=frozenset([Feature.END_IMAGE]),
    )
    return WanI2V(wiring, description, sampler, wiring.identity("high_noise", "low_noise"))
