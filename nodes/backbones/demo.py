"""The demo model, on the host's HunyuanVideo class."""

from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.model_patcher
import comfy.supported_models
import folder_paths
import torch
from comfy_api.latest import io
from torch import Tensor

from fw_core.demo import backbone as demo
from fw_core.demo.codec import PREVIEW_BIAS, PREVIEW_MATRIX
from fw_core.errors import FilmWeaverError
from fw_core.store.digest import digest
from fw_core.weave.backbone import SIZE_MULTIPLE, WeaveBackbone
from fw_core.weave.checkpoint import Architecture, Checkpoint
from fw_core.weave.layout import PATCH

from .sampler import HostSampler, Sampling
from .weave_driver import WeaveSampler
from .wiring import Wiring

FOLDER = "filmweaver"
_BUILT_IN = "built-in"


def inputs() -> list[Any]:
    """This backbone's inputs in FW Load Model."""
    files = [name for name in folder_paths.get_filename_list(FOLDER) if name.endswith(".safetensors")]
    return [
        io.Combo.Input(
            "checkpoint",
            [_BUILT_IN, *files],
            tooltip="The demo model that ships with the pack, or one that you trained and put in models/filmweaver.",
        ),
        io.Int.Input(
            "size",
            default=demo.SIZE,
            min=SIZE_MULTIPLE,
            max=1024,
            step=SIZE_MULTIPLE,
            tooltip=f"The side of the square picture in pixels, a multiple of {SIZE_MULTIPLE}.",
        ),
        *Sampling(demo.STEPS, demo.SAMPLER).inputs(),
    ]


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
    # With dynamic VRAM a layer keeps the dtype of what is loaded into it, and the file is in fp16.
    model.diffusion_model.load_state_dict({name: weight.float() for name, weight in weights.items()})
    devices = comfy.model_management.get_torch_device(), comfy.model_management.unet_offload_device()
    return comfy.model_patcher.ModelPatcher(model, *devices)


def load(wiring: Wiring) -> WeaveBackbone:
    """Checks what is wired, and makes the backbone."""
    name = wiring.settings["checkpoint"]
    path = demo.BUILT_IN if name == _BUILT_IN else folder_paths.get_full_path(FOLDER, name)
    if path is None:
        raise FilmWeaverError(f"There is no {name} in models/{FOLDER}. Put it there, or choose {_BUILT_IN}.")
    checkpoint = Checkpoint.load(Path(path))
    if not checkpoint.codec:
        raise FilmWeaverError(f"{name} is not a demo model. Use Load Diffusion Model and the hunyuan backbone.")
    architecture = checkpoint.header.architecture
    model = build_model(architecture, checkpoint.transformer, demo.SHIFT)
    wiring.patchers.append(model)
    previews = model.model.latent_format  # this model's own copy
    previews.latent_rgb_factors = PREVIEW_MATRIX
    previews.latent_rgb_factors_bias = PREVIEW_BIAS
    previews.taesd_decoder_name = None
    identity = digest(checkpoint.transformer, architecture.model_dump())
    sampler = WeaveSampler(HostSampler(wiring, [model], wiring.settings), identity, guidance=None)
    return demo.demo_backbone(checkpoint, sampler, wiring.settings["size"])
