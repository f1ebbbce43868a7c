"""A page's glyphs, lines and fills, from PDFium."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from ctypes import POINTER, c_double, c_float, c_int, c_uint, c_ushort, cast, create_string_buffer
from functools import lru_cache
from itertools import pairwise
from typing import Any

import pypdfium2.raw as pdfium
from pypdfium2 import PdfMatrix

from ragpipe.readers.pdf.drawing import UNKNOWN, Drawing, Glyph
from ragpipe.readers.pdf.geometry import Box

_BOLD = re.compile(rb"bold|heavy|black|demi|[-_ ]W[6-9]|UB\b|Gothic[EB]\b|-(?:B|DB|EB)\b", re.I)
# Fonts map some kanji to the radicals that look the same. Unicode normalises only those of the Kangxi block.
_RADICALS = dict(zip("⺟⺠⻁⻄⻑⻘⻝⻣⻤⻨⻩⻫⻭⻯⻲", "母民虎西長青食骨鬼麦黄斉歯竜亀", strict=True))
_ASCENT = 0.86
_SLANT = 0.15
_THICKEST_RULE = 3.2
_MOST_SEGMENTS = 20_000
_DEEPEST_FORM = 16

Point = tuple[float, float]


def drawing_of(page: Any) -> Drawing:
    """The page, turned so that most of its glyphs stand upright."""
    left, bottom, right, top = page.get_bbox()
    drawing = Drawing(Box(left, -top, right, -bottom))
    text = page.get_textpage()
    _add_glyphs(text.raw, drawing)
    text.close()
    objects = (pdfium.FPDFPage_GetObject(page.raw, n) for n in range(pdfium.FPDFPage_CountObjects(page.raw)))
    _add_shapes(objects, None, drawing, 0)
    drawing.notes += _annotations(page)
    directions = Counter(glyph.direction for glyph in drawing.glyphs)
    if direction := max(directions, key=directions.__getitem__, default=0):
        drawing.turn(direction)
    return drawing


@lru_cache(maxsize=16384)
def _character(code: int) -> str:
    if code in (2, 0xFFFE):
        # PDFium's mark for a hyphen at the end of a line.
        return "-"
    character = chr(code) if code < 0x110000 else UNKNOWN
    if character in "\t\n\r\u200b\ufeff" or unicodedata.category(character) == "Zs":
        return " "
    if unicodedata.category(character) == "Cc":
        return UNKNOWN
    if 0x2E80 <= code < 0x2FE0:
        return _RADICALS.get(character) or unicodedata.normalize("NFKC", character)
    return character


def _add_glyphs(text: Any, drawing: Drawing) -> None:
    """This loop runs for each character of a file, so it asks for a style only where the text object changes."""
    x, y, loose, matrix = c_double(), c_double(), pdfium.FS_RECTF(), pdfium.FS_MATRIX()
    glyphs, page = drawing.glyphs, drawing.box
    fonts: dict[bytes, bool] = {}
    slanted: list[str] = []
    current = b""
    size = wide = 0.0
    direction = invisible = 0
    bold = spaced = askew = unseen = clipped = False
    for index in range(pdfium.FPDFText_CountChars(text)):
        if not (owner := pdfium.FPDFText_GetTextObject(text, index)):
            continue
        character = _character(pdfium.FPDFText_GetUnicode(text, index))
        if pdfium.FPDFText_HasUnicodeMapError(text, index):
            character = UNKNOWN
        elif character == " ":
            spaced = spaced or not pdfium.FPDFText_IsGenerated(text, index)
            continue
        if bytes(owner) != current:
            current = bytes(owner)
            pdfium.FPDFText_GetMatrix(text, index, matrix)
            a, b, nominal = matrix.a, matrix.b, pdfium.FPDFText_GetFontSize(text, index)
            scale = math.hypot(a, b) or 1
            size, wide = abs(nominal * (a * matrix.d - b * matrix.c)) / scale, abs(nominal) * scale
            turns = math.atan2(-b * nominal, a * nominal) / (math.pi / 2)
            direction, askew = round(turns) % 4, abs(turns - round(turns)) > _SLANT
            mode = pdfium.FPDFTextObj_GetTextRenderMode(owner)
            unseen = mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE
            bold = mode == pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE or _is_bold(owner, fonts)
            clipped = _is_clipped_away(owner)
        if clipped:
            continue
        if askew:
            slanted.append(" " * spaced + character)
        elif "\udc00" <= character <= "\udfff" and glyphs:
            glyphs[-1].text = (
                (glyphs[-1].text + character).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            )
        elif size > 0.5:
            pdfium.FPDFText_GetCharOrigin(text, index, x, y)
            pdfium.FPDFText_GetLooseCharBox(text, index, loose)
            start, base, end = x.value, -y.value, loose.right
            if direction:
                start, base, _, _ = Box(start, base, start, base).turned(direction)
                end = Box(loose.left, -loose.top, end, -loose.bottom).turned(direction).right
            # The height that a font declares varies too much to tell lines apart by.
            top = base - _ASCENT * size
            box = Box(start, top, end if start < end < start + wide else start + wide, top + size)
            if direction:
                box = box.turned(-direction)
            if box[2] > page[0] and box[0] < page[2] and box[3] > page[1] and box[1] < page[3]:
                glyphs.append(Glyph(character, box, size, direction, bold, spaced))
                invisible += unseen
        spaced = False
    drawing.notes += ["".join(slanted).strip()] if slanted else []
    # A scanner's own OCR lays invisible text over the picture.
    drawing.recognised = invisible * 2 > len(glyphs)


def _is_clipped_away(item: Any) -> bool:
    """A table that was cropped on a slide keeps the text that no one sees."""
    clip = pdfium.FPDFPageObj_GetClipPath(item)
    count = pdfium.FPDFClipPath_CountPaths(clip)
    if count < 1:
        return False
    left, bottom, right, top, x, y = (c_float() for _ in range(6))
    pdfium.FPDFPageObj_GetBounds(item, left, bottom, right, top)
    for path in range(count):
        segments = pdfium.FPDFClipPath_CountPathSegments(clip, path)
        points = [
            (x.value, y.value)
            for number in range(segments if segments < 8 else 0)
            if pdfium.FPDFPathSegment_GetPoint(pdfium.FPDFClipPath_GetPathSegment(clip, path, number), x, y)
        ]
        if points:
            xs, ys = zip(*points, strict=True)
            if left.value > max(xs) or right.value < min(xs) or bottom.value > max(ys) or top.value < min(ys):
                return True
    return False


def _is_bold(owner: Any, known: dict[bytes, bool]) -> bool:
    font = pdfium.FPDFTextObj_GetFont(owner)
    if bytes(font) not in known:
        name = create_string_buffer(256)
        pdfium.FPDFFont_GetBaseFontName(font, name, len(name))
        known[bytes(font)] = bool(_BOLD.search(name.value))
    return known[bytes(font)]


def _matrix(item: Any, outer: Any) -> Any:
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(item, matrix)
    return PdfMatrix.from_raw(matrix).multiply(outer) if outer else PdfMatrix.from_raw(matrix)


def _add_shapes(objects: Iterator[Any], outer: Any, drawing: Drawing, depth: int) -> None:
    left, bottom, right, top = c_float(), c_float(), c_float(), c_float()
    for item in objects:
        kind = pdfium.FPDFPageObj_GetType(item)
        if kind == pdfium.FPDF_PAGEOBJ_FORM and depth < _DEEPEST_FORM:
            inner = (pdfium.FPDFFormObj_GetObject(item, n) for n in range(pdfium.FPDFFormObj_CountObjects(item)))
            _add_shapes(inner, _matrix(item, outer), drawing, depth + 1)
        elif kind in (pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_IMAGE):
            pdfium.FPDFPageObj_GetBounds(item, left, bottom, right, top)
            bounds = left.value, bottom.value, right.value, top.value
            x0, y0, x1, y1 = outer.on_rect(*bounds) if outer else bounds
            if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
                drawing.pictured += (x1 - x0) * (y1 - y0)
            # Word draws a dotted line as a thin picture.
            if x1 - x0 < _THICKEST_RULE or y1 - y0 < _THICKEST_RULE:
                drawing.rules.append(Box(x0, -y1, x1, -y0))
            elif kind == pdfium.FPDF_PAGEOBJ_PATH:
                _add_path(item, outer, drawing)


def _add_path(path: Any, outer: Any, drawing: Drawing) -> None:
    filled, stroked, x, y = c_int(), c_int(), c_float(), c_float()
    pdfium.FPDFPath_GetDrawMode(path, filled, stroked)
    count = pdfium.FPDFPath_CountSegments(path)
    a, b, c, d, e, f = _matrix(path, outer).get()
    runs: list[list[Point]] = [[]]
    for number in range(min(count, _MOST_SEGMENTS)):
        segment = pdfium.FPDFPath_GetPathSegment(path, number)
        kind = pdfium.FPDFPathSegment_GetType(segment)
        if kind == pdfium.FPDF_SEGMENT_BEZIERTO and not stroked.value:
            drawing.curves += count
            return
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        if kind != pdfium.FPDF_SEGMENT_LINETO:
            runs.append([])
        runs[-1].append((a * x.value + c * y.value + e, -(b * x.value + d * y.value + f)))
    for points in runs:
        edges = [Box(min(p, r), min(q, s), max(p, r), max(q, s)) for (p, q), (r, s) in pairwise(points)]
        straight = [edge for edge in edges if edge.width < 1 or edge.height < 1]
        if stroked.value:
            drawing.rules += straight
            drawing.diagonals += edges if len(edges) == 1 and not straight else ()
        if filled.value and 3 <= len(edges) <= 6:
            xs, ys = zip(*points, strict=True)
            box = Box(min(xs), min(ys), max(xs), max(ys))
            if box.width < _THICKEST_RULE or box.height < _THICKEST_RULE:
                drawing.rules.append(box)
            elif len(straight) == len(edges):
                drawing.fills.append((box, _colour(path)))


def _colour(path: Any) -> str:
    red, green, blue, opacity = c_uint(), c_uint(), c_uint(), c_uint()
    known = pdfium.FPDFPageObj_GetFillColor(path, red, green, blue, opacity)
    if known and (min(red.value, green.value, blue.value) > 250 or not opacity.value):
        return ""
    return f"{red.value} {green.value} {blue.value}"


def _string(function: Any, *arguments: Any) -> str:
    buffer = create_string_buffer(max(2, function(*arguments, None, 0)))
    function(*arguments, cast(buffer, POINTER(c_ushort)), len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0").replace("\r\n", "\n").replace("\r", "\n").strip()


def _annotations(page: Any) -> Iterator[str]:
    """What was typed into form fields and onto the page."""
    form = page.pdf.formenv
    for number in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        annotation = pdfium.FPDFPage_GetAnnot(page.raw, number)
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        if pdfium.FPDFAnnot_GetFlags(annotation) & pdfium.FPDF_ANNOT_FLAG_HIDDEN:
            pass
        elif kind == pdfium.FPDF_ANNOT_WIDGET and form:
            value = _string(pdfium.FPDFAnnot_GetFormFieldValue, form.raw, annotation)
            name = _string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form.raw, annotation)
            name = name or _string(pdfium.FPDFAnnot_GetFormFieldName, form.raw, annotation)
            if value not in ("", "Off"):
                yield f"{name}: {value}".removeprefix(": ")
        elif kind in (pdfium.FPDF_ANNOT_FREETEXT, pdfium.FPDF_ANNOT_TEXT):
            yield _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
        pdfium.FPDFPage_CloseAnnot(annotation)
