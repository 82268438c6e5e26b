"""What can go wrong in a shot, and the rule that finds each fault. docs/faults.md says how the limits were set."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from math import dist
from statistics import fmean, median
from typing import Any

import torch

from fw_core.media.colour_maps import lab
from fw_core.vision.motion import FrameMeasures

JOIN_NEIGHBOURS = 4  # frames on each side of a join
# Levels and RMS differences are out of 255.
_MIN_LOCAL_MOVEMENT = 1.5
_MIN_FROM_REFERENCE = 4.0
_MAX_CLIPPING_GROWTH = 0.12  # as a share of the picture
_MAX_DETAIL_RATIO = 2.5  # to the opening's, either way
_MAX_CAST = 10.0  # in dE76
_MAX_JUMP = 2.0  # a join's step over the mean of its neighbours
_MIN_JUMP_EXCESS = 2.0  # a join's step less the largest of its neighbours
_MAX_LEVEL_STEP = 3.0
_FLASH_FRAMES = 8
_NOISE_FLOOR = 0.25  # a step or a detail below this is noise
_DARK = 8.0  # a frame below this level shows too little to be judged
_MIN_RELIGHT_RATIO = 1.15  # the ratio of levels from which the light is taken to have changed


class Kind(Enum):
    """The kinds of fault, from the gravest to the slightest. A value says what the shot does."""

    FALLEN_APART = "falls apart"
    BURNT_OUT = "burns out"
    FROZEN = "is frozen"
    COLOUR_CAST = "changes colour"
    NEAR_COPY = "copies a reference"
    JUMP = "jumps at a join"
    FLASH = "flashes at a join"


@dataclass(frozen=True)
class Fault:
    """A fault in a shot. `second` is when it first shows, on the shot's clock."""

    kind: Kind
    second: float

    def __str__(self) -> str:
        word = "at" if self.kind in (Kind.JUMP, Kind.FLASH) else "from"
        return f"It {self.kind.value} {word} {self.second:.1f} s."


def in_words(faults: Iterable[Fault]) -> str:
    """The faults as sentences for the artist."""
    return " ".join(map(str, faults))


def as_json(faults: Sequence[Fault]) -> dict[str, Any]:
    """What each fault is, and its second, as reports and `--json` hold them."""
    return {"faults": [fault.kind.value for fault in faults], "fault_seconds": [fault.second for fault in faults]}


def gravity(faults: Iterable[Fault]) -> tuple[bool, ...]:
    """A sort key, by which one grave fault outweighs any number of slighter ones."""
    kinds = {fault.kind for fault in faults}
    return tuple(kind in kinds for kind in Kind)


def is_lit(frame: FrameMeasures) -> bool:
    """Whether a frame is bright enough to be judged by its colour and detail."""
    return frame.level > _DARK


def is_still(frame: FrameMeasures) -> bool:
    """Whether no region of a frame has moved in the last quarter second."""
    return frame.local_movement is not None and frame.local_movement < _MIN_LOCAL_MOVEMENT


def is_copy(frame: FrameMeasures) -> bool:
    """Whether a frame is nearly the same as one of its chunk's references."""
    return frame.nearest_reference is not None and frame.nearest_reference < _MIN_FROM_REFERENCE


def is_burnt(frame: FrameMeasures, opening: FrameMeasures) -> bool:
    """Whether much more of the picture is clipped. Black counts only as contrast grows, and so not at nightfall."""
    crushed = frame.crushed - opening.crushed if frame.contrast > opening.contrast else 0
    return frame.blown - opening.blown + max(crushed, 0) > _MAX_CLIPPING_GROWTH


def has_fallen_apart(frame: FrameMeasures, opening: FrameMeasures) -> bool:
    """Whether most of the detail has melted away, or texture has grown over it, beyond what the light explains."""
    ratio = (frame.detail + _NOISE_FLOOR) / (opening.detail + _NOISE_FLOOR)
    light = frame.level / opening.level
    return not min(light, 1) / _MAX_DETAIL_RATIO < ratio < max(light, 1) * _MAX_DETAIL_RATIO


def has_cast(frame: FrameMeasures, opening: FrameMeasures) -> bool:
    """Whether the mean colour has moved in a way that light does not.

    Light that dims or brightens may also grow warmer or cooler, as at sunset. It does not turn green or magenta.
    """
    if dist(frame.colour, opening.colour) < _MAX_CAST / 2:  # far too near in any colour, as most frames are
        return False
    now, before = torch.tensor([frame.colour, opening.colour]).clamp(min=1) / 255
    gains = now / before
    if 1 / _MIN_RELIGHT_RATIO < frame.level / opening.level < _MIN_RELIGHT_RATIO:
        gains = torch.ones(3)
    red_and_blue = gains[::2]
    gains[1] = gains[1].clamp(red_and_blue.min(), red_and_blue.max())
    seen, explained = lab(torch.stack([now, before * gains]))
    return float((seen - explained)[1:].norm()) > _MAX_CAST


def _around(before: Sequence[FrameMeasures], after: Sequence[FrameMeasures]) -> list[FrameMeasures]:
    return [*before[-JOIN_NEIGHBOURS:], *after[1 : 1 + JOIN_NEIGHBOURS]]


def jump_ratio(before: Sequence[FrameMeasures], after: Sequence[FrameMeasures]) -> float | None:
    """The step across a join over the mean of the steps around it, or None if there are none."""
    steps = [frame.step for frame in _around(before, after) if frame.step is not None]
    return (after[0].step or 0) / max(fmean(steps), _NOISE_FLOOR) if steps else None


def fault_at_join(before: Sequence[FrameMeasures], after: Sequence[FrameMeasures]) -> Kind | None:
    """The fault at the join between two runs of frames, if any.

    A step in level that soon goes back is a flash. One that stays, or a step in the picture, is a jump.
    """
    around = [frame for frame in _around(before, after) if frame.step is not None]
    if not around:
        return None
    trend = median(frame.brightening or 0 for frame in around)
    levels = torch.tensor([(frame.brightening or 0) - trend for frame in after[:_FLASH_FRAMES]]).cumsum(0)
    # In a flickering or fast scene, the level steps about as much everywhere.
    typical_step = median(abs((frame.brightening or 0) - trend) for frame in around)
    if abs(levels[0]) > _MAX_LEVEL_STEP + _MAX_JUMP * typical_step:
        return Kind.FLASH if (levels / levels[0]).min() < 0.5 else Kind.JUMP
    excess = (after[0].step or 0) - max(frame.step or 0 for frame in around)
    ratio = jump_ratio(before, after) or 0
    return Kind.JUMP if ratio > _MAX_JUMP and excess > _MIN_JUMP_EXCESS else None
