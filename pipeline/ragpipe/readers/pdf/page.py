"""One page as lines and ruled tables. Pages are read apart from each other, and so on any core."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

from ragpipe.readers.pdf.blanks import with_blanks
from ragpipe.readers.pdf.drawing import UNKNOWN, Drawing, Glyph
from ragpipe.readers.pdf.geometry import Box
from ragpipe.readers.pdf.lines import Line, lines_of
from ragpipe.readers.pdf.ruled_tables import RuledTable, take_table
from ragpipe.readers.pdf.ruling import Rule, grids_of, rules_of

SCANNED = "it is a scanned image"
# A font with a broken table gives these for kanji. French or Icelandic has far fewer, and a row of one sign is a line.
_ODD = re.compile(r"([\xa1-\xff\ue000-\uefff~^_`|{}\[\]\\])(?!\1\1)")
_NEUTRAL = re.compile(r"[\d,.%()-]|(.)\1{2,}")
_STAMP_GLYPHS = 80
_OUTLINED_CURVES = 3000


@dataclass(slots=True)
class Page:
    number: int
    box: Box
    lines: list[Line] = field(default_factory=list)
    tables: list[RuledTable] = field(default_factory=list)
    fills: list[tuple[Box, str]] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    """The long horizontal ones."""
    notes: list[str] = field(default_factory=list)
    recognised: bool = False
    problem: str = ""
    """Why its text has to be recognised, or could not be."""

    @property
    def characters(self) -> int:
        cells = (cell for table in self.tables for cell in table.cells)
        return sum(len(line.text) for line in self.lines) + sum(len(cell.text) for cell in cells)


def page_of(number: int, drawing: Drawing) -> Page:
    page = Page(number, drawing.box, notes=drawing.notes, recognised=drawing.recognised)
    glyphs = drawing.glyphs
    share = drawing.pictured / max(1, drawing.box.width * drawing.box.height)
    if _is_garbled("".join(glyph.text for glyph in glyphs)):
        page.problem = "its fonts do not say which characters they draw"
        return page
    # A scanner or a filing program may have stamped a date or a page number on the picture.
    if not drawing.recognised and share > (0.7 if glyphs else 0.1) and len(glyphs) < _STAMP_GLYPHS:
        page.problem = SCANNED
    elif len(glyphs) < _STAMP_GLYPHS / 8 and drawing.curves > _OUTLINED_CURVES:
        page.problem = "its letters are drawn as shapes"
    if glyphs:
        across, down = rules_of(drawing.rules)
        drawing.glyphs = glyphs if drawing.recognised else with_blanks(_not_struck(glyphs, across), across, down)
        page.tables = [table for grid in grids_of(across, down) if (table := take_table(grid, drawing))]
        page.lines = lines_of(drawing.glyphs)
        page.rules = [rule for rule in across if rule.end - rule.start > drawing.box.width / 6]
        page.fills = [fill for fill in drawing.fills if fill[0].height < drawing.box.height / 8]
    return page


def _is_garbled(text: str) -> bool:
    if text.count(UNKNOWN) > 0.3 * len(text):
        return True
    odd = _ODD.findall(text)
    return len(odd) > 12 and len(set(odd)) > 6 and len(odd) + text.count(UNKNOWN) > 0.3 * len(_NEUTRAL.sub("", text))


def _not_struck(glyphs: list[Glyph], across: Sequence[Rule]) -> list[Glyph]:
    """Text is struck out by a line through its middle that starts and ends with it. A chart's lines run further."""
    if not across:
        return glyphs
    heights = [rule.at for rule in across]
    through: dict[float, Sequence[Rule]] = {}
    crossed: dict[Rule, list[Glyph]] = {}
    for glyph in glyphs:
        left, top, right, _ = glyph.box
        if top not in through:
            first = bisect_left(heights, top + 0.35 * glyph.size)
            through[top] = across[first : bisect_left(heights, top + 0.7 * glyph.size)]
        for rule in through[top]:
            if rule.start < (left + right) / 2 < rule.end and not glyph.direction:
                crossed.setdefault(rule, []).append(glyph)
    struck = {
        id(glyph)
        for rule, run in crossed.items()
        if abs(min(glyph.box.left for glyph in run) - rule.start) < 0.3 * run[0].size
        and abs(max(glyph.box.right for glyph in run) - rule.end) < 0.6 * run[0].size
        and sum(glyph.box.width for glyph in run) > 0.7 * (rule.end - rule.start)
        for glyph in run
    }
    return [glyph for glyph in glyphs if id(glyph) not in struck] if struck else glyphs
