"""A statute in e-Gov's XML (法令標準XMLスキーマ), laid out as it is printed."""

import re
from typing import Any, TypeAlias

from lxml import etree

from ragpipe.readers.html_tables import placed
from ragpipe.readers.outline import Outline
from ragpipe.readers.tables.grid import Look, rows_of
from ragpipe.readers.tables.lines import Table
from ragpipe.records import CONTENTS

Element: TypeAlias = Any

# A number, which shares its line with the text that follows it.
_NUMBER = re.compile(r"ArticleTitle|ParagraphNum|(?:Item|Subitem\d+|Class)Title")
_LINE = re.compile(r".*(?:Title|Sentence|Caption|Label)|LawNum|EnactStatement|ArticleRange|RelatedArticleNum")
_QUOTED = ("NewProvision", "QuoteStruct")


def title(law: Element) -> str:
    return _text(law.find("LawBody/LawTitle"))


def add(law: Element, outline: Outline) -> None:
    etree.strip_elements(law, "Rt", with_tail=False)
    _Printer(outline).walk(law, quoted=False)


def _text(element: Element) -> str:
    if element is None:
        return ""
    if element.find("Column") is not None:
        return "\u3000".join(map(_text, element))
    return "".join(text.strip(" \t\n") for text in element.itertext())


class _Printer:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._number = ""

    def walk(self, element: Element, quoted: bool) -> None:
        name = element.tag
        if _NUMBER.fullmatch(name):
            indent = "" if name in ("ArticleTitle", "ParagraphNum") else "\u3000"
            self._number += f"{indent}{_text(element)}\u3000" if _text(element) else ""
        elif name == "Table":
            rows = (((cell, _text(cell), Look(declared="Header" in row.tag)) for cell in row) for row in element)
            for _, text in Table(rows_of(placed(rows))).lines:
                self._print(text, quoted=True)
        elif name == "SupplProvisionLabel":
            amendment = element.getparent().get("AmendLawNum")
            self._print(_text(element) + (f"（{amendment}）" if amendment else ""), quoted)
        elif _LINE.fullmatch(name) or not len(element):
            self._print(_text(element), quoted)
        else:
            outer = self._outline.marks
            self._outline.marks = (CONTENTS,) if name == "TOC" else outer
            for item in element:
                self.walk(item, quoted or name in _QUOTED)
            self._outline.marks = outer

    def _print(self, text: str, quoted: bool) -> None:
        if text:
            self._outline.add(self._number + text, literal=quoted)
            self._number = ""
