"""A procedurally drawn world: one bright character with two eyes, in front of a dark sky and hill.

A scene fixes the shape and three colours. Prompts need not name the character's colour and never name the others, so
only the Shot Cache can carry them over a cut. A take fixes where the character is on its loop and which way it goes.
Prompts name neither, so only the Temporal Cache can carry them over a join. Coordinates run from -1 to 1, y down.
"""

from dataclasses import dataclass
from math import tau

import torch
from torch import Tensor

from fw_core.demo.vocabulary import FRAMINGS, HUES, MOTIONS, SHAPES

LOOP_FRAMES = 80
EASE_FRAMES = 24
SKY, GROUND, BODY = range(3)
BODY_BRIGHTNESS = 0.98
_EYE_COLOUR = 0.08
# Ball, box and cone as one rounded polygon: the side's normal (x, y), half size, top, rounding, and y of the middle.
_OUTLINES = torch.tensor(
    [[1.0, 0.0, 0.0, 0.0, 1.0, 0.0], [1.0, 0.0, 0.7, 0.7, 0.18, 0.0], [0.866, -0.5, 0.5, 9.0, 0.2, 0.25]]
)
_LOOPS = torch.tensor([[1.0, 1.0], [1.0, 0.35], [0.35, 1.0]])  # circles, paces, bobs: half width and height
_FRAMINGS = torch.tensor([[0.3, 0.56, 0.35], [0.5, 0.38, 0.6]])  # wide, close-up: radius, loop size, horizon


def _colour(hue: Tensor, saturation: Tensor, value: Tensor) -> Tensor:
    sector = (hue[..., None] * 6 + torch.tensor([5.0, 3.0, 1.0])) % 6
    return value[..., None] * (1 - saturation[..., None] * torch.minimum(sector, 4 - sector).clamp(0, 1))


@dataclass(frozen=True)
class Scenes:
    """Shapes [B], colours [B, (sky, ground, body), 3], and the index of each body's nearest colour word [B]."""

    shape: Tensor
    colours: Tensor
    colour_word: Tensor

    @classmethod
    def draw(cls, count: int, rng: torch.Generator) -> "Scenes":
        hue, saturation, value = torch.rand(3, count, 3, generator=rng)
        saturation = torch.tensor([0.35, 0.3, 0.55]) + saturation * torch.tensor([0.4, 0.4, 0.35])
        value = torch.tensor([0.34, 0.16, BODY_BRIGHTNESS]) + value * torch.tensor([0.18, 0.14, 0.0])
        away = (hue[:, BODY, None] - torch.tensor(list(HUES.values())) / 360 + 0.5) % 1 - 0.5
        shape = torch.randint(len(SHAPES), (count,), generator=rng)
        return cls(shape, _colour(hue, saturation, value), away.abs().argmin(1))


@dataclass(frozen=True)
class Takes:
    """Motions and framings [B, 2] before and after frame `change` [B], and each loop's phase and sense [B]."""

    motion: Tensor
    framing: Tensor
    change: Tensor
    phase: Tensor
    sense: Tensor

    @classmethod
    def draw(cls, count: int, rng: torch.Generator, changing: float = 0.0) -> "Takes":
        """With chance `changing`, the prompt changes at frame 0 or a second before it."""

        def before_and_after(options: int, chance: float) -> Tensor:
            pair = torch.randint(options, (count, 2), generator=rng)
            return pair.where(torch.rand(count, 1, generator=rng) < chance, pair[:, 1:])

        phase, sense, earlier = torch.rand(3, count, generator=rng)
        motion, framing = before_and_after(len(MOTIONS), changing), before_and_after(len(FRAMINGS), changing)
        return cls(motion, framing, (earlier < 0.25) * -float(EASE_FRAMES), phase * tau, (sense - 0.5).sign())


def distances(scenes: Scenes, takes: Takes, frames: Tensor, size: int) -> Tensor:
    """Signed distances to the hill, the body and the eyes, [B, F, 3, size, size], at the frame numbers [F]."""
    progress = ((frames - takes.change[:, None]) / EASE_FRAMES).clamp(0, 1)[..., None]
    eased = progress.square() * (3 - 2 * progress)

    def blend(pairs: Tensor) -> tuple[Tensor, ...]:
        return torch.lerp(pairs[:, None, 0], pairs[:, None, 1], eased)[..., None, None].unbind(2)

    (across, down), (radius, reach, horizon) = blend(_LOOPS[takes.motion]), blend(_FRAMINGS[takes.framing])
    angle = (takes.phase[:, None] + takes.sense[:, None] * frames * tau / LOOP_FRAMES)[..., None, None]
    axis = (torch.arange(size) + 0.5) * 2 / size - 1
    x = (axis - reach * across * angle.cos()).abs() / radius
    normal_x, normal_y, half, top, rounding, middle = _OUTLINES[scenes.shape].T[..., None, None, None]
    y = (axis[:, None] - reach * down * angle.sin()) / radius - middle
    side, end = normal_x * x + (normal_y * y - half), torch.maximum(y - half, -y - top)
    body = (side.relu().square() + end.relu().square()).sqrt() + torch.maximum(side, end).clamp(max=0) - rounding
    eyes = ((x - 0.3).square() + ((y + 0.15 - middle / 2) * 0.7).square()).sqrt() - 0.13
    hill = horizon + 0.12 * axis.square() - axis[:, None]
    return torch.stack([hill, body * radius, eyes * radius], 2)


def coverage(fields: Tensor) -> Tensor:
    """The share of each pixel that lies inside, from distances [..., size, size]."""
    return (0.5 - fields * (fields.shape[-1] / 2)).clamp(0, 1)


def paint(fields: Tensor, colours: Tensor) -> Tensor:
    """Pictures [..., 3, size, size] in 0..1, from distances [..., 3, size, size] and colours [..., 3, 3]."""
    hill, body, eyes = coverage(fields).unsqueeze(-3).unbind(-4)
    sky, ground, character = colours[..., None, None].unbind(-4)
    dusk = torch.linspace(0.65, 1.05, fields.shape[-1], device=fields.device)[:, None]
    face = torch.lerp(character, fields.new_tensor(_EYE_COLOUR), eyes)
    return torch.lerp(torch.lerp(sky * dusk, ground, hill), face, body)
