"""The context's keys and values: recorded by each block once a chunk, and replayed to it at every step.

A driver runs each block inside `kv_cache.at(block)`, which gives a hook for its attention. The hook holds only tensors,
and moves none between devices, so one compiled graph serves every block.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from math import inf

import torch
from torch import Tensor

KeysValues = tuple[Tensor, Tensor]  # each [B, heads, N, head width], the keys already rotated
# Takes a block's own keys and values, and where its picture tokens lie. Gives those that the block is to attend to.
AttentionHook = Callable[[Tensor, Tensor, slice], KeysValues]


def _record_picture_tokens(recorded: list[KeysValues], keys: Tensor, values: Tensor, picture: slice) -> KeysValues:
    # Cloned, since a slice would keep the block's whole projection alive.
    own = keys[:, :, picture].clone(), values[:, :, picture].clone()
    if not recorded:  # gradient checkpointing runs a block again
        recorded.append(own)
    return own


def _prepend_context(context: KeysValues, keys: Tensor, values: Tensor, picture: slice) -> KeysValues:
    return torch.cat([context[0], keys], 2), torch.cat([context[1], values], 2)


@dataclass
class KVRecorder:
    """Records the context's pass, in which each block attends to its picture tokens alone.

    Up to `kv_budget_bytes` stay on the card, and the rest wait in main memory. Drivers run this pass without the
    guidance embedding. Blocks cannot take empty text, so the pass has one text token that nothing attends to.
    """

    kv_budget_bytes: float = inf
    blocks: dict[int, KeysValues] = field(default_factory=dict)

    @contextmanager
    def at(self, block: int) -> Iterator[AttentionHook]:
        """Gives a block's hook, and keeps the keys and values that went through it."""
        recorded: list[KeysValues] = []
        yield partial(_record_picture_tokens, recorded)
        for keys, values in recorded:
            self.kv_budget_bytes -= keys.nbytes + values.nbytes
            self.blocks[block] = (keys, values) if self.kv_budget_bytes >= 0 else (keys.cpu(), values.cpu())


@dataclass(frozen=True)
class KVReplayer:
    """Serves the chunk's pass, in which each block also attends to what the context recorded there."""

    blocks: dict[int, KeysValues]
    device: torch.device

    @contextmanager
    def at(self, block: int) -> Iterator[AttentionHook]:
        """Brings a block's recorded keys and values to the card, and gives the hook that prepends them."""
        keys, values = (part.to(self.device, non_blocking=True) for part in self.blocks[block])
        yield partial(_prepend_context, (keys, values))


KVCache = KVRecorder | KVReplayer
