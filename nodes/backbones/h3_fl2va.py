"""MiniMax H3 fl2va, with sound. It takes no references, and shows a shot's first and last frame to its text encoder."""

from dataclasses import replace
from typing import Any

import node_helpers

from fw_core.film.caches import Mode
from fw_core.film.guides import PictureGuide
from fw_core.film.prompt import Prompt
from fw_core.film.shot import Shot
from fw_core.media.pictures import to_floats
from fw_core.sampling.backbone import Feature
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.sampling.request import Request
from fw_core.sampling.sections import SOUNDSCAPE, hand_written, speech

from . import h3
from .public import StoringVae
from .wiring import Wiring

RECIPES = h3.RECIPES
# The model was trained on these exact instructions, which its makers' guide gives.
_FIRST = "For the target video, at 0.00 seconds into the target video, <Picture 1> (from [Shot 1]) is fully referenced."
_ALIGNMENT = "How the reference pictures align with the target video \u2014 "
_LAST = _ALIGNMENT + "<Picture 1> (from [Shot 1]) aligns with the {:.2f}-second mark of the target video."
_BOTH = (
    _ALIGNMENT + "Picture 1 (from Shot 1) aligns with the 0.00-second mark of the target video; "
    "Picture 2 (from Shot 1) aligns with the {:.2f}-second mark of the target video."
)


class _Fields(WholeFrames):
    """fl2va's prompt: an instruction that places its pictures, then three fields."""

    @staticmethod
    def _instruction(request: Request) -> list[str]:
        past = request.temporal_cache and request.temporal_cache.source
        past_frames = past.frames if isinstance(past, Shot) else 0
        overlap = h3.H3.grid.floor(min(past_frames, h3.H3.max_overlap))
        end = next((guide for guide in request.guides if isinstance(guide, PictureGuide)), None)
        if end is None:
            return [_FIRST] if overlap == 1 else []
        seconds = (end.second or 0) + (1 + overlap - past_frames) / h3.FPS
        return [(_BOTH if overlap == 1 else _LAST).format(seconds)]

    def wording(self, request: Request) -> str:
        prompt = Prompt.of(request.prompt)
        if own := hand_written(prompt):
            return own
        fields = [
            " ".join(["integrated_multimodal_description: [Shot 1]", prompt.text, *speech(prompt, {})]),
            f"overall_soundscape: {SOUNDSCAPE}",
            "non_diegetic_music: N/A",
        ]
        return "\n\n".join([*self._instruction(request), *fields])


class H3FirstLast(h3.H3):
    def prompted(self, job: ChunkJob, latent: dict[str, Any], with_past_sound: bool) -> Any:
        from comfy_extras.nodes_minimax_h3 import MiniMaxH3ImageToVideo

        overlap = self.overlap_of(job)
        first = job.past.pictures(1) if job.past and overlap == 1 else None
        frame, last = next(iter(job.picture_guides(overlap).items()), (0, None))
        positive, _ = MiniMaxH3ImageToVideo.execute(
            clip=self.clip,
            vae=StoringVae(self.vae, job),
            prompt=job.prompt,
            width=self.width,
            height=self.height,
            length=self.length_of(job),
            first_frame=first,
            last_frame=None if last is None else to_floats([last]),
        ).result
        if last is not None:  # the stock node puts it on the clip's last frame, which may not be delivered
            *others, ending = positive[0][1]["minimax_keyframes"]
            guides = [*others, ending | {"resolved_frame_index": frame}]
            positive = node_helpers.conditioning_set_values(positive, {"minimax_keyframes": guides})
        return positive if first is not None else self.with_past(job, positive, latent, with_past_sound)


def inputs() -> list[Any]:
    """This backbone's inputs in FW Load Model."""
    return h3.inputs(model="MiniMax H3 fl2va. For the ref2va file, choose the h3 backbone.")


def load(wiring: Wiring) -> H3FirstLast:
    """Checks what is wired, and makes the backbone."""
    sampler, description = h3.checked_parts(wiring)
    description = replace(
        description,
        name="MiniMax H3 fl2va",
        max_references=0,
        modes=frozenset([Mode.NO_CACHE, Mode.TEMPORAL_ONLY]),
        for_other_modes="Give each shot a start image, or choose h3.",
        reference_form=_Fields(),
        features=frozenset([Feature.LINES, Feature.END_IMAGE, Feature.SOUND_GUIDES]),
    )
    return H3FirstLast(wiring, description, sampler, wiring.identity("model"))
