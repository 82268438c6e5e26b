"""Wan VACE. The past is a control video that is masked as kept; references are latents in front of the clip."""

from typing import Any

import node_helpers
import torch
import torch.nn.functional as F
from comfy_api.latest import io
from torch import Tensor

from fw_core.media.pictures import to_floats
from fw_core.sampling.backbone import Feature, OnStep
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.reference_forms import CutOuts
from fw_core.store.store import Tensors

from . import wan
from .public import PublicBackbone, StoringVae
from .sampler import HostSampler, Sampling, recipe_input
from .wiring import DRAFT, Wiring, is_a

_CAUSVID = Sampling(4, "uni_pc", cfg=1, shift=8)
RECIPES = {"standard": Sampling(20, "uni_pc", cfg=6, shift=8), "few-step LoRA": _CAUSVID, DRAFT: _CAUSVID.as_draft()}
_BLURRED_TAIL = 4  # users of the 1.3B model report that its last frames are soft


class Vace(PublicBackbone):
    grid = wan.GRID
    max_overlap = 13

    def _control(self, job: ChunkJob) -> tuple[Tensor | None, Tensor | None]:
        """The control video and its mask, which is 0 on the frames to keep: the past, and the guides."""
        overlap = self.overlap_of(job)
        guides = job.picture_guides(overlap)
        if not job.past and not guides:
            return None, None
        length = self.length_of(job)
        video = torch.full((length, self.height, self.width, 3), 0.5)
        mask = torch.ones(length, self.height, self.width)
        if job.past:
            video[:overlap] = job.past.pictures(overlap)
            mask[:overlap] = 0
        for frame, picture in guides.items():
            # VACE reads the mask at about one frame in four, so a picture near the end is held until then.
            stop = length if frame >= length - self.grid.step else frame + 1
            video[frame:stop] = to_floats([picture])
            mask[frame:stop] = 0
        return video, mask

    def conditioning(self, job: ChunkJob) -> tuple[Any, Any, dict[str, Any]]:
        """A chunk's positive and negative conditioning, and the latent to sample."""
        from comfy_extras.nodes_wan import WanVaceToVideo

        vae = StoringVae(self.vae, job)
        positive, negative = self.prompts(job)
        control_video, control_masks = self._control(job)
        positive, negative, latent, _ = WanVaceToVideo.execute(
            positive=positive,
            negative=negative,
            vae=vae,
            width=self.width,
            height=self.height,
            length=self.length_of(job),
            batch_size=1,
            strength=1.0,
            control_video=control_video,
            control_masks=control_masks,
        ).result
        if not job.reference_count:
            return positive, negative, latent
        # The stock node takes one reference, and crops it.
        stills = torch.cat(self.stills(job), 2)
        count = job.reference_count
        (frames,) = positive[0][1]["vace_frames"]
        (mask,) = positive[0][1]["vace_mask"]
        in_front = (0, 0, 0, 0, count, 0)
        values = {
            "vace_frames": [torch.cat([torch.cat([stills, wan.zero_latents(stills, count)], 1), frames], 2)],
            "vace_mask": [F.pad(mask, in_front)],
        }
        positive, negative = (node_helpers.conditioning_set_values(prompt, values) for prompt in (positive, negative))
        return positive, negative, {"samples": F.pad(latent["samples"], in_front)}

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        samples = self.denoised(job, on_step)
        return {"video": samples[:, :, job.reference_count :]}


def inputs() -> list[Any]:
    """This backbone's inputs in FW Load Model."""
    return [
        io.Model.Input("model", tooltip="Wan 2.1 VACE 1.3B or 14B, or Wan 2.2 Fun VACE's high noise expert."),
        *wan.inputs(Vace.max_overlap, tail=_BLURRED_TAIL),
        recipe_input(RECIPES),
        io.Model.Input("low_noise", optional=True, tooltip="Only for Wan 2.2 Fun VACE: its low noise expert."),
    ]


def load(wiring: Wiring) -> Vace:
    """Checks what is wired, and makes the backbone."""
    names = ("model", "low_noise")
    experts = [
        wiring.checked(name, lambda model: is_a(model.model, "WAN21_Vace"), "a Wan VACE model") for name in names
    ]
    sampler = HostSampler.of_recipe(wiring, [model for model in experts if model], RECIPES, wan.TEXT_BOUNDARY)
    wiring.warn_without_few_step_lora("model")
    description = wan.describe(
        wiring,
        "Wan VACE",
        sampler.steps,
        max_references=4,
        reference_form=CutOuts(),
        features=frozenset([Feature.END_IMAGE, Feature.TIMED_PICTURES]),
        blurred_tail=_BLURRED_TAIL,
    )
    return Vace(wiring, description, sampler, wiring.identity(*names))
