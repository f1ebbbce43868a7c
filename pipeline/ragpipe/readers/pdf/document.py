"""A PDF's pages as one text, with its headings."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from ragpipe.readers.outline import Outline
from ragpipe.readers.outline.builder import IN_TABLE
from ragpipe.readers.pdf.aligned_tables import aligned_lines
from ragpipe.readers.pdf.furniture import remove_furniture
from ragpipe.readers.pdf.headings import band_levels, heading_levels, is_short, slide_title, usual_size
from ragpipe.readers.pdf.order import Aligned, Unit, in_order
from ragpipe.readers.pdf.page import Page
from ragpipe.readers.pdf.paragraphs import Paragraph, paragraphs_of, same_size
from ragpipe.readers.pdf.ruled_tables import RuledTable
from ragpipe.readers.tables.grid import rows_of
from ragpipe.readers.tables.header import Header
from ragpipe.readers.tables.lines import Table
from ragpipe.readers.wrapping import closed_up, joined
from ragpipe.records import RECOGNISED

_FIRST_CLAUSE = re.compile(r".{1,400}?(?:[。．！？]+(?![」』）)])|[.!?](?= )|$)")
_CAPTION = re.compile(r"\W?(?:図表?|表|写真|Fig\w*\.?|Table) ?\d|\W?(?:出[典所]|資料|注\d?)\W|[\d\W]+$")
_SLIDE_LEVEL = -1000

Part = Unit | Aligned


def outline_of(pages: Sequence[Page]) -> Outline:
    body = usual_size(pages)
    remove_furniture(pages, body)
    texts = [_paragraphs(page) for page in pages]
    titles = [slide_title(page, paragraphs) for page, (paragraphs, _) in zip(pages, texts, strict=True)]
    is_deck = sum(map(bool, titles)) * 2 >= len(pages)
    contents = [
        _parts(page, [paragraph for paragraph in paragraphs if not is_deck or paragraph is not title], direction)
        for page, (paragraphs, direction), title in zip(pages, texts, titles, strict=True)
    ]
    continued = set()
    for parts, following in pairwise(contents):
        last, first = next(reversed(parts), None), next(iter(following), None)
        if isinstance(last, RuledTable) and isinstance(first, RuledTable) and first.continues(last):
            first.finish_row_of(last)
            continued.add(first)
        elif not is_deck:
            _finish_sentence(parts, following)
    levels = (
        {} if is_deck else heading_levels([[p for p in parts if isinstance(p, Paragraph)] for parts in contents], body)
    )
    outline = Outline()
    header: Header | None = None
    banded = False
    for page, parts, title in zip(pages, contents, titles, strict=True):
        outline.location, outline.marks = f"page {page.number}", (RECOGNISED,) * page.recognised
        if is_deck:
            outline.heading(_SLIDE_LEVEL, title.text if title else "", size=title.size if title else 0)
        for part in parts:
            if banded and part not in continued:
                outline.heading(IN_TABLE, "")
                banded = False
            if isinstance(part, RuledTable):
                table = Table(rows_of(part.cells), header if part in continued else None)
                header = table.header
                bands = band_levels(part.cells)
                for number, text in table.lines:
                    if bands.get(number, 0) > IN_TABLE:
                        outline.heading(bands[number], text)
                        banded = True
                        continue
                    if banded and number in bands:
                        outline.heading(IN_TABLE, "")
                    outline.add(text, literal=True)
            elif isinstance(part, Aligned):
                _add_all(outline, aligned_lines(part, page))
            elif part in levels and is_short(part):
                outline.heading(levels[part], part.text, size=part.size)
            else:
                if part in levels:
                    outline.heading(levels[part], "")
                text = closed_up(part.text) if part.lines == 1 else part.text
                outline.add(text, size=part.size, centred=_is_centred(part, page), literal=is_deck and page.number > 1)
        _add_all(outline, page.notes)
    return outline


def _add_all(outline: Outline, lines: Iterable[str]) -> None:
    for line in lines:
        outline.add(line, literal=True)


def _is_centred(paragraph: Paragraph, page: Page) -> bool:
    off = abs(paragraph.box.middle[0] - page.box.middle[0])
    return paragraph.lines < 3 and off < 1.5 * paragraph.size and paragraph.box.width < 0.66 * page.box.width


def _paragraphs(page: Page) -> tuple[list[Paragraph], int]:
    """With the direction in which most of them run."""
    directions: Counter[int] = Counter()
    for line in page.lines:
        directions[line.direction] += len(line.text)
    direction = max(directions, key=directions.__getitem__, default=0)
    return list(paragraphs_of(page.lines, direction)), direction


def _parts(page: Page, paragraphs: Sequence[Paragraph], direction: int) -> list[Part]:
    tables = [replace(table, box=table.box.turned(direction)) for table in page.tables]
    parts: list[Part] = []
    for part in in_order([*paragraphs, *tables], usual_size([page])):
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
    for first in (part for part in following if isinstance(part, Paragraph) and not _CAPTION.match(part.text)):
        # Footnotes, in smaller type, stand between the two halves.
        before = (part for part in reversed(page) if isinstance(part, Paragraph) and part.size > 0.93 * first.size)
        last = next(before, None)
        if last and last.continues_in(first) and (clause := _FIRST_CLAUSE.match(first.text)):
            last.text, first.text = joined(last.text, clause[0]), first.text[clause.end() :].lstrip()
            return
        if not last or same_size(last.size, first.size):
            return
