"""Word, as it reads with its tracked changes accepted."""

import re
from collections.abc import Iterator
from pathlib import Path

from ragpipe.readers.embedded import Embedded
from ragpipe.readers.formats import Item
from ragpipe.readers.office import notation
from ragpipe.readers.office.arrows import write_arrows
from ragpipe.readers.office.drawings import FIGURES, Figures
from ragpipe.readers.office.equations import office_math
from ragpipe.readers.office.package import Element, Package, attribute, child, is_on, tag
from ragpipe.readers.office.shapes import in_reading_order, shapes_in
from ragpipe.readers.office.word_fields import Field, symbol
from ragpipe.readers.office.word_styles import Font, Styles
from ragpipe.readers.office.word_tables import UNREAD, cells_in, children
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.readers.outline.blocks import Block, rows_as_blocks
from ragpipe.readers.tables.grid import rows_of, typed_indent
from ragpipe.readers.tables.lines import Table
from ragpipe.readers.wrapping import unbroken
from ragpipe.records import Hidden

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnoteReference", "endnoteReference"}
_CANVASES = {"wpc", "wgp"}
_SHAPES = {"inline", "anchor", "shape", "rect", "roundrect", "oval", "group"}
_INVISIBLE = re.compile(r"visibility\s*:\s*hidden")
_CONTENTS_STYLE = re.compile(r"toc (?:\d|heading)")
_PAGE_NUMBER = re.compile(r"(?:page|of|ページ|頁|[\W\d_])*", re.I)


def read(path: Path, options: ReadOptions) -> Iterator[Item]:
    outline = Outline(guess_headings=True)
    with Package.checked(path) as package:
        main, root = package.main("document", "Word")
        embedded = Embedded(options)
        body = _Body(package, main, options, embedded)
        title, in_title = "", False
        for block in body.blocks(root):
            outline.extend([block])
            # A title may take two paragraphs.
            if block.text and block.level == 0 and (in_title or not title):
                title = " ".join([*title.split(), *block.text.split()])
                in_title = True
            elif block.text:
                in_title = False
        outline.heading(0, "")
        for kind in ("header", "footer", "comments"):
            outline.location = kind
            blocks = (block for part in package.related(main, kind) for block in body.blocks_of_part(part))
            for text in dict.fromkeys(block.text for block in blocks):
                if kind == "comments" or not _PAGE_NUMBER.fullmatch(text):
                    outline.add(text, literal=True)
        yield from outline.finish(title, stored_title=package.title(), name=path.stem)
        yield from embedded.items()
        if body.hidden:
            yield Hidden("passages", body.hidden)


def _is_switched_off(shape: Element) -> bool:
    """A drawing says so in its properties, and a shape of Word 2003 in its style."""
    is_hidden = attribute(child(shape, "docPr"), "hidden") in ("1", "true")
    return is_hidden or bool(_INVISIBLE.search(shape.get("style", "")))


class _Paragraph:
    """What is gathered from a paragraph's runs."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.fonts: set[Font] = set()
        self.attached: list[Block] = []
        self.hides = False
        self._fields: list[Field] = []
        self._raised: tuple[int, str] = (0, "")
        self._lowered_to = -1

    def write(self, text: str, font: Font) -> None:
        if text.strip():
            self.fonts.add(font)
        text = notation.in_font(text, font.face)
        if font.height == "superscript":
            # Word may cut one superscript into several runs.
            count, start = self._raised
            text = start + text if start and count == len(self.parts) and self.parts.pop() else text
            self._raised = (len(self.parts) + 1, text)
            text = notation.raised(text)
        elif font.height == "subscript":
            text = notation.lowered(text, "".join(self.parts[-1:]) * (self._lowered_to != len(self.parts)))
            self._lowered_to = len(self.parts) + 1
        self.parts.append(text)

    def follow_field(self, element: Element) -> None:
        """A field is a mark for its start, its code, its stored text and a mark for its end."""
        kind = attribute(element, "fldCharType")
        if kind == "begin":
            self._fields.append(Field(len(self.parts), child(element, "ffData")))
        elif self._fields and kind == "end":
            field = self._fields.pop()
            self.parts[field.start :] = [field.shown("".join(self.parts[field.start :]))]
        elif self._fields and not kind:
            self._fields[-1].code += element.text or ""


class _Body:
    def __init__(self, package: Package, main: str, options: ReadOptions, embedded: Embedded) -> None:
        self._package, self._options = package, options
        self.part = main
        """The part that is being read, which has its own links."""
        self._figures = Figures(package, embedded)
        self._styles = Styles(package, main)
        self._notes = {
            (f"{tag(note)}Reference", attribute(note, "id")): (part, note)
            for part in package.related(main, "footnotes", "endnotes")
            for note in package.xml(part)
        }
        self._floating: list[Block] | None = None
        """While a table is read, the text boxes that are anchored in its cells."""
        self.hidden = 0
        """The number of paragraphs whose hidden text was left out."""

    def blocks_of_part(self, part: str) -> Iterator[Block]:
        self.part = part
        yield from self.blocks(self._package.xml(part))

    def blocks(self, container: Element) -> Iterator[Block]:
        for element in children(container, "p", "tbl", "altChunk"):
            if tag(element) == "altChunk":
                yield from self._figures.read(self.part, element)
            else:
                yield from self._table(element) if tag(element) == "tbl" else self._paragraph(element)

    def _paragraph(self, element: Element) -> Iterator[Block]:
        """The paragraph, then the text boxes, figures and notes that hang on it."""
        style = self._styles.of_paragraph(element)
        if _CONTENTS_STYLE.fullmatch(style.name):
            return
        paragraph = _Paragraph()
        self._gather(element, style.font, style.font, paragraph)
        self.hidden += paragraph.hides
        text = unbroken("".join(paragraph.parts)).strip()
        deleted = not text and any(tag(mark) in (*UNREAD, "vanish") for mark in element.iterfind("{*}pPr/{*}rPr/*"))
        number = "" if deleted else self._styles.number(style)
        fonts = paragraph.fonts or {style.font}
        size, bold = max(font.size for font in fonts), all(font.bold for font in fonts)
        centred = attribute(child(element, "pPr", "jc")) == "center"
        indent = 0 if centred else style.indent + typed_indent("".join(paragraph.parts))
        text = f"{number} {text}".strip() if text else ""
        yield Block(text, style.level, size=size, bold=bold, centred=centred, indent=indent)
        yield from paragraph.attached

    def _gather(self, element: Element, base: Font, font: Font, paragraph: _Paragraph) -> None:
        parts = paragraph.parts
        for item in element:
            name = tag(item)
            if name == "t":
                paragraph.write(item.text or "", font)
            elif name == "r":
                own = self._styles.of_run(item, base)
                if own.hidden and not self._options.include_hidden:
                    paragraph.hides = paragraph.hides or child(item, "t") is not None
                elif not own.struck:
                    self._gather(item, base, own, paragraph)
            elif name in _CHARACTERS:
                parts.append(_CHARACTERS[name])
            elif name == "sym":
                parts.append(symbol(attribute(item, "font"), int(attribute(item, "char") or "0", 16)))
            elif name in ("oMath", "oMathPara"):
                parts.append(office_math(item))
            elif name in ("fldChar", "instrText"):
                paragraph.follow_field(item)
            elif name in ("hyperlink", "fldSimple"):
                start = len(parts)
                self._gather(item, base, font, paragraph)
                stored = Field(start, code=attribute(item, "instr")).shown("".join(parts[start:]))
                parts[start:] = [
                    notation.linked(stored, self._package.addresses(self.part).get(attribute(item, "id"), ""))
                ]
            elif name == "textpath":
                # WordArt.
                paragraph.attached += map(Block, attribute(item, "string").splitlines())
            elif name in FIGURES:
                paragraph.attached += self._figures.read(self.part, item)
            elif name in _CANVASES:
                self._hang(self._canvas(item, base), paragraph)
            elif name == "txbxContent":
                self._hang(self._attached(item), paragraph)
            elif name in _NOTES:
                paragraph.attached += self._attached(item)
            elif name in _SHAPES and _is_switched_off(item) and not self._options.include_hidden:
                paragraph.hides = paragraph.hides or item.find(".//{*}t") is not None
            elif name not in UNREAD:
                self._gather(item, base, font, paragraph)

    def _hang(self, blocks: Iterator[Block], paragraph: _Paragraph) -> None:
        """A box that floats over a table stands after it. In a cell it would become a part of a label or a value."""
        floating, self._floating = self._floating, None
        (paragraph.attached if floating is None else floating).extend(blocks)
        self._floating = floating

    def _attached(self, element: Element) -> Iterator[Block]:
        """A text box, or the note that a mark refers to."""
        outer, is_box = self.part, tag(element) == "txbxContent"
        self.part, content = (
            (outer, element) if is_box else self._notes.pop((tag(element), attribute(element, "id")), (outer, ()))
        )
        for block in self.blocks(content):
            block.level, block.literal, block.bold = None, block.literal or not is_box, False
            yield block
        self.part = outer

    def _canvas(self, element: Element, font: Font) -> Iterator[Block]:
        """Shapes that are drawn together, so that their places and arrows are known."""
        shapes = list(shapes_in(element))
        content = {shape: _Paragraph() for shape in shapes}
        for shape, inside in content.items():
            self._gather(shape.element, font, font, inside)
            shape.lines = [block.text for block in inside.attached if block.text]
        write_arrows(shapes)
        for shape in in_reading_order([shape for shape in shapes if shape.lines]):
            own = [block for block in content[shape].attached if block.text]
            is_unchanged = shape.lines == [block.text for block in own]
            yield from own if is_unchanged else (Block(text, literal=True) for text in shape.lines)

    def _table(self, element: Element) -> Iterator[Block]:
        rows = [row for row in children(element, "tr") if child(row, "trPr", "del") is None]
        if not self._options.include_hidden:
            count, rows = len(rows), [row for row in rows if not is_on(child(row, "trPr", "hidden"))]
            self.hidden += count - len(rows)
        if all(len(list(children(row, "tc"))) == 1 for row in rows):
            # One column is a frame around ordinary paragraphs.
            for row in rows:
                yield from self.blocks(row)
            return
        outer = self._floating
        floating = self._floating = [] if outer is None else outer
        table = Table(rows_of(cells_in(element, rows, self._styles, self.blocks)))
        self._floating = outer
        table.refuse_access_column(self._options.acl_field)
        yield from rows_as_blocks(table)
        yield from floating if outer is None else ()
