"""Tables of words, which show in lines or shading that run across them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from ragpipe.readers.geometry import Box, around, merged
from ragpipe.readers.pdf.lines import Line, rows_of_lines
from ragpipe.readers.pdf.paint import Paint
from ragpipe.readers.pdf.ruling import SNAP, Rule
from ragpipe.readers.pdf.tables.columns import columns_of, touched
from ragpipe.readers.pdf.tables.found import FAR, ROW_GAP, Found, are_rows, gap_between, is_prose
from ragpipe.readers.pdf.tables.table import Level
from ragpipe.readers.pdf.tables.values import is_amount, is_value
from ragpipe.readers.wrapping import starts_item


def frames_in(walls: Sequence[Rule]) -> list[list[Rule]]:
    """Lines and edges of shading that have the same ends."""
    frames: list[list[Rule]] = []
    for wall in walls:
        if wall.end - wall.start > 80:
            same = (f for f in frames if abs(f[0].start - wall.start) < SNAP and abs(f[0].end - wall.end) < SNAP)
            if not (frame := next(same, [])):
                frames.append(frame)
            if not frame or wall.at - frame[-1].at > SNAP:
                frame.append(wall)
    return [frame for frame in frames if len(frame) > 2]


def tables_in(walls: Sequence[Rule], pieces: Sequence[Line], taken: Sequence[Box], paint: Paint) -> Iterator[Found]:
    """The tables of words between some lines: a short header, and under it rows that keep its gutters free."""
    left, right = walls[0].start - SNAP, walls[0].end + SNAP
    inside = [piece for piece in pieces if piece.box.right > left and piece.box.left < right]
    bands = []
    for top, bottom in pairwise([*(wall.at for wall in walls), FAR]):
        box = Box(left + 2 * SNAP, top + SNAP, right - 2 * SNAP, bottom - SNAP)
        lines = [piece for piece in inside if top < piece.box.middle[1] < bottom]
        if bottom == FAR:
            # The last row may have no line under it.
            levels = rows_of_lines(lines)
            count = sum(1 for _ in takewhile(lambda pair: gap_between(*pair) < 0.75, pairwise(levels))) + 1
            is_row = levels and len(levels[0]) > 1 and levels[0][0].box.top - top < 1.5 * levels[0][0].size
            lines = [line for level in levels[:count] for line in level] if is_row else []
            box = around(line.box for line in lines) if lines else box
        clear = not any(box.overlaps(other) for other in taken)
        # The sides of boxes, or much empty space, are those of a diagram.
        clear = clear and not any(box.overlaps(upright.grown(0.1)) for upright in paint.uprights)
        if lines and box.height > around(line.box for line in lines).height + 5 * lines[0].size:
            clear = False
        fits = clear and all(left <= line.box.left and line.box.right <= right for line in lines)
        bands.append(rows_of_lines(lines) if fits else [])
    start = 0
    while start < len(bands):
        header, body, end = bands[start], list[Level](), start + 1
        if 0 < len(header) < 4 and _is_header(header):
            while end < len(bands) and _keeps_gutters(bands[end], max(header, key=len)):
                body += bands[end]
                end += 1
        wide = [level for level in body if len(level) > 1]
        values = sum(is_value(line.text) for level in wide for line in level[1:])
        # Where figures prevail they show the table better, since its lines may be under its totals only.
        if (len(wide) > 1 or max(map(len, wide), default=0) > 2) and values < 0.6 * sum(
            len(level) - 1 for level in wide
        ):
            columns = columns_of([*wide, max(header, key=len)])
            # The tiers of a header over figures are no table of their own.
            foot = max(line.box.bottom for line in body[-1])
            under = [piece for piece in inside if 0 < piece.box.top - foot < ROW_GAP * piece.size]
            close = [piece for piece in under if not values or piece.box.top - foot < 1.2 * piece.size]
            heads_figures = sum(is_amount(piece.text) for piece in close) > 1
            if len(columns) > 1 and are_rows(wide, columns) and not heads_figures:
                ys = [wall.at for wall in walls[start + 1 : end + 1]]
                yield Found(header, body, columns, walls=ys if end - start > 3 else [])
        start = end


def _is_header(levels: Sequence[Level]) -> bool:
    names = [line.text for level in levels for line in level]
    plain = not any(len(name) > 30 or name[-1] == "。" or is_amount(name) or starts_item(name) for name in names)
    return plain and max(map(len, levels)) > 1


def _keeps_gutters(band: Sequence[Level], names: Level) -> bool:
    lines = [line for level in band for line in level]
    heads = [(name.box.left, name.box.right) for name in names]
    if not lines or any(len(touched(line.box, heads)) > 1 for line in lines):
        return False
    strips = merged(((line.box.left, line.box.right) for line in lines), 0)
    prose = sum(is_prose([line for line in lines if a <= line.box.left < b]) for a, b in strips)
    gaps = all(gap_between(a, b) < ROW_GAP for a, b in pairwise(band))
    return gaps and (prose < len(strips) or len(band) < 6) and (len(strips) > 1 or len(band) < 3)
