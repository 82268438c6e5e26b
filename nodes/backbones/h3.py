"""MiniMax H3 ref2va, with sound. References go through the text encoder and the model; the past is a guide at frame 0.

Its VAE encodes blocks of 17 frames apart, so the end of a clip's latents is the encoding of its last frames, and the
past is carried with no round trip.
"""

from fractions import Fraction
from math import ceil
from typing import Any

import node_helpers
import torch
from comfy_api.latest import io

from fw_core.film.shot import Format
from fw_core.media.pictures import to_floats
from fw_core.media.video import SAMPLE_RATE
from fw_core.sampling.backbone import Description, OnStep
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.sections import Sections
from fw_core.store.digest import digest
from fw_core.store.store import Tensors

from .public import Grid, PublicBackbone, StoringVae, length_input
from .sampler import HostSampler, Sampling, recipe_input
from .vram import as_a_node, on_edge_device
from .wiring import Wiring, is_a, size_inputs

RECIPES = {"standard": Sampling(20, "res_multistep"), "few-step LoRA": Sampling(4, "res_multistep")}
_SIZE_MULTIPLE = 32
_FPS, _SOUND_LATENTS_A_SECOND = 24, 40
_BLOCK_LATENTS, _FIRST_LATENTS = 5, 2  # for each 17 frames, and for the first 5


class H3(PublicBackbone):
    grid, max_overlap = Grid(5, 17), 22
    _last: tuple[str, Any] = "", None

    def _carried(self, last: Tensors, overlap: int) -> list[dict[str, Any]]:
        """Sound has its own guide, since its latents need not start on a frame."""
        blocks, kept = (last["video"].shape[2] - _FIRST_LATENTS) // _BLOCK_LATENTS, overlap // self.grid.step
        start = Fraction((blocks - kept) * self.grid.step * _SOUND_LATENTS_A_SECOND, _FPS)
        late = float((ceil(start) - start) * _FPS / _SOUND_LATENTS_A_SECOND)
        video = last["video"][:, :, (blocks - kept) * _BLOCK_LATENTS :]
        return [
            {"resolved_frame_index": 0, "latent": on_edge_device(video)},
            {"resolved_frame_index": late, "audio_latent": on_edge_device(last["sound"][..., ceil(start) :])},
        ]

    @as_a_node()
    def _described(self, job: ChunkJob, vaes: dict[str, Any]) -> Any:
        """The text encoder sees the references, so it cannot run ahead. A shot's chunks share one pass."""
        from comfy_extras.nodes_minimax_h3 import MiniMaxH3ReferenceToVideo

        key = digest(job.prompt, list(map(torch.tensor, job.references)))
        if self._last[0] != key:
            positive, _ = MiniMaxH3ReferenceToVideo.execute(
                clip=self.clip,
                prompt=job.prompt,
                width=self.width,
                height=self.height,
                length=self.length,
                ref_images={f"ref_image_{n}": to_floats([picture]) for n, picture in enumerate(job.references)},
                **vaes,
            ).result
            self._last = key, positive
        return self._last[1]

    @as_a_node()
    def conditioning(self, job: ChunkJob) -> tuple[Any, Any, dict[str, Any]]:
        from comfy_extras.nodes_minimax_h3 import EmptyMiniMaxH3LatentAV, MiniMaxH3AddGuide

        vaes, overlap = {"vae": StoringVae(self.vae, job), "audio_vae": self.audio_vae}, self.overlap_of(job)
        positive = self._described(job, vaes)
        (latent,) = EmptyMiniMaxH3LatentAV.execute(
            width=self.width, height=self.height, length=self.length_of(job)
        ).result
        if job.past and (last := next(job.past.latents(), None)):
            positive = node_helpers.conditioning_set_values(
                positive, {"minimax_keyframes": self._carried(last, overlap)}
            )
        elif job.past:
            sound = job.past.sound(overlap)
            (positive,) = MiniMaxH3AddGuide.execute(
                positive=positive,
                latent=latent,
                frame_idx=0,
                image=job.past.pictures(overlap),
                audio=None if sound is None else {"waveform": sound[None], "sample_rate": SAMPLE_RATE},
                **vaes,
            ).result
        return positive, positive, latent

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        video, sound = self.sampler(*self.conditioning(job), self.seed(job), on_step).unbind()
        return {"video": video, "sound": sound}


def inputs() -> list[Any]:
    return [
        io.Model.Input("model", tooltip="MiniMax H3 ref2va. The fl2va file loads too, but ignores references."),
        io.Clip.Input("clip", tooltip="Qwen3-VL 32B, from Load CLIP with type minimax."),
        io.Vae.Input("vae", tooltip="H3's video VAE."),
        io.Vae.Input("audio_vae", tooltip="H3's audio VAE."),
        *size_inputs(864, 480, _SIZE_MULTIPLE),
        length_input(124, H3.grid, H3.max_overlap),
        recipe_input(RECIPES),
    ]


def load(wiring: Wiring) -> H3:
    model = wiring.checked("model", lambda model: is_a(model.model, "MiniMaxH3"), "MiniMax H3 ref2va")
    wiring.checked(
        "clip", lambda clip: is_a(clip.cond_stage_model, "MiniMaxH3TEModel"), "H3's, loaded with type minimax"
    )
    wiring.checked("vae", lambda vae: is_a(vae.first_stage_model, "MiniMaxH3VideoVAE"), "H3's video VAE")
    wiring.checked("audio_vae", lambda vae: is_a(vae.first_stage_model, "MiniMaxH3AudioVAE"), "H3's audio VAE")
    sampler = HostSampler.of_recipe(wiring, [model], RECIPES)
    form = Format(wiring.settings["width"], wiring.settings["height"], Fraction(_FPS))
    codec = wiring.identity("vae", "audio_vae")
    description = Description(
        "MiniMax H3", form, _SIZE_MULTIPLE, 9, sampler.steps, codec, sound=True, reference_form=Sections()
    )
    return H3(wiring, description, sampler, wiring.identity("model"))
