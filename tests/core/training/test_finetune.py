"""Training on a curated dataset, with a tiny HunyuanVideo."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest
import torch
from accelerate.state import AcceleratorState
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fw_core.media import video
from fw_core.training.dataset import CuratedFootage
from fw_core.training.examples import Slots
from fw_core.weave.hunyuan import defaults
from tests.tiny import training_config
from tools.paths import PACK
from tools.sample_videos import sample_video


def losses(out):
    return [event.value for event in EventAccumulator(str(out / "logs" / "transformer")).Reload().Scalars("loss")]


def weights(out):
    return load_file(out / "model.safetensors")


def test_an_example_is_a_run_of_its_clips_latents_with_its_own_keyframes_and_strangers(curated):
    footage, rng = CuratedFootage(curated / "dataset"), torch.Generator().manual_seed(0)
    long = footage.entries[1]
    latents, starts = long.read("latents"), set()
    for _ in range(12):
        drawn = footage(Slots(1, 19), 1, rng)
        run = torch.cat([drawn.past, drawn.chunk], 2)
        starts |= {next(start for start in range(4) if run.equal(latents[:, :, start : start + 25]))}
        sources = [
            [
                n
                for n, entry in enumerate(footage.entries)
                if (entry.read("keyframes") == still).all(1).flatten(2).all(2).any()
            ]
            for still in (drawn.keyframes, drawn.irrelevant)
        ]
        assert sources[0] == [0] and sources[1] in ([2], [3])
    assert len(starts) > 1
    assert footage(Slots(0, 7), 1, rng).past.equal(latents[:, :, :7])
    assert footage(Slots(0, 0), 1, rng).chunk.shape[2] == 7


def test_two_processes_give_the_curve_of_one_with_a_lora_and_under_fsdp_and_share_curation(run, curated, tmp_path):
    kinds = {"lora": {"lora_rank": 2}, "full": {}}
    for name, options in kinds.items():
        run("train", training_config(curated, tmp_path / f"{name}-1", **options))
    sharded = training_config(curated, tmp_path / "full-2", fsdp=True, sample_every=9)
    videos = [curated / "film.mp4", sample_video("carphone_pristine")]
    commands = [
        ["train", training_config(curated, tmp_path / "lora-2", lora_rank=2)],
        ["train", sharded],
        ["train", training_config(curated, tmp_path / "full-2", name="again", fsdp=True)],  # which only resumes
        [
            "train",
            training_config(curated, tmp_path / "bf16-2", fsdp=True, precision="bf16", stage2_steps=1, stage1_steps=0),
        ],
        ["curate", *videos, "--out", tmp_path / "shared", "--until", "split", "--json"],
    ]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--nnodes=1"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*launch, "-m", "tests.two_processes", json.dumps(commands, default=str)],
        cwd=PACK,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    for name in kinds:
        one, two = tmp_path / f"{name}-1", tmp_path / f"{name}-2"
        print(name, "losses differ by", max(abs(a - b) for a, b in zip(losses(one), losses(two), strict=True)))
        assert losses(two) == pytest.approx(losses(one), rel=1e-5) and len(losses(one)) == 6
        torch.testing.assert_close(weights(two), weights(one), rtol=0, atol=5e-4)
    assert 0 < losses(tmp_path / "bf16-2")[0] < 2 * max(losses(tmp_path / "full-2"))
    assert len(list((tmp_path / "full-2").glob("transformer/step-6-shard-*"))) == 2
    assert (tmp_path / "full-2" / "samples" / "step-000006.mp4").is_file()
    assert [len(found["cuts"]) for found in json.loads(done.stdout.splitlines()[-1])["videos"]] == [4, 0]


def test_a_killed_run_resumes_to_the_same_weights_and_curve(run, curated, tmp_path):
    options = {"lora_rank": 2, "stage2_steps": 14}
    config = training_config(curated, tmp_path / "killed", **options)
    process = subprocess.Popen([sys.executable, "-m", "fw_core", "train", config], cwd=PACK, env=os.environ)
    run("train", training_config(curated, tmp_path / "whole", gradient_checkpointing=False, **options))
    while process.poll() is None and not (tmp_path / "killed" / "transformer" / "latest.json").exists():
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert not (tmp_path / "killed" / "model.safetensors").exists()
    # TensorBoard orders its files by the second in which each was opened, so the two runs must not share one.
    time.sleep(1)
    run("train", config)
    torch.testing.assert_close(weights(tmp_path / "killed"), weights(tmp_path / "whole"), rtol=0, atol=0)
    assert losses(tmp_path / "killed") == losses(tmp_path / "whole")


@pytest.mark.parametrize("options", [{"lora_rank": 2}, {"recipe": {"attention": "joint"}}], ids=["lora", "full"])
def test_bf16_follows_fp32_and_the_result_renders(run, curated, tmp_path, options, monkeypatch):
    monkeypatch.setattr(defaults, "STEPS", 2)
    options = options | {"stage1_steps": 0, "stage2_steps": 2, "batch": 1}
    run("train", training_config(curated, tmp_path / "fp32", **options))
    AcceleratorState._reset_state()
    try:
        sample = 9 if "lora_rank" in options else 0
        trained = run(
            "train", training_config(curated, tmp_path / "bf16", precision="bf16", sample_every=sample, **options)
        )
    finally:
        AcceleratorState._reset_state()
    assert losses(tmp_path / "bf16") == pytest.approx(losses(tmp_path / "fp32"), rel=0.03)
    assert not sample or len(list(video.read_clip(tmp_path / "bf16" / "samples" / "step-000002.mp4"))) == 96
    (tmp_path / "film.txt").write_text("a dog")
    model = "--model", trained["checkpoint"], "--base", curated / "base", "--size", 16, 16, "--seconds", 1.5
    assert run("render", tmp_path / "film.txt", "--out", tmp_path, *model)["chunks_sampled"] == 2


def test_a_changed_or_broken_dataset_is_refused(run, refusal, curated, tmp_path):
    dataset = shutil.copytree(curated / "dataset", tmp_path / "dataset")
    config = training_config(curated, tmp_path / "out", dataset=str(dataset), lora_rank=2, stage2_steps=1)
    run("train", config)
    path = next(dataset.rglob("encode.json"))
    path.write_text(path.read_text().replace("dusk", "dawn"))
    assert "differing in dataset" in refusal("train", config)
    next(dataset.rglob("examples/*")).unlink()
    assert "is missing" in refusal("train", config)
    path.unlink()
    assert "no encoded clip" in refusal("train", config)
