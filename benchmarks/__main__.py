"""Runs the speed benchmarks, each in a process of its own, and prints the table of docs/performance.md.

python -m benchmarks [NAME...]
"""

import os
import platform
import subprocess
import sys
from argparse import ArgumentParser

import torch

from benchmarks.speed.rows import HEADER
from tools.paths import PACK

_AS_THE_HOST_SETS_IT = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
_NAMES = (
    "transformer card skipping public drafts servers retakes restart joining importing long_films scaling limits"
).split()
# The host reads its flags once, so `card` takes a process for each of its parts, with these environment variables.
_CARD_PARTS = {"checks": {}, "static": _AS_THE_HOST_SETS_IT, "dynamic": _AS_THE_HOST_SETS_IT}


def _run(name: str) -> list[int]:
    """Runs one benchmark, and gives the exit status of each of its processes."""
    command = [sys.executable, "-m", f"benchmarks.speed.{name}"]
    if name != "card":
        return [subprocess.call(command, cwd=PACK)]
    return [subprocess.call([*command, part], cwd=PACK, env=os.environ | extra) for part, extra in _CARD_PARTS.items()]


def main() -> int:
    """Runs the benchmarks that are named, or all, and gives the worst exit status."""
    parser = ArgumentParser(prog="python -m benchmarks", description="Time each path beside its peer.")
    parser.add_argument("names", nargs="*", default=_NAMES, help=f"some of: {', '.join(_NAMES)}")
    names = parser.parse_args().names
    if unknown := set(names) - set(_NAMES):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(
        f"{platform.machine()}, {torch.get_num_threads()} threads, {card}, torch {torch.__version__}\n\n{HEADER}",
        flush=True,
    )
    statuses = [status for name in names for status in _run(name)]
    return max(map(abs, statuses))


if __name__ == "__main__":
    sys.exit(main())
