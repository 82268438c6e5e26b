"""The full-size model without ComfyUI, from the parts of a diffusers HunyuanVideo pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from fw_core.downloads import fetching
from fw_core.errors import FilmWeaverError
from fw_core.processes import processes
from fw_core.store.digest import digest
from fw_core.weave.backbone import Sampler, TextEncoder, WeaveBackbone, describe
from fw_core.weave.checkpoint import Architecture, Checkpoint
from fw_core.weave.denoiser import Text
from fw_core.weave.hunyuan import defaults
from fw_core.weave.hunyuan.diffusers_sampler import DiffusersSampler
from fw_core.weave.hunyuan.weight_names import to_host
from fw_core.weave.lora import merge_lora
from fw_core.weave.recipe import Recipe

_DEFAULT_TOKENS = 256
_TEMPLATE_TOKENS = 8  # allowed for what the pipeline's template adds after the prompt


class _Vae:
    """HunyuanVideo's VAE as a `Codec`."""

    decode_latents = defaults.DECODE_LATENTS

    def __init__(self, vae: Any, identity: str, width: int, height: int) -> None:
        self._vae = vae
        self._scale = vae.config.scaling_factor
        self.identity = identity
        self.latent_shape = defaults.latent_shape(width, height)

    def encode(self, frames: Tensor) -> Tensor:
        video = (frames * 2 - 1).permute(3, 0, 1, 2)[None].to(self._vae.device, self._vae.dtype)
        latents: Tensor = self._vae.encode(video).latent_dist.mode().float() * self._scale
        return latents

    def decode(self, latents: Tensor) -> Tensor:
        video: Tensor = self._vae.decode((latents / self._scale).to(self._vae.device, self._vae.dtype)).sample
        return (video[0].permute(1, 2, 3, 0).float() + 1) / 2


class _TextEncoders:
    """HunyuanVideo's two text encoders as one `TextEncoder`."""

    def __init__(self, pipeline: Any, device: torch.device) -> None:
        self._parts = pipeline.text_encoder.to(device), pipeline.text_encoder_2.to(device)
        self._encode = partial(pipeline.encode_prompt, device=device)
        self._tokenizer = pipeline.tokenizer

    @cached_property
    def identity(self) -> str:
        return digest("diffusers text", *(part.state_dict() for part in self._parts))

    def __call__(self, prompt: str) -> Text:
        # diffusers would cut it at 256 tokens, and the host reads it all.
        length = len(self._tokenizer(prompt).input_ids) + _TEMPLATE_TOKENS
        tokens, pooled, mask = self._encode(prompt, max_sequence_length=max(length, _DEFAULT_TOKENS))
        return Text(tokens[:, mask[0].bool()], pooled)

    def notices(self, prompt: str) -> list[str]:
        return []


def architecture_of(transformer: Any) -> Architecture:
    """Reads the sizes of a diffusers transformer, which must be a text-to-video one."""
    config = transformer.config
    if config.image_condition_type or config.in_channels != config.out_channels:
        raise FilmWeaverError("The base is an image-to-video model. Name HunyuanVideo's text-to-video one.")
    return Architecture(
        channels=config.in_channels,
        heads=config.num_attention_heads,
        rope_axes=config.rope_axes_dim,
        rope_theta=config.rope_theta,
        double_blocks=config.num_layers,
        single_blocks=config.num_single_layers,
        mlp_ratio=config.mlp_ratio,
        text_width=config.text_embed_dim,
        pooled_width=config.pooled_projection_dim,
        guidance=config.guidance_embeds,
    )


class Base:
    """The base model, from a repository or a folder. Each part is downloaded and loaded only when it is needed.

    The text encoders stay on the CPU unless told otherwise, to leave the GPU to the transformer.
    """

    def __init__(self, name: str, text_on_cpu: bool = True) -> None:
        self.name = name
        self._text_on_cpu = text_on_cpu
        self.device = processes().device
        self.dtype = torch.float32 if self.device.type == "cpu" else torch.bfloat16

    def _load(self, loader: Callable[..., Any], **options: Any) -> Any:
        advice = "Name a diffusers HunyuanVideo repository or folder, and check the connection."
        with fetching(f"The base, {self.name}, could not be loaded", advice):
            return loader(self.name, **options)

    def _model(self, model_class: Any, **options: Any) -> Any:
        options.setdefault("dtype", self.dtype)
        return self._load(model_class.from_pretrained, use_safetensors=True, **options)

    def transformer(self, dtype: torch.dtype) -> Any:
        """Loads a new copy of the transformer."""
        from diffusers import HunyuanVideoTransformer3DModel

        return self._model(HunyuanVideoTransformer3DModel, subfolder="transformer", dtype=dtype)

    @cached_property
    def _vae(self) -> tuple[Any, str]:
        from diffusers import AutoencoderKLHunyuanVideo

        vae = self._model(AutoencoderKLHunyuanVideo, subfolder="vae")
        vae.enable_tiling()
        identity = digest("diffusers vae", vae.state_dict())
        return vae.to(self.device), identity

    def codec(self, width: int, height: int) -> _Vae:
        """The VAE, for frames of this size."""
        return _Vae(*self._vae, width, height)

    @cached_property
    def text(self) -> TextEncoder:
        """The text encoders."""
        from diffusers import HunyuanVideoPipeline
        from transformers import PreTrainedTokenizerFast

        # Its config names Llama 2's class, which in transformers 5 would drop every space.
        tokenizer = self._load(PreTrainedTokenizerFast.from_pretrained, subfolder="tokenizer")
        pipeline = self._model(HunyuanVideoPipeline, transformer=None, vae=None, tokenizer=tokenizer)
        return _TextEncoders(pipeline, torch.device("cpu") if self._text_on_cpu else self.device)

    def backbone(self, recipe: Recipe, text: TextEncoder, sampler: Sampler, width: int, height: int) -> WeaveBackbone:
        """A backbone of this base's VAE, with the given text encoder and sampler."""
        codec = self.codec(width, height)
        description = describe(defaults.NAME, width, height, sampler.steps, codec.identity)
        return WeaveBackbone(description, recipe, codec, text, sampler)


def pipeline_backbone(checkpoint: Checkpoint, name: str, size: Sequence[int] | None) -> WeaveBackbone:
    """A backbone of a full-size checkpoint or LoRA, with its other parts from the base called `name`."""
    width, height = size or (defaults.WIDTH, defaults.HEIGHT)
    describe(defaults.NAME, width, height, defaults.STEPS, codec="")  # which checks the size before the slow loads
    base = Base(name)
    if checkpoint.header.lora:
        transformer = base.transformer(base.dtype)
        if (architecture := architecture_of(transformer)) != checkpoint.header.architecture:
            raise FilmWeaverError(f"The LoRA was not trained on {name}. Set --base to the model that it was.")
        weights = to_host(transformer.state_dict(), architecture)
        merge_lora(weights, checkpoint.transformer)
        checkpoint = replace(checkpoint, transformer=weights)
    sampler = DiffusersSampler.of(checkpoint, defaults.STEPS, defaults.SHIFT, dtype=base.dtype)
    return base.backbone(checkpoint.recipe, base.text, sampler, width, height)
