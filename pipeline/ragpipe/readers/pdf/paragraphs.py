"""A PDF page's lines as paragraphs and table rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from ragpipe.readers.pdf.lines import Line
from ragpipe.readers.tables.grid import cells_of, rows_of
from ragpipe.readers.tables.lines import Table
from ragpipe.readers.wrapping import UNSPACED, starts_item

_SENTENCE_END = re.compile(r"[。．！？!?.:：][」』）)\"”]*$")
_MID_SENTENCE = re.compile(r"[をがはにのでとてっゃゅょんー、。，）」』a-z]")
_PAGE_NUMBER = re.compile(r"[-–—－\d/ ]+")
_OPEN_ENDS = "、，,をがはにのでとて"
# In ems. A shorter line may be a table cell.
_PROSE_WIDTH = 10
_LINE_GAP = 1.6
_NEARBY_LINES = 4


@dataclass(slots=True)
class Paragraph:
    text: str
    size: float
    open: bool = False
    """Its last line is full and ends no sentence, so it goes on in the next column or page."""
    top: float = 0
    bottom: float = 0

    def continues_in(self, other: "Paragraph") -> bool:
        apart = starts_item(other.text) or _PAGE_NUMBER.fullmatch(other.text)
        return self.open and _same_size(self.size, other.size) and not apart


def joined(before: str, after: str) -> str:
    """Two lines of one sentence."""
    if before.endswith("\xad") or (re.fullmatch("[a-z]{2}-", before[-3:]) and after[:1].islower()):
        return before[:-1] + after
    unspaced = UNSPACED.match(before[-1:]) or UNSPACED.match(after) or re.fullmatch(r"\w-", before[-2:])
    return before + ("" if unspaced else " ") + after


def paragraphs_of(lines: list[Line]) -> list[Paragraph]:
    paragraphs: list[Paragraph] = []
    above = {line: lines[max(index - _NEARBY_LINES, 0) : index] for index, line in enumerate(lines)}
    for width, rows in groupby(_rows(list(_runs(lines))), key=len):
        table = [[_paragraph(run, above[run[-1]]) for run in row] for row in rows]
        if width > 1 and not any(cell.open for row in table for cell in row):
            texts = [text for _, text in Table(rows_of(cells_of([[cell.text for cell in row] for row in table]))).lines]
            paragraphs += (Paragraph(text, row[0].size) for text, row in zip(texts, table, strict=True))
            continue
        for paragraph in (cell for row in table for cell in row):
            # The next column starts higher up; what lies lower down is a footer.
            if paragraphs and paragraph.top < paragraphs[-1].bottom and paragraphs[-1].continues_in(paragraph):
                paragraph.text = joined(paragraphs.pop().text, paragraph.text)
            paragraphs.append(paragraph)
    return paragraphs


def _same_size(one: float, other: float) -> bool:
    return abs(one - other) <= 0.12 * max(one, other)


def _width(line: Line) -> float:
    span = line.span()
    return (span.end - span.start) / line.size


def _paragraph(run: list[Line], above: list[Line]) -> Paragraph:
    text, last = run[0].text, run[-1]
    for line in run[1:]:
        text = joined(text, line.text)
    full = _width(last) >= _PROSE_WIDTH and any(abs(last.span().end - line.span().end) < last.size for line in above)
    # Lines of one length may be a list; a wrapped paragraph or a finished sentence above says that they are prose.
    prose = len(run) > 1 or any(_SENTENCE_END.search(line.text[-8:]) for line in above)
    unfinished = full and prose and not _SENTENCE_END.search(text[-8:])
    return Paragraph(text, run[0].size, unfinished, run[0].span().top, last.span().bottom)


def _runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Chain each wrapped line to the one that continues it."""
    taken: set[int] = set()
    for index in range(len(lines)):
        run: list[Line] = []
        following: int | None = index
        while following is not None and following not in taken:
            taken.add(following)
            run.append(lines[following])
            following = _continuation(lines, following)
        if run:
            yield run


def _continuation(lines: list[Line], index: int) -> int | None:
    line = lines[index]
    if _SENTENCE_END.search(line.text[-8:]):
        return None
    # Columns may be drawn a row at a time. Their lines are all long, where a table's cells are not.
    beside = [other for other in lines[max(index - 1, 0) : index + 2] if line.span().level_with(other.span())]
    in_column = all(_width(other) >= _PROSE_WIDTH for other in beside)
    for following in range(index + 1, min(index + 1 + (_NEARBY_LINES if in_column else 1), len(lines))):
        other = lines[following]
        direction = line.direction or other.direction
        here, there = line.span(direction), other.span(direction)
        gap = (there.top - here.bottom) / line.size
        # A short last line may stop before the indent of the first.
        under = there.start < here.end and there.end > here.start - 2 * line.size
        if under and -0.4 < gap < _LINE_GAP and other.direction in (direction, ""):
            if not _same_size(line.size, other.size) or starts_item(other.text):
                return None
            spare = there.end - here.end
            reaches_margin = spare < max(3 * line.size, 0.25 * (there.end - there.start))
            unfinished = line.text[-1] in _OPEN_ENDS or _MID_SENTENCE.match(other.text)
            return following if reaches_margin or unfinished else None
    return None


def _rows(runs: list[list[Line]]) -> list[list[list[Line]]]:
    """Group the runs that follow one another side by side."""
    rows: list[list[list[Line]]] = []
    for run in runs:
        last = rows[-1][-1] if rows else None
        if last and last[0].span().end <= run[0].span().start and _side_by_side(last, run):
            rows[-1].append(run)
        else:
            rows.append([run])
    return rows


def _side_by_side(left: list[Line], right: list[Line]) -> bool:
    if {left[0].direction, right[0].direction} - {"right", ""}:
        return False
    return left[0].span().top < right[-1].span().bottom and right[0].span().top < left[-1].span().bottom
