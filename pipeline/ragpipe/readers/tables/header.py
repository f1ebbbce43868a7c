"""A table's header, and the label that it gives each cell."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from ragpipe.readers.tables.grid import Cell, Row
from ragpipe.readers.tables.kinds import (
    MARK,
    PERIOD,
    WORD,
    kind_of,
    names_a_column,
)
from ragpipe.readers.wrapping import on_one_line

_TOTAL = re.compile(r"[合小総累]?\s*計|total", re.I)


class Header:
    """The rows that name a table's columns."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = list(rows)
        self._cells = _with_groups_spread(rows)
        self._over: dict[int, list[Cell]] = {}
        for cell in self._cells:
            for column in range(cell.left, cell.right):
                self._over.setdefault(column, []).append(cell)
        self.leaves = list(dict.fromkeys(self._over[column][-1] for column in sorted(self._over)))
        """The lowest cell over each column."""
        self.corner: Cell | None = None
        """A first cell that names the header's own row, as in 年度 | 2023 | 2024, and not the column under it."""

    def over(self, cell: Cell) -> list[Cell]:
        """The header cells that cover all of a cell's columns, from the top."""
        above = self._over.get(cell.left, [])
        if cell.right - cell.left == 1:
            return above
        others = {item for column in range(cell.left + 1, cell.right) for item in self._over.get(column, ())}
        return above if others <= set(above) else [item for item in above if item.right >= cell.right]

    def label(self, cell: Cell) -> str:
        above = self.over(cell)
        if not above or above[-1] is self.corner or "＼" in above[-1].text or _TOTAL.fullmatch(cell.text):
            return ""
        return self.name(above)

    @staticmethod
    def name(above: Sequence[Cell]) -> str:
        return " ".join(
            dict.fromkeys(on_one_line(item.text) for item in above if kind_of(item.text) != MARK or item.text == "#")
        )

    def columns(self, rows: Iterable[Row]) -> dict[Cell, list[Cell]]:
        """The cells under each leaf."""
        columns: dict[Cell, list[Cell]] = {leaf: [] for leaf in self.leaves}
        for row in rows:
            for cell in row.own:
                if (above := self.over(cell)) and above[-1] in columns:
                    columns[above[-1]].append(cell)
        return columns

    def is_repeated_by(self, row: Row) -> bool:
        return [cell.text for cell in row.own] == [cell.text for cell in self.rows[0].own]

    def is_like(self, row: Row) -> bool:
        """Whether a row further down may be a header too: the same again, or that of the next table."""
        cells = row.own
        if len(cells) < 2 or len(cells) < len(row.cells):
            return False
        looks = {leaf.look for leaf in self.leaves if leaf.emphasised}
        if all(cell.look in looks for cell in cells):
            return True
        return not looks and all(kind_of(cell.text) in (WORD, PERIOD) for cell in cells) and mostly_names(cells)


def _with_groups_spread(rows: Sequence[Row]) -> list[Cell]:
    """A group's name is often typed over its first column, unmerged. Names that repeat below show how far it goes."""
    cells = [cell for row in rows for cell in row.own]
    for upper, lower in pairwise(rows):
        names = Counter(cell.text for cell in lower.own)
        for group, following in zip(upper.cells, [*upper.cells[1:], None], strict=True):
            end = following.left if following else lower.cells[-1].right
            under = [cell for cell in lower.own if group.left <= cell.left and cell.right <= end]
            if group in cells and len(under) > 1 and under[-1].right > group.right:
                texts = [cell.text for cell in under]
                if len(set(texts)) == len(texts) and all(names[text] > 1 for text in texts):
                    cells[cells.index(group)] = replace(group, right=under[-1].right)
    return cells


def share(flags: Iterable[bool]) -> float:
    counted = list(flags)
    return sum(counted) / len(counted) if counted else 0


def mostly_names(cells: Sequence[Cell]) -> bool:
    """More than the half that a form's row of name, value, name, value has."""
    return len(cells) > 1 and share(names_a_column(cell.text) for cell in cells) >= 0.6
