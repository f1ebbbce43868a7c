"""The cells that a person sees on a sheet. On grid paper (方眼紙) borders make them, whether or not they are merged."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from ragpipe.readers.geometry import merged
from ragpipe.readers.tables.grid import Cell, Row, rows_of
from ragpipe.readers.tables.kinds import CODE, MARK, is_amount, is_unit, kind_of, shape_of

LEFT, RIGHT, TOP, BOTTOM = 1, 2, 4, 8
_ALL = LEFT | RIGHT | TOP | BOTTOM
_TALLEST = 200


class Frame(NamedTuple):
    """The rows and columns that a set of joined lines takes up."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def rows(self) -> range:
        return range(self.top, self.bottom)

    def shares_rows(self, other: "Frame") -> bool:
        return self.top < other.bottom and other.top < self.bottom


class Walls:
    """The lines that are drawn, whichever of the two cells beside a line has it."""

    def __init__(self, borders: Mapping[int, Mapping[int, int]]) -> None:
        self._borders = borders
        self._upright: dict[int, list[int]] = {}
        self._level: dict[int, set[int]] = {}
        for row, sides in sorted(borders.items()):
            lefts = {column for column, drawn in sides.items() if drawn & LEFT}
            self._upright[row] = sorted(lefts | {column + 1 for column, drawn in sides.items() if drawn & RIGHT})
            for line, side in ((row, TOP), (row + 1, BOTTOM)):
                self._level.setdefault(line, set()).update([at for at, drawn in sides.items() if drawn & side])
        self._first_level: dict[int, int] = {}
        for line in sorted(self._level, reverse=True):
            self._first_level |= dict.fromkeys(self._level[line], line)

    def surround(self, cell: Cell) -> bool:
        return self._borders.get(cell.top, {}).get(cell.left) == _ALL

    def columns(self, row: int) -> list[int]:
        """Those that have a line on their left."""
        return self._upright.get(row, [])

    def above(self, row: int, column: int) -> bool:
        return column in self._level.get(row, ())

    def across(self, row: int) -> bool:
        """Whether any line runs along the top of the row."""
        return bool(self._level.get(row))

    def roof(self, cell: Cell) -> bool:
        """The space between two boxes has lines on both sides too, but none anywhere above."""
        return self._first_level.get(cell.left, cell.top + 1) <= cell.top

    def frames(self) -> list[Frame]:
        """A frame goes on downwards as long as one of its upright lines does."""
        done: list[Frame] = []
        growing: list[Frame] = []
        for line, columns in sorted(self._level.items()):
            spans = [(frame.left, frame.right) for frame in growing]
            if columns and not (spans and spans[0][0] <= min(columns) and max(columns) < spans[0][1]):
                spans += ((column, column + 1) for column in columns)
            above, growing, upright = growing, [], self.columns(line)
            for left, right in merged(spans, 0.5):
                top = min((frame.top for frame in above if left <= frame.left < right), default=line)
                goes_on = bisect_left(upright, left) < bisect_right(upright, right)
                (growing if goes_on else done).append(Frame(top, int(left), line, int(right)))
        return [frame for frame in done if frame.rows]


def boxed_rows(cells: list[Cell], borders: Mapping[int, Mapping[int, int]], walls: Walls | None = None) -> list[Row]:
    """Grow each cell to the box around it. `borders` has the sides that are drawn, by row and column."""
    rows = rows_of(cells)
    if not borders:
        return rows
    walls = walls or Walls(borders)
    starts = {(cell.top, cell.left) for cell in cells}
    for row in rows:
        _widen(row, walls, starts)
    _join_wrapped(rows, walls)
    _deepen(rows_of(cells), walls)
    return rows_of(cells)


def _is_value(cell: Cell) -> bool:
    return is_amount(kind_of(cell.text))


def _widen(row: Row, walls: Walls, starts: set[tuple[int, int]]) -> None:
    lines = walls.columns(row.number)
    for index, cell in enumerate(row.cells):
        if cell.top != row.number:
            continue
        cell.framed = bool(lines)
        before, after = bisect_right(lines, cell.left), bisect_left(lines, cell.right)
        cell.boxed = walls.surround(cell) or (before > 0 and after < len(lines) and walls.roof(cell))
        if not cell.boxed or walls.surround(cell):
            continue
        left = max(lines[before - 1], row.cells[index - 1].right if index else 0)
        right = min([lines[after], *(other.left for other in row.cells[index + 1 : index + 2])])
        lower = range(cell.top + 1, min(cell.bottom, cell.top + _TALLEST))
        right = next((at for at in range(cell.right, right) if any((number, at) in starts for number in lower)), right)
        # In a box with a corner cut out, text that goes on downwards keeps to its own column.
        goes_on = (cell.bottom, cell.left) in starts and not walls.above(cell.bottom, cell.left)
        if goes_on and any(
            walls.above(at, right - 1) > walls.above(at, cell.left) for at in (cell.bottom, cell.bottom + 1)
        ):
            right = cell.right
        # A larger cell may have grown around this one, which then keeps its size.
        left, right = min(left, cell.left), max(right, cell.right)
        # The room before a name is its indent.
        cell.indent += cell.left - left
        cell.left, cell.right = left, right


def _join_wrapped(rows: list[Row], walls: Walls) -> None:
    """Text goes on in the next row of its box, where no line parts the rows and the first column says nothing new."""
    open_cells: dict[int, Cell] = {}
    for above, row in pairwise(rows):
        open_cells |= {cell.left: cell for cell in above.cells if cell.text}
        lines = walls.columns(row.number)
        goes_on = len(lines) > 2 and row.number == above.number + 1 and row.cells[0].left >= lines[1]
        goes_on = goes_on and all(cell.boxed for cell in row.cells) and not walls.across(row.number)
        pairs = [(open_cells[cell.left], cell) for cell in row.own if cell.left in open_cells] if goes_on else []
        if not goes_on or any(_are_two_values(*pair) for pair in pairs):
            open_cells = {}
            continue
        for earlier, cell in pairs:
            earlier.text = earlier.value = f"{earlier.text}\n{cell.text}"
            earlier.bottom, cell.text = cell.bottom, ""


def _are_two_values(upper: Cell, lower: Cell) -> bool:
    if kind_of(lower.text) == CODE and shape_of(lower.text) == shape_of(upper.text) != "":
        return True
    return any(_is_value(cell) or is_unit(cell.text) or kind_of(cell.text) == MARK for cell in (upper, lower))


def _deepen(rows: list[Row], walls: Walls) -> None:
    """Text that is alone in a tall box belongs to each of the rows beside it."""
    by_number = {row.number: row for row in rows}
    columns: dict[int, list[Cell]] = {}
    for row in rows:
        for cell in row.own:
            if cell.boxed and not (walls.above(cell.top, cell.left) and walls.above(cell.bottom, cell.left)):
                columns.setdefault(cell.left, []).append(cell)
    for cells in columns.values():
        done = 0
        for first in cells:
            if first.top < done:
                continue
            box = _box(first, walls)
            if not (walls.above(box.start, first.left) and walls.above(box.stop, first.left)):
                done = box.stop
                continue
            beside = [by_number[number] for number in box if number in by_number]
            # A total's name may take in the foot of the box.
            wider = (
                c.top
                for row in beside
                for c in row.own
                if c.top > first.top and c.left <= first.left < first.right < c.right
            )
            box = range(box.start, done := next(wider, box.stop))
            beside = [row for row in beside if row.number in box]
            inside = [cell for row in beside for cell in row.own if cell.text and cell.overlaps(first)]
            if not inside or inside[0] is not first or not _spans(inside, beside, walls):
                continue
            first.top, first.bottom = beside[0].number, box.stop
            if len(inside) > 1:
                first.text = first.value = "".join(cell.text for cell in inside)
                for cell in inside[1:]:
                    cell.text = ""


def _box(cell: Cell, walls: Walls) -> range:
    """The rows between the lines over and under a cell, or as far as they were looked for."""
    top, bottom = cell.top, cell.bottom
    while not walls.above(top, cell.left) and bottom - top < _TALLEST and cell.left in walls.columns(top - 1):
        top -= 1
    while not walls.above(bottom, cell.left) and bottom - cell.top < _TALLEST and cell.left in walls.columns(bottom):
        bottom += 1
    return range(top, bottom)


def _spans(inside: list[Cell], rows: list[Row], walls: Walls) -> bool:
    """Whether the texts in a box are one, which holds for all of its `rows`."""
    first = inside[0]
    others = [[cell for cell in row.own if cell.text and cell not in inside] for row in rows]
    names_rows = all(cells and cells[0].left >= first.right for cells in others[1:])
    has_own_names = names_rows and not any(_is_value(cells[0]) for cells in others if cells)
    if len(inside) > 1:
        # A group's name, written downwards with a letter in each row.
        letters = all(len(cell.text) == 1 or cell.text.isdecimal() for cell in inside)
        return letters and has_own_names and len(inside) < len(rows) and not all(map(_is_value, inside))
    if first.top > rows[0].number:
        return has_own_names and all(
            cells and cells[0].left >= first.right and _is_value(cells[-1]) for cells in others[:1]
        )
    # Where no line parts the rows, the box is a whole column and a value is its own row's.
    is_ruled = all(walls.across(row.number) for row in rows[1:] if row.number >= first.bottom)
    return is_ruled or (
        has_own_names if _is_value(first) else all(c.left >= first.right for own in others[1:] for c in own)
    )
