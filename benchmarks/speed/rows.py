"""What every speed benchmark prints, and its clock."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

import torch

HEADER = "| Work | Ours | Peer | Ratio |\n| --- | --- | --- | --- |"


def now() -> float:
    """The clock in seconds, read once any GPU has caught up."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return perf_counter()


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median time that `work` takes, over so many runs."""

    def once() -> float:
        start = now()
        work()
        return now() - start

    return median(once() for _ in range(runs))


def compare(work: str, ours: float, peer: float, unit: str = "s") -> None:
    """Prints a row with our cost beside the peer's. The ratio is the peer's over ours."""
    print(f"| {work} | {ours:.3g} {unit} | {peer:.3g} {unit} | {peer / ours:.2f}x |", flush=True)


def state(work: str, ours: str) -> None:
    """Prints a row for a figure that has no peer."""
    print(f"| {work} | {ours} | | |", flush=True)
