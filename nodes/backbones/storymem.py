"""Wan 2.2 I2V with the StoryMem LoRA. Keyframes are given latents in front of the clip, at RoPE times -5K to -5.

The LoRA was only trained with keyframes, so without any this is plain I2V, and with no cache at all it is T2V.
"""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import comfy.sd
import comfy.utils
import folder_paths
import torch
from comfy_api.latest import io
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode
from fw_core.sampling.backbone import OnStep
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.reference_forms import MemoryBank
from fw_core.store.store import Tensors

from . import wan
from .model_files import content_digest
from .public import PublicBackbone, StoringVae
from .sampler import HostSampler, Sampling, recipe_input
from .wiring import Wiring

RECIPES = {
    "standard": Sampling(40, "uni_pc", cfg=3.5, shift=4),
    **wan.FEW_STEP_RECIPES,
}
_OPENER_RECIPES = RECIPES | {"standard": replace(RECIPES["standard"], shift=12)}  # Wan 2.2 T2V's own shift
_PAST_FRAMES = {"MI2V": 1, "MM2V": 5}
_KEYFRAME_SPACING = 5
_SAFETENSORS = (".safetensors", ".sft")
_RAW_NAME = re.compile(r"(?:base_model\.model\.)?(blocks\..+\.lora_[AB])(?:\.default)?\.weight")


def with_lora(model: Any, name: str, weights: dict[str, Tensor], strength: float) -> Any:
    """The authors' files have peft's names, which the host cannot match, and no trace of their rank-stabilised scale.

    That scale is the root of the rank: 11.31 at 128. Copies converted for ComfyUI have it built in.
    """
    raw = {f"diffusion_model.{found[1]}.weight": weights[key] for key in weights if (found := _RAW_NAME.fullmatch(key))}
    if raw:
        rank = next((len(weight) for key, weight in raw.items() if ".lora_A." in key), 1)
        weights = raw
        strength *= rank**0.5
    patched = comfy.sd.load_lora_for_models(model, None, weights, strength, 0)[0]
    if sum(map(len, patched.patches.values())) == sum(map(len, model.patches.values())):
        raise FilmWeaverError(f"No weight in {name} fits this model. Choose StoryMem's LoRA for Wan 2.2 I2V A14B.")
    return patched


def with_keyframe_times(model: Any, count: int) -> Any:
    """The stock `shift_t` cannot do this: it moves every frame alike, which RoPE does not notice."""
    stock = model.get_model_object("diffusion_model.rope_encode")

    def rope_encode(length: int, height: int, width: int, **options: Any) -> Tensor:
        times = range(-_KEYFRAME_SPACING * count, 0, _KEYFRAME_SPACING)
        keyframes = [stock(1, height, width, t_start=time, **options) for time in times]
        return torch.cat([*keyframes, stock(length - count, height, width, **options)], 1)

    clone = model.clone()
    clone.add_object_patch("diffusion_model.rope_encode", rope_encode)
    return clone


class StoryMem(PublicBackbone):
    grid = wan.GRID
    max_overlap = 5

    def __init__(self, wiring: Wiring) -> None:
        settings = wiring.settings
        experts = wan.image_experts(wiring)
        remembering = []
        loras = []
        for model, name in zip(experts, (settings["high_noise_lora"], settings["low_noise_lora"]), strict=True):
            if not name.lower().endswith(_SAFETENSORS):
                raise FilmWeaverError(f"{name} is a pickle, which can hold code. Choose a .safetensors file.")
            path = folder_paths.get_full_path_or_raise("loras", name)
            weights = comfy.utils.load_torch_file(path)
            remembering.append(with_lora(model, name, weights, settings["lora_strength"]))
            loras.append(content_digest(Path(path)))
        if loras[0] == loras[1]:
            raise FilmWeaverError(
                "The two LoRAs are the same. Choose StoryMem's high noise file and its low noise file."
            )
        names = ("text_high_noise", "text_low_noise")
        openers = [wiring.checked(name, partial(wan.is_plain, channels=16), "a Wan 2.2 T2V expert") for name in names]
        if any(openers) != all(openers):
            raise FilmWeaverError("Only one T2V expert is wired. Wire both `text_high_noise` and `text_low_noise`.")

        sampler = HostSampler.of_recipe(wiring, remembering, RECIPES, wan.IMAGE_BOUNDARY)
        self._plain = HostSampler.of_recipe(wiring, experts, RECIPES, wan.IMAGE_BOUNDARY)
        self._opener = (
            HostSampler.of_recipe(wiring, openers, _OPENER_RECIPES, wan.TEXT_BOUNDARY) if all(openers) else None
        )
        wiring.warn_without_few_step_lora("low_noise")
        self._past_frames = _PAST_FRAMES[settings["lora_kind"]]
        description = wan.describe(
            wiring,
            "StoryMem",
            sampler.steps,
            10,
            reference_form=MemoryBank(),
            modes=frozenset(Mode) - (set() if self._opener else {Mode.NO_CACHE}),
            for_other_modes="Wire the two T2V experts, start from an image, or open the film with vace, h3 or ltx.",
        )
        models = wiring.identity("high_noise", "low_noise", *names)
        super().__init__(wiring, description, sampler, models, loras, settings["lora_strength"], self._past_frames)

    def overlap(self, past_frames: int, references: int) -> int:
        return self.grid.floor(min(past_frames, self._past_frames if references else 1))

    def conditioning(self, job: ChunkJob) -> tuple[Any, Any, dict[str, Any]]:
        """A chunk's positive and negative conditioning, and the latent to sample."""
        prompts = self.prompts(job)
        length = self.length_of(job)
        if not job.reference_count and not job.past:
            empty = torch.zeros(1, 16, wan.latents_in(length), self.height // 8, self.width // 8)
            return *prompts, {"samples": empty}
        vae = StoringVae(self.vae, job)
        overlap = self.overlap_of(job)
        frames = torch.full((length, self.height, self.width, 3), 0.5)
        if job.past:
            frames[:overlap] = job.past.pictures(overlap)
        stills = self.stills(job)
        latents = torch.cat([*stills, vae.encode(frames)], 2)
        return wan.image_conditioning(prompts, latents, len(stills) + wan.latents_in(overlap))

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        if count := job.reference_count:
            latents = self.denoised(job, on_step, patch=partial(with_keyframe_times, count=count))
            return {"video": latents[:, :, count:]}
        sampler = self._opener if self._opener and not job.past else self._plain
        return {"video": self.denoised(job, on_step, sampler)}


def inputs() -> list[Any]:
    """This backbone's inputs in FW Load Model."""
    loras = folder_paths.get_filename_list("loras")
    opener = "Wan 2.2 T2V A14B, the {} noise expert. Only needed to open a film with no cache."
    return [
        *wan.image_expert_inputs(", without StoryMem's LoRA"),
        *(
            io.Combo.Input(f"{level}_noise_lora", loras, tooltip=f"StoryMem's {level} noise LoRA, raw or converted.")
            for level in ("high", "low")
        ),
        io.Combo.Input(
            "lora_kind", list(_PAST_FRAMES), tooltip="Which pair it is: MI2V continues from 1 frame, MM2V from 5."
        ),
        io.Float.Input(
            "lora_strength", default=1.0, min=0, max=4, step=0.05, advanced=True, tooltip="1 is as trained."
        ),
        *wan.inputs(StoryMem.max_overlap),
        recipe_input(RECIPES),
        *(
            io.Model.Input(f"text_{level}_noise", optional=True, tooltip=opener.format(level))
            for level in ("high", "low")
        ),
    ]


load = StoryMem
