"""One message for whatever stops a model from being fetched or opened."""

from collections.abc import Iterator
from contextlib import contextmanager

from fw_core.errors import FilmWeaverError

# Each release of the hub's client lets another HTTP library's errors through, and they share no base class.
_HTTP_CLIENTS = ("huggingface_hub", "hf_xet", "httpx", "httpcore")


@contextmanager
def fetching(problem: str, advice: str) -> Iterator[None]:
    """Turns a download's or a loader's failure in the block into a `FilmWeaverError` with this text."""
    try:
        yield
    except Exception as error:
        is_expected = isinstance(error, OSError | ValueError) or type(error).__module__.startswith(_HTTP_CLIENTS)
        if not is_expected:
            raise
        raise FilmWeaverError(f"{problem} ({type(error).__name__}). {advice}") from error
