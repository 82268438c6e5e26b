"""HunyuanVideo's weights under ComfyUI's names, which our checkpoints use, and under diffusers'."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from fw_core.weave.checkpoint import Architecture

_REFINER_BLOCKS = 2
_FINAL_MODULATION = "final_layer.adaLN_modulation.1"  # ComfyUI has (shift, scale), diffusers (scale, shift)
_QKV = ["attn.to_q", "attn.to_k", "attn.to_v"]
_EMBEDDERS = {
    "time_in": "time_text_embed.timestep_embedder",
    "vector_in": "time_text_embed.text_embedder",
    "guidance_in": "time_text_embed.guidance_embedder",
    "txt_in.t_embedder": "context_embedder.time_text_embed.timestep_embedder",
    "txt_in.c_embedder": "context_embedder.time_text_embed.text_embedder",
}
_TOP = {
    "img_in.proj": ["x_embedder.proj"],
    "txt_in.input_embedder": ["context_embedder.proj_in"],
    "final_layer.linear": ["proj_out"],
    _FINAL_MODULATION: ["norm_out.linear"],
    **{f"{host}.in_layer": [f"{name}.linear_1"] for host, name in _EMBEDDERS.items()},
    **{f"{host}.out_layer": [f"{name}.linear_2"] for host, name in _EMBEDDERS.items()},
}
_REFINER = {
    "norm1": ["norm1"],
    "norm2": ["norm2"],
    "self_attn.qkv": _QKV,
    "self_attn.proj": ["attn.to_out.0"],
    "mlp.0": ["ff.net.0.proj"],
    "mlp.2": ["ff.net.2"],
    "adaLN_modulation.1": ["norm_out.linear"],
}
_DOUBLE = {
    "img_mod.lin": ["norm1.linear"],
    "img_attn.qkv": _QKV,
    "img_attn.norm.query_norm": ["attn.norm_q"],
    "img_attn.norm.key_norm": ["attn.norm_k"],
    "img_attn.proj": ["attn.to_out.0"],
    "img_mlp.0": ["ff.net.0.proj"],
    "img_mlp.2": ["ff.net.2"],
    "txt_mod.lin": ["norm1_context.linear"],
    "txt_attn.qkv": ["attn.add_q_proj", "attn.add_k_proj", "attn.add_v_proj"],
    "txt_attn.norm.query_norm": ["attn.norm_added_q"],
    "txt_attn.norm.key_norm": ["attn.norm_added_k"],
    "txt_attn.proj": ["attn.to_add_out"],
    "txt_mlp.0": ["ff_context.net.0.proj"],
    "txt_mlp.2": ["ff_context.net.2"],
}
_SINGLE = {
    "modulation.lin": ["norm.linear"],
    "linear1": [*_QKV, "proj_mlp"],
    "linear2": ["proj_out"],
    "norm.query_norm": ["attn.norm_q"],
    "norm.key_norm": ["attn.norm_k"],
}


def name_pairs(architecture: Architecture) -> Iterator[tuple[str, list[str]]]:
    """Each name that a host tensor can have, with the diffusers tensors that are stacked in it."""
    layers = dict(_TOP)
    host_refiner = "txt_in.individual_token_refiner.blocks"
    stacks = [
        (host_refiner, "context_embedder.token_refiner.refiner_blocks", _REFINER_BLOCKS, _REFINER),
        ("double_blocks", "transformer_blocks", architecture.double_blocks, _DOUBLE),
        ("single_blocks", "single_transformer_blocks", architecture.single_blocks, _SINGLE),
    ]
    for host, name, count, block in stacks:
        for index in range(count):
            for layer, parts in block.items():
                layers[f"{host}.{index}.{layer}"] = [f"{name}.{index}.{part}" for part in parts]
    for layer, parts in layers.items():
        for kind in ("weight", "bias"):
            yield f"{layer}.{kind}", [f"{part}.{kind}" for part in parts]


def _reordered(host_name: str, tensor: Tensor) -> Tensor:
    """Swaps the halves of the final modulation, which converts it either way. Any other tensor is unchanged."""
    return tensor.roll(len(tensor) // 2, 0) if host_name.startswith(_FINAL_MODULATION) else tensor


def to_host(weights: Mapping[str, Tensor], architecture: Architecture) -> dict[str, Tensor]:
    """Converts diffusers' weights to the host's, by renaming them and stacking those that it fuses."""
    return {
        host: _reordered(host, torch.cat([weights[part] for part in parts]))
        for host, parts in name_pairs(architecture)
        if parts[0] in weights
    }


def to_diffusers(weights: Mapping[str, Tensor], architecture: Architecture) -> dict[str, Tensor]:
    """Converts the host's weights to diffusers', which is the inverse of `to_host`."""
    converted: dict[str, Tensor] = {}
    for host, parts in name_pairs(architecture):
        if host in weights:
            borders = [architecture.width * index for index in range(1, len(parts))]
            converted.update(zip(parts, _reordered(host, weights[host]).tensor_split(borders), strict=True))
    return converted
