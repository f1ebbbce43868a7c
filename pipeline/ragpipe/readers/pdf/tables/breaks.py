"""Tables that a page break interrupts."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from ragpipe.readers.pdf.lines import Line, rows_of_lines
from ragpipe.readers.pdf.order import Part
from ragpipe.readers.pdf.page import Page
from ragpipe.readers.pdf.paragraphs import Paragraph
from ragpipe.readers.pdf.ruling import SNAP
from ragpipe.readers.pdf.tables.table import PageTable, nearest
from ragpipe.readers.pdf.tables.unruled import take_tables
from ragpipe.readers.pdf.tables.values import is_amount
from ragpipe.readers.wrapping import joined

_AGAIN = re.compile(r"[(（]?(?:単位.{1,12}|.{0,40}(?:続き|つづき|continued)[)）]?)", re.I)
"""What is said again above the rest of a table."""
_LEVELS_CARRIED = 8
_SUBTITLE_HEIGHT = 36
_HEADER_ROWS, _HEADER_CHARS = 4, 40


def find_unruled_tables(pages: Sequence[Page]) -> None:
    """Each page is searched with the foot of the one before above it, where a table's header may be left behind."""
    for before, page in zip([None, *pages], pages, strict=False):
        earlier = max(before.tables, key=lambda table: table.box.bottom, default=None) if before else None
        carried: dict[Line, Line] = {}
        # A slide starts anew, unless a table goes on.
        if before and (earlier or before.box.width < before.box.height):
            foot = [line for line in before.lines if not earlier or line.box.top > earlier.box.bottom]
            levels = rows_of_lines([line for line in foot if not line.direction])
            carried = _moved_above(levels[-_LEVELS_CARRIED:], page)
            earlier = earlier if len(carried) == len(foot) else None
        lines = [*carried, *page.lines]
        taken = [table.box for table in page.tables] + [figure.box for figure in page.figures]
        found = take_tables(lines, page.paint, taken, earlier)
        page.tables += found
        _lend_headers(page, found)
        page.lines = [line for line in lines if line not in carried]
        if before and found:
            used = {line for moved, line in carried.items() if moved not in lines}
            before.lines = [line for line in before.lines if line not in used]


def _lend_headers(page: Page, unruled: Sequence[PageTable]) -> None:
    """Statistics draw boxes around their header only. It names the figures under it, and those after a subtitle."""
    for head in [table for table in page.tables if unruled and not table.columns and len(table.edges) > 3]:
        depth = max(cell.bottom for cell in head.cells)
        if depth > _HEADER_ROWS or sum(is_amount(cell.text) for cell in head.cells) > 1:
            continue
        bottom = head.box.bottom
        for table in sorted(unruled, key=lambda table: table.box.top):
            places = [bisect_right(head.edges, (left + right) / 2) - 1 for left, right in table.columns]
            fits = places == sorted({*places} - {-1, len(head.edges) - 1}) and len(places) > 0.7 * len(head.edges) - 1
            if not fits or table.has_header or not -SNAP < table.box.top - bottom < _SUBTITLE_HEIGHT:
                continue
            table.cells = [replace(cell) for cell in head.cells] + [
                replace(c, top=c.top + depth, bottom=c.bottom + depth, left=places[c.left], right=places[c.left] + 1)
                for c in table.cells
            ]
            table.edges, table.columns, bottom = head.edges, [], table.box.bottom
            page.tables = [other for other in page.tables if other is not head]


def _moved_above(levels: list[list[Line]], page: Page) -> dict[Line, Line]:
    """Copies of the last levels that hold no figure, set just above the page's own text, each with its original."""
    start = max((n + 1 for n, level in enumerate(levels) if any(is_amount(line.text) for line in level)), default=0)
    lines = [line for level in levels[start:] for line in level]
    top = min((line.box.top for line in page.lines), default=None)
    if not lines or top is None or any(table.box.top < top for table in page.tables):
        return {}
    shift = top - max(line.box.bottom + line.size / 2 for line in lines)
    return {
        replace(line, box=line.box._replace(top=line.box.top + shift, bottom=line.box.bottom + shift), parts=()): line
        for line in lines
    }


def join_tables(page: Sequence[Part], following: Sequence[Part]) -> None:
    """Let the table that opens a page go on from the one that ended the page before, if it has the same columns."""
    earlier = page[-1] if page else None
    table = next(
        (part for part in following if not (isinstance(part, Paragraph) and _AGAIN.fullmatch(part.text))), None
    )
    if not isinstance(earlier, PageTable) or not isinstance(table, PageTable) or not earlier.cells:
        return
    names = [cell.text for cell in table.cells if not cell.top]
    repeats = names == [cell.text for cell in earlier.cells if not cell.top]
    if table.columns:
        table.continued = table.continued or (repeats and len(table.columns) == len(earlier.columns))
        return
    if not (repeats or table is following[0]) or not _take_columns(earlier, table):
        return
    table.continued = True
    if _is_only_a_header(earlier, table):
        # A row that is cut in two has no line under it.
        if earlier.open_below and not any(is_amount(cell.text) for cell in table.cells if not cell.top):
            _finish_row(earlier, table)
        rows = max(cell.bottom for cell in earlier.cells) - min((cell.top for cell in table.cells), default=0)
        table.cells = earlier.cells + [replace(c, top=c.top + rows, bottom=c.bottom + rows) for c in table.cells]
        earlier.cells, table.continued, table.title = [], False, None
        return
    bottom = max(cell.bottom for cell in earlier.cells)
    last = {cell.left for cell in earlier.cells if cell.bottom == bottom}
    rest = {cell.left for cell in table.cells if not cell.top}
    if rest < last and rest & earlier.unfinished and rest & {min(last)} <= earlier.unfinished:
        _finish_row(earlier, table)


def _take_columns(earlier: PageTable, table: PageTable) -> bool:
    """Number the columns as `earlier` does, if they are the same. Left and right pages may differ in margin."""
    if len(table.edges) < 3 or not earlier.edges:
        return False
    shift = table.edges[0] - earlier.edges[0]
    numbers = [nearest(earlier.edges, x - shift) for x in table.edges]
    same = all(abs(x - shift - earlier.edges[n]) < SNAP for x, n in zip(table.edges, numbers, strict=True))
    # A line may be missing, where it ran only through the header or through the rows above a total.
    if not same or numbers[-1] != len(earlier.edges) - 1:
        return False
    if len(numbers) < 0.7 * len(earlier.edges) and not earlier.open_below:
        return False
    for cell in table.cells:
        cell.left, cell.right = numbers[cell.left], numbers[cell.right]
    table.unfinished = {numbers[column] for column in table.unfinished}
    table.edges = [x + shift for x in earlier.edges]
    return True


def _is_only_a_header(earlier: PageTable, table: PageTable) -> bool:
    """Whether the page ended before the table's first figures, and the next does not repeat its header."""
    names = [cell.text for cell in earlier.cells]
    if earlier.continued or any(is_amount(name) or len(name) > _HEADER_CHARS for name in names):
        return False
    rows = len({cell.top for cell in earlier.cells})
    has_figures = any(is_amount(cell.text) for cell in table.cells)
    return rows <= (_HEADER_ROWS if has_figures else 1) and names[0] not in (cell.text for cell in table.cells[:1])


def _finish_row(earlier: PageTable, table: PageTable) -> None:
    """Hand the first row back, as the rest of one that the page break cut in two."""
    bottom = max(cell.bottom for cell in earlier.cells)
    for cell in (cell for cell in table.cells if not cell.top):
        above = [other for other in earlier.cells if (other.left, other.right) == (cell.left, cell.right)]
        if above and (last := max(above, key=lambda other: other.bottom)).bottom == bottom:
            last.text, last.bottom = joined(last.text, cell.text), bottom + cell.bottom - 1
        else:
            earlier.cells.append(replace(cell, top=bottom - 1, bottom=bottom + cell.bottom - 1))
    table.cells = [cell for cell in table.cells if cell.top]
