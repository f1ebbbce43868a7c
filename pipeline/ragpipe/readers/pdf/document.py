"""A PDF's pages as one text, with its headings."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ragpipe.readers.outline import Outline
from ragpipe.readers.pdf.furniture import remove_furniture
from ragpipe.readers.pdf.geometry import Box, merged
from ragpipe.readers.pdf.order import Aligned, Unit, in_order
from ragpipe.readers.pdf.page import Page
from ragpipe.readers.pdf.paragraphs import Paragraph, paragraphs_of, same_size
from ragpipe.readers.pdf.ruled_tables import RuledTable, fill_at
from ragpipe.readers.pdf.ruling import SNAP
from ragpipe.readers.tables.grid import Cell, Look, rows_of
from ragpipe.readers.tables.header import Header
from ragpipe.readers.tables.lines import Table
from ragpipe.readers.wrapping import closed_up, joined
from ragpipe.records import RECOGNISED

_HEADING_SCALE = 1.19
_HEADING = re.compile(r"(?=(?:.*?[^\W\d]){2})[^。|]{2,80}(?<![、，,])")
_FIRST_CLAUSE = re.compile(r".{1,400}?(?:[。．！？]+(?![」』）)])|[.!?](?= )|$)")
_SLIDE_TITLE_DEPTH = 0.2
_SLIDE_LEVEL = -1000

Part = Unit | Aligned


def outline_of(pages: Sequence[Page]) -> Outline:
    body = _usual_size(pages)
    remove_furniture(pages, body)
    texts = [_paragraphs(page) for page in pages]
    titles = [_slide_title(page, paragraphs) for page, (paragraphs, _) in zip(pages, texts, strict=True)]
    is_deck = sum(map(bool, titles)) * 2 >= len(pages)
    contents = [
        _parts(page, [paragraph for paragraph in paragraphs if not is_deck or paragraph is not title], direction)
        for page, (paragraphs, direction), title in zip(pages, texts, titles, strict=True)
    ]
    for parts, following in () if is_deck else pairwise(contents):
        _finish_sentence(parts, following)
    outline, tables = Outline(), _Tables()
    for page, parts, title in zip(pages, contents, titles, strict=True):
        outline.location, outline.marks = f"page {page.number}", (RECOGNISED,) * page.recognised
        if is_deck:
            outline.heading(_SLIDE_LEVEL, title.text if title else "", size=title.size if title else 0)
        for number, part in enumerate(parts):
            if isinstance(part, RuledTable):
                lines = tables.lines(part, first_on_page=not number)
            elif isinstance(part, Aligned):
                lines = _aligned_lines(part, page)
            else:
                lines = []
                if not is_deck and part.size > body * _HEADING_SCALE and _HEADING.fullmatch(part.text):
                    outline.heading(-round(part.size), part.text, size=part.size)
                else:
                    outline.add(closed_up(part.text) if part.lines == 1 else part.text, size=part.size, literal=is_deck)
            for line in lines:
                outline.add(line, literal=True)
        if not parts or not isinstance(parts[-1], RuledTable):
            tables.end()
        for note in page.notes:
            outline.add(note, literal=True)
    return outline


def _usual_size(pages: Sequence[Page]) -> float:
    """The size that a third of the text reaches. Tables and footnotes may outweigh the body, in smaller type."""
    sizes: Counter[float] = Counter()
    for page in pages:
        for line in page.lines:
            sizes[round(line.size, 1)] += len(line.text)
    left = sizes.total() / 3
    for size in sorted(sizes, reverse=True):
        left -= sizes[size]
        if left <= 0 and (size == min(sizes) or sizes.total() > 200 or size < max(sizes)):
            return size
    return 10


def _paragraphs(page: Page) -> tuple[list[Paragraph], int]:
    """With the direction in which most of them run."""
    directions: Counter[int] = Counter()
    for line in page.lines:
        directions[line.direction] += len(line.text)
    direction = max(directions, key=directions.__getitem__, default=0)
    return list(paragraphs_of(page.lines, direction)), direction


def _slide_title(page: Page, paragraphs: Sequence[Paragraph]) -> Paragraph | None:
    """On a wide page, the largest text at the top, if most of the page is in smaller type."""
    if page.box.width < 1.2 * page.box.height:
        return None
    limit = page.box.top + (1 if page.number == 1 else _SLIDE_TITLE_DEPTH) * page.box.height
    top = [item for item in paragraphs if page.box.top <= item.box.top < limit and _HEADING.fullmatch(item.text)]
    title = max(top, key=lambda item: (round(item.size), -item.box.top), default=None)
    if not title or title.size < 13:
        return None
    return title if title.size >= 18 or title.size > 1.1 * _usual_size([page]) else None


def _parts(page: Page, paragraphs: Sequence[Paragraph], direction: int) -> list[Part]:
    tables = [replace(table, box=table.box.turned(direction)) for table in page.tables]
    parts: list[Part] = []
    for part in in_order([*paragraphs, *tables], _usual_size([page])):
        last = parts[-1] if parts else None
        if isinstance(last, Paragraph) and isinstance(part, Paragraph) and _is_next_column(last, part):
            parts[-1] = replace(part, text=joined(last.text, part.text), lines=last.lines + part.lines)
        else:
            parts.append(part)
    return parts


def _is_next_column(last: Paragraph, part: Paragraph) -> bool:
    return part.box.top < last.box.bottom and part.box.left > last.box.right and last.continues_in(part)


def _finish_sentence(page: Sequence[Part], following: Sequence[Part]) -> None:
    """A chunk stays within its page, so a sentence that crosses over is kept whole where it starts."""
    opening = [part for part in following if isinstance(part, Paragraph)][:2]
    for first in opening:
        # Footnotes, in smaller type, stand between the two halves.
        before = (part for part in reversed(page) if isinstance(part, Paragraph) and part.size > 0.93 * first.size)
        last = next(before, None)
        if last and last.continues_in(first) and (clause := _FIRST_CLAUSE.match(first.text)):
            last.text, first.text = joined(last.text, clause[0]), first.text[clause.end() :].lstrip()
            return
        if last and same_size(last.size, first.size):
            return


@dataclass(slots=True)
class _Tables:
    """Interprets ruled tables in turn. One at the top of a page may be the rest of the last one."""

    header: Header | None = None
    edges: Sequence[float] = ()

    def end(self) -> None:
        self.header = None

    def lines(self, table: RuledTable, *, first_on_page: bool) -> list[str]:
        goes_on = first_on_page and self.header is not None and len(table.edges) == len(self.edges) > 0
        goes_on = goes_on and all(
            abs((x - table.edges[0]) - (old - self.edges[0])) < SNAP
            for x, old in zip(table.edges, self.edges, strict=True)
        )
        read = Table(rows_of(table.cells), self.header if goes_on else None)
        self.header, self.edges = read.header, table.edges
        return [text for _, text in read.lines]


def _aligned_lines(part: Aligned, page: Page) -> list[str]:
    """Without lines, text is a table only if it falls into columns, one piece to a cell and with few cells empty."""
    columns = merged(((cell.box.left, cell.box.right) for row in part.rows if len(row) > 1 for cell in row), 0)
    cells = list(_aligned_cells(part, [left for left, _ in columns], page.fills))
    if len({(cell.top, cell.left) for cell in cells}) == len(cells) > 0.7 * len(columns) * len(part.rows) > 0:
        return [text for _, text in Table(rows_of(cells)).lines]
    return [" | ".join(closed_up(cell.text) for cell in row) for row in part.rows]


def _aligned_cells(part: Aligned, starts: Sequence[float], fills: Sequence[tuple[Box, str]]) -> Iterator[Cell]:
    for top, row in enumerate(part.rows):
        for item in row:
            left = max(0, bisect_right(starts, item.box.left) - 1)
            yield Cell(item.text, top, left, top + 1, left + 1, Look(fill_at(fills, item.box), item.bold))
