"""Tables of figures, which show in how those line up. A table grows from one stack of them."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from statistics import median

from ragpipe.readers.geometry import Box, around, merged
from ragpipe.readers.pdf.lines import Line, rows_of_lines
from ragpipe.readers.pdf.paint import Paint
from ragpipe.readers.pdf.tables.columns import column_of, columns_of, parted_at_gutters, touched
from ragpipe.readers.pdf.tables.found import FAR, ROW_GAP, Found, are_rows, gap_between, is_prose
from ragpipe.readers.pdf.tables.heads import CAPTION, header_in
from ragpipe.readers.pdf.tables.table import Extent, Level, PageTable
from ragpipe.readers.pdf.tables.values import is_amount, is_value
from ragpipe.readers.wrapping import starts_item

# In ems.
_STACK_GAP = 7
_MARGIN = 6
_MOST_BETWEEN = 6
"""The number of lines without a figure that may stand between two rows: names of groups, and wrapped text."""
_NOT_A_ROW = re.compile(r"[(（]?(?:注|※|備考)|.*[】.…・‥]$(?<![a-z]\.)")
_NOTE_MARKS = re.compile(r"(?:[(（]?[注※][)）]? ?\d*[)）]?[,、 ]*)+")


def stacks_in(pieces: Sequence[Line]) -> list[list[Line]]:
    """Figures that line up under each other, the longest stack first."""
    stacks: list[list[Line]] = []
    growing: list[list[Line]] = []
    for piece in sorted(pieces, key=lambda piece: piece.box.top):
        above = [stack for stack in growing if stack[-1].box.in_column_with(piece.box)]
        growing = [stack for stack in growing if stack not in above] if above else growing
        if is_value(piece.text):
            near = (stack for stack in above if piece.box.top - stack[-1].box.bottom < _STACK_GAP * piece.size)
            if not (stack := next((stack for stack in near if _line_up(stack[-1].box, piece.box)), [])):
                stacks.append(stack)
            stack.append(piece)
            growing.append(stack)
    stacks = [stack for stack in stacks if any(is_amount(line.text) for line in stack) and not _counts_up(stack)]
    return sorted(stacks, key=len, reverse=True)


def _line_up(one: Box, other: Box) -> bool:
    apart = min(abs(one.right - other.right), abs(one.left - other.left), abs(one.middle[0] - other.middle[0]))
    return apart < 0.6 * one.height


def _counts_up(stack: Sequence[Line]) -> bool:
    """Such are the numbers of a list's items, and the pages in a table of contents."""
    texts = [line.text.strip("()（）.．") for line in stack]
    return all(text.isdecimal() and len(text) < 4 for text in texts) and all(
        int(a) <= int(b) for a, b in pairwise(texts)
    )


def table_around(stack: list[Line], pieces: Sequence[Line], paint: Paint, taken: Sequence[Box]) -> Found | None:
    """The table that a stack of figures is a column of."""
    left, right, bounds = _sides(stack, pieces, taken)
    size, box = stack[0].size, around(line.box for line in stack)
    free = _free_height(Box(left, box.top, right, box.bottom), taken)
    near = [
        piece
        for piece in pieces
        if free[0] < piece.box.middle[1] < free[1]
        and piece.box.right > max(bounds[0], left - _MARGIN * size)
        and piece.box.left < min(bounds[1], FAR if is_value(piece.text) else right + _MARGIN * size)
    ]
    levels = rows_of_lines(near)
    seeds = [number for number, level in enumerate(levels) if any(line in stack for line in level)]
    if not seeds:
        return None
    columns = columns_of([levels[number] for number in seeds])
    figures = _figure_columns([levels[number] for number in seeds], columns)
    if not figures:
        return None
    first = seeds[0] - _reach(levels[seeds[0] :: -1], figures)
    last = seeds[0] + _reach(levels[seeds[0] :], figures)
    rows = [level for level in levels[first : last + 1] if _is_row(level, figures)]
    columns = columns_of(rows)
    if len(columns) < 2 or not are_rows(rows, columns) or not _is_tidy(levels[first : last + 1], rows, columns):
        return None
    last += _tail(levels[last:], figures, paint)
    paint = paint.within(Box(left, free[0], right, free[1]))
    body = around(line.box for level in levels[first : last + 1] for line in level)
    above = [list(parted_at_gutters(level, columns)) for level in levels[:first][::-1]]
    names = list(takewhile(lambda level: _is_aside(level, figures, size), above[:_MOST_BETWEEN]))
    # The names of the first groups stand between the header and the first figures.
    for skipped in range(len(names), -1, -1):
        top = around([body, *(line.box for level in names[:skipped] for line in level)])
        header = header_in(above[skipped:], top, columns, paint)
        if header and all(gap_between(a, b) < ROW_GAP for a, b in pairwise(levels[first - skipped : first + 1])):
            found = Found(header[::-1], levels[first - skipped : last + 1], _with_empty_columns(columns, header))
            return found if _is_enough(rows, header) else None
    first -= bool(names) and gap_between(levels[first - 1], levels[first]) < 0
    return Found([], levels[first : last + 1], columns) if _is_enough(rows, []) else None


def _is_enough(rows: Sequence[Level], header: Sequence[Level]) -> bool:
    figures = sum(is_value(line.text) for level in rows for line in level)
    return len(rows) > 2 or (figures > 1 and max(map(len, header), default=0) > 1) or (len(rows) == 2 and figures > 3)


def _with_empty_columns(columns: list[Extent], header: Sequence[Level]) -> list[Extent]:
    """A column that has nothing in the rows shows in the header, as one name too many."""
    names = [line for line in max(header, key=len) if line.box.left > columns[0][1]]
    spare = [line for line in names if not touched(line.box, columns)]
    if len(names) - len(spare) < len(columns) - 1:
        return columns
    return sorted([*columns, *((line.box.left, line.box.right) for line in spare)])


def _sides(stack: list[Line], pieces: Sequence[Line], taken: Sequence[Box]) -> tuple[float, float, Extent]:
    """How far the rows of a stack reach to the left and the right, and where other text starts on each side."""
    box = around(line.box for line in stack)
    beside = [piece for piece in pieces if box.top < piece.box.middle[1] < box.bottom]
    level = {piece for piece in beside if any(piece.box.overlaps_in_height(line.box) for line in stack)}
    strips = merged(((piece.box.left, piece.box.right) for piece in level), 0)
    own = touched(box, strips)[0]
    sides, bounds = list(strips[own]), [-FAR, FAR]
    for side, others in enumerate((strips[:own][::-1], strips[own + 1 :])):
        named = bool(side)
        for left, right in others:
            inside = [piece for piece in beside if left <= piece.box.middle[0] <= right]
            figures = sum(is_value(piece.text) for piece in inside) * 2 > len(inside)
            slack = stack[0].size * (0.8 if figures else 0.25)
            in_rows = sum(any(abs(piece.box.top - line.box.top) < slack for line in stack) for piece in inside)
            reach = Box(min(left, box.left), box.top, max(right, box.right), box.bottom)
            astray = in_rows < 0.6 * min(len(inside), len(stack)) or (not figures and len(inside) > 2 * len(stack))
            if is_prose(inside) or (named and astray) or any(reach.overlaps(other) for other in taken):
                bounds[side] = (right, left)[side]
                break
            sides[side], named = (left, right)[side], named or not figures
    return sides[0], sides[1], (bounds[0], bounds[1])


def _free_height(box: Box, taken: Sequence[Box]) -> Extent:
    others = [other for other in taken if other.in_column_with(box)]
    above = [other.bottom for other in others if other.middle[1] < box.top]
    return max(above, default=-FAR), min((other.top for other in others if other.middle[1] > box.top), default=FAR)


def _figure_columns(levels: Sequence[Level], columns: Sequence[Extent]) -> list[Extent]:
    """Those that hold mostly figures, apart from the first, which names or numbers the rows."""
    counts = [0] * len(columns)
    for line in (line for level in levels for line in level):
        counts[column_of(line, columns)] += 1 if is_value(line.text) else -1
    return [column for column, count in zip(columns[1:], counts[1:], strict=True) if count > 0]


def _is_row(level: Level, figures: Sequence[Extent]) -> bool:
    values = [line for line in level if is_value(line.text) and line.box.right > figures[0][0] - 12 * line.size]
    values = [line for line in values if line is not level[0] or line.box.right > figures[0][0]]
    words = [line for line in level[1:] if not is_value(line.text) and touched(line.box, figures)]
    crossing = not is_value(level[0].text) and level[0].box.right > figures[0][1]
    return len(values) > len(words) / 2 and not crossing and not any(len(touched(w.box, figures)) > 1 for w in words)


def _is_aside(level: Level, figures: Sequence[Extent], size: float) -> bool:
    """Whether a level without figures may belong to the table: the name of a group, or the rest of a wrapped cell."""
    first, (start, end) = level[0], figures[0]
    is_note = (CAPTION.match(first.text) or _NOT_A_ROW.match(first.text)) and not _NOTE_MARKS.fullmatch(first.text)
    if first.size > 1.2 * size or (is_note and len(level) == 1 and first.box.left < start):
        return False
    if len(level) == 1 and first.box.left < start - 8 * size:
        return first.box.right < end
    return not any(touched(line.box, figures, line.size / 2) for line in level if not is_value(line.text))


def _reach(levels: Sequence[Level], figures: Sequence[Extent]) -> int:
    """The number of the last level that is a row of the same table as the first."""
    last, steps = 0, [FAR]
    size = median(line.size for line in levels[0])
    for number, (before, level) in enumerate(pairwise(levels), 1):
        gap = gap_between(before, level)
        if gap > ROW_GAP or number - last > _MOST_BETWEEN:
            break
        if _is_row(level, figures):
            last = number
            steps.append(gap)
        elif not _is_aside(level, figures, size):
            # A row may have words in the place of figures. The header of the next table stands further off.
            named = len(level) > 1 and not touched(level[0].box, figures)
            if not (named and last == number - 1 and gap < min(median(steps) + 0.3, 1.5)):
                break
    return last


def _tail(levels: Sequence[Level], figures: Sequence[Extent], paint: Paint) -> int:
    """The number of levels after the last figures, which are on the first, that finish their row."""
    count = 0
    for before, level in pairwise(levels[:4]):
        if not _is_aside(level, figures, before[0].size) or paint.parts(before[0].box, level[0].box):
            break
        flush = any(abs(line.box.left - level[0].box.left) < 1 for line in before)
        if gap_between(before, level) > (0.5 if flush and not starts_item(level[0].text) else 0):
            break
        count += 1
    return count


def _is_tidy(levels: Sequence[Level], rows: Sequence[Level], columns: Sequence[Extent]) -> bool:
    """Whether nearly each figure lines up with another in its column, and little else stands between the rows."""
    stacks: dict[int, list[Box]] = {}
    for line in (line for level in rows for line in level if is_amount(line.text)):
        stacks.setdefault(column_of(line, columns), []).append(line.box)
    pairs = [_line_up(a, b) for boxes in stacks.values() for a, b in pairwise(boxes)]
    lone = sum(len(boxes) == 1 for boxes in stacks.values()) if len(rows) > 2 else 0
    return sum(pairs) >= 0.75 * len(pairs) and lone * 2 <= len(stacks) and len(levels) <= 4 * len(rows)


def continuation_in(pieces: Sequence[Line], earlier: PageTable, taken: Sequence[Box]) -> Found | None:
    """The rows at the top of a page whose figures line up with those of the table that ended the page before."""
    limit = min((box.top for box in taken), default=FAR)
    levels = rows_of_lines([piece for piece in pieces if piece.box.top < limit])
    valued = {cell.left for cell in earlier.cells if cell.left and is_value(cell.text)}
    figures = [column for number, column in enumerate(earlier.columns) if number in valued]
    if not levels or not figures:
        return None
    start = next(
        (
            number
            for number, level in enumerate(levels)
            if not _is_aside(level, figures, level[0].size) or _is_row(level, figures)
        ),
        0,
    )
    if start > _MOST_BETWEEN or not _is_row(levels[start], figures):
        return None
    size = levels[start][-1].size
    if any(gap_between(a, b) > ROW_GAP or a[0].size > 1.2 * size for a, b in pairwise(levels[: start + 1])):
        return None
    last = start + _reach(levels[start:], figures)
    rows = [level for level in levels[: last + 1] if _is_row(level, figures)]
    values = [line.box for level in rows for line in level[1:] if is_amount(line.text)]
    aligned = sum(any(_line_up(box, box._replace(left=a, right=b)) for a, b in figures) for box in values)
    columns = columns_of(rows, earlier.columns)
    if aligned < 0.8 * len(values) or not values or len(columns) != len(earlier.columns):
        return None
    return Found([], levels[: last + 1 + _tail(levels[last:], figures, Paint())], columns, continued=True)
