from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load_file

from fw_core.demo import train as demo_training
from fw_core.demo.backbone import BUILT_IN
from fw_core.demo.footage import demo_footage
from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode
from fw_core.training.config import StepConfig, TrainConfig, read_config
from fw_core.training.examples import Examples, Slots, slots_at
from fw_core.training.loop import fit
from fw_core.training.optimizer import orthogonalised
from fw_core.training.step import TrainingStep, with_negatives
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.denoiser import Text
from fw_core.weave.layout import pack
from fw_core.weave.recipe import Recipe
from tools.paths import PACK


def short_run(out, **changes):
    config = yaml.safe_load((PACK / "samples" / "train_demo.yaml").read_text())
    config["architecture"] |= {"single_blocks": 1}
    short = {"out": out, "batch": 2, "stage1_steps": 2, "stage2_steps": 4, "codec_steps": 2, "save_every": 2}
    short |= {"micro_batch": 2, "sample_every": 0, "stills": {}}
    return TrainConfig(**config | short | changes)


def seeded():
    return torch.Generator().manual_seed(0)


def test_the_shares_of_modes_are_the_configs_and_stage_one_has_no_shot_cache():
    step = {"with_shot_cache": 0.7, "with_temporal_cache": 0.2}
    config = TrainConfig(out="out", dataset="films", stage1_steps=2000, stage2_steps=4000, step=step)

    def shares(steps):
        drawn = [slots_at(step, config) for step in steps]
        modes = [Mode.of(shot=slots.keyframes > 0, temporal=slots.past > 0) for slots in drawn]
        return [modes.count(mode) / len(modes) for mode in Mode]

    assert shares(range(2000)) == pytest.approx([0.8, 0.2, 0, 0], abs=0.025) and not any(shares(range(2000))[2:])
    assert shares(range(2000, 6000)) == pytest.approx([0.24, 0.06, 0.56, 0.14], abs=0.025)


@pytest.mark.parametrize(
    "config", [StepConfig(), StepConfig(negatives=0.6, shot_noise=(500, 700), temporal_noise=(200, 300))]
)
def test_what_the_model_is_shown_has_the_configs_negatives_and_noise(config):
    shown = []

    class Spy(torch.nn.Linear):
        def forward(self, tokens, *_):
            shown.append(tokens.patches)
            return tokens.patches

    blank = torch.zeros(600, 16, 3, 16, 16)
    examples = Examples(
        blank[:, :, :1], blank[:, :, :1], blank, blank + 9, Text(torch.zeros(600, 1, 1), blank[:, 0, 0, 0])
    )
    TrainingStep(Spy(1, 1), Recipe(), config)(examples, seeded())
    latents = shown[0].unflatten(2, (4, -1)).transpose(1, 2).flatten(2)  # three keyframes, then the past
    assert (latents[:, :3].mean(2) > 1).float().mean() == pytest.approx(config.negatives * 2 / 3, abs=0.025)
    for levels, timesteps in (
        (latents[:, :3].std(2), config.shot_noise),
        (latents[:, 3].std(1), config.temporal_noise),
    ):
        assert [levels.min() * 1000, levels.max() * 1000] == pytest.approx(timesteps, rel=0.04, abs=2)


@pytest.mark.parametrize("name", ["demo", "lora", "paper"])
def test_each_shipped_recipe_is_valid(name):
    config = read_config(PACK / "samples" / f"train_{name}.yaml")
    assert name != "paper" or (config.batch, config.stage1_steps, config.stage2_steps) == (16, 10_000, 10_000)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lora_rnak: 4", "Did you mean `lora_rank`"),
        ("micro_batch: 2", "set `micro_batch` to 1"),
        ("step: {shot_noise: [0, 0]}", "Set `recipe.shot_noise` from 0 to 0"),
        ("codec_steps: 9", "Only the demo"),
        ("optimizer: {weight_decay: -1}", "`optimizer.weight_decay`: Input should be greater"),
        ("seed: *unknown", "line 5: found undefined alias"),
        ("seed: 2024-13-45", "not valid YAML"),
    ],
)
def test_a_config_that_cannot_work_is_refused(tmp_path, line, message):
    (tmp_path / "train.yaml").write_text(f"out: a\ndataset: b\nstage1_steps: 1\nstage2_steps: 1\n{line}")
    with pytest.raises(FilmWeaverError, match=message):
        read_config(tmp_path / "train.yaml")


def test_a_config_may_use_anchors_and_merge_keys(tmp_path):
    text = """
out: a
dataset: b
stage1_steps: &steps 30
stage2_steps: *steps
optimizer:
  <<: {adamw_rate: 1e-5, warmup_steps: 7}
  warmup_steps: *steps
"""
    (tmp_path / "train.yaml").write_text(text)
    config = read_config(tmp_path / "train.yaml")
    assert (config.steps, config.optimizer.adamw_rate, config.optimizer.warmup_steps) == (60, 0.00001, 30)


@pytest.mark.parametrize("muon_rate", [None, 0.1], ids=["adamw", "muon"])
def test_weight_decay_shrinks_the_hidden_matrices_and_nothing_else(tmp_path, muon_rate):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    for weight in model.parameters():
        torch.nn.init.ones_(weight)
    optimizer = {"adamw_rate": 0.1, "muon_rate": muon_rate, "weight_decay": 0.5, "warmup_steps": 2}

    def no_gradient(model, step, rng):
        return 0 * model(torch.ones(2)).sum(), "none"

    fit("model", model, no_gradient, lambda name: name.startswith("1."), 1, short_run(tmp_path, optimizer=optimizer))
    # Half way through the warm-up the rate is 0.05, so a weight loses 0.05 * 0.5 of itself.
    assert [weight.mean().item() for weight in model.parameters()] == pytest.approx([1, 1, 0.975, 1])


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


def test_a_demo_run_can_start_from_a_checkpoint(run, tmp_path):
    config = yaml.safe_load((PACK / "benchmarks" / "demo_joint.yaml").read_bytes())
    config |= {"out": str(tmp_path), "start_from": str(BUILT_IN), "stage2_steps": 1, "batch": 2, "micro_batch": 2}
    (tmp_path / "config.yaml").write_text(yaml.dump(config))
    before, after = (
        Checkpoint.load(BUILT_IN),
        Checkpoint.load(Path(run("train", tmp_path / "config.yaml")["checkpoint"])),
    )
    assert (after.header.trained_steps, after.recipe.attention) == (11_001, "joint")
    name = "single_blocks.0.linear1.weight"
    assert 0 < (after.transformer[name] - before.transformer[name]).abs().max() < 1e-3
