from fractions import Fraction

import numpy as np
import pytest
import torch

from fw_core.demo.world import Scenes, Takes, draw_casts
from fw_core.export.joining import film_format
from fw_core.film.shot import Format, Shot
from fw_core.media import video
from tools.demo_pictures import filmed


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


def shot(width, fps, frames):
    return Shot(Format(width, width, Fraction(fps)), (), frames)


@pytest.mark.parametrize(
    ("typed", "rate"), [(1, "1"), (2, "2"), (12.5, "25/2"), (30, "30"), (29.97, "30000/1001"), (23.98, "24000/1001")]
)
def test_a_typed_rate_is_the_rate_that_was_meant(typed, rate):
    assert film_format([shot(16, 24, 24)], fps=typed).fps == Fraction(rate)


def test_one_small_slow_shot_does_not_set_the_whole_films_format():
    assert film_format([shot(32, 16, 16), shot(256, 24, 24), shot(256, 24, 24)]) == Format(256, 256, Fraction(24))


def test_one_large_upright_clip_does_not_turn_a_wide_film():
    formats = [Format(*size, Fraction(24)) for size in ((2160, 3840), (832, 480), (1920, 1080))]
    assert film_format([Shot(form, (), 24) for form in formats]) == formats[2]
