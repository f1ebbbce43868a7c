"""What an xlsx sheet shows besides its cell values: number formats, text boxes and comments."""

import re
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

from lxml import etree

from ragpipe.readers.office.package import Element, Package, attribute, drawing_text

_BUILT_IN = {"9": "0%", "10": "0.00%"}
# Formats that change what a number says: a code such as 00123, 012-0034 or No.007, and a percentage.
_CODE = re.compile(r'(?:"([^"]*)")?(00[0-]*)')
_PERCENT = re.compile(r"[#,]*0(?:\.(0{1,9}))?%")
_ADDRESS = re.compile(r"([A-Z]{1,3})\d+")


@dataclass(frozen=True, slots=True)
class Extras:
    displayed: dict[int, dict[int, str]] = field(default_factory=dict)
    """Text that replaces a cell's value, by row and column from 0."""
    notes: list[str] = field(default_factory=list)


def extras_by_sheet(path: Path) -> dict[str, Extras]:
    with Package.checked(path) as package:
        main, workbook = package.main("workbook", "Excel")
        formats = {}
        for styles in map(package.xml, package.related(main, "styles")):
            custom = styles.iterfind("{*}numFmts/{*}numFmt")
            codes = _BUILT_IN | {item.get("numFmtId"): item.get("formatCode", "") for item in custom}
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                code = re.sub(r"\[[^\]]*\]|_.|\\", "", codes.get(style.get("numFmtId"), "").split(";")[0])
                if _CODE.fullmatch(code) or _PERCENT.fullmatch(code):
                    formats[str(index)] = code
        links = package.links(main)
        parts = {item.get("name"): links.get(attribute(item, "id")) for item in workbook.iterfind("{*}sheets/{*}sheet")}
        return {
            name: Extras(_displayed(package, link[1], formats), _notes(package, link[1]))
            for name, link in parts.items()
            if link
        }


def _displayed(package: Package, part: str, formats: dict[str, str]) -> dict[int, dict[int, str]]:
    displayed: dict[int, dict[int, str]] = {}
    number = 0
    with package.open(package.member(part)) as file:
        for _, row in etree.iterparse(file, tag="{*}row", resolve_entities=False):
            number = int(row.get("r", number + 1))
            if formats or row.find("{*}c/{*}f") is not None:
                for position, cell in enumerate(row):
                    if text := _display(cell, formats):
                        displayed.setdefault(number - 1, {})[_column(cell.get("r", ""), position)] = text
            row.clear()
    return displayed


def _column(address: str, position: int) -> int:
    match = _ADDRESS.fullmatch(address)
    if not match:
        return position
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(match[1]))) - 1


def _display(cell: Element, formats: dict[str, str]) -> str:
    if cell.get("t", "n") != "n":
        return ""
    value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
    if not value:
        # Scripts save formulas without their results. Left blank, a computed acl would mean "public".
        return "" if formula is None else f"={formula}"
    code = formats.get(cell.get("s"), "")
    if percent := _PERCENT.fullmatch(code):
        return f"{(Decimal(value) * 100).quantize(Decimal('1.' + (percent[1] or '')), ROUND_HALF_UP)}%"
    if (padded := _CODE.fullmatch(code)) and value.isdecimal():
        digits = list(value.zfill(padded[2].count("0")))
        tail = [digits.pop() if mark == "0" else mark for mark in reversed(padded[2])]
        return (padded[1] or "") + "".join(digits + tail[::-1])
    return ""


def _notes(package: Package, part: str) -> list[str]:
    notes = [text for drawing in package.related(part, "drawing") for text in drawing_text(package.xml(drawing))]
    for comments in map(package.xml, package.related(part, "comments")):
        for comment in comments.iter("{*}comment"):
            runs = comment.findall("{*}text/{*}t") + comment.findall("{*}text/{*}r/{*}t")
            notes.append(f"{comment.get('ref')}: {''.join(run.text or '' for run in runs).strip()}")
    return list(filter(None, notes))
