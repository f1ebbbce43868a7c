"""One page as lines and ruled tables. Pages are read apart from each other, and so on any core."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, product
from operator import attrgetter

from ragpipe.readers.geometry import Box, around
from ragpipe.readers.pdf.blanks import with_blanks
from ragpipe.readers.pdf.charts import Figure, Series, series_in, take_charts
from ragpipe.readers.pdf.choices import mark_choices
from ragpipe.readers.pdf.drawing import UNKNOWN, Drawing, Glyph, Picture
from ragpipe.readers.pdf.lines import Line, lines_of
from ragpipe.readers.pdf.links import Link, links_in
from ragpipe.readers.pdf.paint import Paint
from ragpipe.readers.pdf.pictures import is_junk, pictures_in, typed_share
from ragpipe.readers.pdf.ruling import Grid, Rule, grids_of, rules_of
from ragpipe.readers.pdf.tables.ruled import tables_on
from ragpipe.readers.pdf.tables.table import PageTable
from ragpipe.records import Unread

SCANNED, OUTLINED = "it is a scanned image", "its letters are drawn as shapes"
GARBLED, JUNK = "its fonts do not say which characters they draw", "its hidden text is in no language"
# A font with a broken table gives these for kanji. French or Icelandic has far fewer, and a row of one sign is a line.
_ODD = re.compile(r"([\xa1-\xff\ue000-\uefff~^_`|{}\[\]\\])(?!\1\1)")
_NEUTRAL = re.compile(r"[\d,.%()-]|(.)\1{2,}")
_STAMP_SHARE = 0.06
_FOOTER_GLYPHS, _OUTLINED_CURVES = 10, 3000


@dataclass(slots=True)
class Page:
    number: int
    box: Box
    lines: list[Line] = field(default_factory=list)
    tables: list[PageTable] = field(default_factory=list)
    paint: Paint = field(default_factory=Paint)
    figures: list[Figure] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    """Those that are still to be recognised."""
    links: list[Link] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    has_files: bool = False
    turned: int = 0
    notes: list[str] = field(default_factory=list)
    recognised: bool = False
    problem: str = ""
    """Why its text has to be recognised, or could not be."""

    @property
    def texts(self) -> Iterator[str]:
        yield from (line.text for line in self.lines)
        yield from (cell.text for table in self.tables for cell in table.cells)
        yield from (line for figure in self.figures for line in figure.lines)


def page_of(number: int, drawing: Drawing) -> Page:
    page = Page(number, drawing.box, notes=drawing.notes, recognised=drawing.recognised, turned=drawing.turned)
    if _is_garbled("".join([glyph.text for glyph in drawing.glyphs])):
        page.problem = GARBLED
        return page
    pictures = [] if drawing.recognised else pictures_in(drawing)
    area = max(1, drawing.box.width * drawing.box.height)
    share = sum(picture.box.width * picture.box.height for picture in pictures) / area
    # A scanner or a filing program may have stamped a date or a few lines on the picture.
    if share > (0.7 if drawing.glyphs else 0.1) and typed_share(drawing, drawing.box) < _STAMP_SHARE:
        page.problem = SCANNED if drawing.pictures else OUTLINED
    elif len(drawing.glyphs) < _FOOTER_GLYPHS and sum(count for _, count in drawing.curved) > _OUTLINED_CURVES:
        page.problem = OUTLINED
    page.pictures = pictures
    if drawing.glyphs:
        _lay_out(page, drawing)
    if drawing.recognised and drawing.pictures and is_junk(" ".join(page.texts)):
        page.problem = JUNK
    return page


def _lay_out(page: Page, drawing: Drawing) -> None:
    across, down = rules_of(drawing.rules)
    page.links = links_in(drawing)
    if not drawing.recognised:
        drawing.glyphs = _not_struck(drawing.glyphs, across)
        mark_choices(drawing)
        drawing.glyphs = with_blanks(drawing.glyphs, across, down)
    series = series_in(drawing)
    artwork = [*map(around, drawing.polylines), *(box for box, _ in drawing.curved), *(one.place for one in series)]
    uprights = [Box(rule.at, rule.start, rule.at, rule.end) for rule in down]
    page.paint = Paint(across, drawing.fills, uprights, artwork)
    grids = grids_of(across, down)
    # Excel draws its whole grid in white, so the lines that are seen come first.
    grids += grids_of(*rules_of(drawing.rules + drawing.white_rules)) if drawing.white_rules else []
    grids = [
        grid
        for grid in grids
        if not _has_leaders(grid, drawing) and not any(_is_plotted_on(grid, one) for one in series)
    ]
    page.tables = [table for grid in grids for table in tables_on(grid, drawing, page.paint)]
    page.lines = lines_of(drawing.glyphs)
    series = [one for one in series if not any(table.box.holds(*one.place.middle) for table in page.tables)]
    page.figures = take_charts(series, page.lines)


def _has_leaders(grid: Grid, drawing: Drawing) -> bool:
    """Sloping lines lead from names to the parts of one divided bar. In a table they only cross out whole cells."""
    if len(grid.ys) > 5:
        return False
    slopes = [box for box in map(around, drawing.polylines) if grid.box.holds(*box.middle)]
    on_corners = sum(all(min(abs(x - edge) for edge in grid.xs) < 1 for x in (box.left, box.right)) for box in slopes)
    return len(slopes) - on_corners > 2 and any(box.width > 15 for box in slopes)


def _is_plotted_on(grid: Grid, series: Series) -> bool:
    """A chart's marks cross the lines of its grid, and fill much of it. Bars in a table keep to their cells."""
    box = series.place
    if not grid.box.holds(*box.middle) or box.width * box.height < 0.15 * grid.box.width * grid.box.height:
        return False
    marks = [mark.turned(-series.direction).grown(-2) for mark, _ in series.marks]
    is_line = not series.marks[0][0].width
    return is_line or any(
        grid.at(*mark[:2]) != grid.at(*mark[2:]) for mark in marks if min(mark.width, mark.height) > 0
    )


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
    crossed: dict[Rule, list[Glyph]] = {}
    for (top, size), run in groupby(glyphs, attrgetter("box.top", "size")):
        through = across[bisect_left(heights, top + 0.35 * size) : bisect_left(heights, top + 0.7 * size)]
        for glyph, rule in product(run, through) if through else ():
            if rule.start < glyph.box.middle[0] < rule.end and not glyph.direction:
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
