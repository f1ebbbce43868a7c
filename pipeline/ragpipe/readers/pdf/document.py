"""A PDF's pages as one text, with its headings."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from ragpipe.readers.outline import Outline
from ragpipe.readers.pdf.charts import Figure
from ragpipe.readers.pdf.furniture import remove_furniture
from ragpipe.readers.pdf.headings import heading_levels, is_short, slide_title, usual_size
from ragpipe.readers.pdf.links import as_lines, with_addresses
from ragpipe.readers.pdf.order import Aligned, Part, Unit, in_order
from ragpipe.readers.pdf.page import Page
from ragpipe.readers.pdf.page_breaks import finish_entry, finish_sentence
from ragpipe.readers.pdf.paragraphs import Paragraph, paragraphs_of
from ragpipe.readers.pdf.tables.breaks import find_unruled_tables, join_tables
from ragpipe.readers.pdf.tables.side_by_side import cells_in
from ragpipe.readers.pdf.tables.table import PageTable
from ragpipe.readers.wrapping import closed_up, joined
from ragpipe.records import RECOGNISED

_SLIDE_LEVEL = -1000
_ENDS_NOTHING = 1000
"""An empty heading this deep only keeps the text before it from being the next table's caption."""
_CAPTION_GAP = 5
"""In ems."""


def outline_of(pages: Sequence[Page]) -> Outline:
    body = usual_size(pages)
    remove_furniture(pages, body)
    find_unruled_tables(pages)
    texts = [_paragraphs(page) for page in pages]
    titles = [slide_title(page, paragraphs) for page, (paragraphs, _) in zip(pages, texts, strict=True)]
    is_deck = sum(map(bool, titles)) * 2 >= len(pages)
    contents = [
        _parts(page, [paragraph for paragraph in paragraphs if not is_deck or paragraph is not title], direction)
        for page, (paragraphs, direction), title in zip(pages, texts, titles, strict=True)
    ]
    for parts, following in pairwise(contents):
        join_tables(parts, following)
    contents = [list(map(_unframed, parts)) for parts in contents]
    levels = {} if is_deck else heading_levels(pages, contents, body)
    for parts, following in () if is_deck else pairwise(contents):
        if not (following and isinstance(following[0], PageTable) and following[0].continued):
            finish_sentence(parts, following)
            finish_entry(parts, following, levels)
    outline = Outline()
    for page, parts, title in zip(pages, contents, titles, strict=True):
        outline.location, outline.marks = f"page {page.number}", (RECOGNISED,) * page.recognised
        if is_deck:
            outline.heading(_SLIDE_LEVEL, title.text if title else "", size=title.size if title else 0)
        for before, part in zip([None, *parts], parts, strict=False):
            if isinstance(part, PageTable) and _is_apart(before, part):
                outline.heading(_ENDS_NOTHING, "")
            if not isinstance(part, Paragraph):
                _add_rows(outline, part, page)
            elif part in levels and is_short(part):
                outline.heading(levels[part], part.text, size=part.size)
            else:
                if part in levels:
                    outline.heading(levels[part], "")
                text = with_addresses(closed_up(part.text) if part.lines == 1 else part.text, part.box, page.links)
                outline.add(text, size=part.size, centred=_is_centred(part, page), literal=is_deck and page.number > 1)
        _add_all(outline, notes := [*page.notes, *as_lines(page.links)])
        # A sheet or a slide starts anew on each page.
        if notes or page.box.width > page.box.height or _ends_with_a_note(parts):
            outline.heading(_ENDS_NOTHING, "")
    return outline


def _is_apart(before: Part | None, table: PageTable) -> bool:
    """Whether a text stands too far above a table to be its caption."""
    return isinstance(before, Paragraph) and table.box.top - before.box.bottom > _CAPTION_GAP * before.size


def _ends_with_a_note(parts: Sequence[Part]) -> bool:
    """Whether a page's last text stands close under a table, and so says nothing of one on the next page."""
    return any(
        isinstance(table, PageTable) and isinstance(note, Paragraph) and note.box.top - table.box.bottom < note.size
        for table, note in pairwise(parts[-3:])
    )


def _unframed(part: Part) -> Part:
    if isinstance(part, PageTable) and (line := part.title) and not part.continued and 0 < len(part.cells) < 3:
        return Paragraph(line.text, line.box, line.size, line.bold, face=line.face)
    return part


def _add_rows(outline: Outline, part: PageTable | Aligned | Figure, page: Page) -> None:
    if isinstance(part, Figure):
        marks, outline.marks = outline.marks, (RECOGNISED,) if part.recognised else outline.marks
        _add_all(outline, part.lines)
        outline.marks = marks
    elif cells := part.cells if isinstance(part, PageTable) else cells_in(part, page):
        for cell in cells if page.links else ():
            cell.text = with_addresses(cell.text, part.box, page.links)
        outline.table(cells, continues=isinstance(part, PageTable) and part.continued)
    elif isinstance(part, Aligned):
        rows = ((with_addresses(closed_up(cell.text), cell.box, page.links) for cell in row) for row in part.rows)
        _add_all(outline, map(" | ".join, rows))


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
    units: list[Unit] = [*paragraphs]
    units += (replace(table, box=table.box.turned(direction)) for table in page.tables)
    units += (replace(figure, box=figure.box.turned(direction)) for figure in page.figures)
    parts: list[Part] = []
    for part in in_order(units, usual_size([page])):
        last = parts[-1] if parts else None
        if isinstance(last, Paragraph) and isinstance(part, Paragraph) and _is_next_column(last, part):
            parts[-1] = replace(part, text=joined(last.text, part.text), lines=last.lines + part.lines)
        else:
            parts.append(part)
    return parts


def _is_next_column(last: Paragraph, part: Paragraph) -> bool:
    return part.box.top < last.box.bottom and part.box.left > last.box.right and last.continues_in(part)
