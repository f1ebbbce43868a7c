"""A table inside a document, as lines that each stand alone."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from ragpipe.errors import AccessError
from ragpipe.readers.access_fields import honoured_name
from ragpipe.readers.tables.evidence import SAMPLE_ROWS, find_header, may_be_header, starts_table
from ragpipe.readers.tables.grid import Cell, Row
from ragpipe.readers.tables.header import Header
from ragpipe.readers.tables.kinds import SENTENCE, WORD, is_figure, is_note, is_unit, kind_of, names_a_column
from ragpipe.readers.wrapping import on_one_line

_REPEATED_CHARS = 80
ROWS_PER_LOCATION = 15
"""A chunk stays within one location, so a location for each row of prose would leave chunks of a few words."""

Labelled = list[tuple[str, str]]
"""A row's values, each with its label or ""."""


class Table:
    """A table's rows, interpreted. `continues` is the header in force where a page break interrupted it."""

    def __init__(self, rows: Sequence[Row], continues: Header | None = None) -> None:
        self.lines: list[tuple[int, str]] = []
        """Each with the number of its row."""
        self.header = continues
        """The header in force at the last row."""
        self._first_row = next((row.cells for row in rows[:-1] if len(row.cells) > 1), [])
        index = 0
        loose: list[Row] = []
        while index < len(rows):
            row = rows[index]
            is_next = self.header and self.header.is_like(row)
            may_start = is_next or (self.header is continues and may_be_header(rows, 0, index))
            if may_start and (found := find_header(rows[index : index + SAMPLE_ROWS])):
                end = index + len(found.rows)
                repeats = self.header and self.header.is_repeated_by(row)
                if (
                    not is_next
                    or repeats
                    or starts_table(found, rows[max(0, index - 3) : index], rows[end : end + SAMPLE_ROWS])
                ):
                    self.header, index = found, end
                    self.lines += ((item.number, line(plain(item.own))) for item in found.rows)
                    continue
            if self.header:
                self.lines.append((row.number, line(labelled(row, self.header))))
            else:
                loose.append(row)
            index += 1
        self.lines[:0] = without_header(loose)

    def refuse_access_column(self, acl_field: str | None) -> None:
        """A document has one set of access fields, so a column of them could only be ignored."""
        # Without an evident header too, unless the word opens its row, as it would in a glossary.
        for leaf in (*(self.header.leaves if self.header else ()), *self._first_row[1:]):
            if honoured_name(leaf.text, acl_field) == "acl":
                raise AccessError(
                    f"a table in it has the column {on_one_line(leaf.text)}, which restricts rows only in a CSV or "
                    "Excel file; move the table to one, or rename the column"
                )


def line(values: Labelled) -> str:
    return " | ".join(f"{label}: {text}" if label else text for label, text in values)


def plain(cells: Sequence[Cell]) -> Labelled:
    return [("", on_one_line(cell.text)) for cell in cells]


def _shown(row: Row) -> list[Cell]:
    """A cell that is merged downwards belongs to each of its rows, but a long one is given only once."""
    return [cell for cell in row.cells if cell.top == row.number or len(cell.text) <= _REPEATED_CHARS]


def labelled(row: Row, header: Header) -> Labelled:
    if len(row.cells) == 1 and (row.cells[0].emphasised or is_note(row.cells[0].text)):
        return plain(row.cells)
    if len(row.own) > 2 and all(is_unit(cell.text) for cell in row.own[1:]):
        return plain(row.own)
    values = [(header.label(cell), on_one_line(cell.text)) for cell in _shown(row)]
    return [
        (label if number == 0 and label != text else "", text)
        for label, run in groupby(values, key=lambda value: value[0])
        for number, (_, text) in enumerate(run)
    ]


def without_header(rows: Sequence[Row]) -> Iterator[tuple[int, str]]:
    """The lines of rows that have no header above them, each with the number of its row."""
    titles = list(takewhile(lambda row: len(row.cells) == 1, rows))
    rest = rows[len(titles) :]
    yield from ((row.number, line(plain(row.own))) for row in titles)
    if rest and _has_names_down_the_side(rest):
        yield from _by_column(rest)
    else:
        named = [row.cells[0].emphasised and not row.cells[1].emphasised for row in rest if len(row.cells) > 1]
        # Among stripes, a shaded cell beside a white one is chance.
        is_form = sum(named) * 2 > len(named)
        yield from ((row.number, line(_as_form(row, rest) if is_form else plain(_shown(row)))) for row in rest)


def _as_form(row: Row, rows: Sequence[Row]) -> Labelled:
    """A row without a header. Where a name is set off from the one value beside it, it is that value's label."""
    cells = _shown(row)
    values: Labelled = []
    index = 0
    while index < len(cells):
        name, *beside = cells[index : index + 3]
        if _is_field(name, beside) and (len(rows) > 1 or name.look.declared or names_a_column(name.text)):
            values.append((on_one_line(name.text).rstrip(":："), on_one_line(beside[0].text)))
            index += 2
        else:
            values += plain([name])
            index += 1
    return values


def _is_field(name: Cell, beside: list[Cell]) -> bool:
    if not beside or not name.emphasised or beside[0].emphasised or name.right != beside[0].left:
        return False
    return kind_of(name.text) == WORD and (len(beside) == 1 or beside[1].emphasised)


def _has_names_down_the_side(rows: Sequence[Row]) -> bool:
    """Whether each column is one thing, and each row one of its fields."""
    edges = [(cell.left, cell.right) for cell in rows[0].cells]
    if len(edges) < 3 or len(rows) < 2:
        return False
    for row in rows:
        name, *values = row.cells
        aligned = (name.left, name.right) == edges[0] and {(cell.left, cell.right) for cell in values} <= set(edges)
        kind = kind_of(name.text)
        if not aligned or not name.emphasised or any(cell.emphasised for cell in values):
            return False
        if kind == SENTENCE or is_figure(kind) or name.bottom > row.number + 1 or name.top < row.number:
            return False
    return sum(names_a_column(row.cells[0].text) for row in rows) * 2 > len(rows) and _rows_are_of_one_kind(rows)


def _rows_are_of_one_kind(rows: Sequence[Row]) -> bool:
    return sum(len({kind_of(cell.text) for cell in row.cells[1:]}) == 1 for row in rows) * 3 >= len(rows) * 2


def _by_column(rows: Sequence[Row]) -> Iterator[tuple[int, str]]:
    columns: dict[int, Labelled] = {cell.left: [] for cell in rows[0].cells[1:]}
    for name, *values in (row.cells for row in rows):
        for cell in values:
            columns[cell.left].append((on_one_line(name.text), on_one_line(cell.text)))
    yield from ((rows[0].number, line(values)) for values in columns.values())
    yield from ((row.number, line(plain(row.cells))) for row in rows if len(row.cells) == 1)
