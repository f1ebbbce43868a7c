"""Where the shapes of a slide or a drawing stand, and the order in which a person reads them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ragpipe.readers.geometry import Box
from ragpipe.readers.office.package import Element, attribute, child, tag

POINT = 12_700
"""In the unit of all positions."""
_GROUPS = ("grpSp", "wgp")
_SHAPES = ("sp", "wsp", "cxnSp", "pic", "graphicFrame")
_HEADING_CHARS = 30
_MOST_OVERLAPPING = 200


@dataclass(slots=True, eq=False)
class Shape:
    """A shape, a picture, a table or a chart."""

    element: Element
    box: Box
    group: Element = None
    """The outermost group that it is in."""
    lines: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        """What a connector calls it."""
        return attribute(next(self.element.iter("{*}cNvPr"), None), "id")

    @property
    def frame(self) -> Element:
        return _frame(self.element)


def _frame(element: Element) -> Element:
    found = (element.find(path) for path in ("{*}spPr/{*}xfrm", "{*}grpSpPr/{*}xfrm", "{*}xfrm"))
    return next((frame for frame in found if frame is not None), None)


def box_of(element: Element, offset: str = "off", extent: str = "ext") -> Box | None:
    """As it is stored, before any rotation."""
    frame = _frame(element)
    start, size = child(frame, offset), child(frame, extent)
    if start is None or size is None:
        return None
    left, top = float(start.get("x", 0)), float(start.get("y", 0))
    return Box(left, top, left + float(size.get("cx", 0)), top + float(size.get("cy", 0)))


def shapes_in(container: Element, placed: Callable[[Element], Box | None] = box_of) -> Iterator[Shape]:
    """`placed` gives the box of a shape or a group that is in no group."""
    for element in container:
        name = tag(element)
        if name in _SHAPES:
            yield Shape(element, placed(element) or Box(0, 0, 0, 0))
        elif name in _GROUPS:
            outer, inner = placed(element), box_of(element, "chOff", "chExt")
            for shape in shapes_in(element):
                yield Shape(shape.element, _moved(shape.box, inner, outer) if inner and outer else shape.box, element)
        else:
            yield from shapes_in(element, placed)


def _moved(box: Box, inner: Box, outer: Box) -> Box:
    across, down = outer.width / (inner.width or 1), outer.height / (inner.height or 1)
    left, top = outer.left + (box.left - inner.left) * across, outer.top + (box.top - inner.top) * down
    return Box(left, top, left + box.width * across, top + box.height * down)


def in_reading_order(shapes: Sequence[Shape]) -> list[Shape]:
    """Row by row from the top, but down each column where the columns have headings."""
    ordered: list[Shape] = []
    waiting = [list(shapes)]
    while waiting:
        part = waiting.pop()
        parts = [] if len(part) < 2 else _rows(part)
        parts = _cut(part, across=True) if len(parts) == 1 else parts
        if len(parts) == 1 and len(part) <= _MOST_OVERLAPPING:
            # They overlap. Without the first, which is often a frame around the others, they may come apart.
            first = min(part, key=lambda shape: (shape.box.top, shape.box.left))
            parts = [[first], [shape for shape in part if shape is not first]]
        if len(parts) > 1:
            waiting += reversed(parts)
        else:
            ordered += sorted(part, key=lambda shape: (shape.box.top, shape.box.left))
    return ordered


def _rows(shapes: list[Shape]) -> list[list[Shape]]:
    rows: list[list[Shape]] = []
    columns = 0
    for row in _cut(shapes, across=False):
        own = len(_cut(row, across=True))
        is_headings = own > 1 and _are_headings(row)
        goes_on = columns and not (is_headings and columns == own and not _are_headings(rows[-1]))
        if (
            goes_on
            and len(_cut(rows[-1] + row, across=True)) == columns
            and not (is_headings and _are_headings(rows[-1]))
        ):
            rows[-1] += row
        else:
            rows.append(row)
            columns = own if is_headings else 0
    return rows


def _are_headings(shapes: list[Shape]) -> bool:
    return all(
        len(shape.lines) == 1 and len(shape.lines[0]) <= _HEADING_CHARS and "。" not in shape.lines[0]
        for shape in shapes
    )


def _cut(shapes: list[Shape], *, across: bool) -> list[list[Shape]]:
    """Part them at each gap. A box is larger than its text, so boxes may overlap a little."""

    def span(shape: Shape) -> tuple[float, float]:
        start, end = (shape.box.left, shape.box.right) if across else (shape.box.top, shape.box.bottom)
        margin = min((end - start) / 5, 7 * POINT)
        return start + margin, end - margin

    parts: list[list[Shape]] = []
    reach = float("-inf")
    for shape in sorted(shapes, key=span):
        start, end = span(shape)
        if start > reach:
            parts.append([])
        parts[-1].append(shape)
        reach = max(reach, end)
    return parts
