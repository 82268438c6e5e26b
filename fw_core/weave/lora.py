"""A LoRA under the names that ComfyUI's stock loader reads: for each layer, a `down` and an `up` matrix."""

from collections.abc import Mapping

from torch import Tensor

from fw_core.weave.recipe import STAMP_KEY

_PREFIX = "diffusion_model."
_DOWN = ".lora_A.weight"
_UP = ".lora_B.weight"
LORA_STAMP_KEY = f"{_PREFIX}{STAMP_KEY.removesuffix('bias')}diff_b"


def lora_tensors(weight_name: str, down: Tensor, up: Tensor) -> dict[str, Tensor]:
    """Names the two matrices that add `up @ down` to the host's weight called `weight_name`."""
    layer = _PREFIX + weight_name.removesuffix(".weight")
    return {layer + _DOWN: down, layer + _UP: up}


def merge_lora(weights: dict[str, Tensor], lora: Mapping[str, Tensor]) -> None:
    """Adds a LoRA to a transformer's weights, in place. Both have the host's names."""
    for name, down in lora.items():
        if name.endswith(_DOWN):
            layer = name.removesuffix(_DOWN)
            up = lora[layer + _UP]
            weights[f"{layer.removeprefix(_PREFIX)}.weight"] += up.float() @ down.float()
