from itertools import combinations, permutations

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_iou

from fw_core.vision.boxes import Box
from fw_core.vision.clarity import clarity
from fw_core.vision.figures import Figure, figures
from fw_core.vision.identities import MIN_FIT, assigned, crops_of_first
from fw_core.vision.nouns import head_noun

BODY, FACE = Box(0.1, 0.1, 0.5, 1), Box(0.2, 0.15, 0.4, 0.35)
spans = st.lists(st.integers(0, 10), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.builds(lambda xs, ys: Box(xs[0] / 10, ys[0] / 10, xs[1] / 10, ys[1] / 10), spans, spans)
detections = st.lists(st.tuples(boxes, st.floats(0.05, 1)), max_size=8).map(lambda d: sorted(d, key=lambda x: -x[1]))


@pytest.mark.parametrize(
    ("description", "noun"),
    [
        ("A tall, old man in a red coat.", "a man"),
        ("a small black and white dog", "a dog"),
        ("an elf with pointy ears", "an elf"),
        ("Mara, a woman wearing green", "a woman"),
        ("a yellow notepad", "a notepad"),
        ("a brass lamp, dented and dull", "a lamp"),
        ("a girl riding a horse", "a girl"),
        ("a red kite. It has a long tail", "a kite"),
        ("", "an object"),
    ],
)
def test_the_head_noun_is_what_a_description_is_of(description, noun):
    assert head_noun(description) == noun


def test_a_coat_and_a_head_are_not_figures_of_their_own():
    coat, head = Box(0.1, 0.6, 0.5, 1), Box(0.15, 0.1, 0.45, 0.4)
    assert figures([(BODY, 0.6), (head, 0.5), (coat, 0.1)], [(FACE, 0.7)]) == [Figure(BODY, 0.6, FACE, 0.7)]


def test_a_held_thing_that_is_sought_stays_a_figure():
    cup = Box(0.2, 0.5, 0.3, 0.6)
    assert figures([(BODY, 0.6), (cup, 0.1)], [(FACE, 0.7)], named=[cup])[1] == Figure(cup, 0.1)


def test_a_child_in_arms_keeps_its_own_face():
    child, small_face = Box(0.1, 0.5, 0.3, 0.9), Box(0.15, 0.5, 0.25, 0.6)
    found = figures([(BODY, 0.6), (child, 0.2)], [(small_face, 0.8), (FACE, 0.7)])
    assert [figure.face for figure in found] == [FACE, small_face]


def test_a_sharp_face_that_looks_at_the_camera_is_the_clearest():
    sharp = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    blurred = sharp[::8, ::8].repeat(8, 0).repeat(8, 1)
    figure = Figure(BODY, 0.6, FACE, 0.7)
    ahead, aside = Box(0.28, 0.22, 0.32, 0.28), Box(0.36, 0.22, 0.4, 0.28)
    assert clarity(sharp, figure, [ahead]) > clarity(blurred, figure, [ahead])
    assert clarity(sharp, figure, [ahead]) > clarity(sharp, figure, [aside]) > clarity(sharp, Figure(BODY, 0.6), [])


@given(detections, detections)
def test_no_two_figures_share_a_box_or_a_face(bodies, faces):
    found = figures(bodies, faces)
    assert [figure.box for figure in found[:1]] == [box for box, _ in bodies[:1]]
    for one, other in combinations(found, 2):
        assert box_iou(torch.tensor([one.box]), torch.tensor([other.box])) < 0.501
        assert one.face is None or one.face != other.face


@given(st.integers(0, 2**31), st.integers(1, 4), st.integers(1, 3))
def test_the_assignment_is_the_best_of_all_that_could_be_made(seed, crops, descriptions):
    fits = MIN_FIT + 4 * torch.randn(crops, descriptions, generator=torch.Generator().manual_seed(seed))

    def total(choice):
        return sum(float(fits[crop, column]) - MIN_FIT for column, crop in enumerate(choice) if crop is not None)

    choices = set(permutations([*range(crops), *[None] * descriptions], descriptions))
    assert tuple(assigned(fits)) in choices
    assert total(assigned(fits)) == pytest.approx(max(map(total, choices)), abs=1e-4)


@given(st.integers(0, 2**31), st.integers(1, 10))
def test_no_crop_is_given_to_two_members(seed, crops):
    generator = torch.Generator().manual_seed(seed)
    fits = -4 + 4 * torch.randn(crops, 2, generator=generator)
    embeddings = F.normalize(1 + 0.4 * torch.randn(crops, 8, generator=generator))
    images = list(map(str, torch.randint(4, (crops,), generator=generator).tolist()))
    assert not set(crops_of_first(fits, embeddings, images)) & set(crops_of_first(fits.flip(1), embeddings, images))


def test_a_man_who_fits_both_descriptions_best_goes_to_the_member_with_no_other_choice():
    # Crops 0 and 1 are one man twice, and crop 2 is another.
    embeddings = torch.tensor([[1.0, 0], [1, 0], [0.8, 0.6]])
    fits = torch.tensor([[0.0, -1], [0, -1], [-3, -12]])
    assert crops_of_first(fits, embeddings, ["a", "b", "c"]) == [2]
    assert crops_of_first(fits.flip(1), embeddings, ["a", "b", "c"]) == [0, 1]
