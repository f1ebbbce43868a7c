"""Where a sheet's tables begin and end, among its titles, forms and prose."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ragpipe.readers.tables.columns import SAMPLE_ROWS, usual_kind
from ragpipe.readers.tables.doubts import is_caption
from ragpipe.readers.tables.evidence import find_header, may_be_header, starts_table
from ragpipe.readers.tables.grid import Cell, Row, has_gap
from ragpipe.readers.tables.header import Header, share
from ragpipe.readers.tables.kinds import (
    MARK,
    PERIOD,
    SENTENCE,
    WORD,
    is_amount,
    is_figure,
    is_note,
    kind_of,
    names_a_column,
)

_INTERRUPTION_ROWS = 3
_FAR_RIGHT = 2**20
_FOOTNOTE = re.compile(r"[(（]?[※＊*注] ?\d{0,2}[)）]?")


@dataclass(frozen=True, slots=True)
class Region:
    """A table's header and the rows under it, or a run of rows that have no header."""

    header: Header | None
    rows: Sequence[Row]


def regions(rows: Sequence[Row]) -> Iterator[Region]:
    done = run = index = 0
    header: Header | None = None
    while index < len(rows):
        if index and _is_set_apart(rows[index - 1], rows[index]):
            run = index
        if header and index == done and index + 1 < len(rows) and (with_units := header.with_units(rows[index])):
            header, start = with_units, index + 1
            done = run = index = _Body(rows, start, header).end()
            yield Region(header, rows[start:index])
            continue
        if header and header.is_repeated_by(rows[index]) and index == done:
            header = header_at(rows[index : index + SAMPLE_ROWS], 0)
        else:
            header = header_at(rows, index) if may_be_header(rows, run, index) else None
        if not header:
            index += 1
            continue
        if done < index:
            yield Region(None, rows[done:index])
        start = index + len(header.rows)
        done = run = index = _Body(rows, start, header).end()
        yield from _side_by_side(header, rows[start:index])
    if done < len(rows):
        yield Region(None, rows[done:])


def _is_boxed(row: Row) -> bool:
    return any(cell.boxed for cell in row.cells)


def _is_set_apart(above: Row, row: Row) -> bool:
    def stands_out(row: Row) -> bool:
        return all(cell.emphasised for cell in row.cells)

    if has_gap(above, row) or len(above.cells) == 1:
        return True
    return _is_boxed(row) > _is_boxed(above) or stands_out(row) > stands_out(above)


def header_at(rows: Sequence[Row], index: int) -> Header | None:
    """The header that starts at a row, judged by the rows that are joined to it."""
    block = _joined(rows[index : index + SAMPLE_ROWS])
    if len(block) < 2:
        return None
    first, second = block[:2]
    if (
        has_gap(first, second)
        and len(second.cells) != len(first.cells)
        and not (_is_boxed(second) or _has_figures(second))
    ):
        return None
    declared = all(cell.look.declared for cell in first.cells)
    if not declared and _is_boxed(second) > _is_boxed(first) and not any(cell.emphasised for cell in first.cells):
        return None
    tabular = declared or any(len(row.cells) > 1 or _is_boxed(row) for row in block[1:3])
    header = find_header(block) if tabular else None
    above = rows[index - 1]
    if header and index and not is_caption(above) and not has_gap(above, first) and _is_same_grid(above, first):
        return header if starts_table(header, rows[max(0, index - 3) : index], block[len(header.rows) :]) else None
    return header


def _joined(rows: Sequence[Row]) -> list[Row]:
    """The rows up to a gap or the end of the borders. Statistics go on past both, as long as figures follow."""
    block = list(rows[:2])
    for index, (above, row) in enumerate(pairwise(rows[1:]), 2):
        if (has_gap(above, row) and len(block) > 2) or _is_boxed(above) > _is_boxed(row):
            following = next((later for later in rows[index : index + _INTERRUPTION_ROWS] if len(later.cells) > 1), row)
            cells = [cell for earlier in block for cell in earlier.own]
            if not _has_figures(following) or not any(map(following.cells[-1].overlaps, cells)):
                break
        block.append(row)
    return block


def _has_figures(row: Row) -> bool:
    return share(is_amount(kind_of(cell.text)) for cell in row.cells[1:]) >= 0.5


def _is_same_grid(above: Row, row: Row) -> bool:
    return _is_boxed(above) == _is_boxed(row) and {cell.left for cell in above.cells} <= {
        cell.left for cell in row.cells
    }


class _Body:
    """The rows under one header."""

    def __init__(self, rows: Sequence[Row], start: int, header: Header) -> None:
        self._rows, self._start, self._header = rows, start, header
        self._boxed = _is_boxed(rows[start])

    def end(self) -> int:
        index = self._start + 1
        while index < len(self._rows) and self._belongs(index):
            index += 1
        return index

    def _belongs(self, index: int) -> bool:
        above, row = self._rows[index - 1 : index + 1]
        gap = has_gap(above, row)
        if _FOOTNOTE.fullmatch(row.cells[0].text) and len(row.cells) == 2 and not _is_boxed(row):
            return False
        if self._header.is_repeated_by(row) or self._header.with_units(row) or self._header.is_ended_by(row):
            return False
        if len(row.cells) == 1 and row.cells[0].emphasised and _is_boxed(row) and not self._keeps_columns(index + 1):
            return False
        if (
            len(row.cells) == 1
            and row.cells[0].emphasised
            and any(map(self._header.is_repeated_by, self._rows[index + 1 : index + 2]))
        ):
            return False
        if self._boxed and _is_boxed(row) and not self._header.fits(row):
            return False
        after_caption = len(above.cells) == 1 < len(self._header.leaves) and not _is_boxed(above)
        if (gap or after_caption or self._header.is_like(row)) and len(row.cells) > 1 and header_at(self._rows, index):
            return False
        if len(row.cells) == 1 < len(self._header.leaves) and not _is_boxed(row):
            if self._boxed:
                return bool(self._header.figures) and self._resumes(index)
            return self._resumes(index) or (not gap and self._is_lone_value(index))
        if gap or after_caption or (self._boxed and not _is_boxed(row)):
            leaves_boxes = gap and self._boxed and not _is_boxed(row)
            return self._fits(index, needs_figures=leaves_boxes) and (not leaves_boxes or len(self._header.figures) > 1)
        return True

    def _keeps_columns(self, index: int) -> bool:
        """Whether the row after a shaded band is one of this table, and not the next part of a form."""
        band = self._rows[index - 1].cells[0]
        if index == len(self._rows) or self._header.figures or sum(map(band.overlaps, self._header.leaves)) < 2:
            return True
        earlier = self._rows[self._start : min(index - 1, self._start + SAMPLE_ROWS)]
        cells = [*self._header.leaves, *(cell for row in earlier for cell in row.cells)]
        spans = {(cell.left, cell.right) for cell in cells}
        following = self._rows[index].cells
        return all((cell.left, cell.right) in spans for cell in following) or (
            len(following) == 1 and following[0].emphasised
        )

    def _resumes(self, index: int) -> bool:
        """Whether the table goes on after this row, which names a group of its rows."""
        for later in range(index + 1, min(index + 1 + _INTERRUPTION_ROWS, len(self._rows))):
            if len(self._rows[later].cells) > 1:
                apart = any(has_gap(*pair) for pair in pairwise(self._rows[index - 1 : later + 1]))
                return not header_at(self._rows, later) and self._fits(later, needs_figures=apart)
        return False

    def _is_lone_value(self, index: int) -> bool:
        (cell,) = self._rows[index].cells
        if cell.emphasised or is_note(cell.text) or (index + 1 < len(self._rows) and header_at(self._rows, index + 1)):
            return False
        kinds = {kind_of(other.text) for other in self._column(cell, index)}
        return kind_of(cell.text) in kinds or (kind_of(cell.text) == WORD and SENTENCE in kinds)

    def _column(self, cell: Cell, index: int) -> list[Cell]:
        earlier = self._rows[self._start : min(index, self._start + SAMPLE_ROWS)]
        return [other for row in earlier for other in row.own if other.overlaps(cell)]

    def _fits(self, index: int, *, needs_figures: bool = False) -> bool:
        """Whether a row after an interruption has the columns, and the kinds of value, of those before it."""
        row = self._rows[index]
        first = next(
            (early for early in self._rows[self._start : self._start + SAMPLE_ROWS] if len(early.cells) > 1), row
        )
        # The names of the rows need no header.
        edge = min((leaf.left for leaf in self._header.figures), default=0)
        cells = [cell for cell in row.cells if cell.right > edge]
        if not cells or not all(map(self._header.over, cells)):
            return False
        if row.cells[0].emphasised and row.cells[0].look != first.cells[0].look and not (self._boxed or edge):
            return False
        columns = self._header.columns(self._rows[self._start : min(index, self._start + SAMPLE_ROWS)])
        kinds = [(usual_kind(columns.get(self._header.over(cell)[-1], [])), kind_of(cell.text)) for cell in cells]
        # A total may have few cells, but they are under amounts. A tally that only stands below the table is none.
        is_total = edge and _has_figures(row) and any(is_amount(usual) for usual, _ in kinds)
        if not is_total and len(cells) < 0.6 * sum(cell.right > edge for cell in first.cells):
            return False
        figures = [kind in (MARK, PERIOD) or is_figure(kind) for usual, kind in kinds if is_figure(usual)]
        return all(figures) and (bool(figures) or not needs_figures)


def _side_by_side(header: Header, rows: Sequence[Row]) -> Iterator[Region]:
    """Tables that stand beside each other have an empty column between them, and share no row."""
    edge = max((leaf.right for leaf in header.leaves if leaf.boxed or leaf.emphasised), default=0)
    outside = [leaf for leaf in header.leaves if leaf.left >= edge]
    if (
        edge
        and outside
        and outside[0].left > edge
        and not any(leaf in header.figures or leaf.text == header.leaves[0].text for leaf in outside)
    ):
        # Plain text that stands clear of a ruled table only happens to start in the header's row.
        inside = header.within([part for row in header.rows if (part := _within(row, 0, edge)).own])
        yield from _side_by_side(inside, [part for row in rows if (part := _within(row, 0, edge)).own])
        yield Region(None, [part for row in (*header.rows, *rows) if (part := _within(row, edge, _FAR_RIGHT)).own])
        return
    pairs = list(pairwise(header.leaves))
    gaps = [(a.right, b.left) for a, b in pairs if a.right < b.left]
    edges = [
        right
        for left, right in (gaps if len(gaps) * 2 < len(pairs) else ())
        if not any(cell.left < right and left < cell.right for row in (*header.rows, *rows) for cell in row.cells)
    ]
    spans = list(pairwise([0, *edges, _FAR_RIGHT])) if edges else []
    tops = [[part for row in header.rows if (part := _within(row, *span)).own] for span in spans]
    bodies = [[part for row in rows if (part := _within(row, *span)).own] for span in spans]
    # One table with a spacer column has distinct names, and values on both sides down to its last row.
    ends_early = any(
        body and len(body) < len(rows) and body[-1].number == rows[len(body) - 1].number for body in bodies
    )
    names = [name for top in tops if top for name in {cell.text for cell in top[-1].cells}]
    has_row_names = all(top and top[-1].cells[0] not in header.figures for top in tops[1:])
    if (
        edges
        and has_row_names
        and (len(set(names)) < len(names) or (ends_early and all(len(top[-1].cells) > 1 for top in tops)))
    ):
        for top, body in zip(tops, bodies, strict=True):
            # The first of a list of choices is not the name of the others.
            is_list = len(top[-1].cells) == 1 and not names_a_column(top[-1].cells[0].text)
            yield Region(None, [*top, *body]) if is_list else Region(header.within(top), body)
    else:
        yield Region(header, rows)


def _within(row: Row, left: int, right: int) -> Row:
    return replace(row, cells=[cell for cell in row.cells if left <= cell.left < right])
