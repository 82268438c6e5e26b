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

from fw_core.media.pictures import to_floats
from fw_core.sampling.backbone import Description, Feature, OnStep
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.sections import Sections
from fw_core.store.digest import digest
from fw_core.store.store import Tensors

from .public import Grid, PublicBackbone, StoringVae, as_audio, length_input
from .sampler import HostSampler, Sampling, recipe_input
from .vram import as_a_node, on_edge_device
from .wiring import DRAFT, Wiring, is_a, size_inputs

_TURBO = Sampling(4, "res_multistep")  # its LoRAs were trained at the model's own shift, 12
RECIPES = {
    "standard": Sampling(20, "res_multistep"),
    "few-step LoRA": _TURBO,
    DRAFT: _TURBO.as_draft(),
    "768p turbo LoRA": Sampling(8, shift=6),
}
_SIZE_MULTIPLE = 32
FPS = 24
_SOUND_LATENTS_A_SECOND = 40
_FIRST_LATENTS = 2  # for the first 5 frames
_BLOCK_LATENTS = 5  # for each 17 after those
_DEFAULT_CLIP_FRAMES = 209  # cards of 16 GB are reported to fail in decoding more


class H3(PublicBackbone):
    """The ref2va checkpoint. `prompted` is all that differs for fl2va."""

    grid = Grid(5, 17)
    max_overlap = 22
    min_trained_frames = 124
    _last: tuple[str, Any] = "", None

    def _carried(self, last: Tensors, overlap: int, with_sound: bool) -> list[dict[str, Any]]:
        """Guides made of the end of the last chunk's latents. Sound has its own, as it need not start on a frame."""
        blocks = (last["video"].shape[2] - _FIRST_LATENTS) // _BLOCK_LATENTS
        skipped = blocks - overlap // self.grid.step
        guides = [
            {"resolved_frame_index": 0, "latent": on_edge_device(last["video"][:, :, skipped * _BLOCK_LATENTS :])}
        ]
        if with_sound:
            start = Fraction(skipped * self.grid.step * _SOUND_LATENTS_A_SECOND, FPS)
            late = float((ceil(start) - start) * FPS / _SOUND_LATENTS_A_SECOND)
            guides.append(
                {"resolved_frame_index": late, "audio_latent": on_edge_device(last["sound"][..., ceil(start) :])}
            )
        return guides

    @as_a_node()
    def _described(self, job: ChunkJob) -> Any:
        """The text encoder sees the references, so it cannot run ahead. A shot's chunks share one pass."""
        from comfy_extras.nodes_minimax_h3 import MiniMaxH3ReferenceToVideo

        voices = job.voices
        key = digest(job.prompt, list(map(torch.tensor, job.references)), voices)
        if self._last[0] != key:
            positive, _ = MiniMaxH3ReferenceToVideo.execute(
                clip=self.clip,
                vae=StoringVae(self.vae, job),
                audio_vae=self.audio_vae,
                prompt=job.prompt,
                width=self.width,
                height=self.height,
                length=self.length,
                ref_images={f"ref_image_{n}": to_floats([picture]) for n, picture in enumerate(job.references)},
                ref_audios={f"ref_audio_{n}": as_audio(voice) for n, voice in enumerate(voices)},
            ).result
            self._last = key, positive
        return self._last[1]

    def _guided(self, job: ChunkJob, positive: Any, latent: dict[str, Any], frame: int, **guide: Any) -> Any:
        from comfy_extras.nodes_minimax_h3 import MiniMaxH3AddGuide

        vaes = {"vae": StoringVae(self.vae, job), "audio_vae": self.audio_vae}
        return MiniMaxH3AddGuide.execute(positive=positive, latent=latent, frame_idx=frame, **vaes, **guide).result[0]

    def with_past(self, job: ChunkJob, positive: Any, latent: dict[str, Any], with_sound: bool) -> Any:
        """The conditioning with the end of the shot as a guide at frame 0."""
        if job.past is None:
            return positive
        overlap = self.overlap_of(job)
        if last := next(job.past.latents(), None):
            guides = [*self._carried(last, overlap, with_sound), *positive[0][1].get("minimax_keyframes", [])]
            return node_helpers.conditioning_set_values(positive, {"minimax_keyframes": guides})
        sound = job.past.sound(overlap) if with_sound else None
        audio = None if sound is None else as_audio(sound)
        return self._guided(job, positive, latent, 0, image=job.past.pictures(overlap), audio=audio)

    def prompted(self, job: ChunkJob, latent: dict[str, Any], with_past_sound: bool) -> Any:
        """The conditioning from the prompt and every picture."""
        positive = self.with_past(job, self._described(job), latent, with_past_sound)
        for frame, picture in job.picture_guides(self.overlap_of(job)).items():
            positive = self._guided(job, positive, latent, frame, image=to_floats([picture]))
        return positive

    @as_a_node()
    def conditioning(self, job: ChunkJob) -> tuple[Any, Any, dict[str, Any]]:
        """A chunk's positive and negative conditioning, and the latent to sample."""
        from comfy_extras.nodes_minimax_h3 import EmptyMiniMaxH3LatentAV

        length = self.length_of(job)
        (latent,) = EmptyMiniMaxH3LatentAV.execute(width=self.width, height=self.height, length=length).result
        sounds = job.sound_guides(self.overlap_of(job), length)
        positive = self.prompted(job, latent, with_past_sound=all(frame > 0 for frame, _ in sounds))
        for frame, waveform in sounds:
            positive = self._guided(job, positive, latent, frame, audio=as_audio(waveform))
        return positive, positive, latent

    def with_draft(self, job: ChunkJob, latent: dict[str, Any]) -> dict[str, Any]:
        """The draft's pictures, with its sound held as it is, so that lips go on following it."""
        from comfy_extras.nodes_audio import VAEEncodeAudio
        from comfy_extras.nodes_lt import LTXVConcatAVLatent

        _, sound = latent["samples"].unbind()
        mask = torch.ones_like(sound)
        waveform = job.draft_sound(self.overlap_of(job), self.length_of(job))
        if waveform is not None:
            with as_a_node():
                (heard,) = VAEEncodeAudio.execute(vae=self.audio_vae, audio=as_audio(waveform)).result
            count = min(heard["samples"].shape[-1], sound.shape[-1])
            sound[..., :count] = heard["samples"][..., :count]
            mask[..., :count] = 0
        (both,) = LTXVConcatAVLatent.execute(
            video_latent={"samples": self.draft_latents(job)}, audio_latent={"samples": sound, "noise_mask": mask}
        ).result
        return dict(both)

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        video, sound = self.denoised(job, on_step).unbind()
        frames = self.overlap_of(job) + job.frames
        video_latents = _FIRST_LATENTS + frames // self.grid.step * _BLOCK_LATENTS
        sound_latents = round(frames / FPS * _SOUND_LATENTS_A_SECOND)
        return {"video": video[:, :, :video_latents], "sound": sound[..., :sound_latents]}


def inputs(model: str = "MiniMax H3 ref2va. For the fl2va file, choose the h3_fl2va backbone.") -> list[Any]:
    """This backbone's inputs in FW Load Model."""
    return [
        io.Model.Input("model", tooltip=model),
        io.Clip.Input("clip", tooltip="Qwen3-VL 32B, from Load CLIP with type minimax."),
        io.Vae.Input("vae", tooltip="H3's video VAE."),
        io.Vae.Input("audio_vae", tooltip="H3's audio VAE."),
        *size_inputs(864, 480, _SIZE_MULTIPLE),
        length_input(_DEFAULT_CLIP_FRAMES, H3.grid, H3.max_overlap, "124 to 362"),
        recipe_input(RECIPES),
    ]


def checked_parts(wiring: Wiring) -> tuple[HostSampler, Description]:
    """The sampler and the description of ref2va, once each input is known to be H3's."""
    model = wiring.checked("model", lambda model: is_a(model.model, "MiniMaxH3"), "MiniMax H3")
    wiring.checked(
        "clip", lambda clip: is_a(clip.cond_stage_model, "MiniMaxH3TEModel"), "H3's, loaded with type minimax"
    )
    wiring.checked("vae", lambda vae: is_a(vae.first_stage_model, "MiniMaxH3VideoVAE"), "H3's video VAE")
    wiring.checked("audio_vae", lambda vae: is_a(vae.first_stage_model, "MiniMaxH3AudioVAE"), "H3's audio VAE")
    sampler = HostSampler.of_recipe(wiring, [model], RECIPES)
    wiring.warn_without_few_step_lora("model")
    return sampler, Description(
        "MiniMax H3",
        wiring.format(_SIZE_MULTIPLE, FPS),
        _SIZE_MULTIPLE,
        max_references=9,
        steps=sampler.steps,
        codec=wiring.identity("vae", "audio_vae"),
        sound=True,
        reference_form=Sections(),
        features=frozenset(Feature),
    )


def load(wiring: Wiring) -> H3:
    """Checks what is wired, and makes the backbone."""
    sampler, description = checked_parts(wiring)
    return H3(wiring, description, sampler, wiring.identity("model"))
