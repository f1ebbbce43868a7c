"""What only happens to stand side by side on a sheet: two tables, or a table and notes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median_low

from ragpipe.readers.tables.boxes import Frame, Walls, boxed_rows
from ragpipe.readers.tables.columns import are_figures
from ragpipe.readers.tables.grid import Cell, Row, has_gap, rows_of
from ragpipe.readers.tables.header import share
from ragpipe.readers.tables.kinds import MARK, SENTENCE, is_amount, kind_of
from ragpipe.readers.tables.regions import Region, regions

_CAPTION_ROWS = 2
_HEADER_ROWS = 4
_ARROWS = "←⇐⬅"


def in_reading_order(cells: list[Cell], borders: Mapping[int, Mapping[int, int]]) -> list[Region]:
    """A sheet's regions. What stands to the right of something else is read by itself, after it."""
    walls = Walls(borders)
    ruled = walls.frames()
    by_row = {row.number: row.own for row in rows_of(cells)}
    cuts = [(edge, table) for table in ruled if _is_table(table, by_row) for edge in (table.left, table.right)]
    panes: list[list[Cell]] = []
    for edge, table in sorted(cuts, key=lambda cut: -cut[0]):
        if _parts_two_things(edge, table, ruled, by_row):
            panes.append(_take_right_side(edge, table, ruled, by_row))
    rows = boxed_rows(cells, borders, walls)
    found = list(regions(rows_of(cell for row in by_row.values() for cell in row) if panes else rows))
    for pane in filter(None, map(rows_of, reversed(panes))):
        found = _with_pane(found, pane)
    return found


def _is_table(frame: Frame, by_row: Mapping[int, list[Cell]]) -> bool:
    rows = ([cell for cell in by_row.get(at, ()) if frame.left <= cell.left < frame.right] for at in frame.rows)
    filled = [len(row) for row in rows if row]
    return len(filled) > 2 and sum(count > 1 for count in filled) > 1


def _sides(edge: int, cells: Sequence[Cell]) -> tuple[list[Cell], list[Cell]]:
    return [cell for cell in cells if cell.left < edge], [cell for cell in cells if cell.left >= edge]


def _parts_two_things(edge: int, table: Frame, ruled: Sequence[Frame], by_row: Mapping[int, list[Cell]]) -> bool:
    """Whether the text beyond one edge of a ruled table is no part of its rows."""
    is_left = edge == table.left
    rows = [_sides(edge, by_row.get(at, ())) for at in table.rows]
    beside = [side for left, right in rows if (side := left if is_left else right)]
    if not beside or any(left and left[-1].right > edge for left, _ in rows):
        return False
    # Values need the names on their left, a row's number needs its row, and an arrow points at one.
    firsts = [right[0] for _, right in rows if right]
    if are_figures(firsts[len(firsts) // 2 :]) and not any(cell.text == "1" for cell in firsts[:3]):
        return False
    if share(all(map(_is_value, side)) or side[0].text[0] in _ARROWS for side in beside) > 0.6:
        return False
    nearest = median_low(side[-1].right - 1 if is_left else side[0].left for side in beside)
    for other in ruled:
        if other.left <= nearest < other.right and other.shares_rows(table):
            # Two that end together may be one table with a spacer column, which only its header can tell.
            return not (_ends_with(table, other, ruled) or _ends_with(other, table, ruled))
    inside, beyond = _sides(edge, by_row.get(table.bottom, ()))[:: -1 if is_left else 1]
    if beyond and not inside and rows[-1][not is_left]:
        # The notes go on where the table ends.
        return True
    body = rows[next((at for at in range(1, min(_HEADER_ROWS, len(rows))) if rows[at][0]), 1) :]
    names_rows = is_left and all(left and kind_of(left[0].text) != SENTENCE for left, right in body if right)
    touches = any(side[-1].right == edge if is_left else side[0].left == edge for side in beside)
    return not touches and not names_rows


def _ends_with(frame: Frame, beside: Frame, ruled: Sequence[Frame]) -> bool:
    """Whether a frame, or one that continues it after a band, ends in the same row as the one beside it."""
    return any((part.left, part.right, part.bottom) == (frame.left, frame.right, beside.bottom) for part in ruled)


def _is_value(cell: Cell) -> bool:
    return is_amount(kind_of(cell.text)) or kind_of(cell.text) == MARK


def _take_right_side(edge: int, table: Frame, ruled: Sequence[Frame], by_row: dict[int, list[Cell]]) -> list[Cell]:
    """Take it out of `by_row`, with its caption and as far as it goes on."""
    level = [table, *(other for other in ruled if other.left >= edge and other.shares_rows(table))]
    top, bottom = min(other.top for other in level), max(other.bottom for other in level)

    def is_free(row: int) -> bool:
        crossed = any(other.left < edge < other.right and row in other.rows for other in ruled)
        return not crossed and bool(_sides(edge, by_row.get(row, ()))[1])

    for _ in range(_CAPTION_ROWS):
        top -= is_free(top - 1)
    while is_free(bottom):
        below = (other.bottom for other in ruled if other.left >= edge and bottom in other.rows)
        bottom = max(below, default=bottom + 1)
    taken: list[Cell] = []
    for row in range(top, bottom):
        by_row[row], right = _sides(edge, by_row.get(row, ()))
        taken += right
    return taken


def _with_pane(found: list[Region], pane: Sequence[Row]) -> list[Region]:
    """Put a pane's regions after the table, or the run of lines, that it stands beside."""
    end = pane[-1].number
    parts = [part for region in found for part in _parted_after(end, region)]
    starts = ((part.header.rows if part.header else part.rows)[0].number for part in parts)
    at = next((index for index, start in enumerate(starts) if start > end), len(parts))
    return [*parts[:at], *regions(pane), *parts[at:]]


def _parted_after(end: int, region: Region) -> Iterator[Region]:
    pairs = enumerate(pairwise(region.rows), 1) if not region.header and region.rows[0].number <= end else ()
    if at := next((index for index, (above, row) in pairs if row.number > end and has_gap(above, row)), 0):
        yield from (Region(None, region.rows[:at]), Region(None, region.rows[at:]))
    else:
        yield region
