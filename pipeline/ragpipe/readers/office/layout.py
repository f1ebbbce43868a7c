"""What a sheet shows besides its values. The values come from calamine, which gives none of this."""

from dataclasses import dataclass, field

from ragpipe.readers.tables.grid import PLAIN, Look


@dataclass(frozen=True, slots=True)
class Style:
    look: Look = PLAIN
    borders: int = 0
    """The sides that are drawn, as in `tables.boxes`."""
    struck: bool = False
    number_format: str = ""


@dataclass(slots=True)
class Layout:
    """Rows and columns count from 0."""

    styles: dict[int, dict[int, Style]] = field(default_factory=dict)
    texts: dict[tuple[int, int], str] = field(default_factory=dict)
    """What to read in place of a cell's value: the part that is not struck out, or a formula that has no result."""
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    header_rows: set[int] = field(default_factory=set)
    text_boxes: list[str] = field(default_factory=list)
    comments: dict[tuple[int, int], str] = field(default_factory=dict)
