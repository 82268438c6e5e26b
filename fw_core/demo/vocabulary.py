"""The demo's text embedding: four slots, each holding one known word or none."""

import re

import torch
import torch.nn.functional as F
from torch import Tensor

from fw_core.weave.denoiser import Text

# Each word, then the others that mean the same. The order is part of the trained weights.
SHAPES = ("ball balls sphere orb", "box boxes cube square block", "cone cones triangle pyramid")
MOTIONS = (
    "circles circle circling orbits orbiting loops looping",
    "paces pace pacing walks walking sways swaying",
    "bobs bob bobbing bounces bouncing hops hopping jumps jumping",
)
FRAMINGS = ("wide", "close-up close closeup")
HUES = {"red": 0, "orange": 28, "yellow": 56, "green": 120, "cyan": 180, "blue": 222, "purple": 275, "pink": 325}
SLOTS = (SHAPES, MOTIONS, FRAMINGS, tuple(HUES))
UNSAID = -1
WIDTH = sum(len(slot) + 1 for slot in SLOTS)
_GAIN = 3.0  # gives a one-hot vector about the length of a dense embedding


def read(prompt: str) -> list[int]:
    """For each slot, the index of the first of its words in the prompt."""
    words = re.findall(r"[a-z]+", prompt.lower())
    return [
        next((index for word in words for index, forms in enumerate(slot) if word in forms.split()), UNSAID)
        for slot in SLOTS
    ]


def embed(choices: Tensor) -> Text:
    """Embeds [B, 4] indices as `read` gives them."""
    firsts = torch.tensor([0, *(len(slot) + 1 for slot in SLOTS[:-1])]).cumsum(0)
    tokens = F.one_hot(choices + 1 + firsts, WIDTH) * _GAIN
    return Text(tokens, tokens.sum(1))


def advice(prompt: str) -> str | None:
    """The vocabulary, for a prompt that has none of it."""
    if any(choice != UNSAID for choice in read(prompt)):
        return None
    shapes, motions, framings, colours = (", ".join(forms.split()[0] for forms in slot) for slot in SLOTS)
    return (
        "The demo model knows none of this prompt's words, so it draws what it likes. It knows shapes "
        f"({shapes}), motions ({motions}), framings ({framings}) and colours ({colours}). "
        'Try "Wide shot. A red ball circles."'
    )
