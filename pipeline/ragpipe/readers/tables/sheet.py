"""The sheets of a workbook as documents. Whether a sheet has access columns decides how it is read."""

import re
from collections.abc import Generator, Iterator, Sequence
from itertools import takewhile

from ragpipe.errors import AccessError, ReadError
from ragpipe.readers.access_fields import access_name, fold
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.record import require
from ragpipe.readers.tables import fields
from ragpipe.readers.tables.columns import SAMPLE_ROWS
from ragpipe.readers.tables.grid import Cell, Row, rows_of
from ragpipe.readers.tables.kinds import CODE, PERIOD, WORD, kind_of
from ragpipe.readers.tables.panes import in_reading_order
from ragpipe.readers.tables.regions import Region, regions
from ragpipe.readers.tables.sheet_records import Sheet, access_header, restricted_records
from ragpipe.readers.tables.sheet_text import OpenSheet
from ragpipe.readers.wrapping import on_one_line
from ragpipe.records import Document, Failure, Section

_TITLE_BLOCK_ROWS = 5
_TITLE_FIELD = re.compile(
    r"(?:作成|更新|変更|改[訂定]|承認)[日者]?|版数?"
    r"|(?:.*システム|プロジェクト|PJ|成果物|文書|ドキュメント|案件) ?(?:名称?|番号|ID)?",
    re.I,
)
# A watermark, a stamp, or the number of a callout.
_STAMP = re.compile(
    r"\W*(?:sample|draft|copy|confidential|サンプル|ドラフト|見本|案|[極部社]?外?秘|関係者外秘|取扱注意|複[製写]禁止|\d{1,2}|[①-⑳])?\W*",
    re.I,
)


class Workbook:
    """Reads the sheets of one workbook, in order."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._groups: set[str] | None = None
        """The acl values of the sheets so far. None until one has access columns."""
        self.restricts = False
        """Whether the last sheet has access columns, or may have."""
        self._title_blocks: set[tuple[str, ...]] = set()

    def read(self, sheet: Sheet) -> Iterator[Document | Failure]:
        try:
            restricted = self.restricts = yield from self._cells(sheet)
        except ReadError as error:
            # A sheet that is refused for another reason may still be the one with the access columns.
            restricted = self.restricts = isinstance(error, AccessError) or self._groups is not None
            yield Failure(f"sheet {sheet.name}", str(error), restricted)
            return
        if not all(_STAMP.fullmatch(on_one_line(note)) for note in sheet.notes):
            place = f"sheet {sheet.name}, notes"
            if restricted:
                reason = "text boxes and comments have no access fields of their own; move them into a row"
                yield Failure(place, reason, restricted=True)
            else:
                yield Document("\n".join(sheet.notes), sections=(Section(0, (), place),), place=place)

    def _cells(self, sheet: Sheet) -> Generator[Document | Failure, None, bool]:
        """Returns whether the sheet has access columns."""
        options = self._options
        rows = rows_of(sheet.cells)
        _declare_headers(sheet, rows, options)
        mentioned = any(access_name(cell.text, options.acl_field) for cell in sheet.cells)
        if named := mentioned and access_header(list(regions(rows)), options):
            self._groups = self._groups or set()
            for item in restricted_records(sheet, rows, named, options):
                self._groups.add(str(item.metadata.get("acl", "")) if isinstance(item, Document) else "")
                yield item
            return True
        if options.acl_field and (rows or sheet.notes):
            require([cell.text for row in rows[:1] for cell in row.cells], acl_field=options.acl_field)
            raise AccessError(f"{options.acl_field} is not the name of a column in it")
        if chosen := _row_that_options_name(rows, options):
            yield from restricted_records(sheet, rows, chosen, options)
            return False
        found = in_reading_order(_visible(sheet), sheet.borders)
        if self._groups is not None and found and not _has_own_header(found, self._groups):
            raise AccessError(
                "it has no header, and an earlier sheet has access columns that it may continue; "
                "copy that header to it, or move it to a workbook of its own"
            )
        yield from OpenSheet(sheet, options).read(self._without_title_block(found))
        return False

    def _without_title_block(self, found: list[Region]) -> list[Region]:
        """A design document has the same boxes at the top of each sheet. Like a running head, they are read once."""
        if not found or found[0].header:
            return found
        block = list(takewhile(lambda row: row.number < _TITLE_BLOCK_ROWS and row.cells[0].boxed, found[0].rows))
        texts = tuple(cell.text for row in block for cell in row.own)
        rest = [Region(None, found[0].rows[len(block) :])] if len(block) < len(found[0].rows) else []
        repeated = texts in self._title_blocks and bool(rest or found[1:]) and any(map(_TITLE_FIELD.fullmatch, texts))
        self._title_blocks.add(texts)
        return rest + found[1:] if repeated else found


def _visible(sheet: Sheet) -> list[Cell]:
    """The cells that a person sees, and a hidden column of ids, which names the records without being their text."""
    ids = {cell.left for cell in sheet.cells if cell.look.declared and fold(cell.text) in ("id", "_id")}
    return [
        cell
        for cell in sheet.cells
        if not cell.struck and (sheet.shows(cell) or (cell.left in ids and cell.top not in sheet.hidden_rows))
    ]


def _declare_headers(sheet: Sheet, rows: Sequence[Row], options: ReadOptions) -> None:
    """Mark the rows that the sheet itself treats as headers, and a first row that names fields such as id and text."""
    widest = 0
    for index, row in enumerate(rows):
        texts = [cell.text for cell in row.cells] if index < SAMPLE_ROWS or row.number in sheet.header_rows else []
        if row.number in sheet.header_rows or (len(texts) > widest and fields.meaningful_fields(texts, options)):
            is_form = row.cells[0].emphasised and not row.cells[-1].emphasised and not row.cells[1].emphasised
            names = all(
                kind_of(text) in (WORD, PERIOD) or (kind_of(text) == CODE and text.isidentifier()) for text in texts
            )
            for cell in row.cells if names and not is_form else ():
                cell.look = cell.look._replace(declared=True)
        widest = max(widest, len(row.cells))


def _row_that_options_name(rows: Sequence[Row], options: ReadOptions) -> Row | None:
    chosen = [name for name in (options.id_field, options.text_field, options.title_field) if name]
    if not chosen or not rows:
        return None
    opening = rows[:SAMPLE_ROWS]
    named = (row for row in opening if any(fold(on_one_line(cell.text)) == fold(chosen[0]) for cell in row.cells))
    # Without the field, the widest row is the one whose names the refusal lists.
    return next(named, None) or max(opening, key=lambda row: len(row.cells))


def _has_own_header(found: Sequence[Region], groups: set[str]) -> bool:
    for region in found:
        if region.header:
            return not any(leaf.text in groups for leaf in region.header.leaves)
        if any(len(row.cells) > 1 for row in region.rows):
            return False
    return False
