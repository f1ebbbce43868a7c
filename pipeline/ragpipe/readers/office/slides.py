"""PowerPoint."""

from collections.abc import Iterator
from pathlib import Path

from ragpipe.errors import ReadError
from ragpipe.readers.formats import ONLY_PICTURES
from ragpipe.readers.grid import table_lines
from ragpipe.readers.office.package import Element, Package, attribute, child, drawing_text, tag
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.records import Document

_TITLES = ("title", "ctrTitle")
_FURNITURE = ("sldNum", "dt")


def read(path: Path, options: ReadOptions) -> Iterator[Document]:
    outline = Outline()
    with Package.checked(path) as package:
        main, presentation = package.main("presentation", "PowerPoint")
        pictured = False
        for number, entry in enumerate(presentation.iterfind("{*}sldIdLst/{*}sldId"), 1):
            _, part = package.links(main)[attribute(entry, "id")]
            slide = package.xml(part)
            titles = (shape for shape in slide.iter("{*}sp") if _role(shape) in _TITLES)
            outline.location = f"slide {number}"
            outline.heading(1, " ".join(text for shape in titles for text in drawing_text(shape)))
            for source in (part, *package.related(part, "notesSlide")):
                for line in _lines(package, source, slide if source == part else package.xml(source)):
                    outline.add(line)
            pictured = pictured or bool(package.related(part, "image"))
        if pictured and outline.empty:
            raise ReadError(ONLY_PICTURES)
        # A deck's stored title is often that of the deck it was copied from.
        yield from outline.finish(stored_title=package.title(), name=path.stem)


def _role(shape: Element) -> str:
    return attribute(child(shape, "nvSpPr", "nvPr", "ph"), "type")


def _lines(package: Package, part: str, root: Element) -> Iterator[str]:
    for element in root.iter("{*}sp", "{*}tbl", "{*}relIds", "{*}chart"):
        if tag(element) == "tbl":
            yield from table_lines(_cells(element))
        elif tag(element) != "sp":
            yield from package.figure_text(part, element)
        elif _role(element) not in _TITLES + _FURNITURE:
            yield from drawing_text(element)


def _cells(table: Element) -> list[list[str]]:
    rows: list[list[str]] = []
    for row in table.iterfind("{*}tr"):
        cells: list[str] = []
        for column, cell in enumerate(row.iterfind("{*}tc")):
            if cell.get("vMerge") in ("1", "true") and rows and column < len(rows[-1]):
                cells.append(rows[-1][column])
            elif cell.get("hMerge") in ("1", "true") and cells:
                cells.append(cells[-1])
            else:
                cells.append(" ".join(drawing_text(cell)))
        rows.append(cells)
    return rows
