"""What a column holds, going by its first rows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import dropwhile, pairwise

from ragpipe.readers.tables.grid import Cell, Row
from ragpipe.readers.tables.header import Header, share
from ragpipe.readers.tables.kinds import (
    CODE,
    DATE,
    LABEL_CHARS,
    MARK,
    PERIOD,
    RANGE,
    SENTENCE,
    WORD,
    is_amount,
    is_figure,
    is_unit,
    kind_of,
    shape_of,
)

SAMPLE_ROWS = 30
DEEPEST = 12
ROW_NAMES = re.compile(r".*(?:項目名?|事項|区分|科目|費目|種[別類]|分類|item)", re.I)
_SOURCE = re.compile(r"(?:資料|出[典所]|注\d?)[:：)）].")
_EXAMPLE = re.compile(r"\W?(?:記[入載]|入力)?例\d?\W?|ex\W?", re.I)


def kinds_of(cells: Iterable[Cell]) -> list[str]:
    return [kind_of(cell.text) for cell in cells]


def usual_kind(cells: Sequence[Cell]) -> str:
    """The kind of nearly all of a column's values, or WORD if they are mixed."""
    kinds = kinds_of(cell for cell in cells if not is_unit(cell.text))
    counts = Counter(kinds if set(kinds) == {MARK} else (kind for kind in kinds if kind != MARK))
    if amounts := [kind for kind in counts if is_amount(kind)]:
        # Each row may have its own unit, and a number may happen to look like a year.
        years = sum(kind_of(cell.text) == PERIOD and cell.text.isdecimal() for cell in cells)
        if sum(counts[kind] for kind in amounts) + years + counts[RANGE] >= 0.8 * counts.total():
            return max(amounts, key=counts.__getitem__)
    return next((kind for kind, count in counts.items() if count >= 0.8 * counts.total()), WORD)


def may_name(cell: Cell) -> bool:
    """Whether it could be the name of a column of figures."""
    kind = kind_of(cell.text)
    return kind in (WORD, PERIOD, DATE, RANGE) or (kind == SENTENCE and len(cell.text) < 100 and "。" not in cell.text)


def under_each(cells: list[Cell], rows: Sequence[Row]) -> dict[Cell, list[Cell]]:
    return Header([Row(cells[0].top, cells)]).columns(rows[:SAMPLE_ROWS])


def holds_figures(cells: Sequence[Cell]) -> bool:
    """Whether a column is one of figures, once the rest of its header is passed."""
    values = list(dropwhile(may_name, cells))
    return len(cells) - len(values) < DEEPEST and are_figures(values)


def are_figures(cells: Sequence[Cell]) -> bool:
    """The numbers of the rows are none."""
    is_serial = len(cells) > 1 and [cell.text for cell in cells[:3]] == ["1", "2", "3"][: len(cells)]
    return is_amount(usual_kind(cells)) and not is_serial


def counts_up(cells: Sequence[Cell]) -> bool:
    numbers = [int(match[1]) for cell in cells if (match := re.fullmatch(r"(\d{1,2})[級号日]?", cell.text))]
    # Numbered columns go on from the page before.
    if len(numbers) > 4 and all(b == a + 1 for a, b in pairwise(numbers)):
        return True
    # The days of a calendar may start at any of them.
    return (
        len(numbers) > 2
        and (numbers[0] <= 1 or len(numbers) > 6)
        and all(b in (a + 1, 1) for a, b in pairwise(numbers))
    )


def is_data(columns: dict[Cell, list[Cell]]) -> bool:
    """Whether the supposed header holds a figure like those under it, as 1,040点 does over 600点."""
    if counts_up(list(columns)) or any("＼" in leaf.text for leaf in columns):
        return False
    if len(columns) > 2 and _EXAMPLE.fullmatch(next(iter(columns)).text):
        return True
    if share(len(leaf.text) > 2 * LABEL_CHARS for leaf in columns) > 0.3:
        return True
    if any(_SOURCE.match(leaf.text) for leaf in columns):
        return True
    years = {leaf.text for leaf in columns if leaf.text.isdecimal() and kind_of(leaf.text) == PERIOD}
    for leaf, cells in columns.items():
        kind = kind_of(leaf.text)
        # A code may look like a year, but years come in a series.
        if years == {leaf.text} and not leaf.emphasised and cells and all(c.text.isdecimal() for c in cells):
            return True
        if leaf.text[0] in "・○〇×" and kind != PERIOD and any(cell.text[0] == leaf.text[0] for cell in cells):
            return True
        if is_figure(kind) and kind in kinds_of(cells):
            return True
        if kind in (CODE, WORD) and share(shape_of(cell.text) == shape_of(leaf.text) != "" for cell in cells) > 0.6:
            return True
        if kind == PERIOD and cells and usual_kind(cells) == PERIOD and not leaf.emphasised:
            return True
    return False
