"""What looks like a header and is none."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from ragpipe.readers.tables.columns import (
    ROW_NAMES,
    are_figures,
    counts_up,
    may_name,
    under_each,
    usual_kind,
)
from ragpipe.readers.tables.grid import Cell, Row, has_gap
from ragpipe.readers.tables.header import Header, mostly_names, share
from ragpipe.readers.tables.kinds import (
    CODE,
    DATE,
    PERIOD,
    WORD,
    is_amount,
    is_figure,
    kind_of,
    names_a_column,
    states_unit,
)
from ragpipe.readers.wrapping import on_one_line

# A line of a form, cut where something is to be written in: 外用薬（ | ）, or 令和 | 年 | 月.
_BEFORE_A_BLANK = re.compile(r"[(（〔［]\s*\Z|^(?:令和|平成|〒)\Z|^(?:令和|平成)\s*年\s*月?\Z")
_AS_OF = re.compile(r".{0,20}\d.{0,12}(?:現在|時点)\W?|[(（].{0,12}\d.{0,8}末[)）]")


def is_something_else(header: Header, columns: dict[Cell, list[Cell]], body: Sequence[Row]) -> bool:
    """Whether rows that would pass for a header are a title, a form's fields or the boxes of a drawing."""
    is_pair = len(columns) == 2 and header.leaves[0].left <= min(row.cells[0].left for row in body)
    return (
        (is_pair and _is_form(columns))
        or _are_fields(header.rows[0], body[0])
        or _is_header_too(body, columns)
        or _cuts_across(body, header)
        or _is_doubtful(header, body)
    )


def is_caption(row: Row) -> bool:
    """Whether the row states the table's unit, alone or after its title, or only the day that it is true of."""
    if len(row.cells) > 2 or row.cells[0].bottom > row.number + 1:
        return False
    return states_unit(row.cells[-1].text) or (len(row.cells) == 1 and bool(_AS_OF.fullmatch(row.cells[0].text)))


def is_one_block(rows: Sequence[Row], below: Row) -> bool:
    """Whether rows can be the tiers of one header: all within its rules, and no box across the edge of another."""
    top, last = rows[0].cells, below if has_gap(rows[-1], below) else rows[-1]
    if last.cells[-1].framed and not top[-1].framed and not top[-1].look.fill:
        return False
    # テーブル名 | users, over the names of the columns.
    is_field = len(top) == 2 and top[0].text.endswith("名") and not names_a_column(top[1].text)
    is_field = is_field or (len(top) == 2 and top[0].right < top[1].left and is_amount(kind_of(top[1].text)))
    if is_field and len(rows) > 1 and any(map(top[0].overlaps, rows[1].own)):
        return False
    return not any(
        upper.left < lower.left < upper.right < lower.right or lower.left < upper.left < lower.right < upper.right
        for above, row in pairwise(rows)
        for upper in above.own
        if upper.boxed
        for lower in row.own
        if lower.boxed
    )


def _is_doubtful(header: Header, body: Sequence[Row]) -> bool:
    """Whether the cells look more like a title, a highlighted row or a drawing than like the names of columns."""
    leaves = header.leaves
    if len(leaves) < 3 and is_caption(body[0]):
        return True
    has_value = any(leaf.text in "○〇-" or is_amount(kind_of(leaf.text)) for leaf in leaves) and not counts_up(leaves)
    if has_value and len(header.figures) < 2 and share(names_a_column(leaf.text) for leaf in leaves) < 0.3:
        return True
    if not header.figures and any(_BEFORE_A_BLANK.search(cell.text) for row in header.rows for cell in row.cells):
        return True
    is_uniform = len({Header.name(header.over(leaf)) for leaf in leaves}) == 1 < len(leaves)
    is_adrift = leaves[0].boxed and not leaves[0].emphasised and has_gap(header.rows[-1], body[0])
    # The names of a ruled table's columns touch each other. The boxes of a diagram do not.
    is_scattered = share(a.boxed and b.boxed and a.right < b.left for a, b in pairwise(leaves)) > 0.5
    return not header.figures and (is_uniform or is_adrift or is_scattered)


def _is_form(columns: dict[Cell, list[Cell]]) -> bool:
    """A table style colours the first row whatever it holds, as in 日時 | 4月8日 over 場所 | 本社."""
    (name, under_name), (value, under_value) = columns.items()
    if are_figures(under_value) and may_name(value) and kind_of(value.text) != DATE:
        return False
    kind, text = kind_of(value.text), on_one_line(name.text)
    # 機能名 | ログイン機能
    is_instance = len(text) > 2 and text.endswith("名") and value.text.removesuffix(text[:-1]) not in ("", value.text)
    has_more_fields = sum(cell.left > value.left and names_a_column(cell.text) for cell in under_value) > 1
    if is_instance or has_more_fields or (is_figure(kind) and not names_a_column(value.text)):
        return True
    if names_a_column(value.text) or kind == PERIOD or ROW_NAMES.fullmatch(text):
        return False
    is_shaded_alike = bool(name.look.fill) and all(cell.look.fill == name.look.fill for cell in under_name)
    return is_shaded_alike or (share(names_a_column(cell.text) for cell in under_name) >= 0.5 and names_a_column(text))


def _are_fields(row: Row, below: Row) -> bool:
    """Whether shaded names and plain values take turns along the rows, as in a form. A value's box may be empty."""
    shaded = [cell for cell in row.cells if cell.emphasised]
    looks = [emphasised for emphasised, _ in groupby(cell.emphasised for cell in row.cells)]
    is_half_filled = looks == [True, False] and any(a.boxed and a.right < b.left for a, b in pairwise(shaded))
    first, *others = row.cells[:3]
    if [cell.emphasised for cell in (first, *others)] == [True, False, True] and names_a_column(first.text):
        return below.cells[0].emphasised or (
            kind_of(others[0].text) == WORD and not names_a_column(others[0].text) and len(others[0].text) > 2
        )
    return (looks[:3] == [True, False, True] or is_half_filled) and below.cells[0].emphasised


def _cuts_across(body: Sequence[Row], header: Header) -> bool:
    """Whether the boxes under a row ignore its lines, as in a form. A table's columns run on downwards."""
    lines = sorted({edge for leaf in header.leaves if leaf.boxed for edge in (leaf.left, leaf.right)})[1:-1]
    boxes = [cell for row in body[:3] for cell in row.own if cell.boxed]
    crossing = (
        any(cell.left < line < cell.right for line in lines) and not {cell.left, cell.right} <= header.edges
        for cell in boxes
    )
    return share(crossing) >= 0.5


def _is_header_too(body: Sequence[Row], columns: dict[Cell, list[Cell]]) -> bool:
    """Whether the next row looks even more like a header, so that the one above it is a title."""
    cells = body[0].own
    if len(body) < 2 or any(kind_of(cell.text) not in (WORD, PERIOD, CODE) for cell in cells):
        return False
    under = under_each(cells, body[1:])
    named = [cell for cell in cells if is_figure(usual_kind(under.get(cell, [])))]
    is_shaded = all(cell.look.fill for cell in cells) and not any(cell.look.fill for cell in body[1].own)
    return (len(cells) > len(columns) and (is_shaded or mostly_names(cells))) or (
        bool(named) and all(names_a_column(cell.text) for cell in named)
    )
