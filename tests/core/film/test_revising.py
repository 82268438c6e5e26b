"""Extending and replacing shots."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch

from fw_core.film.caches import TemporalCache
from fw_core.film.film import Role
from fw_core.film.revising import with_shot
from fw_core.film.shot import Format
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.footage import as_shot, store_frames
from tests.painter import Painter, direct, film_of

SCRIPT = """
cast: {r: a red fox, g: a green frog}
shots:
  - {prompt: blue, seconds: 0.25}
  - {new_scene: true, beats: [{prompt: "@r sits.", seconds: 1}, {prompt: "@g hops.", seconds: 0.5}]}
"""


@pytest.fixture
def film(store):
    return film_of(direct(store, SCRIPT))


def extended(store, shot, **description):
    painter = Painter()
    painter.description = replace(painter.description, **description)
    return render(Model(painter, correct_drift=False), store, Request("blue", 1, 0, temporal_cache=TemporalCache(shot)))


@pytest.mark.parametrize("number", [2, 0], ids=["in its place", "at the end"])
def test_an_extended_shot_keeps_its_cast(store, film, number):
    longer = with_shot(film, with_keyframes(store, extended(store, film.shot(2).shot).shot), number).shots[-1]
    assert longer.roles == (Role("a red fox", 0, 24), Role("a green frog", 24, 60))
    assert longer.new_scene == bool(number)


def test_a_video_in_a_shots_place_keeps_its_cast_scene_break_and_prompt(store, film):
    video = as_shot(store, store_frames(store, torch.rand(72, 8, 8, 3), Fraction(48)))
    new = with_shot(film, with_keyframes(store, video), 2).shot(2)
    assert new.roles == (Role("a red fox", 0, 48), Role("a green frog", 48, 72)) and new.new_scene
    assert new.shot.chunks[0].prompt == "a red fox sits."


def test_a_model_with_another_vae_goes_on_from_the_stored_pictures(store, film):
    shot = film.shot(2).shot
    longer = extended(store, shot, codec="another").shot
    assert [chunk.latents for chunk in longer.chunks[:2]] == [None, None] and longer.codec == "another"
    assert longer.frames == 60 and np.array_equal(list(store.frames(longer))[:36], list(store.frames(shot)))


def test_a_model_of_another_size_and_rate_goes_on_from_them_too_and_says_so(store, film):
    done = extended(store, film.shot(2).shot, format=Format(32, 16, Fraction(16)))
    frames = np.array(list(store.frames(done.shot)))
    assert frames.shape == (40, 16, 32, 3) and frames.mean((1, 2)).argmax(1).tolist() == [0] * 16 + [1] * 8 + [2] * 16
    assert [chunk.prompt for chunk in done.shot.chunks] == ["a red fox sits.", "a green frog hops.", "blue"]
    assert "16x16 at 24 fps" in done.notices[0]
