"""The header of a table without lines between its columns: which text it is, and which columns each name covers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from ragpipe.readers.geometry import Box, around
from ragpipe.readers.pdf.lines import Line
from ragpipe.readers.pdf.paint import Paint
from ragpipe.readers.pdf.ruling import Rule
from ragpipe.readers.pdf.tables.columns import column_of, touched
from ragpipe.readers.pdf.tables.found import FAR
from ragpipe.readers.pdf.tables.table import Extent, Level
from ragpipe.readers.pdf.tables.values import is_amount, is_unit

CAPTION = re.compile(
    r"\W?(?:図表?|表|Table|Fig\w*\.?) ?\d|\W?(?:単位|金額単位|出[典所]|in (?:thousands|millions))|.*。$", re.I
)
_DEEPEST = 10
# In ems.
_GAP, _GAP_TO_BODY, _LINE_GAP, _CELL_LINE_GAP = 1.7, 3.2, 0.75, 0.6
_PADDING = 5
"""In points, between a figure and the end of its cell."""

Span = tuple[int, int]


@dataclass(slots=True, eq=False)
class Head:
    """A header's cell, over the columns from `first` to `last`."""

    first: int
    last: int
    lines: list[Line]

    @property
    def box(self) -> Box:
        return around(line.box for line in self.lines)

    def shares_a_column(self, other: "Head") -> bool:
        return self.first <= other.last and other.first <= self.last


def header_in(above: Sequence[Level], body: Box, columns: Sequence[Extent], paint: Paint) -> list[Level]:
    """The levels of the header, from the lowest. `above` are those over the body, from the nearest."""
    header: list[Level] = []
    top = body.top
    for level in above[:_DEEPEST]:
        box, size = around(line.box for line in level), level[0].size
        if top - box.bottom > (_GAP if header else _GAP_TO_BODY) * size or not _may_name(level, columns):
            break
        framed = _has_rule(paint, box.top - 4 * size, box.top + size / 4, body)
        fill = paint.behind(level[0].box)
        framed = framed or bool(fill and header and fill == paint.behind(header[-1][0].box))
        if header and _has_rule(paint, box.middle[1], top + size / 4, body):
            # That was the table's upper edge, unless each tier has a line above it.
            if len(level) < 2 or not _has_rule(paint, box.top - 1.5 * size, box.top + size / 4, body):
                break
        elif len(level) == 1 and not _is_part(level[0], header, columns, paint, framed=framed):
            break
        header.append(level)
        top = min(top, box.top)
    # A few words over many columns are a title.
    names = sum(line.box.left > columns[0][1] - line.size for level in header for line in level)
    return header if names and names * 4 >= len(columns) - 1 else []


def _may_name(level: Level, columns: Sequence[Extent]) -> bool:
    if any(CAPTION.match(line.text) for line in level[-1:]) and (len(level) < 3 or level[-1].text[-1] == "。"):
        return False
    # A title or a sentence runs from the names into the figures.
    return not any(line.box.left < sum(columns[0]) / 2 and line.box.right > columns[1][0] for line in level)


def _has_rule(paint: Paint, top: float, bottom: float, body: Box) -> bool:
    return any(rule.end - rule.start > 0.92 * body.width for rule in paint.between(top, bottom))


def _is_part(line: Line, header: Sequence[Level], columns: Sequence[Extent], paint: Paint, *, framed: bool) -> bool:
    """Whether text that stands alone is of the header, and not a title or a date above the table."""
    below = [other for level in header for other in level]
    if not below:
        return line.box.left > columns[0][1] and (len(columns) > 2 or len(touched(line.box, columns)) == 1 or framed)
    if line.size > 1.15 * max(other.size for other in below):
        return False
    if line.box.bottom > min(other.box.top for other in below) or framed:
        return True
    if line.box.left < columns[0][1]:
        return False
    under = [other for other in below if other.box.in_column_with(line.box)]
    nearest = min(under, key=lambda other: other.box.top, default=None)
    if nearest and nearest.box.top - line.box.bottom < _LINE_GAP * line.size:
        centred = abs(nearest.box.middle[0] - line.box.middle[0]) < line.size / 2
        flush = abs(nearest.box.left - line.box.left) < 1 or abs(nearest.box.right - line.box.right) < 1
        if (centred or flush) and len(touched(line.box, columns)) < 2 and not line.text.rstrip("）)").endswith("現在"):
            return True
    rule = _underline(line, paint, min(other.box.middle[1] for other in below))
    return bool(rule and rule.start > columns[0][1] - line.size and rule.end - rule.start > line.box.width + line.size)


def _underline(line: Line, paint: Paint, limit: float) -> Rule | None:
    x, y = line.box.middle
    return next((rule for rule in paint.between(y, limit) if rule.start < x < rule.end), None)


def heads_of(header: Sequence[Level], body: Sequence[Level], columns: Sequence[Extent], paint: Paint) -> list[Head]:
    """From the lowest. Lines that stand over each other in the same columns are one cell."""
    heads: list[Head] = []
    cells = _cell_extents(body, columns)
    for level in header:
        lower = [head for head in heads if head.box.top > level[0].box.middle[1]]
        for line, (first, last) in zip(level, _covered(level, lower, columns, cells, paint), strict=True):
            new = Head(first, last, [line])
            under = next((head for head in reversed(heads) if head.shares_a_column(new)), None)
            units = under and under.lines[-1] in header[0] and _is_row_of_units(header[0])
            if under and (under.first, under.last) == (first, last) and not units:
                under.lines.append(line)
            else:
                heads.append(new)
    return heads


def _is_row_of_units(level: Level) -> bool:
    return len(level) > 1 and all(is_unit(line.text) for line in level)


def _cell_extents(body: Sequence[Level], columns: Sequence[Extent]) -> list[Extent]:
    """How far each column's cells reach. Figures that are set right end with their cell, and leave its left empty."""
    stacks: list[list[Box]] = [[] for _ in columns]
    for line in (line for level in body for line in level if is_amount(line.text)):
        stacks[column_of(line, columns)].append(line.box)
    set_right = [
        bool(boxes) and sum(right - box.right < box.height for box in boxes) * 2 > len(boxes)
        for boxes, (_, right) in zip(stacks, columns, strict=True)
    ]
    edges = [columns[0][0]]
    for number, ((_, end), (start, _)) in enumerate(pairwise(columns)):
        if set_right[number] and number:
            edges.append(min(end + _PADDING, (end + start) / 2))
        elif set_right[number + 1]:
            # The first column of figures is as wide as the next.
            following = columns[number + 2 :]
            pitch = following[0][1] - columns[number + 1][1] if following else FAR
            edges.append(min(start, max(end, columns[number + 1][1] + _PADDING - pitch)))
        else:
            edges.append((end + start) / 2)
    return list(pairwise([*edges, columns[-1][1] + _PADDING]))


def _covered(
    level: Level, lower: Sequence[Head], columns: Sequence[Extent], cells: Sequence[Extent], paint: Paint
) -> list[Span]:
    """The first and the last column under each line of a level."""
    named = [line for line in level if line.box.left > sum(columns[0]) / 2]
    groups = _groups(named, lower, cells)
    spans = []
    for line in level:
        rule = _underline(line, paint, min((head.box.middle[1] for head in lower), default=line.box.top))
        alone = rule and sum(rule.start < other.box.middle[0] < rule.end for other in level) == 1
        over = [n for n, (a, b) in enumerate(columns) if rule and rule.start < (a + b) / 2 < rule.end]
        spans.append(
            (over[0], over[-1])
            if alone and over and over[0]
            else groups.get(line) or _own(line, level, columns, cells, lower)
        )
    return spans


def _groups(names: Level, lower: Sequence[Head], cells: Sequence[Extent]) -> dict[Line, Span]:
    """The names of groups are centred over their columns, and leave none between them out."""
    starts = {head.first for head in lower} - {n for head in lower for n in range(head.first + 1, head.last + 1)}
    reach = list(cells)
    for head in lower:
        # Where a cell ends is only guessed, but a name that is centred in it shows its middle.
        if head.first == head.last:
            half = (cells[head.first][1] - cells[head.first][0]) / 2
            reach[head.first] = head.box.middle[0] - half, head.box.middle[0] + half
    for places, start in product((reach, cells), sorted(starts - {0})[:3]):
        spans: dict[Line, Span] = {}
        for name in names:
            ends = (end for end in range(start, len(cells)) if end + 1 in starts or end + 1 == len(cells))
            off = {end: abs((places[start][0] + places[end][1]) / 2 - name.box.middle[0]) for end in ends}
            end = min(off, key=off.__getitem__, default=None)
            if end is None or off[end] > 1.3 * name.size or _is_stacked(name, lower):
                break
            spans[name], start = (start, end), end + 1
        else:
            if len(names) > 1 or start == len(cells):
                return spans
    return {}


def _is_stacked(line: Line, lower: Sequence[Head]) -> bool:
    """Whether it is one more line of the cell below it."""
    x = line.box.middle[0]
    near = (head.box for head in lower if head.box.top - line.box.bottom < _CELL_LINE_GAP * line.size)
    return any(abs(box.middle[0] - x) < line.size / 2 for box in near)


def _own(line: Line, level: Level, columns: Sequence[Extent], cells: Sequence[Extent], lower: Sequence[Head]) -> Span:
    """The columns that a name reaches into, or else the one whose cell it stands in."""
    x = line.box.middle[0]
    reach = list(columns)
    for head in (head for head in lower if head.first == head.last):
        reach[head.first] = min(reach[head.first][0], head.box.left), max(reach[head.first][1], head.box.right)
    hit = touched(line.box, reach, min(line.size / 3, line.box.width / 3))
    # A long name may reach under the header of the first figures.
    is_free = not any(1 in touched(other.box, reach) for other in level if other is not line)
    hit = hit[1:] if hit[:1] == [0] and line.box.left > sum(reach[0]) / 2 and (is_free or len(hit) > 1) else hit
    if hit:
        return hit[0], hit[-1]
    after = sum(right <= x for _, right in reach)
    beside = [n for n in (after - 1, after) if 0 <= n < len(reach) and (n or x < reach[0][0] or not is_free)]
    others = [other for other in level if other is not line]
    free = [n for n in beside if not any(n in touched(other.box, reach, 3) for other in others)] or beside or [1]
    if len(free) == 2 and free[0] and all(any(head.first == n for head in lower) for n in free):
        return free[0], free[1]
    own = min(free, key=lambda n: max(cells[n][0] - x, x - cells[n][1]))
    return own, own
