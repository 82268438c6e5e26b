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
# Each one's argument and environment, for each of its runs.
_RUNS: dict[str, list[tuple[list[str], dict[str, str]]]] = {
    "transformer": [([], {})],
    "card": [(["checks"], {}), (["static"], _AS_THE_HOST_SETS_IT), (["dynamic"], _AS_THE_HOST_SETS_IT)],
    **{
        name: [([], {})]
        for name in (
            "skipping",
            "public",
            "retakes",
            "restart",
            "joining",
            "importing",
            "long_films",
            "scaling",
            "limits",
        )
    },
}


def main() -> int:
    parser = ArgumentParser(prog="python -m benchmarks", description="Time each path beside its peer.")
    parser.add_argument("names", nargs="*", default=list(_RUNS), help=f"some of: {', '.join(_RUNS)}")
    names = parser.parse_args().names
    if unknown := set(names) - _RUNS.keys():
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(
        f"{platform.machine()}, {torch.get_num_threads()} threads, {card}, torch {torch.__version__}\n\n{HEADER}",
        flush=True,
    )
    return max(
        abs(
            subprocess.call(
                [sys.executable, "-m", f"benchmarks.speed.{name}", *words], cwd=PACK, env=os.environ | extra
            )
        )
        for name in names
        for words, extra in _RUNS[name]
    )


if __name__ == "__main__":
    sys.exit(main())
