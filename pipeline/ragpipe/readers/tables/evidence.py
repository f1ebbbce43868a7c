"""Whether a table's first rows are evidently its header."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from ragpipe.readers.tables.grid import Cell, Row
from ragpipe.readers.tables.header import Header, mostly_names, share
from ragpipe.readers.tables.kinds import (
    CODE,
    MARK,
    PERIOD,
    SENTENCE,
    WORD,
    is_figure,
    is_unit,
    kind_of,
    names_a_column,
    shape_of,
)
from ragpipe.readers.wrapping import on_one_line

SAMPLE_ROWS = 30
_DEEPEST = 5
_TITLE_ROWS = 4
_NAME_CHARS = 16
_ROW_NAMES = re.compile(r".*(?:項目名?|事項|区分|科目|費目|種[別類]|分類|item)", re.I)


def may_be_header(rows: Sequence[Row], first: int, index: int) -> bool:
    """Whether a table that begins at `first` can have its header at `index`: only narrower titles stand above one."""
    row = rows[index]
    if index + 1 == len(rows) or index - first > _TITLE_ROWS:
        return False
    if len(row.cells) == 1 and not row.cells[0].look.declared:
        # Alone in its row, only the name of a group of the later columns is more than a title.
        below = rows[index + 1].cells
        return row.cells[0].left > below[0].left and sum(map(row.cells[0].overlaps, below)) > 1
    if len(row.cells) == 1 < len(rows[index + 1].cells):
        return False
    return all(len(above.cells) < len(row.cells) for above in rows[first:index])


def find_header(rows: Sequence[Row]) -> Header | None:
    """The header that `rows` start with, if one is evident."""
    depth = 1
    while depth < min(len(rows) - 1, _DEEPEST) and _is_second_tier(rows[depth - 1], rows[depth], rows[depth + 1 :]):
        depth += 1
    body = rows[depth : depth + SAMPLE_ROWS]
    if not body or any(cell.bottom > body[0].number for cell in rows[depth - 1].cells):
        return None
    header = Header(rows[:depth])
    # A long table is sometimes folded: a row of names, a row of figures, and more names.
    if len(body) > 1 and header.is_like(body[1]) and all(is_figure(kind) for kind in _kinds(body[0].cells[1:])):
        body = body[:1] if not any(map(is_figure, _kinds(body[1].cells))) else body
    columns = header.columns(body)
    declared = all(leaf.look.declared for leaf in header.leaves) and not all(c.look.declared for c in body[0].cells)
    if (len(header.leaves) < 2 and not declared and header.leaves[0].left <= body[0].cells[0].left) or _is_data(
        columns
    ):
        return None
    if not (declared or _is_set_off(columns) or _is_worded(columns, body) or _is_cross_table(columns, body)):
        return None
    if not declared and _is_header_too(body, columns):
        return None
    at_edge = header.leaves[0].left <= min(row.cells[0].left for row in body)
    header.corner = _corner(columns, at_edge)
    return header


def starts_table(header: Header, above: Sequence[Row], below: Sequence[Row]) -> bool:
    """Whether a header that directly follows another table's rows is one. A stripe or a list of names looks like it."""
    if not above or all(leaf.look.declared for leaf in header.leaves):
        return True
    last = header.leaves[-1]
    alike = [last.emphasised and all(cell.look == last.look for cell in row.own) for row in (*above[-2:], *below[:2])]
    is_stripe = len(above) > 1 and len(above[-2].cells) > 1 and (alike[0] or (len(below) > 1 and alike[-1]))
    if len(above[-1].cells) < 2 and not is_stripe:
        return True
    if last.emphasised and (mostly_names(header.leaves) or (len(below) > 1 and not any(alike))):
        return MARK not in _kinds(header.leaves[1:])
    earlier = header.columns(above[-3:])
    return any(
        kind_of(leaf.text) in (WORD, PERIOD) and (is_figure(usual_kind(cells)) or is_figure(usual_kind(earlier[leaf])))
        for leaf, cells in header.columns(below[:SAMPLE_ROWS]).items()
    )


def _kinds(cells: Iterable[Cell]) -> list[str]:
    return [kind_of(cell.text) for cell in cells]


def usual_kind(cells: Sequence[Cell]) -> str:
    """The kind of nearly all of a column's values, or WORD if they are mixed."""
    kinds = _kinds(cells)
    counts = Counter(kinds if set(kinds) == {MARK} else (kind for kind in kinds if kind != MARK))
    if "#" in counts:
        # A number that happens to look like a year.
        counts["#"] += counts.pop(PERIOD, 0)
    return next((kind for kind, count in counts.items() if count >= 0.8 * counts.total()), WORD)


def _counts_up(cells: Sequence[Cell]) -> bool:
    numbers = [int(match[1]) for cell in cells if (match := re.fullmatch(r"(\d{1,2})[級号日]?", cell.text))]
    return len(numbers) > 2 and numbers[0] <= 1 and all(b in (a + 1, 1) for a, b in pairwise(numbers))


def _is_second_tier(upper: Row, row: Row, rest: Sequence[Row]) -> bool:
    """Whether `row` names the columns within the groups of the header row above it."""
    if row.number > max(cell.bottom for cell in upper.cells):
        return False
    cells = row.own
    columns = Header([Row(row.number, cells)]).columns(rest[:SAMPLE_ROWS])
    if all(cell.look.declared for cell in upper.cells) and all(cell.look.declared for cell in row.cells):
        return not all(cell.look.declared for cell in rest[-1].cells) and not _is_data(columns)
    if len(cells) > 1 and all(is_unit(cell.text) for cell in cells):
        return True
    kinds = _kinds(cells)
    groups = [cell for cell in upper.cells if cell.right - cell.left > 1 and sum(map(cell.overlaps, cells)) > 1]
    covered = {column for cell in upper.cells if cell not in groups for column in range(cell.left, cell.right)}
    within_groups = all(cell.left not in covered for cell in cells)
    uneven = len(cells) < len(row.cells) or any(cell.left not in covered for cell in cells)
    if SENTENCE in kinds or _is_data(columns):
        return False
    if all(cell.emphasised for cell in (*cells, *upper.cells[1:])) and (len(cells) > 1 or len(row.cells) > 1):
        differs = share(bool(under) and under[0].look != cell.look for cell, under in columns.items() if under)
        if (groups and within_groups) or (differs > 0.5 and (uneven or cells[-1].look == upper.cells[-1].look)):
            return True
    over_figures = [cell for cell, under in columns.items() if is_figure(usual_kind(under))]
    if groups and within_groups:
        repeats = len({cell.text for cell in cells}) < len(cells)
        if len(cells) < len(row.cells) or over_figures or repeats or mostly_names(cells):
            return MARK not in kinds
    if not over_figures or any(kind_of(cell.text) not in (WORD, PERIOD, MARK) for cell in cells):
        return False
    named = [cell for cell in over_figures if kind_of(cell.text) != MARK]
    no_row_name = cells[0].left > min(below.cells[0].left for below in rest[:SAMPLE_ROWS])
    repeats = len({cell.text for cell in named}) < len(named)
    return bool(named) and (no_row_name or (len(named) > 1 and uneven and repeats))


def _is_header_too(body: Sequence[Row], columns: dict[Cell, list[Cell]]) -> bool:
    """Whether the next row looks even more like a header, so that the one above it is a title."""
    cells = body[0].own
    if len(body) < 2 or any(kind_of(cell.text) not in (WORD, PERIOD) for cell in cells):
        return False
    under = Header([Row(body[0].number, cells)]).columns(body[1:])
    named = [cell for cell in cells if is_figure(usual_kind(under.get(cell, [])))]
    return (len(cells) > len(columns) and mostly_names(cells)) or (
        bool(named) and all(names_a_column(cell.text) for cell in named)
    )


def _is_data(columns: dict[Cell, list[Cell]]) -> bool:
    """Whether the supposed header holds a figure like those under it, as 1,040点 does over 600点."""
    if _counts_up(list(columns)) or any("＼" in leaf.text for leaf in columns):
        return False
    for leaf, cells in columns.items():
        kind = kind_of(leaf.text)
        if is_figure(kind) and kind in _kinds(cells):
            return True
        if kind == CODE and share(shape_of(cell.text) == shape_of(leaf.text) != "" for cell in cells) > 0.6:
            return True
        if kind == PERIOD and cells and usual_kind(cells) == PERIOD and not leaf.emphasised:
            return True
    return False


def _is_set_off(columns: dict[Cell, list[Cell]]) -> bool:
    """Whether fill or weight sets the header off from the rows under it. Stripes and a filled first column do not."""
    first, *others = columns
    if share(leaf.emphasised for leaf in others or [first]) < 0.8:
        return False
    if share(kind == SENTENCE for kind in _kinds(columns)) > 0.3:
        return False
    if len(others) == 1 and _is_form(first, others[0], columns[first]):
        return False
    filled = [leaf for leaf in others if columns[leaf]] or [first]
    return share(all(cell.look != leaf.look for cell in columns[leaf][:2]) for leaf in filled) >= 0.5


def _is_form(name: Cell, value: Cell, under_name: list[Cell]) -> bool:
    """A table style colours the first row whatever it holds, as in 日時 | 4月8日 over 場所 | 本社."""
    if names_a_column(value.text) or kind_of(value.text) == PERIOD:
        return False
    if is_figure(kind_of(value.text)):
        return True
    fields = share(names_a_column(cell.text) for cell in under_name) >= 0.5
    return fields and names_a_column(name.text) and not _ROW_NAMES.fullmatch(on_one_line(name.text))


def _is_worded(columns: dict[Cell, list[Cell]], body: Sequence[Row]) -> bool:
    """Whether the words alone show a header: they are names of columns, or stand over values of another kind."""
    leaves = list(columns)
    kinds = _kinds(leaves)
    if SENTENCE in kinds or (not _counts_up(leaves) and any(map(is_figure, kinds))):
        return False
    values = [cell for leaf in leaves[1:] for cell in columns[leaf]]
    if mostly_names(leaves) and share(names_a_column(cell.text) for cell in values) < 0.5:
        return True
    if leaves[0].emphasised and not leaves[-1].emphasised and all(row.cells[0].emphasised for row in body):
        return False
    usual = {leaf: usual_kind(cells) for leaf, cells in columns.items()}
    if any(kind == usual[leaf] != WORD for leaf, kind in zip(leaves, kinds, strict=True)):
        return False
    unlike = [leaf for leaf, kind in zip(leaves, kinds, strict=True) if kind in (WORD, PERIOD) and usual[leaf] != WORD]
    figures = [leaf for leaf in unlike if is_figure(usual[leaf])]
    words = [leaf for leaf in unlike if kind_of(leaf.text) == WORD]
    if any(names_a_column(leaf.text) for leaf in words if leaf in figures or len(columns[leaf]) > 1):
        return len(leaves) > 2 or leaves[-1] in words or len(body) > 2
    if len(body) == 1:
        return (
            len(figures) > 1
            and len(figures) >= len(leaves) - 2
            and all(a.right == b.left for a, b in pairwise(figures))
        )
    blank_corner = leaves[0].left > body[0].cells[0].left
    repeated = [leaf for leaf in leaves if _is_category(leaf, columns[leaf])]
    return len({*unlike, *repeated}) > 1 or (bool(words) and (blank_corner or (len(leaves) > 2 and len(body) > 3)))


def _is_cross_table(columns: dict[Cell, list[Cell]], body: Sequence[Row]) -> bool:
    """Whether the layout shows a header: a corner that is blank or slashed, or a series such as 1位, 2位, 3位."""
    first, *others = leaves = list(columns)
    if not others or SENTENCE in _kinds(leaves):
        return False
    if "＼" in first.text:
        return True
    series = leaves[len(leaves) > 2 and shape_of(first.text) != shape_of(leaves[-1].text) :]
    shapes = {shape_of(leaf.text) for leaf in series}
    if len(shapes) == 1 and "" not in shapes and len({leaf.text for leaf in series}) == len(series) > 2:
        is_name = all(kind in (WORD, PERIOD, CODE) for kind in _kinds(series))
        return is_name and not any(shape_of(cell.text) in shapes for leaf in series for cell in columns[leaf])
    named_rows = len(body) > 1 and all(row.cells[0].left < first.left for row in body)
    filled = share(bool(cells) for cells in columns.values()) == 1 and MARK not in _kinds(leaves)
    unlike = all(usual_kind(cells) != WORD for cells in columns.values()) or len(others) > 1
    short = all(len(leaf.text) <= _NAME_CHARS and kind_of(leaf.text) == WORD for leaf in leaves)
    recurs = any(cell.text == leaf.text for leaf, cells in columns.items() for cell in cells)
    return (
        named_rows
        and filled
        and unlike
        and short
        and not recurs
        and any(usual_kind(cells) != WORD or share(map(is_figure, _kinds(cells))) > 0.3 for cells in columns.values())
    )


def _is_category(leaf: Cell, cells: list[Cell]) -> bool:
    """A column of a few values that all recur, under a word that is none of them."""
    counts = Counter(cell.text for cell in cells)
    return len(cells) >= 8 and leaf.text not in counts and min(counts.values()) > 1 and len(counts) > 1


def _corner(columns: dict[Cell, list[Cell]], at_edge: bool) -> Cell | None:
    first, *others = columns
    if re.search(r"[＼\\]", first.text):
        return first
    if (
        not others
        or _ROW_NAMES.fullmatch(on_one_line(first.text))
        or shape_of(first.text) == shape_of(others[0].text) != ""
    ):
        return None
    periods = all(kind == PERIOD or is_figure(kind) for kind in _kinds(others))
    names_its_row = periods and re.search(r"年|月|期|日|齢|級|year|month", first.text, re.I)
    fields_below = share(names_a_column(cell.text) for cell in columns[first]) > 0.6
    things_beside = at_edge and len(others) > 1 and not any(names_a_column(leaf.text) for leaf in others)
    if names_its_row or (fields_below and (things_beside or not names_a_column(first.text))):
        return first
    # Over a column of row names that is shaded too, the corner names either those or the things beside it.
    shaded = share(cell.emphasised for cell in columns[first]) > 0.8 and usual_kind(columns[first]) == WORD
    is_date = kind_of(first.text) == PERIOD and usual_kind(columns[first]) == WORD
    return first if is_date or (shaded and things_beside and not names_a_column(first.text)) else None
