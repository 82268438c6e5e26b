"""A digest of a MODEL, CLIP or VAE that is the same after a restart and changes with anything that changes results.

It covers the nodes that the model came through and the content of the files that they name. So it does not depend on
the precision that the host chose to load in. Tensors are read only where no file accounts for them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import comfy.utils
import torch
from comfy.weight_adapter import WeightAdapterBase
from comfy_execution.graph_utils import is_link

from fw_core.progress import reported
from fw_core.store.digest import digest

from ..host import ProgressBar, is_stock
from .model_files import content_digest, input_files, is_lora, model_files, was_replaced

# These nodes do nothing with a file but load it, so its name is left out.
_LOADERS = {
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
_LOADER_FOLDERS = {
    "ckpt_name": "checkpoints",
    "clip_name": "text_encoders",
    "clip_name1": "text_encoders",
    "clip_name2": "text_encoders",
    "text_encoder": "text_encoders",
    "lora_name": "loras",
    "unet_name": "diffusion_models",
    "vae_name": "vae",
}
_PATCHES_FROM_MEMORY = {"LoraModelLoader"}  # a stock node that applies a LoRA which was trained in the graph
_base_digests: WeakKeyDictionary[torch.nn.Module, str] = WeakKeyDictionary()


@dataclass(frozen=True)
class Origin:
    """Where a value on an edge came from: a digest of the nodes behind it, and what their files account for."""

    digest: str = ""
    weights_from_files: bool = False
    patches_from_files: bool = False
    loras: tuple[str, ...] = ()  # their names, as they were chosen


def _strings(value: Any) -> Iterator[str]:
    """Every string in a widget's value. Some packs keep a stack of LoRAs in one widget."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class _Upstream:
    """A walk back from one node of the host's graph, which notes the node types and model files that it meets."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._digests: dict[str, str] = {}
        self.node_types: set[str] = set()
        self.models: list[Path] = []
        self.loras: list[str] = []

    def _widget_content(self, node_type: str, name: str, value: Any) -> Any:
        """What stands for a widget's value in the digest."""
        folder = _LOADER_FOLDERS.get(name) if node_type in _LOADERS else None
        models = [path for text in _strings(value) for path in model_files(text, folder)]
        self.models += models
        self.loras += [text for text in _strings(value) if any(map(is_lora, model_files(text, folder)))]
        if folder and models:
            return content_digest(models[0])
        others = [path for text in _strings(value) for path in input_files(text)]
        return [value, *map(content_digest, models + others)]

    def digest(self, node_id: str) -> str:
        """A digest of a node's type and widgets, and of all the nodes behind it."""
        if node_id not in self._digests:
            node = self._graph.get_node(node_id)
            node_type = node["class_type"]
            self.node_types.add(node_type)
            inputs = {
                name: [self.digest(value[0]), value[1]]
                if is_link(value)
                else self._widget_content(node_type, name, value)
                for name, value in node["inputs"].items()
            }
            self._digests[node_id] = digest(node_type, inputs)
        return self._digests[node_id]


def origin_of(graph: Any, link: Any) -> Origin:
    """The origin of the output at the far end of `link`. Node ids play no part in it."""
    walk = _Upstream(graph)
    whole = digest(walk.digest(link[0]), link[1])
    replaced = [path for path in walk.models if was_replaced(path)]
    if replaced:  # the host may still hold the old weights, so no file accounts for them
        return Origin(whole, loras=tuple(walk.loras))
    all_nodes_known = all(node_type in _LOADERS or is_stock(node_type) for node_type in walk.node_types)
    return Origin(
        whole,
        weights_from_files=not all(map(is_lora, walk.models)),
        patches_from_files=all_nodes_known and not walk.node_types & _PATCHES_FROM_MEMORY,
        loras=tuple(walk.loras),
    )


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
    """A weight as it was loaded, before any LoRA.

    Clones share weights that are patched in place, so the live one depends on which was loaded last.
    """
    return patcher.backup[name].weight if name in patcher.backup else comfy.utils.get_attr(patcher.model, name)


def _base_digest(patcher: Any) -> str:
    if patcher.model not in _base_digests:
        names = [name for name, _ in patcher.model.named_parameters()]
        read = reported(names, len(names), ProgressBar())
        _base_digests[patcher.model] = digest({name: _plain(original_weight(patcher, name)) for name in read})
    return _base_digests[patcher.model]


def model_digest(patcher: Any, origin: Origin) -> str | None:
    """A model's fingerprint, or None if it has tensors that no file accounts for and that cannot be read."""
    try:
        weights = None if origin.weights_from_files else _base_digest(patcher)
        patches = None if origin.patches_from_files else _plain(patcher.patches)
        return digest(origin.digest, weights, patches)
    except (TypeError, NotImplementedError):
        return None
