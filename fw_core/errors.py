"""The errors that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class FilmWeaverError(ValueError):
    """Bad input. The message says what was wrong and what to change."""


class LineError(FilmWeaverError):
    """A mistake at one line, counted from 1, of the file called `name`. `path` names the keys that lead there."""

    def __init__(self, name: str, line: int, problem: str, path: str = "") -> None:
        keys = f", `{path:.80}`" if path else ""
        super().__init__(f"{name}, line {line}{keys}: {problem}")
        self.name = name
        self.line = line


class ShotError(FilmWeaverError):
    """A mistake in the shot with this number, counted from 1."""

    def __init__(self, number: int, problem: object) -> None:
        super().__init__(f"Shot {number}: {problem}")
        self.number = number


@contextmanager
def in_shot(number: int) -> Iterator[None]:
    """Puts the shot's number on any error in the block."""
    try:
        yield
    except FilmWeaverError as error:
        raise ShotError(number, error) from error
