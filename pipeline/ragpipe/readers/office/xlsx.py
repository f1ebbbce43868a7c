"""The layout of an xlsx workbook's sheets."""

import re
from collections.abc import Collection, Iterator
from functools import cache, lru_cache

from lxml import etree

from ragpipe.readers.office import notation, sparse
from ragpipe.readers.office.layout import UNSTYLED, Filter, Layout, Style
from ragpipe.readers.office.number_formats import BUILT_IN
from ragpipe.readers.office.package import Element, Package, attribute, child, is_on, tag
from ragpipe.readers.office.sheet_drawings import read_drawings
from ragpipe.readers.tables import boxes
from ragpipe.readers.tables.grid import Look

_SIDES = {"left": boxes.LEFT, "start": boxes.LEFT, "right": boxes.RIGHT, "end": boxes.RIGHT}
_SIDES |= {"top": boxes.TOP, "bottom": boxes.BOTTOM}
_WHITE = {("theme", "0"), ("indexed", "9"), ("indexed", "65"), ("rgb", "FFFFFFFF"), ("rgb", "00FFFFFF")}
_LAST_COLUMN = 16_384
_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
_DENSE_CELLS = 2_000_000
_LINK_FORMULA = re.compile(r'HYPERLINK\("([^"]+)"[,)]', re.I)

# A cell's runs of text, each with whether it is struck out. None leaves that to the cell's own font.
_Runs = list[tuple[str, bool | None]]


class Layouts:
    """Reads one sheet's layout at a time."""

    def __init__(self, package: Package, read_sheets: Collection[str], with_hidden: bool) -> None:
        self._package, self._read_sheets, self._with_hidden = package, read_sheets, with_hidden
        main, workbook = package.main("workbook", "Excel")
        links = package.links(main)
        self._parts = {
            sheet.get("name"): link[1]
            for sheet in workbook.iterfind("{*}sheets/{*}sheet")
            if (link := links.get(attribute(sheet, "id")))
        }
        self._styles = {
            str(index): style
            for part in package.related(main, "styles")
            for index, style in enumerate(_styles(package.xml(part)))
            if style != UNSTYLED
        }
        struck = any(style.struck for style in self._styles.values())
        self._rich = {
            str(index): runs
            for part in package.related(main, "sharedStrings")
            if struck or re.search(rb"strike|vertAlign|Symbol|Wingdings", package.read(package.member(part)))
            for index, item in enumerate(package.xml(part))
            if (runs := _runs(item))
        }

    def of(self, name: str) -> Layout:
        layout = Layout()
        if not (part := self._parts.get(name)):
            return layout
        number = -1
        filled: list[tuple[int, int]] = []
        wanted = ["{*}row", "{*}col", "{*}autoFilter", "{*}pane", "{*}hyperlink", "{*}mergeCell", "{*}oleObject"]
        wanted.append("{*}sheetView")
        with self._package.open(self._package.member(part)) as file:
            for _, element in etree.iterparse(file, tag=wanted, resolve_entities=False):
                kind = tag(element)
                if kind == "row":
                    number = int(element.get("r", number + 2)) - 1
                    if _is_hidden(element, "ht"):
                        layout.hidden_rows.add(number)
                    self._read_row(element, number, layout, filled)
                    element.clear()
                elif kind == "col" and _is_hidden(element, "width"):
                    layout.hidden_columns.update(
                        range(int(element.get("min")) - 1, min(int(element.get("max")), _LAST_COLUMN))
                    )
                elif kind == "autoFilter" and tag(element.getparent()) == "worksheet":
                    layout.header_rows.add(_address(element.get("ref", ""))[0])
                    layout.filters += _filter(element)
                elif kind == "hyperlink":
                    address = self._package.addresses(part).get(attribute(element, "id"), "")
                    layout.links[_address(element.get("ref", ""))] = address
                elif kind == "mergeCell":
                    layout.merged.append(_corners(element.get("ref", "")))
                elif kind == "oleObject":
                    layout.figures.append((part, element))
                elif kind == "sheetView":
                    layout.shows_zeros = element.get("showZeros") not in ("0", "false")
                elif kind == "pane" and element.get("state", "").startswith("frozen"):
                    layout.header_rows.add(int(float(element.get("ySplit", 0))) - 1)
        self._read_parts(part, layout)
        rows, columns = (max(at) - min(at) + 1 for at in zip(*filled or [(0, 0)], strict=True))
        if rows * columns > max(_DENSE_CELLS, 8 * len(filled)):
            layout.values = sparse.values_of(self._package, part, name, filled)
        return layout

    def _read_row(self, row: Element, number: int, layout: Layout, filled: list[tuple[int, int]]) -> None:
        styles, style_of = {}, self._styles.get
        column = -1
        for cell in row:
            column = _column(address.rstrip("0123456789")) if (address := cell.get("r")) else column + 1
            if style := style_of(cell.get("s", "0")):
                styles[column] = style
            if not len(cell):
                continue
            filled.append((number, column))
            first, kind = cell[0], cell.get("t", "n")
            if kind == "str" and (link := _LINK_FORMULA.match(first.text or "")):
                layout.links[number, column] = link[1]
            runs = self._rich.get(first.text) if kind == "s" else _runs(first) if kind == "inlineStr" else None
            if runs:
                inherited = bool(style and style.struck)
                kept = [text for text, struck in runs if not (inherited if struck is None else struck)]
                layout.texts[number, column] = "".join(kept)
            elif (
                kind != "s" and first.tag[-2:] == "}f" and not cell.findtext("{*}v") and (kind == "n" or len(cell) == 1)
            ):
                # Scripts save formulas without their results. Left blank, a computed acl would mean "public".
                layout.texts[number, column] = f"={first.text or ''}"
        if styles:
            layout.styles[number] = styles

    def _read_parts(self, sheet: str, layout: Layout) -> None:
        package = self._package
        for table in map(package.xml, package.related(sheet, "table")):
            if table.get("headerRowCount") != "0":
                layout.header_rows.add(_address(table.get("ref", ""))[0])
            layout.filters += _filter(child(table, "autoFilter"))
        read_drawings(package, sheet, layout, self._read_sheets, self._with_hidden)
        for comments in map(package.xml, package.related(sheet, "comments")):
            for comment in comments.iter("{*}comment"):
                runs = comment.findall("{*}text/{*}t") + comment.findall("{*}text/{*}r/{*}t")
                text = "".join(run.text or "" for run in runs).strip()
                layout.comments[_address(comment.get("ref", ""))] = f"{comment.get('ref')}: {text}"


def _is_hidden(element: Element, extent: str) -> bool:
    return element.get("hidden") in ("1", "true") or float(element.get(extent, 1)) == 0


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:3]))) - 1


@lru_cache(maxsize=16_384)
def _address(reference: str) -> tuple[int, int]:
    match = re.match(r"\$?([A-Z]{1,3})\$?(\d+)", reference)
    return (int(match[2]) - 1, _column(match[1])) if match else (-1, -1)


def _corners(reference: str) -> tuple[tuple[int, int], tuple[int, int]]:
    return _address(reference), _address(reference.rpartition(":")[2])


def _filter(element: Element) -> list[Filter]:
    (top, left), (bottom, _) = _corners(attribute(element, "ref"))
    allowed: dict[int, set[str] | None] = {}
    for column in () if element is None else filter(len, element.iterfind("{*}filterColumn")):
        listed = child(column, "filters")
        is_list = listed is not None and all(tag(item) == "filter" for item in listed)
        blank = {""} if attribute(listed, "blank") in ("1", "true") else set()
        allowed[left + int(column.get("colId", 0))] = {*map(attribute, listed), *blank} if is_list else None
    return [Filter(range(top + 1, bottom + 1), allowed)] if allowed else []


def _runs(item: Element) -> _Runs:
    if not len(item) or not item[0].tag.endswith("}r"):
        return []
    runs: _Runs = []
    for run in item.iterfind("{*}r"):
        font = child(run, "rPr")
        text = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), run.findtext("{*}t") or "")
        text, height = notation.in_font(text, attribute(child(font, "rFont"))), attribute(child(font, "vertAlign"))
        if height in ("superscript", "subscript"):
            text = (
                notation.raised(text)
                if height == "superscript"
                else notation.lowered(text, runs[-1][0] if runs else "")
            )
        runs.append((text, None if font is None else is_on(child(font, "strike"))))
    return runs


def _styles(root: Element) -> Iterator[Style]:
    def listed(name: str) -> dict[str, Element]:
        return {str(index): item for index, item in enumerate(root.iterfind(f"{{*}}{name}s/{{*}}{name}"))}

    fonts = {key: _font(font) for key, font in listed("font").items()}
    fills = {key: _colour(fill) for key, fill in listed("fill").items()}
    borders = {
        key: sum({_SIDES.get(tag(side), 0) for side in border if side.get("style", "none") != "none"})
        for key, border in listed("border").items()
    }
    codes = BUILT_IN | {int(item.get("numFmtId")): item.get("formatCode", "") for item in listed("numFmt").values()}
    for style in root.iterfind("{*}cellXfs/{*}xf"):
        bold, struck, face = fonts.get(style.get("fontId"), (False, False, ""))
        code = codes.get(int(style.get("numFmtId", 0)), "")
        # Of a style's parts only the first, its alignment, has these.
        alignment = style[0] if len(style) else {}
        across = alignment.get("horizontal", "")
        yield Style(
            Look(fills.get(style.get("fillId"), ""), bold),
            borders.get(style.get("borderId"), 0),
            struck,
            "" if code == "General" else code,
            float(alignment.get("indent") or 0) if across in ("left", "") else 0,
            face,
            across in ("center", "right"),
            across == "centerContinuous",
        )


def _font(font: Element) -> tuple[bool, bool, str]:
    """Whether it is bold, whether it is struck out, and its name if it is one of symbols."""
    settings = {tag(item): item for item in font}
    face = attribute(settings.get("name"))
    return is_on(settings.get("b")), is_on(settings.get("strike")), face if notation.is_symbolic(face) else ""


def _colour(fill: Element) -> str:
    colour = child(fill, "patternFill", "fgColor")
    if colour is None or child(fill, "patternFill").get("patternType", "none") == "none":
        return "" if child(fill, "gradientFill") is None else "gradient"
    return "" if _WHITE & set(colour.items()) and not float(colour.get("tint", 0)) else str(sorted(colour.items()))
