"""Encoded prompts, made in runs. On a small card, each visit to the text encoder moves the video model out."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from typing import Generic, TypeVar

Encoded = TypeVar("Encoded")
AHEAD = 14  # an encoded prompt takes up to 30 MB


class Prompts(Generic[Encoded]):
    def __init__(self, encode: Callable[[str], Encoded]) -> None:
        self._encode = lru_cache(maxsize=AHEAD + 2)(encode)  # with the current prompt and a negative one

    def __call__(self, prompt: str, upcoming: Iterable[str] = ()) -> Encoded:
        """If the encoder has to be run for `prompt`, it also takes the first of those `upcoming`."""
        misses = self._encode.cache_info().misses
        encoded = self._encode(prompt)
        if self._encode.cache_info().misses > misses:
            for later in islice(upcoming, AHEAD):
                self._encode(later)
        return encoded
