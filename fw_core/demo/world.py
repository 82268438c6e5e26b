"""A procedurally drawn world: one or two bright characters with eyes, in front of a dark sky and hill.

A scene has a ball, a box and a cone, and fixes their colours and the landscape's. Prompts need not name a character's
colour and never name the others, so only the Shot Cache can carry them over a cut. A take fixes who is in the shot,
where they are on their loop and which way they go. Prompts name only who, so only the Temporal Cache can carry the rest
over a join. Coordinates run from -1 to 1, y down.
"""

from dataclasses import dataclass
from math import tau
from typing import Self

import torch
from torch import Tensor

from fw_core.demo.vocabulary import FRAMINGS, HUES, MOTIONS, SHAPES, UNSAID

LOOP_FRAMES = 80
EASE_FRAMES = 24
FIELDS = 4
FIRST_CHARACTER = 2  # where the characters start in a list of colours, after the sky and the ground
BODY_BRIGHTNESS = 0.98
_EYE_COLOUR = 0.08
_PAIR_SHARE = 0.4  # the share of takes with two characters
# Ball, box and cone as one rounded polygon: the side's normal (x, y), half size, top, rounding, and y of the middle.
_OUTLINES = torch.tensor(
    [[1.0, 0.0, 0.0, 0.0, 1.0, 0.0], [1.0, 0.0, 0.7, 0.7, 0.18, 0.0], [0.866, -0.5, 0.5, 9.0, 0.2, 0.25]]
)
_LOOPS = torch.tensor([[1.0, 1.0], [1.0, 0.35], [0.35, 1.0]])  # circles, paces, bobs: half width and height
# For one character and for two, wide and close-up: radius, loop size, horizon, and how far each stands from the middle.
_STAGING = torch.tensor(
    [[[0.3, 0.56, 0.35, 0.0], [0.5, 0.38, 0.6, 0.0]], [[0.27, 0.32, 0.35, 0.37], [0.38, 0.17, 0.6, 0.47]]]
)


def _hsv_to_rgb(hue: Tensor, saturation: Tensor, value: Tensor) -> Tensor:
    """Converts HSV, each from 0 to 1, to RGB [..., 3]."""
    sector = (hue[..., None] * 6 + torch.tensor([5.0, 3.0, 1.0])) % 6
    return value[..., None] * (1 - saturation[..., None] * torch.minimum(sector, 4 - sector).clamp(0, 1))


def draw_casts(count: int, rng: torch.Generator) -> Tensor:
    """Draws who is in each shot [B, 2]: the shape on the left, and the one on the right or `UNSAID`."""
    casts = torch.rand(count, len(SHAPES), generator=rng).argsort(1)[:, :2]
    casts[torch.rand(count, generator=rng) >= _PAIR_SHARE, 1] = UNSAID
    return casts


@dataclass(frozen=True)
class Scenes:
    """A batch of scenes.

    `colours` are [B, (sky, ground, ball, box, cone), 3]. `colour_words` [B, 3] has the index of each shape's nearest
    colour word.
    """

    colours: Tensor
    colour_words: Tensor

    @classmethod
    def draw(cls, count: int, rng: torch.Generator) -> Self:
        """Draws random scenes."""
        hue, saturation, value = torch.rand(3, count, FIRST_CHARACTER + len(SHAPES), generator=rng)
        saturation = torch.tensor([0.35, 0.3, *[0.55] * 3]) + saturation * torch.tensor([0.4, 0.4, *[0.35] * 3])
        value = torch.tensor([0.34, 0.16, *[BODY_BRIGHTNESS] * 3]) + value * torch.tensor([0.18, 0.14, 0, 0, 0])
        hue_distance = (hue[:, FIRST_CHARACTER:, None] - torch.tensor(list(HUES.values())) / 360 + 0.5) % 1 - 0.5
        return cls(_hsv_to_rgb(hue, saturation, value), hue_distance.abs().argmin(2))

    def palette(self, takes: "Takes") -> Tensor:
        """The colours that `paint` takes, [B, 4, 3]. Someone alone is both the first character and the second."""
        bodies = self.colours[:, FIRST_CHARACTER:].take_along_dim(takes.shapes[..., None], 1)
        return torch.cat([self.colours[:, :FIRST_CHARACTER], bodies], 1)


@dataclass(frozen=True)
class Takes:
    """A batch of takes.

    `cast` is [B, 2]. `motion` and `framing` are [B, 2], for before and after frame `change` [B]. `phase` [B] is where
    on their loop the characters start, in radians, and `direction` [B] is 1 or -1.
    """

    cast: Tensor
    motion: Tensor
    framing: Tensor
    change: Tensor
    phase: Tensor
    direction: Tensor

    @classmethod
    def draw(cls, casts: Tensor, rng: torch.Generator, changing: float = 0.0) -> "Takes":
        """Draws a take of each cast. With chance `changing`, the prompt changes at frame 0 or a second before it."""

        def before_and_after(options: int) -> Tensor:
            pair = torch.randint(options, (len(casts), 2), generator=rng)
            return pair.where(torch.rand(len(casts), 1, generator=rng) < changing, pair[:, 1:])

        phase, direction, earlier = torch.rand(3, len(casts), generator=rng)
        motion = before_and_after(len(MOTIONS))
        framing = before_and_after(len(FRAMINGS))
        change = (earlier < 0.25) * -float(EASE_FRAMES)
        return cls(casts, motion, framing, change, phase * tau, (direction - 0.5).sign())

    @property
    def paired(self) -> Tensor:
        """Whether each take has two characters, [B]."""
        return self.cast[:, 1] != UNSAID

    @property
    def shapes(self) -> Tensor:
        """The casts [B, 2], with someone who is alone in both places."""
        return self.cast.where(self.cast != UNSAID, self.cast[:, :1])


def distances(takes: Takes, frames: Tensor, size: int) -> Tensor:
    """Signed distances [B, F, 4, size, size] at the frame numbers [F].

    They are to the hill, the bodies, the eyes, and the line that parts the first character from the second.
    """
    progress = ((frames - takes.change[:, None]) / EASE_FRAMES).clamp(0, 1)[..., None]
    eased = progress.square() * (3 - 2 * progress)

    def blend(pairs: Tensor) -> tuple[Tensor, ...]:
        return torch.lerp(pairs[:, None, 0], pairs[:, None, 1], eased)[..., None, None].unbind(2)

    across, down = blend(_LOOPS[takes.motion])
    radius, reach, horizon, apart = blend(_STAGING[takes.paired.long()[:, None], takes.framing])
    angle = (takes.phase[:, None] + takes.direction[:, None] * frames * tau / LOOP_FRAMES)[..., None, None]
    axis = (torch.arange(size) + 0.5) * 2 / size - 1
    right = axis - reach * across * angle.cos()
    outlines = _OUTLINES[takes.shapes].permute(1, 2, 0)[..., None, None, None]
    normal_x, normal_y, half, top, rounding, middle = torch.where(right < 0, *outlines)
    x = (right.abs() - apart).abs() / radius
    y = (axis[:, None] - reach * down * angle.sin()) / radius - middle
    side = normal_x * x + (normal_y * y - half)
    end = torch.maximum(y - half, -y - top)
    body = (side.relu().square() + end.relu().square()).sqrt() + torch.maximum(side, end).clamp(max=0) - rounding
    eyes = ((x - 0.3).square() + ((y + 0.15 - middle / 2) * 0.7).square()).sqrt() - 0.13
    hill = horizon + 0.12 * axis.square() - axis[:, None]
    parting = right.where(takes.paired.view(-1, 1, 1, 1), -1.0).expand_as(hill)
    return torch.stack([hill, body * radius, eyes * radius, parting], 2)


def coverage(fields: Tensor) -> Tensor:
    """The share of each pixel that lies inside, from distances [..., size, size]."""
    return (0.5 - fields * (fields.shape[-1] / 2)).clamp(0, 1)


def paint(fields: Tensor, palette: Tensor) -> Tensor:
    """Paints pictures [..., 3, size, size] in 0..1, from distances [..., 4, size, size] and colours [..., 4, 3]."""
    hill, body, eyes, left = coverage(fields).unsqueeze(-3).unbind(-4)
    sky, ground, first, second = palette[..., None, None].unbind(-4)
    dusk = torch.linspace(0.65, 1.05, fields.shape[-1], device=fields.device)[:, None]
    face = torch.lerp(torch.lerp(second, first, left), fields.new_tensor(_EYE_COLOUR), eyes)
    return torch.lerp(torch.lerp(sky * dusk, ground, hill), face, body)
