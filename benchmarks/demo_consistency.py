"""How much each cache does for the demo model, on films that it makes from start to end.

python -m benchmarks.demo_consistency [--films 30]
"""

from argparse import ArgumentParser
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from benchmarks.demo_probes import BRIGHT
from fw_core.demo import backbone as demo
from fw_core.demo.headless import headless_demo
from fw_core.media.pictures import Picture
from fw_core.retrieval.clip import Clip, load_clip
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.script.casting import shot_cache
from fw_core.script.plan import Plan, plain_shot, with_ids
from fw_core.script.production import Production
from fw_core.script.running import run
from fw_core.store.store import Store
from fw_core.weave.checkpoint import Checkpoint

SECONDS = 3
FIRST_SEED = 1000
_SPAN = 4  # frames in a latent

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Track:
    """The character in each frame: its centre [F, 2] in pixels and its colour [F, 3]. NaN where there is none."""

    centres: Floats
    colours: Floats

    @classmethod
    def of(cls, pictures: Iterable[Picture]) -> "Track":
        rows = []
        for picture in pictures:
            body = picture.max(-1) > BRIGHT
            rows.append([*np.argwhere(body).mean(0), *np.median(picture[body], 0)] if body.any() else [np.nan] * 5)
        return cls(*np.hsplit(np.array(rows), [2]))

    @property
    def colour(self) -> Floats:
        return np.asarray(np.nanmean(self.colours, 0))


@dataclass
class Joins:
    """Motion at the joins and away from them. A join is the first frame of a chunk."""

    at: dict[int, list[float]] = field(default_factory=lambda: {1: [], _SPAN: []})
    inside: dict[int, list[float]] = field(default_factory=lambda: {1: [], _SPAN: []})
    held: list[bool] = field(default_factory=list)

    def add(self, track: Track, joins: list[int]) -> None:
        centres = track.centres
        for span in self.at:
            for start, moved in enumerate(np.linalg.norm(centres[span:] - centres[:-span], axis=1)):
                if start + 1 in joins:
                    self.at[span].append(moved)
                elif not any(start < join <= start + span for join in joins):
                    self.inside[span].append(moved)
        self.held += [
            bool((centres[join - 1] - centres[join - 1 - _SPAN]) @ (centres[join + _SPAN] - centres[join]) > 0)
            for join in joins
        ]

    def jump(self, span: int) -> float:
        return float(np.nanmean(self.at[span]) / np.nanmean(self.inside[span]))


@dataclass
class Results:
    colour_errors: list[float] = field(default_factory=list)
    colour_errors_without: list[float] = field(default_factory=list)
    joins: Joins = field(default_factory=Joins)
    joins_without: Joins = field(default_factory=Joins)
    empty_caches: int = 0
    empty_frames: int = 0


def script_for(seed: int) -> Plan:
    """One character in three different shots. No prompt names a colour."""
    rng = Random(seed)
    shape = rng.choice(["ball", "box", "cone"])
    looks = [(framing, motion) for framing in ("Wide shot", "Close-up") for motion in ("circles", "paces", "bobs")]
    shots = [plain_shot([f"{framing}. The {shape} {motion}."], SECONDS) for framing, motion in rng.sample(looks, 3)]
    return Plan("test", with_ids(shots), seed=seed)


def measure(model: Model, store: Store, clip: Clip, seeds: Iterable[int]) -> Results:
    results = Results()
    for script in map(script_for, seeds):
        first = None
        for card in run(Production(model, store, lambda: clip, script)):
            seed, prompt, done = script.seed_of(card.planned), card.planned.beats[0].prompt, card.keyed
            track = Track.of(store.frames(done.shot))
            results.empty_frames += int(np.isnan(track.centres[:, 0]).sum())
            results.joins.add(track, list(accumulate(chunk.frames for chunk in done.shot.chunks[:-1])))

            # Without the Temporal Cache, each second is sampled as if it opened the shot.
            cache = shot_cache(card.slots[0])
            apart = [render(model, store, Request(prompt, 1, seed + second, cache)).shot for second in range(SECONDS)]
            pictures = (picture for part in apart for picture in store.frames(part))
            results.joins_without.add(Track.of(pictures), list(accumulate(part.frames for part in apart[:-1])))

            if first is None:
                first = track.colour
                continue
            alone = Track.of(store.frames(render(model, store, Request(prompt, SECONDS, seed)).shot))
            results.colour_errors.append(np.abs(track.colour - first).mean())
            results.colour_errors_without.append(np.abs(alone.colour - first).mean())
            results.empty_caches += not card.slots[0]
    return results


def main() -> None:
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
            f"Joins {name} the Temporal Cache: jump {joins.jump(1):.2f}x over a frame, {joins.jump(_SPAN):.2f}x over "
            f"a latent; direction held in {sum(joins.held)} of {len(joins.held)}"
        )
    print(f"Empty Shot Caches: {results.empty_caches}. Frames with no character: {results.empty_frames}.")


if __name__ == "__main__":
    main()
