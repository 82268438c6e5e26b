"""A progress bar on standard error, shown only on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from fw_core.progress import Progress


@contextmanager
def bar(name: str, unit: str) -> Iterator[Progress]:
    """Shows a bar for as long as the block runs, and gives the `Progress` that moves it."""
    with tqdm(desc=name, unit=unit, leave=False, disable=None) as shown:

        def progress(done: int, total: int) -> None:
            shown.total = total
            shown.update(done - shown.n)

        yield progress
