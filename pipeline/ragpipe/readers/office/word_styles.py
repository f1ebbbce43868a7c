"""What Word's styles imply: heading levels, fonts, a table's look, and the number printed before a paragraph."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from ragpipe.readers.office.notation import TICKED, UNTICKED, in_font
from ragpipe.readers.office.package import Element, Package, attribute, child, is_on, tag
from ragpipe.readers.tables.grid import Look

_HEADING = re.compile(r"(?:heading|見出し) ?([1-9])")
_BODY_LEVEL = "9"
_LATIN = "abcdefghijklmnopqrstuvwxyz"
_SEQUENCES = {
    "aiueo": "ｱｲｳｴｵｶｷｸｹｺｻｼｽｾｿﾀﾁﾂﾃﾄﾅﾆﾇﾈﾉ",
    "aiueoFullWidth": "アイウエオカキクケコサシスセソタチツテトナニヌネノ",
    "iroha": "ｲﾛﾊﾆﾎﾍﾄﾁﾘﾇﾙｦﾜｶﾖﾀﾚｿﾂﾈﾅﾗﾑ",
    "irohaFullWidth": "イロハニホヘトチリヌルヲワカヨタレソツネナラム",
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "lowerLetter": _LATIN,
    "upperLetter": _LATIN.upper(),
    "lowerRoman": "ⅰⅱⅲⅳⅴⅵⅶⅷⅸⅹⅺⅻ",
    "upperRoman": "ⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩⅪⅫ",
}
_TWIPS = {"pt": 20, "pc": 240, "pi": 240, "in": 1440, "cm": 567, "mm": 56.7}
_SWITCHES = {"b": "bold", "strike": "struck", "dstrike": "struck", "vanish": "hidden"}


class Font(NamedTuple):
    size: float = 10
    bold: bool = False
    struck: bool = False
    hidden: bool = False
    height: str = ""
    """Set to "superscript" or "subscript" where it is one."""
    face: str = ""


class ParagraphStyle(NamedTuple):
    name: str
    level: int | None
    """0 for the title, 1 to 9 for a heading."""
    font: Font
    list_id: str = ""
    depth: int = 0
    indent: float = 0
    """In ems, or 0 if the text is not set from the left."""


def _with_font(font: Font, settings: Element) -> Font:
    if settings is None:
        return font
    switches: dict[str, Any] = {}
    for item in settings:
        name = tag(item)
        if name in _SWITCHES:
            # A single line and a double one are two settings, and either strikes the text out.
            switches[_SWITCHES[name]] = is_on(item) or switches.get(_SWITCHES[name], False)
        elif name == "sz" and attribute(item).isdecimal():
            switches["size"] = int(attribute(item)) / 2
        elif name == "vertAlign":
            switches["height"] = attribute(item)
        elif name == "rFonts" and (attribute(item, "ascii") or attribute(item, "asciiTheme")):
            switches["face"] = attribute(item, "ascii")
    return font._replace(**switches) if switches else font


def twips(length: str) -> float:
    """A length in twentieths of a point. The strict standard writes it with a unit: 212.35pt."""
    match = re.fullmatch(r"(-?\d*\.?\d+)(\D*)", length)
    return float(match[1]) * _TWIPS.get(match[2], 1) if match else 0


def _ems(indent: Element, *names: str) -> float:
    return sum(twips(attribute(indent, f"{name}Chars")) / 100 or twips(attribute(indent, name)) / 200 for name in names)


def _with_settings(style: ParagraphStyle, settings: Element) -> ParagraphStyle:
    for item in () if settings is None else settings:
        if tag(item) == "outlineLvl":
            style = style._replace(level=None if attribute(item) == _BODY_LEVEL else int(attribute(item) or 0) + 1)
        elif tag(item) == "numPr":
            list_id, depth = attribute(child(item, "numId")), attribute(child(item, "ilvl"))
            style = style._replace(list_id=list_id or style.list_id, depth=int(depth or style.depth))
        elif tag(item) == "ind":
            style = style._replace(indent=_ems(item, "left", "start") + _ems(item, "firstLine") - _ems(item, "hanging"))
        elif tag(item) == "jc" and attribute(item) in ("center", "right", "end"):
            style = style._replace(indent=0)
    return style


class Styles:
    """A document's styles and lists. Ask for each paragraph's `number` once, in order."""

    def __init__(self, package: Package, main: str) -> None:
        def defined(kind: str, name: str, key: str) -> dict[str, Element]:
            roots = map(package.xml, package.related(main, kind))
            return {attribute(item, key): item for root in roots for item in root.iterfind("{*}" + name)}

        self._styles = defined("styles", "style", "styleId")
        self._lists = defined("numbering", "num", "numId")
        self._schemes = defined("numbering", "abstractNum", "abstractNumId")
        self._counts: defaultdict[str, dict[int, int]] = defaultdict(dict)
        self._restarted: set[tuple[str, int]] = set()
        self._paragraph_styles: dict[str, ParagraphStyle] = {}
        default = (
            key
            for key, style in self._styles.items()
            if attribute(style, "default") in ("1", "true") and attribute(style, "type") == "paragraph"
        )
        self._default = next(default, "")
        self._font = Font()
        for root in map(package.xml, package.related(main, "styles")):
            self._font = _with_font(self._font, child(root, "docDefaults", "rPrDefault", "rPr"))

    def _lineage(self, key: str) -> list[Element]:
        """A style and those that it is based on, the most general first."""
        chain: dict[str, Element] = {}
        while key in self._styles and key not in chain:
            chain[key] = self._styles[key]
            key = attribute(child(chain[key], "basedOn"))
        return list(chain.values())[::-1]

    def of_paragraph(self, paragraph: Element) -> ParagraphStyle:
        own = paragraph[0] if len(paragraph) and tag(paragraph[0]) == "pPr" else None
        key = attribute(own[0]) if own is not None and len(own) and tag(own[0]) == "pStyle" else self._default
        if key not in self._paragraph_styles:
            name = attribute(child(self._styles.get(key), "name")).lower()
            heading = _HEADING.fullmatch(name)
            style = ParagraphStyle(name, int(heading[1]) if heading else None, self._font)
            for element in self._lineage(key):
                style = _with_settings(style, child(element, "pPr"))._replace(
                    font=_with_font(style.font, child(element, "rPr"))
                )
            self._paragraph_styles[key] = style
        style = _with_settings(self._paragraph_styles[key], own)
        return style._replace(level=0) if style.name == "title" else style

    def of_run(self, run: Element, font: Font) -> Font:
        if not len(run) or tag(run[0]) != "rPr":
            return font
        if len(run[0]) and tag(run[0][0]) == "rStyle":
            for element in self._lineage(attribute(run[0][0])):
                font = _with_font(font, child(element, "rPr"))
        return _with_font(font, run[0])

    def of_table(self, table: Element) -> tuple[Look, Look]:
        """What the table's style does to its first row, and to its first column."""
        settings = child(table, "tblPr", "tblLook")
        flags = int(attribute(settings) or "0", 16)
        looks = dict.fromkeys(("firstRow", "firstCol"), Look())
        for style in self._lineage(attribute(child(table, "tblPr", "tblStyle"))):
            for part in style.iterfind("{*}tblStylePr"):
                looks[attribute(part, "type")] = Look(
                    self.fill(child(part, "tcPr", "shd")), is_on(child(part, "rPr", "b"))
                )

        def applied(name: str, flag: int) -> bool:
            return attribute(settings, name) in ("1", "true") or (not attribute(settings, name) and bool(flags & flag))

        row = looks["firstRow"] if applied("firstRow", 0x20) else Look()
        return row, looks["firstCol"] if applied("firstColumn", 0x80) else Look()

    @staticmethod
    def fill(shading: Element) -> str:
        colour, pattern = attribute(shading, "fill").upper(), attribute(shading)
        return ("" if colour in ("AUTO", "FFFFFF") else colour) + ("" if pattern in ("clear", "nil") else pattern)

    def number(self, paragraph: ParagraphStyle) -> str:
        """The 第3条 or (2) of a numbered paragraph, which the file stores only as a rule for counting."""
        list_id, depth = paragraph.list_id, paragraph.depth
        scheme = attribute(child(self._lists.get(list_id), "abstractNumId"))
        if scheme not in self._schemes:
            return ""
        overrides = self._lists[list_id].findall("{*}lvlOverride")
        own = (level for override in overrides for level in override.iterfind("{*}lvl"))
        levels = {int(attribute(level, "ilvl")): level for level in (*self._schemes[scheme].iterfind("{*}lvl"), *own)}

        def first(level: int) -> int:
            return int(attribute(child(levels.get(level), "start")) or 1)

        counts = {level: count for level, count in self._counts[scheme].items() if level <= depth}
        counts[depth] = counts.get(depth, first(depth) - 1) + 1
        for override in overrides:
            start = attribute(child(override, "startOverride"))
            if start and attribute(override, "ilvl") == str(depth) and (list_id, depth) not in self._restarted:
                self._restarted.add((list_id, depth))
                counts[depth] = int(start)
        self._counts[scheme] = counts

        def counter(match: re.Match[str]) -> str:
            level = int(match[1]) - 1
            count = counts.setdefault(level, first(level))
            kind = attribute(child(levels.get(level), "numFmt"))
            if kind == "none":
                return ""
            sequence = _SEQUENCES.get(kind, "")
            return sequence[count - 1] if 0 < count <= len(sequence) else str(count)

        if attribute(child(levels.get(depth), "numFmt")) == "bullet":
            # Only a box says more than a bullet does.
            sign = in_font(
                attribute(child(levels[depth], "lvlText")), attribute(child(levels[depth], "rPr", "rFonts"), "ascii")
            )
            return sign if sign in (TICKED, UNTICKED, "☒", "□") else ""
        return re.sub(r"%([1-9])", counter, attribute(child(levels.get(depth), "lvlText")))
