"""The columns that no line parts, from the gutters between pieces of text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from ragpipe.readers.geometry import Box
from ragpipe.readers.pdf.lines import Line, as_one
from ragpipe.readers.pdf.ruling import SNAP
from ragpipe.readers.pdf.tables.table import Area, Extent, Level
from ragpipe.readers.pdf.tables.values import cell_sized, is_value

_BARE = re.compile(r"[-−△▲]? ?[\d,.]+[%％円]?")


def touched(box: Box, columns: Sequence[Extent], slack: float = 0) -> list[int]:
    """The numbers of the columns that a box reaches into by more than `slack`."""
    return [n for n, (left, right) in enumerate(columns) if box.left + slack < right and box.right - slack > left]


def columns_of(levels: Sequence[Level], known: Sequence[Extent] = ()) -> list[Extent]:
    """The fullest levels decide, so a few pieces may run across a gutter."""
    columns = list(known)
    for level in sorted(levels, key=len, reverse=True):
        for line in level:
            hit = touched(line.box, columns)
            if not hit:
                columns = sorted([*columns, (line.box.left, line.box.right)])
            elif len(hit) == 1:
                left, right = columns[hit[0]]
                columns[hit[0]] = min(left, line.box.left), max(right, line.box.right)
    for number in range(len(columns) - 1, 0, -1):
        if len(columns) > len(known) and _are_one(levels, columns[number - 1 : number + 1]):
            columns[number - 1 : number + 1] = [(columns[number - 1][0], columns[number][1])]
    return columns


def _are_one(levels: Sequence[Level], pair: Sequence[Extent]) -> bool:
    """Whether more text runs across a gutter than stands on both sides of it, as with names that are spread out."""
    across = apart = 0
    for level in levels:
        hits = [touched(line.box, pair) for line in level]
        across += [0, 1] in hits
        apart += [0] in hits and [1] in hits
    return across >= max(1, apart)


def parted_at_gutters(level: Level, columns: Sequence[Extent]) -> Iterator[Line]:
    """The texts of neighbouring cells may stand so close that they were taken for one line."""
    for line in level:
        parts, start = line.parts, 0
        for end in range(1, len(parts)):
            before, after = (touched(as_one(side).box, columns) for side in (parts[start:end], parts[end:]))
            spread = len(parts[end - 1].text) == 1 == len(parts[end].text)
            if before and after and before[-1] < after[0] and not spread and not is_value(line.text):
                yield as_one(parts[start:end])
                start = end
        yield as_one(parts[start:]) if start else line


def edges_of(columns: Sequence[Extent], left: float, right: float) -> list[float]:
    return [left, *((a[1] + b[0]) / 2 for a, b in pairwise(columns)), right]


def column_of(line: Line, columns: Sequence[Extent]) -> int:
    """A name that runs across a gutter belongs where it starts, and a figure where it ends."""
    hit = touched(line.box, columns)
    if not hit:
        x = line.box.middle[0]
        return min(range(len(columns)), key=lambda n: max(columns[n][0] - x, x - columns[n][1]))
    return hit[-1] if is_value(line.text) else hit[0]


def with_columns_parted(areas: Sequence[Area]) -> list[Area]:
    """Part each ruled column through which gutters run from top to bottom."""
    stacks: dict[Extent, list[Area]] = {}
    for area in areas:
        stacks.setdefault((area.box.left, area.box.right), []).append(area)
    width = max(right for _, right in stacks) - min(left for left, _ in stacks)
    return [area for stack in stacks.values() for area in _parted(stack, width, {left for left, _ in stacks})]


def _parted(stack: list[Area], width: float, ruled: set[float]) -> Iterator[Area]:
    if all(len(area.lines) < 2 and not any(line.parts for line in area.lines) for area in stack) or any(
        line.direction for area in stack for line in area.lines
    ):
        yield from stack
        return
    pieces = [replace(area, lines=cell_sized(area.lines)) for area in stack]
    levels = [level for area in pieces for level in area.levels]
    wide = [level for level in levels if len(level) > 1]
    figures = sum(sum(bool(_BARE.fullmatch(line.text)) for line in level) > 1 for level in wide)
    top = min(pieces, key=lambda area: area.box.top)
    headed = (
        len(stack) > 1 and top.box.width > width / 2 and len(wide) > 2 and any(len(level) > 1 for level in top.levels)
    )
    words = headed and len(wide) > 0.8 * len(levels) and all(len(line.text) > 1 for line in wide[0])
    columns = columns_of(wide) if words or figures >= max(2, len(levels) / 3) else []
    if len(columns) < 2 or any(len(touched(line.box, columns)) > 1 for level in wide for line in level):
        yield from stack
        return
    xs = edges_of(columns, top.box.left, top.box.right)
    # The header may have a line where the rows have only a gutter.
    for number, ((_, end), (start, _)) in enumerate(pairwise(columns), 1):
        xs[number] = min((x for x in ruled if end - SNAP < x < start + SNAP), default=xs[number])
    for area in pieces:
        # The name of a group of columns stays over all of them.
        if not any(len(level) > 1 or is_value(level[0].text) for level in area.levels):
            yield area
            continue
        for number, (left, right) in enumerate(pairwise(xs)):
            lines = [line for line in area.lines if column_of(line, columns) == number]
            yield Area(area.box._replace(left=left, right=right), lines)
