"""The context's keys and values: recorded by each block once a chunk, and replayed to it at every step.

A driver runs each block inside `exchange.at(block)`. What that gives holds only tensors, and moves none between
devices, so one compiled graph serves every block.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from math import inf

import torch
from torch import Tensor

KeysValues = tuple[Tensor, Tensor]  # each [B, heads, N, head width], the keys already rotated
# From a block's own keys and values, and where its picture tokens lie: those that it attends to.
Attended = Callable[[Tensor, Tensor, slice], KeysValues]


def _own(seen: list[KeysValues], keys: Tensor, values: Tensor, picture: slice) -> KeysValues:
    # Cloned, since a slice would keep the block's whole projection alive.
    own = keys[:, :, picture].clone(), values[:, :, picture].clone()
    if not seen:  # gradient checkpointing runs a block again
        seen.append(own)
    return own


def _with_context(context: KeysValues, keys: Tensor, values: Tensor, picture: slice) -> KeysValues:
    return torch.cat([context[0], keys], 2), torch.cat([context[1], values], 2)


@dataclass
class Record:
    """The context's pass, in which each block attends to its picture tokens alone.

    `room` is how many bytes may stay on the card. The rest wait in main memory. Drivers run this pass without the
    guidance embedding. Blocks cannot take empty text, so one token rides along unseen.
    """

    room: float = inf
    blocks: dict[int, KeysValues] = field(default_factory=dict)

    @contextmanager
    def at(self, block: int) -> Iterator[Attended]:
        seen: list[KeysValues] = []
        yield partial(_own, seen)
        for keys, values in seen:
            self.room -= keys.nbytes + values.nbytes
            self.blocks[block] = (keys, values) if self.room >= 0 else (keys.cpu(), values.cpu())


@dataclass(frozen=True)
class Replay:
    """The chunk's pass, in which each block also attends to what the context recorded there."""

    blocks: dict[int, KeysValues]
    device: torch.device

    @contextmanager
    def at(self, block: int) -> Iterator[Attended]:
        keys, values = (part.to(self.device, non_blocking=True) for part in self.blocks[block])
        yield partial(_with_context, (keys, values))


KVCache = Record | Replay
