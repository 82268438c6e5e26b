from fractions import Fraction

import numpy as np
import torch

from fw_core import video
from fw_core.demo.world import Scenes, Takes, draw_casts, filmed


def test_the_same_frames_always_encode_to_the_same_mp4(tmp_path):
    """At this size, and with other data left in memory, x264's fastest code gave several results."""
    rng, noise = torch.Generator().manual_seed(1), np.random.default_rng(0)
    pictures = filmed(Scenes.draw(1, rng), Takes.draw(draw_casts(1, rng), rng), 48, 80)
    files = set()
    for _ in range(16):
        litter = [noise.integers(255, size=size, dtype=np.uint8) for size in noise.integers(10, 300_000, 100)]
        del litter
        video.write(tmp_path / "a.mp4", pictures, Fraction(24), video.DELIVERY["mp4"])
        files.add((tmp_path / "a.mp4").read_bytes())
    assert len(files) == 1
