from random import Random

import pytest
import torch
import yaml
from safetensors.torch import load_file

from fw_core.demo import train as demo_training
from fw_core.demo.footage import demo_footage
from fw_core.training.config import StepConfig, TrainConfig
from fw_core.training.examples import Slots, draw_slots
from fw_core.training.optimizer import orthogonalised
from fw_core.training.step import TrainingStep, noised_cache, with_negatives
from fw_core.weave.layout import pack
from fw_core.weave.recipe import Recipe
from tools.paths import PACK


def short_run(out, **changes):
    config = yaml.safe_load((PACK / "examples" / "train_demo.yaml").read_text())
    config["architecture"] |= {"single_blocks": 1}
    short = {"out": out, "batch": 2, "stage1_steps": 2, "stage2_steps": 4, "codec_steps": 2, "save_every": 2}
    return TrainConfig(**config | short | changes)


def seeded():
    return torch.Generator().manual_seed(0)


def test_stage_one_has_no_shot_cache_and_stage_two_has_all_four_modes():
    def modes(stage):
        drawn = [draw_slots(stage, Random(seed)) for seed in range(200)]
        return {(slots.keyframes > 0, slots.past > 0) for slots in drawn}

    assert modes(1) == {(False, False), (False, True)}
    assert len(modes(2)) == 4


def test_cache_noise_spans_the_papers_timesteps():
    config = StepConfig()
    for timesteps, least, most in ((config.shot_noise, 0.1, 0.4), (config.temporal_noise, 0.0, 0.1)):
        levels = noised_cache(torch.zeros(300, 16, 3, 16, 16), timesteps, seeded()).flatten(1).std(1)
        assert (levels.min(), levels.max()) == pytest.approx((least, most), abs=0.012)


def test_negatives_replace_keyframes_but_never_all_of_them():
    own, irrelevant = torch.zeros(2000, 1, 3, 1, 1), torch.ones(2000, 1, 3, 1, 1)
    assert with_negatives(own, irrelevant, 1.0, seeded()).flatten(1).sum(1).unique().tolist() == [2]
    assert with_negatives(own, irrelevant, 0.3, seeded()).mean() == pytest.approx(0.2, abs=0.02)


def test_a_model_that_knows_the_answer_has_no_loss():
    examples = demo_footage(Slots(2, 7), 4, seeded())

    class Oracle(torch.nn.Linear):
        def forward(self, *_):
            return pack(examples.chunk, 1).patches * self.weight

    oracle = Oracle(1, 1)
    step = TrainingStep(oracle, Recipe(prediction="x0"), StepConfig())
    torch.nn.init.ones_(oracle.weight)
    assert step(examples, seeded()) < 1e-8
    torch.nn.init.zeros_(oracle.weight)
    assert step(examples, seeded()) > 0.1


def test_muon_brings_singular_values_near_one():
    values = torch.linalg.svdvals(orthogonalised(torch.randn(2, 64, 16, generator=seeded())))
    assert 0.6 < values.min() <= values.max() < 1.25


@pytest.mark.parametrize("attention", ["cached", "joint"])
def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, monkeypatch, attention):
    whole = demo_training.train_demo(short_run(tmp_path / "whole", recipe={"attention": attention}))
    batches = []

    def stopping(*arguments):
        batches.append(arguments)
        if len(batches) == 6:
            raise KeyboardInterrupt
        return demo_footage(*arguments)

    monkeypatch.setattr(demo_training, "demo_footage", stopping)
    config = short_run(tmp_path / "stopped", recipe={"attention": attention})
    with pytest.raises(KeyboardInterrupt):
        demo_training.train_demo(config)
    resumed = demo_training.train_demo(config)
    assert len(batches) == 8  # steps 0 to 5, then 4 and 5 again
    torch.testing.assert_close(load_file(resumed), load_file(whole), rtol=0, atol=0)
    assert load_file(whole)["final_layer.linear.weight"].abs().max() > 0  # it starts at zero


def test_a_run_is_not_resumed_under_another_config(tmp_path):
    demo_training.train_demo(short_run(tmp_path))
    with pytest.raises(ValueError, match=r"another config.*recipe"):
        demo_training.train_demo(short_run(tmp_path, recipe={"attention": "joint"}))
