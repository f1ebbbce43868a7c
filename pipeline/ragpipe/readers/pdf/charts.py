"""Charts, whose labels stand in rows and columns by chance. A figure is read beside the name of its bar or point."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ragpipe.readers.geometry import ACROSS, DOWN, Box, around, merged
from ragpipe.readers.pdf.drawing import Drawing
from ragpipe.readers.pdf.lines import Line, rows_of_lines
from ragpipe.readers.pdf.tables.values import is_amount
from ragpipe.readers.wrapping import joined

_NUMBER = re.compile(r"[$¥+]?([-‐−▲△]?) ?(\d[\d,]*(?:\.\d+)?)\D{0,5}")
_LEAST_MARKS, _LEAST_TICKS = 3, 4
_MOST_SHAPES = 3000


@dataclass(slots=True, eq=False)
class Figure:
    """A chart or a picture, as the lines that are read from it."""

    box: Box
    lines: list[str]
    recognised: bool = False


@dataclass(frozen=True, slots=True)
class Series:
    """Bars on one base, or the points of one line. Its boxes are turned by `direction`, so that bars grow upwards."""

    marks: list[tuple[Box, str]]
    direction: int
    box: Box
    """With what is stacked on the bars."""

    @property
    def place(self) -> Box:
        return self.box.turned(-self.direction)


def series_in(drawing: Drawing) -> list[Series]:
    shapes = [*(fill for fill in drawing.fills if fill[1]), *((picture.box, "") for picture in drawing.pictures)]
    found = []
    for direction in (ACROSS, DOWN) if _LEAST_MARKS <= len(shapes) < _MOST_SHAPES else ():
        turned = list(dict.fromkeys((box.turned(direction), colour) for box, colour in shapes))
        for base in _alike(turned, lambda box: box.bottom):
            for bars in _alike(base, lambda box: box.width):
                if _are_bars([box for box, _ in bars], drawing, direction):
                    found.append(Series(bars, direction, _with_stacks([box for box, _ in bars], turned)))
    for points in drawing.polylines:
        steps = [b.left - a.left for a, b in pairwise(points)]
        if len(points) > _LEAST_MARKS and min(steps) > 0 and max(steps) < 1.1 * min(steps) + 0.5:
            found.append(Series([(point, "") for point in points], ACROSS, around(points)))
    return found


def _alike(shapes: Sequence[tuple[Box, str]], measure: Callable[[Box], float]) -> list[list[tuple[Box, str]]]:
    groups: list[list[tuple[Box, str]]] = []
    for shape in sorted(shapes, key=lambda shape: measure(shape[0])):
        if not groups or measure(shape[0]) - measure(groups[-1][0][0]) > 1:
            groups.append([])
        groups[-1].append(shape)
    return [group for group in groups if len(group) >= _LEAST_MARKS]


def _are_bars(boxes: Sequence[Box], drawing: Drawing, direction: int) -> bool:
    """They differ in length and hold no words, where shaded cells and highlighted lines do."""
    apart = len(merged(((box.left + 1, box.right - 1) for box in boxes), 0))
    if apart < _LEAST_MARKS or len({round(box.height / 2) for box in boxes}) < max(_LEAST_MARKS, min(apart / 3, 6)):
        return False
    # Only a histogram's bars all touch, and it has many lengths.
    if len(merged(((box.left, box.right) for box in boxes), 0.5)) < 2 and len({round(box.height) for box in boxes}) < 8:
        return False
    whole = around(boxes).turned(-direction)
    letters = [glyph.box.middle for glyph in drawing.glyphs if glyph.text.isalpha() and whole.overlaps(glyph.box)]
    places = (box.turned(-direction) for box in boxes)
    return sum(sum(place.holds(*letter) for letter in letters) > 1 for place in places) * 3 < len(boxes)


def _with_stacks(bars: Sequence[Box], shapes: Sequence[tuple[Box, str]]) -> Box:
    tops = {round(bar.left): bar.top for bar in bars}
    for box, _ in sorted(shapes, key=lambda shape: -shape[0].bottom):
        if abs(box.width - bars[0].width) < 1 and -1 < tops.get(round(box.left), float("inf")) - box.bottom < 20:
            tops[round(box.left)] = box.top
    return around(bars)._replace(top=min(tops.values()))


def take_charts(series: Sequence[Series], lines: list[Line]) -> list[Figure]:
    """Take the scales of the axes, and the names and figures of each series, out of `lines`."""
    charts = []
    for ticks in _scales(lines, series):
        charts.append(Figure(around(tick.box for tick in ticks), [" ".join(tick.text for tick in ticks)]))
        _remove(ticks, lines)
    for one in sorted(series, key=lambda one: (-one.marks[0][0].width, -len(one.marks))):
        if chart := _read(one, [other for other in series if other.direction == one.direction], lines):
            charts.append(chart)
    # A chart and its scales are read as one.
    together: list[Figure] = []
    for chart in reversed(charts):
        near = (other for other in together if other.box.grown(12).overlaps(chart.box))
        if other := next(near, None):
            other.box, other.lines = around([other.box, chart.box]), other.lines + chart.lines
        else:
            together.append(chart)
    return together


def _remove(taken: Sequence[Line], lines: list[Line]) -> None:
    gone = set(taken)
    rest = [part for line in lines if not gone.isdisjoint(line.parts) for part in line.parts if part not in gone]
    lines[:] = [line for line in lines if line not in gone and gone.isdisjoint(line.parts)] + rest


def _value(text: str) -> float | None:
    match = _NUMBER.fullmatch(text)
    return float(match[2].replace(",", "")) * (-1 if match[1] else 1) if match else None


def _scales(lines: Sequence[Line], series: Sequence[Series]) -> Iterator[list[Line]]:
    """Numbers that rise by equal steps at equal distances: upwards, or from 0 along bars that lie on their side."""
    pieces = [part for line in lines if not line.direction for part in line.parts or [line]]
    values = {piece: value for piece in pieces if len(piece.text) < 16 and (value := _value(piece.text)) is not None}
    if len(values) < _LEAST_TICKS:
        return
    runs: list[list[Line]] = []
    for edge in (0, 2):
        for start, end in merged(((piece.box[edge], piece.box[edge]) for piece in values), 1.5):
            stack = [piece for piece in values if start <= piece.box[edge] <= end]
            runs += _even_runs(sorted(stack, key=lambda piece: -piece.box.top), values, 1)
    taken: set[Line] = set()
    for ticks in sorted(runs, key=len, reverse=True):
        box = around(tick.box for tick in ticks)
        # In a table such numbers have the names of their rows beside them.
        words = [piece for piece in pieces if piece not in values and piece.box.overlaps_in_height(box)]
        in_rows = sum(any(abs(word.box.top - tick.box.top) < 1 for word in words) for tick in ticks)
        plotted = any(box.grown(30).overlaps(one.place) for one in series)
        if taken.isdisjoint(ticks) and (plotted or in_rows < 0.7 * len(ticks)):
            taken.update(ticks)
            yield ticks
    lying = [one.place.grown(40) for one in series if one.direction]
    for level in rows_of_lines([piece for piece in values if piece not in taken]) if lying else ():
        for ticks in _even_runs(level, values, 0):
            if any(values[tick] == 0 for tick in ticks) and any(box.overlaps(ticks[1].box) for box in lying):
                yield ticks


def _even_runs(pieces: Sequence[Line], values: dict[Line, float], axis: int) -> Iterator[list[Line]]:
    def step(one: Line, other: Line) -> tuple[float, float]:
        return values[other] - values[one], abs(other.box.middle[axis] - one.box.middle[axis])

    run = list(pieces[:2])
    for piece in pieces[2:]:
        (rise, distance), (next_rise, next_distance) = step(*run[:2]) if run[1:] else (0, 0), step(run[-1], piece)
        if rise > 0 and abs(next_rise - rise) < 0.01 * rise and abs(next_distance - distance) < 1 + 0.2 * distance:
            run.append(piece)
        elif len(run) >= _LEAST_TICKS:
            yield run
            run = [piece]
        else:
            run = [run[-1], piece]
    if len(run) >= _LEAST_TICKS:
        yield run


def _read(series: Series, others: Sequence[Series], lines: list[Line]) -> Figure | None:
    pieces = {part: part.place.turned(series.direction) for line in lines for part in line.parts or [line]}
    names = _names(series, pieces)
    plot = around(other.box for other in others if other is series or other.box.grown(10).overlaps(series.box))
    places = [around(pieces[piece] for piece in name) for name in names]
    room = (places[-1].middle[0] - places[0].middle[0]) / (len(places) - 1) / 2 if places else 4
    ends = [*(place.middle[0] for place in places), *(box.middle[0] for box, _ in series.marks)]
    base = max(series.box.bottom, min((place.top for place in places), default=plot.bottom))
    labels = {piece for name in names for piece in name}
    figures = [
        piece
        for piece, box in pieces.items()
        if piece not in labels
        and min(ends) - room < box.middle[0] < max(ends) + room
        and plot.top - 2.5 * piece.size < box.bottom
        and box.middle[1] < base
        and is_amount(piece.text)
    ]
    if not figures and not names:
        return None
    _remove([*labels, *figures], lines)
    box = around([series.place, *(piece.place for piece in (*labels, *figures))])
    width = max(series.marks[0][0].width, 1)
    if not names:
        figures.sort(key=lambda piece: pieces[piece].left)
        return Figure(box, [" ".join(piece.text for piece in figures)])
    rows: list[list[Line]] = [[] for _ in names]
    for piece in figures:
        rows[_nearest(places, pieces[piece])].append(piece)
    texts = []
    for name, row in zip(names, rows, strict=True):
        text, *rest = (piece.text for piece in sorted(name, key=lambda piece: (piece.box.top, piece.box.left)))
        for more in rest:
            text = joined(text, more)
        row.sort(
            key=lambda piece: (_nearest([mark for mark, _ in series.marks], pieces[piece]), -pieces[piece].top // width)
        )
        texts.append(" ".join([text, *(piece.text for piece in row)]))
    return Figure(box, texts if figures else [" ".join(texts)])


def _nearest(places: Sequence[Box], box: Box) -> int:
    x = box.middle[0]
    return min(range(len(places)), key=lambda number: abs(places[number].middle[0] - x))


def _names(series: Series, pieces: dict[Line, Box]) -> list[list[Line]]:
    """The names along the base, if each has marks of its own. Where only some marks are named, there are none."""
    left, _, right, base = series.box
    room = (right - left) / len(series.marks)
    under = [
        piece
        for piece, box in pieces.items()
        if box.top > base - 1 and left - room < box.middle[0] < right + room and len(piece.text) < 60
    ]
    under = [piece for piece in under if not is_amount(piece.text) or _is_count(piece.text)]
    under.sort(key=lambda piece: pieces[piece].top)
    is_line = not series.marks[0][0].width
    # Something else may stand between the lowest point of a line and the names.
    for start in range(min(len(under), 6 if is_line else 1)):
        top, size = pieces[under[start]].top, under[start].size
        if top - base > (15 if is_line else 4) * size:
            break
        for depth, reach in (
            (8, 0.5),
            (8, 0.3),
            (8, 0.15),
            (8, 0),
            (3, 0.4),
            (2, 0.1),
            (0.6, 0.4),
            (0.6, 0.1),
            (0.6, -0.3),
        ):
            if depth > 3 and not series.direction:
                continue
            row = [piece for piece in under[start:] if pieces[piece].top < top + depth * size]
            slots = merged(((pieces[piece].left, pieces[piece].right) for piece in row), reach * size)
            names: list[list[Line]] = [[] for _ in slots]
            places = [Box(a, 0, b, 0) for a, b in slots]
            for piece in row:
                names[_nearest(places, pieces[piece])].append(piece)
            named = [(_nearest(places, box), colour) for box, colour in series.marks]
            steps = [b.middle[0] - a.middle[0] for a, b in pairwise(places)]
            own = len(set(named)) == len(named) and len({number for number, _ in named}) >= max(2, 0.8 * len(slots))
            if own and (max(steps) < 1.6 * min(steps) or len(named) == len(slots)):
                return names
    return []


def _is_count(text: str) -> bool:
    """Years, months and ages name bars too."""
    return bool(re.fullmatch(r"\d{1,4}(?:[^\d,.%％円].*)?|\d+[.]\d+[期末]", text))
