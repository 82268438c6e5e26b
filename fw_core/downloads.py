"""Fetching a model's files from the hub, with one message for whatever stops it from being fetched or opened."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fw_core.errors import FilmWeaverError

# Each release of the hub's client lets another HTTP library's errors through, and they share no base class.
_HTTP_CLIENTS = ("huggingface_hub", "hf_xet", "httpx", "httpcore")
_MAX_WAIT_SECONDS = 24 * 3600


@contextmanager
def fetching(problem: str, advice: str) -> Iterator[None]:
    """Turns a download's or a loader's failure in the block into a `FilmWeaverError` with this text."""
    from huggingface_hub import constants

    # Behind a mirror, people set this to years to mean no limit. Past 24 days it overflows in the client's sockets.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_WAIT_SECONDS)
    try:
        yield
    except Exception as error:
        is_expected = isinstance(error, OSError | ValueError) or type(error).__module__.startswith(_HTTP_CLIENTS)
        if not is_expected:
            raise
        raise FilmWeaverError(f"{problem} ({type(error).__name__}). {advice}") from error


def hub_file(repository: str, name: str) -> Path:
    """A file's path in the hub's cache, after downloading it if need be. Call it inside `fetching`."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name)
    if isinstance(cached, str):
        return Path(cached)
    # This fails in seconds, where a download retries for minutes.
    get_hf_file_metadata(hf_hub_url(repository, name), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    return Path(str(hf_hub_download(repository, name)))
