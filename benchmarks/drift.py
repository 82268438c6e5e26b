"""What drift correction does to real footage with known errors put in, and to a minute of the demo model.

python -m benchmarks.drift [--films FOLDER] [--only clips|films|demo]
"""

import json
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from fw_core.demo.headless import headless_demo
from fw_core.film.caches import ShotCache, TemporalCache
from fw_core.media import video
from fw_core.media.colour_maps import lab
from fw_core.media.pictures import cover, to_floats
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.store import Store
from tools.colour_errors import (
    CHUNK,
    ERRORS,
    GRAIN,
    OVERLAP,
    clips,
    no_error,
    sunset,
)
from tools.replay import Error, Replay, delta_e

_FILM_FRAMES = 6 * CHUNK  # of each shot, which gives five joins
_FILM_SIZE = (90, 52)


def film_shots(folder: Path, half: int) -> Iterator[Tensor]:
    """The start of each shot in every second film. `films.json` gives each file's `bounds`."""
    films = json.loads((folder / "films.json").read_text())
    for name in sorted(films)[half::2]:
        pictures = [cover(picture, *_FILM_SIZE) for picture in video.read_clip(folder / name)]
        for start, stop in pairwise(films[name]["bounds"]):
            yield to_floats(pictures[start:stop][:_FILM_FRAMES])


def _rendered(footage: Tensor, error: Error, holding: bool) -> list[Tensor]:
    """The shot after its first chunk: uncorrected, by default, and with `holding` also held."""
    replay = Replay(footage, error, CHUNK, OVERLAP, grain=GRAIN)
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        shots = [replay.rendered(store, correct_drift=False), replay.rendered(store)]
        if holding:
            shots.append(replay.rendered(store, hold_look=True))
    return [shot[CHUNK:] for shot in shots]


def _delivered(footage: Tensor, lit: Tensor, made: Tensor) -> float:
    """The share of the change of mean colour from `footage` to `lit` that `made` has, in the last frame."""
    plain, wanted, got = (lab(frames[-1]).mean((0, 1)) for frames in (footage, lit, made))
    return float((got - plain) @ (wanted - plain) / (wanted - plain).square().sum())


def _report(title: str, shots: Iterable[Tensor], holding: bool) -> None:
    distances: dict[str, list[list[float]]] = {}
    shares = []
    for footage in shots:
        lit = sunset(footage)
        cases = {name: (footage, error) for name, error in ERRORS.items()}
        cases |= {"sunset": (lit, no_error), "sunset, cast at joins": (lit, ERRORS["cast at joins"])}
        for name, (meant, error) in cases.items():
            made = _rendered(meant, error, holding)
            distances.setdefault(name, []).append([delta_e(shot, meant[CHUNK:]) for shot in made])
            if name == "sunset":
                shares.append([_delivered(footage, lit, shot) for shot in made[1:]])
    columns = "uncorrected, default, held" if holding else "uncorrected, default"
    print(f"{title}, {len(shares)} shots. Mean dE76 from what was meant: {columns}")
    for name, rows in distances.items():
        table = np.array(rows)
        harm = table[:, 1] - table[:, 0]
        line = f"  {name}: {table.mean(0).round(2)}; the default adds at most {harm.max():.2f}"
        if "at joins" in name:
            cuts = table[:, 0] / table[:, 1].clip(1e-3)
            line += f"; it cuts {cuts.min():.1f}x at least, and under 3x in {(cuts < 3).sum()}"
        if holding and "gradual" in name:
            line += f"; held, each: {table[:, 2].round(1)}"
        print(line, flush=True)
    print(f"  The least share of the sunset delivered: {np.min(shares, 0).round(3)}", flush=True)


def _demo_drift(model: Model, store: Store, seed: int, with_keyframes: bool, hold_look: bool) -> list[float]:
    """How far the sky, the hill and the character have moved from the first second to the last. NaN if it is gone."""
    prompt = f"Wide shot. A {('ball', 'box', 'cone')[seed % 3]} paces."
    opening = render(model, store, Request(prompt, 1, seed)).shot
    cache = ShotCache().with_references([store.put_image(next(store.frames(opening)))]) if with_keyframes else None
    shot = render(model, store, Request(prompt, 59, seed, cache, TemporalCache(opening), hold_look)).shot

    def colours(start: int) -> Tensor:
        second = to_floats(list(islice(store.frames(shot, start), 24)))
        body = second[second.amax(-1) > 0.63].mean(0)
        return torch.stack([second[:, 8].mean((0, 1)), second[:, -8].mean((0, 1)), body])

    return [delta_e(first, last) for first, last in zip(colours(0), colours(shot.frames - 24), strict=True)]


def _report_demo() -> None:
    backbone = headless_demo(size=128)
    ways = {
        "uncorrected": (Model(backbone, correct_drift=False), False, False),
        "default": (Model(backbone), False, False),
        "default, with a Shot Cache": (Model(backbone), True, False),
        "held": (Model(backbone), False, True),
        "held, with a Shot Cache": (Model(backbone), True, True),
    }
    with TemporaryDirectory() as folder:
        for name, (model, keyframes, hold_look) in ways.items():
            moved = [_demo_drift(model, Store(Path(folder)), seed, keyframes, hold_look) for seed in range(3)]
            sky, hill, body = np.transpose(moved).round(1)
            print(f"Demo minute, {name}: sky {sky}, hill {hill}, character {body}", flush=True)


def main() -> None:
    """Prints the figures for the sample clips, the generated films and the demo model."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--films", type=Path, help="a folder of generated films, with films.json")
    parser.add_argument("--only", choices=["clips", "films", "demo"])
    arguments = parser.parse_args()
    if arguments.only in (None, "clips"):
        _report("Clips", (frames for _, frames in clips()), holding=True)
    if arguments.only in (None, "films") and arguments.films:
        _report("Films, the tuning half", film_shots(arguments.films, 0), holding=False)
        _report("Films, the other half", film_shots(arguments.films, 1), holding=False)
    if arguments.only in (None, "demo"):
        _report_demo()


if __name__ == "__main__":
    main()
