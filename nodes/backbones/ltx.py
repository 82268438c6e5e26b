"""LTX-2.x, with sound. The past is held at the head of the clip; keyframes are one sheet, for the Ingredients LoRA."""

from copy import copy
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from comfy_api.latest import io
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode
from fw_core.media.pictures import to_floats
from fw_core.media.sound import samples_in
from fw_core.media.video import SAMPLE_RATE
from fw_core.sampling.backbone import Description, Feature, OnStep
from fw_core.sampling.draft import Draft
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.reference_forms import Sheet
from fw_core.store.digest import digest
from fw_core.store.store import Tensors

from .public import Grid, PublicBackbone, StoringVae, as_audio, length_input, negative_input
from .sampler import HostSampler, Sampling, recipe_input
from .vram import as_a_node, on_edge_device
from .wiring import DRAFT, Wiring, is_a, size_inputs

RECIPES = {
    "distilled": Sampling(8, "euler_ancestral", "linear_quadratic", cfg=1),
    "dev checkpoint": Sampling(30, cfg=4),
    DRAFT: Sampling(8, "euler", "linear_quadratic", cfg=1).as_draft(),  # the first of its makers' two stages
    "second stage": Sampling(8, "euler", "linear_quadratic", cfg=1),
}
_SIZE_MULTIPLE = 32
_FPS = 24
_SECOND_STAGE = 0.85  # the noise level that its makers refine from, after the latent upscaler
_TRAINED_SHEET_FRAMES = 121  # the Ingredients LoRA reads no shorter a sheet


def _latents_in(frames: int) -> int:
    return (frames + 7) // 8


class Ltx(PublicBackbone):
    grid = Grid(1, 8)
    max_overlap = 25
    _latent_upscaler: Any = None

    def __init__(self, wiring: Wiring) -> None:
        names = ("model", "sheet_model")
        model, with_lora = (
            wiring.checked(name, lambda model: is_a(model.model, "LTXAV"), "an LTX-2 model") for name in names
        )
        wiring.checked("clip", lambda clip: is_a(clip.cond_stage_model, "LTXAVTEModel"), "LTX-2's text encoder")
        wiring.checked("vae", lambda vae: (vae.latent_dim, vae.latent_channels) == (3, 128), "LTX-2's video VAE")
        wiring.checked("audio_vae", lambda vae: is_a(vae.first_stage_model, "AudioVAE"), "LTX-2's audio VAE")
        if with_lora:
            wiring.require_lora("sheet_model", "the Ingredients LoRA", "ingredient")
        sampler = HostSampler.of_recipe(wiring, [model], RECIPES)
        self._sheet_sampler = HostSampler.of_recipe(wiring, [with_lora or model], RECIPES)
        description = Description(
            "LTX-2",
            wiring.format(_SIZE_MULTIPLE, _FPS),
            _SIZE_MULTIPLE,
            max_references=6,
            steps=sampler.steps,
            codec=wiring.identity("vae", "audio_vae"),
            modes=frozenset(Mode if with_lora else [Mode.NO_CACHE, Mode.TEMPORAL_ONLY]),
            for_other_modes="Wire `sheet_model` through the Ingredients LoRA, or choose vace, h3 or storymem.",
            sound=True,
            reference_form=Sheet(),
            features=frozenset(Feature) - {Feature.VOICES},
        )
        super().__init__(wiring, description, sampler, wiring.identity(*names))

    def with_latent_upscaler(self, upscaler: Any, identity: str) -> "Ltx":
        """A copy that refines as the second of LTX's two stages, from a draft that `upscaler` has enlarged."""
        scale = upscaler.model.spatial_scale
        if self.width % (scale * _SIZE_MULTIPLE) or self.height % (scale * _SIZE_MULTIPLE):
            raise FilmWeaverError(
                f"The latent upscaler enlarges by {scale:g}, so it cannot give {self.width}x{self.height}. "
                f"Make both sides multiples of {scale * _SIZE_MULTIPLE:g}."
            )
        second = copy(self)
        second._latent_upscaler = upscaler
        second.identity = digest(self.identity, identity)
        draft_size = round(self.width / scale), round(self.height / scale)
        second.description = replace(self.description, strength=_SECOND_STAGE, draft_size=draft_size)
        return second

    def length_of(self, job: ChunkJob) -> int:
        """The frames to sample. With a sheet, a short chunk is the start of a clip of the trained length."""
        return max(super().length_of(job), min(_TRAINED_SHEET_FRAMES, self.length) if job.reference_count else 0)

    @as_a_node()
    def _sound_latent(self, job: ChunkJob) -> dict[str, Any]:
        from comfy_extras.nodes_lt_audio import LTXVAudioVAEEncode, LTXVEmptyLatentAudio

        # For one frame more, since the decoder gives 30 ms less than its latents span, and joins would have a gap.
        (latent,) = LTXVEmptyLatentAudio.execute(
            frames_number=self.length_of(job) + 1, frame_rate=_FPS, batch_size=1, audio_vae=self.audio_vae
        ).result
        overlap = self.overlap_of(job)
        held = job.sound_guides(overlap, self.length_of(job))
        past = job.past.sound(overlap) if job.past and overlap > 1 else None
        if (drafted := job.draft_sound(overlap, self.length_of(job))) is not None:
            held.insert(0, (0, drafted))
        elif past is not None and all(frame > 0 for frame, _ in held):
            held.insert(0, (0, past))
        if held:
            latent["noise_mask"] = torch.ones_like(latent["samples"])
        latents_in = partial(self.audio_vae.first_stage_model.num_of_latents_from_frames, frame_rate=_FPS)
        for frame, waveform in held:
            from_clip_start = F.pad(waveform, (samples_in(frame, Fraction(_FPS)), 0))
            (encoded,) = LTXVAudioVAEEncode.execute(audio=as_audio(from_clip_start), audio_vae=self.audio_vae).result
            frames = round(from_clip_start.shape[1] * _FPS / SAMPLE_RATE)
            span = slice(latents_in(frame), min(encoded["samples"].shape[2], latents_in(frames)))
            latent["samples"][:, :, span] = encoded["samples"][:, :, span]
            latent["noise_mask"][:, :, span] = 0
        return dict(latent)

    def conditioning(self, job: ChunkJob) -> tuple[Any, Any, dict[str, Any]]:
        """A chunk's positive and negative conditioning, and the latent to sample."""
        from comfy_extras import nodes_lt as stock

        vae = StoringVae(self.vae, job)
        positive, negative = self.prompts(job)
        positive, negative = stock.LTXVConditioning.execute(
            positive=positive, negative=negative, frame_rate=_FPS
        ).result
        (latent,) = stock.EmptyLTXVLatentVideo.execute(
            width=self.width, height=self.height, length=self.length_of(job)
        ).result
        if job.past:
            # Encoded again, since a clip's first latent is not like its later ones.
            head = job.past.pictures(self.overlap_of(job))
            (latent,) = stock.LTXVImgToVideoInplace.execute(vae=vae, image=head, latent=latent, strength=1.0).result
        guides = [
            (frame, to_floats([picture]), None) for frame, picture in job.picture_guides(self.overlap_of(job)).items()
        ]
        if job.reference_count:
            sheet = to_floats(job.references).expand(self.length_of(job), -1, -1, -1)
            (lora_settings,) = stock.GetICLoRAParameters.execute(iclora_model=self._sheet_sampler.experts[0]).result
            guides.append((0, sheet, lora_settings))
        for frame, image, settings in guides:
            positive, negative, latent = stock.LTXVAddGuide.execute(
                positive=positive,
                negative=negative,
                vae=vae,
                latent=latent,
                image=image,
                frame_idx=frame,
                strength=1.0,
                iclora_parameters=settings,
            ).result
        (both,) = stock.LTXVConcatAVLatent.execute(video_latent=latent, audio_latent=self._sound_latent(job)).result
        return positive, negative, both

    def _small_latents(self, job: ChunkJob, draft: Draft) -> Tensor:
        """The clip's latents at the draft's size: those that it was sampled as, or else its pictures encoded."""
        overlap = self.overlap_of(job)
        stored = draft.latents(job.new_frames, self.description.codec)
        if stored is not None and stored.shape[2] == _latents_in(overlap + job.frames):
            return on_edge_device(stored)
        frames = range(job.past_frames - overlap, job.new_frames.stop)
        with as_a_node():
            encoded: Tensor = self.vae.encode(to_floats(draft.pictures(frames, draft.format)))
        return encoded

    def draft_latents(self, job: ChunkJob) -> Tensor:
        """With a latent upscaler, the draft's latents through that. The last is held to the end of the clip."""
        from comfy_extras.nodes_lt_upsampler import LTXVLatentUpsampler

        if self._latent_upscaler is None or job.draft is None:
            return super().draft_latents(job)
        small = {"samples": self._small_latents(job, job.draft)}
        with as_a_node():
            (large,) = LTXVLatentUpsampler.execute(
                samples=small, upscale_model=self._latent_upscaler, vae=self.vae
            ).result
        missing = _latents_in(self.length_of(job)) - large["samples"].shape[2]
        return F.pad(large["samples"], (0, 0, 0, 0, 0, missing), "replicate")

    def with_draft(self, job: ChunkJob, latent: dict[str, Any]) -> dict[str, Any]:
        """The draft goes between the finished past and the guides."""
        video, _ = latent["samples"].unbind()
        draft = self.draft_latents(job)
        new = slice(_latents_in(self.overlap_of(job)), draft.shape[2])
        video[:, :, new] = draft[:, :, new]
        return latent

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        sampler = self._sheet_sampler if job.reference_count else self.sampler
        own = _latents_in(self.overlap_of(job) + job.frames)  # any spare latents, and the guides', come after these
        video, sound = self.denoised(job, on_step, sampler, previewed=own - 1).unbind()
        return {"video": video[:, :, :own], "sound": sound}


def inputs() -> list[Any]:
    """This backbone's inputs in FW Load Model."""
    return [
        io.Model.Input("model", tooltip="An LTX-2.x model, without the Ingredients LoRA."),
        io.Clip.Input("clip", tooltip="From the LTXV Audio Text Encoder Loader."),
        io.Vae.Input("vae", tooltip="LTX-2's video VAE."),
        io.Vae.Input("audio_vae", tooltip="From the LTXV Audio VAE Loader."),
        *size_inputs(768, 448, _SIZE_MULTIPLE),
        length_input(_TRAINED_SHEET_FRAMES, Ltx.grid, Ltx.max_overlap),
        negative_input("low quality, blurry, distorted, jittery or inconsistent motion"),
        recipe_input(RECIPES),
        io.Model.Input(
            "sheet_model", optional=True, tooltip="The same model through the Ingredients LoRA, for a Shot Cache."
        ),
    ]


load = Ltx
