"""The cells that a person sees on a sheet. On grid paper (方眼紙) borders make them, whether or not they are merged."""

from collections.abc import Mapping
from itertools import pairwise

from ragpipe.readers.tables.grid import Cell, Row, rows_of

LEFT, RIGHT, TOP, BOTTOM = 1, 2, 4, 8
_ALL = LEFT | RIGHT | TOP | BOTTOM
_FURTHEST = 200


class _Walls:
    def __init__(self, borders: Mapping[int, Mapping[int, int]]) -> None:
        self._borders = borders

    def at(self, row: int, column: int) -> int:
        return self._borders.get(row, {}).get(column, 0)

    def left_of(self, row: int, column: int) -> bool:
        return bool(self.at(row, column) & LEFT or self.at(row, column - 1) & RIGHT)

    def above(self, row: int, column: int) -> bool:
        return bool(self.at(row, column) & TOP or self.at(row - 1, column) & BOTTOM)

    def across(self, row: int) -> bool:
        """Whether any line runs along the top of the row."""
        return any(walls & TOP for walls in self._borders.get(row, {}).values()) or any(
            walls & BOTTOM for walls in self._borders.get(row - 1, {}).values()
        )

    def columns(self, row: int) -> list[int]:
        """Those that have a line on their left."""
        own = self._borders.get(row, {}).items()
        return sorted({c for c, walls in own if walls & LEFT} | {c + 1 for c, walls in own if walls & RIGHT})


def boxed_rows(cells: list[Cell], borders: Mapping[int, Mapping[int, int]]) -> list[Row]:
    """Grow each cell to the box around it. `borders` has the sides that are drawn, by row and column."""
    rows = rows_of(cells)
    if not borders:
        return rows
    walls = _Walls(borders)
    for row in rows:
        _widen(row, walls)
    _join_wrapped(rows, walls)
    _deepen([cell for row in rows for cell in row.own if cell.text], walls)
    return rows_of(cells)


def _widen(row: Row, walls: _Walls) -> None:
    lines = walls.columns(row.number)
    for index, cell in enumerate(row.cells):
        if walls.at(cell.top, cell.left) == _ALL:
            cell.boxed = True
        elif cell.top == row.number:
            left = max((line for line in lines if line <= cell.left), default=None)
            right = min((line for line in lines if line >= cell.right), default=None)
            if left is not None and right is not None and _is_closed(cell, walls):
                cell.boxed = True
                cell.left = max(left, row.cells[index - 1].right if index else 0)
                cell.right = min([right, *(other.left for other in row.cells[index + 1 : index + 2])])


def _is_closed(cell: Cell, walls: _Walls) -> bool:
    """The space between two boxes has lines on both sides too, but none above."""
    return any(walls.above(row, cell.left) for row in range(cell.top, max(-1, cell.top - _FURTHEST), -1))


def _join_wrapped(rows: list[Row], walls: _Walls) -> None:
    """Text goes on in the next row of its box, where no line parts the rows and the first column says nothing new."""
    open_cells: dict[int, Cell] = {}
    for above, row in pairwise(rows):
        open_cells |= {cell.left: cell for cell in above.cells if cell.text}
        lines = walls.columns(row.number)
        goes_on = len(lines) > 2 and row.number == above.number + 1 and row.cells[0].left >= lines[1]
        if not goes_on or not all(cell.boxed for cell in row.cells) or walls.across(row.number):
            open_cells = {}
            continue
        for cell in row.own:
            if earlier := open_cells.get(cell.left):
                earlier.text = earlier.value = f"{earlier.text}\n{cell.text}"
                earlier.bottom, cell.text = cell.bottom, ""


def _deepen(cells: list[Cell], walls: _Walls) -> None:
    """A value that is alone in a tall box belongs to each of the rows beside it."""
    tall = [cell for cell in cells if cell.boxed and not walls.above(cell.bottom, cell.left)]
    taken = {(cell.top, column) for cell in cells for column in range(cell.left, cell.right)} if tall else set()
    for cell in tall:
        if not walls.above(cell.top, cell.left):
            continue
        for row in range(cell.bottom, cell.bottom + _FURTHEST):
            if walls.above(row, cell.left):
                cell.bottom = row
                break
            shared = any((row, column) in taken for column in range(cell.left, cell.right))
            # Where no line parts the rows at all, the box is a whole column and the value is its own row's.
            unruled = not walls.across(row) and (row, min(walls.columns(row), default=0)) in taken
            if shared or unruled or not walls.left_of(row, cell.left):
                break
