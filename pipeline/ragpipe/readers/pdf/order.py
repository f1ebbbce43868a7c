"""The order in which a person reads a page: down each column, but along the rows of a form or a table."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ragpipe.readers.geometry import Box, around, merged
from ragpipe.readers.pdf.charts import Figure
from ragpipe.readers.pdf.paragraphs import PROSE_WIDTH, Paragraph
from ragpipe.readers.pdf.tables.table import PageTable
from ragpipe.readers.tables.kinds import states_unit
from ragpipe.readers.wrapping import starts_item

Unit = Paragraph | PageTable | Figure

# In ems.
_GUTTER = 0.6
_APART = 2.2

_LEVEL = 4
"""Heights that differ by fewer points are level."""
_DEEPEST = 40


@dataclass(slots=True, eq=False)
class Aligned:
    """Rows of text that stands side by side, with no lines around it."""

    rows: list[list[Paragraph]]

    @property
    def box(self) -> Box:
        return around(cell.box for row in self.rows for cell in row)


Part = Unit | Aligned


def in_order(units: Sequence[Unit], em: float, depth: int = 0) -> Iterator[Unit | Aligned]:
    """Cut the page into bands. Neighbouring bands with a gutter in common are either columns or rows."""
    for group in _groups(_bands(units), em):
        members = [unit for band in group for unit in band]
        cuts = [x for x in _gutters(members, em) if _parts_columns(members, x)] if depth < _DEEPEST else []
        if cuts:
            for left, right in pairwise([-float("inf"), *cuts, float("inf")]):
                yield from in_order([unit for unit in members if left < unit.box.left < right], em, depth + 1)
        else:
            yield from _by_row(members)


def _bands(units: Sequence[Unit]) -> list[list[Unit]]:
    bands: list[list[Unit]] = []
    bottom = 0.0
    for unit in sorted(units, key=lambda unit: unit.box.top):
        if not bands or unit.box.top > bottom - 2:
            bands.append([])
            bottom = unit.box.bottom
        bands[-1].append(unit)
        bottom = max(bottom, unit.box.bottom)
    return bands


def _stretches(units: Sequence[Unit], em: float) -> list[tuple[float, float]]:
    return merged(((unit.box.left, unit.box.right) for unit in units), _GUTTER * em)


def _gutters(units: Sequence[Unit], em: float) -> list[float]:
    return [(left[1] + right[0]) / 2 for left, right in pairwise(_stretches(units, em))]


def _groups(bands: list[list[Unit]], em: float) -> list[list[list[Unit]]]:
    groups: list[list[list[Unit]]] = []
    covered: list[tuple[float, float]] = []
    for band in bands:
        own = _stretches(band, em)
        both = merged([*covered, *own], _GUTTER * em)
        gap = band[0].box.top - max(unit.box.bottom for unit in groups[-1][-1]) if groups else 0
        # A column may start higher than the one to its left.
        starts_higher = len(covered) == 1 < len(own) and covered[0][0] > own[0][1] and gap < em
        near = gap < _APART * em * (2 if len(own) > 1 else 1)
        if len(both) > 1 and (starts_higher or (near and len(covered) > 1 and 2 * len(both) > len(covered))):
            groups[-1].append(band)
            covered = both
        else:
            groups.append([band])
            covered = own
    return groups


def _parts_columns(units: Sequence[Unit], x: float) -> bool:
    """Whether what stands left and right of `x` is read one after the other, and not row by row."""
    sides = [unit for unit in units if unit.box.left < x], [unit for unit in units if unit.box.left > x]
    left, right = ([unit for unit in side if isinstance(unit, Paragraph)] for side in sides)
    if len(left) + len(right) < len(units) or (_is_prose(left) and _is_prose(right)):
        return True
    if all(sum(starts_item(unit.text) for unit in side) * 2 > len(side) > 1 for side in (left, right)):
        return True
    few, many = sorted((left, right), key=len)
    tops, middles = sorted(unit.box.top for unit in many), sorted(unit.box.top + unit.box.height / 2 for unit in many)
    sample = [unit.box for unit in few[:40]]
    in_rows = sum(_is_among(box.top, tops) or _is_among(box.middle[1], middles) for box in sample)
    return in_rows < 0.7 * len(sample)


def _is_prose(side: Sequence[Paragraph]) -> bool:
    long = sum(
        len(unit.text) for unit in side if unit.box.width >= PROSE_WIDTH * unit.size and (unit.lines > 1 or unit.open)
    )
    return long * 2 > sum(len(unit.text) for unit in side)


def _is_among(height: float, heights: Sequence[float]) -> bool:
    return bisect_left(heights, height - _LEVEL) < bisect_left(heights, height + _LEVEL)


def _by_row(units: Sequence[Unit]) -> Iterator[Unit | Aligned]:
    rows: list[list[Paragraph]] = []
    for unit in sorted(units, key=lambda unit: unit.box.top):
        if not isinstance(unit, Paragraph):
            yield from _aligned(rows)
            yield unit
            rows = []
        elif rows and any(unit.box.level_with(other.box) for other in rows[-1][:3]):
            rows[-1].append(unit)
        else:
            rows.append([unit])
    yield from _aligned(rows)


def _aligned(rows: list[list[Paragraph]]) -> Iterator[Paragraph | Aligned]:
    """Lone paragraphs stay what they are, unless they are short and stand between rows."""
    # The unit at the right of a table's title is no cell beside it.
    rows = [part for row in rows for part in _with_unit_apart(row)]
    wide = [number for number, row in enumerate(rows) if len(row) > 1]
    run: list[list[Paragraph]] = []
    for number, row in enumerate(rows):
        short = row[0].box.width < PROSE_WIDTH * row[0].size and not starts_item(row[0].text)
        if len(row) > 1 or (run and short and number < wide[-1]):
            run.append(row)
            continue
        yield from _finished(run)
        yield row[0]
        run = []
    yield from _finished(run)


def _with_unit_apart(row: list[Paragraph]) -> list[list[Paragraph]]:
    row = sorted(row, key=lambda cell: cell.box.left)
    return [row[:-1], row[-1:]] if len(row) > 1 and "単位" in row[-1].text and states_unit(row[-1].text) else [row]


def _finished(run: list[list[Paragraph]]) -> Iterator[Paragraph | Aligned]:
    """A row by itself is a line with wide spaces in it, such as a heading after its number."""
    # Lines over each other may seem one row, through something taller beside them.
    if len(run) == 1 and not all(a.box.level_with(b.box) for a, b in pairwise(run[0])):
        yield from sorted(run[0], key=lambda cell: cell.box.top)
    elif len(run) == 1 and all(cell.lines == 1 for cell in run[0][:-1]):
        text, box = " ".join(cell.text for cell in run[0]), around(cell.box for cell in run[0])
        yield replace(run[0][-1], text=text, box=box, size=min(cell.size for cell in run[0]))
    elif run:
        yield Aligned(run)
