"""Boxes on a page. Distances are in points, and y grows downwards."""

from collections.abc import Iterable
from typing import NamedTuple

ACROSS, DOWN, UPSIDE_DOWN, UP = range(4)
"""The ways that a line can run, as quarter turns clockwise. Vertical Japanese runs DOWN."""


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def turned(self, direction: int) -> "Box":
        """As one sees it after turning the page until lines of that direction run across. `-direction` turns back."""
        box = self
        for _ in range(direction % 4):
            box = Box(box.top, -box.right, box.bottom, -box.left)
        return box

    def grown(self, by: float) -> "Box":
        return Box(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def level_with(self, other: "Box") -> bool:
        # Without `min` and `max`, since a page asks this thousands of times.
        _, top, _, bottom = self
        _, other_top, _, other_bottom = other
        shared = (bottom if bottom < other_bottom else other_bottom) - (top if top > other_top else other_top)
        return shared > 0.45 * (bottom - top) or shared > 0.45 * (other_bottom - other_top)

    def in_column_with(self, other: "Box") -> bool:
        return self.left < other.right and other.left < self.right

    def overlaps_in_height(self, other: "Box") -> bool:
        return self.top < other.bottom and other.top < self.bottom

    def overlaps(self, other: "Box") -> bool:
        return self.top < other.bottom and other.top < self.bottom and self.in_column_with(other)

    def shared_with(self, other: "Box") -> float:
        """The area that both cover."""
        width = min(self.right, other.right) - max(self.left, other.left)
        return max(0, width) * max(0, min(self.bottom, other.bottom) - max(self.top, other.top))


def around(boxes: Iterable[Box]) -> Box:
    left, top, right, bottom = zip(*boxes, strict=True)
    return Box(min(left), min(top), max(right), max(bottom))


def merged(spans: Iterable[tuple[float, float]], reach: float) -> list[tuple[float, float]]:
    """The stretches that `spans` cover, bridging gaps of up to `reach`."""
    stretches: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if not stretches or start > stretches[-1][1] + reach:
            stretches.append((start, end))
        elif end > stretches[-1][1]:
            stretches[-1] = stretches[-1][0], end
    return stretches
