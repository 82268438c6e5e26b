"""Pictures of the demo world, as footage for tests, benchmarks and the workflows' inputs."""

import torch

from fw_core.demo.world import Scenes, Takes, distances, paint
from fw_core.media.pictures import Picture, from_floats


def filmed(scene: Scenes, take: Takes, frames: int, size: int) -> list[Picture]:
    """Paints the first frames of one take."""
    pictures = paint(distances(take, torch.arange(float(frames)), size)[0], scene.palette(take)[0])
    return list(map(from_floats, pictures.permute(0, 2, 3, 1)))
