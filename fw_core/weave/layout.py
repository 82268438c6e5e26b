"""Where both caches and the chunk sit in the transformer's sequence.

Latents are [B, C, T, H, W] with even H and W. On RoPE's time axis, by default:

    -21..-19   3 keyframes, whole
    -18..-3    16 past latents at 32x (2 in time, 4 in height and in width)
    -2..-1     2 past latents at 4x (2 in height and in width)
    0          the newest past latent, whole; or the extra latent that opens a shot
    1..6       the chunk

That is 11 latents' worth of tokens. A chunk with no context lies at 0..6, exactly where stock HunyuanVideo has it.
Compression is average pooling in front of the stock patch embedding, so the layout adds no parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

PATCH = 2
FRAMES_PER_LATENT = 4
CHUNK_LATENTS = 6
KEYFRAMES = 3


@dataclass(frozen=True)
class Tier:
    """A run of past latents, and how many are pooled into one along time and along each side."""

    latents: int
    time_pool: int
    side_pool: int


TIERS = (Tier(1, 1, 1), Tier(2, 1, 2), Tier(16, 2, 4))  # newest first
PAST_LATENTS = sum(tier.latents for tier in TIERS)


@dataclass(frozen=True)
class Tokens:
    """Patches [B, C, N, 2, 2] and their (time, row, column) positions [N, 3].

    The patches have the shape of a video of N one-patch frames, which stock patch embeddings take as it is.
    """

    patches: Tensor
    positions: Tensor

    def __len__(self) -> int:
        return len(self.positions)

    def like(self, other: Tensor) -> "Tokens":
        """These tokens with the batch size, device and dtype of `other`."""
        return Tokens(self.patches.to(other).expand(len(other), -1, -1, -1, -1), self.positions.to(other.device))


def join(parts: Sequence[Tokens]) -> Tokens:
    """Concatenates runs of tokens into one sequence."""
    return Tokens(torch.cat([part.patches for part in parts], 2), torch.cat([part.positions for part in parts]))


def pack(latents: Tensor, start: int, time_pool: int = 1, side_pool: int = 1) -> Tokens:
    """Cuts latents into tokens, with the first at time `start`. A pooled token sits at the centre of what it covers."""
    whole = (latents.shape[2], latents.shape[3] // PATCH, latents.shape[4] // PATCH)
    grid = [ceil(size / pool) for size, pool in zip(whole, (time_pool, side_pool, side_pool), strict=True)]
    if tuple(grid) != whole:
        latents = F.adaptive_avg_pool3d(latents, (grid[0], grid[1] * PATCH, grid[2] * PATCH))
    time, rows, columns = (
        (torch.arange(count, device=latents.device) + 0.5) * size / count - 0.5
        for count, size in zip(grid, whole, strict=True)
    )
    patches = rearrange(latents, "b c t (h p) (w q) -> b c (t h w) p q", p=PATCH, q=PATCH)
    return Tokens(patches, torch.cartesian_prod(time + start, rows, columns))


def unpack(patches: Tensor, like: Tensor) -> Tensor:
    """The inverse of an unpooled `pack`, to the shape of `like`."""
    return rearrange(patches, "b c (t h w) p q -> b c t (h p) (w q)", t=like.shape[2], h=like.shape[3] // PATCH)


def context_tokens(keyframes: Tensor | None, past: Tensor | None, keyframes_at: int) -> Tokens | None:
    """Packs the Shot Cache, then the Temporal Cache from old to new. Gives None if both are empty."""
    parts: list[Tokens] = []
    if past is not None:
        end = length = past.shape[2]
        for tier in TIERS:
            begin = max(end - tier.latents, 0)
            if begin < end:
                time = begin - length + 1  # the newest latent is at 0
                parts.insert(0, pack(past[:, :, begin:end], time, tier.time_pool, tier.side_pool))
            end = begin
    if keyframes is not None:
        parts.insert(0, pack(keyframes, keyframes_at))
    return join(parts) if parts else None
