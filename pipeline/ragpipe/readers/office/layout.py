"""What a sheet shows besides its values. The values come from calamine, which gives none of this."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ragpipe.readers.tables.grid import PLAIN, Look


class Style(NamedTuple):
    look: Look = PLAIN
    borders: int = 0
    """The sides that are drawn, as in `tables.boxes`."""
    struck: bool = False
    number_format: str = ""
    indent: float = 0
    face: str = ""
    """Set only for a font of symbols."""
    centred: bool = False
    """Or set to the right, so that spaces before its text are no indent."""
    centred_across: bool = False
    """Its text is centred over the empty cells to its right, as if they were merged."""


UNSTYLED = Style()


@dataclass(frozen=True, slots=True)
class Filter:
    """One that is switched on."""

    rows: range
    allowed: dict[int, set[str] | None]
    """The values that it lets through, by column. None for any other kind of condition."""


@dataclass(slots=True)
class Layout:
    """Rows and columns count from 0."""

    styles: dict[int, dict[int, Style]] = field(default_factory=dict)
    texts: dict[tuple[int, int], str] = field(default_factory=dict)
    """What to read in place of a cell's value: its runs as they are shown, or a formula that has no result."""
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    header_rows: set[int] = field(default_factory=set)
    text_boxes: list[str] = field(default_factory=list)
    comments: dict[tuple[int, int], str] = field(default_factory=dict)
    filters: list[Filter] = field(default_factory=list)
    links: dict[tuple[int, int], str] = field(default_factory=dict)
    boxes: dict[tuple[int, int], str] = field(default_factory=dict)
    """The check boxes that are drawn over a cell, with their words."""
    circled: set[tuple[int, int]] = field(default_factory=set)
    chart_lines: list[str] = field(default_factory=list)
    figures: list[tuple[str, Any]] = field(default_factory=list)
    """Pictures, SmartArt and embedded files, each as a part and the element in it."""
    hidden_shapes: int = 0
    shows_zeros: bool = True
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)
    values: dict[tuple[int, int], Any] | None = None
    """Set, with `merged`, where the cells lie too far apart for calamine."""
