"""A row as one line, under its header or without one."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ragpipe.readers.tables.grid import Cell, Row
from ragpipe.readers.tables.header import Header
from ragpipe.readers.tables.kinds import (
    SENTENCE,
    WORD,
    is_amount,
    is_figure,
    is_footnote_mark,
    is_note,
    is_unit,
    kind_of,
    names_a_column,
    states_unit,
)
from ragpipe.readers.wrapping import on_one_line

_REPEATED_CHARS = 80
_MOST_BLANKS = 64

Labelled = list[tuple[str, str]]
"""A row's values, each with its label or ""."""


def line(values: Labelled) -> str:
    return " | ".join(f"{label}: {text}" if label else text for label, text in values).strip()


def plain(cells: Sequence[Cell]) -> Labelled:
    return [("", on_one_line(cell.text)) for cell in cells]


def _shown(row: Row) -> list[Cell]:
    """A cell that is merged downwards belongs to each of its rows, but a long one is given only once."""
    return [cell for cell in row.cells if cell.top == row.number or len(cell.text) <= _REPEATED_CHARS]


def labelled(row: Row, header: Header) -> Labelled:
    """A footnote mark or a unit that has a cell of its own goes with its figure."""
    first = row.cells[0]
    is_remark = first.emphasised or is_note(first.text) or states_unit(first.text)
    if len(row.cells) == 1 and is_remark and not is_amount(kind_of(first.text)):
        return plain(row.cells)
    if not header.fits(row):
        return _as_form(row, [row])
    values: Labelled = []
    before: Cell | None = None
    skipped = header.skipped(row.cells)
    for cell in _shown(row):
        values += (("", f"{name}:") for name in skipped.get(cell, ()))
        label, text = header.label(cell), on_one_line(cell.text)
        last_label, last_text = values[-1] if values else ("", "")
        if before and _is_one_value(before, cell) and (label == last_label or not (label and last_label)):
            values[-1] = (last_label or label, f"{last_text} {text}")
        else:
            repeats = before and label == header.label(before) and not is_amount(kind_of(text))
            values.append(("" if repeats or (label == text and not text.isdecimal()) else label, text))
        before = cell
    return values


def _is_one_value(cell: Cell, following: Cell) -> bool:
    if cell.right != following.left:
        return False
    if is_amount(kind_of(cell.text)):
        return is_unit(following.text)
    return is_amount(kind_of(following.text)) and (is_footnote_mark(cell.text) or cell.text in "△▲")


def without_header(rows: Sequence[Row]) -> Iterator[tuple[int, str]]:
    """The lines of rows that have no header above them, each with the number of its row."""
    titles = list(takewhile(lambda row: len(row.cells) == 1, rows))
    rest = rows[len(titles) :]
    yield from ((row.number, line(plain(row.own))) for row in titles)
    named = [row.cells[0].emphasised and not row.cells[1].emphasised for row in rest if len(row.cells) > 1]
    if rest and _has_names_down_the_side(rest):
        yield from _by_column(rest)
    elif sum(named) * 2 > len(named):
        # Among stripes, a shaded cell beside a white one is chance.
        columns = _columns(rest)
        for row in rest:
            values = _as_form(row, rest)
            yield row.number, line(values if any(label for label, _ in values) else _in_columns(row, columns))
    else:
        columns = _columns(rest)
        yield from ((row.number, line(_in_columns(row, columns))) for row in rest)


def _columns(rows: Sequence[Row]) -> list[int]:
    """Where the columns start: as many as there can be cells side by side."""
    spans = {(cell.right, cell.left) for row in rows if len(row.cells) > 1 for cell in row.cells}
    columns: list[int] = []
    end = 0
    for right, left in sorted(spans, key=lambda span: (span[0], -span[1])):
        if left >= end:
            columns.append(right - 1)
            end = right
    # The boxes of a form do not line up, and a place among them says nothing.
    is_regular = len(spans) <= 2 * len(columns) and len(columns) <= 2 * max((len(row.cells) for row in rows), default=0)
    return columns if is_regular and len(columns) <= _MOST_BLANKS else []


def _in_columns(row: Row, columns: list[int]) -> Labelled:
    """Without labels only its place tells what a value is, so the empty cells before it stay."""
    values: Labelled = []
    end = 0
    for cell in _shown(row):
        values += [("", "")] * (bisect_left(columns, cell.left) - bisect_left(columns, end)) + plain([cell])
        end = cell.right
    return values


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
    # Tall bold type beside several rows is a title.
    if name.top < beside[0].top and not (name.look.fill or name.look.declared):
        return False
    return kind_of(name.text) == WORD and (
        len(beside) == 1 or (beside[1].emphasised and not is_figure(kind_of(beside[1].text)))
    )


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
