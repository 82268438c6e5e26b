"""The demo's stand-in for a VAE, on HunyuanVideo's time grid: 1 + 4n frames are 1 + n latents of 16 x 8 x 8.

The encoder has no weights. A latent describes the last of its four frames, cell by cell: the colour of what is dark
(3 channels), the tint of what is bright (2), its outline as cosine terms (10), and how much of it arrived over the four
frames (1). Keeping these apart is what lets so small a transformer learn clean shapes and copy colours.

The decoder is trained. It gives the world's distance fields and colours, so edges are sharp at any size, and whatever
it is given comes out in the demo world's style.
"""

from math import pi

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from fw_core.demo.world import BODY_BRIGHTNESS, FIELDS, FIRST_CHARACTER, paint
from fw_core.weave.layout import FRAMES_PER_LATENT

CHANNELS = 16
CELLS = 8
SKETCH = 32  # the encoder looks at pictures of this size
FIELD = 64  # the decoder gives distances at this size
FIELD_UNIT = 0.08  # of the picture's half width; the decoder learns distances out to this far
_DARK_MIDDLE = 0.22
_DARK_GAIN = 6
_TINT_GAIN = 4
_TINT_AXES = F.normalize(torch.tensor([[2.0, -1.0, -1.0], [0.0, 1.0, -1.0]]))  # both at right angles to grey
_FAINT = 0.1  # a cell with this share of bright pixels holds half their tint
# From a latent's channels to RGB in -1..1, for live previews.
PREVIEW_MATRIX = torch.cat(
    [torch.eye(3) * 2 / _DARK_GAIN, _TINT_AXES * 2 / _TINT_GAIN, torch.eye(CHANNELS - 5, 1).expand(-1, 3) / 7]
).tolist()
PREVIEW_BIAS = [2 * _DARK_MIDDLE - 0.87] * 3
_CELL = SKETCH // CELLS
_TERMS = [(row, order - row) for order in range(_CELL) for row in range(order + 1)]


def _outline_terms(bright: Tensor) -> Tensor:
    """The lowest cosine terms [B, 10, T, 8, 8] of each cell of a mask [B, T, 32, 32]."""
    waves = torch.cos(pi * torch.arange(_CELL)[:, None] * (torch.arange(_CELL) + 0.5) / _CELL)
    waves = waves / waves.norm(dim=1, keepdim=True)
    basis = torch.stack([torch.outer(waves[row], waves[column]) for row, column in _TERMS])
    cells = rearrange(bright, "b t (h p) (w q) -> b t h w (p q)", p=_CELL, q=_CELL)
    basis[1:] *= 1.7  # edges weigh in the loss about as much as colours do
    return rearrange(1.5 * cells @ basis.flatten(1).T, "b t h w c -> b c t h w")


def latents_of(colour: Tensor, bright: Tensor, bright_before: Tensor) -> Tensor:
    """Computes latents [B, 16, T, 8, 8], which is all of the encoder's work.

    `colour` is each latent's last frame [B, T, 3, 32, 32]. `bright` and `bright_before` are masks [B, T, 32, 32] of the
    bright parts of its last frame and its first.
    """
    pictures = colour.flatten(0, 1)
    mask = bright.flatten(0, 1)[:, None]

    def cells(values: Tensor) -> Tensor:
        return F.avg_pool2d(values, _CELL)

    # Edges and eyes do not count as dark, and a cell that a character hides takes the colour of its row.
    clear = (F.avg_pool2d(mask, 3, 1, 1) < 0.01).float()
    sums = cells(torch.cat([pictures * clear, clear], 1))
    sums = sums + 0.05 * sums.mean(3, keepdim=True) + 0.001 * sums.mean((2, 3), keepdim=True)
    dark = sums[:, :3] / sums[:, 3:].clamp(min=1e-6)
    solid = mask**4
    tint = torch.einsum("nchw,kc->nkhw", cells(pictures * solid), _TINT_AXES) / (cells(solid) + _FAINT)
    colours = torch.cat([(dark - _DARK_MIDDLE) * _DARK_GAIN, tint * _TINT_GAIN], 1).unflatten(0, colour.shape[:2])
    arrived = 1.5 * _outline_terms(bright - bright_before)[:, :1]
    return torch.cat([colours.transpose(1, 2), _outline_terms(bright - 0.15), arrived], 1)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(F.silu(self.first(F.silu(features))))
        return features + change


class DemoCodec(nn.Module):
    """The encoder, and the decoder's network."""

    def __init__(self, width: int = 80) -> None:
        super().__init__()
        fine = width // 2
        self.stem = nn.Conv2d(2 * CHANNELS, width, 3, padding=1)
        self.place = nn.Parameter(torch.zeros(width, CELLS, CELLS))
        self.near = nn.Sequential(_Residual(width), _Residual(width))
        self.whole = nn.Linear(width, width)
        self.far = nn.Sequential(_Residual(width), _Residual(width))
        self.fields = nn.Sequential(
            nn.Conv2d(width, fine * 4, 1),
            nn.PixelShuffle(2),
            _Residual(fine),
            nn.Conv2d(fine, FRAMES_PER_LATENT * FIELDS * 4, 3, padding=1),
            nn.PixelShuffle(2),
            nn.Upsample(FIELD, mode="bicubic"),
        )
        self.votes = nn.Conv2d(width, 4 * 4, 1)

    def forward(self, previous: Tensor, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Predicts distances [N, 4, 4, 64, 64] in `FIELD_UNIT`s and colours [N, 4, 3], from latents [N, 16, 8, 8]."""
        features = self.near(self.stem(torch.cat([previous, latents], 1)) + self.place)
        features = self.far(features + self.whole(F.silu(features).mean((2, 3)))[..., None, None])
        # Each cell votes for each colour, with a weight and a correction to its own.
        votes = self.votes(features).flatten(2).unflatten(1, (4, 4))
        dark = latents[:, :3].flatten(2) / _DARK_GAIN + _DARK_MIDDLE
        tint = latents[:, 3:5].flatten(2) / _TINT_GAIN
        bright = _TINT_AXES.T.to(tint) @ tint * (1 + _FAINT)
        own = torch.stack([dark, dark, bright, bright], 1)
        colours = ((own + votes[:, :, 1:] / _DARK_GAIN) * votes[:, :, :1].softmax(-1)).sum(-1)
        # The encoder finds a character by its brightness, so a dull one would be lost from its own keyframes.
        landscape, bodies = colours.tensor_split([FIRST_CHARACTER], 1)
        colours = torch.cat([landscape, bodies - bodies.amax(2, keepdim=True) + BODY_BRIGHTNESS], 1)
        return self.fields(features).unflatten(1, (FRAMES_PER_LATENT, FIELDS)), colours

    def encode(self, frames: Tensor) -> Tensor:
        """Encodes frames [1 + 4n, H, W, 3] in 0..1 as latents [1, 16, 1 + n, 8, 8]."""
        last = torch.arange(0, len(frames), FRAMES_PER_LATENT)
        first = (last - FRAMES_PER_LATENT + 1).clamp(min=0)

        def sketch(pictures: Tensor) -> Tensor:
            return F.interpolate(pictures, SKETCH, mode="area")

        def bright(indices: Tensor) -> Tensor:
            return sketch(((frames[indices].amax(-1) - 0.6) / 0.25).clamp(0, 1)[None])

        return latents_of(sketch(frames[last].permute(0, 3, 1, 2))[None], bright(last), bright(first))

    def decode(self, latents: Tensor, size: int) -> Tensor:
        """Decodes latents [1, 16, 1 + n, 8, 8] to frames [1 + 4n, size, size, 3] in 0..1."""
        current = latents[0].transpose(0, 1)
        previous = torch.cat([current[:1], current[:-1]])  # the first latent is its own predecessor
        fields, colours = self(previous, current)
        frames = [
            paint(F.interpolate(four_frames * FIELD_UNIT, size, mode="bilinear"), palette.clamp(0, 1))
            for four_frames, palette in zip(fields, colours, strict=True)
        ]
        return torch.cat(frames)[FRAMES_PER_LATENT - 1 :].permute(0, 2, 3, 1)
