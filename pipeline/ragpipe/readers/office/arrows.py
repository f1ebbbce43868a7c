"""A flow chart's arrows as text: 十万円以上か →（はい）→ 部長が決裁."""

import re
from cmath import rect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import radians
from unicodedata import normalize

from ragpipe.readers.geometry import Box
from ragpipe.readers.office.package import Element, attribute, child
from ragpipe.readers.office.shapes import POINT, Shape

_LINE = re.compile(r"line|\w+Connector\d")
_NAME_CHARS = 60
_LABEL_CHARS = 20
_TOUCHING = 5 * POINT
_BESIDE = 20 * POINT
_ANSWER = re.compile(r"\W?(?:はい|いいえ|yes|no|true|false|ok|ng)\W?", re.I)
# Looking for what a loose arrow touches takes a time that grows with the square of this.
_MOST_SHAPES = 1500


@dataclass(slots=True)
class _Arrow:
    start: Shape
    end: Shape
    sign: str
    path: list[complex]
    label: Shape | None = None


def write_arrows(shapes: Sequence[Shape]) -> None:
    """Put each arrow among the `lines` of the shape that it leaves, in place of the texts that it repeats."""
    named = [shape for shape in shapes if shape.lines]
    by_id = {shape.id: shape for shape in named}
    near = named if len(shapes) <= _MOST_SHAPES else []
    arrows = [arrow for shape in shapes if (arrow := _arrow(shape, by_id, near))]
    names = {shape: " ".join(shape.lines) for arrow in arrows for shape in (arrow.start, arrow.end)}
    for shape in near if arrows else ():
        if (
            shape not in names
            and len("".join(shape.lines)) <= _LABEL_CHARS
            and (_is_bare(shape.element) or _is_answer(shape))
        ):
            _attach(shape, arrows)
    for shape, name in names.items():
        if len(name) > _NAME_CHARS:
            names[shape] = shape.lines[0][:_LABEL_CHARS] + "…"
        else:
            shape.lines = []
    for arrow in arrows:
        sign = f"{arrow.sign}（{' '.join(arrow.label.lines)}）{arrow.sign}" if arrow.label else arrow.sign
        arrow.start.lines.append(f"{names[arrow.start]} {sign} {names[arrow.end]}")
        if arrow.label:
            arrow.label.lines = []


def _arrow(line: Shape, by_id: dict[str, Shape], near: Sequence[Shape]) -> _Arrow | None:
    element = line.element
    kind = attribute(child(element, "spPr", "prstGeom"), "prst")
    if not _LINE.fullmatch(kind):
        return None
    back, forth = (
        attribute(child(element, "spPr", "ln", end), "type") not in ("", "none") for end in ("headEnd", "tailEnd")
    )
    path = _path(line, kind)

    def joined(name: str, point: complex) -> Shape | None:
        if (glue := next(element.iter("{*}" + name), None)) is not None and glue.get("id") in by_id:
            return by_id[glue.get("id")]
        # A plain line that only touches two boxes may be a rule or a bracket.
        touching = [shape for shape in near if _from_edge(point, shape.box) <= _TOUCHING] if back or forth else []
        # A frame around the arrow is not what it points at.
        touching = [shape for shape in touching if not _is_inside(complex(*line.box.middle), shape.box)]
        touching = [shape for shape in touching if not _is_bare(shape.element)] or touching
        return touching[0] if len(touching) == 1 and glue is None else None

    start, end = joined("stCxn", path[0]), joined("endCxn", path[-1])
    if not start or not end or start is end:
        return None
    if back and not forth:
        start, end = end, start
    return _Arrow(start, end, "↔" if back and forth else "→" if back or forth else "―", path)


def _path(line: Shape, kind: str) -> list[complex]:
    """The corners of a connector, from its start."""
    setting = attribute(child(line.element, "spPr", "prstGeom", "avLst", "gd"), "fmla").rpartition(" ")[2]
    bend = int(setting) / 100_000 if setting.lstrip("-").isdecimal() else 0.5
    corners = {"bentConnector2": [(1.0, 0.0)], "bentConnector3": [(bend, 0.0), (bend, 1.0)]}.get(kind, [])
    across, down = (-1 if attribute(line.frame, flip) in ("1", "true") else 1 for flip in ("flipH", "flipV"))
    turn = rect(1, radians(int(attribute(line.frame, "rot") or 0) / 60_000))
    return [
        complex(*line.box.middle)
        + turn * complex((x - 0.5) * line.box.width * across, (y - 0.5) * line.box.height * down)
        for x, y in [(0, 0), *corners, (1, 1)]
    ]


def _is_inside(point: complex, box: Box) -> bool:
    return box.left < point.real < box.right and box.top < point.imag < box.bottom


def _from_edge(point: complex, box: Box) -> float:
    outside = max(box.left - point.real, point.real - box.right), max(box.top - point.imag, point.imag - box.bottom)
    return abs(max(outside))


def _from_line(point: complex, start: complex, end: complex) -> float:
    along = ((point - start) / (end - start)).real if end != start else 0
    return abs(point - start - (end - start) * min(1, max(0, along)))


def _is_bare(element: Element) -> bool:
    """Whether it is text without a box around it."""
    settings = next(element.iter("{*}cNvSpPr"), None)
    return attribute(settings, "txBox") in ("1", "true") or child(element, "spPr", "ln", "noFill") is not None


def _is_answer(shape: Shape) -> bool:
    """はい or いいえ can only belong to an arrow, however it is drawn."""
    return bool(_ANSWER.fullmatch(normalize("NFKC", "".join(shape.lines))))


def _attach(label: Shape, arrows: Sequence[_Arrow]) -> None:
    """Give it to the arrow that it stands beside, if that is plainly the nearest."""
    distances = [
        min(_from_line(complex(*label.box.middle), *ends) for ends in pairwise(arrow.path)) for arrow in arrows
    ]
    nearest, *others = sorted(distances)
    arrow = arrows[distances.index(nearest)]
    points = (start + (end - start) * step / 50 for start, end in pairwise(arrow.path) for step in range(51))
    reach = _BESIDE if _is_answer(label) else _TOUCHING
    touches = any(_is_inside(point, label.box) or _from_edge(point, label.box) <= reach for point in points)
    if touches and not arrow.label and all(other > 1.3 * nearest + POINT for other in others[:1]):
        arrow.label = label
