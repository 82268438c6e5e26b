"""Rectangles in a picture."""

from math import ceil, floor
from typing import NamedTuple


class Box(NamedTuple):
    """Each edge is a share of the picture's width or height, from 0 to 1."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return max(self.right - self.left, 0)

    @property
    def height(self) -> float:
        return max(self.bottom - self.top, 0)

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def scaled(self, factor: float) -> "Box":
        """Shrunk about its centre, by a factor of 1 or less."""
        across, down = self.centre
        half_width, half_height = factor * self.width / 2, factor * self.height / 2
        return Box(across - half_width, down - half_height, across + half_width, down + half_height)

    def shared_area(self, other: "Box") -> float:
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Box(left, top, min(self.right, other.right), min(self.bottom, other.bottom)).area

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self.shared_area(other)
        return shared and shared / (self.area + other.area - shared)

    def share_inside(self, other: "Box") -> float:
        """How much of this box lies in the other, from 0 to 1."""
        shared = self.shared_area(other)
        return shared and shared / self.area

    def slices(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """The rows and columns that it covers in an array of this shape. They are never empty."""
        return _span(self.top, self.bottom, shape[0]), _span(self.left, self.right, shape[1])


WHOLE = Box(0.0, 0.0, 1.0, 1.0)


def _span(start: float, stop: float, size: int) -> slice:
    first = min(floor(start * size), size - 1)
    return slice(first, max(ceil(stop * size), first + 1))
