"""A table inside a document, as lines that each stand alone."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ragpipe.errors import AccessError
from ragpipe.readers.access_fields import honoured_name
from ragpipe.readers.tables.columns import SAMPLE_ROWS
from ragpipe.readers.tables.doubts import is_caption
from ragpipe.readers.tables.evidence import find_header, may_be_header, starts_table
from ragpipe.readers.tables.grid import Cell, Row
from ragpipe.readers.tables.groups import Groups
from ragpipe.readers.tables.header import Header
from ragpipe.readers.tables.kinds import (
    MARK,
    SENTENCE,
    WORD,
    is_amount,
    is_note,
    kind_of,
    states_unit,
)
from ragpipe.readers.tables.row_text import labelled, line, plain, without_header
from ragpipe.readers.wrapping import closed_up, on_one_line

ROWS_PER_LOCATION = 15
"""A chunk stays within one location, so a location for each row of prose would leave chunks of a few words."""
_NUMBERED_BAND = re.compile(
    r"([ⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩ]|第\d+ |\d{1,2}(?:[.．\-－]\d{1,2})*[.． ]|[(（]\d{1,2}[)）])[^。|:：…]{2,48}"
)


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
