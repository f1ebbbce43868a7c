"""PowerPoint."""

from collections.abc import Iterator
from pathlib import Path

from ragpipe.errors import ReadError
from ragpipe.readers.formats import ONLY_PICTURES, Item
from ragpipe.readers.office.package import Element, Package, attribute, child, drawing_text, tag
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.readers.tables.grid import Cell, Look, rows_of
from ragpipe.readers.tables.kinds import WORD, kind_of
from ragpipe.readers.tables.lines import Table
from ragpipe.records import Hidden

_TITLES = ("title", "ctrTitle")
_FURNITURE = ("sldNum", "dt", "ftr")
_YES, _NO = ("1", "true"), ("0", "false")
# "No Style, No Grid" and "No Style, Table Grid" do nothing to the first row.
_UNSTYLED = ("{2D5ABB26-0587-4C30-8999-92F81FD0307C}", "{5940675A-B579-460E-94D1-54222C63F5DA}", None)
_DEFAULT_SIZE = 1800


def read(path: Path, options: ReadOptions) -> Iterator[Item]:
    outline = Outline()
    with Package.checked(path) as package:
        main, presentation = package.main("presentation", "PowerPoint")
        pictured = False
        hidden_slides = hidden_shapes = 0
        footers: set[str] = set()
        for number, entry in enumerate(presentation.iterfind("{*}sldIdLst/{*}sldId"), 1):
            _, part = package.links(main)[attribute(entry, "id")]
            slide = package.xml(part)
            if not options.include_hidden:
                if slide.get("show") in _NO:
                    hidden_slides += 1
                    continue
                hidden_shapes += _remove_hidden_shapes(slide)
            titles = [shape for shape in slide.iter("{*}sp") if _role(shape) in _TITLES] or _largest_text(slide)
            outline.location = f"slide {number}"
            outline.heading(1, " ".join(text for shape in titles for text in drawing_text(shape)))
            for source in (part, *package.related(part, "notesSlide")):
                root = slide if source == part else package.xml(source)
                for line in _lines(package, source, root, titles, options):
                    outline.add(line, literal=True)
            # A footer stands on every slide, and is read once.
            for text in (
                text for shape in slide.iter("{*}sp") if _role(shape) == "ftr" for text in drawing_text(shape)
            ):
                outline.add("" if text in footers else text, literal=True)
                footers.add(text)
            pictured = pictured or bool(package.related(part, "image"))
        if pictured and outline.empty:
            raise ReadError(ONLY_PICTURES)
        yield from outline.finish(stored_title=package.title(), name=path.stem)
        yield from (Hidden(*pair) for pair in (("slides", hidden_slides), ("passages", hidden_shapes)) if pair[1])


def _role(shape: Element) -> str:
    return attribute(child(shape, "nvSpPr", "nvPr", "ph"), "type")


def _remove_hidden_shapes(slide: Element) -> int:
    """Returns how many of them had text."""
    shapes = [name.getparent().getparent() for name in slide.iter("{*}cNvPr") if name.get("hidden") in _YES]
    for shape in shapes:
        shape.getparent().remove(shape)
    return sum(any(drawing_text(shape)) for shape in shapes)


def _largest_text(slide: Element) -> list[Element]:
    """The title of a slide that has it in a text box: one short line, in larger type than all else."""
    sizes = {
        shape: max(int(attribute(child(run, "rPr"), "sz") or _DEFAULT_SIZE) for run in runs)
        for shape in slide.iter("{*}sp")
        if (runs := list(shape.iter("{*}r")))
    }
    first, *others = sorted(sizes, key=sizes.__getitem__, reverse=True) or [None]
    if not others or sizes[first] <= sizes[others[0]]:
        return []
    return [first] if kind_of(" ".join(drawing_text(first)).strip() or "-") == WORD else []


def _lines(package: Package, part: str, root: Element, titles: list[Element], options: ReadOptions) -> Iterator[str]:
    for element in root.iter("{*}sp", "{*}tbl", "{*}relIds", "{*}chart"):
        if tag(element) == "tbl":
            table = Table(rows_of(_cells(element)))
            table.refuse_access_column(options.acl_field)
            yield from (text for _, text in table.lines)
        elif tag(element) != "sp":
            yield from package.figure_text(part, element)
        elif element not in titles and _role(element) not in _FURNITURE:
            yield from drawing_text(element)


def _cells(table: Element) -> Iterator[Cell]:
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
            yield Cell(" ".join(drawing_text(cell)).strip(), top, left, top + rows, left + columns, look)
