"""A LoRA on the transformer's blocks, through peft, shaped so that the host's fused layers can take it."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from fw_core.weave.checkpoint import Architecture
from fw_core.weave.hunyuan.weight_names import name_pairs
from fw_core.weave.lora import LORA_STAMP_KEY, lora_tensors

_ADAPTER = "default"


def _layers(architecture: Architecture) -> Iterator[tuple[str, list[str]]]:
    """The host's name for each of the blocks' attention and MLP weights, and the diffusers layers stacked in it."""
    for host, parts in name_pairs(architecture):
        if host.startswith(("double", "single")) and host.endswith(".weight") and "norm" not in parts[0]:
            yield host, [part.removesuffix(".weight") for part in parts]


def add_lora(transformer: Any, architecture: Architecture, rank: int) -> None:
    """Adds a trainable LoRA to the blocks, and freezes all else.

    Layers that the host fuses share one `down` matrix, so that the fused layer's LoRA has this rank too.
    """
    from peft import LoraConfig, inject_adapter_in_model

    groups = [parts for _, parts in _layers(architecture)]
    config = LoraConfig(r=rank, lora_alpha=rank, target_modules=[part for parts in groups for part in parts])
    inject_adapter_in_model(config, transformer, _ADAPTER)
    for parts in groups:
        first, *others = map(transformer.get_submodule, parts)
        for layer in others:
            layer.lora_A[_ADAPTER] = first.lora_A[_ADAPTER]
    for weight in transformer.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()


def lora_weights(transformer: Any, architecture: Architecture) -> dict[str, Tensor]:
    """The LoRA under the host's names, with a tensor of zeros to carry the recipe's stamp."""
    weights = {LORA_STAMP_KEY: torch.zeros(3 * architecture.width)}
    for host, parts in _layers(architecture):
        layers = list(map(transformer.get_submodule, parts))
        up = torch.cat([layer.lora_B[_ADAPTER].weight for layer in layers])
        weights |= lora_tensors(host, layers[0].lora_A[_ADAPTER].weight, up)
    return weights
