"""Content digests, from which every key in the store and every chunk's seed is made."""

import json
from pathlib import Path

import torch
from blake3 import blake3
from torch import Tensor

from fw_core.progress import Progress, silent

_BYTES = 16


def _tensor_digest(tensor: object) -> str:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{type(tensor).__name__} has no digest")
    data = tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
    return f"{tensor.dtype}{list(tensor.shape)}{blake3(data.data, max_threads=blake3.AUTO).hexdigest(_BYTES)}"


def digest(*parts: object) -> str:
    """32 hex digits for any nest of JSON values and tensors. Anything else is a `TypeError`."""
    return blake3(json.dumps(parts, sort_keys=True, default=_tensor_digest).encode()).hexdigest(_BYTES)


def file_digest(path: Path, length: int | None = None, progress: Progress = silent) -> str:
    """The digest of a file's first `length` bytes, or of all of it. Progress is in bytes."""
    hasher = blake3(max_threads=blake3.AUTO)
    left = total = path.stat().st_size if length is None else length
    with path.open("rb") as file:  # not mapped, which would count a long video as memory in use
        while block := file.read(min(left, 1 << 22)):
            hasher.update(block)
            left -= len(block)
            progress(total - left, total)
    return hasher.hexdigest(_BYTES)


def generator(*parts: object) -> torch.Generator:
    """A CPU generator seeded by the parts, so noise is the same on every device."""
    return torch.Generator().manual_seed(int(digest(*parts)[:15], 16))
