"""The rows under a sheet's header as records, and the checks that keep a restricted row from becoming public."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ragpipe.errors import AccessError
from ragpipe.readers.access_fields import access_name, fold
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.record import record
from ragpipe.readers.tables import fields
from ragpipe.readers.tables.evidence import may_be_header
from ragpipe.readers.tables.grid import Cell, Row, has_gap
from ragpipe.readers.tables.header import Header
from ragpipe.readers.tables.kinds import SENTENCE, WORD, is_amount, is_figure, kind_of
from ragpipe.readers.tables.regions import Region, header_at
from ragpipe.readers.tables.row_text import line, plain
from ragpipe.readers.wrapping import closed_up
from ragpipe.records import Document, Failure

_SPREAD_OUT = re.compile(r"\w(?:[ \u3000]+\w)+")


@dataclass(slots=True)
class Sheet:
    """A sheet as it is stored. Rows and columns count from 0."""

    name: str
    cells: list[Cell] = field(default_factory=list)
    """Hidden and struck-out ones too."""
    borders: dict[int, dict[int, int]] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    header_rows: set[int] = field(default_factory=set)
    """Those that have a filter's buttons, or are the last to stay in view."""
    notes: list[str] = field(default_factory=list)
    """Text boxes and comments."""

    def place(self, row: Row) -> str:
        return f"sheet {self.name}, row {row.number + 1}"

    def shows(self, cell: Cell) -> bool:
        if not self.hidden_rows and not self.hidden_columns:
            return True
        rows, columns = range(cell.top, cell.bottom), range(cell.left, cell.right)
        return not (self.hidden_rows.issuperset(rows) or self.hidden_columns.issuperset(columns))


class Records:
    """Makes a record of each row under `header`."""

    def __init__(self, sheet: Sheet, header: Header, options: ReadOptions) -> None:
        self._sheet, self._header, self._options = sheet, header, options
        labels = [self._field_label(header.over(leaf) or [leaf]) for leaf in header.leaves]
        self._names = dict(
            zip(header.leaves, fields.field_names(labels, options, sheet.place(header.rows[0])), strict=True)
        )
        self._access = {leaf: name for leaf, name in self._names.items() if access_name(name, options.acl_field)}
        chosen = {fold(name) for name in ("_id", "id", options.id_field, options.text_field) if name}
        self._shown = {
            leaf: name
            for leaf, name in self._names.items()
            if name and (not sheet.hidden_columns.issuperset(range(leaf.left, leaf.right)) or fold(name) in chosen)
        }
        self._ids = {
            leaf for leaf, name in self._names.items() if fold(name) in ("_id", "id", fold(options.id_field or "id"))
        }

    def _field_label(self, above: Sequence[Cell]) -> str:
        access = (cell.text for cell in above if access_name(cell.text, self._options.acl_field))
        return next(access, None) or Header.name(above)

    def restricts(self, cell: Cell) -> bool:
        return any(leaf.left <= cell.left and cell.right <= leaf.right for leaf in self._access)

    def of(self, row: Row, headings: tuple[str, ...], empty: Sequence[str] = ()) -> Document | Failure:
        """`empty` has the names of columns to list although they have no value."""
        found: dict[str, Any] = dict.fromkeys(self._shown.values(), "")
        values: list[tuple[str, str]] = []
        skipped = self._header.skipped([cell for cell in row.cells if not cell.struck])
        for cell in row.cells:
            above = self._header.over(cell)
            leaf = above[-1] if above else None
            shown = self._sheet.shows(cell)
            if leaf in self._access or not (shown or leaf in self._ids) or cell.struck:
                continue
            name = (leaf and self._shown.get(leaf)) or f"column {cell.left + 1}"
            beside_another = found.get(name, "") != ""
            found[name] = f"{found[name]} {cell.text}" if beside_another else cell.value
            if shown:
                is_rest = beside_another and not is_amount(kind_of(cell.text))
                is_band = len(row.cells) == 1 and kind_of(cell.text) in (WORD, SENTENCE)
                is_band = is_band and (cell.right - cell.left > 1 or cell.text[0] in "(（【")
                text = closed_up(cell.text) if _SPREAD_OUT.fullmatch(cell.text) else cell.text
                values += (("", f"{label}:") for label in skipped.get(cell, ()))
                values.append(("" if is_rest or is_band else self._header.label(cell), text))
        values += (("", f"{label}:") for label in empty)
        for leaf, name in self._access.items():
            # Whatever touches an access column counts, even if it is hidden or merged in from beside it.
            given = [cell.value for cell in row.cells if cell.overlaps(leaf)]
            if len(given) > 1:
                return Failure(self._sheet.place(row), f"it has two values under {name}; keep one", restricted=True)
            # A group that is struck out has lost its access, but a level that is struck out was not replaced.
            revoked = access_name(name, self._options.acl_field) == "acl" and any(
                cell.struck and not cell.concealed and cell.overlaps(leaf) for cell in row.cells
            )
            found[name] = given[0] if given and not revoked else ""
        return record(found, self._options, self._sheet.place(row), headings, fields.spelled_out(values))


def access_header(regions: Sequence[Region], options: ReadOptions) -> Row | None:
    """The first row that uses the name of an access field as a name, and does not merely mention it."""
    for region in regions:
        for row in region.header.rows if region.header else ():
            if _names_access(row, options):
                return row
        for index, row in enumerate(region.rows):
            if not _names_access(row, options):
                continue
            above = region.rows[index - 1] if index else None
            if region.header:
                values = [(region.header.label(cell), cell.text) for cell in row.cells]
                if fields.is_access_header(values, bool(above and has_gap(above, row)), options):
                    return row
            elif not _is_prose(region.rows[max(0, index - 1) : index + 2]):
                return row
    return None


def _names_access(row: Row, options: ReadOptions) -> bool:
    return any(access_name(cell.text, options.acl_field) for cell in row.own)


def _is_prose(rows: Sequence[Row]) -> bool:
    return len(rows) > 2 and all(len(row.cells) == 1 for row in rows)


def restricted_records(
    sheet: Sheet, rows: Sequence[Row], named: Row, options: ReadOptions
) -> Iterator[Document | Failure]:
    """Read a sheet as one table whose header holds the row `named`. No row escapes its columns."""
    at = rows.index(named)
    candidates = (
        header_at(rows, start) for start in range(max(0, at - 2), at + 1) if may_be_header(rows, start, start)
    )
    header = next((found for found in candidates if found and named in found.rows), None) or Header([named])
    start = rows.index(header.rows[0])
    above, below = rows[:start], rows[start + len(header.rows) :]
    if any(len(row.cells) >= max(2, len(header.leaves)) for row in above):
        raise _second_header(sheet, named)
    is_form = len(named.cells) <= 2 and any(is_figure(kind_of(cell.text)) for cell in named.cells)
    is_form = is_form or (len(named.cells) == 1 and any(len(row.cells) > 1 for row in below))
    if is_form or (below and has_gap(header.rows[-1], below[0]) and len(below[0].cells) > len(header.leaves)):
        raise AccessError(f"an access field stands above the header, in {sheet.place(named)}; make it a column")
    records = Records(sheet, header, options)
    headings = tuple(
        filter(
            None, (line(plain([cell for cell in row.own if sheet.shows(cell) and not cell.struck])) for row in above)
        )
    )
    if sum(map(len, headings)) > fields.CAPTION_CHARS:
        yield Failure(sheet.place(above[0]), fields.NOTES_LACK_ACCESS, restricted=True)
        headings = ()
    repeats = [[(cell.left, cell.text) for cell in row.own] for row in header.rows]
    restricting = any(_names_access(row, options) for row in header.rows)
    for index, (previous, row) in enumerate(pairwise([header.rows[-1], *below]), len(rows) - len(below)):
        if len(header.leaves) > 1 and [(cell.left, cell.text) for cell in row.own] in repeats:
            continue
        apart = has_gap(previous, row) or len(previous.cells) == 1 < len(header.leaves)
        if _names_access(row, options):
            values = [(header.label(cell), cell.text) for cell in row.cells]
            if fields.is_access_header(values, apart, options):
                raise _second_header(sheet, row)
        if restricting and apart and header.is_like(row) and header_at(rows, index):
            raise AccessError(f"{sheet.place(row)} starts a table without the access column; give it its own sheet")
        if row.number not in sheet.hidden_rows and any(
            not cell.struck and sheet.shows(cell) and not records.restricts(cell) for cell in row.own
        ):
            yield records.of(row, headings)


def _second_header(sheet: Sheet, row: Row) -> AccessError:
    return AccessError(
        f"{sheet.place(row)} looks like a second header, with an access column; remove the rows above it"
    )
