"""Whether a table's first rows are a header, and which label each cell then has."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from ragpipe.readers.tables.grid import Cell, Row
from ragpipe.readers.tables.kinds import MARK, PERIOD, SENTENCE, WORD, is_figure, kind_of, names_a_column
from ragpipe.readers.wrapping import on_one_line

SAMPLE_ROWS = 30
_DEEPEST = 5
_TITLE_ROWS = 4
_TOTAL = re.compile(r"[合小総累]?\s*計|total", re.I)
_ROW_NAMES = re.compile(r".*(?:項目名?|事項|区分|科目|費目|種[別類]|分類|item)", re.I)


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
        if not above or above[-1] is self.corner or _TOTAL.fullmatch(cell.text):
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

    def is_like(self, row: Row) -> bool:
        """Whether a row further down may be a header too: the same again, or that of the next table."""
        cells = row.own
        if len(cells) < 2 or len(cells) < len(row.cells):
            return False
        looks = {leaf.look for leaf in self.leaves if leaf.emphasised}
        if all(cell.look in looks for cell in cells):
            return True
        return not looks and all(kind_of(cell.text) in (WORD, PERIOD) for cell in cells) and _mostly_names(cells)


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


def may_be_header(rows: Sequence[Row], first: int, index: int) -> bool:
    """Whether a table that begins at `first` can have its header at `index`: only narrower titles stand above one."""
    row = rows[index]
    if index + 1 == len(rows) or index - first > _TITLE_ROWS:
        return False
    if len(row.cells) == 1 and not row.cells[0].look.declared:
        # Alone in its row, only the name of a group of the later columns is more than a title.
        below = rows[index + 1].cells
        return row.cells[0].left > below[0].left and sum(map(row.cells[0].overlaps, below)) > 1
    if len(row.cells) == 1 < len(rows[index + 1].cells):
        return False
    return all(len(above.cells) < len(row.cells) for above in rows[first:index])


def find_header(rows: Sequence[Row]) -> Header | None:
    """The header that `rows` start with, if one is evident."""
    depth = 1
    while depth < min(len(rows) - 1, _DEEPEST) and _is_second_tier(rows[depth - 1], rows[depth], rows[depth + 1 :]):
        depth += 1
    body = rows[depth : depth + SAMPLE_ROWS]
    if not body or any(cell.bottom > body[0].number for cell in rows[depth - 1].cells):
        return None
    header = Header(rows[:depth])
    # A long table is sometimes folded: a row of names, a row of figures, and more names.
    if len(body) > 1 and header.is_like(body[1]) and all(is_figure(kind) for kind in _kinds(body[0].cells[1:])):
        body = body[:1] if not any(map(is_figure, _kinds(body[1].cells))) else body
    columns = header.columns(body)
    declared = all(leaf.look.declared for leaf in header.leaves) and not all(c.look.declared for c in body[0].cells)
    if (len(header.leaves) < 2 and not declared and header.leaves[0].left <= body[0].cells[0].left) or _is_data(
        columns
    ):
        return None
    if not (declared or _is_set_off(columns) or _is_worded(columns, body)):
        return None
    if not declared and _is_header_too(body, columns):
        return None
    header.corner = _corner(columns)
    return header


def _kinds(cells: Iterable[Cell]) -> list[str]:
    return [kind_of(cell.text) for cell in cells]


def _share(flags: Iterable[bool]) -> float:
    counted = list(flags)
    return sum(counted) / len(counted) if counted else 0


def _mostly_names(cells: Sequence[Cell]) -> bool:
    """More than the half that a form's row of name, value, name, value has."""
    return len(cells) > 1 and _share(names_a_column(cell.text) for cell in cells) >= 0.6


def usual_kind(cells: Sequence[Cell]) -> str:
    """The kind of nearly all of a column's values, or WORD if they are mixed."""
    kinds = _kinds(cells)
    counts = Counter(kinds if set(kinds) == {MARK} else (kind for kind in kinds if kind != MARK))
    if "#" in counts:
        # A number that happens to look like a year.
        counts["#"] += counts.pop(PERIOD, 0)
    return next((kind for kind, count in counts.items() if count >= 0.8 * counts.total()), WORD)


def _counts_up(cells: Sequence[Cell]) -> bool:
    numbers = [int(match[1]) for cell in cells if (match := re.fullmatch(r"(\d{1,2})[級号日]?", cell.text))]
    return len(numbers) > 2 and numbers[0] <= 1 and all(b in (a + 1, 1) for a, b in pairwise(numbers))


def _is_second_tier(upper: Row, row: Row, rest: Sequence[Row]) -> bool:
    """Whether `row` names the columns within the groups of the header row above it."""
    cells = row.own
    if all(cell.look.declared for cell in upper.cells) and all(cell.look.declared for cell in row.cells):
        return not all(cell.look.declared for cell in rest[-1].cells)
    kinds = _kinds(cells)
    groups = [cell for cell in upper.cells if cell.right - cell.left > 1 and sum(map(cell.overlaps, cells)) > 1]
    covered = {column for cell in upper.cells if cell not in groups for column in range(cell.left, cell.right)}
    within_groups = all(cell.left not in covered for cell in cells)
    uneven = len(cells) < len(row.cells) or any(cell.left not in covered for cell in cells)
    columns = Header([Row(row.number, cells)]).columns(rest[:SAMPLE_ROWS])
    if SENTENCE in kinds or _is_data(columns):
        return False
    if all(cell.emphasised for cell in (*cells, *upper.cells[1:])) and (len(cells) > 1 or len(row.cells) > 1):
        differs = _share(bool(under) and under[0].look != cell.look for cell, under in columns.items() if under)
        if (groups and within_groups) or (differs > 0.5 and (uneven or cells[-1].look == upper.cells[-1].look)):
            return True
    over_figures = [cell for cell, under in columns.items() if is_figure(usual_kind(under))]
    if groups and within_groups:
        repeats = len({cell.text for cell in cells}) < len(cells)
        if len(cells) < len(row.cells) or over_figures or repeats or _mostly_names(cells):
            return MARK not in kinds
    if not over_figures or any(kind_of(cell.text) not in (WORD, PERIOD, MARK) for cell in cells):
        return False
    named = [cell for cell in over_figures if kind_of(cell.text) != MARK]
    no_row_name = cells[0].left > min(below.cells[0].left for below in rest[:SAMPLE_ROWS])
    repeats = len({cell.text for cell in named}) < len(named)
    return bool(named) and (no_row_name or (len(named) > 1 and uneven and repeats))


def _is_header_too(body: Sequence[Row], columns: dict[Cell, list[Cell]]) -> bool:
    """Whether the next row looks even more like a header, so that the one above it is a title."""
    cells = body[0].own
    if len(body) < 2 or any(kind_of(cell.text) not in (WORD, PERIOD) for cell in cells):
        return False
    under = Header([Row(body[0].number, cells)]).columns(body[1:])
    named = [cell for cell in cells if is_figure(usual_kind(under.get(cell, [])))]
    return (len(cells) > len(columns) and _mostly_names(cells)) or (
        bool(named) and all(names_a_column(cell.text) for cell in named)
    )


def _is_data(columns: dict[Cell, list[Cell]]) -> bool:
    """Whether the supposed header holds a figure like those under it, as 1,040点 does over 600点."""
    if _counts_up(list(columns)):
        return False
    for leaf, cells in columns.items():
        kind = kind_of(leaf.text)
        if is_figure(kind) and kind in _kinds(cells):
            return True
        if kind == PERIOD and cells and usual_kind(cells) == PERIOD and not leaf.emphasised:
            return True
    return False


def _is_set_off(columns: dict[Cell, list[Cell]]) -> bool:
    """Whether fill or weight sets the header off from the rows under it. Stripes and a filled first column do not."""
    first, *others = columns
    if _share(leaf.emphasised for leaf in others or [first]) < 0.8:
        return False
    if _share(kind == SENTENCE for kind in _kinds(columns)) > 0.3:
        return False
    if len(others) == 1 and _is_form(first, others[0], columns[first]):
        return False
    filled = [leaf for leaf in others if columns[leaf]] or [first]
    return _share(all(cell.look != leaf.look for cell in columns[leaf][:2]) for leaf in filled) >= 0.5


def _is_form(name: Cell, value: Cell, under_name: list[Cell]) -> bool:
    """A table style colours the first row whatever it holds, as in 日時 | 4月8日 over 場所 | 本社."""
    if names_a_column(value.text) or kind_of(value.text) == PERIOD:
        return False
    if is_figure(kind_of(value.text)):
        return True
    fields = _share(names_a_column(cell.text) for cell in under_name) >= 0.5
    return fields and names_a_column(name.text) and not _ROW_NAMES.fullmatch(on_one_line(name.text))


def _is_worded(columns: dict[Cell, list[Cell]], body: Sequence[Row]) -> bool:
    """Whether the words alone show a header: they are names of columns, or stand over values of another kind."""
    leaves = list(columns)
    kinds = _kinds(leaves)
    if SENTENCE in kinds or (not _counts_up(leaves) and any(map(is_figure, kinds))):
        return False
    values = [cell for leaf in leaves[1:] for cell in columns[leaf]]
    if _mostly_names(leaves) and _share(names_a_column(cell.text) for cell in values) < 0.5:
        return True
    if leaves[0].emphasised and not leaves[-1].emphasised and all(row.cells[0].emphasised for row in body):
        return False
    usual = {leaf: usual_kind(cells) for leaf, cells in columns.items()}
    if any(kind == usual[leaf] != WORD for leaf, kind in zip(leaves, kinds, strict=True)):
        return False
    unlike = [leaf for leaf, kind in zip(leaves, kinds, strict=True) if kind in (WORD, PERIOD) and usual[leaf] != WORD]
    figures = [leaf for leaf in unlike if is_figure(usual[leaf])]
    words = [leaf for leaf in unlike if kind_of(leaf.text) == WORD]
    if any(names_a_column(leaf.text) for leaf in words if leaf in figures or len(columns[leaf]) > 1):
        return len(leaves) > 2 or leaves[-1] in words or len(body) > 2
    if len(body) == 1:
        return (
            len(figures) > 1
            and len(figures) >= len(leaves) - 2
            and all(a.right == b.left for a, b in pairwise(figures))
        )
    blank_corner = leaves[0].left > body[0].cells[0].left
    repeated = [leaf for leaf in leaves if _is_category(leaf, columns[leaf])]
    return len({*unlike, *repeated}) > 1 or (bool(words) and (blank_corner or (len(leaves) > 2 and len(body) > 3)))


def _is_category(leaf: Cell, cells: list[Cell]) -> bool:
    """A column of a few values that all recur, under a word that is none of them."""
    counts = Counter(cell.text for cell in cells)
    return len(cells) >= 8 and leaf.text not in counts and min(counts.values()) > 1 and len(counts) > 1


def _corner(columns: dict[Cell, list[Cell]]) -> Cell | None:
    first, *others = columns
    if re.search(r"[＼\\]", first.text):
        return first
    if not others or _ROW_NAMES.fullmatch(on_one_line(first.text)):
        return None
    periods = all(kind == PERIOD or is_figure(kind) for kind in _kinds(others))
    names_its_row = periods and re.search(r"年|月|期|日|齢|級|year|month", first.text, re.I)
    fields_below = _share(names_a_column(cell.text) for cell in columns[first]) > 0.6
    things_beside = len(others) > 1 and not any(names_a_column(leaf.text) for leaf in others)
    return first if names_its_row or (fields_below and things_beside) else None
