"""The glyphs and ruling lines in a picture, or on a page that is only a picture."""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import median
from typing import Any

import cv2
import numpy as np

from ragpipe.readers.geometry import ACROSS, DOWN, Box
from ragpipe.readers.pdf.drawing import Drawing, Glyph
from ragpipe.readers.pdf.ocr_models import Picture, Reading, find_lines, read_line

_LONG_SIDE = 2340
"""In pixels: 200 dpi on A4."""
_DETECTED_SIDE = 1280
_SURE, _NOISE = 0.9, 0.6
"""The model's confidence in a line. A page needs enough sure lines, and then keeps all but the noise."""
_LEAST_SURE_SHARE = 0.65
_FEW_CHARACTERS = 12
_SAMPLE_LINES = 4
_GLANCE_SIDE = 512
_LEAST_PLAIN_SHARE = 0.55
"""Of a screenshot or a scan, so much is in its four commonest shades of 64. A photograph has far less."""
_FEWEST_LETTERS = 3
"""A logo's shapes are often taken for a letter or two."""


def drawing_of(page: Any) -> Drawing | None:
    """None if the page has text that cannot be read well."""
    scale = _LONG_SIDE / max(page.get_size())
    return _drawing(np.array(page.render(scale=scale, grayscale=True).to_numpy()).squeeze(), scale)


def drawing_of_picture(image: Any) -> Drawing | None:
    """The same for one of Pillow's images, in shades of grey. A logo or a photograph gives no glyphs."""
    picture, nothing = np.array(image), Drawing(Box(0, 0, *image.size))
    if _is_photograph(picture):
        return nothing
    drawing = _drawing(picture, 2)
    return nothing if drawing and sum(glyph.text.isalnum() for glyph in drawing.glyphs) < _FEWEST_LETTERS else drawing


def _is_photograph(picture: Picture) -> bool:
    """One that shows a page, a sign or a whiteboard does not count. Their lines are found even at a small size."""
    shades = np.bincount(picture[::2, ::2].ravel() // 4)
    if np.sort(shades)[-4:].sum() >= _LEAST_PLAIN_SHARE * shades.sum():
        return False
    small = _resized(picture, min(1, _GLANCE_SIDE / max(picture.shape)))
    sides = (np.linalg.norm(corners[1:3] - corners[:2], axis=1) for corners in find_lines(small))
    return not any(max(side) > 3 * min(side) for side in sides)


def _resized(picture: Picture, factor: float) -> Picture:
    """With a margin on its right and below it if it would be smaller than the model takes."""
    height, width = (max(1, round(side * factor)) for side in picture.shape)
    small = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(small, 0, max(0, 32 - height), 0, max(0, 32 - width), cv2.BORDER_REPLICATE)


def _drawing(picture: Picture, scale: float) -> Drawing | None:
    picture, boxes = _straightened(picture)
    # Vertical writing and a page that lies on its side are both read after a quarter turn.
    turned = sum(box.height - box.width for box in boxes) > 0
    if turned:
        width = picture.shape[1]
        picture = np.ascontiguousarray(np.rot90(picture))
        boxes = [Box(box.top, width - box.right, box.bottom, width - box.left) for box in boxes]
    readings: dict[Box, Reading] = {}
    if _is_upside_down(picture, boxes, readings):
        readings.clear()
        height, width = picture.shape
        picture = np.ascontiguousarray(picture[::-1, ::-1])
        boxes = [Box(width - box.right, height - box.bottom, width - box.left, height - box.top) for box in boxes]
    rules = _rules(picture, boxes)
    boxes = [part for box in boxes for part in _cut_at(box, rules)]
    read = [(box, (not turned and readings.get(box)) or _read(picture, box, turned=turned)) for box in boxes]
    sure = sum(len(line.text) for _, line in read if line.confidence >= _SURE)
    # A line that is found but yields next to nothing counts by its length.
    expected = sum(max(len(line.text), 0.5 * _length(box)) for box, line in read)
    if expected > _FEW_CHARACTERS and sure < _LEAST_SURE_SHARE * expected:
        return None

    def in_points(box: Box) -> Box:
        return Box(*(edge / scale for edge in box))

    drawing = Drawing(in_points(Box(0, 0, picture.shape[1], picture.shape[0])), recognised=True)
    drawing.rules = list(map(in_points, rules))
    read = [(box, line) for box, line in read if line.confidence >= _NOISE and line.text.strip()]
    is_japanese = sum(line.has_kana for _, line in read) * 20 > len(read)
    inked = [in_points(_inked(picture, box)) for box, _ in read]
    sizes = (
        size for ink, (_, line) in zip(inked, read, strict=True) for size in [_size(ink, line.text)] * len(line.text)
    )
    usual = median(sizes) if read else 0
    for ink, (box, line) in sorted(zip(inked, read, strict=True), key=lambda item: item[0].top):
        drawing.glyphs += _glyphs(line.japanese if is_japanese else line.text, line.places, in_points(box), ink, usual)
    return drawing


def _length(box: Box) -> float:
    return max(box.width, box.height) / max(1, min(box.width, box.height))


def _straightened(picture: Picture) -> tuple[Picture, list[Box]]:
    """The picture without the tilt that the scanner gave it, and the boxes of its lines."""
    # A screenshot of a long web page keeps enough of its width.
    shrink = min(1, max(_DETECTED_SIDE / max(picture.shape), _DETECTED_SIDE / 2 / picture.shape[1]))
    small = _resized(picture, shrink)
    corners = find_lines(small) / shrink
    if not len(corners):
        return picture, []
    tilt = _tilt(small)
    turn = cv2.getRotationMatrix2D((picture.shape[1] / 2, picture.shape[0] / 2), tilt, 1)
    if tilt:
        picture = cv2.warpAffine(picture, turn, picture.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    corners = cv2.transform(corners, turn).clip(0, np.array(picture.shape[::-1]) - 1)
    boxes = (Box(*map(float, (*points.min(axis=0), *points.max(axis=0)))) for points in corners)
    return picture, [box for box in boxes if min(box.width, box.height) > 4]


def _ink(picture: Picture) -> Picture:
    return cv2.adaptiveThreshold(picture, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 31, 25)


def _tilt(picture: Picture) -> float:
    """In degrees: the angle at which the ink falls most sharply into rows or columns."""
    y, x = (axis[::3] for axis in np.nonzero(_ink(picture)))

    def sharpness(degrees: float) -> float:
        slope = math.tan(math.radians(degrees))
        profiles = (np.bincount((along - along.min() + 0.5).astype(int)) for along in (y - x * slope, x + y * slope))
        return max(float(np.square(np.diff(profile)).sum()) for profile in profiles)

    return max(sorted((step / 10 for step in range(-50, 51)), key=abs), key=sharpness) if len(x) else 0


def _crop(picture: Picture, box: Box) -> Picture:
    return picture[int(box.top) : int(box.bottom) + 1, int(box.left) : int(box.right) + 1]


def _read(picture: Picture, box: Box, half_turns: int = 0, *, turned: bool = False) -> Reading:
    vertical = box.height > 1.5 * box.width
    return read_line(np.rot90(_crop(picture, box), vertical + 2 * half_turns), vertical=vertical or turned)


def _is_upside_down(picture: Picture, boxes: Sequence[Box], readings: dict[Box, Reading]) -> bool:
    """Adds the lines that it reads as they lie to `readings`."""

    def sure(lines: Iterable[Reading]) -> float:
        return sum(len(line.text) * line.confidence**4 for line in lines)

    sample = sorted(boxes, key=lambda box: abs(_length(box) - 10))[:_SAMPLE_LINES]
    readings.update((box, _read(picture, box)) for box in sample)
    upright = sure(readings.values())
    # The model reads a line that is upside down as a few doubtful letters.
    if upright >= 0.75 * sum(max(len(line.text), _length(box)) for box, line in readings.items()):
        return False
    return sure(_read(picture, box, 1) for box in sample) > 1.2 * upright


def _rules(picture: Picture, lines: Sequence[Box]) -> list[Box]:
    """Straight runs of ink that are longer than any stroke of a letter."""
    ink = cv2.dilate(_ink(picture), np.ones((2, 2), np.uint8))
    length = int(1.15 * median(min(box.width, box.height) for box in lines)) if lines else 50
    rules = []
    for shape in ((1, length), (length, 1)):
        runs = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        for left, top, width, height, _ in cv2.connectedComponentsWithStats(runs)[2][1:].tolist():
            box = Box(left, top, left + width, top + height)
            within_text = any(line.holds(left, top) and line.holds(box.right, box.bottom) for line in lines)
            if min(width, height) < 14 and not within_text:
                rules.append(box)
    return rules


def _cut_at(box: Box, rules: Sequence[Box]) -> Iterator[Box]:
    """The text of neighbouring cells is often found as one line."""
    direction = DOWN if box.height > 1.5 * box.width else ACROSS
    line = box.turned(direction)
    crossing = sorted(
        wall
        for wall in (rule.turned(direction) for rule in rules)
        if wall.top <= line.top + 2 and wall.bottom >= line.bottom - 2 and wall.in_column_with(line)
    )
    edges = [line.left, *(edge for wall in crossing for edge in (wall.left - 1, wall.right + 1)), line.right]
    for left, right in zip(edges[::2], edges[1::2], strict=True):
        if right - left > 0.4 * line.height or not crossing:
            yield Box(left, line.top, right, line.bottom).turned(-direction)


def _inked(picture: Picture, box: Box) -> Box:
    """The box without the margin that detection leaves around the letters, or a ruling line in that margin."""
    crop = _crop(picture, box)
    ink = cv2.threshold(crop, 0, 1, cv2.THRESH_BINARY_INV + cv2.THRESH_OTSU)[1]
    ink = 1 - ink if ink.mean() > 0.5 else ink
    ink[ink.mean(axis=1) > 0.9] = 0
    across = box.height <= 1.5 * box.width
    rows, columns = (np.flatnonzero(ink.mean(axis=axis) > 0.02) for axis in (1, 0))
    if not len(rows) or not len(columns):
        return box
    # The lines above and below may reach into the margin.
    runs = np.split(rows if across else columns, np.flatnonzero(np.diff(rows if across else columns) > 3) + 1)
    kept = np.concatenate([run for run in runs if len(run) * 4 >= max(map(len, runs))])
    rows, columns = (kept, columns) if across else (rows, kept)
    left, top = int(box.left), int(box.top)
    return Box(left + int(columns[0]), top + int(rows[0]), left + int(columns[-1]) + 1, top + int(rows[-1]) + 1)


def _direction(box: Box, text: str) -> int:
    return DOWN if len(text) > 1 and box.height > 1.5 * box.width else ACROSS


def _size(box: Box, text: str) -> float:
    return box.turned(_direction(box, text)).height * 1.08


def _glyphs(text: str, places: Sequence[float], box: Box, ink: Box, usual: float) -> Iterator[Glyph]:
    """Spread over the line's ink by their widths. Ink shows a size only roughly, so one near the `usual` is that."""
    direction, size = _direction(ink, text), _size(ink, text)
    line, length = ink.turned(direction), box.turned(direction).width
    size = usual if 0.68 * usual < size < 1.25 * usual or (len(text) < 3 and size < usual and text.isascii()) else size
    top = line.middle[1] - size / 2
    # The model writes no space in Japanese, not even between an article's number and its text.
    wide = ((after - before) * length > 1.55 * size for before, after in pairwise(places))
    text = text[0] + "".join(
        "\u3000" * (gap and before.isalnum() and after.isalnum()) + after
        for (before, after), gap in zip(pairwise(text), wide, strict=True)
    )
    edges = [0, *accumulate(1 + (unicodedata.east_asian_width(character) in "WFA") for character in text)]
    for index, (start, end) in enumerate(pairwise(line.left + line.width * edge / edges[-1] for edge in edges)):
        if not text[index].isspace():
            place = Box(start, top, end, top + size).turned(-direction)
            yield Glyph(text[index], place, size, direction, spaced=text[index - 1].isspace())
