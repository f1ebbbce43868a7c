"""Word, as it reads with its tracked changes accepted."""

import re
from collections.abc import Iterator
from pathlib import Path

from ragpipe.errors import ReadError
from ragpipe.readers.formats import ONLY_PICTURES
from ragpipe.readers.grid import table_lines
from ragpipe.readers.office.package import Element, Package, attribute, child, tag
from ragpipe.readers.office.word_styles import Styles
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.readers.wrapping import unbroken
from ragpipe.records import Document

_UNREAD = {"del", "moveFrom", "rt", "pPr", "rPr", "sdtPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_CONTENTS_STYLE = re.compile(r"toc \d")
_MAX_COLUMNS = 63

# A paragraph's heading level, if it has one, and its text.
_Block = tuple[int | None, str]


def read(path: Path, options: ReadOptions) -> Iterator[Document]:
    outline = Outline()
    with Package.checked(path) as package:
        main, root = package.main("document", "Word")
        body = _Body(package, main)
        title = ""
        for level, text in body.blocks(root):
            if level is None:
                outline.add(text, literal=" | " in text)
            elif text:
                outline.heading(level, text)
                title = title or (" ".join(text.split()) if level == 0 else "")
        if outline.empty and package.related(main, "image"):
            raise ReadError(ONLY_PICTURES)
        outline.heading(0, "")
        for kind in ("header", "footer", "comments"):
            outline.location = kind
            texts = (text for part in package.related(main, kind) for _, text in body.blocks(package.xml(part)))
            for text in dict.fromkeys(texts):
                # A page number alone is furniture.
                if kind == "comments" or any(map(str.isalpha, text)):
                    outline.add(text)
        yield from outline.finish(title, stored_title=package.title(), name=path.stem)


def _children(element: Element, *names: str) -> Iterator[Element]:
    """The nearest descendants with these names, through content controls and other wrappers."""
    for item in element:
        if tag(item) in names:
            yield item
        elif tag(item) not in _UNREAD:
            yield from _children(item, *names)


class _Body:
    def __init__(self, package: Package, main: str) -> None:
        self._package, self._main = package, main
        self._styles = Styles(package, main)
        self._notes = {
            (f"{tag(note)}Reference", attribute(note, "id")): note
            for part in package.related(main, "footnotes", "endnotes")
            for note in package.xml(part)
        }

    def blocks(self, container: Element) -> Iterator[_Block]:
        for element in _children(container, "p", "tbl", "altChunk"):
            if tag(element) == "altChunk":
                raise ReadError("it holds an embedded file that Word has not merged yet; open it and save it again")
            if tag(element) == "tbl":
                yield from self._table(element)
            elif not _CONTENTS_STYLE.fullmatch(self._styles.name(element)):
                yield from self._paragraph(element)

    def _paragraph(self, paragraph: Element) -> Iterator[_Block]:
        """The paragraph, then the text boxes, figures and notes that hang on it."""
        parts: list[str] = []
        attached: list[_Block] = []
        wanted = ("t", *_CHARACTERS, "txbxContent", "relIds", "chart", "footnoteReference", "endnoteReference")
        for item in _children(paragraph, *wanted):
            name = tag(item)
            if name == "t" or name in _CHARACTERS:
                parts.append(_CHARACTERS.get(name) or item.text or "")
            elif name in ("relIds", "chart"):
                attached += ((None, text) for text in self._package.figure_text(self._main, item))
            else:
                content = item if name == "txbxContent" else self._notes.pop((name, attribute(item, "id")), ())
                attached += ((None, text) for _, text in self.blocks(content))
        text = unbroken("".join(parts)).strip()
        deleted = not text and any(tag(mark) in _UNREAD for mark in paragraph.iterfind("{*}pPr/{*}rPr/*"))
        number = "" if deleted else self._styles.number(paragraph)
        yield self._styles.level(paragraph), f"{number} {text}".strip()
        yield from attached

    def _table(self, table: Element) -> Iterator[_Block]:
        kept = [row for row in _children(table, "tr") if child(row, "trPr", "del") is None]
        if all(len(list(_children(row, "tc"))) == 1 for row in kept):
            # One column is a frame around ordinary paragraphs.
            for row in kept:
                yield from self.blocks(row)
            return
        rows: list[list[str]] = []
        for row in kept:
            cells = [""] * _count(child(row, "trPr", "gridBefore"), 0)
            for cell in _children(row, "tc"):
                text = " ".join(text for _, text in self.blocks(cell))
                merge = child(cell, "tcPr", "vMerge")
                if merge is not None and attribute(merge) != "restart" and rows and len(cells) < len(rows[-1]):
                    text = text.strip() or rows[-1][len(cells)]
                cells += [text] * _count(child(cell, "tcPr", "gridSpan"), 1)
            rows.append(cells)
        yield from ((None, line) for line in table_lines(rows))


def _count(setting: Element, least: int) -> int:
    return max(least, min(int(attribute(setting) or 0), _MAX_COLUMNS))
