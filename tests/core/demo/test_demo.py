"""The committed demo model, judged on its pictures. benchmarks/demo_consistency.py does so on more films."""

import numpy as np
import pytest
import torch

from fw_core.demo import backbone as demo
from fw_core.demo import vocabulary
from fw_core.demo.footage import shot_latents
from fw_core.demo.headless import headless_demo
from fw_core.demo.world import Scenes, Takes
from fw_core.media.pictures import to_floats
from fw_core.retrieval.clip import load_clip
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from tools import demo_probes
from tools.demo_pictures import filmed
from tools.demo_tracks import Track, measure


@pytest.fixture(scope="module")
def backbone():
    return headless_demo(size=128)


def test_the_model_is_under_15_mb():
    assert demo.BUILT_IN.stat().st_size < 15e6


def test_each_cache_does_its_job_and_is_missed_without(backbone, store):
    results = measure(Model(backbone), store, load_clip(), range(2000, 2004))
    assert np.mean(results.colour_errors) <= np.mean(results.colour_errors_without) / 3
    assert max(results.joins.jump(1), results.joins.jump(4)) <= 1.3 < results.joins_without.jump(4)
    assert np.mean(results.joins.direction_kept) >= 0.95 > np.mean(results.joins_without.direction_kept)
    assert results.empty_frames == results.empty_caches == 0


def test_it_follows_the_prompts_colour_motion_and_framing(backbone, store):
    def watch(prompt):
        pictures = list(store.frames(render(Model(backbone), store, Request(prompt, 4, 0)).shot))
        track = Track.of(pictures)
        return track.colour.argmax(), np.ptp(track.centres, axis=0), np.mean(np.max(pictures, -1) > 160)

    channel, (down, across), wide_area = watch("Wide shot. A red ball paces.")
    assert channel == 0 and across > 2 * down
    channel, (down, across), close_area = watch("Close-up. A green ball bobs.")
    assert channel == 1 and down > 2 * across
    assert close_area > 2 * wide_area


def test_two_references_both_appear_and_an_irrelevant_one_is_ignored(backbone, store):
    model, seeds = Model(backbone), range(2000, 2006)
    assert sum(demo_probes.both_appear(model, store, seed) for seed in seeds) >= 5
    assert np.mean([demo_probes.errors_with_a_stranger(model, store, seed)[1] for seed in seeds]) < 20


def test_training_latents_match_the_encoder_and_decode_to_the_world(backbone):
    rng = torch.Generator().manual_seed(0)
    scene, take = Scenes.draw(1, rng), Takes.draw(torch.tensor([[2, 0]]), rng)
    frames = to_floats(filmed(scene, take, 25, 128))
    latents = backbone.codec.encode(frames)
    assert (latents - shot_latents(scene, take, 0, 7, opens=True)).std() < 0.1 * latents.std()
    with torch.no_grad():
        assert (backbone.codec.decode(latents) - frames).abs().mean() < 0.02


def test_a_prompt_with_none_of_its_words_gets_the_vocabulary(backbone):
    assert "ball, box, cone" in backbone.notices("A cat on a beach.")[0]
    assert backbone.notices("A cat on a box.") == []
    assert vocabulary.read("CLOSE-UP: a cube, bouncing") == vocabulary.read("close box bobs") == [1, -1, -1, -1, 2, 1]
    assert vocabulary.read("A cone and a red ball")[:4] == [2, 0, -1, 0]


def test_a_shot_decoded_chunk_by_chunk_is_the_shot_decoded_whole(backbone, store):
    shot = render(Model(backbone, correct_drift=False), store, Request("A ball circles.", 2, 0)).shot
    whole = backbone.codec.decode(torch.cat([store.tensors(chunk.latents)["video"] for chunk in shot.chunks], 2))
    assert (to_floats(list(store.frames(shot))) - whole[:48]).abs().max() < 1 / 255
