"""What is drawn on a page, whether PDFium reports it or OCR finds it in a picture."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ragpipe.readers.geometry import Box

UNKNOWN = "\ufffd"
"""Stands for a glyph whose font does not say which character it is."""
ASCENT = 0.86
"""The share of a glyph's box that is above its baseline."""


@dataclass(slots=True)
class Glyph:
    text: str
    box: Box
    size: float
    direction: int = 0
    """Of its baseline. The glyphs of vertical Japanese stand upright, so only their order shows that it runs down."""
    bold: bool = False
    spaced: bool = False
    """A space was typed before it."""
    face: str = ""
    """The name of its font."""
    frame: Box | None = None
    """What crops its line, if some of that is cut off, as by a sheet's cell that is too small for its text."""


class Picture(NamedTuple):
    box: Box
    key: int
    """The same wherever the picture recurs, or 0."""
    laid_over: bool = False
    """It is a stamp, and so no background to the text that it covers."""


@dataclass(slots=True)
class Drawing:
    box: Box
    glyphs: list[Glyph] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)
    """Horizontal and vertical lines."""
    white_rules: list[Box] = field(default_factory=list)
    """Those that no one sees, though they may still show where a table's cells are."""
    polylines: list[list[Box]] = field(default_factory=list)
    """Lines that slope, as their points."""
    rings: list[Box] = field(default_factory=list)
    """Circles and ellipses that are not filled."""
    fills: list[tuple[Box, str]] = field(default_factory=list)
    """Coloured rectangles, in the order in which they are painted. White is ""."""
    notes: list[str] = field(default_factory=list)
    """Text outside the flow of the page: comments, slanted stamps, and fields that have no printed name."""
    pictures: list[Picture] = field(default_factory=list)
    curved: list[tuple[Box, int]] = field(default_factory=list)
    """Filled shapes, which may be letters that were turned into outlines, each with the number of its segments."""
    boxes: list[tuple[Box, bool]] = field(default_factory=list)
    """A form's check boxes, and whether each is ticked."""
    links: list[tuple[Box, str]] = field(default_factory=list)
    turned: int = 0
    """By how many quarters it was turned."""
    recognised: bool = False

    def turn(self, direction: int) -> None:
        """Turn the page until lines of that direction run across."""
        self.box = self.box.turned(direction)
        for glyph in self.glyphs:
            glyph.box, glyph.direction = glyph.box.turned(direction), (glyph.direction - direction) % 4
            glyph.frame = glyph.frame and glyph.frame.turned(direction)
        self.rules = [box.turned(direction) for box in self.rules]
        self.white_rules = [box.turned(direction) for box in self.white_rules]
        self.polylines = [[point.turned(direction) for point in points] for points in self.polylines]
        self.rings = [box.turned(direction) for box in self.rings]
        self.pictures = [picture._replace(box=picture.box.turned(direction)) for picture in self.pictures]
        self.curved = [(box.turned(direction), count) for box, count in self.curved]
        self.boxes = [(box.turned(direction), ticked) for box, ticked in self.boxes]
        self.links = [(box.turned(direction), address) for box, address in self.links]
        self.turned += direction
        self.fills = [(box.turned(direction), colour) for box, colour in self.fills]
