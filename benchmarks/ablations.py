"""The paper's Table 2 on two-character films of the demo world, and its own settings against ours, a change at a time.

python -m benchmarks.ablations [--same PATH] [--joint PATH] [--clean PATH] [--films N] [--store DIR] [ROW...]

The paths are the models of benchmarks/demo_same.yaml, demo_joint.yaml and demo_clean.yaml. Rows that need a missing
one are left out.
"""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from benchmarks.demo_methods import METHODS, Studio
from benchmarks.intervals import estimate, ratio_of_means
from fw_core.demo import backbone as demo
from fw_core.demo.headless import headless_demo
from fw_core.evaluation.evaluate import Evaluator
from fw_core.evaluation.finders import Box
from fw_core.film.film import Film
from fw_core.media.pictures import Picture
from fw_core.retrieval.clip import load_clip
from fw_core.sampling.backbone import Model
from fw_core.script.appearances import Eyes
from fw_core.store.store import Store
from fw_core.weave.checkpoint import Checkpoint
from tools.demo_films import TEST_SEEDS, Setup, film
from tools.demo_probes import LOST, SIZE, Character, characters, motion_of

LONG = "twenty shots"
IDENTITY = "identity error"
_OF_THE_EVALUATOR = ("character_consistency", "overall_consistency", "character_alignment", "overall_alignment")
Seen = list[list[Character]]  # in some frames of one shot


class ShapeFinder:
    """A `Finder` of the demo world's characters."""

    name = "bright pixels"

    def __call__(self, store: Store, picture: Picture, descriptions: Sequence[str]) -> list[Box | None]:
        boxes = {f"a {character.shape}": character.box for character in characters(picture)}
        return list(map(boxes.get, descriptions))


def seen_in(store: Store, made: Film) -> list[Seen]:
    """The characters in every eighth frame of each shot."""
    return [[characters(picture) for picture in list(store.frames(keyed.shot))[4::8]] for keyed in made.shots]


def identity_errors(seen: list[Seen], setups: Sequence[Setup]) -> list[float]:
    """For each shot after the two that bring the characters in: their colours' error against their first sight."""
    first = {}
    for setup, frames in zip(setups[:2], seen, strict=False):
        first[setup.cast[0]] = next((found[0] for found in frames if found), None)

    def error(found: list[Character], setup: Setup) -> float:
        known = [character for shape in setup.cast if (character := first[shape])]
        if not known or len(found) != len(known):
            return LOST
        return float(np.mean(list(map(Character.error, found, known))))

    return [
        float(np.mean([error(found, setup) for found in frames]))
        for frames, setup in zip(seen[2:], setups[2:], strict=True)
    ]


def follows(frames: Seen, setup: Setup) -> bool:
    """Whether a shot has the prompt's cast in every frame, with its motion and, for one alone, its framing."""
    if any(tuple(one.shape for one in found) != setup.cast for found in frames):
        return False
    track = [found[0] for found in frames]
    return motion_of(track) == setup.motion and (len(setup.cast) > 1 or track[-1].framing == setup.framing)


def measure(studio: Studio, seed: int) -> dict[str, float]:
    """Renders one seed's film, and gives its figures by name."""
    setups = film(seed)
    made = studio.shoot(setups, seed)
    seen = seen_in(studio.store, made)
    metrics = Evaluator(load_clip(), ShapeFinder()).evaluate(studio.store, made).metrics
    return {
        IDENTITY: float(np.mean(identity_errors(seen, setups))),
        "shots that follow the prompt, %": 100 * float(np.mean(list(map(follows, seen, setups)))),
        **{name: value for name in ("join_jump", *_OF_THE_EVALUATOR) if (value := metrics[name]) is not None},
    }


def first_and_last(studio: Studio, seed: int) -> tuple[float, float]:
    """The identity errors of shots 3 and 20 in one seed's long film."""
    setups = film(seed, 20)
    errors = identity_errors(seen_in(studio.store, studio.shoot(setups, seed)), setups)
    return errors[0], errors[-1]


def main() -> None:
    """Prints a line of figures for each row."""
    parser = ArgumentParser(description="Repeat the paper's ablations on the demo world.")
    parser.add_argument("rows", nargs="*", default=[*METHODS, LONG], help=f"some of: {', '.join([*METHODS, LONG])}")
    parser.add_argument("--model", type=Path, default=demo.BUILT_IN)
    parser.add_argument("--same", type=Path)
    parser.add_argument("--joint", type=Path)
    parser.add_argument("--clean", type=Path)
    parser.add_argument("--films", type=int, default=len(TEST_SEEDS))
    parser.add_argument("--store", type=Path, help="keep the films here, so that a second run samples nothing again")
    arguments = parser.parse_args()
    print(f"{arguments.films} films, with 95% intervals")
    errors: dict[str, list[float]] = {}
    with TemporaryDirectory() as folder:
        store = Store(arguments.store or Path(folder))  # a shot that two rows have in common is sampled once
        for row in arguments.rows:
            method = METHODS["ours" if row == LONG else row]
            if (path := getattr(arguments, method.weights)) is None:
                print(f"{row}: not run, as it needs --{method.weights}")
                continue
            model = Model(headless_demo(Checkpoint.load(path), SIZE), method.correct_drift)
            studio = Studio(model, method, store, Eyes(store, load_clip))
            seeds = tqdm(TEST_SEEDS[: arguments.films], row, disable=None)
            if row == LONG:
                first, last = zip(*(first_and_last(studio, seed) for seed in seeds), strict=True)
                cells = [f"shot 3 {estimate(np.mean, first)}", f"shot 20 {estimate(np.mean, last)}"]
                cells.append(f"their ratio {estimate(ratio_of_means, first, last)}")
            else:
                films = [measure(studio, seed) for seed in seeds]
                columns = {name: [one[name] for one in films if name in one] for name in films[0]}
                cells = [f"{name} {estimate(np.mean, values)}" for name, values in columns.items()]
                errors[row] = columns[IDENTITY]
                for ours in (name for name in errors if name.startswith("ours") and name != row):
                    cells.append(f"the error of {ours} over this {estimate(ratio_of_means, errors[row], errors[ours])}")
            print(f"{row}: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
