"""Encoding prompts in batches. On a small card, each use of the text encoder moves the video model out."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice

AHEAD = 14  # an encoded prompt takes up to 30 MB


class Prompts[Encoded]:
    """A text encoder with a cache, which it fills with the prompts that are coming up."""

    def __init__(self, encode: Callable[[str], Encoded]) -> None:
        self._encode = lru_cache(maxsize=AHEAD + 2)(encode)  # with the current prompt and a negative one

    def __call__(self, prompt: str, upcoming: Iterable[str] = ()) -> Encoded:
        """Encodes `prompt`. If the encoder has to run for it, the first `AHEAD` of `upcoming` are encoded too."""
        misses = self._encode.cache_info().misses
        encoded = self._encode(prompt)
        if self._encode.cache_info().misses > misses:
            for later in islice(upcoming, AHEAD):
                self._encode(later)
        return encoded
