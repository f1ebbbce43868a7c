"""Running heads, footers and page numbers, which interrupt the text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from ragpipe.readers.geometry import Box
from ragpipe.readers.outline.provisions import provision
from ragpipe.readers.pdf.lines import Line, rows_of_lines
from ragpipe.readers.pdf.page import Page
from ragpipe.readers.tables.kinds import states_unit

_NUMBER = r"(?:\d{1,4}|[ivx]{1,6})"
_PAGE_NUMBER = re.compile(
    rf"[-‐‑–—―−ー─~(<\[]*(?:p\.?|page)?{_NUMBER}(?:(?:/|of)\d{{1,4}})?(?:ページ|頁)?[-‐‑–—―−ー─~)>\]]*", re.I
)
# The share of a page, from each edge, in which furniture can stand.
_ENDS, _SIDES = 0.14, 0.09
_SAME_PLACE = 4
_MOST_PIECES = 5
_TITLE_SCALE = 1.25

_Key = tuple[str, str, int]
"""The edge of the page, the text without the number that counts the pages, and how far that is from the page's own."""


def remove_furniture(pages: Sequence[Page], body_size: float) -> None:
    """Remove the lines that recur at the edge of the pages, with nothing further out. Their words are kept once."""
    edges = [_at_edges(page) for page in pages]
    seen: dict[_Key, dict[int, float]] = {}
    for page, lines in zip(pages, edges, strict=True):
        for line, (side, depth) in lines.items():
            for key in _keys(line, side, page.number):
                seen.setdefault(key, {})[page.number] = depth
    least = 2 if len(pages) < 5 else 3
    first_seen: dict[str, tuple[Page, str]] = {}
    stamps = Counter(note for page in pages for note in set(page.notes))
    for page, lines in zip(pages, edges, strict=True):
        gone: set[Line] = set()
        for line, (side, depth) in sorted(lines.items(), key=lambda item: item[1]):
            numeral = _PAGE_NUMBER.fullmatch(_squeezed(line.text))
            if not numeral and (line.size > _TITLE_SCALE * body_size or _is_text(line.text)):
                continue
            reach = _SAME_PLACE * (4 if page.recognised else 1)
            recurs = any(_recurs(seen[key], page.number, depth, reach, least) for key in _keys(line, side, page.number))
            if recurs or numeral:
                others = [other.place for other in page.lines if other is not line and other not in gone]
                others += (table.box for table in page.tables)
                if _stands_outside(line, side, others, recurs, bool(numeral)):
                    gone.add(line)
        page.lines = [line for line in page.lines if line not in gone]
        stamped = [note for note in page.notes if stamps[note] >= max(least, len(pages) / 2) and ": " not in note]
        page.notes = [note for note in page.notes if note not in stamped]
        for text in (*(line.text for line in lines if line in gone), *stamped):
            if not _PAGE_NUMBER.fullmatch(_squeezed(text)):
                first_seen.setdefault(_words(text), (page, text))
    # A company's name or a mark of secrecy may stand nowhere else.
    rest = _words("".join(text for page in pages for text in page.texts)) if first_seen else ""
    for words, (page, text) in first_seen.items():
        if len(words) > 1 and words not in rest:
            page.notes.append(text)


def _words(text: str) -> str:
    return re.sub(r"[\W\d]+", "", text)


def _squeezed(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())


def _is_text(text: str) -> bool:
    """An article, a table's unit or the end of a sentence is at the edge of several pages only by chance."""
    item = provision(text)
    return bool(item and item.number) or states_unit(text) or (text.endswith("。") and len(text) < 12)


def _at_edges(page: Page) -> dict[Line, tuple[str, float]]:
    """The lines at the edges, apart from a table's rows, which have more pieces than any footer."""
    in_rows = {line for row in rows_of_lines(page.lines) if len(row) > _MOST_PIECES for line in row}
    return {line: edge for line in page.lines if line not in in_rows and (edge := _edge(line.place, page.box))}


def _edge(box: Box, page: Box) -> tuple[str, float] | None:
    """The edge that a box stands at, and how far from it."""
    depths = {"top": (box.bottom - page.top) / page.height, "bottom": (page.bottom - box.top) / page.height}
    if (depth := min(depths.values())) < _ENDS:
        return min(depths, key=depths.__getitem__), depth * page.height
    depth = min(box.right - page.left, page.right - box.left)
    return ("side", depth) if depth < _SIDES * page.width else None


def _keys(line: Line, side: str, page: int) -> Iterator[_Key]:
    text = _squeezed(line.text)
    # A number that is the same on each page is a value.
    if not text.isdigit():
        yield side, text, 0
    for number in re.finditer(r"(?<![\d,.])\d{1,4}(?![\d,])", text):
        yield side, f"{text[: number.start()]}\0{text[number.end() :]}", int(number[0]) - page


def _recurs(depths: dict[int, float], page: int, depth: float, reach: float, least: int) -> bool:
    """A chapter's running head is on a few pages only, and perhaps on every second one."""
    return sum(abs(depths.get(other, -99) - depth) < reach for other in range(page - 6, page + 7)) >= least


def _stands_outside(line: Line, side: str, others: Sequence[Box], recurs: bool, numeral: bool) -> bool:
    box = line.place
    if side == "side":
        return recurs and not any(box.in_column_with(other) and other.width > 3 * box.width for other in others)
    if recurs and numeral:
        return True
    inwards = [(other.top - box.bottom if side == "top" else box.top - other.bottom, other) for other in others]
    if any(gap < 0 and not box.level_with(other) and box.in_column_with(other) for gap, other in inwards):
        return False
    if recurs:
        # A table's header is repeated too, but its rows follow at once.
        level = sum(box.level_with(other) for other in others)
        return level < 2 or all(gap > 1.2 * line.size or box.level_with(other) for gap, other in inwards)
    return all(gap > line.size / 2 for gap, other in inwards if line.text.isdigit() or box.in_column_with(other))
