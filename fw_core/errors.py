"""The errors that users are meant to read."""


class FilmWeaverError(ValueError):
    """Bad input. The message says what was wrong and what to change."""


class LineError(FilmWeaverError):
    """A fault at one line, counted from 1, of the file called `name`. `path` names the keys that lead there."""

    def __init__(self, name: str, line: int, problem: str, path: str = "") -> None:
        super().__init__(f"{name}, line {line}{f', `{path:.80}`' if path else ''}: {problem}")
        self.name, self.line = name, line


class ShotError(FilmWeaverError):
    """A fault in the shot with this number, counted from 1."""

    def __init__(self, number: int, problem: object) -> None:
        super().__init__(f"Shot {number}: {problem}")
        self.number = number
