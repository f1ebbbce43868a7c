"""Tables without lines between their columns, divided into areas."""

from collections.abc import Sequence
from itertools import islice, pairwise

from ragpipe.readers.geometry import Box, around
from ragpipe.readers.pdf.lines import Line
from ragpipe.readers.pdf.paint import Paint
from ragpipe.readers.pdf.tables.aligned import continuation_in, stacks_in, table_around
from ragpipe.readers.pdf.tables.columns import column_of, edges_of, parted_at_gutters
from ragpipe.readers.pdf.tables.found import FAR, Found
from ragpipe.readers.pdf.tables.framed import frames_in, tables_in
from ragpipe.readers.pdf.tables.heads import heads_of
from ragpipe.readers.pdf.tables.rows import Rows, with_rows_parted
from ragpipe.readers.pdf.tables.table import Area, PageTable, table_of
from ragpipe.readers.pdf.tables.values import cell_sized

_MOST_TRIES = 60
"""A map or a scatter plot has hundreds of figures that belong to no table."""


def take_tables(lines: list[Line], paint: Paint, taken: Sequence[Box], earlier: PageTable | None) -> list[PageTable]:
    """Take the tables out of `lines`. None reaches across a box that is `taken`. `earlier` ended the page before."""
    pieces = cell_sized(line for line in lines if not line.direction)
    taken, tables, used = list(taken), [], set[Line]()

    def keep(found: Found | None) -> None:
        nonlocal pieces
        if found and (found.continued or not paint.has_artwork(around(line.box for line in found.lines))):
            tables.append(_table(found, paint, earlier))
            taken.append(tables[-1].box)
            used.update(part for line in found.lines for part in line.parts or [line])
            pieces = [piece for piece in pieces if used.isdisjoint(piece.parts or [piece])]

    if earlier and earlier.columns:
        keep(continuation_in(pieces, earlier, taken))
    for walls in frames_in(paint.walls()):
        for run in tables_in(walls, pieces, taken, paint):
            keep(run)
    free = (stack for stack in stacks_in(pieces) if not any(box.holds(*stack[0].box.middle) for box in taken))
    for stack in islice(free, _MOST_TRIES):
        keep(table_around(stack, pieces, paint, taken))
    if tables:
        whole = [line for line in lines if used.isdisjoint(line.parts or [line])]
        rest = [part for line in lines if not used.isdisjoint(line.parts) for part in line.parts if part not in used]
        lines[:] = whole + rest
    return tables


def _table(found: Found, paint: Paint, earlier: PageTable | None) -> PageTable:
    columns = found.columns
    box = around(line.box for line in found.lines)
    body = around(line.box for level in found.body for line in level)
    paint = paint.within(box._replace(top=box.top - 20, bottom=box.bottom + 20))
    # Indents are measured from the same edge on each page.
    xs = edges_of(columns, earlier.edges[0] if earlier and found.continued else box.left, box.right)
    stacks = [Area(Box(left, body.top, right, body.bottom), []) for left, right in pairwise(xs)]
    for line in (line for level in found.body for line in parted_at_gutters(level, columns)):
        stacks[column_of(line, columns)].lines.append(line)
    if found.walls:
        ys = [body.top, *(y for y in found.walls if body.top < y < body.bottom), body.bottom]
        areas = [
            Area(stack.box._replace(top=a, bottom=b), [line for line in stack.lines if a < line.box.middle[1] <= b])
            for stack in stacks
            for a, b in pairwise(ys)
        ]
        areas = with_rows_parted(areas, paint)
    else:
        rows = Rows(stacks, paint)
        areas = [part for stack in stacks for part in rows.cut(stack, whole=False)]
    heads = heads_of(found.header[::-1], found.body, columns, paint)
    last = max((head.box.middle[1] for head in heads), default=FAR)
    ruled_off = bool(paint.between(last, found.body[0][0].box.middle[1]))
    # A cell reaches down to the one below it, and up to the top if none stands over it.
    tiers: list[int] = []
    for number, head in enumerate(heads):
        tiers.append(max((tiers[n] + 1 for n in range(number) if heads[n].shares_a_column(head)), default=0))
    step = max(body.top - box.top, 1) / (max(tiers, default=0) + 1)
    for head, tier in zip(heads, tiers, strict=True):
        over = [t for other, t in zip(heads, tiers, strict=True) if t > tier and other.shares_a_column(head)]
        top = body.top - step * min(over, default=max(tiers) + 1)
        areas.append(Area(Box(xs[head.first], top, xs[head.last + 1], body.top - step * tier), head.lines, ruled_off))
    table = table_of(areas, paint)
    table.columns, table.continued, table.has_header = columns, found.continued, bool(heads)
    return table
