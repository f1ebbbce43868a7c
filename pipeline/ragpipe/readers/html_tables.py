"""The cells of an HTML table."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from ragpipe.readers.tables.grid import Cell, Look

Element: TypeAlias = Any

_MAX_SPAN = 1000
_BACKGROUND = re.compile(r"background(?:-color)?\s*:\s*([^;]+)", re.I)
_BOLD = re.compile(r"font-weight\s*:\s*(?:bold|[6-9]00)", re.I)
_NO_FILL = ("white", "#fff", "#ffffff", "transparent", "none")


def holds_data(table: Element) -> bool:
    """Older pages use tables for layout too. Those are read as ordinary blocks."""
    if table.get("role") == "presentation" or next(table.iterdescendants("table", "h1", "h2"), None) is not None:
        return False
    widths = [len(list(row.iter("td", "th"))) for row in table.iter("tr")]
    return len(widths) > 1 and max(widths) > 1 and sum(widths) == len(list(table.iter("td", "th")))


def grid(rows: Sequence[Element], text_of: Callable[[Element], str]) -> list[Cell]:
    return placed(((cell, text_of(cell), _look(cell, row)) for cell in row.iter("td", "th")) for row in rows)


def placed(rows: Iterable[Iterable[tuple[Element, str, Look]]]) -> list[Cell]:
    """Cells that have `rowspan` and `colspan` attributes, each in the first column that is still free."""
    cells = []
    taken_until: dict[int, int] = {}
    for number, row in enumerate(rows):
        column = 0
        for element, text, look in row:
            while taken_until.get(column, 0) > number:
                column += 1
            bottom, right = number + _span(element, "rowspan"), column + _span(element, "colspan")
            cells.append(Cell(text, number, column, bottom, right, look))
            taken_until |= dict.fromkeys(range(column, right), bottom)
            column = right
    return cells


def _span(cell: Element, name: str) -> int:
    written = cell.get(name, "").strip()[:9]
    return min(max(int(written), 1), _MAX_SPAN) if written.isdecimal() else 1


def _look(cell: Element, row: Element) -> Look:
    style = f"{cell.get('style', '')};{row.get('style', '')}"
    background = _BACKGROUND.search(style)
    fill = (background[1] if background else cell.get("bgcolor") or row.get("bgcolor") or "").strip().lower()
    strong = "".join(text for item in cell.iter("b", "strong") for text in item.itertext()).strip()
    bold = bool(_BOLD.search(style)) or (bool(strong) and strong == "".join(cell.itertext()).strip())
    declared = (cell.tag == "th" or row.getparent().tag == "thead") and cell.get("scope") != "row"
    return Look("" if fill in _NO_FILL else fill, bold or cell.tag == "th", declared)
