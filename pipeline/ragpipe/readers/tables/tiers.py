"""How many rows a header has."""

from collections.abc import Sequence

from ragpipe.readers.tables.columns import (
    counts_up,
    holds_figures,
    is_data,
    kinds_of,
    may_name,
    under_each,
)
from ragpipe.readers.tables.grid import Cell, Row, has_gap
from ragpipe.readers.tables.header import mostly_names, share
from ragpipe.readers.tables.kinds import (
    CODE,
    MARK,
    SENTENCE,
    WORD,
    is_amount,
    is_unit,
    kind_of,
)


def is_tier(header: Sequence[Row], row: Row, rest: Sequence[Row]) -> bool:
    """Whether `row` is one more row of the `header` above it."""
    upper, cells = header[-1], row.own
    columns = under_each(cells, rest)
    if is_data(columns):
        return False
    if all(cell.look.declared for cell in (*upper.cells, *row.cells)):
        return not all(cell.look.declared for cell in rest[-1].cells)
    groups = [cell for cell in upper.cells if cell.right - cell.left > 1 and sum(map(cell.overlaps, cells)) > 1]
    beside_merged = len(cells) < len(row.cells)
    over_figures = [cell for cell, under in columns.items() if holds_figures(under)]
    if any(is_amount(kind_of(cell.text)) for cell in over_figures) and not counts_up(cells):
        return False
    if has_gap(upper, row) and any(cell.boxed for cell in (*row.cells, *upper.cells)):
        return False
    if over_figures == cells[:1] != cells and cells[0].left <= rest[0].cells[0].left:
        # The rows' numbers may start with ⅰ or 例.
        over_figures = []
    if _names_figures(header, row, over_figures):
        return True
    # No row of data has a different word over each column of figures.
    words = {cell.text for cell in over_figures if may_name(cell) or (kind_of(cell.text) == CODE and " " in cell.text)}
    if (groups or len(header) > 1) and len(words) > max(2, 0.7 * len(over_figures)):
        return True
    # The cells over the figures reach down into this row.
    hanging = [cell for cell in row.cells if cell.top < row.number]
    if hanging and not over_figures and any(map(holds_figures, under_each(hanging[-1:], rest).values())):
        return True
    if has_gap(upper, row) or SENTENCE in kinds_of(cells):
        return False
    covered = {column for cell in upper.cells if cell not in groups for column in range(cell.left, cell.right)}
    # Names that reach down beside the parts of a group show how deep the header is, whatever else the row holds.
    within_groups = bool(groups) and (mostly_names(hanging) or all(cell.left not in covered for cell in cells))
    if all(cell.emphasised for cell in (*cells, *upper.cells[1:])) and len(row.cells) > 1:
        uneven = beside_merged or any(cell.left not in covered for cell in cells)
        differs = share(under[0].look != cell.look for cell, under in columns.items() if under)
        if within_groups or (differs > 0.5 and (uneven or cells[-1].look == upper.cells[-1].look)):
            return True
    repeats = len({cell.text for cell in cells}) < len(cells)
    # Under merged-looking names, the parts repeat and the rows' own names have not begun.
    lacks_name = all(later.cells[0].left < cells[0].left for later in rest[:3]) and not beside_merged
    if repeats and lacks_name and set(kinds_of(cells)) == {WORD} and any(cell.left not in covered for cell in cells):
        return True
    is_named = beside_merged or bool(over_figures) or repeats or mostly_names(cells)
    return within_groups and is_named and MARK not in kinds_of(cells)


def _names_figures(header: Sequence[Row], row: Row, over_figures: list[Cell]) -> bool:
    """No figure has come yet, so words over figures are names, unless the row has a name of its own as data has."""
    names = [cell for cell in over_figures if may_name(cell) or is_unit(cell.text)]
    if not names:
        return False
    above = [cell for upper in header for cell in upper.own]
    unnamed = [cell for cell in names if not any(map(cell.overlaps, above))]
    edge = min(cell.left for cell in over_figures)
    if row.own[0].left >= edge or all(cell.left >= edge for cell in above):
        return True
    qualifies = share(is_unit(cell.text) or kind_of(cell.text) != WORD or cell.text[0] in "(（" for cell in names)
    repeats = 1 < len({cell.text for cell in names}) < len(names)
    return len(unnamed) < len(names) and (bool(unnamed) or qualifies > 0.5 or repeats or mostly_names(names))
