"""Tables without vertical lines, whose columns show only in how the text is aligned."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ragpipe.readers.geometry import around, merged
from ragpipe.readers.pdf.order import Aligned
from ragpipe.readers.pdf.page import Page
from ragpipe.readers.pdf.tables.table import RULED_OFF
from ragpipe.readers.tables.grid import Cell, Look
from ragpipe.readers.tables.kinds import names_a_column


def cells_in(part: Aligned, page: Page) -> list[Cell]:
    """It is a table only if the text falls into columns, one piece to a cell and with few cells empty.

    The labels of a chart or a diagram often stand in two rows by chance, so two are too few without names.
    """
    rows, box = part.rows, part.box
    if page.paint.has_artwork(box) or any(box.overlaps(upright.grown(0.1)) for upright in page.paint.uprights):
        return []
    columns = merged(((cell.box.left, cell.box.right) for row in rows if len(row) > 1 for cell in row), 0)
    cells = list(_cells(part, [left for left, _ in columns], page))
    in_columns = len({(cell.top, cell.left) for cell in cells}) == len(cells) > 0.7 * len(columns) * len(rows)
    stray = any(not any(a < row[0].box.right and row[0].box.left < b for a, b in columns) for row in rows)
    if (
        in_columns
        and not stray
        and (len(rows) > 2 or sum(names_a_column(cell.text) for cell in rows[0]) * 2 > len(rows[0]))
    ):
        return cells
    return []


def _cells(part: Aligned, starts: Sequence[float], page: Page) -> Iterator[Cell]:
    ruled_off = _is_ruled_off(part, page)
    for top, row in enumerate(part.rows):
        for item in row:
            left = max(0, bisect_right(starts, item.box.left) - 1)
            fill = page.paint.behind(item.box) or RULED_OFF * (ruled_off and not top)
            yield Cell(item.text, top, left, top + 1, left + 1, Look(fill, item.bold))


def _is_ruled_off(part: Aligned, page: Page) -> bool:
    box = part.box
    heights = [rule.at for rule in page.paint.rules if rule.start < box.left + 5 and rule.end > box.right - 5]
    middles = [around(cell.box for cell in row).middle[1] for row in part.rows[:4]]
    return [any(a < y < b for y in heights) for a, b in pairwise(middles)] == [True, False, False]
