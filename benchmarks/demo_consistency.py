"""How much each cache does for the demo model, on films that it makes from start to end.

python -m benchmarks.demo_consistency [--films 30]
"""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from fw_core.demo import backbone as demo
from fw_core.demo.headless import headless_demo
from fw_core.retrieval.clip import load_clip
from fw_core.sampling.backbone import Model
from fw_core.store.store import Store
from fw_core.weave.checkpoint import Checkpoint
from tools.demo_tracks import LATENT_FRAMES, measure

FIRST_SEED = 1000


def main() -> None:
    """Prints the colour error with and without the Shot Cache, and the joins with and without the Temporal Cache."""
    parser = ArgumentParser(description="Measure the demo model's two caches.")
    parser.add_argument("--films", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--model", type=Path, default=demo.BUILT_IN)
    parser.add_argument("--no-drift-correction", action="store_true")
    arguments = parser.parse_args()
    model = Model(headless_demo(Checkpoint.load(arguments.model)), correct_drift=not arguments.no_drift_correction)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.films)
    with TemporaryDirectory() as folder:
        results = measure(model, Store(Path(folder)), load_clip(), tqdm(seeds, unit="film", disable=None))

    for name, errors in (("with", results.colour_errors), ("without", results.colour_errors_without)):
        by_film = np.reshape(errors, (-1, 2)).mean(1)
        spread = by_film.std(ddof=1) / len(by_film) ** 0.5
        print(f"Colour error {name} the Shot Cache: {by_film.mean():.1f} +- {spread:.1f}, worst {max(errors):.1f}")
    for name, joins in (("with", results.joins), ("without", results.joins_without)):
        print(
            f"Joins {name} the Temporal Cache: jump {joins.jump(1):.2f}x over a frame, "
            f"{joins.jump(LATENT_FRAMES):.2f}x over a latent; "
            f"direction held in {sum(joins.direction_kept)} of {len(joins.direction_kept)}"
        )
    print(f"Empty Shot Caches: {results.empty_caches}. Frames with no character: {results.empty_frames}.")


if __name__ == "__main__":
    main()
