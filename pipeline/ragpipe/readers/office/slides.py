"""PowerPoint."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from ragpipe.readers.embedded import Embedded
from ragpipe.readers.formats import Item
from ragpipe.readers.geometry import Box
from ragpipe.readers.office.arrows import write_arrows
from ragpipe.readers.office.drawings import Figures
from ragpipe.readers.office.notation import linked
from ragpipe.readers.office.package import Element, Package, attribute, child, remove_hidden_shapes, tag
from ragpipe.readers.office.runs import drawing_text
from ragpipe.readers.office.shapes import Shape, box_of, in_reading_order, shapes_in
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.readers.outline.blocks import Block
from ragpipe.readers.tables.grid import Cell, Look, typed_indent
from ragpipe.readers.tables.kinds import states_unit
from ragpipe.records import Hidden

_TITLES = ("title", "ctrTitle")
_FURNITURE = ("sldNum", "dt")
_YES, _NO = ("1", "true"), ("0", "false")
# "No Style, No Grid" and "No Style, Table Grid" do nothing to the first row.
_UNSTYLED = ("{2D5ABB26-0587-4C30-8999-92F81FD0307C}", "{5940675A-B579-460E-94D1-54222C63F5DA}", None)
_DEFAULT_SIZE = 1800
_DEFAULT_HEIGHT = 6_858_000
_TITLE_CHARS = 100
_TITLE_DEPTH = 0.16
_EM = 152_400


def read(path: Path, options: ReadOptions) -> Iterator[Item]:
    outline, embedded = Outline(), Embedded(options)
    with Package.checked(path) as package:
        main, presentation = package.main("presentation", "PowerPoint")
        height = float(attribute(child(presentation, "sldSz"), "cy") or _DEFAULT_HEIGHT)
        deck = _Deck(package, options, outline, Figures(package, embedded))
        hidden: Counter[str] = Counter()
        slides = []
        for number, entry in enumerate(presentation.iterfind("{*}sldIdLst/{*}sldId"), 1):
            _, part = package.links(main)[attribute(entry, "id")]
            root = package.xml(part)
            if not options.include_hidden:
                if root.get("show") in _NO:
                    hidden["slides"] += 1
                    continue
                hidden["passages"] += remove_hidden_shapes(root)
            slides.append((number, part, deck.shapes(part, root)))
        uses = Counter(text for _, _, shapes in slides for text in {" ".join(shape.lines) for shape in shapes})
        running = {text for text, count in uses.items() if count > max(3, len(slides) / 2)}
        for number, part, shapes in slides:
            outline.location = f"slide {number}"
            deck.add(part, shapes, _take_title(shapes, height, running))
        yield from outline.finish(stored_title=package.title(), name=path.stem)
        yield from embedded.items()
        yield from (Hidden(kind, count) for kind, count in hidden.items() if count)


class _Deck:
    def __init__(self, package: Package, options: ReadOptions, outline: Outline, figures: Figures) -> None:
        self._package, self._options, self._outline, self._figures = package, options, outline, figures
        self._templates: dict[str, dict[str, Box]] = {}
        self._footers: set[str] = set()

    def shapes(self, part: str, root: Element) -> list[Shape]:
        """With their text."""
        places, addresses = self._places(part), self._package.addresses(part)
        found = shapes_in(root, lambda shape: box_of(shape) or _inherited(shape, places))
        shapes = [shape for shape in found if _role(shape.element) not in _FURNITURE]
        for shape in (shape for shape in shapes if tag(shape.element) == "sp"):
            shape.lines = list(filter(None, drawing_text(shape.element, addresses)))
            link = attribute(child(shape.element, "nvSpPr", "cNvPr", "hlinkClick"), "id")
            shape.lines[-1:] = [linked(text, addresses.get(link, "")) for text in shape.lines[-1:]]
        return shapes

    def _places(self, part: str) -> dict[str, Box]:
        """Where the layout and the master behind `part` put each placeholder, by its number and by its role."""
        for template in self._package.related(part, "slideMaster" if part in self._templates else "slideLayout")[:1]:
            if template not in self._templates:
                self._templates[template] = {}
                places = dict(self._places(template))
                for shape in self._package.xml(template).iter("{*}sp"):
                    if (box := box_of(shape) or _inherited(shape, places)) and (keys := _keys(shape)):
                        places |= dict.fromkeys(keys, box)
                self._templates[template] = places
            return self._templates[template]
        return {}

    def add(self, part: str, shapes: list[Shape], title: str) -> None:
        outline = self._outline
        # The last slide's title ends here, even if this one's turns out to be that of a table of contents.
        outline.heading(1, "")
        outline.heading(1, title)
        write_arrows(shapes)
        figures = {shape: list(self._figures.within(part, shape.element, outline.location)) for shape in shapes}
        tables = {shape: list(shape.element.iter("{*}tbl")) for shape in shapes}
        for shape in in_reading_order([shape for shape in shapes if shape.lines or figures[shape] or tables[shape]]):
            lines = shape.lines
            if _role(shape.element) == "ftr":
                # A footer stands on every slide, and is read once.
                lines = [text for text in lines if text not in self._footers]
                self._footers.update(lines)
            outline.extend([*(Block(text, literal=True) for text in lines), *figures[shape]])
            for table in tables[shape]:
                outline.table(_cells(table, self._package.addresses(part))).refuse_access_column(
                    self._options.acl_field
                )
        for notes in self._package.related(part, "notesSlide"):
            for shape in self.shapes(notes, self._package.xml(notes)):
                if _role(shape.element) != "ftr":
                    outline.extend(Block(text, literal=True) for text in shape.lines)


def _role(shape: Element) -> str:
    return attribute(child(shape, "nvSpPr", "nvPr", "ph"), "type")


def _keys(shape: Element) -> list[str]:
    holder = shape.find("*/{*}nvPr/{*}ph")
    return [] if holder is None else [holder.get("idx", "0"), holder.get("type", "body")]


def _inherited(shape: Element, places: Mapping[str, Box]) -> Box | None:
    return next((places[key] for key in _keys(shape) if key in places), None)


def _size(shape: Shape) -> int:
    default = attribute(child(shape.element, "txBody", "lstStyle", "lvl1pPr", "defRPr"), "sz") or _DEFAULT_SIZE
    runs = shape.element.iter("{*}r")
    return max((int(attribute(child(run, "rPr"), "sz") or default) for run in runs), default=0)


def _take_title(shapes: list[Shape], height: float, running: set[str]) -> str:
    """Take the title out of its shape. Without a placeholder it is the largest short text at the top, or one that is
    larger than all else, or the short line that the top text starts with."""
    texts = [shape for shape in shapes if shape.lines and _role(shape.element) != "ftr"]
    titles = [shape for shape in texts if _role(shape.element) in _TITLES]
    if not titles:
        texts = [shape for shape in texts if " ".join(shape.lines) not in running]
        top = [shape for shape in texts if shape.box.top < _TITLE_DEPTH * height]
        names = [shape for shape in texts if len(shape.lines) <= 3 and _is_name(" ".join(shape.lines))]
        largest = max(names, key=_size, default=None)
        highest = max((shape for shape in names if shape in top), key=lambda s: (_size(s), s.box.width), default=None)
        first = min(top, key=lambda shape: shape.box.top, default=None)
        # A box that a connector is glued to is a step of a chart.
        steps = {end.get("id") for shape in shapes for end in shape.element.iter("{*}stCxn", "{*}endCxn")}
        if (likeliest := highest or first or largest) and likeliest.id in steps:
            return ""
        if highest and (highest.box.height < height / 4 or len(highest.lines) == 1):
            titles = [highest]
        elif first and _is_name(first.lines[0]) and len(first.lines[0]) <= _TITLE_CHARS / 2:
            return first.lines.pop(0)
        elif largest and all(_size(shape) < _size(largest) for shape in texts if shape is not largest):
            titles = [largest]
    title = " ".join(text for shape in titles for text in shape.lines)
    for shape in titles:
        shape.lines = []
    return title


def _is_name(text: str) -> bool:
    return len(text) <= _TITLE_CHARS and sum(map(str.isalpha, text)) > 1 and "。" not in text and not states_unit(text)


def _cells(table: Element, addresses: Mapping[str, str]) -> Iterator[Cell]:
    settings = child(table, "tblPr")
    styled = table.findtext("{*}tblPr/{*}tableStyleId") not in _UNSTYLED
    first_row, first_column = (styled and attribute(settings, name) in _YES for name in ("firstRow", "firstCol"))
    for top, row in enumerate(table.iterfind("{*}tr")):
        for left, cell in enumerate(row.iterfind("{*}tc")):
            if cell.get("vMerge") in _YES or cell.get("hMerge") in _YES:
                continue
            colours = [item.get("val", "") for item in cell.iterfind("{*}tcPr/{*}solidFill//*")]
            runs = [attribute(child(run, "rPr"), "b") in _YES for run in cell.iter("{*}r")]
            bold = (first_row and top == 0) or (first_column and left == 0) or (bool(runs) and all(runs))
            look = Look("" if colours in (["bg1"], ["FFFFFF"]) else " ".join(colours), bold)
            rows, columns = (min(int(cell.get(name, 1)), 1000) for name in ("rowSpan", "gridSpan"))
            text = " ".join(drawing_text(cell, addresses)).strip()
            yield Cell(text, top, left, top + rows, left + columns, look, indent=_indent(cell))


def _indent(cell: Element) -> float:
    settings = child(cell, "txBody", "p", "pPr")
    if attribute(settings, "algn") in ("ctr", "r"):
        return 0
    margins = (
        attribute(child(cell, "tcPr"), "marL") or "91440",
        attribute(settings, "marL"),
        attribute(settings, "indent"),
    )
    inset = sum(int(margin) for margin in margins if margin.removeprefix("-").isdecimal())
    return inset / _EM + float(attribute(settings, "lvl") or 0) + typed_indent(cell.findtext(".//{*}t") or "")
