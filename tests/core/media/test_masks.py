import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fw_core.media.masks import mask_by_colour, plain_ground, subject_masks

FRAME = torch.zeros(1, 32, 32, 3)


def marked(*boxes):
    mask = torch.zeros(1, 32, 32)
    for top, bottom, left, right in boxes:
        mask[:, top:bottom, left:right] = 1
    return mask


SUBJECTS = {
    "standing": marked((8, 32, 12, 20)),
    "small and to one side": marked((20, 28, 2, 6)),
    "a close portrait, on most of the border": marked((0, 32, 5, 27), (8, 32, 0, 32)),
    "a portrait that runs into a corner": marked((0, 32, 0, 26), (10, 32, 0, 32)),
}


@pytest.mark.parametrize("marks_the_subject", [True, False])
@pytest.mark.parametrize("name", SUBJECTS)
def test_a_mask_keeps_the_subject_whichever_side_it_marks(name, marks_the_subject):
    (mask,) = subject_masks(FRAME, SUBJECTS[name] if marks_the_subject else 1 - SUBJECTS[name])
    assert np.array_equal(mask[..., 0], 255 * SUBJECTS[name][0])


def test_the_side_can_be_said():
    (mask,) = subject_masks(FRAME, SUBJECTS["standing"], "background")
    assert (mask[0, 0, 0], mask[20, 16, 0]) == (255, 0)


def test_load_images_empty_mask_cuts_nothing():
    assert subject_masks(FRAME, torch.zeros(1, 64, 64)) == [None]


@given(st.tuples(*[st.integers(0, 255)] * 3))
def test_a_subject_is_told_from_a_plain_ground_of_any_colour(ground):
    subject = SUBJECTS["standing"][0].bool().numpy()
    picture = np.where(subject[..., None], (np.array(ground) + 128) % 256, ground).astype(np.uint8)
    assert plain_ground(picture) == ground and np.array_equal(mask_by_colour(picture, ground)[..., 0] > 0, subject)


def test_a_scene_has_no_plain_ground():
    assert plain_ground(np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)) is None
