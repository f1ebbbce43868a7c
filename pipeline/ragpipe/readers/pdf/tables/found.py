"""What the ways of finding a table without vertical lines have in common."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ragpipe.readers.geometry import around
from ragpipe.readers.pdf.lines import Line
from ragpipe.readers.pdf.tables.columns import column_of
from ragpipe.readers.pdf.tables.table import Extent, Level
from ragpipe.readers.pdf.tables.values import is_value

# In ems.
ROW_GAP = 3.3
_PROSE_WIDTH = 13
_LEADER = re.compile(r"[.…‥・･·]{4}")
FAR = float("inf")


@dataclass(slots=True)
class Found:
    """A table's text, as levels from the top."""

    header: list[Level]
    body: list[Level]
    columns: list[Extent]
    continued: bool = False
    walls: list[float] = field(default_factory=list)
    """The heights of the lines between its rows, if it has them throughout."""
    lines: set[Line] = field(init=False)

    def __post_init__(self) -> None:
        self.lines = {line for level in self.header + self.body for line in level}


def gap_between(upper: Level, lower: Level) -> float:
    """In ems, whichever of the two stands higher."""
    a, b = (around(line.box for line in level) for level in (upper, lower))
    return max(b.top - a.bottom, a.top - b.bottom) / min(upper[0].size, lower[0].size)


def is_prose(lines: Sequence[Line]) -> bool:
    wide = [line for line in lines if line.box.width > _PROSE_WIDTH * line.size]
    edge = max((line.box.right for line in wide), default=0)
    flush = sum(edge - line.box.right < 1.5 * line.size for line in wide)
    return (
        flush * 2 > len(lines)
        and flush > 1
        and any(re.search(r"。|[a-z][.,] |[ぁ-ん][、，]", line.text) for line in wide)
    )


def are_rows(rows: Sequence[Level], columns: Sequence[Extent]) -> bool:
    """A table has one figure to a cell, and names in its rows. The labels of a diagram have neither."""
    if sum(len(level) > 1 for level in rows) * 3 < len(rows):
        return False
    rows = [level for level in rows if len(level) > 1]
    shared = 0
    for level in rows:
        places = [column_of(line, columns) for line in level if is_value(line.text)]
        shared += len(set(places)) < len(places)
    named = sum(len(level) > 1 and column_of(level[0], columns) == 0 for level in rows)
    leaders = sum(bool(_LEADER.search(line.text)) for level in rows for line in level)
    filled = sum(map(len, rows)) / (len(rows) * len(columns))
    few = len(columns) < 3 and leaders * 2 > len(rows)
    return shared * 10 <= len(rows) and (named * 2 >= len(rows) or filled > 0.7) and filled > 0.35 and not few
