"""The arithmetic of three takes and one final, at the templates' real sizes, with and without drafts.

A count is of the transformer's blocks for a clip of 5 s with no references. Wan's also has its VAE.
"""

from dataclasses import dataclass
from functools import cache
from importlib import import_module

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed.rows import compare

TAKES = 3
_TERA = 10**12


@dataclass(frozen=True)
class Real:
    """A model at a final size. `weights` are those of one block that each token goes through.

    `tokens` shrink to a quarter in a draft, and `fixed_tokens` of text and sound do not. `text` is only attended to.
    """

    blocks: int
    weights: int
    attention_width: int
    tokens: int
    steps: int
    refining_steps: int
    standard_passes: int
    text: int = 0
    fixed_tokens: int = 0
    wan_pixels: int = 0
    two_stage: bool = False

    def one_pass(self, share: float) -> float:
        tokens = self.tokens * share + self.fixed_tokens
        return self.blocks * tokens * (2 * self.weights + 4 * self.attention_width * (tokens + self.text))

    def vae(self, share: float, encodes: int) -> float:
        """One decode of a clip, and so many encodes."""
        if not self.wan_pixels:
            return 0
        encode, decode = _wan_vae_per_pixel()
        return self.wan_pixels * share * (decode + encodes * encode)


def _wan_block(width: int, hidden: int) -> int:
    return 6 * width**2 + 2 * width * hidden


MODELS = {
    "VACE 1.3B at 832x480": Real(45, _wan_block(1536, 8960), 1536, 21 * 52 * 30, 4, 1, 40, 512, wan_pixels=832 * 480),
    "Wan 2.2 at 960x960": Real(40, _wan_block(5120, 13824), 5120, 21 * 60 * 60, 4, 1, 40, 512, wan_pixels=960 * 960),
    "H3 at 1344x768": Real(50, 5376 * (4 * 7168 + 3 * 14336), 7168, 37 * 42 * 24, 4, 1, 20, fixed_tokens=414 + 600),
    "LTX at 1536x896": Real(48, 16 * 4096**2, 4096, 16 * 48 * 28, 8, 3, 60, 1024, two_stage=True),
}


@cache
def _wan_vae_per_pixel() -> tuple[float, float]:
    """The operations to encode and to decode 81 frames, for each pixel of a frame. Its convolutions scale with that."""
    shape = {"dim_mult": [1, 2, 4, 4], "attn_scales": [], "temperal_downsample": [False, True, True]}
    vae = import_module("comfy.ldm.wan.vae").WanVAE(dim=96, z_dim=16, **shape).requires_grad_(False)
    for weight in vae.parameters():
        weight.zero_()
    with FlopCounterMode(display=False) as encoding:
        latents = vae.encode(torch.zeros(1, 3, 81, 16, 16))
    with FlopCounterMode(display=False) as decoding:
        vae.decode(latents)
    return encoding.get_total_flops() / 16**2, decoding.get_total_flops() / 16**2


def print_counts() -> None:
    """Prints a shot's operations for each model. Every Wan take is charged one encode, and refining another."""
    for name, real in MODELS.items():
        take = real.steps * real.one_pass(1) + real.vae(1, 1)
        draft = real.steps * real.one_pass(0.25) + real.vae(0.25, 1)
        refining = real.refining_steps * real.one_pass(1) + real.vae(1, 2)
        ours = (TAKES * draft + refining) / _TERA
        compare(f"Operations, {name}", ours, TAKES * take / _TERA, "TFLOP")
        if real.two_stage:
            compare("The same, against two stages for every take", ours, TAKES * (draft + refining) / _TERA, "TFLOP")
        standard = real.standard_passes * real.one_pass(1) + real.vae(1, 1)
        compare("A few-step take at that size, against the standard recipe", take / _TERA, standard / _TERA, "TFLOP")
