"""Which of the first cells of a header do not name the column under them."""

import re

from ragpipe.readers.tables.columns import (
    ROW_NAMES,
    are_figures,
    kinds_of,
    usual_kind,
)
from ragpipe.readers.tables.grid import Cell
from ragpipe.readers.tables.header import Header, share
from ragpipe.readers.tables.kinds import (
    PERIOD,
    WORD,
    is_figure,
    kind_of,
    names_a_column,
    shape_of,
    states_unit,
)
from ragpipe.readers.wrapping import on_one_line

_TIME_OR_GRADE = re.compile(r".{0,4}(?:[年月期日齢級].?|回次)(?:[(（].*)?|year|month", re.I)


def corners(header: Header, columns: dict[Cell, list[Cell]], at_edge: bool) -> set[Cell]:
    """The leaves that do not name the column under them, or not for certain."""
    found = {leaf for leaf in columns if re.search(r"[＼\\]", leaf.text) or states_unit(leaf.text)} - header.figures
    edge = min((leaf.left for leaf in header.figures), default=0)
    for leaf in (leaf for leaf in header.leaves[:2] if leaf.right <= edge):
        # Names over each other in the corner are those of the header's rows, or stand on both sides of a diagonal.
        own = {cell.text for cell in header.over(leaf) if sum(map(cell.overlaps, columns)) == 1}
        if len(own) > 1 or (leaf.bottom < header.rows[-1].number and not names_a_column(leaf.text)):
            found.add(leaf)
    return found | {corner} if (corner := _corner(columns, at_edge)) else found


def _corner(columns: dict[Cell, list[Cell]], at_edge: bool) -> Cell | None:
    first, *others = columns
    if (
        not others
        or (not at_edge and are_figures(columns[first]))
        or ROW_NAMES.fullmatch(on_one_line(first.text))
        or shape_of(first.text) == shape_of(others[0].text) != ""
    ):
        return None
    periods = share(kind == PERIOD or is_figure(kind) for kind in kinds_of(others)) > 0.7
    names_its_row = periods and _TIME_OR_GRADE.fullmatch(on_one_line(first.text))
    is_subject = periods and not names_a_column(first.text) and not is_figure(usual_kind(columns[first]))
    fields_below = share(names_a_column(cell.text) for cell in columns[first]) > 0.6
    things_beside = at_edge and len(others) > 1 and not any(names_a_column(leaf.text) for leaf in others)
    # 区別 | 東灘 | 灘, or the name of the whole table.
    is_cross = (
        things_beside and all(are_figures(columns[leaf]) for leaf in others) and usual_kind(columns[first]) == WORD
    )
    if is_cross and (first.text.endswith("別") or shape_of(first.text)):
        return first
    if names_its_row or is_subject or (fields_below and (things_beside or not names_a_column(first.text))):
        return first
    # Over a column of row names that is shaded too, the corner names either those or the things beside it.
    shaded = share(cell.emphasised for cell in columns[first]) > 0.8 and usual_kind(columns[first]) == WORD
    is_date = kind_of(first.text) == PERIOD and usual_kind(columns[first]) == WORD
    return first if is_date or (shaded and things_beside and not names_a_column(first.text)) else None
