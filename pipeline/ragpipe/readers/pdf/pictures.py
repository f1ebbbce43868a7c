"""Where on a page there may be text that only recognition can read, and how that place looks without its type."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pypdfium2.raw as pdfium

from ragpipe.readers.geometry import Box, around
from ragpipe.readers.pdf.drawing import Drawing, Picture
from ragpipe.readers.pdf.shapes import objects_in

if TYPE_CHECKING:
    from PIL.Image import Image

# In points.
_NARROWEST, _LOWEST, _SMALLEST = 60, 12, 2000
_LETTER_HEIGHTS = 5, 60
_SCALE = 200 / 72
_LONGEST_SIDE = 2340
_BACKGROUND_SHARE = 0.12
"""A picture is only the background of the type that covers this much of it."""
_LETTERS_IN_OUTLINE = 120
"""So many segments, in shapes that stand in a row, may be a word."""
_MOST_PIECES = 2000
_WORD = re.compile(r"\W*(?:[\d\W]+|[A-Z]?[a-z]*[aeiouy][a-z]*|[AI]|[^\x00-\x7f]+)\W*")
_CAPITALS = re.compile(r"\W*[A-Z]+\W*")
_KANA, _KANJI = re.compile("[ぁ-ヺ]"), re.compile("[一-鿿]")


def pictures_in(drawing: Drawing) -> list[Picture]:
    """Those that are large enough for words, with their strips and tiles joined, and rows of letters in outline."""
    page, found = drawing.box, []
    pieces = [(picture.box, picture.key) for picture in drawing.pictures if not picture.laid_over]
    for group in _touching(pieces, 1):
        keys = [key for _, key in group]
        found.append(Picture(around(box for box, _ in group), hash(tuple(keys)) if all(keys) else 0))
    low, high = _LETTER_HEIGHTS
    for group in _touching([shape for shape in drawing.curved if low < shape[0].height < high], 6):
        box = around(box for box, _ in group)
        if sum(count for _, count in group) > max(_LETTERS_IN_OUTLINE, box.width):
            shape = tuple((round(part.width), count) for part, count in group)
            found.append(Picture(box.grown(4), hash(shape)))
    kept = [picture for picture in drawing.pictures if picture.laid_over]
    for box, key, _ in found:
        box = Box(
            max(box.left, page.left), max(box.top, page.top), min(box.right, page.right), min(box.bottom, page.bottom)
        )
        if max(box.width, box.height) < _NARROWEST or min(box.width, box.height) < _LOWEST:
            continue
        inside = any(other.box.grown(2).holds(*box[:2]) and other.box.grown(2).holds(*box[2:]) for other in kept)
        if not inside and box.width * box.height > _SMALLEST and typed_share(drawing, box) < _BACKGROUND_SHARE:
            kept.append(Picture(box, key))
    return kept


def typed_share(drawing: Drawing, box: Box) -> float:
    """How much of a box the page's glyphs cover."""
    left, top, right, bottom = box
    inside = (glyph.box for glyph in drawing.glyphs)
    area = sum(
        (x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in inside if left < x1 and x0 < right and top < y1 and y0 < bottom
    )
    return area / max(1, box.width * box.height)


def _touching(shapes: Sequence[tuple[Box, int]], reach: float) -> Iterator[list[tuple[Box, int]]]:
    groups: list[tuple[Box, list[tuple[Box, int]]]] = []
    for shape in shapes[:_MOST_PIECES]:
        box, members = shape[0], [shape]
        grown = box.grown(reach)
        for group in [group for group in groups if grown.overlaps(group[0])]:
            groups.remove(group)
            box, members = around([box, group[0]]), group[1] + members
        groups.append((box, members))
    return (members for _, members in groups)


def is_junk(text: str) -> bool:
    """Whether a scanner's hidden text is in no language, as when English or Chinese OCR has met a Japanese page."""
    kana, kanji = len(_KANA.findall(text)), len(_KANJI.findall(text))
    if (kana + kanji) * 5 > len(text):
        return kanji > 50 and kana * 50 < kanji
    words = text.split()
    capitals = sum(bool(_CAPITALS.fullmatch(word)) for word in words)
    good = sum(bool(_WORD.fullmatch(word)) for word in words) + capitals * (capitals > 0.8 * len(words))
    return good < 0.7 * len(words)


def hide_type(page: Any) -> None:
    """Leave the page's own text out of what is rendered from now on, since it is read already."""
    for item, kind, _ in objects_in(page):
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            pdfium.FPDFPageObj_SetIsActive(item, False)


def rendered(page: Any, picture: Picture, turned: int) -> "Image":
    """A picture as it is shown on a page that was `turned` to stand upright."""
    left, bottom, right, top = page.get_bbox()
    box = picture.box.turned(-turned)
    crop = [max(0, margin) for margin in (box.left - left, -box.bottom - bottom, right - box.right, top + box.top)]
    scale = min(_SCALE, _LONGEST_SIDE / max(box.width, box.height))
    rotation = page.get_rotation()
    page.set_rotation(0)
    bitmap = page.render(scale, crop=crop, grayscale=True, draw_annots=picture.laid_over, may_draw_forms=False)
    page.set_rotation(rotation)
    image: Image = bitmap.to_pil().rotate(90 * turned if turned else -rotation, expand=True)
    return image
