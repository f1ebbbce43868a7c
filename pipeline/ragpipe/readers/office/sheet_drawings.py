"""What is drawn over an xlsx sheet's cells: text boxes, arrows, charts, pictures, check boxes and circles."""

import re
from collections.abc import Collection, Iterator

from lxml import etree

from ragpipe.readers.geometry import Box
from ragpipe.readers.office import notation
from ragpipe.readers.office.arrows import write_arrows
from ragpipe.readers.office.charts import chart_rows, chart_titles
from ragpipe.readers.office.layout import Layout
from ragpipe.readers.office.package import Element, Package, attribute, child, remove_hidden_shapes, tag
from ragpipe.readers.office.runs import drawing_text
from ragpipe.readers.office.shapes import POINT, box_of, in_reading_order, shapes_in

_USUAL_WIDTH, _USUAL_HEIGHT = 54 * POINT, 18 * POINT
# Excel writes unclosed tags into this kind of part.
_LENIENT = etree.XMLParser(recover=True, resolve_entities=False)


def read_drawings(
    package: Package, sheet: str, layout: Layout, read_sheets: Collection[str], with_hidden: bool
) -> None:
    """A chart's figures are left out if they are cells of `read_sheets`, which may restrict who sees them."""
    for part in package.related(sheet, "drawing"):
        root = package.xml(part)
        if not with_hidden:
            layout.hidden_shapes += remove_hidden_shapes(root)
        shapes = list(shapes_in(root, _placed))
        for shape in shapes:
            shape.lines = list(filter(None, drawing_text(shape.element, package.addresses(part))))
        layout.circled.update(filter(None, (_circled_cell(shape.element) for shape in shapes if not shape.lines)))
        write_arrows(shapes)
        layout.text_boxes += (
            text for shape in in_reading_order([s for s in shapes if s.lines]) for text in shape.lines
        )
        for figure in root.iter("{*}chart"):
            if link := package.links(part).get(attribute(figure, "id")):
                chart = package.xml(link[1])
                sources = {(ref.text or "").rpartition("!")[0].strip("(')") for ref in chart.iter("{*}f")}
                in_cells = sources and sources.issubset(read_sheets)
                layout.chart_lines += [*chart_titles(chart), *(() if in_cells else chart_rows(chart))]
        layout.figures += ((part, figure) for figure in root.iter("{*}blip", "{*}relIds"))
    for part in package.related(sheet, "vmlDrawing"):
        root = etree.fromstring(package.read(package.member(part)) or b"<xml/>", _LENIENT)
        for address, text in _boxes(root) if root is not None else ():
            layout.boxes[address] = f"{layout.boxes.get(address, '')} {text}".strip()


def _corner(anchor: Element, name: str) -> tuple[float, float] | None:
    """In columns and rows, taking each to be of the usual size."""
    if (corner := child(anchor, name)) is None:
        return None
    column, across, row, down = (float(corner.findtext("{*}" + key) or 0) for key in ("col", "colOff", "row", "rowOff"))
    return column + min(across / _USUAL_WIDTH, 0.99), row + min(down / _USUAL_HEIGHT, 0.99)


def _placed(shape: Element) -> Box | None:
    """Some programs give only the cells that a shape is tied to."""
    box, start = box_of(shape), _corner(shape.getparent(), "from")
    if (box and any(box)) or not start:
        return box
    end = _corner(shape.getparent(), "to") or (start[0] + 1, start[1] + 1)
    return Box(start[0] * _USUAL_WIDTH, start[1] * _USUAL_HEIGHT, end[0] * _USUAL_WIDTH, end[1] * _USUAL_HEIGHT)


def _circled_cell(shape: Element) -> tuple[int, int] | None:
    """The cell in the middle of a small, empty ring."""
    start, end = (_corner(shape.getparent(), name) for name in ("from", "to"))
    is_ring = (
        attribute(child(shape, "spPr", "prstGeom"), "prst") == "ellipse" and child(shape, "spPr", "noFill") is not None
    )
    if not (is_ring and start and end) or end[1] - start[1] > 2 or end[0] - start[0] > 2:
        return None
    return int((start[1] + end[1]) / 2), int((start[0] + end[0]) / 2)


def _boxes(root: Element) -> Iterator[tuple[tuple[int, int], str]]:
    """Check boxes and option buttons with their words, from the left, each after the cell that it stands in."""
    found = []
    for control in root.iter("{*}ClientData"):
        anchor = [int(number) for number in re.findall(r"\d+", control.findtext("{*}Anchor") or "")]
        shape = control.getparent()
        if (
            control.get("ObjectType") in ("Checkbox", "Radio")
            and len(anchor) == 8
            and "hidden" not in shape.get("style", "")
        ):
            words = " ".join(
                "".join(text for item in shape if tag(item) == "textbox" for text in item.itertext()).split()
            )
            is_ticked = (control.findtext("{*}Checked") or "").strip() == "1"
            # Its offsets are in pixels, of which a row usually has 20 to 25.
            row = int((anchor[2] + min(anchor[3] / 22, 0.99) + anchor[6] + min(anchor[7] / 22, 0.99)) / 2)
            found.append(((row, anchor[0]), anchor[1], (notation.TICKED if is_ticked else notation.UNTICKED) + words))
    yield from ((address, text) for address, _, text in sorted(set(found)))
