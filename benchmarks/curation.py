"""Scene clustering against the truth, and curation's peak memory, on video files from the demo world. Linux only.

python -m benchmarks.curation [clustering] [memory]
"""

import json
import os
import subprocess
import sys
import time
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fw_core.media import video
from tools.scene_scores import pairwise_f1, random_scenes
from tools.stand_ins import Endpoint, save_base, write_demo_video


def curate(*arguments: object) -> tuple[Any, float]:
    """Runs `filmweaver curate`, and gives its result and its peak memory in MB."""
    command = [sys.executable, "-m", "fw_core", "curate", "--json", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        result = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
        return result, usage.ru_maxrss / 1000


def clustering(folder: Path) -> None:
    """Prints how well the cuts and scenes of three videos are found."""
    truths = {folder / f"{seed}.mp4": random_scenes(12, seed) for seed in (101, 102, 103)}
    for path, truth in truths.items():
        write_demo_video(path, truth, int(path.stem), size=128)
    result, _ = curate(*truths, "--out", folder / "scenes", "--until", "cluster")
    for truth, found in zip(truths.values(), result["videos"], strict=True):
        ends = list(accumulate(length for shots in truth for length in shots))
        cuts = set(ends[:-1])
        made = set(found["cuts"])
        tally = f"{len(cuts & made)} of {len(cuts)} cuts found and {len(made - cuts)} invented"
        print(f"F1 {pairwise_f1(truth, found['scenes']):.2f}; {tally}")


def memory(folder: Path) -> None:
    """Prints the peak memory of all six stages, on 6 minutes of video and on 60.

    It uses real CLIP, a tiny base and a loopback endpoint. Each video repeats one minute.
    """
    save_base(folder / "base")
    write_demo_video(folder / "minute.mp4", [[180] * 4] * 2, seed=1)
    for minutes in (6, 60):
        path = folder / f"{minutes}.mp4"
        started = time.monotonic()
        video.join(path, [folder / "minute.mp4"] * minutes, Fraction(24), video.DELIVERY["mp4"])
        with Endpoint() as endpoint:
            options = "--base", folder / "base", "--size", 16, 16, "--endpoint", endpoint.url, "--captioner", "eye"
            result, peak = curate(path, "--out", folder / path.stem, *options)
        made = f"{result['videos'][0]['examples']} examples in {time.monotonic() - started:.0f} s"
        print(f"{minutes} minutes: {peak:.0f} MB; {made}", flush=True)


def main() -> None:
    """Runs the measures that are named, or both."""
    for measure in (clustering, memory):
        if measure.__name__ in sys.argv or len(sys.argv) == 1:
            with TemporaryDirectory() as folder:
                measure(Path(folder))


if __name__ == "__main__":
    main()
