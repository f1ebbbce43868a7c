"""What PDFium reports of a page, and its glyphs in particular."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from ctypes import byref, c_double, c_float, c_void_p, cast, create_string_buffer
from functools import lru_cache
from itertools import pairwise, repeat
from operator import attrgetter
from typing import Any

import pypdfium2.raw as pdfium

from ragpipe.readers.geometry import Box, around
from ragpipe.readers.office.notation import symbol
from ragpipe.readers.pdf import native
from ragpipe.readers.pdf.annotations import add_annotations
from ragpipe.readers.pdf.drawing import ASCENT, UNKNOWN, Drawing, Glyph
from ragpipe.readers.pdf.shapes import add_shapes
from ragpipe.readers.wrapping import UNSPACED

_BOLD = re.compile(rb"bold|heavy|black|demi|[-_ ]W[6-9]|UB\b|Gothic[EB]\b|-(?:B|DB|EB)\b", re.I)
# Fonts map some kanji to the radicals that look the same. Unicode normalises only those of the Kangxi block.
_RADICALS = dict(zip("⺟⺠⻁⻄⻑⻘⻝⻣⻤⻨⻩⻫⻭⻯⻲", "母民虎西長青食骨鬼麦黄斉歯竜亀", strict=True))
_SLANT = 0.15
_MOST_CLIP_CORNERS = 7


def drawing_of(page: Any) -> Drawing:
    """The page, turned so that most of its glyphs stand upright."""
    left, bottom, right, top = page.get_bbox()
    drawing = Drawing(Box(left, -top, right, -bottom))
    text = page.get_textpage()
    _add_glyphs(text.raw, drawing)
    text.close()
    add_shapes(page, drawing)
    add_annotations(page, drawing)
    directions = Counter(map(attrgetter("direction"), drawing.glyphs))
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


def _characters(text: Any) -> Iterator[tuple[int, int, int, int, float, float]]:
    """Each character's number, text object, code, whether that code is unknown, and the start of its baseline."""
    numbers = range(max(0, pdfium.FPDFText_CountChars(text)))
    xs, ys = (c_double * len(numbers))(), (c_double * len(numbers))()
    into = (map(byref, repeat(array), range(0, 8 * len(numbers), 8)) for array in (xs, ys))
    list(map(native.get_origin, repeat(text), numbers, *into))
    owners, codes, unmapped = (
        map(ask, repeat(text), numbers) for ask in (native.owner_address, native.unicode, native.is_unmapped)
    )
    return zip(numbers, owners, codes, unmapped, xs[:], ys[:], strict=True)


def _add_glyphs(text: Any, drawing: Drawing) -> None:
    """This loop runs for each character of a file, so it asks for a style only where the text object changes."""
    loose, matrix = pdfium.FS_RECTF(), pdfium.FS_MATRIX()
    into_loose, into_matrix, new = byref(loose), byref(matrix), tuple.__new__
    glyphs, (left, top, right, bottom) = drawing.glyphs, drawing.box
    fonts: dict[int, tuple[bool, str, bool]] = {}
    clips, clip = _Clips(), None
    slanted: list[str] = []
    current, face = 0, ""
    size = wide = 0.0
    direction = invisible = 0
    bold = symbols = spaced = askew = unseen = hidden = False
    for index, address, code, unmapped, start, height in _characters(text):
        if not address:
            continue
        character = UNKNOWN if unmapped else _character(code)
        if character == " ":
            spaced = spaced or not native.is_generated(text, index)
            continue
        if address != current:
            current, owner = address, c_void_p(address)
            native.get_text_matrix(text, index, into_matrix)
            a, b, nominal = matrix.a, matrix.b, native.font_size(text, index)
            scale = math.hypot(a, b) or 1
            size, wide = abs(nominal * (a * matrix.d - b * matrix.c)) / scale, abs(nominal) * scale
            turns = math.atan2(-b * nominal, a * nominal) / (math.pi / 2)
            direction, askew = round(turns) % 4, abs(turns - round(turns)) > _SLANT
            mode, font = native.render_mode(owner), native.font_address(owner)
            unseen = mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE
            bold, face, symbols = fonts.get(font) or fonts.setdefault(font, _font_at(font))
            bold = bold or mode == pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE
            hidden, clip = clips.cutting(owner, start, -height, size)
        if hidden:
            continue
        if symbols:
            character = _symbol(face, code, character)
        if askew:
            slanted.append(" " * spaced + character)
        elif 0xDC00 <= code <= 0xDFFF and glyphs:
            glyphs[-1].text = (
                (glyphs[-1].text + character).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            )
        elif size > 0.5 and not (clip and clips.repeats(character, start, height, clip)):
            native.get_loose_box(text, index, into_loose)
            base, end = -height, loose.right
            if direction:
                start, base, _, _ = Box(start, base, start, base).turned(direction)
                end = Box(loose.left, -loose.top, end, -loose.bottom).turned(direction).right
            # The height that a font declares varies too much to tell lines apart by.
            base -= ASCENT * size
            box = new(Box, (start, base, end if start < end < start + wide else start + wide, base + size))
            if direction:
                box = box.turned(-direction)
            if box[2] > left and box[0] < right and box[3] > top and box[1] < bottom:
                glyphs.append(Glyph(character, box, size, direction, bold, spaced, face, clip))
                invisible += unseen
        spaced = False
    drawing.notes += ["".join(slanted).strip()] if slanted else []
    # A scanner's own OCR lays invisible text over the picture.
    drawing.recognised = invisible * 2 > len(glyphs)
    for before, glyph in pairwise(glyphs) if drawing.recognised else ():
        # It also puts spaces between what it takes for Japanese words.
        glyph.spaced = glyph.spaced and not (UNSPACED.match(before.text) and UNSPACED.match(glyph.text))


def _symbol(font: str, code: int, character: str) -> str:
    """A font of symbols often gives only the key that was typed: m for μ."""
    if code < 0x80 or 0xF000 <= code < 0xF100 or (code < 0x100 and (character == UNKNOWN or font.startswith("Wing"))):
        # Most of the signs that have no character are bullets.
        return (symbol(font, code) or character).replace(UNKNOWN, "•")
    return character.replace("µ", "μ")


class _Clips:
    """The frames that crop a page's text."""

    def __init__(self) -> None:
        self._boxes: dict[int, Box | None] = {}
        self._cropped: dict[tuple[str, int], list[tuple[float, Box]]] = {}
        self._sides = c_float(), c_float(), c_float(), c_float()
        self._into = [byref(side) for side in self._sides]

    def repeats(self, character: str, x: float, y: float, frame: Box) -> bool:
        """A page that is printed in tiles has each glyph on a seam twice, in two frames."""
        level = (other for step in (-1, 0, 1) for other in self._cropped.get((character, round(y) + step), ()))
        if any(abs(x - start) < 1 and other != frame for start, other in level):
            return True
        self._cropped.setdefault((character, round(y)), []).append((x, frame))
        return False

    def cutting(self, item: Any, x: float, y: float, size: float) -> tuple[bool, Box | None]:
        """Whether all of a text that starts at `x` and `y` is cropped away, and the frame that crops a part of it."""
        clip, cutting = native.clip(item), None
        count = native.clip_paths(clip)
        if count < 1:
            return False, None
        native.get_bounds(item, *self._into)
        sides = self._sides
        left, top, right, bottom = sides[0].value, -sides[3].value, sides[2].value, -sides[1].value
        for path in range(count):
            # Texts share their paths.
            if (key := native.clip_segment_address(clip, path, 0)) not in self._boxes:
                self._boxes[key] = _box_of(clip, path)
            if box := self._boxes[key]:
                if left > box[2] or right < box[0] or top > box[3] or bottom < box[1]:
                    return True, None
                if left < box[0] or right > box[2] or top < box[1] or bottom > box[3]:
                    cutting = box
        # Inside a form, the frame is not in the coordinates of the page.
        return False, cutting if cutting and Box(left, top, right, bottom).grown(size).holds(x, y) else None


def _box_of(clip: Any, path: int) -> Box | None:
    x, y, count = c_float(), c_float(), pdfium.FPDFClipPath_CountPathSegments(clip, path)
    points = [
        Box(x.value, -y.value, x.value, -y.value)
        for number in range(count if count <= _MOST_CLIP_CORNERS else 0)
        if native.get_point(c_void_p(native.clip_segment_address(clip, path, number)), byref(x), byref(y))
    ]
    return around(points) if points else None


def _font_at(address: int) -> tuple[bool, str, bool]:
    """Whether a font is bold, its name, and whether it is a font of symbols."""
    buffer = create_string_buffer(256)
    pdfium.FPDFFont_GetBaseFontName(cast(address, pdfium.FPDF_FONT), buffer, len(buffer))
    # Without the tag of a subset, or the name of an encoding.
    name = re.sub(r"^\w{6}\+|,.*|-(?:Identity|\d\d\w*-RKSJ|WinCharSet|Regular).*", "", buffer.value.decode("latin-1"))
    return bool(_BOLD.search(buffer.value)), name, bool(symbol(name, 0x20))
