"""A full-size checkpoint on the command line, with the VAE and text encoders of a diffusers HunyuanVideo pipeline."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch
from accelerate import PartialState
from diffusers import HunyuanVideoPipeline
from torch import Tensor

from fw_core.digest import digest
from fw_core.errors import FilmWeaverError
from fw_core.weave import hunyuan
from fw_core.weave.backbone import WeaveBackbone, describe
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.denoiser import Text
from fw_core.weave.diffusers_sampler import DiffusersSampler


class _Vae:
    decode_latents = hunyuan.DECODE_LATENTS

    def __init__(self, vae: Any, width: int, height: int) -> None:
        self._vae, self._scale = vae, vae.config.scaling_factor
        self.latent_shape = hunyuan.latent_shape(width, height)
        self.identity = digest("diffusers vae", vae.state_dict())

    def encode(self, frames: Tensor) -> Tensor:
        video = (frames * 2 - 1).permute(3, 0, 1, 2)[None].to(self._vae.device, self._vae.dtype)
        latents: Tensor = self._vae.encode(video).latent_dist.mode().float() * self._scale
        return latents

    def decode(self, latents: Tensor) -> Tensor:
        video: Tensor = self._vae.decode((latents / self._scale).to(self._vae.device, self._vae.dtype)).sample
        return (video[0].permute(1, 2, 3, 0).float() + 1) / 2


class _TextEncoders:
    """They stay on the CPU, to leave the GPU to the transformer."""

    def __init__(self, pipeline: Any) -> None:
        self._encode = lru_cache(maxsize=1)(lambda prompt: pipeline.encode_prompt(prompt, device="cpu"))
        self.identity = digest(
            "diffusers text", pipeline.text_encoder.state_dict(), pipeline.text_encoder_2.state_dict()
        )

    def __call__(self, prompt: str) -> Text:
        tokens, pooled, mask = self._encode(prompt)
        return Text(tokens[:, mask[0].bool()], pooled)

    def notices(self, prompt: str) -> list[str]:
        return []


def pipeline_backbone(checkpoint: Checkpoint, base: str, size: Sequence[int] | None) -> WeaveBackbone:
    width, height = size or (hunyuan.WIDTH, hunyuan.HEIGHT)
    description = describe(hunyuan.NAME, width, height, hunyuan.STEPS, codec="")  # checked before the slow loads
    device = PartialState().device
    dtype = torch.float32 if device.type == "cpu" else torch.bfloat16
    try:
        pipeline: Any = HunyuanVideoPipeline.from_pretrained(base, transformer=None, dtype=dtype, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise FilmWeaverError(
            f"{base} could not be loaded ({type(error).__name__}). Set --base to a diffusers HunyuanVideo folder."
        ) from error
    pipeline.vae.enable_tiling()
    codec = _Vae(pipeline.vae.to(device), width, height)
    sampler = DiffusersSampler(checkpoint, hunyuan.STEPS, hunyuan.SHIFT, dtype=dtype)
    return WeaveBackbone(
        replace(description, codec=codec.identity), checkpoint.recipe, codec, _TextEncoders(pipeline), sampler
    )
