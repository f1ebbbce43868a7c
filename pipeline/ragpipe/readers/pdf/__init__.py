"""PDF. PDFium gives each page's glyphs and lines, OCR does where there are none, and the rest is layout."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pypdfium2

from ragpipe.errors import ReadError
from ragpipe.readers import limits
from ragpipe.readers.formats import ENCRYPTED, Item, Split
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import meaningful
from ragpipe.readers.pdf.content import drawing_of
from ragpipe.readers.pdf.document import outline_of
from ragpipe.readers.pdf.page import Page, page_of
from ragpipe.records import Failure

# Each part loads the file's fonts again.
_PAGES_PER_PART = 64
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
    try:
        # PDFium cannot open every path that Python can.
        document = pypdfium2.PdfDocument(path.open("rb"), autoclose=True)
    except pypdfium2.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise ReadError(ENCRYPTED) from None
        raise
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
                yield page_of(number, drawing_of(page))


def _recognise(path: Path, options: ReadOptions, title: str, pages: list[Page]) -> Iterator[Item | Split]:
    wanting = [page for page in pages if page.problem]
    if options.ocr and 0 < len(wanting) <= limits.RECOGNISED_PAGES:
        parts = [partial(_recognised, path, page) for page in wanting]
        rest = [page for page in pages if not page.problem]
        yield Split(parts, partial(_finish, path, title, rest), f"recognising {path.name}")
        return
    remedy = "ingest it without --no-ocr"
    if options.ocr:
        remedy = f"split the file, since at most {limits.RECOGNISED_PAGES:,} pages of one are recognised"
    for page in wanting:
        page.problem = f"it has no text: {page.problem}; {remedy}"
    yield from _finish(path, title, pages, [])


def _recognised(path: Path, page: Page) -> Iterator[Page]:
    from ragpipe.readers.pdf import ocr

    with closing(_opened(path)) as document, closing(document[page.number - 1]) as picture:
        drawing = ocr.drawing_of(picture)
    if drawing is None:
        page.problem = "its text cannot be recognised reliably; scan it again, upright and at 300 dpi"
        yield page
        return
    found = page_of(page.number, drawing)
    found.notes, found.problem, page.problem = page.notes, "", ""
    # A title on a photograph is already there as text, and more exactly.
    yield found if found.characters > 1.3 * page.characters else page


def _finish(path: Path, title: str, pages: list[Page], recognised: list[Page]) -> Iterator[Item]:
    pages = sorted(pages + recognised, key=lambda page: page.number)
    outline = outline_of(pages)
    unread: dict[str, list[int]] = {}
    for page in pages:
        if page.problem and not page.characters:
            unread.setdefault(page.problem, []).append(page.number)
    if not outline.empty:
        yield from outline.finish(stored_title=title, name=path.stem)
    elif not unread:
        yield Failure("every page", "it has no text: its pages are blank or hold only pictures")
    # Not raised, so that the outcome is remembered and the pages are not recognised again.
    yield from (Failure(f"page {_listed(numbers)}", problem) for problem, numbers in unread.items())


def _listed(numbers: Sequence[int]) -> str:
    """As in 1-4, 7."""
    present = set(numbers)
    starts = (number for number in numbers if number - 1 not in present)
    ends = (number for number in numbers if number + 1 not in present)
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))
