"""The demo's text embedding: six slots, each holding one known word or none."""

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
COLOURS = tuple(HUES)
SLOTS = (SHAPES, SHAPES, COLOURS, COLOURS, MOTIONS, FRAMINGS)  # for the first character and the second
UNSAID = -1
WIDTH = sum(len(slot) + 1 for slot in SLOTS)
_GAIN = 3.0  # gives a one-hot vector about the length of a dense embedding


def _meaning(word: str, slot: tuple[str, ...]) -> int:
    """The index of a word, or of the word that it is a synonym of, in a slot. `UNSAID` if it is not there."""
    return next((index for index, synonyms in enumerate(slot) if word in synonyms.split()), UNSAID)


def _first_meaning(words: list[str], slot: tuple[str, ...]) -> int:
    meanings = (_meaning(word, slot) for word in words)
    return next((index for index in meanings if index != UNSAID), UNSAID)


def read(prompt: str) -> list[int]:
    """Finds a prompt's first two shapes, the colour in front of each, and its first motion and framing, as indices."""
    words = re.findall(r"[a-z]+", prompt.lower())
    colour_of: dict[int, int] = {}  # by shape
    colour = UNSAID
    for word in words:
        if (named := _meaning(word, COLOURS)) != UNSAID:
            colour = named
        if (shape := _meaning(word, SHAPES)) != UNSAID:
            colour_of.setdefault(shape, colour)
            colour = UNSAID
    if len(colour_of) < 2 and set(colour_of.values()) <= {UNSAID}:  # "The ball is red", or only "Red"
        only_shape = next(iter(colour_of), UNSAID)
        colour_of[only_shape] = colour
    shapes = [*colour_of, UNSAID][:2]
    colours = [*colour_of.values(), UNSAID][:2]
    return [*shapes, *colours, _first_meaning(words, MOTIONS), _first_meaning(words, FRAMINGS)]


def embed(choices: Tensor) -> Text:
    """Embeds [B, 6] indices as `read` gives them."""
    offsets = torch.tensor([0, *(len(slot) + 1 for slot in SLOTS[:-1])]).cumsum(0)
    tokens = F.one_hot(choices + 1 + offsets, WIDTH) * _GAIN
    return Text(tokens, tokens.sum(1))


def advice(prompt: str) -> str | None:
    """A notice that lists the vocabulary, if the prompt has none of it. Otherwise None."""
    if any(choice != UNSAID for choice in read(prompt)):
        return None
    shapes, _, colours, _, motions, framings = (", ".join(synonyms.split()[0] for synonyms in slot) for slot in SLOTS)
    return (
        "The demo model knows none of this prompt's words, so it draws what it likes. It knows shapes "
        f"({shapes}), motions ({motions}), framings ({framings}) and colours ({colours}). "
        'Try "Wide shot. A red ball circles."'
    )
