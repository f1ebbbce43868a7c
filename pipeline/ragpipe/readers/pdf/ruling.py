"""The grids that a page's ruling lines form."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

from ragpipe.readers.geometry import Box, merged

SNAP = 3.0
"""Lines that are closer than this many points are one: a double line, or a corner that does not quite close."""
_SHORTEST = 5.0
_MOST_SQUARES = 40_000


class Rule(NamedTuple):
    """A line at `at` on one axis, from `start` to `end` on the other."""

    at: float
    start: float
    end: float


class Span(NamedTuple):
    """A cell, in the rows and columns of its grid."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass(slots=True)
class Grid:
    xs: list[float]
    ys: list[float]
    spans: dict[tuple[int, int], Span]
    """The cell that covers each row and column."""
    ragged: int
    """The number of cells that lack a part of their border, as the spaces in a chart or a diagram do."""

    @property
    def box(self) -> Box:
        return Box(self.xs[0], self.ys[0], self.xs[-1], self.ys[-1])

    def box_of(self, span: Span) -> Box:
        return Box(self.xs[span.left], self.ys[span.top], self.xs[span.right], self.ys[span.bottom])

    def at(self, x: float, y: float) -> Span | None:
        return self.spans.get((bisect_right(self.ys, y) - 1, bisect_right(self.xs, x) - 1))


def rules_of(boxes: Sequence[Box]) -> tuple[list[Rule], list[Rule]]:
    """The horizontal and the vertical lines, with their dashes and pieces joined."""
    across = [
        Rule((top + bottom) / 2, left, right)
        for left, top, right, bottom in boxes
        if bottom - top <= max(right - left, 1.5)
    ]
    down = [
        Rule((left + right) / 2, top, bottom)
        for left, top, right, bottom in boxes
        if right - left <= max(bottom - top, 1.5)
    ]
    return list(_joined(across)), list(_joined(down))


def _joined(pieces: list[Rule]) -> Iterator[Rule]:
    for group in _clusters(sorted(pieces), 0.7):
        at = group[len(group) // 2].at
        stretches = merged(((piece.start, piece.end) for piece in group), SNAP)
        yield from (Rule(at, start, end) for start, end in stretches if end - start > _SHORTEST)


def _clusters(rules: Sequence[Rule], reach: float) -> list[list[Rule]]:
    groups: list[list[Rule]] = []
    for rule in rules:
        if groups and rule.at - groups[-1][0].at <= reach:
            groups[-1].append(rule)
        else:
            groups.append([rule])
    return groups


def grids_of(across: Sequence[Rule], down: Sequence[Rule]) -> list[Grid]:
    """A grid for each set of lines that touch. The smallest comes first, since it may stand inside another."""
    across = sorted([*across, *_missing_ends(across, down)])
    grids = [grid for lines in _connected(across, down) if (grid := _grid(*lines))]
    return sorted(grids, key=lambda grid: grid.box.width * grid.box.height)


def _missing_ends(across: Sequence[Rule], down: Sequence[Rule]) -> Iterator[Rule]:
    """A page in the middle of a table may have only the lines between its columns."""
    alike: dict[tuple[int, int], list[float]] = {}
    for rule in down:
        alike.setdefault((round(rule.start), round(rule.end)), []).append(rule.at)
    for (top, bottom), xs in alike.items():
        level = (rule for rule in across if top - SNAP < rule.at < bottom + SNAP)
        if len(xs) > 2 and bottom - top > 30 and not any(rule.start < xs[-1] and rule.end > xs[0] for rule in level):
            yield from (Rule(y, xs[0], xs[-1]) for y in (top, bottom))


def _connected(across: Sequence[Rule], down: Sequence[Rule]) -> Iterable[tuple[list[Rule], list[Rule]]]:
    leader = list(range(len(across) + len(down)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = index = leader[leader[index]]
        return index

    heights = [rule.at for rule in across]
    for number, rule in enumerate(down, len(across)):
        for index in range(bisect_left(heights, rule.start - SNAP), bisect_right(heights, rule.end + SNAP)):
            if across[index].start - SNAP <= rule.at <= across[index].end + SNAP:
                leader[find(index)] = find(number)
    sets: dict[int, tuple[list[Rule], list[Rule]]] = {}
    for number, rule in enumerate((*across, *down)):
        sets.setdefault(find(number), ([], []))[number >= len(across)].append(rule)
    return (lines for lines in sets.values() if lines[0] and len(lines[0]) + len(lines[1]) > 2 and lines[1])


def _anchored(rules: list[Rule], crossing: list[Rule]) -> list[Rule]:
    """Without the lines that touch only one other, such as an underline or the tick of an axis."""
    limits = min(rule.at for rule in rules), max(rule.at for rule in rules)
    ends = min(rule.start for rule in rules), max(rule.end for rule in rules)

    places = [other.at for other in crossing]

    def touches(rule: Rule) -> int:
        near = crossing[bisect_left(places, rule.start - SNAP) : bisect_right(places, rule.end + SNAP)]
        count = sum(other.start - SNAP <= rule.at <= other.end + SNAP for other in near)
        return count + (rule.start < ends[0] + SNAP) + (rule.end > ends[1] - SNAP)

    return [rule for rule in rules if rule.at in limits or rule.end - rule.start > 100 or touches(rule) > 1]


def _walls(rules: list[Rule], crossing: list[Rule]) -> tuple[list[float], list[list[Rule]]]:
    """The positions of the lines on one axis, and the lines at each. A table may leave its outer sides open."""
    groups = _clusters(rules, SNAP)
    low, high = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    if low < groups[0][0].at - 2 * SNAP:
        groups.insert(0, [Rule(low, 0, 0)])
    if high > groups[-1][-1].at + 2 * SNAP:
        groups.append([Rule(high, 0, 0)])
    return [group[len(group) // 2].at for group in groups], groups


def _drawn(groups: list[list[Rule]], edges: list[float]) -> list[list[bool]]:
    """For each line of the grid, whether it is drawn between each two of `edges`. The outer ones always count."""
    middles = [(a + b) / 2 for a, b in pairwise(edges)]
    walls = [[number in (0, len(groups) - 1)] * len(middles) for number in range(len(groups))]
    for wall, group in zip(walls, groups, strict=True):
        for rule in group:
            first, last = bisect_left(middles, rule.start), bisect_right(middles, rule.end)
            wall[first:last] = [True] * (last - first)
    return walls


def _grid(across: list[Rule], down: list[Rule]) -> Grid | None:
    if len(across) * len(down) > 25 * _MOST_SQUARES:
        return None
    across, down = _anchored(across, down), _anchored(down, across)
    (ys, at_y), (xs, at_x) = _walls(across, down), _walls(down, across)
    if len(xs) < 3 or len(ys) < 2 or len(xs) * len(ys) > _MOST_SQUARES:
        return None
    top_line = merged(((rule.start, rule.end) for rule in at_y[0]), 4 * SNAP)
    if len(top_line) > 1:
        # These are boxes that touch a table from above, or a diagram's boxes, which a connecting line has joined.
        whole = [rule.at for rule in across if rule.end - rule.start > 0.9 * (xs[-1] - xs[0])]
        if len(whole) < 2 or whole[0] <= across[0].at:
            return None
        below = [rule._replace(start=max(rule.start, whole[0])) for rule in down if rule.end > whole[0] + SNAP]
        return _grid([rule for rule in across if rule.at >= whole[0]], below) if below else None
    above, beside = _drawn(at_y, xs), _drawn(at_x, ys)
    spans: dict[tuple[int, int], Span] = {}
    ragged = 0
    for top, left in product(range(len(ys) - 1), range(len(xs) - 1)):
        if (top, left) in spans:
            continue
        right, bottom = left + 1, top + 1
        while not beside[right][top] and (top, right) not in spans:
            right += 1
        # Where its right side opens, a wider cell starts.
        while not any(above[bottom][left:right]) and beside[right][bottom] >= beside[right][top]:
            if any(beside[x][bottom] for x in range(left + 1, right)):
                break
            bottom += 1
        sides = above[top][left:right], above[bottom][left:right], beside[left][top:bottom], beside[right][top:bottom]
        ragged += not all(map(all, sides))
        spans |= dict.fromkeys(product(range(top, bottom), range(left, right)), Span(top, left, bottom, right))
    return Grid(xs, ys, spans, ragged)
