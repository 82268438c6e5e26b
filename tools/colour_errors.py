"""Colour errors of known kinds for a `Replay` to make, and real footage to make them on."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor

from fw_core.media import video
from fw_core.media.pictures import Picture, cover, to_floats
from tools.replay import Error
from tools.sample_videos import sample_video

CHUNK = 12  # frames; short, so that these few seconds of footage have many joins
OVERLAP = 5
GRAIN = 1 / 255


def cast_and_contrast(frames: Tensor, amount: Tensor) -> Tensor:
    """Adds a warm cast and some contrast."""
    return (frames - 0.45) * (1 + 0.015 * amount) + 0.45 + amount * torch.tensor([0.008, 0.0, -0.008])


def gamma_and_vibrance(frames: Tensor, amount: Tensor) -> Tensor:
    """Applies a power curve, and saturates dull colours most. The corrector's maps cannot express this."""
    frames = frames ** (1 + amount * torch.tensor([0.02, 0.035, 0.025]))
    top = frames.amax(-1, keepdim=True)
    bottom = frames.amin(-1, keepdim=True)
    return top - (top - frames) * (1 + 0.05 * amount * (1 - (top - bottom)))


def no_error(frames: Tensor, places: Tensor) -> Tensor:
    """Leaves the frames as they are."""
    return frames


def at_joins(error: Error) -> Error:
    """One dose of an error on the whole chunk, with its overlap."""
    return lambda frames, places: error(frames, torch.ones_like(places))


def gradual(error: Error) -> Error:
    """One dose spread along the new frames, which the overlap does not show."""
    return lambda frames, places: error(frames, (places + 1).clamp(min=0) / CHUNK)


def flash(levels: list[int], start: int = 0) -> Error:
    """Brightens the frames from place `start` by these levels of 255."""
    return lambda frames, places: frames + sum((places == start + n) * level / 255 for n, level in enumerate(levels))


def sunset(frames: Tensor) -> Tensor:
    """The footage in a light that grows steadily dimmer and redder after its first chunk."""
    share = ((torch.arange(len(frames)) - CHUNK + 1) / (len(frames) - CHUNK)).clamp(min=0).view(-1, 1, 1, 1)
    return frames * (1 - share * torch.tensor([0.1, 0.35, 0.55]))


ERRORS: dict[str, Error] = {
    "no error": no_error,
    "cast at joins": at_joins(cast_and_contrast),
    "gamma at joins": at_joins(gamma_and_vibrance),
    "gradual cast": gradual(cast_and_contrast),
    "gradual gamma": gradual(gamma_and_vibrance),
    "flash of 8": flash([8, 7, 5, 3, 1]),
    "flash of 15": flash([15] * 4),
    "flash from the overlap": flash([8, 8, 8, 8, 8, 7, 5, 3, 1], -OVERLAP),
}


def clips() -> Iterator[tuple[str, Tensor]]:
    """Yields six short pieces of real footage [F, H, W, 3], each with its name."""

    def read(name: str, start: int = 0, stop: int | None = None) -> Iterator[Picture]:
        return islice(video.read_clip(sample_video(name)), start, stop)

    yield "carphone", to_floats([cover(picture, 88, 72) for picture in read("carphone_pristine")])
    bunny = [cover(picture, 640, 360) for picture in read("bigbuckbunny")]
    yield "bunny", to_floats([cover(picture, 128, 72) for picture in bunny])
    # Windows that cross the moving picture, and end on nothing that they began with. In the second, the rabbit fills
    # the frame and climbs from shade into sun.
    yield (
        "pan over the landscape",
        to_floats([cover(picture[:136, 3 * at : 3 * at + 240], 120, 68) for at, picture in enumerate(bunny)]),
    )
    yield (
        "pan over the rabbit",
        to_floats([cover(picture[120:300, 3 * at : 3 * at + 240], 96, 72) for at, picture in enumerate(bunny)]),
    )
    yield "street", to_floats([cover(picture, 160, 68) for picture in read("bikes", 76, 136)])
    yield "pavement", to_floats([cover(picture, 160, 68) for picture in read("bikes", 187, 242)])
