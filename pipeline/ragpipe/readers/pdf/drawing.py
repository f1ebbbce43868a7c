"""What is drawn on a page, whether PDFium reports it or OCR finds it in a picture."""

from dataclasses import dataclass, field

from ragpipe.readers.pdf.geometry import Box

UNKNOWN = "\ufffd"
"""Stands for a glyph whose font does not say which character it is."""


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


@dataclass(slots=True)
class Drawing:
    box: Box
    glyphs: list[Glyph] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)
    """Horizontal and vertical lines."""
    diagonals: list[Box] = field(default_factory=list)
    fills: list[tuple[Box, str]] = field(default_factory=list)
    """Coloured rectangles, in the order in which they are painted. White is ""."""
    notes: list[str] = field(default_factory=list)
    """Text outside the flow of the page: form fields, typed notes and slanted stamps."""
    pictured: float = 0
    """The area that pictures cover."""
    curves: int = 0
    """The number of segments in curved shapes, which may be letters that were turned into outlines."""
    recognised: bool = False

    def turn(self, direction: int) -> None:
        """Turn the page until lines of that direction run across."""
        self.box = self.box.turned(direction)
        for glyph in self.glyphs:
            glyph.box, glyph.direction = glyph.box.turned(direction), (glyph.direction - direction) % 4
        self.rules = [box.turned(direction) for box in self.rules]
        self.diagonals = [box.turned(direction) for box in self.diagonals]
        self.fills = [(box.turned(direction), colour) for box, colour in self.fills]
