"""Lines as paragraphs: each wrapped line is joined to the one that continues it."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ragpipe.readers.geometry import Box, around
from ragpipe.readers.pdf.lines import Line, rows_of_lines
from ragpipe.readers.wrapping import joined, starts_item

_SENTENCE_END = re.compile(r"(?:[。．！？!?.:：]|[。.][」』\"”]+)$")
_MID_SENTENCE = re.compile(r"[をがはにのでとてっゃゅょんー、。，）」』a-z]")
_NUMBERED = re.compile(
    r"(?:\d{1,2}|[ア-ン一二三四五六七八九十]|注\d?) \D|[(（][ア-ンa-z注]\d?[)）]|\d{1,2}[.．] ?\d{4} ?年"
)
_SECTION = re.compile(r"\d{1,2}(?:[.．]\d{1,2})+[.．]? ?[^\d\W]{3}")
_CHAPTER = re.compile(r"第 ?\d+ ?[編章節] ?(?![のにをでとはがか及])[^、。]{1,16}")
_IN_BRACKETS = re.compile(r"[(（][^()（）]+[)）]")
_NUMBERED_NAME = re.compile(r"\d{1,2}[.．] ?[^、。]{2,20}")
_BULLETS = "⚫◼❖◉✔✗☐☑☒⇨☞∗"
_FIGURES = re.compile(r"[\d\W]+.?")
_LEADER = re.compile(r"[.…‥・･·]{3} ?\d+$")
_OPEN_END = re.compile(r"(?:[、，,をがはにのでと「（]|(?<!につい)て)$")
_WHEN = re.compile(
    r"(?=.*\d ?[年月日時/:：])(?:[\d\s年月日時分度元頃火水木金土曜()（）.:：/~〜～－-]"
    r"|令和|平成|昭和|大正|明治|午[前後]|現在){4,}"
)
_PUNCTUATION = re.compile(r"[、。，．]|[,.;](?: |$)")
# In ems.
PROSE_WIDTH = 10
"""A shorter line may be a table's cell."""
_LINE_GAP = 1.6
_CELL_LINE_GAP = 0.7


@dataclass(slots=True, eq=False)
class Paragraph:
    text: str
    box: Box
    size: float
    bold: bool = False
    lines: int = 1
    open: bool = False
    """Its last line is full and ends no sentence, so it goes on in the next column or page."""
    face: str = ""

    def continues_in(self, other: "Paragraph") -> bool:
        return self.open and same_size(self.size, other.size) and not _starts_anew(other.text)


def same_size(one: float, other: float) -> bool:
    return abs(one - other) <= 0.12 * max(one, other)


def _starts_anew(text: str) -> bool:
    return starts_item(text) or text[:1] in _BULLETS or bool(_NUMBERED.match(text) or _CHAPTER.fullmatch(text))


def _is_prose(text: str) -> bool:
    return bool(_PUNCTUATION.search(text) or _OPEN_END.search(text[-4:]) or _MID_SENTENCE.match(text))


def paragraphs_of(lines: Sequence[Line], direction: int) -> Iterator[Paragraph]:
    """Their boxes are turned to `direction`, which is that of most of the page."""
    for own in sorted({line.direction for line in lines}):
        stacks = _Stacks([line for line in lines if line.direction == own])
        for run in stacks.runs():
            text = run[0].text
            for line in run[1:]:
                text = joined(text, line.text)
            box = around(line.box for line in run).turned(direction - own)
            bold = all(line.bold for line in run)
            yield Paragraph(text, box, run[0].size, bold, len(run), stacks.is_open(run), run[-1].face)


class _Stacks:
    """Lines of one direction, each with the one that stands directly under it."""

    def __init__(self, lines: Sequence[Line]) -> None:
        rows = rows_of_lines(lines)
        self._lines = [line for row in rows for line in row]
        self._beside = {
            line: [*row[max(0, n - 1) : n], *row[n + 1 : n + 2]] for row in rows for n, line in enumerate(row)
        }
        self._dates = [line for line in lines if self._beside.get(line) and _WHEN.fullmatch(line.text)]
        self._extent = around(line.box for line in lines)
        self._below: dict[Line, Line] = {}
        self._above: dict[Line, Line] = {}
        by_top = sorted(lines, key=lambda line: line.box.top)
        tops = [line.box.top for line in by_top]
        for line in self._lines:
            box, size = line.box, line.size
            near = by_top[
                bisect_right(tops, box.bottom - 0.4 * size) : bisect_right(tops, box.bottom + _LINE_GAP * size)
            ]
            # A short last line may stop before the indent of the first.
            under = [other for other in near if other.box.left < box.right and other.box.right > box.left - 2 * size]
            under = [other for other in under if other.box.in_column_with(box)] or under
            if under and not (len(under) > 1 and under[0].box.level_with(under[1].box)):
                rival = self._above.get(under[0])
                if rival is None or rival.box.right <= box.right or not rival.box.level_with(box):
                    self._below.pop(rival or line, None)
                    self._below[line], self._above[under[0]] = under[0], line

    def runs(self) -> Iterator[list[Line]]:
        taken: set[Line] = set()
        for line in self._lines:
            if line not in taken:
                run = [line]
                while (following := self._below.get(run[-1])) and self._wraps(run[-1], following):
                    run.append(following)
                taken.update(run)
                yield run

    def _near(self, line: Line, steps: int) -> Iterator[Line]:
        for links in (self._above, self._below):
            other = line
            for _ in range(steps):
                if other not in links:
                    break
                other = links[other]
                yield other

    def _wraps(self, line: Line, following: Line) -> bool:
        size, text = line.size, line.text
        if not same_size(size, following.size) or _SENTENCE_END.search(text[-4:]) or _LEADER.search(text[-12:]):
            return False
        if _FIGURES.fullmatch(text) or (line.bold and not following.bold and line.box.width < 2 * PROSE_WIDTH * size):
            return False
        if _IN_BRACKETS.fullmatch(text) and _IN_BRACKETS.fullmatch(following.text):
            return False
        if _SECTION.match(text) and (line.face != following.face or _SECTION.match(following.text)):
            return False
        margin = max(other.box.right for other in (line, *self._near(line, 3)) if same_size(other.size, size))
        spare = (margin - line.box.right) / size
        if _SECTION.match(following.text) and _NUMBERED_NAME.fullmatch(text):
            return False
        # A heading in another font may end at a particle, or be as long as the lines near it.
        if line.face != following.face and spare > 2 and not (text[-1].isascii() or following.text[-1].isascii()):
            return False
        # A date may also be centred beside an entry of several full lines.
        if self._is_dated(following) and (self._beside[line] or spare > 1):
            return False
        if _starts_anew(following.text):
            # A full line that stops at a particle goes on, even if the next one opens with a number.
            return spare < 1 and text[-1] in "のはがをに第" and line.box.width > PROSE_WIDTH * size
        if self._opens_a_row(line, following):
            return False
        if self._is_cell(line) and self._is_cell(following):
            # In a table without lines, only the order of drawing tells a wrapped cell from two rows.
            close = following.box.top - line.box.bottom < _CELL_LINE_GAP * size
            if not close or following.drawn != line.drawn + 1 or _FIGURES.fullmatch(following.text):
                return False
        # An English line stops short by up to the length of the next word.
        word = len(re.match(r"[!-~]*", following.text)[0]) * 0.6  # type: ignore[index]
        if _OPEN_END.search(text[-4:]) or _MID_SENTENCE.match(following.text):
            return True
        if self._is_set_right(line):
            return False
        if spare < 2.5 + word:
            return True
        # Beside a picture, or in a quotation, lines end at a margin of their own.
        flush = any(abs(other.box.right - line.box.right) < 0.6 * size for other in self._near(line, 1))
        return flush and line.box.width > PROSE_WIDTH * size

    def _is_set_right(self, line: Line) -> bool:
        """A date and a sender stand at the right margin without having been wrapped there."""
        left, _, right, _ = self._extent
        at_margin = line.box.left > left + 0.45 * (right - left) and line.box.right > right - 3 * line.size
        stack = [line, *self._near(line, 3)]
        return at_margin and len(stack) < 5 and not any(self._beside[item] or "、" in item.text for item in stack)

    def _opens_a_row(self, line: Line, following: Line) -> bool:
        """Whether two short values each have a name of their own on the left."""
        names = [other for one in (line, following) for other in self._beside[one] if other.box.right < one.box.left]
        is_value = line.box.width < 1.5 * PROSE_WIDTH * line.size and not {*"、。，"} & {*line.text, *following.text}
        return is_value and len(names) == 2 and all(_starts_anew(name.text) for name in names)

    def _is_dated(self, line: Line) -> bool:
        """Whether it is in a row that one of a column of dates opens, as in a history or a timetable."""
        first = min([line, *self._beside[line]], key=lambda item: item.box.left)
        if first not in self._dates or any(other.box.left < first.box.left for other in self._beside[first]):
            return False
        column = [date for date in self._dates if first.box.in_column_with(date.box)]
        # A date with other text under it is only the first line of a cell.
        return len(column) > 2 and sum(self._below.get(date, date) not in column for date in column) * 2 < len(column)

    def _is_cell(self, line: Line) -> bool:
        beside = self._beside[line]
        if not beside or any(item.box.width < PROSE_WIDTH * item.size for item in (line, *beside)):
            return bool(beside)
        # Wider columns are rows if their lines stand level throughout, and none reads as part of a sentence.
        stack = [line, *self._near(line, 4)]
        return len(stack) > 2 and all(self._beside[item] and not _is_prose(item.text) for item in stack)

    def is_open(self, run: Sequence[Line]) -> bool:
        last = run[-1]
        if last.box.width < PROSE_WIDTH * last.size or _SENTENCE_END.search(last.text[-4:]):
            return False
        if _LEADER.search(last.text[-12:]):
            return False
        others = list(self._near(last, 6)) or self._lines
        margin = max(other.box.right for other in others)
        # Lines of one length may be a list; a wrapped paragraph or a sentence nearby says that they are prose.
        prose = len(run) > 1 or any(re.search(r"[、。，,]", other.text) for other in (last, *others))
        flush = len(run) > 1 and abs(run[-2].box.right - last.box.right) < last.size
        return prose and (flush or margin - last.box.right < (4 if last.text[-1].isascii() else 1.6) * last.size)
