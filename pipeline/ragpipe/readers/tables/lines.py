"""A table inside a document, as lines that each stand alone."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ragpipe.errors import AccessError
from ragpipe.readers.access_fields import honoured_name
from ragpipe.readers.tables.columns import SAMPLE_ROWS
from ragpipe.readers.tables.evidence import find_header, is_caption, may_be_header, starts_table
from ragpipe.readers.tables.grid import Cell, Row
from ragpipe.readers.tables.groups import Groups
from ragpipe.readers.tables.header import Header
from ragpipe.readers.tables.kinds import (
    MARK,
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
from ragpipe.readers.wrapping import closed_up, on_one_line

_REPEATED_CHARS = 80
_MOST_BLANKS = 64
ROWS_PER_LOCATION = 15
"""A chunk stays within one location, so a location for each row of prose would leave chunks of a few words."""
_NUMBERED_BAND = re.compile(
    r"([ⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩ]|第\d+ |\d{1,2}(?:[.．\-－]\d{1,2})*[.． ]|[(（]\d{1,2}[)）])[^。|:：…]{2,48}"
)

Labelled = list[tuple[str, str]]
"""A row's values, each with its label or ""."""


class Table:
    """A table's rows, interpreted. `earlier` is its part before a page break."""

    def __init__(self, rows: Sequence[Row], earlier: "Table | None" = None) -> None:
        self.start: Table = earlier.start if earlier else self
        """Its first part, which has the caption above it."""
        self.lines: list[tuple[int, str]] = []
        """Each with the number of its row."""
        self.headings: dict[int, tuple[str, ...]] = {}
        """What the table itself puts over each row: its title, its unit and the numbered bands across it."""
        self.header: Header | None = earlier.header if earlier else None
        """The header in force at the last row."""
        self.has_bands: bool = earlier.has_bands if earlier else False
        self._groups: Groups = earlier._groups if earlier else Groups()
        self._above: dict[str, str] = dict(earlier._above) if earlier else {}
        self._title: Cell | None = earlier._title if earlier else None
        self._first_row = next((row.cells for row in rows[:-1] if len(row.cells) > 1), [])
        self._width = max((row.cells[-1].right for row in rows), default=0)
        inherited = self.header
        index = start = 0
        while index < len(rows):
            header = self._header_at(rows, index, is_first=self.header is inherited)
            if not header:
                index += 1
                continue
            self._add(rows[start:index], are_titles=self.header is inherited)
            own = [row for row in header.rows if row.number >= rows[index].number]
            if self.header and not self.header.is_repeated_by(own[0]) and len(own) == len(header.rows):
                self._groups = Groups()
            for cell in (cell for cell in header.corner if states_unit(cell.text)):
                self._above["unit"] = on_one_line(cell.text)
            for row in rows[index : index + len(own)]:
                self._write(row.number, line(plain(row.own)))
            self.header = header
            index = start = index + len(own)
        self._add(rows[start:], are_titles=not self.header)

    def _header_at(self, rows: Sequence[Row], index: int, is_first: bool) -> Header | None:
        row, old = rows[index], self.header
        if old and (with_units := old.with_units(row)):
            return with_units
        is_next = old and old.is_like(row)
        if not (is_next or (is_first and may_be_header(rows, 0, index))):
            return None
        found = find_header(rows[index : index + SAMPLE_ROWS])
        if not found or not old or old.is_repeated_by(row):
            return found
        end = index + len(found.rows)
        return found if starts_table(found, rows[max(0, index - 3) : index], rows[end : end + SAMPLE_ROWS]) else None

    def _add(self, rows: Sequence[Row], are_titles: bool) -> None:
        """Add rows that share `self.header`. With `are_titles`, they open the table."""
        titles = list(takewhile(lambda row: len(row.cells) == 1 or is_caption(row), rows)) if are_titles else []
        # Before a header all of them are titles. Without one, a name alone may as well be that of the first group.
        while 0 < len(titles) < len(rows) and not is_caption(titles[-1]):
            titles.pop()
        for row in titles:
            self._note(row, is_title=True)
        self._write_all(titles)
        rows = rows[len(titles) :]
        names = self._groups.names(self.header, [row for row in rows if not self._band(row)])
        under = {row.number: next(names) for row in rows if not self._band(row)}
        by_number = {row.number: row for row in rows}
        header = self.header
        # After a row of other names that is no evident header, nothing tells what the columns hold.
        own = list(takewhile(lambda row: not header.is_ended_by(row), rows)) if header else []
        texts = list(_with_header(own, header)) if header else []
        for number, text in (*texts, *without_header(rows[len(own) :])):
            self._note(by_number[number], is_title=False)
            groups = under.get(number, ())
            self._write(number, _in_groups(groups, text, by_number[number], header) if groups else text)

    def _write_all(self, titles: Sequence[Row]) -> None:
        for row in titles:
            self._write(row.number, line(plain(row.own)))

    def _band(self, row: Row) -> re.Match[str] | None:
        cell = row.cells[0]
        return (
            _NUMBERED_BAND.fullmatch(cell.text) if cell.emphasised and cell.right - cell.left == self._width else None
        )

    def _note(self, row: Row, is_title: bool) -> None:
        """Keep what the row says of those after it."""
        if len(row.cells) > 2:
            return
        if len(row.cells) == 1 and not is_title and self._title and _is_next_part(self._title, row.cells[0]):
            self._above.pop(f"title {self._title.top} {self._title.left}", None)
        if band := self._band(row):
            self.has_bands = True
            style = re.sub(r"\d+|[Ⅰ-Ⅹ]", lambda number: "1" if number[0].isdigit() else "I", band[1])
            self._above = dict(takewhile(lambda item: item[0] != style, self._above.items())) | {style: band[0]}
        elif is_title or is_caption(row):
            for cell in row.own:
                if states_unit(cell.text):
                    self._above["unit"] = on_one_line(cell.text)
                elif is_title and kind_of(cell.text) not in (SENTENCE, MARK):
                    self._above[f"title {cell.top} {cell.left}"] = on_one_line(cell.text)
                    self._title = cell

    def _write(self, number: int, text: str) -> None:
        self.lines.append((number, text))
        self.headings[number] = tuple(self._above.values())

    def refuse_access_column(self, acl_field: str | None) -> None:
        """A document has one set of access fields, so a column of them could only be ignored."""
        # Without an evident header too, unless the word opens its row, as it would in a glossary.
        for leaf in (*(self.header.leaves if self.header else ()), *self._first_row[1:]):
            if honoured_name(leaf.text, acl_field) == "acl":
                raise AccessError(
                    f"a table in it has the column {on_one_line(leaf.text)}, which restricts rows only in a CSV or "
                    "Excel file; move the table to one, or rename the column"
                )


def _is_next_part(title: Cell, cell: Cell) -> bool:
    """Whether a name alone in its row takes over from the one above the header, as 純資産の部 does from 負債の部."""
    if kind_of(cell.text) != WORD or is_note(cell.text):
        return False
    is_alike = (cell.left, cell.right, cell.look) == (title.left, title.right, title.look) and cell.emphasised
    return is_alike or closed_up(cell.text)[-2:] == closed_up(title.text)[-2:]


def _with_header(rows: Sequence[Row], header: Header) -> Iterator[tuple[int, str]]:
    """Accounts set a group's sum to the right of its last item, under the same name. It gets a line of its own."""
    above: Row | None = None
    for row in rows:
        *cells, last = row.cells
        parts = [row]
        if above and len(above.cells) == len(cells) == 2 and above.cells[1].right == cells[1].right:
            are_amounts = all(is_amount(kind_of(cell.text)) for cell in (above.cells[1], cells[1], last))
            if are_amounts and header.over(last) == header.over(cells[1]) and "%" not in kind_of(last.text):
                parts = [Row(row.number, cells), Row(row.number, [last])]
        yield row.number, "\n".join(line(labelled(part, header)) for part in parts)
        above = row


def _in_groups(groups: Sequence[str], text: str, row: Row, header: Header | None) -> str:
    """Put the names of its groups before a row's own name. They never become part of a label."""
    path, first = " > ".join(groups), row.cells[0]
    label = header.label(first) if header else ""
    if text.lstrip("| ").startswith(on_one_line(first.text)) and not text.startswith(f"{on_one_line(first.text)}: "):
        return f"{path} > {text.lstrip('| ')}"
    if header and first.overlaps(header.leaves[0]) and not first.text.isdecimal() and text.startswith(f"{label}: "):
        return f"{label}: {path} > {text.removeprefix(f'{label}: ')}"
    return f"{path} | {text}"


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
    for cell in _shown(row):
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
