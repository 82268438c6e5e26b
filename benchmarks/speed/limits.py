"""How soon input past each stated limit is refused, with 300 MB to spare. Linux only."""

from benchmarks.speed.rows import state
from tools.oversized_input import refusal_seconds


def main() -> None:
    """Prints the slowest refusal."""
    times = refusal_seconds()
    slowest = max(times, key=lambda name: times[name])
    state(f"{len(times)} inputs past a limit, all refused", f"{times[slowest]:.2f} s at worst ({slowest})")


if __name__ == "__main__":
    main()
