"""One message for whatever stops a model from being fetched or opened."""

from collections.abc import Iterator
from contextlib import contextmanager

from fw_core.errors import FilmWeaverError

# Each release of the hub's client lets another HTTP library's errors through, and they share no base class.
_CLIENTS = ("huggingface_hub", "hf_xet", "httpx", "httpcore")


@contextmanager
def fetching(problem: str, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not (isinstance(error, OSError | ValueError) or type(error).__module__.startswith(_CLIENTS)):
            raise
        raise FilmWeaverError(f"{problem} ({type(error).__name__}). {advice}") from error
