"""A page's lines, fills and pictures, from PDFium."""

import zlib
from collections.abc import Iterator
from ctypes import byref, c_float, c_int, c_uint, create_string_buffer
from itertools import pairwise, repeat
from typing import Any

import pypdfium2.raw as pdfium
from pypdfium2 import PdfMatrix

from ragpipe.readers.geometry import Box, merged
from ragpipe.readers.pdf import native
from ragpipe.readers.pdf.drawing import Drawing, Picture

_THICKEST_RULE, _THICKEST_BORDER = 3.2, 6.1
_BLACK = "0 0 0"
_LONGEST_DOT, _DOT_GAP = 4, 2.5
_LONGEST_STROKE = 11
_MOST_SEGMENTS = 20_000
_MOST_PAIRS = 1_000_000
_DEEPEST_FORM = 16
_SMALLEST_KEYED = 2000
"""In square points. A smaller picture is not read by itself, so it need not be known again."""

Point = tuple[float, float]


def objects_in(page: Any) -> Iterator[tuple[Any, int, Any]]:
    """Each object in the order of painting, with its kind and the matrix of the forms that hold it."""
    objects = map(native.page_object, repeat(page.raw), range(pdfium.FPDFPage_CountObjects(page.raw)))
    return _unnested(objects, None, 0)


def _unnested(objects: Iterator[Any], outer: Any, depth: int) -> Iterator[tuple[Any, int, Any]]:
    for item in objects:
        kind = native.object_type(item)
        if kind != pdfium.FPDF_PAGEOBJ_FORM:
            yield item, kind, outer
        elif depth < _DEEPEST_FORM:
            inner = map(native.form_object, repeat(item), range(pdfium.FPDFFormObj_CountObjects(item)))
            yield from _unnested(inner, _matrix(item, outer), depth + 1)


def _matrix(item: Any, outer: Any) -> Any:
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(item, matrix)
    return PdfMatrix.from_raw(matrix).multiply(outer) if outer else PdfMatrix.from_raw(matrix)


def add_shapes(page: Any, drawing: Drawing) -> None:
    """A spreadsheet may draw each dot of its lines by itself, so this loop asks little of a thin shape."""
    left, bottom, right, top = c_float(), c_float(), c_float(), c_float()
    filled, stroked = c_int(), c_int()
    into_bounds, into_mode = [byref(side) for side in (left, bottom, right, top)], [byref(filled), byref(stroked)]
    path, image, colours = pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_IMAGE, _Colours()
    white: list[Box] = []
    for item, kind, outer in objects_in(page):
        if kind != path and kind != image:
            continue
        native.get_bounds(item, *into_bounds)
        bounds = left.value, bottom.value, right.value, top.value
        x0, y0, x1, y1 = outer.on_rect(*bounds) if outer else bounds
        box, is_thin = tuple.__new__(Box, (x0, -y1, x1, -y0)), x1 - x0 < _THICKEST_RULE or y1 - y0 < _THICKEST_RULE
        if kind == image:
            # Word draws a dotted line as a thin picture, and some printers cut a picture into thin strips.
            drawing.rules += [box] * is_thin
            drawing.pictures += [Picture(box, _key(item, box))] * (min(x1 - x0, y1 - y0) > 1.5)
            continue
        native.get_draw_mode(item, *into_mode)
        rules = drawing.rules if colours.of(item, native.get_stroke if stroked.value else native.get_fill) else white
        if not is_thin:
            colour = colours.of(item, native.get_fill) if filled.value else None
            _add_path(item, outer, box, drawing, rules, colour, stroked=bool(stroked.value))
        elif x1 - x0 < _LONGEST_DOT > y1 - y0 and rules and (longer := _continued(rules[-1], box)):
            rules[-1] = longer
        else:
            rules.append(box)
    # On shading, a white line parts cells like any other.
    shading = [box.grown(1) for box, colour in drawing.fills if colour] if white else []
    for line in white:
        is_seen = len(shading) * len(white) > _MOST_PAIRS or _share_on(line, shading) > 0.3
        (drawing.rules if is_seen else drawing.white_rules).append(line)


def _continued(line: Box, dot: Box) -> Box | None:
    """The line with one more dot, if that is its next."""
    left, top, right, bottom = line
    if dot[1] == top and dot[3] == bottom and left < dot[0] < right + _DOT_GAP and right < dot[2]:
        return tuple.__new__(Box, (left, top, dot[2], bottom))
    if dot[0] == left and dot[2] == right and top < dot[1] < bottom + _DOT_GAP and bottom < dot[3]:
        return tuple.__new__(Box, (left, top, right, dot[3]))
    return None


def _share_on(line: Box, shading: list[Box]) -> float:
    side = int(line.height > line.width)
    start, end = line[side], line[side + 2]
    spans = merged(((max(start, box[side]), min(end, box[side + 2])) for box in shading if box.overlaps(line)), 0)
    return sum(b - a for a, b in spans) / max(1, end - start)


def _key(image: Any, box: Box) -> int:
    if box.width * box.height < _SMALLEST_KEYED:
        return 0
    data = create_string_buffer(pdfium.FPDFImageObj_GetImageDataRaw(image, None, 0))
    pdfium.FPDFImageObj_GetImageDataRaw(image, data, len(data))
    return zlib.crc32(data) + (len(data) << 32)


def _add_path(
    path: Any, outer: Any, box: Box, drawing: Drawing, rules: list[Box], colour: str | None, *, stroked: bool
) -> None:
    """`colour` is what it is filled with, if anything."""
    x, y = c_float(), c_float()
    count = pdfium.FPDFPath_CountSegments(path)
    a, b, c, d, e, f = _matrix(path, outer).get()
    runs: list[list[Point]] = [[]]
    curved = 0
    for number in range(min(count, _MOST_SEGMENTS)):
        segment = native.segment(path, number)
        kind = native.segment_type(segment)
        if kind == pdfium.FPDF_SEGMENT_BEZIERTO and not stroked:
            drawing.curved.append((box, count))
            return
        curved += kind == pdfium.FPDF_SEGMENT_BEZIERTO
        native.get_point(segment, byref(x), byref(y))
        if kind != pdfium.FPDF_SEGMENT_LINETO:
            runs.append([])
        runs[-1].append((a * x.value + c * y.value + e, -(b * x.value + d * y.value + f)))
    # An ellipse is four curves of three points each, and ends where it starts.
    if 12 <= curved >= count - 2 and count < 30 and not colour and _is_closed(runs):
        drawing.rings.append(box)
    for points in runs:
        if len(points) < 2:
            continue
        straight = [(p, q, r, s) for (p, q), (r, s) in pairwise(points) if -1 < p - r < 1 or -1 < q - s < 1]
        slopes = len(straight) < len(points) - 1
        if stroked:
            edges = [Box(min(p, r), min(q, s), max(p, r), max(q, s)) for p, q, r, s in straight]
            # The level strokes of a letter's outline would strike that letter out.
            rules += [edge for edge in edges if not (curved or slopes) or edge.width + edge.height > _LONGEST_STROKE]
            if slopes:
                drawing.polylines.append([Box(*point, *point) for point in points])
        if colour is not None and 4 <= len(points) <= 7:
            xs, ys = zip(*points, strict=True)
            part = Box(min(xs), min(ys), max(xs), max(ys))
            if part.width < _THICKEST_RULE or part.height < _THICKEST_RULE:
                rules.append(part)
            elif not slopes:
                drawing.fills.append((part, colour))
                # Word's borders are up to 6 points thick.
                if colour == _BLACK and min(part.width, part.height) < _THICKEST_BORDER:
                    rules.append(part)


def _is_closed(runs: list[list[Point]]) -> bool:
    (x0, y0), (x1, y1) = next(run for run in runs if run)[0], runs[-1][-1]
    return abs(x1 - x0) + abs(y1 - y0) < 1


class _Colours:
    def __init__(self) -> None:
        self._parts = (c_uint * 4)()
        self._into = [byref(self._parts, offset) for offset in range(0, 16, 4)]
        self._names: dict[bytes, str] = {}

    def of(self, path: Any, ask: Any) -> str:
        """White is "". A colour that cannot be told counts as black."""
        if not ask(path, *self._into):
            return _BLACK
        if (key := bytes(self._parts)) not in self._names:
            red, green, blue, opacity = self._parts
            self._names[key] = f"{red} {green} {blue}" if opacity and min(red, green, blue) <= 250 else ""
        return self._names[key]
