"""Cells and rows, as every format gives them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple


class Look(NamedTuple):
    """What sets a cell off from its neighbours."""

    fill: str = ""
    """Any name for its colour. Empty for none, or white."""
    bold: bool = False
    declared: bool = False
    """The format itself calls it a header: `<th>`, a row that repeats on each page."""


PLAIN = Look()
_LEFT = attrgetter("left")


@dataclass(slots=True, eq=False)
class Cell:
    """A cell that covers the rows from `top` up to `bottom`, and the columns from `left` up to `right`."""

    text: str
    top: int
    left: int
    bottom: int
    right: int
    look: Look = PLAIN
    value: Any = None
    """What a sheet stores, where `text` is what it shows."""
    struck: bool = False
    """All of it is struck out. It is no part of the text, but still restricts if it is an access field."""
    boxed: bool = False
    """A sheet draws borders around it."""
    framed: bool = False
    """A sheet draws an upright line somewhere in its row. Statistics leave their outer columns open."""
    indent: float = 0
    """How far its text is set in from its left edge, in ems. Only differences within a column count."""
    concealed: bool = False
    """It counts as struck out only because its number format shows nothing, so an access group in it still holds."""

    @property
    def emphasised(self) -> bool:
        return self.look != PLAIN

    def overlaps(self, other: "Cell") -> bool:
        """Whether they share a column."""
        return self.left < other.right and other.left < self.right


@dataclass(slots=True, eq=False)
class Row:
    """The cells with text that cover a row, from the left. One that is merged downwards is in each of its rows."""

    number: int
    cells: list[Cell]

    @property
    def own(self) -> list[Cell]:
        """Those that start in this row."""
        return [cell for cell in self.cells if cell.top == self.number]


def rows_of(cells: Iterable[Cell]) -> list[Row]:
    """The rows in which some text starts."""
    starting: dict[int, list[Cell]] = {}
    for cell in cells:
        if cell.text.strip():
            starting.setdefault(cell.top, []).append(cell)
    rows: list[Row] = []
    for number in sorted(starting):
        hanging = [cell for cell in rows[-1].cells if cell.bottom > number] if rows else []
        rows.append(Row(number, sorted(hanging + starting[number], key=_LEFT)))
    return rows


def has_gap(above: Row, row: Row) -> bool:
    return row.number > max(cell.bottom for cell in above.cells)


def cells_of(texts: Sequence[Sequence[str]], first_row: Look = PLAIN) -> list[Cell]:
    """The cells of a table without spans."""
    return [
        Cell(text, top, left, top + 1, left + 1, PLAIN if top else first_row)
        for top, row in enumerate(texts)
        for left, text in enumerate(row)
    ]


def typed_indent(text: str) -> float:
    """The width in ems of the spaces that a text starts with."""
    spaces = text[: len(text) - len(text.lstrip(" \xa0\u3000"))]
    return (len(spaces) + spaces.count("\u3000")) / 2
