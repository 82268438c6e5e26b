"""What the judge finds in real generated shots, and which shot the evaluator names when one is spoilt.

python -m benchmarks.faults --films FOLDER --long-shots FOLDER
"""

import json
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np

from fw_core.evaluation.evaluate import Evaluation, Evaluator
from fw_core.evaluation.finders import LocalFinder
from fw_core.film.film import Film, KeyedShot, Role
from fw_core.film.shot import Format
from fw_core.media import video
from fw_core.media.pictures import Picture, cover
from fw_core.retrieval.clip import load_clip
from fw_core.store.store import Store
from fw_core.vision.faults import in_words
from fw_core.vision.judge import Judge
from tools.stored_shots import CHUNK, read, stored_shot

Spoil = Callable[[list[Picture]], list[Picture]]


def _shifted(picture: Picture, shift: Iterable[float]) -> Picture:
    return (picture + np.array(shift, np.float32)).clip(0, 255).round().astype(np.uint8)


def _frozen(pictures: list[Picture]) -> list[Picture]:
    middle = len(pictures) // 2
    return pictures[:middle] + [pictures[middle]] * (len(pictures) - middle)


def _magenta(pictures: list[Picture]) -> list[Picture]:
    shares = np.linspace(0, 1, len(pictures))
    return [_shifted(picture, share * np.array([30, -30, 30])) for picture, share in zip(pictures, shares, strict=True)]


def _flashing(pictures: list[Picture]) -> list[Picture]:
    levels = dict(enumerate([8, 7, 5, 3, 1], CHUNK))
    return [_shifted(picture, [levels[n]]) if n in levels else picture for n, picture in enumerate(pictures)]


SPOILS: dict[str, Spoil] = {"frozen": _frozen, "magenta": _magenta, "flashing": _flashing}


def _long_shots(folder: Path) -> None:
    """Prints each video's faults, how soon the judge first told of one, and what judging cost."""
    for path in sorted(folder.glob("*.mp4")):
        with TemporaryDirectory() as temporary:
            store = Store(Path(temporary))
            shot = stored_shot(store, *read(path))
            judge = Judge(store)
            first_told = None
            started = process_time()
            for count in range(1, len(shot.chunks) + 1):
                so_far = replace(shot, chunks=shot.chunks[:count], frames=min(count * CHUNK, shot.frames))
                if (faults := judge.faults(so_far)) and first_told is None:
                    first_told = float(so_far.seconds)
            cost = 1000 * (process_time() - started) / shot.frames
        found = f"{in_words(faults)} First told at {first_told:.1f} s." if first_told else "No fault."
        print(f"{path.stem}, {float(shot.seconds):.0f} s: {found} {cost:.1f} ms a frame", flush=True)


def _film(store: Store, video_format: Format, shots: list[list[Picture]], cast: dict[str, list[int]]) -> Film:
    """Stores pictures as a film, in which each shot has the middle frames of those before it as its references."""
    film = Film()
    for number, pictures in enumerate(shots, 1):
        shot = stored_shot(store, video_format, pictures, tuple(keyframe.image for keyframe in film.keyframes))
        middle = (len(pictures) // 2, store.put_image(pictures[len(pictures) // 2]))
        roles = tuple(Role(text, 0, shot.frames) for text, numbers in cast.items() if number in numbers)
        film = film.appended(KeyedShot(shot, (middle,), roles))
    return film


def _shots(path: Path, record: dict[str, Any]) -> tuple[Format, list[list[Picture]]]:
    video_format, pictures = read(path)
    return video_format, [pictures[start:stop] for start, stop in pairwise(record["bounds"])]


def _films(folder: Path, half: int) -> Iterator[str]:
    """Evaluates every second film as it is, and with its third shot spoilt or swapped for another film's."""
    films = json.loads((folder / "films.json").read_text())
    names = sorted(films)[half::2]
    evaluator = Evaluator(load_clip(), LocalFinder())
    counts = Counter[str]()
    for name, other in zip(names, names[1:] + names[:1], strict=True):
        video_format, shots = _shots(folder / name, films[name])
        with TemporaryDirectory() as temporary:
            store = Store(Path(temporary))
            film = _film(store, video_format, shots, films[name]["cast"])
            result: Evaluation = evaluator.evaluate(store, film)
            for shot in result.shots:
                counts["shots"] += 1
                counts["shots with a fault"] += bool(shot.verdict.faults)
                if shot.stands_out:
                    yield f"  {name}, shot {shot.number}: {shot.why_weak}"
            counts["films"] += 1
            counts["films in which a shot is named"] += result.weakest is not None

            stranger = [
                cover(one, video_format.width, video_format.height)
                for one in islice(video.read_clip(folder / other), 81)
            ]
            thirds = {how: spoil(shots[2]) for how, spoil in SPOILS.items()} | {"swapped": stranger}
            plain = Film(tuple(replace(keyed, roles=None) for keyed in film.shots))
            for how, pictures in thirds.items():
                third = replace(plain.shot(3), shot=stored_shot(store, video_format, pictures))
                spoilt = evaluator.evaluate(store, plain.replaced(3, third))
                counts[f"shot 3 {how}: flagged"] += spoilt.shots[2].stands_out
                counts[f"shot 3 {how}: named"] += spoilt.weakest is spoilt.shots[2]
            worst = max(shot.shortfall or 0 for shot in result.shots)
            yield f"  {name}: shortfall at most {worst:.1f}, and {spoilt.shots[2].shortfall or 0:.1f} when swapped"
    yield from (f"{label}: {count}" for label, count in counts.items())


def main() -> None:
    """Prints the figures for the long shots, and for each half of the films."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--films", type=Path, help="a folder of generated films, with films.json")
    parser.add_argument("--long-shots", type=Path, help="a folder of videos of one shot each")
    parser.add_argument("--half", type=int, choices=[0, 1], help="0 for the films that the limits were set on")
    arguments = parser.parse_args()
    if arguments.long_shots:
        _long_shots(arguments.long_shots)
    if arguments.films:
        for half in (0, 1) if arguments.half is None else (arguments.half,):
            print("The other half" if half else "The tuning half")
            for line in _films(arguments.films, half):
                print(line, flush=True)


if __name__ == "__main__":
    main()
