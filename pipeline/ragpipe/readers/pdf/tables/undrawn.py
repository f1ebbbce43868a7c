"""Cells that look merged because a line of the grid is not drawn between them, or not seen on their colour."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from ragpipe.readers.geometry import around
from ragpipe.readers.pdf.lines import Line, as_one
from ragpipe.readers.pdf.paint import Paint
from ragpipe.readers.pdf.ruling import Grid
from ragpipe.readers.pdf.tables.table import Area, Level
from ragpipe.readers.tables.kinds import shape_of


def with_undrawn_lines(areas: Sequence[Area], grid: Grid, paint: Paint) -> list[Area]:
    """Part each area along the lines of the grid that its text or its colours keep to."""
    done: list[Area] = []
    # From the bottom, since a header's columns are those of the row under it.
    starts: dict[float, set[float]] = {}
    for whole in sorted(areas, key=lambda area: -area.box.bottom):
        for area in _rows(whole, grid.ys, paint):
            parts = _columns(area, sorted(starts.get(area.box.bottom, ())), grid.xs)
            for part in parts:
                starts.setdefault(part.box.top, set()).add(part.box.left)
            done += parts
    return sorted(done, key=lambda area: (area.box.top, area.box.left))


def _rows(area: Area, ys: Sequence[float], paint: Paint) -> list[Area]:
    """From the bottom. Texts on different colours are of different cells."""
    box = area.box
    if len(area.lines) < 2 or not paint.fills or any(line.direction for line in area.lines):
        return [area]
    cuts, inner = [box.top], [y for y in ys if box.top < y < box.bottom]
    for upper, lower in pairwise([around(line.box for line in level) for level in area.levels] if inner else ()):
        between = [y for y in inner if upper.middle[1] < y < lower.middle[1]]
        if len(between) == 1 and paint.behind(upper) != paint.behind(lower):
            cuts += between
    parts = [Area(box._replace(top=top, bottom=bottom), []) for top, bottom in pairwise([*cuts, box.bottom])]
    for line in area.lines:
        parts[bisect_right(cuts[1:], line.box.middle[1])].lines.append(line)
    return parts[::-1]


def _columns(area: Area, below: Sequence[float], xs: Sequence[float]) -> list[Area]:
    """The lowest levels may have one text for each column, and those above them name all of the columns."""
    box = area.box
    if sum(len(line.parts) or 1 for line in area.lines) < 2 or any(line.direction for line in area.lines):
        return [area]
    for lines in (below, xs):
        edges = [box.left, *(x for x in lines if box.left < x < box.right), box.right]
        levels = area.levels if len(edges) > 2 else []
        rows: list[list[Line]] = []
        while levels and (row := _one_in_each(levels[-1], edges, is_tier=bool(rows))):
            rows.insert(0, row)
            levels = levels[:-1]
        if rows:
            above = [line for level in levels for line in level]
            top = (levels[-1][0].box.middle[1] + rows[0][0].box.middle[1]) / 2 if above else box.top
            parts = [
                Area(box._replace(left=left, top=top, right=right), list(column))
                for (left, right), column in zip(pairwise(edges), zip(*rows, strict=True), strict=True)
            ]
            return [replace(area, box=box._replace(bottom=top), lines=above), *parts] if above else parts
    return [area]


def _one_in_each(level: Level, edges: Sequence[float], *, is_tier: bool) -> list[Line]:
    """A text for each column, if they are alike or each is centred. Spread letters and a form's blanks are neither."""
    pieces = [piece for line in level for piece in line.parts or [line]]
    if len(pieces) < len(edges) - 1:
        return []
    groups = [
        [piece for piece in pieces if left - 1 < piece.box.left and piece.box.right < right + 1]
        for left, right in pairwise(edges)
    ]
    if not all(groups) or sum(map(len, groups)) != len(pieces):
        return []
    row = [as_one(group, " " * any(len(piece.text) > 1 for piece in group)) for group in groups]
    is_alike = len({shape_of(line.text) or line.text for line in row}) == 1
    is_centred = all(
        abs(line.box.middle[0] - (a + b) / 2) < line.size / 3 for line, (a, b) in zip(row, pairwise(edges), strict=True)
    )
    are_words = all(len(group) == 1 and len(group[0].text) > 1 for group in groups)
    return row if is_alike or (is_centred and (are_words or is_tier)) else []
