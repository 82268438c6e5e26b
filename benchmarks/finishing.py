"""Whether a finished shot is its draft's take, whether its tone steps, and the memory that finishing takes.

python -m benchmarks.finishing [--only likeness|tone|memory] [--films FOLDER]
"""

import resource
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.drift import film_shots
from benchmarks.intervals import estimate, ratio_of_means
from fw_core.demo import backbone as demo
from fw_core.film.film import Film
from fw_core.finishing.finish import Finish, finished
from fw_core.media.colour_maps import lab
from fw_core.media.pictures import cover, to_floats
from fw_core.retrieval.clip import load_clip
from fw_core.sampling.backbone import Model
from fw_core.sampling.drift import match_tone
from fw_core.script.plan import Plan, plain_shot, with_ids
from fw_core.script.production import Production
from fw_core.script.running import run
from fw_core.store.saved import Manifest, read_manifest, write_manifest
from fw_core.store.store import Store
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.hunyuan.diffusers_sampler import DiffusersSampler
from tools.colour_errors import CHUNK, GRAIN, cast_and_contrast, clips, gamma_and_vibrance
from tools.demo_films import TEST_SEEDS, film

_DRAFT = 128, 6  # its side and its steps, as in the template
_FINAL = 256, demo.STEPS
_LARGE = 512, demo.STEPS
_BRIGHT = 0.8  # only the demo's characters have a channel above this


@cache
def _demo(size: int, steps: int) -> Model:
    checkpoint = Checkpoint.load(demo.BUILT_IN)
    return Model(demo.demo_backbone(checkpoint, DiffusersSampler.of(checkpoint, steps, demo.SHIFT, demo.SAMPLER), size))


def _rendered(store: Store, model: Model, plan: Plan) -> Film:
    return Film(tuple(card.keyed for card in run(Production(model, store, load_clip, plan))))


def _plan(prompts: Iterable[str], seed: int) -> Plan:
    return Plan("test", with_ids([plain_shot([prompt], 2) for prompt in prompts]), seed=seed)


def _small(store: Store, film: Film) -> Tensor:
    return to_floats([cover(one, _DRAFT[0], _DRAFT[0]) for keyed in film.shots for one in store.frames(keyed.shot)])


def _difference(store: Store, draft: Film, other: Film) -> tuple[float, float]:
    """The mean dE76 between two films at the draft's size: over all pixels, and over the draft's characters."""
    drafted = _small(store, draft)
    distances = (lab(drafted) - lab(_small(store, other))).norm(dim=-1)
    return float(distances.mean()), float(distances[drafted.amax(-1) > _BRIGHT].mean())


def likeness(seeds: range, strengths: Sequence[float]) -> None:
    """Prints how far films of three shots are from their drafts: finished, and sampled afresh at the final size.

    The demo's latents are 8 x 8 at any size, so it keeps its noise at another. A real model's noise would be new.
    """
    differences: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for seed in seeds:
        with TemporaryDirectory() as folder:
            store = Store(Path(folder))
            plan = _plan((setup.prompt for setup in film(seed, 3)), seed)
            draft = _rendered(store, _demo(*_DRAFT), plan)
            others = {
                "fresh, with new noise": _rendered(store, _demo(*_FINAL), replace(plan, seed=seed + 1)),
                "fresh, with the same seed": _rendered(store, _demo(*_FINAL), plan),
            }
            for strength in strengths:
                finish = Finish((_demo(*_FINAL),), strength)
                others[f"finished at strength {strength:g}"] = finished(store, draft, finish).film
                uncorrected = replace(finish, models=(replace(_demo(*_FINAL), correct_drift=False),))
                others[f"the same at {strength:g}, with no tone matching"] = finished(store, draft, uncorrected).film
            for name, other in others.items():
                differences[name].append(_difference(store, draft, other))
    for column, where in enumerate(("all pixels", "the characters")):
        table = {name: [pair[column] for pair in found] for name, found in differences.items()}
        new_noise, same_seed, *_ = table.values()
        print(f"| Film | dE76 on {where} | Over new noise | Over the same seed |\n| --- | --- | --- | --- |")
        for name, found in table.items():
            fresh = () if name.startswith("fresh") else (new_noise, same_seed)
            shares = (estimate(ratio_of_means, one, found) for one in fresh)
            print(f"| {name} | {np.mean(found):.2f} | {' | '.join(shares)} |", flush=True)


def _join_steps(made: Tensor, footage: Tensor) -> Tensor:
    """The dE76 by which the mean colour steps at each join, more than the footage's own does."""
    errors = (lab(made) - lab(footage)).mean((1, 2))
    steps: Tensor = errors.diff(dim=0)[CHUNK - 1 :: CHUNK].norm(dim=1)
    return steps


def tone(title: str, shots: Iterable[Tensor]) -> None:
    """Prints the step in tone at joins, where real footage is `refined` from a half-size copy, with a cast a chunk."""
    rng = torch.Generator().manual_seed(0)
    steps = []
    harms = []
    for footage in (shot for shot in shots if len(shot) > CHUNK):
        draft = F.interpolate(footage.permute(0, 3, 1, 2), scale_factor=0.5, mode="area").permute(0, 2, 3, 1)
        doses = (torch.rand(2, len(footage), generator=rng) * 6 - 3).repeat_interleave(CHUNK, 1)[:, : len(footage)]
        cast, gamma = doses[..., None, None, None]
        refined = cast_and_contrast(gamma_and_vibrance(footage, gamma), cast)
        refined = (refined + GRAIN * torch.randn(footage.shape, generator=rng)).clamp(0, 1)
        matched = refined.clone()
        faithful = footage.clone()
        for frames in (matched, faithful):
            for frame, its_draft in zip(frames, draft, strict=True):
                match_tone(frame, its_draft)
        steps.append(torch.stack([_join_steps(refined, footage), _join_steps(matched, footage)]))
        harms.append(float((lab(faithful) - lab(footage)).norm(dim=-1).mean()))
    before, after = torch.cat(steps, 1)
    print(
        f"{title}: at {len(after)} joins the step is {before.mean():.2f} unmatched, and {after.mean():.2f} matched "
        f"({after.max():.2f} at worst). A faithful refinement is moved by {np.mean(harms):.2f}.",
        flush=True,
    )


def _write_drafts(folder: Path, shots: int) -> None:
    plan = _plan((f"A ball circles. Shot {number}." for number in range(shots)), 0)
    write_manifest(folder / "film.json", Manifest(film=_rendered(Store(folder), _demo(*_DRAFT), plan)))


def _peak_megabytes(folder: Path) -> float:
    finished(Store(folder), read_manifest(folder / "film.json").film, Finish((_demo(*_LARGE),)))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def memory() -> None:
    """Prints the peak memory of a process that does nothing but finish a film. Linux only."""
    for shots in (4, 40):
        with TemporaryDirectory() as folder:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(_write_drafts, Path(folder), shots).result()
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                print(f"{shots} shots: {pool.submit(_peak_megabytes, Path(folder)).result():.0f} MB", flush=True)


def main() -> None:
    """Prints the figures of docs/finishing.md."""
    parser = ArgumentParser(prog="python -m benchmarks.finishing", description="Measure FW Finish Film.")
    parser.add_argument("--only", choices=("likeness", "tone", "memory"))
    parser.add_argument("--films", type=Path, help="generated films with a films.json, as for benchmarks.drift")
    parser.add_argument("--count", type=int, default=20, help="how many demo films")
    parser.add_argument("--first-seed", type=int, default=TEST_SEEDS[0])
    parser.add_argument("--strengths", type=float, nargs="+", default=[0], help="default: the model's own")
    arguments = parser.parse_args()
    if arguments.only in (None, "memory"):  # first, since a child starts with its parent's peak
        memory()
    if arguments.only in (None, "likeness"):
        likeness(range(arguments.first_seed, arguments.first_seed + arguments.count), arguments.strengths)
    if arguments.only in (None, "tone"):
        tone("Real clips", (footage for _, footage in clips()))
        if arguments.films:
            tone("Generated films", film_shots(arguments.films, 1))


if __name__ == "__main__":
    main()
