from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from fw_core.errors import FilmWeaverError
from fw_core.film.film import Film, KeyedShot
from fw_core.retrieval.keyframes import choose, with_keyframes
from fw_core.store.footage import as_shot, store_frames


def pattern(seed, blur=0):
    blocks = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
    image = Image.fromarray(blocks).resize((64, 64), Image.Resampling.NEAREST)
    return np.array(image.filter(ImageFilter.GaussianBlur(blur)))


def keyframes_of(store, pictures):
    footage = store_frames(store, torch.tensor(np.array(pictures)) / 255, Fraction(24))
    return with_keyframes(store, as_shot(store, footage)).keyframes


def test_a_shot_that_never_changes_has_one_keyframe(store):
    assert [frame for frame, _ in keyframes_of(store, [pattern(0)] * 48)] == [0]
    assert len(keyframes_of(store, [pattern(0) * 0])) == 1


def test_keyframes_are_the_sharp_frame_of_each_look_and_never_black(store):
    pictures = [pattern(0) * 0] * 24
    for seed in range(3):
        pictures += [pattern(seed, blur=0 if frame == 16 else 2) for frame in range(24)]
    keyframes = keyframes_of(store, pictures)
    assert [frame for frame, _ in keyframes] == [40, 64, 88]
    assert np.array_equal(store.image(keyframes[1][1]), pattern(1))


@given(st.lists(st.floats(0, 100), min_size=1, max_size=80), st.integers(1, 8), st.integers(1, 5))
def test_there_is_always_a_keyframe_and_never_two_from_one_window(sharpness, window, most):
    thumbnails = np.random.default_rng(0).random((len(sharpness), 12), np.float32)
    chosen = choose(np.array(sharpness), thumbnails, window, most)
    assert 1 <= len(chosen) <= most
    assert [index // window for index in chosen] == sorted({index // window for index in chosen})


def test_a_film_numbers_its_keyframes_by_place_and_never_changes():
    a, b, c = (KeyedShot(None, ((0, name),)) for name in "abc")
    film = Film().appended(a).appended(b)
    assert [(keyframe.shot, keyframe.image) for keyframe in film.replaced(1, c).keyframes] == [(1, "c"), (2, "b")]
    assert film.shots == (a, b)
    with pytest.raises(FilmWeaverError, match="from 1 to 2"):
        film.shot(3)
