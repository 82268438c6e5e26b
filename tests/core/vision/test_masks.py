import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.media.masks import cut_out
from fw_core.vision.boxes import Box
from fw_core.vision.figures import Figure
from fw_core.vision.masks import checked_mask

FIGURE = Figure(Box(0.2, 0.1, 0.8, 1), 0.6, Box(0.4, 0.15, 0.6, 0.35), 0.6)


def outline(*changes):
    """Logits that fill the figure's box, with each (rows, columns, value) painted over them."""
    logits = np.full((100, 100), -8, np.float32)
    logits[10:, 20:80] = 8
    for rows, columns, value in changes:
        logits[slice(*rows), slice(*columns)] = value
    return logits


def test_specks_are_dropped_and_pinholes_filled():
    mask = checked_mask(outline(((2, 6), (2, 6), 8), ((60, 64), (50, 54), -8)), FIGURE, [], (200, 400, 3))
    assert mask.shape == (200, 400) and mask[:16].max() == 0 and mask[30:, 90:310].min() == 255


@pytest.mark.parametrize(
    "change",
    [((0, 35), (35, 65), -8), ((50, 100), (0, 100), -8), ((60, 70), (0, 100), -8), ((60, 100), (20, 80), 0.3)],
    ids=["headless", "only the head", "in two pieces", "ragged"],
)
def test_a_bad_outline_is_refused(change):
    assert checked_mask(outline(change), FIGURE, [], (100, 100)) is None


def test_an_outline_that_is_empty_or_takes_in_another_face_is_refused():
    assert checked_mask(outline(((0, 100), (0, 100), -8)), FIGURE, [], (100, 100)) is None
    assert checked_mask(outline(), FIGURE, [Box(0.6, 0.5, 0.8, 0.7)], (100, 100)) is None
    assert checked_mask(outline(), FIGURE, [Box(0.8, 0.5, 1, 0.7)], (100, 100)) is not None


@given(st.integers(0, 2**31), st.tuples(*[st.integers(200, 255)] * 3), st.floats(0, 0.5))
def test_a_cut_out_holds_the_marked_pixels_and_otherwise_only_the_ground(seed, ground, margin):
    random = np.random.default_rng(seed)
    picture = random.integers(0, 200, (*random.integers(1, 12, 2), 3), np.uint8)
    marked = random.random(picture.shape[:2]) < 0.2
    marked.flat[random.integers(marked.size)] = True
    result = cut_out(picture, marked.astype(np.uint8) * 255, ground, margin)
    assert np.array_equal(result[(result != ground).any(2)], picture[marked])


def test_the_margin_is_left_out_where_the_frame_cuts_the_subject():
    mask = np.zeros((100, 100, 3), np.uint8)
    mask[60:, 2:22] = 255
    result = cut_out(np.zeros_like(mask), mask, margin=0.1)
    assert result.shape == (44, 28, 3) and result[4:, 4:24].max() == 0 and result[:4].min() == 255


def test_an_empty_mask_is_refused():
    with pytest.raises(FilmWeaverError, match="marks nothing"):
        cut_out(np.zeros((4, 4, 3), np.uint8), np.zeros((2, 2), np.uint8))
