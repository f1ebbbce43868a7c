"""The rows that no line parts. Accounts draw few lines between their rows, or none."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from ragpipe.readers.geometry import around
from ragpipe.readers.pdf.lines import Line, rows_of_lines
from ragpipe.readers.pdf.paint import Paint
from ragpipe.readers.pdf.tables.table import Area, Level
from ragpipe.readers.pdf.tables.values import is_amount, is_unit, is_value
from ragpipe.readers.tables.kinds import PERIOD, is_figure, kind_of, shape_of
from ragpipe.readers.wrapping import starts_item

_OPEN_END = re.compile(r"(?:[のにをがとはる、・,&-]|及び|並びに|又は|\b(?:and|of|for|to|in|the|or))$|[(（][^)）]*$")
_OPEN_START = re.compile(r"[のにをがとはー、・）)a-z]|及び|並びに|[^(（]*[)）]")
_BRACKETS = "(（[［<〈〔"
_TIGHT = 0.84
"""The lines of one cell stand closer than this share of the distance between rows."""
_FAR = 2.2
"""In ems. Lines that are further apart are of two rows."""


def with_rows_parted(areas: Sequence[Area], paint: Paint) -> list[Area]:
    """Part each ruled area whose lines are the names of several rows, and the areas beside it."""
    areas = list(areas)
    bands = len({area.box.top for area in areas})
    top = min(area.box.top for area in areas)
    done: set[Area] = set()
    for names in sorted(areas, key=lambda area: (round(area.box.height), area.box.left)):
        if len(names.lines) < 2 and not _is_under_units(names, areas, bands):
            continue
        box = names.box
        inside = [area for area in areas if box.top <= area.box.top and area.box.bottom <= box.bottom]
        beside = [area for area in inside if area.box.left >= box.right and area.lines]
        if names in done or not beside or _is_one_name(names, min(beside, key=lambda area: area.box.left)):
            continue
        if 2 * sum(bool(line.direction) for line in names.lines) >= len(names.lines):
            continue
        rows = Rows([names, *beside], paint)
        named = any(area.lines and area.box.right <= box.left and area.box.height == box.height for area in inside)
        if rows.are_evident(few_lines=bands <= 3, is_first=box.top == top, named=named):
            # An area further left names a group of the rows, unless it has a line for many of them.
            parted = [area for area in inside if area.box.left >= box.left or rows.is_listed_in(area)]
            done.update(parted)
            areas = [area for area in areas if area not in parted]
            areas += (part for area in parted for part in rows.cut(area))
            if bands <= 3 and len(rows.groups) > 2:
                for area in areas:
                    area.ruled_off = area.ruled_off or area.box.bottom <= box.top
    return areas


def _is_under_units(name: Area, areas: Sequence[Area], bands: int) -> bool:
    """A table of one row may have the units of its columns in the same areas as the figures."""
    beside = (area for area in areas if area.box.top == name.box.top and len(area.lines) > 1)
    return bands <= 3 and bool(name.lines) and any(is_unit(area.levels[0][0].text) for area in beside)


class Rows:
    """The lines of some areas, grouped into rows. The first area names the rows."""

    def __init__(self, areas: Sequence[Area], paint: Paint) -> None:
        self._areas, self._paint = areas, paint
        self._names = areas[0]
        self._area = {line: area for area in areas for line in area.lines if not line.direction}
        self._levels = rows_of_lines(list(self._area))
        counts = Counter(area.box.left for line, area in self._area.items() if not is_unit(line.text))
        values = Counter(area.box.left for line, area in self._area.items() if _is_datum(line.text))
        self._valued = {left for left, count in values.items() if count * 2 >= counts[left]} - {self._names.box.left}
        """The left edges of the columns of figures."""
        self._anchors = self._find_anchors()
        """The numbers of the levels that are certainly rows of their own."""
        heights = [_height(level) for level in self._levels]
        steps = sorted(heights[n + 1] - heights[n] for n in self._anchors if n + 1 in self._anchors)
        self._pitch = steps[len(steps) // 4] if steps else 0
        parted = [self._is_parted(a, b) for a, b in pairwise(sorted(self._anchors))]
        self._each_is_parted = len(parted) > 1 and sum(parted) >= 0.9 * len(parted) and not self._is_sparse()
        self.groups = self._grouped()

    def _values(self, level: Level) -> set[float]:
        values = (line for line in level if not is_unit(line.text) and (line.text[0] != "※" or is_value(line.text)))
        return {self._area[line].box.left for line in values} & self._valued

    def _name(self, level: Level) -> Level:
        return [line for line in level if self._area[line] is self._names]

    def _find_anchors(self) -> set[int]:
        if self._valued:
            return {number for number, level in enumerate(self._levels) if self._values(level)}
        anchors: set[int] = set()
        for number, level in enumerate(self._levels):
            above = self._levels[number - 1] if number else []
            if 0 < len(self._name(level)) < len(level) and not self._is_wrapped(above, level):
                anchors.add(number)
        return anchors

    def _is_wrapped(self, upper: Level, lower: Level) -> bool:
        """Whether the name on the upper level goes on in the lower one."""
        above, below = self._name(upper), self._name(lower)
        if not above or not below or starts_item(below[0].text):
            return False
        first, second, size = above[-1].text, below[0].text, above[0].size
        if shape_of(first) == shape_of(second) != "":
            return False
        if _OPEN_END.search(first) or (_OPEN_START.match(second) and not (second[0].islower() and first[0].islower())):
            return True
        word = len(second.split()[0]) / 2 if second[0].isascii() else 0
        full = self._names.box.right - above[-1].box.right < (1.8 + word) * size
        return full and above[-1].box.right - above[0].box.left > 5 * size and _is_flush(above[0], below[0])

    def _is_parted(self, upper: int, lower: int) -> bool:
        """Whether a line or a change of shading runs between two levels, in the column of the names."""
        boxes = [self._levels[number][0].box for number in (upper, lower)]
        x = self._names.box.middle[0]
        return self._paint.parts(*(box._replace(left=x, right=x) for box in boxes))

    def _is_sparse(self) -> bool:
        """Whether more than a few lines stand between two that hold figures, with nothing drawn to part them."""
        return any(b - a > 12 for a, b in pairwise(sorted(self._anchors)))

    def _belong_together(self, number: int) -> bool:
        """Whether a level and the next are of one row."""
        upper, lower = self._levels[number], self._levels[number + 1]
        step, size = _height(lower) - _height(upper), max(upper[0].size, lower[0].size)
        if self._values(upper) & self._values(lower):
            # Last year's figure, or a share, in brackets under this year's.
            bracketed = [all(line.text[0] in _BRACKETS for line in level) for level in (upper, lower)]
            return bracketed == [False, True] and not self._name(lower)
        if all(is_unit(line.text) for line in upper) or self._is_parted(number, number + 1):
            return False
        if step < (0.95 if self._values(upper) and self._values(lower) else 0.88) * size:
            return True
        if number in self._anchors and number + 1 in self._anchors:
            return False
        # The lines of one cell stand closer than rows do, if only by the cell's margin.
        is_closer = not self._pitch or abs(step - self._pitch) > 0.05 * size
        if (self._each_is_parted and is_closer) or (
            not self._valued and number + 1 not in self._anchors and step < 1.8 * size
        ):
            return True
        stacked = {self._area[line] for line in upper} & {self._area[line] for line in lower}
        if step < _TIGHT * self._pitch and (stacked or step < 1.1 * size):
            return True
        if step > _FAR * size:
            return False
        if self._name(upper) and self._name(lower):
            return self._is_wrapped(upper, lower)
        if self._name(lower):
            # Figures that stand level with the middle of a name of two lines.
            return number in self._anchors and step < 1.1 * size
        return number + 1 not in self._anchors or (number not in self._anchors and bool(self._name(upper)))

    def _grouped(self) -> list[list[int]]:
        runs = [[0]] if self._levels else []
        for number in range(1, len(self._levels)):
            if self._belong_together(number - 1):
                runs[-1].append(number)
            else:
                runs.append([number])
        return [group for run in runs for group in self._with_one_anchor(run)]

    def _with_one_anchor(self, run: list[int]) -> Iterator[list[int]]:
        """A line that could belong to the row above or to the one below goes to the nearer."""
        start = 0
        for a, b in pairwise(index for index, number in enumerate(run) if number in self._anchors):
            upper, lower = self._levels[run[a]], self._levels[run[b]]
            is_far = _height(lower) - _height(upper) > _FAR * upper[0].size
            if b > a + 1 and (is_far or not self._valued or self._values(upper) & self._values(lower)):
                steps = {n: _height(self._levels[run[n]]) - _height(self._levels[run[n - 1]]) for n in range(b, a, -1)}
                cut = max(steps, key=lambda n: round(steps[n]))
                yield run[start:cut]
                start = cut
        yield run[start:]

    def are_evident(self, *, few_lines: bool, is_first: bool, named: bool) -> bool:
        """Whether these are rows, and not the lines of one ruled row.

        `few_lines`: the table rules off few rows. `is_first`: they stand where its header would. `named`: a cell
        further left names them all.
        """
        rows = [[line for n in group for line in self._levels[n]] for group in self.groups if self._anchors & {*group}]
        names = [self._name(row) for row in rows]
        if self._is_named_by_another(len(rows)) or (is_first and not few_lines and len(rows) < 4):
            return False
        amounts = sum(any(is_amount(line.text) for line in row if line not in self._names.lines) for row in rows)
        if not self._valued or (named and len(rows) < 4 and amounts < len(rows)):
            return self._is_list(few_lines and not named)
        if len(rows) == 1:
            has_units = few_lines and len(self.groups) == 2 and all(is_unit(line.text) for line in self._levels[0])
            return has_units or self._is_outline()
        if sum(map(bool, names)) < max(2, 0.7 * len(rows)):
            return False
        if len(rows) > 2:
            return True
        if self._has_figures_in_the_middle():
            return False
        # Two lines may be one value, such as a year and a day, or an amount and its share beside a wrapped name.
        first, second = (line.text for line in (names[0][0], names[1][0]))
        values = [[line.text for line in row if self._area[line].box.left in self._valued] for row in rows]
        if (values[0][0][0] in _BRACKETS) != (values[1][0][0] in _BRACKETS) or self._is_wrapped(*names):
            return False
        if not all(any(map(_is_datum, texts)) for texts in values) and not _is_datum(values[1][0]):
            return False
        return shape_of(first) == shape_of(second) or not _is_datum(first)

    def _is_outline(self) -> bool:
        """Whether the names step in from each other, and stand further apart than the lines of one name would."""
        names = [level[0] for level in self._names.levels]
        is_loose = all(b.box.top - a.box.top > 1.5 * a.size for a, b in pairwise(names))
        steps_in = all(name.box.left > names[0].box.left + name.size / 2 for name in names[1:])
        return len(self.groups) > 2 and is_loose and steps_in

    def _has_figures_in_the_middle(self) -> bool:
        """Whether most columns have one figure, half way down, and so for all of the lines beside it."""
        middle = self._names.box.middle[1]
        columns = [area.lines for area in self._areas if area.box.left in self._valued]
        single = sum(len(lines) == 1 and abs(_height(lines) - middle) < lines[0].size / 3 for lines in columns)
        return single * 2 > len(columns)

    def _is_named_by_another(self, rows: int) -> bool:
        """Whether a column between the names and the figures is ruled into rows, so that the names are of a group."""
        first = min(self._valued, default=float("inf"))
        ruled = Counter(area.box.left for area in self._areas[1:] if area.box.left < first)
        figures = Counter(area.box.left for area in self._areas[1:] if len(area.lines) == 1)
        each_ruled = len(self._names.levels) < 4 and max(figures.values(), default=0) >= rows > 1
        return each_ruled or any(count > 1 for count in ruled.values())

    def _is_list(self, few_lines: bool) -> bool:
        """Without figures, it takes many short lines that stand level with each other."""
        rows = len(self._anchors)
        if rows < (3 if few_lines else 4) or rows < 0.7 * len(self._names.levels):
            return False
        if all(len(line.text) < 2 for line in self._names.lines):
            return False
        if few_lines and len(self._areas) > 2 and all(starts_item(level[0].text) for level in self._names.levels):
            # Each numbered name has something level with it in each other column.
            heights = ([_height(level) for level in area.levels] for area in self._areas)
            wanted, *found = heights
            return all(any(abs(y - other) < 2 for other in column) for column in found for y in wanted)
        if few_lines and len(self._areas) > 2 and rows == len(self._levels):
            alike = any(
                len({shape_of(line.text) or line for line in area.lines}) < len(area.lines) for area in self._areas
            )
            return (rows > 3 or alike) and not any(line.text[-1] in "、。" for line in self._area)
        return any(len(area.levels) >= 0.7 * rows and _ends_its_lines(area) for area in self._areas[1:]) and (
            _ends_its_lines(self._names) or rows == len(self._levels)
        )

    def is_listed_in(self, area: Area) -> bool:
        """Whether an area to the left of the names has lines for separate rows, and not one name for all of them."""
        if _is_one_name(area, self._names):
            return False
        rows = {self._row_at(line) for line in area.lines if not line.direction}
        return len(rows) > 1 and (len(rows) == len(self.groups) or any(b - a > 1 for a, b in pairwise(sorted(rows))))

    @cached_property
    def _cuts(self) -> list[float]:
        return [(_height(self._levels[a[-1]]) + _height(self._levels[b[0]])) / 2 for a, b in pairwise(self.groups)]

    def _row_at(self, line: Line) -> int:
        return bisect_right(self._cuts, line.place.middle[1])

    def cut(self, area: Area, *, whole: bool = True) -> Iterator[Area]:
        """An area's part in each row."""
        if whole and area is not self._names and area.box.left not in self._valued and self._is_one_text(area):
            yield area
            return
        cuts = self._cuts
        ys = [self._names.box.top, *cuts, self._names.box.bottom]
        parts: dict[int, list[Line]] = {}
        for line in area.lines:
            parts.setdefault(bisect_right(cuts, line.place.middle[1]), []).append(line)
        for row, lines in parts.items():
            yield replace(area, box=area.box._replace(top=ys[row], bottom=ys[row + 1]), lines=lines)
        if not parts:
            yield area

    def _is_one_text(self, area: Area) -> bool:
        """Whether a ruled area holds a remark on all of its rows: vertical text, or a sentence wrapped beside them."""
        if any(line.direction for line in area.lines):
            return True
        levels = area.levels
        full = [area.box.right - level[-1].box.right < 1.8 * level[0].size for level in levels[:-1]]
        prose = any(line.text[-1] == "。" for line in area.lines) and len(levels) > 1 and all(full)
        return prose and len({self._row_at(line) for line in area.lines}) > 1


def _is_one_name(area: Area, beside: Area) -> bool:
    """Whether its lines are one name: wrapped in mid-phrase, or letters under each other beside the rows' own names."""
    texts = [line.text for level in area.levels for line in level]
    if not 1 < len(texts) == len(area.levels) or any(map(_is_datum, texts)) or texts[0].isascii():
        return False
    if all(len(text.strip("(（）)")) == 1 for text in texts):
        return "男" not in texts and all(len(line.text) > 1 and not _is_datum(line.text) for line in beside.lines[:1])
    return len(texts) < 5 and all(_OPEN_END.search(a) or _OPEN_START.match(b) for a, b in pairwise(texts))


def _is_datum(text: str) -> bool:
    kind = kind_of(text)
    return is_value(text) or kind == PERIOD or is_figure(kind) or (len(text) < 8 and is_amount(text[:-1] or text))


def _height(level: Level) -> float:
    return around(line.box for line in level).middle[1]


def _is_flush(upper: Line, lower: Line) -> bool:
    return abs(upper.box.left - lower.box.left) < 0.6 * upper.size


def _ends_its_lines(area: Area) -> bool:
    ended = sum(
        area.box.right - level[-1].box.right >= 1.8 * level[-1].size
        and not starts_item(level[0].text)
        and level[-1].text[-1] != "。"
        for level in area.levels
    )
    return ended >= 0.7 * len(area.levels)
