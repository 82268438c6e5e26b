"""The host's EasyCache on the demo model: how many steps it saves, and what that does to identity and joins."""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from benchmarks.ablations import identity_errors, seen_in
from benchmarks.demo_methods import Method, Studio
from benchmarks.intervals import estimate, ratio_of_means
from benchmarks.speed import host
from benchmarks.speed.hunyuan import shared_sampler
from benchmarks.speed.rows import state
from fw_core.demo import backbone as demo
from fw_core.retrieval.clip import load_clip
from fw_core.sampling.backbone import Model
from fw_core.script.appearances import Eyes
from fw_core.store.store import Store
from fw_core.vision.judge import judge
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.hunyuan import defaults
from tools.demo_films import TEST_SEEDS, film
from tools.demo_probes import SIZE

_STOCK = {"start_percent": 0.15, "end_percent": 0.95, "verbose": False}


def figures(store: Store, seeds: range, threshold: float) -> tuple[list[float], list[float], float]:
    """Each film's identity error and jump, and the steps that a chunk really runs. It samples as the 13B does."""
    checkpoint = Checkpoint.load(demo.BUILT_IN)
    timesteps: list[Any] = []
    model = host.pack("demo").build_model(checkpoint.header.architecture, checkpoint.transformer, demo.SHIFT)
    model.model.diffusion_model.txt_in.register_forward_pre_hook(lambda _, given: timesteps.append(float(given[1])))
    if threshold:
        (model,) = host.node("nodes_easycache", "EasyCacheNode", model, threshold, **_STOCK)
        # It watches every eighth cell each way, which is 135 at 960x544 but only one corner of the demo's 8x8.
        model.model_options["transformer_options"]["easycache"].subsample_factor = 1
    sampler = host.pack("weave_driver").WeaveSampler(shared_sampler(model, defaults.STEPS), str(threshold), None)
    studio = Studio(Model(demo.demo_backbone(checkpoint, sampler, SIZE)), Method(), store, Eyes(store, load_clip))
    errors = []
    jumps = []
    for seed in seeds:
        made = studio.shoot(film(seed), seed)
        errors.append(float(np.mean(identity_errors(seen_in(store, made), film(seed)))))
        jumps.append(float(np.mean([judge(store, keyed.shot).jump or 0 for keyed in made.shots])))
    steps_run = np.count_nonzero(timesteps)  # the context's pass is at timestep 0
    chunks = timesteps.count(max(timesteps))
    return errors, jumps, steps_run / chunks


@torch.inference_mode()
def main() -> None:
    """Prints the figures at each threshold, beside those with no skipping."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("thresholds", type=float, nargs="*", default=[0.2], help="default: the stock node's")
    parser.add_argument("--films", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=TEST_SEEDS[0])
    arguments = parser.parse_args()
    host.enter(highvram=True, use_pytorch_cross_attention=True)
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.films)
        exact_errors, exact_jumps, _ = figures(store, seeds, 0)
        for threshold in arguments.thresholds:
            errors, jumps, steps = figures(store, seeds, threshold)
            name = f"EasyCache at {threshold:g} on the demo"
            state(f"{name}: steps run", f"{steps:.1f} of {defaults.STEPS}")
            state(f"{name}: identity error over exact", estimate(ratio_of_means, exact_errors, errors))
            state(f"{name}: jump at joins over exact", estimate(ratio_of_means, exact_jumps, jumps))


if __name__ == "__main__":
    main()
