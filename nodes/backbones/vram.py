"""The host's upkeep of a graphics card, which it does between nodes. One of our nodes does the work of many."""

from collections.abc import Iterator
from contextlib import contextmanager

import comfy.memory_management
import comfy.model_management
import comfy.model_prefetch
import comfy_aimdo.model_vbar
from torch import Tensor


@contextmanager
def as_a_node() -> Iterator[None]:
    """Wraps one use of a model. With dynamic VRAM, its buffers are then let go, as they are after a node."""
    try:
        yield
    finally:
        if comfy.memory_management.aimdo_enabled:
            comfy.model_prefetch.cleanup_prefetch_queues()  # first, as newer hosts do
            comfy.model_management.reset_cast_buffers()
            comfy_aimdo.model_vbar.vbars_reset_watermark_limits()


def on_edge_device(stored: Tensor) -> Tensor:
    """Moves a tensor from the store to where the host keeps those on edges. With --gpu-only that is the card."""
    return stored.to(comfy.model_management.intermediate_device())
