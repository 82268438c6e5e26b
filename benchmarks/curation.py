"""Scene clustering against the truth, and curation's peak memory, on video files from the demo world. Linux only.

python -m benchmarks.curation [clustering] [memory]
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, combinations
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from fw_core.media import video
from tools.stand_ins import Endpoint, save_base, write_demo_video


def random_scenes(count: int, seed: int) -> list[list[int]]:
    rng = Random(seed)
    return [[rng.randint(25, 60) for _ in range(rng.randint(2, 6))] for _ in range(count)]


def pairwise_f1(truth: Sequence[Sequence[int]], found: Sequence[Sequence[Sequence[int]]]) -> float:
    """Over pairs of true shots. `truth` has their lengths, and a shot is in the found scene that has its middle."""
    lengths = [(scene, length) for scene, shots in enumerate(truth) for length in shots]
    middles = [end - length // 2 for (_, length), end in zip(lengths, accumulate(n for _, n in lengths), strict=True)]
    given = [next(n for n, scene in enumerate(found) if any(a <= at < b for a, b in scene)) for at in middles]
    true, made = (
        {pair for pair in combinations(range(len(labels)), 2) if labels[pair[0]] == labels[pair[1]]}
        for labels in ([scene for scene, _ in lengths], given)
    )
    return 2 * len(true & made) / (len(true) + len(made))


def curate(*arguments: object) -> tuple[Any, float]:
    """The result, and the peak memory in MB."""
    command = [sys.executable, "-m", "fw_core", "curate", "--json", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        return json.load(process.stdout), os.wait4(process.pid, 0)[2].ru_maxrss / 1000


def clustering(folder: Path) -> None:
    truths = {folder / f"{seed}.mp4": random_scenes(12, seed) for seed in (101, 102, 103)}
    for path, truth in truths.items():
        write_demo_video(path, truth, int(path.stem), size=128)
    result, _ = curate(*truths, "--out", folder / "scenes", "--until", "cluster")
    for truth, found in zip(truths.values(), result["videos"], strict=True):
        cuts, made = set(list(accumulate(length for shots in truth for length in shots))[:-1]), set(found["cuts"])
        tally = f"{len(cuts & made)} of {len(cuts)} cuts found and {len(made - cuts)} invented"
        print(f"F1 {pairwise_f1(truth, found['scenes']):.2f}; {tally}")


def memory(folder: Path) -> None:
    """All six stages, with real CLIP, a tiny base and a loopback endpoint. The longer video repeats a minute."""
    save_base(folder / "base")
    write_demo_video(folder / "minute.mp4", [[180] * 4] * 2, seed=1)
    for minutes in (6, 60):
        path, started = folder / f"{minutes}.mp4", time.monotonic()
        video.join(path, [folder / "minute.mp4"] * minutes, Fraction(24), video.DELIVERY["mp4"])
        with Endpoint() as endpoint:
            options = "--base", folder / "base", "--size", 16, 16, "--endpoint", endpoint.url, "--captioner", "eye"
            result, peak = curate(path, "--out", folder / path.stem, *options)
        made = f"{result['videos'][0]['examples']} examples in {time.monotonic() - started:.0f} s"
        print(f"{minutes} minutes: {peak:.0f} MB; {made}", flush=True)


def main() -> None:
    for measure in (clustering, memory):
        if measure.__name__ in sys.argv or len(sys.argv) == 1:
            with TemporaryDirectory() as folder:
                measure(Path(folder))


if __name__ == "__main__":
    main()
