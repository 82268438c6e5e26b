"""Progress callbacks for slow work. A host cancels the work by raising from the callback."""

from collections.abc import Callable, Iterable, Iterator

Progress = Callable[[int, int], None]  # done, total


def silent(done: int, total: int) -> None:
    """A `Progress` that shows nothing."""


def reported[Item](items: Iterable[Item], total: int, progress: Progress) -> Iterator[Item]:
    """Yields the items, and reports before each one and after the last."""
    for done, item in enumerate(items):
        progress(min(done, total), total)
        yield item
    progress(total, total)


def part_of(progress: Progress, before: int, size: int, total: int) -> Progress:
    """A `Progress` for one part of a larger job, which covers `size` of its `total` and starts at `before`."""
    return lambda done, own_total: progress(before + size * done // max(own_total, 1), total)
