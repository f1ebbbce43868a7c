"""Tables that name a group of rows once, and leave those columns empty in the rows below."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from ragpipe.readers.tables.grid import Cell, Row
from ragpipe.readers.tables.header import Header
from ragpipe.readers.tables.kinds import CODE, WORD, kind_of
from ragpipe.readers.wrapping import on_one_line

SERIAL = re.compile(r"no\.?|[#№]|項番|連番|通番", re.I)
_TOTAL = re.compile(r"(?:総?合|総)? ?計|(?:grand )?total", re.I)
_NAME_CHARS = 40


def group_names(header: Header, rows: Sequence[Row], shows: Callable[[Cell], bool]) -> Iterator[str]:
    """For each row, the name of the group that it continues, or "". An empty cell may mean none, so it stays empty."""
    cells = [[cell for cell in row.cells if not SERIAL.fullmatch(header.label(cell))] for row in rows]
    edge = _end_of_group_columns(header, cells)
    above: list[Cell] = []
    for own in cells:
        goes_on = own and not _TOTAL.fullmatch(on_one_line(own[0].text))
        above = [cell for cell in above if goes_on and cell.right <= own[0].left]
        names = (cell.text for cell in above if shows(cell) and kind_of(cell.text) in (WORD, CODE))
        yield " ".join(on_one_line(name) for name in names if len(name) <= _NAME_CHARS)
        above += (cell for cell in own if cell.right <= edge)


def _end_of_group_columns(header: Header, rows: Sequence[Sequence[Cell]]) -> int:
    """They are the first columns, filled in the first row and empty in a third of the rows or more."""
    filled = Counter(cell.left for cells in rows for cell in cells)
    first = {cell.left for cells in rows[:1] for cell in cells}
    leaves = (leaf for leaf in header.leaves if not SERIAL.fullmatch(header.label(leaf)))
    sparse = list(takewhile(lambda leaf: leaf.left in first and filled[leaf.left] * 3 <= len(rows) * 2, leaves))
    # With a single value, a column may as well be a remark on the first row.
    return sparse[-1].right if sparse and (filled[sparse[0].left] > 1 or len(sparse) > 1) else 0
