"""What is laid over a page: form fields, typed notes, circles, stamps, links and attached files."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_ushort, cast, create_string_buffer
from itertools import accumulate, pairwise
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from ragpipe.readers.geometry import Box
from ragpipe.readers.office.notation import TICKED, UNTICKED
from ragpipe.readers.pdf.drawing import Drawing, Glyph, Picture

_UNSEEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_BOXES = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_NO_TEXT = (pdfium.FPDF_FORMFIELD_PUSHBUTTON, pdfium.FPDF_FORMFIELD_SIGNATURE)
_PASSWORD = 1 << 13
_SIZE = 10.0
_REACH = 200
"""In points: how far from its field a printed name may stand."""


@contextmanager
def _opened(page: Any, number: int) -> Iterator[Any]:
    annotation = pdfium.FPDFPage_GetAnnot(page.raw, number)
    try:
        yield annotation
    finally:
        pdfium.FPDFPage_CloseAnnot(annotation)


def add_annotations(page: Any, drawing: Drawing) -> None:
    printed, rect = list(drawing.glyphs), pdfium.FS_RECTF()
    for number in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        with _opened(page, number) as annotation:
            if pdfium.FPDFAnnot_GetFlags(annotation) & _UNSEEN or not pdfium.FPDFAnnot_GetRect(annotation, rect):
                continue
            (left, right), (top, bottom) = sorted((rect.left, rect.right)), sorted((-rect.top, -rect.bottom))
            kind, box = pdfium.FPDFAnnot_GetSubtype(annotation), Box(left, top, right, bottom)
            if kind == pdfium.FPDF_ANNOT_LINK:
                drawing.links += [(box, address)] if (address := _address(page, annotation)) else []
            elif kind == pdfium.FPDF_ANNOT_WIDGET:
                if page.pdf.formenv:
                    _add_field(page.pdf.formenv.raw, annotation, box, printed, drawing)
            elif kind == pdfium.FPDF_ANNOT_FREETEXT:
                _place(_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents"), "", box, printed, drawing)
            elif kind == pdfium.FPDF_ANNOT_TEXT:
                drawing.notes.append(_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents"))
            elif kind == pdfium.FPDF_ANNOT_CIRCLE:
                drawing.rings.append(box)
            elif kind == pdfium.FPDF_ANNOT_STAMP:
                drawing.pictures.append(Picture(box, 0, laid_over=True))


def pinned_files(page: Any) -> Iterator[Any]:
    for number in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        with _opened(page, number) as annotation:
            is_file = pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_FILEATTACHMENT
            if is_file and (attachment := pdfium.FPDFAnnot_GetFileAttachment(annotation)):
                yield pypdfium2.PdfAttachment(attachment, page.pdf)


def _string(function: Any, *arguments: Any) -> str:
    buffer = create_string_buffer(max(2, function(*arguments, None, 0)))
    function(*arguments, cast(buffer, POINTER(c_ushort)), len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0").replace("\r\n", "\n").replace("\r", "\n").strip()


def _address(page: Any, annotation: Any) -> str:
    action = pdfium.FPDFLink_GetAction(pdfium.FPDFAnnot_GetLink(annotation))
    if not action or pdfium.FPDFAction_GetType(action) != pdfium.PDFACTION_URI:
        return ""
    buffer = create_string_buffer(max(1, pdfium.FPDFAction_GetURIPath(page.pdf.raw, action, None, 0)))
    pdfium.FPDFAction_GetURIPath(page.pdf.raw, action, buffer, len(buffer))
    return "".join(buffer.value.decode(errors="replace").split())


def _add_field(form: Any, annotation: Any, box: Box, printed: list[Glyph], drawing: Drawing) -> None:
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, annotation)
    name = _string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
    name = name or _string(pdfium.FPDFAnnot_GetFormFieldName, form, annotation)
    value = _string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)
    if kind in _BOXES:
        ticked = pdfium.FPDFAnnot_IsChecked(form, annotation)
        if beside := _beside(box, printed):
            drawing.boxes.append((box, bool(ticked)))
        elif ticked:
            drawing.notes.append(
                f"{name}: {value}" if kind == pdfium.FPDF_FORMFIELD_RADIOBUTTON else f"{TICKED} {name}"
            )
        elif kind == pdfium.FPDF_FORMFIELD_CHECKBOX and not beside:
            drawing.notes.append(f"{UNTICKED} {name}")
        return
    # A list stores a code for its choice, and shows a label.
    options = range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
    chosen = (n for n in options if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, n))
    value = "、".join(_string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, n) for n in chosen) or value
    masked = (
        kind == pdfium.FPDF_FORMFIELD_TEXTFIELD and pdfium.FPDFAnnot_GetFormFieldFlags(form, annotation) & _PASSWORD
    )
    if kind not in _NO_TEXT and not masked:
        _place(value, name, box, printed, drawing)


def _beside(box: Box, printed: list[Glyph]) -> Glyph | None:
    """The nearest printed letter that is level with a box, or just above it."""
    reach = Box(box.left - _REACH, box.top - 2 * _SIZE, box.right + _REACH, box.bottom)
    x, y = box.left, box.middle[1]
    near = (glyph for glyph in printed if reach.overlaps(glyph.box))
    return min(near, key=lambda glyph: abs(glyph.box.left - x) + 10 * abs(glyph.box.middle[1] - y), default=None)


def _place(text: str, name: str, box: Box, printed: list[Glyph], drawing: Drawing) -> None:
    """Set typed text where it stands, so that it is read in its cell or after its printed name."""
    if not text:
        return
    beside = _beside(box, printed)
    covers = any(box.grown(-2).holds(*glyph.box.middle) and glyph.text.isalnum() for glyph in printed)
    if not beside or beside.direction or covers:
        drawing.notes.append(f"{name}: {text}".removeprefix(": "))
        return
    text = " ".join(text.split())
    size = max(1, min(beside.size, box.height))
    top = beside.box.top if box.top < beside.box.middle[1] < box.bottom else box.middle[1] - size / 2
    widths = [0, *accumulate(1 + (unicodedata.east_asian_width(sign) in "WFA") for sign in text)]
    step = min(size / 2, max(box.width - 4, 1) / widths[-1])
    for index, (start, end) in enumerate(pairwise(box.left + 2 + step * width for width in widths)):
        if text[index] != " ":
            drawing.glyphs.append(
                Glyph(text[index], Box(start, top, end, top + size), size, spaced=text[index - 1] == " ")
            )
