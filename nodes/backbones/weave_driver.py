"""The paper's layout on the host's own HunyuanVideo, so that its LoRAs, fp8, offloading and attention patches apply."""

from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import comfy.model_management
import comfy.model_patcher
import comfy.supported_models
import torch
from comfy.ldm.flux.math import apply_rope
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from fw_core.backbone import OnStep
from fw_core.digest import digest
from fw_core.weave.checkpoint import Architecture
from fw_core.weave.denoiser import Denoiser, Exchange, Record, Text
from fw_core.weave.layout import PATCH, Tokens

from .sampler import HostSampler

_WRAPPER = "filmweaver"


@dataclass(frozen=True)
class HostDriver:
    """Runs the stock forward pass on packed tokens. The exchange is the last of its attention patches."""

    transformer: Any
    guidance: Tensor | None
    options: dict[str, Any]

    def __call__(self, tokens: Tokens, timestep: Tensor, text: Text, exchange: Exchange | None) -> Tensor:
        batch, words = text.tokens.shape[:2]
        output: Tensor = self.transformer.forward_orig(
            img=tokens.patches,
            img_ids=tokens.positions.expand(batch, -1, -1),
            txt=text.tokens,
            txt_ids=tokens.positions.new_zeros(batch, words, 3),
            txt_mask=None,
            timesteps=timestep,
            y=text.pooled,
            guidance=None if isinstance(exchange, Record) else self.guidance,
            transformer_options=self.options if exchange is None else self._exchanging(exchange, words),
        )
        return output

    def _exchanging(self, exchange: Exchange, words: int) -> dict[str, Any]:
        double_blocks = len(self.transformer.double_blocks)

        def patch(q: Tensor, k: Tensor, v: Tensor, pe: Tensor | None, extra_options: Any, **_: Any) -> dict[str, Any]:
            block = extra_options["block_index"] + (double_blocks if extra_options["block_type"] == "single" else 0)
            if pe is not None:
                q, k = apply_rope(q, k, pe)
            k, v = exchange(block, k, v, slice(words, None))  # the host puts text first
            return {"q": q, "k": k, "v": v, "pe": None}

        patches = self.options.get("patches", {})
        options = self.options | {"patches": patches | {"attn1_patch": [*patches.get("attn1_patch", []), patch]}}
        if isinstance(exchange, Record):
            # Step-skipping packs replace blocks, and must not mistake the context's pass for a step.
            options["patches_replace"] = {}
        return options


def with_context(model: Any, denoiser: Denoiser) -> Any:
    """A clone of a MODEL whose forward pass is `denoiser`. It serves one chunk."""

    def forward(executor: Any, x: Tensor, timestep: Tensor, context: Tensor, y: Tensor, *rest: Any, **_: Any) -> Tensor:
        guidance, options = rest[2], rest[8]  # the host passes the arguments of its `forward` by position
        return denoiser(HostDriver(executor.class_obj, guidance, options), x, timestep, Text(context, y))

    def reserve(executor: Any, patcher: Any, shape: Any, *args: Any, **kwargs: Any) -> Any:
        """The host budgets memory by the latent's length, so the context is declared as so many more latents."""
        batch, channels, length, height, width = shape
        extra = denoiser.context_length * PATCH * PATCH / (height * width)
        if denoiser.recipe.attention == "cached":
            network = patcher.model.diffusion_model
            blocks = len(network.double_blocks) + len(network.single_blocks)
            size = comfy.model_management.dtype_size(patcher.model.get_dtype_inference())
            keys_and_values = 2 * blocks * denoiser.context_length * network.hidden_size * size
            extra = keys_and_values / patcher.model.memory_required([batch, channels, 1, height, width])
        return executor(patcher, torch.Size([batch, channels, length + ceil(extra), height, width]), *args, **kwargs)

    clone = model.clone()
    clone.add_wrapper_with_key(WrappersMP.DIFFUSION_MODEL, _WRAPPER, forward)
    clone.add_wrapper_with_key(WrappersMP.PREPARE_SAMPLING, _WRAPPER, reserve)
    return clone


class WeaveSampler:
    """The shared sampler as `fw_core.weave` calls it. `model_identity` is a digest of its MODEL."""

    def __init__(self, sampler: HostSampler, model_identity: str, guidance: float | None) -> None:
        self._sampler, self._guidance = sampler, guidance
        self.steps, self.identity = sampler.steps, digest("host", model_identity, sampler.identity, guidance)

    def __call__(self, denoiser: Denoiser, noise: Tensor, text: Text, seed: int, on_step: OnStep) -> Tensor:
        prompt = [[text.tokens, {"pooled_output": text.pooled, "guidance": self._guidance}]]
        empty, patch = {"samples": torch.zeros_like(noise)}, partial(with_context, denoiser=denoiser)
        samples = self._sampler(prompt, prompt, empty, seed, on_step, patch, noise)
        latents: Tensor = self._sampler.experts[0].model.process_latent_in(samples.float())  # the host unscales them
        return latents


def build_model(architecture: Architecture, weights: dict[str, Tensor], shift: float) -> Any:
    """A MODEL of the host's class, in fp32. The stock loader assumes the 13B's head width, RoPE and text sizes."""
    config = comfy.supported_models.HunyuanVideo(
        {
            "image_model": "hunyuan_video",
            "in_channels": architecture.channels,
            "out_channels": architecture.channels,
            "vec_in_dim": architecture.pooled_width,
            "context_in_dim": architecture.text_width,
            "hidden_size": architecture.width,
            "mlp_ratio": architecture.mlp_ratio,
            "num_heads": architecture.heads,
            "depth": architecture.double_blocks,
            "depth_single_blocks": architecture.single_blocks,
            "axes_dim": list(architecture.rope_axes),
            "theta": architecture.rope_theta,
            "patch_size": [1, PATCH, PATCH],
            "qkv_bias": True,
            "guidance_embed": architecture.guidance,
            "byt5": False,
            "meanflow": False,
            "meanflow_sum": False,
            "use_cond_type_embedding": False,
            "vision_in_dim": None,
        }
    )
    config.sampling_settings["shift"] = shift
    config.set_inference_dtype(torch.float32, None)
    model = config.get_model(weights)
    model.diffusion_model.load_state_dict(weights)
    devices = comfy.model_management.get_torch_device(), comfy.model_management.unet_offload_device()
    return comfy.model_patcher.ModelPatcher(model, *devices)
