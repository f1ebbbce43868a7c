"""A table's header, and the label that it gives each cell."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from ragpipe.readers.tables.grid import PLAIN, Cell, Row
from ragpipe.readers.tables.kinds import (
    MARK,
    PERIOD,
    WORD,
    is_amount,
    is_footnote_mark,
    is_total,
    is_unit,
    kind_of,
    names_a_column,
)
from ragpipe.readers.wrapping import closed_up, on_one_line

_SUMMING_UP = re.compile(r"[合小総]\s*計|消費税|税[込抜]|値引|平均")
_SAYS_SOMETHING = re.compile(r"[^\W_ー〇]|[#%％№]")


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
        self.corner: set[Cell] = set()
        """First cells that name the header's own rows, as in 年度 | 2023 | 2024, and not the column under them."""
        self.figures: set[Cell] = set()
        """The leaves that stand over figures."""
        self.edges = {edge for cell in self._cells for edge in (cell.left, cell.right)}
        """Where its cells, and those of the first rows under it, start and end."""
        self._over_spans: dict[tuple[int, int], list[Cell]] = {}
        self._namesakes: dict[Cell, str] | None = None
        self._labels: dict[tuple[int, int], str] = {}

    def over(self, cell: Cell) -> list[Cell]:
        """The header cells that cover all of a cell's columns, from the top."""
        above = self._over.get(cell.left, [])
        if cell.right - cell.left == 1:
            return above
        span = cell.left, cell.right
        if span not in self._over_spans:
            beside = any(cell.left < item.left < cell.right for item in self._cells)
            self._over_spans[span] = [item for item in above if item.right >= cell.right] if beside else above
        return self._over_spans[span]

    def label(self, cell: Cell) -> str:
        span = cell.left, cell.right
        if span not in self._labels:
            above = self.over(cell)
            self._labels[span] = "" if not above or above[-1] in self.corner else self.name(above)
        return "" if kind_of(cell.text) == WORD and self._names_its_row(cell) else self._labels[span]

    def skipped(self, cells: Sequence[Cell]) -> dict[Cell, list[str]]:
        """The labels of the empty columns before each cell. Only order tells columns of one name apart."""
        if self._namesakes is None:
            names = {leaf: self.name(self.over(leaf)) for leaf in self.leaves if leaf in self.figures}
            counts = Counter(names.values())
            self._namesakes = {leaf: name for leaf, name in names.items() if name and counts[name] > 1}
        skipped: dict[Cell, list[str]] = {}
        for leaf, name in self._namesakes.items() if len(self._namesakes) > 2 else ():
            later = cells[bisect_right(cells, leaf.left, key=lambda cell: cell.right) :]
            if later and later[0].left >= leaf.right and any(self.label(cell) == name for cell in later):
                skipped.setdefault(later[0], []).append(name)
        return skipped

    def _names_its_row(self, cell: Cell) -> bool:
        """The name of a total stands in whichever column is free."""
        return (
            is_total(cell.text)
            or cell.text[-1] in ":："
            or (bool(_SUMMING_UP.match(cell.text)) and any(map(cell.overlaps, self.figures)))
        )

    @staticmethod
    def name(above: Sequence[Cell]) -> str:
        texts = [
            _closed_up(item.text)
            for item in above
            if _SAYS_SOMETHING.search(item.text) and not is_footnote_mark(item.text)
        ]
        return " ".join(dict.fromkeys(texts))

    def within(self, rows: Sequence[Row]) -> "Header":
        """A header of other rows, which keeps what is known of the columns."""
        header = Header(rows)
        header.corner, header.edges = self.corner, self.edges
        header.figures = {leaf for leaf in header.leaves if any(map(leaf.overlaps, self.figures))}
        return header

    def with_units(self, row: Row) -> "Header | None":
        """The header from `row` on, if that is a row of units. They take the place of any earlier ones."""
        cells = [cell for cell in row.own if self.figures.intersection(self.over(cell))]
        if len(cells) < min(2, len(self.figures) or 2) or not all(is_unit(cell.text) for cell in cells):
            return None
        names = [replace(old, cells=[cell for cell in old.cells if not is_unit(cell.text)]) for old in self.rows]
        return self.within([*(old for old in names if old.own), Row(row.number, cells)])

    def columns(self, rows: Iterable[Row]) -> dict[Cell, list[Cell]]:
        """The cells under each leaf."""
        columns: dict[Cell, list[Cell]] = {leaf: [] for leaf in self.leaves}
        for row in rows:
            for cell in row.own:
                if (above := self.over(cell)) and above[-1] in columns:
                    columns[above[-1]].append(cell)
        return columns

    def fits(self, row: Row) -> bool:
        """Whether the row keeps to the columns. Further down a form, the boxes are cut differently."""
        strays = sum(cell.left not in self.edges and cell.right not in self.edges for cell in row.cells)
        return (
            strays < 2 or strays * 3 < len(row.cells) or bool(self.figures and is_amount(kind_of(row.cells[-1].text)))
        )

    def is_ended_by(self, row: Row) -> bool:
        """Whether the row has names of its own: over the figures, or in the header's look as a form's fields are."""
        over_figures = [cell for cell in row.own if self.figures.intersection(self.over(cell))] if self.figures else []
        if len(over_figures) > 2 and all(kind_of(c.text) in (WORD, PERIOD) for c in over_figures):
            return len({cell.text for cell in over_figures if not (is_unit(cell.text) or cell.text.isdecimal())}) > 1
        looks = {leaf.look._replace(declared=False) for leaf in self.leaves} - {PLAIN}
        shaded = [cell for cell in row.own if cell.look in looks] if looks else []
        if not mostly_names(shaded) or any(kind_of(cell.text) != WORD for cell in shaded):
            return False
        if sum(not self.over(cell) for cell in shaded) > 1:
            return True
        # The names of the rows may be shaded too, but they stand together, before the values.
        return shaded != row.own[: len(shaded)] or (shaded == row.cells and len(shaded) + len(self.leaves) > 4)

    def is_repeated_by(self, row: Row) -> bool:
        return [cell.text for cell in row.own] == [cell.text for cell in self.rows[0].own]

    def is_like(self, row: Row) -> bool:
        """Whether a row further down may be a header too: the same again, or that of the next table."""
        cells = row.own
        if len(cells) < 2 or len(cells) < len(row.cells):
            return False
        over_figures = [kind_of(cell.text) for cell in cells if self.figures.intersection(self.over(cell))]
        if over_figures and not any(is_amount(kind) or kind == MARK for kind in over_figures):
            return True
        looks = {leaf.look for leaf in self.leaves if leaf.emphasised}
        if all(cell.look in looks for cell in cells):
            return True
        return not looks and all(kind_of(cell.text) in (WORD, PERIOD) for cell in cells) and mostly_names(cells)


def _closed_up(name: str) -> str:
    """Each line of a name may have its letters spread out."""
    return on_one_line("\n".join(map(closed_up, name.split("\n"))) if "\u3000" in name else name)


def _with_groups_spread(rows: Sequence[Row]) -> list[Cell]:
    """A group's name is often typed over one of its columns, unmerged. Names that repeat below show how far it goes."""
    spread: dict[Cell, Cell] = {}
    for lower, upper in pairwise(reversed(rows)):
        cells = [spread.get(cell, cell) for cell in lower.own]
        counts = Counter(cell.text for cell in cells)
        runs: list[list[Cell]] = []
        for cell in (cell for cell in cells if counts[cell.text] > 1):
            if not runs or cell.text == runs[0][0].text:
                runs.append([])
            runs[-1].append(cell)
        for run in runs:
            left, right = run[0].left, run[-1].right
            groups = [cell for cell in upper.cells if cell.left < right and left < cell.right]
            alone = sum(left <= cell.left < right for cell in cells) == len(run) > 1 == len(groups)
            if alone and groups[0].bottom <= lower.number and not any(is_unit(cell.text) for cell in run):
                (group,) = groups
                spread[group] = replace(group, left=min(left, group.left), right=max(right, group.right))
    return [spread.get(cell, cell) for row in rows for cell in row.own]


def share(flags: Iterable[bool]) -> float:
    counted = list(flags)
    return sum(counted) / len(counted) if counted else 0


def mostly_names(cells: Sequence[Cell]) -> bool:
    """More than the half that a form's row of name, value, name, value has."""
    return len(cells) > 1 and share(names_a_column(cell.text) for cell in cells) >= 0.6
