"""The text inside a grid of ruling lines, as a table's cells."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from ragpipe.readers.pdf.drawing import Drawing, Glyph
from ragpipe.readers.pdf.geometry import ACROSS, DOWN, Box, around
from ragpipe.readers.pdf.lines import Line, lines_of, rows_of_lines
from ragpipe.readers.pdf.ruling import SNAP, Grid, Span
from ragpipe.readers.tables.grid import Cell, Look
from ragpipe.readers.tables.kinds import MARK, PERIOD, is_figure, kind_of
from ragpipe.readers.wrapping import closed_up, joined, starts_item

RULED_OFF = "ruled off"
"""Stands for a fill where a line under the first rows sets them off, and none parts the rows below."""

Rows = list[list[Line]]
"""A cell's lines, with those that are level with each other in one list."""


@dataclass(slots=True, eq=False)
class RuledTable:
    box: Box
    cells: list[Cell]
    edges: list[float]
    """Where each column starts, and where the last one ends."""
    unfinished: set[int] = field(default_factory=set)
    """The columns in which the last row ends with a full line, in the middle of a sentence."""

    def continues(self, earlier: "RuledTable") -> bool:
        """Whether it has the same columns. Left and right pages may have different margins."""
        if not self.edges or len(self.edges) != len(earlier.edges):
            return False
        shift = self.edges[0] - earlier.edges[0]
        return all(abs(x - shift - old) < SNAP for x, old in zip(self.edges, earlier.edges, strict=True))

    def finish_row_of(self, earlier: "RuledTable") -> None:
        """Hand the first row back if it is the rest of one that the page break cut in two."""
        bottom = max(cell.bottom for cell in earlier.cells)
        last = {cell.left: cell for cell in earlier.cells if cell.bottom == bottom}
        rest = [cell for cell in self.cells if cell.top == 0]
        columns = {cell.left for cell in rest}
        if columns < last.keys() and columns & earlier.unfinished and columns & {min(last)} <= earlier.unfinished:
            for cell in rest:
                last[cell.left].text = joined(last[cell.left].text, cell.text)
            self.cells = [cell for cell in self.cells if cell.top] or [replace(rest[0], text="")]


def take_table(grid: Grid, drawing: Drawing) -> RuledTable | None:
    """Take the grid's glyphs out of `drawing`, unless the lines are those of a chart or a diagram."""
    inside: dict[Span, list[Glyph]] = {}
    outside = []
    last = last_span = None
    # The number of times that a line runs between two letters of one word.
    cut = 0
    left, top, right, bottom = grid.box
    for glyph in drawing.glyphs:
        x0, y0, x1, y1 = glyph.box
        # A closing bracket or a comma may hang over its cell's border.
        x, y = x0 + (x1 - x0) * 0.4, (y0 + y1) / 2
        if top < y < bottom and left < x < right and (span := grid.at(x, y)):
            if span != last_span and last and last.box.top == y0 and abs(x0 - last.box.right) < 0.08 * glyph.size:
                cut += 1
            inside.setdefault(span, []).append(glyph)
            last, last_span = glyph, span
        else:
            outside.append(glyph)
    if cut > 0.2 * len(inside) or not _is_table(grid, inside):
        return None
    drawing.glyphs = outside
    lines = {span: lines_of(glyphs) for span, glyphs in inside.items()}
    fills = [fill for fill in drawing.fills if grid.box.holds(*fill[0].middle)]
    cells = list(_cells(grid, lines, fills, drawing.diagonals))
    if sum(len(line.text) * (1 if line.direction == DOWN else -3) for cell in lines.values() for line in cell) > 0:
        # In vertical writing, a table's first row is at its right.
        end = len(grid.xs) - 1
        cells = [replace(c, top=end - c.right, left=c.top, bottom=end - c.left, right=c.bottom) for c in cells]
        return RuledTable(grid.box, cells, [])
    unfinished = {
        span.left
        for span, found in lines.items()
        if found and span.bottom == len(grid.ys) - 1 and _is_cut_off(_in_rows(found)[-1][-1], grid.box_of(span))
    }
    return RuledTable(grid.box, cells, grid.xs, unfinished)


def _is_cut_off(line: Line, cell: Box) -> bool:
    full = cell.right - line.box.right < 1.8 * line.size and cell.bottom - line.box.bottom < 1.5 * line.size
    return full and len(line.text) > 5 and line.text[-1] not in "。．.）)" and not is_figure(kind_of(line.text))


def _is_table(grid: Grid, inside: dict[Span, list[Glyph]]) -> bool:
    spans = set(grid.spans.values())
    if len(inside) == 1 and len(grid.ys) == 2 and not grid.ragged:
        # The rest of a row from the page before.
        return True
    if len({span.left for span in inside}) < 2 or grid.ragged > max(2, 0.3 * len(spans)):
        return False
    crossed = sum(_is_crossed(grid.box_of(span), glyphs) for span, glyphs in inside.items())
    if crossed > 0.12 * len(inside):
        return False
    first_row = [span in inside for span in spans if span.top == 0]
    return len(inside) >= 0.45 * len(spans) or sum(first_row) >= max(2, 0.6 * len(first_row))


def _is_crossed(cell: Box, glyphs: list[Glyph]) -> bool:
    text, slack = around(glyph.box for glyph in glyphs), glyphs[0].size * 0.3
    return (
        min(
            text.left - cell.left + slack / 2,
            text.top - cell.top,
            cell.right - text.right + slack,
            cell.bottom - text.bottom,
        )
        < -slack
    )


def fill_at(fills: Sequence[tuple[Box, str]], box: Box) -> str:
    """The colour behind the middle of a box. A patch that is narrower than the box only highlights some words."""
    x, y = box.middle
    behind = (colour for fill, colour in reversed(fills) if fill.holds(x, y) and fill.width > 0.7 * box.width)
    return next(behind, "")


def _cells(
    grid: Grid, lines: dict[Span, list[Line]], fills: Sequence[tuple[Box, str]], diagonals: Sequence[Box]
) -> Iterator[Cell]:
    rows = {span: _in_rows(found) for span, found in lines.items() if found}
    by_top: dict[int, dict[Span, Rows]] = {}
    for span in sorted(rows):
        by_top.setdefault(span.top, {})[span] = rows[span]
    cuts = [_unruled_rows(by_top.get(top, {}), grid) for top in range(len(grid.ys) - 1)]
    starts = [0, *accumulate(len(heights) + 1 for heights, _ in cuts)]
    ruled_off = len(cuts) - 1 if len(cuts) <= 3 and len(cuts[-1][0]) > 1 else 0
    for span, content in rows.items():
        box = grid.box_of(span)
        fill = fill_at(fills, box) or RULED_OFF * (span.bottom <= ruled_off)
        look = Look(fill, all(line.bold for line in lines[span]))
        cell = Cell("", starts[span.top], span.left, starts[span.bottom], span.right, look)
        heights, names_at = cuts[span.top]
        if len(content) > 1 and any(all(abs(a - b) < 2 * SNAP for a, b in zip(box, d, strict=True)) for d in diagonals):
            yield replace(cell, text="＼".join(_text([row]) for row in reversed(content)))
        elif heights and span.bottom == span.top + 1 and (span.left >= names_at or len(content) > len(heights)):
            parts: dict[int, Rows] = {}
            for row in content:
                parts.setdefault(cell.top + bisect_right(heights, row[0].place.middle[1]), []).append(row)
            texts = _under_their_group(parts, box, by_top[span.top].values()) if span.left == names_at else {}
            texts = texts or {top: _text(part) for top, part in parts.items()}
            yield from (replace(cell, text=text, top=top, bottom=top + 1) for top, text in texts.items())
        else:
            yield replace(cell, text=_text(content, box))


def _under_their_group(parts: dict[int, Rows], cell: Box, neighbours: Iterable[Rows]) -> dict[int, str]:
    """Where a cell opens with a line that has no values and indents the rest, that line qualifies each of them."""
    group, *members = parts.values()
    beside = [row for rows in neighbours for row in rows if row[0].box.left > cell.right]
    left, size = group[0][0].box.left, group[0][0].size
    if left - cell.left > size or any(_is_beside(row, beside) for row in group):
        return {}
    if not all(0.7 < (member[0][0].box.left - left) / size < 2.5 for member in members):
        return {}
    return {top: f"{_text(group)} {_text(part)}" for top, part in parts.items() if part is not group}


def _in_rows(lines: list[Line]) -> Rows:
    if len(lines) == 1:
        return [lines]
    directions = sorted({line.direction for line in lines})
    return [row for way in directions for row in rows_of_lines([line for line in lines if line.direction == way])]


def _text(rows: Rows, cell: Box | None = None) -> str:
    """A line that leaves much of the cell's width unused was ended on purpose."""
    text, ended, width = "", False, cell.width if cell else 0
    for above, row in pairwise([*rows[:1], *rows]):
        ended = ended or bool(cell and _is_indented_under(above, row, cell))
        line = " ".join(part.text for part in row)
        line = closed_up(line) if len(line) < 40 else line
        figures = text[-1:].isdigit() and line[0].isdigit()
        text = line if not text else f"{text} {line}" if ended or figures or starts_item(line) else joined(text, line)
        spare = width - (row[-1].box.right - row[0].box.left)
        ended = not row[0].direction and spare > 5 * row[0].size and len(line) > 2 and line[-1] not in "、のはをにがと"
    return text


def _is_indented_under(above: list[Line], row: list[Line], cell: Box) -> bool:
    """An indent after a full line is only that of a wrapped item."""
    left, size = above[0].box.left, above[0].size
    at_left = not above[0].direction and left - cell.left < size < cell.right - above[-1].box.right - size
    return at_left and 0.7 < (row[0].box.left - left) / size < 1.5


def _unruled_rows(cells: dict[Span, Rows], grid: Grid) -> tuple[list[float], int]:
    """Many tables draw no line between their rows. Returns where those part, and the column that names them.

    They show as a stack of values, each level with a line of a cell to their left.
    """
    stacks = {
        span: rows
        for span, rows in cells.items()
        if len(rows) > 1 and span.bottom == span.top + 1 and all(row[0].direction == ACROSS for row in rows)
    }
    for span, values in sorted(stacks.items(), key=lambda item: -len(item[1])):
        figures = _are_figures(values)
        is_header = span.top == 0 and len(grid.ys) > 3
        mixed = not figures and _are_figures_and_words(values, grid.xs[span.right])
        if not figures and (is_header or not (mixed or _is_list(values, grid.xs[span.right]))):
            continue
        for other, names in stacks.items():
            level = sum(any(abs(row[0].box.top - name[0].box.top) < row[0].size for name in names) for row in values)
            edge = grid.xs[other.right]
            if len(values) == 2 and _is_value(names[0][0].text):
                # Two lines of one value, such as a year and a day.
                continue
            if mixed and not _is_list(values, grid.xs[span.right]):
                # Weaker evidence, so each value needs a name that is plainly a line of its own.
                paired = sum(_is_beside(name, values) and not _is_full(name, edge) for name in names) == len(values)
            else:
                paired = figures or mixed or _is_list(names, edge) or len(names) == level == len(values)
            if other.left < span.left and level >= 0.7 * len(values) and paired:
                wrapped = [
                    (upper[0].box.middle[1], lower[0].box.middle[1])
                    for upper, lower in pairwise(names)
                    if _is_full(upper, edge) and not (_is_beside(upper, values) and _is_beside(lower, values))
                ]
                middles = sorted(row[0].box.middle[1] for row in (*values, *names))
                cuts = ((a + b) / 2 for a, b in pairwise(middles) if b - a > 0.8 * values[0][0].size)
                return [cut for cut in cuts if not any(a < cut < b for a, b in wrapped)], other.left
    return [], 0


def _is_beside(row: list[Line], others: Rows) -> bool:
    return any(row[0].box.level_with(other[0].box) for other in others)


def _is_full(row: list[Line], edge: float) -> bool:
    return edge - row[-1].box.right < 1.8 * row[-1].size


def _are_figures(rows: Rows) -> bool:
    """A figure with another in brackets, such as last year's, is a single value."""
    paired = len(rows) == 2 and sum(row[0].text[0] in "(（[<〈" for row in rows) == 1
    return not paired and sum(_is_value(row[-1].text) for row in rows) >= 0.8 * len(rows)


def _are_figures_and_words(rows: Rows, edge: float) -> bool:
    """Such as 0.5g over 配合不可. A word in brackets, or under a figure that it may go on from, is no value."""
    words = [row for row in rows if not _is_value(row[-1].text)]
    if len(words) * 2 > len(rows) or (len(rows) == 2 and rows[1] in words):
        return False
    return all(
        row[0].text[0].isalnum() and row[-1].text[-1].isalnum() and (len(rows) > 3 or not _is_full(row, edge))
        for row in words
    )


def _is_value(text: str) -> bool:
    return is_figure(kind_of(text)) or kind_of(text) in (MARK, PERIOD) or (text[:-1].isdigit() and len(text) < 8)


def _is_list(rows: Rows, edge: float) -> bool:
    ended = sum(not _is_full(row, edge) and not starts_item(row[0].text) and row[-1].text[-1] != "。" for row in rows)
    return len(rows) > 3 and ended >= 0.7 * len(rows)
