"""PDF. PDFium gives each page's glyphs and lines, OCR does where there are none, and the rest is layout."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pypdfium2

from ragpipe.readers import limits
from ragpipe.readers.embedded import Embedded
from ragpipe.readers.formats import Encrypted, Item, Split
from ragpipe.readers.geometry import Box
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import meaningful
from ragpipe.readers.pdf.annotations import pinned_files
from ragpipe.readers.pdf.charts import Figure
from ragpipe.readers.pdf.content import drawing_of
from ragpipe.readers.pdf.document import outline_of
from ragpipe.readers.pdf.page import GARBLED, JUNK, OUTLINED, SCANNED, Page, page_of
from ragpipe.readers.pdf.pictures import hide_type, rendered
from ragpipe.records import Failure, Unread

# Each part loads the file's fonts again.
_PAGES_PER_PART = 64
_SETTINGS = ".joboptions"
"""Distiller attaches its own settings under this suffix."""
_LOCKED = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)


def read(path: Path, options: ReadOptions) -> Iterator[Item | Split]:
    with closing(_opened(path)) as document:
        numbers, title = range(1, len(document) + 1), _title(document)
    then = partial(_recognise, path, options, title)
    if len(numbers) <= _PAGES_PER_PART:
        yield from then(list(_pages(path, numbers)))
    else:
        starts = range(0, len(numbers), _PAGES_PER_PART)
        yield Split([partial(_pages, path, numbers[start : start + _PAGES_PER_PART]) for start in starts], then)


def _opened(path: Path) -> Any:
    # pypdfium2 would refuse a name that is not UTF-8.
    if not (raw := pypdfium2.raw.FPDF_LoadDocument(os.fsencode(path), None)):
        if pypdfium2.raw.FPDF_GetLastError() in _LOCKED:
            raise Encrypted
        # Opened as a Python file, it fails with the reason.
        raw = path.open("rb")
    document = pypdfium2.PdfDocument(raw, autoclose=True)
    document.init_forms()
    return document


def _title(document: Any) -> str:
    try:
        return meaningful(document.get_metadata_value("Title"))
    except UnicodeError:
        return ""


def _pages(path: Path, numbers: Sequence[int]) -> Iterator[Page]:
    with closing(_opened(path)) as document:
        for number in numbers:
            with closing(document[number - 1]) as page:
                read = page_of(number, drawing_of(page))
                read.has_files = any(True for _ in pinned_files(page))
            yield read


def _recognise(path: Path, options: ReadOptions, title: str, pages: list[Page]) -> Iterator[Item | Split]:
    _drop_recurring_pictures(pages)
    finish = partial(_finish, path, options, title)
    scans = [page for page in pages if page.problem]
    wanting = [*scans, *(page for page in pages if page.pictures and not page.problem)][: limits.RECOGNISED_PAGES]
    if options.ocr and len(scans) > limits.RECOGNISED_PAGES:
        remedy = f"split the file, since at most {limits.RECOGNISED_PAGES:,} pages of one are recognised"
        for page in scans:
            page.problem = f"it has no text: {page.problem}; {remedy}"
    elif options.ocr and wanting:
        numbers = {page.number for page in wanting}
        rest = [page for page in pages if page.number not in numbers]
        parts = [partial(_recognised, path, page) for page in wanting]
        yield Split(parts, partial(finish, rest), f"recognising {path.name}")
        return
    yield from finish(pages, [])


def _drop_recurring_pictures(pages: Sequence[Page]) -> None:
    """A letterhead or a slide's background is read on the first page that has it, and makes no page a scan."""
    seen: set[int] = set()
    for page in pages:
        new = [picture for picture in page.pictures if picture.key not in seen]
        seen.update(picture.key for picture in new if picture.key)
        if page.problem in (SCANNED, OUTLINED) and any(page.texts) and not new:
            page.problem = ""
        page.pictures = new


def _recognised(path: Path, page: Page) -> Iterator[Page]:
    with closing(_opened(path)) as document, closing(document[page.number - 1]) as shown:
        if page.problem != GARBLED:
            hide_type(shown)
        yield _whole(shown, page) if page.problem else _with_pictures(shown, page)


def _whole(shown: Any, page: Page) -> Page:
    from ragpipe.readers.pdf import ocr

    drawing = ocr.drawing_of(shown)
    if drawing is None:
        page.problem = "its text cannot be recognised reliably; scan it again, upright and at 300 dpi"
        return page
    found = page_of(page.number, drawing)
    typed = [] if page.problem == JUNK else list(page.texts)
    page.problem, page.pictures = "", []
    if sum(map(len, found.texts)) > sum(map(len, typed)):
        # What was typed on a scan is a stamp, and no part of its text.
        found.notes, found.problem, found.has_files = [*typed, *page.notes], "", page.has_files
        return found
    # A slide with a photograph behind its title.
    if lines := list(found.texts):
        page.figures.append(Figure(page.box._replace(top=page.box.bottom), lines, recognised=True))
    return page


def _with_pictures(shown: Any, page: Page) -> Page:
    from ragpipe.readers import pictures

    for picture in page.pictures:
        lines = pictures.lines_of(rendered(shown, picture, page.turned))
        if isinstance(lines, Unread):
            page.unread.append(lines)
        else:
            page.figures.append(Figure(_place_of(picture.box, page), lines, recognised=True))
    page.pictures = []
    return page


def _place_of(picture: Box, page: Page) -> Box:
    """A picture with text on it would join that text's columns, so it is read after the page."""
    covered = any(picture.holds(*line.place.middle) for line in page.lines)
    return page.box._replace(top=page.box.bottom) if covered else picture


def _finish(path: Path, options: ReadOptions, title: str, pages: list[Page], recognised: list[Page]) -> Iterator[Item]:
    pages = sorted(pages + recognised, key=lambda page: page.number)
    unread: dict[str, list[int]] = {}
    left: Counter[tuple[str, bool]] = Counter()
    for page in pages:
        if page.problem and not options.ocr:
            left["scanned pages", True] += 1
        elif page.problem and not any(page.texts):
            unread.setdefault(page.problem, []).append(page.number)
        elif count := len(page.pictures) or bool(page.problem):
            left["pictures", not options.ocr] += count
        left.update((item.kind, False) for item in page.unread)
    outline = outline_of(pages)
    inner = list(_attached(path, options, [page.number for page in pages if page.has_files]))
    if not outline.empty:
        yield from outline.finish(stored_title=title, name=path.stem)
    elif not unread and not left and not inner:
        yield Failure("every page", "it has no text: its pages are blank or hold only pictures")
    # Not raised, so that the outcome is remembered and the pages are not recognised again.
    yield from (Failure(f"page {_listed(numbers)}", problem) for problem, numbers in unread.items())
    yield from (Unread(kind, count, needs_ocr) for (kind, needs_ocr), count in left.items())
    yield from inner


def _attached(path: Path, options: ReadOptions, numbers: Sequence[int]) -> Iterator[Item]:
    """The files of a portfolio, those that are attached to the document, and those that are pinned to its pages."""
    embedded = Embedded(options, limits.unpacked(path.stat().st_size))
    with closing(_opened(path)) as document:
        files = [(document.get_attachment(number), "") for number in range(document.count_attachments())]
        files += ((file, f"page {number}") for number in numbers for file in pinned_files(document[number - 1]))
        for file, place in files:
            # A portfolio puts the number of a file's folder before its name.
            name = re.sub(r"^<\d+>", "", file.get_name())
            if name.endswith(_SETTINGS):
                continue
            try:
                embedded.file(name, bytes(file.get_data()), place)
            except pypdfium2.PdfiumError:
                yield Unread("embedded files", 1)
    yield from embedded.items()


def _listed(numbers: Sequence[int]) -> str:
    """As in 1-4, 7."""
    present = set(numbers)
    starts = (number for number in numbers if number - 1 not in present)
    ends = (number for number in numbers if number + 1 not in present)
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))
