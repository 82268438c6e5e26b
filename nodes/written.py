"""Making a node run again when a file that it wrote is gone. The host would repeat its report and write nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path


class Written:
    """The files that one kind of node has written since the host started, by the name that was typed for them."""

    def __init__(self) -> None:
        self._paths: dict[str | None, set[Path]] = defaultdict(set)
        self._losses: Counter[str | None] = Counter()

    def add(self, name: str, paths: Iterable[Path]) -> None:
        """Notes files that were written under a name."""
        for path in paths:
            self._paths[name].add(path)
            self._paths[None].add(path)  # a name that is wired in is unknown when the host asks

    def losses(self, name: str | None) -> int:
        """A number for `fingerprint_inputs`, which rises each time that some of those files are found missing."""
        if missing := {path for path in self._paths[name] if not path.exists()}:
            self._paths[name] -= missing
            self._losses[name] += 1
        return self._losses[name]
