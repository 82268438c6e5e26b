"""The one error that users are meant to read."""


class FilmWeaverError(ValueError):
    """Bad input. The message says what was wrong and what to change."""
