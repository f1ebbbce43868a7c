"""A sheet without access columns: a record for each row of its tables, and one document for its prose and forms."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.readers.tables import fields, lines
from ragpipe.readers.tables.doubts import is_caption
from ragpipe.readers.tables.grid import Cell, Row, has_gap
from ragpipe.readers.tables.groups import SERIAL, Groups
from ragpipe.readers.tables.header import Header
from ragpipe.readers.tables.kinds import DATE, PERIOD, WORD, kind_of
from ragpipe.readers.tables.regions import Region
from ragpipe.readers.tables.row_text import labelled, line, plain, without_header
from ragpipe.readers.tables.sheet_records import Records, Sheet
from ragpipe.readers.wrapping import on_one_line, splits_japanese, unbroken
from ragpipe.records import CONTENTS, Document, Failure

_NUMBERED = re.compile(r"(\d{1,2}(?:[.．]\d{1,2})*)(?:[.．]\s*|\s+)[^\d\s][^。|]{0,50}")
_MARKED = re.compile(r"[■◆▼●]\s*[^。|]{1,40}(?<!ます)(?<!さい)|【[^。|]{1,40}】")
_BULLET = re.compile(r"[\d.．]{1,12}[.．]|\d+(?:\.\d+){2,}|[(（]?[\d-]{1,8}[)）]|[・※■●○◆①-⑳-]")
# What a colour or a sign means. The sample itself is a cell or a shape to the left.
_LEGEND = re.compile(r"\W?\s*(?:[:：=＝…]|・・・)")
_MARKED_LEVEL = 9
_WRAPPED_CHARS = 30
_PROSE_ROWS = 10
_CAPTION_GAP = 2


class OpenSheet:
    """A sheet that has no access columns."""

    def __init__(self, sheet: Sheet, options: ReadOptions) -> None:
        self._sheet, self._options = sheet, options
        self._outline = Outline()
        self._outline.marks = (CONTENTS,) if sheet.name.strip().lower() in ("目次", "contents") else ()
        self._levels: dict[int, tuple[str, Cell]] = {}
        """The headings in force, each with its first cell."""
        self._rows_here = self._prose_rows = 0
        self._last = ""

    def read(self, found: Sequence[Region]) -> Iterator[Document | Failure]:
        tables = [region for region in found if region.header]
        loose = [row for region in found if not region.header for row in region.rows]
        # In a text that was typed on a sheet, a small table says little apart from the prose around it.
        is_text = len(tables) > 1 and len(loose) >= max(_PROSE_ROWS, sum(len(table.rows) for table in tables) / 2)
        titles = self._titles(found)
        records: list[tuple[Region, tuple[str, ...]]] = []
        caption: tuple[str, ...] = ()
        after_text = False
        for region, following in pairwise([*found[bool(titles) :], Region(None, [])]):
            if region.header:
                self._end_headings(region.header.rows[0])
            if not region.header:
                caption = self._add_loose(region.rows, following.header)
            elif is_text:
                for row in region.header.rows:
                    self._add(row, line(plain(self._shown(row).own)), literal=True)
                for row in region.rows:
                    self._add(row, line(labelled(self._shown(row), region.header)), literal=True)
            else:
                # Where only the units change, or the header is repeated, the table goes on under its caption.
                last, first_row = records[-1][0].header if records else None, region.header.rows[0]
                goes_on = not after_text and last and last.is_repeated_by(first_row)
                corner = (
                    on_one_line(cell.text)
                    for cell in region.header.leaves
                    if cell in region.header.corner and len(cell.text) > 1 and region.header.figures
                )
                above = (*titles, *(name for name, _ in self._levels.values()), *caption, *dict.fromkeys(corner))
                records.append((region, records[-1][1] if goes_on else above))
                caption = ()
                if _is_mostly_empty(region.header, self._unused_names(region.header, region.rows)):
                    for row in region.header.rows:
                        self._add(row, line(plain(self._shown(row).own)), literal=True)
            after_text = not region.header
        if self._prose_rows or not records:
            for document in self._outline.finish():
                yield replace(document, title="", place=document.sections[0].location)
        for region, headings in records:
            assert region.header
            maker = Records(self._sheet, region.header, self._options)
            groups = Groups().names(region.header, [self._shown(row) for row in region.rows])
            unused = self._unused_names(region.header, region.rows)
            unused = [] if _is_mostly_empty(region.header, unused) else unused
            for row, group in zip(region.rows, groups, strict=True):
                if row.number not in self._sheet.hidden_rows and not _is_blank(row, region.header):
                    yield maker.of(row, headings + group, unused)
                    unused = []

    def _unused_names(self, header: Header, rows: Sequence[Row]) -> list[str]:
        """Those of the columns without a value, which would else be in no record."""
        empty = [leaf for leaf in header.leaves if self._sheet.shows(leaf)]
        for row in rows:
            if empty and not _is_blank(row, header):
                used = {above[-1] for cell in row.cells if (above := header.over(cell))}
                empty = [leaf for leaf in empty if leaf not in used]
        return [name for leaf in empty if (name := Header.name(header.over(leaf)))]

    def _shown(self, row: Row) -> Row:
        return replace(row, cells=list(filter(self._sheet.shows, row.cells)))

    def _titles(self, found: Sequence[Region]) -> tuple[str, ...]:
        """The few lines above a sheet's one table, which may have its header repeated."""
        headers = {tuple(cell.text for cell in region.header.rows[0].cells) for region in found if region.header}
        if len(headers) != 1 or found[0].header or not all(region.header for region in found[1:-1]):
            return ()
        if any(cell.boxed for row in found[0].rows if len(row.cells) > 1 for cell in row.cells):
            return ()
        if found[0].rows[-1].number >= min(region.header.rows[0].number for region in found if region.header):
            return ()
        titles = tuple(line(plain(self._shown(row).own)) for row in found[0].rows)
        return titles if sum(map(len, titles)) <= fields.CAPTION_CHARS and not any(map(_LEGEND.match, titles)) else ()

    def _add_loose(self, rows: Sequence[Row], below: Header | None) -> tuple[str, ...]:
        """Returns the last rows, if they read as the caption and the unit of the table `below`."""
        rows = [shown for row in rows if (shown := self._shown(row)).own]
        texts = [_prose(row) for row in rows]
        caption: tuple[str, ...] = ()
        index = 0
        while index < len(rows):
            row, text, above, caption = rows[index], texts[index], caption, ()
            end = index + 1
            self._end_headings(row)
            if is_caption(row) or (text and index + 1 == len(rows) and kind_of(text.strip("()（）")) in (PERIOD, DATE)):
                text = line(plain(row.own))
                self._add(row, text, literal=True)
                caption = (*above, text)
            elif not text:
                while (
                    end < len(rows)
                    and not texts[end]
                    and not is_caption(rows[end])
                    and not has_gap(rows[end - 1], rows[end])
                ):
                    end += 1
                for number, values in without_header(rows[index:end]):
                    self._add(Row(number, []), values, literal=True)
            elif (level := _level(text, texts[end : end + 1])) and not self._outline.marks:
                # Numbers that start again further in are those of a part.
                place = row.cells[0].left + row.cells[0].indent
                outer = [
                    at
                    for at, (_, cell) in self._levels.items()
                    if cell.left + cell.indent + 0.5 < place and at < _MARKED_LEVEL
                ]
                level = max(level, max(outer, default=0) + 1)
                self._locate(row, self._rows_here > 0)
                self._outline.heading(level, text)
                self._levels = {at: heading for at, heading in self._levels.items() if at < level}
                self._levels[level] = text, row.cells[0]
                self._last = ""
            else:
                ends_text = bool(self._last and index and not has_gap(rows[index - 1], row))
                self._add(row, text)
                is_name = kind_of(text) == WORD and not text.startswith("※") and not _LEGEND.match(text)
                is_near = not below or below.rows[0].number - row.cells[-1].bottom <= _CAPTION_GAP
                if is_name and is_near and not (ends_text and below and has_gap(row, below.rows[0])):
                    caption = (text,)
            index = end
        if below and rows and rows[-1].number >= below.rows[0].number:
            # They stand beside the table.
            return ()
        self._prose_rows -= len(caption) if below else 0
        return caption

    def _end_headings(self, row: Row) -> None:
        """A heading does not reach what starts well to its left: it was an item in a box or a column of its own."""
        for level, (_, cell) in reversed(list(self._levels.items())):
            if row.cells[0].left < cell.left - 1:
                self._outline.heading(level, "")
                del self._levels[level]

    def _locate(self, row: Row, anew: bool) -> None:
        if anew or not self._outline.location:
            self._outline.location, self._rows_here = self._sheet.place(row), 0

    def _add(self, row: Row, text: str, *, literal: bool = False) -> None:
        joined = not literal and len(self._last) >= _WRAPPED_CHARS and splits_japanese(self._last, text)
        self._locate(row, self._rows_here >= lines.ROWS_PER_LOCATION and not joined)
        self._outline.add(text, joined=joined, literal=literal)
        self._last = "" if literal else text
        self._rows_here += 1
        self._prose_rows += 1


def _is_mostly_empty(header: Header, unused: Sequence[str]) -> bool:
    """A schedule that is drawn in arrows, or a form that is not filled in, has its header as a line of text."""
    return len(unused) * 2 > len(header.leaves)


def _is_blank(row: Row, header: Header) -> bool:
    """A form numbers its rows before they are filled in."""
    first = row.cells[0]
    return (
        len(row.cells) == 1 < len(header.leaves)
        and first.text.isdigit()
        and bool(SERIAL.fullmatch(header.label(first)))
    )


def _prose(row: Row) -> str:
    """The row's text if it is one line of prose, whose number or bullet may have a cell of its own."""
    *bullets, last = row.cells
    if len(bullets) > 1 or not all(_BULLET.fullmatch(cell.text) for cell in bullets):
        return ""
    return " ".join([*(cell.text for cell in bullets), unbroken(last.text)])


def _level(text: str, following: Sequence[str]) -> int:
    """Of a heading such as 3.2 画面構成. Where one of the same depth follows at once, it is a list's item."""

    def depth(text: str) -> int:
        numbered = None if "\n" in text else _NUMBERED.fullmatch(text)
        return len(re.findall(r"\d+", numbered[1])) if numbered else _MARKED_LEVEL * bool(_MARKED.fullmatch(text))

    return 0 if following and 0 < depth(following[0]) <= depth(text) else depth(text)
