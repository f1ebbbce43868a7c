"""Whether a table's first rows are evidently its header."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ragpipe.readers.tables.columns import (
    DEEPEST,
    ROW_NAMES,
    SAMPLE_ROWS,
    are_figures,
    counts_up,
    holds_figures,
    is_data,
    kinds_of,
    may_name,
    under_each,
    usual_kind,
)
from ragpipe.readers.tables.corners import corners
from ragpipe.readers.tables.doubts import is_caption, is_one_block, is_something_else
from ragpipe.readers.tables.grid import Cell, Row, has_gap
from ragpipe.readers.tables.header import Header, mostly_names, share
from ragpipe.readers.tables.kinds import (
    CODE,
    MARK,
    PERIOD,
    SENTENCE,
    WORD,
    is_amount,
    is_figure,
    is_unit,
    kind_of,
    names_a_column,
    shape_of,
)
from ragpipe.readers.tables.tiers import is_tier
from ragpipe.readers.wrapping import on_one_line

_TITLE_ROWS = 4
_NAME_CHARS = 16
_HEADS_FIELDS = re.compile(
    rf"{ROW_NAMES.pattern}|.*(?:名|名称|名前|カラム|属性|フィールド|用語|name|field|column)", re.I
)


def may_be_header(rows: Sequence[Row], first: int, index: int) -> bool:
    """Whether a table that begins at `first` can have its header at `index`: only narrower titles stand above one."""
    row = rows[index]
    if index + 1 == len(rows) or index - first > _TITLE_ROWS:
        return False
    if is_caption(row):
        return False
    if len(row.cells) == 1:
        # Alone in its row, only the name of a group of the later columns is more than a title.
        (cell,), below = row.cells, rows[index + 1 : index + DEEPEST]
        if cell.left <= min(other.cells[0].left for other in below):
            return (
                cell.look.declared
                and len(below[0].cells) == 1
                and (index == first or not rows[index - 1].cells[0].look.declared)
            )
        under = [other for other in below[0].cells if cell.overlaps(other)]
        is_group = len(under) > 1 or (cell.right - cell.left > 1 and cell.left > below[0].cells[0].left)
        return is_group or holds_figures(under_each([cell], below)[cell])
    return all(len(above.cells) < len(row.cells) or is_caption(above) for above in rows[first:index])


def find_header(rows: Sequence[Row]) -> Header | None:
    """The header that `rows` start with, if one is evident."""
    depth = 1
    while depth < min(len(rows) - 1, DEEPEST) and is_tier(rows[:depth], rows[depth], rows[depth + 1 :]):
        depth += 1
    body = rows[depth : depth + SAMPLE_ROWS]
    if not body or any(cell.bottom > body[0].number for cell in rows[depth - 1].cells):
        return None
    header = Header(rows[:depth])
    body = _until_next_header(body)
    if depth > 1 and not rows[0].cells[-1].emphasised and is_data(under_each(rows[0].own, body)):
        return None
    columns = header.columns(body)
    at_edge = header.leaves[0].left <= min(row.cells[0].left for row in body)
    declared = all(leaf.look.declared for leaf in header.leaves) and not all(c.look.declared for c in body[0].cells)
    if is_data(columns) or not is_one_block(header.rows, body[0]):
        return None
    # One name alone is as often a title, or a box that is not filled in.
    is_alone = len(header.leaves) < 2 and not declared
    if is_alone and (at_edge or has_gap(header.rows[-1], body[0]) or not are_figures(columns[header.leaves[0]])):
        return None
    # A table style colours OS | Windows 11 as it does 項目 | 内容. Two columns lose little without labels.
    is_pair = len(columns) == 2 and at_edge and not any(leaf.boxed or names_a_column(leaf.text) for leaf in columns)
    if not (
        declared
        or (_is_set_off(columns) and not is_pair)
        or _is_worded(columns, body)
        or _is_cross_table(columns, body)
    ):
        return None
    header.figures = {leaf for leaf, cells in columns.items() if are_figures(cells)}
    if not declared and is_something_else(header, columns, body):
        return None
    header.edges.update(edge for row in body[:2] for cell in row.cells for edge in (cell.left, cell.right))
    header.corner = corners(header, columns, at_edge)
    return header


def _until_next_header(body: Sequence[Row]) -> Sequence[Row]:
    """A long table is sometimes folded: a row of names, rows of figures, and more names."""
    for index, (above, row) in enumerate(pairwise(body), 1):
        values = [cell for cell in row.cells if cell.left >= above.cells[0].right]
        is_names = len(values) > 1 and all(map(may_name, values)) and not any(map(is_figure, kinds_of(values)))
        if is_names and len(above.cells) > 2 and all(map(is_amount, kinds_of(above.cells[1:]))):
            return body[:index]
    return body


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
        return MARK not in kinds_of(header.leaves[1:])
    # Words in a column of figures may as well be values, such as 別途協議.
    earlier = header.columns(above[-3:])
    named = [
        leaf
        for leaf, cells in header.columns(below[:SAMPLE_ROWS]).items()
        if may_name(leaf) and (is_figure(usual_kind(cells)) or is_figure(usual_kind(earlier[leaf])))
    ]
    no_row_name = header.leaves[0].left > min(row.cells[0].left for row in below[:SAMPLE_ROWS])
    is_name = [kind_of(leaf.text) != WORD or names_a_column(leaf.text) or is_unit(leaf.text) for leaf in named]
    distinct = len({leaf.text for leaf in named})
    return bool(named) and (share(is_name) >= 0.5 or distinct > 2 or (distinct > 1 and no_row_name))


def _is_set_off(columns: dict[Cell, list[Cell]]) -> bool:
    """Whether fill or weight sets the header off from the rows under it. Stripes and a filled first column do not."""
    first, *others = columns
    if share(leaf.emphasised for leaf in others or [first]) < 0.8:
        return False
    if share(kind == SENTENCE for kind in kinds_of(columns)) > 0.3:
        return False
    filled = [leaf for leaf in others if columns[leaf]] or [first]
    return share(all(cell.look != leaf.look for cell in columns[leaf][:2]) for leaf in filled) >= 0.5


def _is_worded(columns: dict[Cell, list[Cell]], body: Sequence[Row]) -> bool:
    """Whether the words alone show a header: they are names of columns, or stand over values of another kind."""
    leaves = list(columns)
    kinds = kinds_of(leaves)
    usual = {leaf: usual_kind(cells) for leaf, cells in columns.items()}
    over_figures = [leaf for leaf in leaves if is_amount(usual[leaf]) and (may_name(leaf) or is_unit(leaf.text))]
    others = kinds_of(leaf for leaf in leaves if leaf not in over_figures)
    if SENTENCE in others or (not counts_up(leaves) and any(map(is_figure, others))):
        return False
    values = [cell for leaf in leaves[1:] for cell in columns[leaf]]
    # In a list of fields, such as 会員ID over 氏名 and 住所, the first row is one of them.
    lists_fields = share(names_a_column(cell.text) for cell in columns[leaves[0]]) >= 0.4
    is_field = lists_fields and not over_figures and not _HEADS_FIELDS.fullmatch(on_one_line(leaves[0].text))
    if mostly_names(leaves) and share(names_a_column(cell.text) for cell in values) < 0.5 and not is_field:
        return True
    # 作成者 | 柴田 | 小島, over 作成日 and two dates.
    are_values = all(kind_of(leaf.text) == WORD and not names_a_column(leaf.text) for leaf in leaves[1:])
    is_form = (
        are_values and len(body) < 4 and all(names_a_column(cell.text) for cell in (leaves[0], *columns[leaves[0]]))
    )
    if is_form and not _HEADS_FIELDS.fullmatch(on_one_line(leaves[0].text)):
        return False
    if leaves[0].emphasised and not leaves[-1].emphasised and all(row.cells[0].emphasised for row in body):
        return False
    if any(kind == usual[leaf] != WORD and not is_unit(leaf.text) for leaf, kind in zip(leaves, kinds, strict=True)):
        return False
    unlike = [
        leaf
        for leaf in leaves
        if usual[leaf] != WORD and (kind_of(leaf.text) in (WORD, PERIOD) or leaf in over_figures)
    ]
    blank_corner = leaves[0].left > min(row.cells[0].left for row in body)
    if over_figures and (blank_corner or any(kind_of(leaf.text) != WORD for leaf in over_figures)):
        return True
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
    repeated = [leaf for leaf in leaves if _is_category(leaf, columns[leaf])]
    return len({*unlike, *repeated}) > 1 or (bool(words) and (blank_corner or (len(leaves) > 2 and len(body) > 3)))


def _is_cross_table(columns: dict[Cell, list[Cell]], body: Sequence[Row]) -> bool:
    """Whether the layout shows a header: a corner that is blank or slashed, or a series such as 1位, 2位, 3位."""
    first, *others = leaves = list(columns)
    if not others or SENTENCE in kinds_of(leaves):
        return False
    if "＼" in first.text or (counts_up(others) and all(leaf.text.isdecimal() for leaf in others) and may_name(first)):
        return True
    series = leaves[len(leaves) > 2 and shape_of(first.text) != shape_of(leaves[-1].text) :]
    shapes = {shape_of(leaf.text) for leaf in series}
    if len(shapes) == 1 and "" not in shapes and len({leaf.text for leaf in series}) == len(series) > 2:
        is_name = all(kind in (WORD, PERIOD, CODE) for kind in kinds_of(series))
        return is_name and not any(shape_of(cell.text) in shapes for leaf in series for cell in columns[leaf])
    named_rows = len(body) > 1 and all(row.cells[0].left < first.left for row in body)
    filled = share(bool(cells) for cells in columns.values()) == 1 and MARK not in kinds_of(leaves)
    unlike = all(usual_kind(cells) != WORD for cells in columns.values()) or len(others) > 1
    short = all(len(leaf.text) <= _NAME_CHARS and kind_of(leaf.text) == WORD for leaf in leaves)
    recurs = any(cell.text == leaf.text for leaf, cells in columns.items() for cell in cells)
    return (
        named_rows
        and filled
        and unlike
        and short
        and not recurs
        and any(usual_kind(cells) != WORD or share(map(is_figure, kinds_of(cells))) > 0.3 for cells in columns.values())
    )


def _is_category(leaf: Cell, cells: list[Cell]) -> bool:
    """A column of a few values that all recur, under a word that is none of them."""
    counts = Counter(cell.text for cell in cells)
    return len(cells) >= 8 and leaf.text not in counts and min(counts.values()) > 1 and len(counts) > 1
