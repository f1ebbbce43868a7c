"""A table on a page: its areas, and those as numbered cells."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from ragpipe.readers.geometry import Box, around
from ragpipe.readers.pdf.lines import Line, rows_of_lines
from ragpipe.readers.pdf.paint import Paint
from ragpipe.readers.pdf.tables.values import is_amount, is_unit, is_value
from ragpipe.readers.tables.grid import Cell, Look
from ragpipe.readers.wrapping import closed_up, joined, starts_item

RULED_OFF = "ruled off"
"""Stands for a fill where a line under the first rows sets them off, and none parts the rows below."""

_UNKNOWN_INDENT = float("nan")
"""It is neither more nor less than another, so its row heads none and stands under none."""

Level = list[Line]
"""Lines that stand side by side, from the left."""
Extent = tuple[float, float]


@dataclass(slots=True, eq=False)
class Area:
    """A rectangle of a table with the text in it. In the end each is one cell."""

    box: Box
    lines: list[Line]
    ruled_off: bool = False
    slashed: bool = False
    """A diagonal parts it, as in the corner that names both the rows and the columns."""

    @property
    def levels(self) -> list[Level]:
        if len(self.lines) == 1:
            return [self.lines]
        ways = sorted({line.direction for line in self.lines})
        return [row for way in ways for row in rows_of_lines([line for line in self.lines if line.direction == way])]


@dataclass(slots=True, eq=False)
class PageTable:
    box: Box
    cells: list[Cell]
    edges: list[float]
    """Where each column starts, and where the last one ends."""
    columns: list[Extent] = field(default_factory=list)
    """Where it has no lines between its columns: how far the text of each reaches."""
    unfinished: set[int] = field(default_factory=set)
    """The columns in which the last row ends with a full line, in the middle of a sentence."""
    has_header: bool = False
    """It has no lines between its columns, and a header was found over them."""
    open_below: bool = False
    """No line is drawn under its last row."""
    title: Line | None = None
    """Its text, if that is one line after at most a number, and so perhaps a heading in a frame."""
    continued: bool = False
    """It is the rest of the table that ended the page before."""


def table_of(areas: Sequence[Area], paint: Paint) -> PageTable:
    """The edges of the areas are those of its rows and columns."""
    xs = _distinct(x for area in areas for x in (area.box.left, area.box.right))
    ys = _distinct(y for area in areas for y in (area.box.top, area.box.bottom))
    table = PageTable(around(area.box for area in areas), [], xs)
    paint = paint.within(table.box)
    filled = [area for area in areas if area.lines]
    centred = _centred_columns(filled)
    # One measure for all indents, or small type would seem to be set further in.
    em = median(area.lines[0].size for area in filled) if filled else 0
    # A name in the middle of its cell is indented only as far as another that is not.
    margins = {round(name.left) for area in filled if not _is_centred(name := area.levels[0][0].place, area.box)}
    for area in filled:
        box, levels = area.box, area.levels
        fill = paint.behind(around(line.place for line in levels[0])) or RULED_OFF * area.ruled_off
        text = "＼".join(_text([level]) for level in levels[::-1]) if area.slashed else _text(levels, box)
        place = nearest(ys, box.top), nearest(xs, box.left), nearest(ys, box.bottom), nearest(xs, box.right)
        cell = Cell(text, *place, Look(fill, all(line.bold for line in area.lines)))
        # A name that is centred over several cells, and so runs out of this one, is not indented.
        overflows = levels[0][0].box.middle[0] > box.right
        start = levels[0][0].box.left
        if box.left not in centred and not overflows and not levels[0][0].direction and not is_value(text):
            is_known = not margins.isdisjoint(range(round(start) - 1, round(start) + 2))
            cell.indent = round((start - box.left) / em, 1) if is_known else _UNKNOWN_INDENT
        if box.bottom == table.box.bottom and _is_cut_off(levels[-1][-1], box):
            table.unfinished.add(cell.left)
        table.cells.append(cell)
    return table


def _is_centred(text: Box, cell: Box) -> bool:
    return abs(text.middle[0] - cell.middle[0]) < text.height / 4


def _distinct(edges: Iterable[float]) -> list[float]:
    ordered = sorted(set(edges))
    return ordered[:1] + [edge for before, edge in pairwise(ordered) if edge - before > 0.01]


def nearest(edges: Sequence[float], x: float) -> int:
    after = min(bisect_left(edges, x), len(edges) - 1)
    return after - (after > 0 and x - edges[after - 1] < edges[after] - x)


def _centred_columns(areas: Sequence[Area]) -> set[float]:
    """The left edges of the columns whose text is centred or set right, so that where it starts says nothing."""
    columns: dict[float, list[tuple[Box, Box]]] = {}
    for area in areas:
        columns.setdefault(area.box.left, []).append((around(line.place for line in area.levels[0]), area.box))
    centred = set()
    for left, cells in columns.items():
        texts = [text for text, _ in cells]
        # Texts of different lengths that share a left edge, a middle or a right edge show how they are set.
        starts, middles, ends = (
            _sharing(texts, [text.left + part * text.width for text in texts]) for part in (0, 0.5, 1)
        )
        in_the_middle = sum(abs(text.middle[0] - cell.middle[0]) < text.height / 3 for text, cell in cells)
        if in_the_middle > max(starts, 0.4 * len(cells)) or max(middles, ends) > max(3 * starts, 3, len(cells) / 2):
            centred.add(left)
    return centred


def _sharing(texts: Sequence[Box], places: Sequence[float]) -> int:
    widths: dict[int, list[int]] = {}
    for text, place in zip(texts, places, strict=True):
        widths.setdefault(round(place / 2), []).append(round(text.width / 2))
    return sum(len(found) for found in widths.values() if len(set(found)) > 1)


def _is_cut_off(line: Line, cell: Box) -> bool:
    full = cell.right - line.box.right < 1.8 * line.size and cell.bottom - line.box.bottom < 1.5 * line.size
    return full and len(line.text) > 5 and line.text[-1] not in "。．.）)" and not is_amount(line.text)


def _text(levels: Sequence[Level], cell: Box | None = None) -> str:
    """A line that leaves much of the cell's width unused was ended on purpose."""
    text, ended, width = "", False, cell.width if cell else 0
    # A unit that is set right, beside a wrapped name, is read after that name.
    units = [level[-1] for level in levels if level[-1].text[0] in "(（" and is_unit(level[-1].text)]
    if len(units) == 1 and units[0] not in levels[-1] and units[0].box.left > levels[-1][-1].box.right:
        levels = [*filter(None, ([line for line in level if line not in units] for level in levels)), units]
    # A column's unit is often set over its first figure, and a row's number beside the middle of its name.
    if len(levels) == 2 and len(levels[0]) == 1 and _is_unit_of(levels[0][0], levels[1][0]):
        levels = [levels[1] + levels[0]]
    for level in levels[1:4]:
        rest = [line for other in levels for line in other if line is not level[0]]
        if level[0].text.isdecimal() and all(level[0].box.right < line.box.left for line in rest):
            return f"{level[0].text} {_text(rows_of_lines(rest), cell)}"
    for above, row in pairwise([*levels[:1], *levels]):
        ended = ended or bool(cell and _is_indented_under(above, row, cell))
        line = " ".join(part.text for part in row)
        line = closed_up(line) if len(line) < 40 else line
        figures = text[-1:].isdigit() and line[0].isdigit()
        text = line if not text else f"{text} {line}" if ended or figures or starts_item(line) else joined(text, line)
        spare = width - (row[-1].box.right - row[0].box.left)
        ended = not row[0].direction and spare > 5 * row[0].size and len(line) > 2 and line[-1] not in "、のはをにがと"
    return text


def _is_unit_of(upper: Line, figure: Line) -> bool:
    is_set_right = upper.box.right > figure.box.right - upper.size and upper.box.left > figure.box.left - upper.size
    is_small = is_set_right and upper.size < figure.size and len(upper.text) < 4
    is_word = is_unit(upper.text) or (is_small and not upper.text[0].isdigit())
    return is_word and is_value(figure.text) and not is_value(upper.text) and figure.text[0] not in "(（"


def _is_indented_under(above: Level, row: Level, cell: Box) -> bool:
    """An indent after a full line is only that of a wrapped item."""
    left, size = above[0].box.left, above[0].size
    at_left = not above[0].direction and left - cell.left < size < cell.right - above[-1].box.right - size
    return at_left and 0.7 < (row[0].box.left - left) / size < 1.5
