"""Running video or audio frames through a chain of FFmpeg's filters."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import cast

import av
from av.filter import Graph

Filter = tuple[str, str]  # a name and its arguments
_MAX_UNCOLLECTED_PIXELS = 4 * 10**6  # a graph holds up to about 75 bytes for each


class FilterChain[Frame: (av.VideoFrame, av.AudioFrame)]:
    """An FFmpeg filter graph for frames of the same size and format as `like`."""

    _uncollected_pixels = 0

    @classmethod
    def _free_old_graphs(cls, new_pixels: int) -> None:
        """PyAV's graphs are reference cycles, and Python's collector cannot see how large their frames are."""
        if cls._uncollected_pixels > _MAX_UNCOLLECTED_PIXELS:
            gc.collect()
            cls._uncollected_pixels = 0
        cls._uncollected_pixels += new_pixels

    def __init__(self, like: Frame, filters: Sequence[Filter]) -> None:
        self._graph = graph = Graph()
        if isinstance(like, av.VideoFrame):
            self._free_old_graphs(like.width * like.height)
            source = graph.add_buffer(width=like.width, height=like.height, format=like.format, time_base=Fraction(1))
            sink = graph.add("buffersink")
        else:
            rate = like.sample_rate
            source = graph.add_abuffer(
                sample_rate=rate, format=like.format.name, layout=like.layout.name, time_base=Fraction(1, rate)
            )
            sink = graph.add("abuffersink")
        graph.link_nodes(source, *(graph.add(name, arguments) for name, arguments in filters), sink).configure()

    def push(self, frame: Frame | None) -> Iterator[Frame]:
        """Feeds in one frame, and yields those that are then ready. None ends the input."""
        self._graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield cast(Frame, self._graph.pull())

    def run(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Filters a whole input, and yields all of the output."""
        for frame in frames:
            yield from self.push(frame)
        yield from self.push(None)
