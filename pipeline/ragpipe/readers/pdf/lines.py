"""A PDF page's glyphs as lines, in the order that they were drawn."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from ragpipe.readers.wrapping import UNSPACED

# Left, bottom, right, top.
Box = tuple[float, float, float, float]

# Distances are in ems.
_CELL_GAP = 1.2
# The gap that counts as a space, by how many of its two sides are Japanese, which is spread out to fill a line.
_SPACE = (0.14, 0.45, _CELL_GAP)
_READING = re.compile(r"[ぁ-ゖァ-ヺー・\s]+")
_KANJI = re.compile("[\u2e80-\u2fdf々㐀-鿿]")


@dataclass(frozen=True, slots=True)
class Span:
    """A box as its reader meets it: `start` to `end` along the line, `top` to `bottom` across the lines."""

    start: float
    end: float
    top: float
    bottom: float

    @classmethod
    def of(cls, box: Box, direction: str) -> "Span":
        left, bottom, right, top = box
        if direction == "down":
            return cls(-top, -bottom, -right, -left)
        if direction == "up":
            return cls(bottom, top, left, right)
        return cls(left, right, -top, -bottom)

    def level_with(self, other: "Span") -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared > 0.45 * min(self.bottom - self.top, other.bottom - other.top)

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


class Line:
    """A run of glyphs. Its direction is "right", "down" or "up", and "" while it has only one."""

    def __init__(self, text: str, box: Box) -> None:
        self.direction = ""
        self._glyphs = [(text, box)]

    def take(self, other: "Line") -> bool:
        """Append `other` if it carries on where this line stops."""
        (before, last), (after, first) = self._glyphs[-1], other._glyphs[0]
        size = max(_size(last), _size(first))
        known = {self.direction, other.direction} - {""}
        if len(known) > 1:
            return False
        # Two glyphs one above the other are more often two lines than a vertical one, unless they touch.
        stacked = not known and abs(first[0] - last[0]) < size / 20 < abs(first[3] - last[3])
        for direction in known or (("down", "up") if stacked else ("right", "down", "up")):
            here, there = Span.of(last, direction), Span.of(first, direction)
            gap = (there.start - here.end) / size
            reach = _CELL_GAP if known or direction == "right" else _SPACE[0]
            if here.level_with(there) and there.start > here.start - size / 4 and gap < reach:
                if gap > _SPACE[bool(UNSPACED.match(before)) + bool(UNSPACED.match(after))]:
                    after = " " + after
                self.direction = direction
                self._glyphs += [(after, first), *other._glyphs[1:]]
                for cached in ("text", "size", "box"):
                    self.__dict__.pop(cached, None)
                return True
        return False

    @cached_property
    def text(self) -> str:
        return " ".join("".join(text for text, _ in self._glyphs).split())

    @cached_property
    def size(self) -> float:
        return median(_size(box) for _, box in self._glyphs)

    @cached_property
    def box(self) -> Box:
        left, bottom, right, top = zip(*(box for text, box in self._glyphs if text.strip()), strict=True)
        return min(left), min(bottom), max(right), max(top)

    def span(self, direction: str = "") -> Span:
        return Span.of(self.box, direction or self.direction)


def _size(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1], 0.01)


def lines_of(glyphs: Iterable[tuple[str, Box]]) -> list[Line]:
    # Bold is often faked by drawing the same glyphs again, a hair aside.
    drawn: dict[tuple[str, int, int], Box] = {}
    single = []
    for text, box in glyphs:
        x, y = round(box[0]), round(box[1])
        near = (drawn.get((text, x + dx, y + dy)) for dx in (-1, 0, 1) for dy in (-1, 0, 1))
        slip = (box[2] - box[0]) / 8
        if not any(other and abs(other[0] - box[0]) < slip > abs(other[1] - box[1]) for other in near):
            drawn[text, x, y] = box
            single.append(Line(text, box))
    pieces = [line for line in _chained(single) if line.text]
    # Ruby is drawn in the middle of its line, which it leaves in pieces.
    return _chained(line for line in pieces if not _is_ruby(line, pieces))


def _chained(pieces: Iterable[Line]) -> list[Line]:
    lines: list[Line] = []
    for piece in pieces:
        if not lines or not lines[-1].take(piece):
            lines.append(piece)
    return lines


def _is_ruby(line: Line, page: list[Line]) -> bool:
    if not _READING.fullmatch(line.text):
        return False
    for base in page:
        if base.size > 1.6 * line.size:
            direction = base.direction or line.direction
            small, large = line.span(direction), base.span(direction)
            if small.overlaps(large) and abs(large.top - small.bottom) < 0.35 * base.size and _KANJI.search(base.text):
                return True
    return False
