"""What every speed benchmark prints, and its clock."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

import torch

HEADER = "| Work | Ours | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- |"


def now() -> float:
    """Seconds, once any GPU has caught up."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return perf_counter()


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median."""

    def once() -> float:
        start = now()
        work()
        return now() - start

    return median(once() for _ in range(runs))


def compare(work: str, ours: float, peer: float, target: str, unit: str = "s") -> None:
    """The ratio is the peer's cost over ours."""
    print(f"| {work} | {ours:.3g} {unit} | {peer:.3g} {unit} | {peer / ours:.2f}x | {target} |", flush=True)


def state(work: str, ours: str, target: str = "") -> None:
    print(f"| {work} | {ours} | | | {target} |", flush=True)
