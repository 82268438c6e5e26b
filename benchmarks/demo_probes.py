"""The paper's Figures 4, 8 and 12 on the demo model: two references, a new prompt mid-shot, an irrelevant keyframe.

python -m benchmarks.demo_probes [--model PATH]
"""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tqdm import tqdm

from benchmarks.intervals import estimate, proportion, ratio_of_means
from fw_core.demo import backbone as demo
from fw_core.demo.headless import headless_demo
from fw_core.sampling.backbone import Model
from fw_core.store.store import Store
from fw_core.weave.checkpoint import Checkpoint
from tools.demo_films import TEST_SEEDS
from tools.demo_probes import (
    SIZE,
    both_appear,
    errors_with_a_stranger,
    obeys_a_change,
)


def main() -> None:
    """Prints each probe's result over the test seeds."""
    parser = ArgumentParser(description="Probe the demo model's Shot Cache and its prompt following.")
    parser.add_argument("--model", type=Path, default=demo.BUILT_IN)
    model = Model(headless_demo(Checkpoint.load(parser.parse_args().model), SIZE))
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))

        def each(probe: Callable[[Model, Store, int], Any]) -> list[Any]:
            return [probe(model, store, seed) for seed in tqdm(TEST_SEEDS, probe.__name__, disable=None)]

        print("With 95% intervals")
        print("Both references appear:", proportion(each(both_appear)), flush=True)
        own, mixed = zip(*each(errors_with_a_stranger), strict=True)
        print(f"Colour error: {estimate(np.mean, own)}, and with an irrelevant keyframe {estimate(np.mean, mixed)}")
        print("Their ratio:", estimate(ratio_of_means, own, mixed), flush=True)
        framing, motion = zip(*each(obeys_a_change), strict=True)
        print(f"A new framing is obeyed in {proportion(framing)}, and a new motion in {proportion(motion)}")


if __name__ == "__main__":
    main()
