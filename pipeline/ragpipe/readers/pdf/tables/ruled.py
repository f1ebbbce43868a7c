"""The text inside a grid of ruling lines, as a table."""

from collections import Counter
from dataclasses import replace

from ragpipe.readers.geometry import DOWN, Box, around
from ragpipe.readers.pdf.drawing import Drawing, Glyph
from ragpipe.readers.pdf.lines import Line, as_one, lines_of
from ragpipe.readers.pdf.paint import Paint
from ragpipe.readers.pdf.ruling import SNAP, Grid, Span
from ragpipe.readers.pdf.tables.columns import with_columns_parted
from ragpipe.readers.pdf.tables.found import FAR
from ragpipe.readers.pdf.tables.rows import with_rows_parted
from ragpipe.readers.pdf.tables.table import Area, PageTable, table_of
from ragpipe.readers.pdf.tables.undrawn import with_undrawn_lines
from ragpipe.readers.pdf.tables.values import is_amount
from ragpipe.readers.tables.kinds import names_a_column


def tables_on(grid: Grid, drawing: Drawing, paint: Paint) -> list[PageTable]:
    """Take the grid's glyphs out of `drawing`, unless the lines are those of a chart or a diagram."""
    inside: dict[Span, list[Glyph]] = {}
    outside = []
    # Glyphs that touch each other in a line, each with its cell.
    words: list[list[tuple[Glyph, Span]]] = []
    # The number of times that a line runs between two letters of one word.
    cut = 0
    left, top, right, bottom = grid.box
    for glyph in drawing.glyphs:
        x0, y0, x1, y1 = glyph.box
        # A closing bracket or a comma may hang over its cell's border.
        x, y = x0 + (x1 - x0) * 0.4, (y0 + y1) / 2
        if frame := glyph.frame:
            # What its cell is too small to show is still of that cell.
            x = min(max(x, frame.left + SNAP), frame.right - SNAP)
            y = min(max(y, frame.top + SNAP), frame.bottom - SNAP)
        if top < y < bottom and left < x < right and (span := grid.at(x, y)):
            last, last_span = words[-1][-1] if words else (None, None)
            if last and last.box.top == y0 and abs(x0 - last.box.right) < 0.08 * glyph.size:
                cut += span != last_span
                words[-1].append((glyph, span))
            else:
                words.append([(glyph, span)])
            inside.setdefault(span, []).append(glyph)
        else:
            outside.append(glyph)
    if cut > 0.2 * len(inside) or not _is_table(grid, inside):
        return []
    drawing.glyphs = outside
    if cut:
        inside = _with_words_whole(words, grid)
    areas = [Area(grid.box_of(span), _lines(inside.get(span, []))) for span in set(grid.spans.values())]
    paint = paint.within(grid.box)
    areas = with_undrawn_lines(areas, grid, paint)
    diagonals = [around(points) for points in drawing.polylines if len(points) == 2]
    for area in areas:
        corners = (zip(area.box, diagonal, strict=True) for diagonal in diagonals)
        area.slashed = len(area.lines) > 1 and any(all(abs(a - b) < 2 * SNAP for a, b in pairs) for pairs in corners)
    # The corner's diagonal may be drawn in other ways, but its two names keep to their sides of it.
    names = areas[0].levels
    if len(names) == 2 and all(not line.direction and line.text[0].isalpha() for line in areas[0].lines):
        areas[0].slashed |= names[0][0].box.left > names[1][-1].box.right - names[1][-1].size / 2
    if sum(len(line.text) * (1 if line.direction == DOWN else -3) for area in areas for line in area.lines) > 0:
        # In vertical writing, a table's first row is at its right.
        table = table_of(areas, paint)
        end = len(table.edges) - 1
        cells = [replace(c, top=end - c.right, left=c.top, bottom=end - c.left, right=c.bottom) for c in table.cells]
        return [PageTable(grid.box, cells, [])]
    return [_table(side, paint) for section in _sections(areas) for side in _sides(section)]


def _lines(glyphs: list[Glyph]) -> list[Line]:
    """Among many lines of a cell, two of one letter each are no vertical writing."""
    lines = lines_of(glyphs) if glyphs else []
    down = [line for line in lines if line.direction == DOWN]
    across = [line.box for line in lines if not line.direction]
    among = (len(line.text) < 4 and any(map(line.place.in_column_with, across)) for line in down)
    if down and len(across) > 3 and all(among):
        return lines_of(glyphs, may_run_down=False)
    return lines


def _sections(areas: list[Area]) -> list[list[Area]]:
    """Several tables may share a frame. A title across it starts a new one, if the columns change there."""
    strips: list[list[Area]] = []
    bottom = -FAR
    for area in sorted(areas, key=lambda area: area.box.top):
        if area.box.top >= bottom:
            strips.append([])
        strips[-1].append(area)
        bottom = max(bottom, area.box.bottom)
    edges = [{area.box.left for area in strip if area.lines} for strip in strips]
    sections, columns = [list(strips[0])], edges[0]
    for strip, own, following in zip(strips[1:], edges[1:], [*edges[2:], set()], strict=False):
        is_title = 0 < len(own) <= len(strip) < 3 and not any(is_amount(line.text) for a in strip for line in a.lines)
        shared = len(columns & following)
        if is_title and min(len(columns), len(following)) > 2 and shared < 0.7 * len(following):
            sections.append([])
            columns = set()
        sections[-1] += strip
        columns = columns if is_title else columns | own
    return sections


def _sides(areas: list[Area]) -> list[list[Area]]:
    """A balance sheet is two tables in one frame, with the same header twice. Its rows do not run across both."""
    for top in sorted({area.box.top for area in areas})[:2]:
        row = sorted((area for area in areas if area.box.top <= top < area.box.bottom), key=lambda area: area.box.left)
        names = ["".join(line.text for line in area.lines).replace(" ", "") for area in row]
        half = len(names) // 2
        if half > 1 and names[:half] == names[half:] and all(names) and names_a_column(names[0]):
            x = row[half].box.left
            sides = [area for area in areas if area.box.right <= x], [area for area in areas if area.box.left >= x]
            has_figures = all(any(is_amount(line.text) for area in side for line in area.lines) for side in sides)
            if has_figures and sum(map(len, sides)) == len(areas):
                return list(sides)
    return [areas]


def _table(areas: list[Area], paint: Paint) -> PageTable:
    table = table_of(with_rows_parted(with_columns_parted(areas), paint), paint)
    table.box = around(area.box for area in areas)
    table.open_below = not paint.between(table.box.bottom - SNAP, table.box.bottom + SNAP)
    first, *others = sorted((line for area in areas for line in area.lines), key=lambda line: line.box.left)
    if not others or (len(others) == 1 and len(first.text) < 4 and first.box.level_with(others[0].box)):
        table.title = None if first.direction else as_one([first, *others])
    return table


def _with_words_whole(words: list[list[tuple[Glyph, Span]]], grid: Grid) -> dict[Span, list[Glyph]]:
    """Text that overflows its cell has a line through one of its letters, and stays in the cell that it is of."""
    inside: dict[Span, list[Glyph]] = {}
    for word in words:
        counts = Counter(span for _, span in word)
        walls = [grid.xs[span.left] for span in counts]
        # Shading may hide a line that runs through a name. Two names that touch would fill their cells.
        is_name = len(counts) == 2 and all(glyph.text.isalpha() for glyph, _ in word)
        if is_name and 2 * sum(g.box.width for g, _ in word) < sum(grid.box_of(span).width for span in counts):
            word = [(glyph, word[0][1]) for glyph, _ in word]
        elif len(counts) > 1 and any(abs(x - g.box.middle[0]) < 0.3 * g.box.width for x in walls for g, _ in word):
            home = max(counts, key=counts.__getitem__) if len(counts) == 2 else word[0][1]
            word = [(glyph, home) for glyph, _ in word]
        for glyph, span in word:
            inside.setdefault(span, []).append(glyph)
    return inside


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
    first_column = [span in inside for span in spans if span.left == 0]
    named = sum(first_row) >= max(2, 0.6 * len(first_row)) or sum(first_column) >= max(3, 0.8 * len(first_column))
    return named or len(inside) >= 0.45 * len(spans)


def _is_crossed(cell: Box, glyphs: list[Glyph]) -> bool:
    text, slack = around([glyph.box for glyph in glyphs if not glyph.frame] or [cell]), glyphs[0].size * 0.3
    return (
        min(
            text.left - cell.left + slack / 2,
            text.top - cell.top,
            cell.right - text.right + slack,
            cell.bottom - text.bottom,
        )
        < -slack
    )
