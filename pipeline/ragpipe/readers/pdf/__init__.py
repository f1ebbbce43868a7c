"""PDF. pdfminer supplies the glyphs; its own layout analysis is slow and puts wrapped Japanese lines apart."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from pdfminer.cmapdb import CMapDB
from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LTChar, LTContainer, LTImage, LTItem, LTPage
from pdfminer.pdfdocument import PDFDocument, PDFEncryptionError
from pdfminer.pdffont import PDFFont
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.pdfparser import PDFParser
from pdfminer.pdftypes import dict_value, list_value, resolve1
from pdfminer.utils import decode_text

from ragpipe.errors import ReadError
from ragpipe.readers.formats import ENCRYPTED
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline, meaningful
from ragpipe.readers.pdf.lines import lines_of
from ragpipe.readers.pdf.paragraphs import Paragraph, joined, paragraphs_of
from ragpipe.records import Document, Failure

_UNKNOWN = "\ufffd"
_JAPANESE_FONT = re.compile("Adobe-Japan1|UniJIS|RKSJ")
_HEADING_SCALE = 1.2
_HEADING = re.compile(r"(?=.*[^\W\d])[^。|]{2,80}")
_FIRST_CLAUSE = re.compile(r".{1,200}?(?:[。．！？]+[」』）]*|[.!?](?= )|$)")
# Page numbers and running heads stand between the two halves of a sentence.
_FURNITURE = 3


class _Device(PDFPageAggregator):
    def handle_undefined_char(self, font: PDFFont, cid: int) -> str:
        # A font's own table may be partial or absent, where Adobe's table for all Japanese fonts has the glyph.
        names = f"{getattr(font, 'cidcoding', '')} {getattr(font, 'cmap', '')}"
        if _JAPANESE_FONT.search(names):
            with suppress(KeyError):
                return CMapDB.get_unicode_map("Adobe-Japan1", font.is_vertical()).get_unichr(cid)
        return _UNKNOWN


def read(path: Path, options: ReadOptions) -> Iterator[Document | Failure]:
    pages: list[list[Paragraph]] = []
    unread: dict[int, str] = {}
    with path.open("rb") as file:
        try:
            document = PDFDocument(PDFParser(file))
        except PDFEncryptionError:
            raise ReadError(ENCRYPTED) from None
        resources = PDFResourceManager()
        device = _Device(resources)
        interpreter = PDFPageInterpreter(resources, device)
        for number, page in enumerate(PDFPage.create_pages(document), 1):
            interpreter.process_page(page)
            layout = device.get_result()
            items = list(_leaves(layout))
            glyphs = [(item.get_text(), item.bbox) for item in items if isinstance(item, LTChar)]
            if problem := _problem(layout, items, "".join(text for text, _ in glyphs).strip()):
                unread[number], glyphs = problem, []
            pages.append(paragraphs_of(lines_of(glyphs)) + list(_annotations(page)))
        title = next((_string(info.get("Title")) for info in document.info), "")
    if not any(pages):
        raise ReadError(f"it has no text: {next(iter(unread.values()), 'its pages are blank or drawn')}; run OCR on it")
    yield from _outline(pages).finish(stored_title=meaningful(title), name=path.stem)
    for problem in dict.fromkeys(unread.values()):
        numbers = ", ".join(str(number) for number in unread if unread[number] == problem)
        yield Failure(f"page {numbers}", f"it has no text: {problem}; run OCR on it. The other pages were read")


def _leaves(item: LTItem) -> Iterator[LTItem]:
    if isinstance(item, LTContainer):
        for inner in item:
            yield from _leaves(inner)
    else:
        yield item


def _problem(page: LTPage, items: list[LTItem], text: str) -> str:
    if text.count(_UNKNOWN) * 2 > len(text):
        return "its fonts do not say which characters they draw"
    pictured = sum(item.width * item.height for item in items if isinstance(item, LTImage))
    return "it is a scanned image" if not text and pictured * 3 > page.width * page.height else ""


def _string(value: Any) -> str:
    value = resolve1(value)
    return decode_text(value).replace("\r", "\n").strip() if isinstance(value, bytes) else ""


def _annotations(page: PDFPage) -> Iterator[Paragraph]:
    """What was typed into form fields and onto the page."""
    for annotation in map(dict_value, list_value(page.annots or [])):
        field = dict_value(annotation.get("Parent", {})) | annotation
        if value := _string(field.get("V")):
            yield Paragraph(f"{_string(field.get('TU') or field.get('T'))}: {value}".removeprefix(": "), 0)
        elif getattr(annotation.get("Subtype"), "name", "") in ("FreeText", "Text") and (
            note := _string(annotation.get("Contents"))
        ):
            yield Paragraph(note, 0)


def _outline(pages: list[list[Paragraph]]) -> Outline:
    # A chunk stays within its page, so a sentence that crosses over is kept whole where it starts.
    for page, following in pairwise(pages):
        for last, first in ((last, first) for last in page[-_FURNITURE:] for first in following[:_FURNITURE]):
            if last.continues_in(first) and (clause := _FIRST_CLAUSE.match(first.text)):
                last.text, first.text = joined(last.text, clause[0]), first.text[clause.end() :].lstrip()
                break
    sizes: Counter[int] = Counter()
    for page in pages:
        for paragraph in page:
            sizes[round(paragraph.size)] += len(paragraph.text)
    body = max(sizes, key=lambda size: (size > 0, sizes[size]))
    outline = Outline()
    for number, page in enumerate(pages, 1):
        outline.location = f"page {number}"
        for paragraph in page:
            if paragraph.size > body * _HEADING_SCALE - 0.01 > 0 and _HEADING.fullmatch(paragraph.text):
                outline.heading(-round(paragraph.size), paragraph.text, size=paragraph.size)
            else:
                outline.add(paragraph.text)
    return outline
