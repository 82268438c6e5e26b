"""A digest of a MODEL, CLIP or VAE that is the same after a restart and changes with anything that changes results.

It joins the original weights, the LoRA patches on them, and the nodes that the model came through. The last is the
only trace of patches that are code, such as a shift or an attention override.
"""

from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any
from weakref import WeakKeyDictionary

import comfy.utils
import folder_paths
import torch
from comfy.weight_adapter import WeightAdapterBase
from comfy_execution.graph_utils import is_link

from fw_core.digest import digest

# All that these nodes load is in the digested weights, so their files' names are left out.
_WEIGHT_LOADERS = {
    "CheckpointLoaderSimple",
    "CLIPLoader",
    "DualCLIPLoader",
    "LTXAVTextEncoderLoader",
    "LTXVAudioVAELoader",
    "LoraLoader",
    "LoraLoaderModelOnly",
    "UNETLoader",
    "UnetLoaderGGUF",
    "VAELoader",
}
_base_digests: WeakKeyDictionary[torch.nn.Module, str] = WeakKeyDictionary()


def _plain(value: Any) -> Any:
    """Weights and patches as values that `digest` takes. Whatever is unknown is passed on for it to refuse."""
    if hasattr(value, "__tensor_flatten__"):  # scaled fp8 and other quantised tensors: the data and its scales
        return [_plain(getattr(value, name)) for name in value.__tensor_flatten__()[0]]
    if isinstance(value, torch.Tensor):
        return digest(value.as_subclass(torch.Tensor), str(getattr(value, "tensor_type", "")))  # GGUF names its type
    if isinstance(value, WeightAdapterBase):
        return [value.name, _plain(value.weights)]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if callable(value):  # a conversion, which the nodes' digest accounts for
        return None
    return value


def original_weight(patcher: Any, name: str) -> Any:
    """Clones share weights that are patched in place, so the live one depends on which was loaded last."""
    return patcher.backup[name].weight if name in patcher.backup else comfy.utils.get_attr(patcher.model, name)


def _file_stamp(name: str) -> list[int]:
    """The size and date of a model or input file of that name, for nodes whose loads cannot be seen."""
    # On Windows, merely resolving a network path would connect to it.
    if not Path(name).suffix or "\n" in name or len(name) > 255 or PureWindowsPath(name).drive:
        return []
    found = [folder_paths.get_full_path(kind, name) for kind in folder_paths.folder_names_and_paths]
    if folder_paths.exists_annotated_filepath(name):
        found.append(folder_paths.get_annotated_filepath(name))
    return [number for path in found if path for number in (Path(path).stat().st_size, Path(path).stat().st_mtime_ns)]


def upstream_digest(graph: Any, link: Any) -> str:
    """Of the node at the far end of `link` and all before it, whatever their ids."""

    @cache
    def of_node(node_id: str) -> str:
        node = graph.get_node(node_id)
        inputs: dict[str, Any] = {}
        for name, value in node["inputs"].items():
            if is_link(value):
                inputs[name] = [of_node(value[0]), value[1]]
            elif node["class_type"] not in _WEIGHT_LOADERS:
                inputs[name] = [value, _file_stamp(value)] if isinstance(value, str) else value
            elif "_name" not in name and name != "text_encoder":
                inputs[name] = value
        return digest(node["class_type"], inputs)

    return digest(of_node(link[0]), link[1])


def weights_digest(patcher: Any) -> str | None:
    """None for weights or patches of a kind that cannot be read."""
    try:
        if patcher.model not in _base_digests:
            names = [name for name, _ in patcher.model.named_parameters()]
            _base_digests[patcher.model] = digest({name: _plain(original_weight(patcher, name)) for name in names})
        return digest(_base_digests[patcher.model], _plain(patcher.patches))
    except (TypeError, NotImplementedError):
        return None
