"""The unit that every reader hands to the outline."""

from dataclasses import dataclass


@dataclass(slots=True)
class Block:
    """A paragraph, a heading or a table row."""

    text: str
    level: int | None = None
    """Set if the format says that this is a heading. A lower level is further out."""
    line: int = 0
    location: str = ""
    marks: tuple[str, ...] = ()
    size: float = 0
    """Of its type, where the format has one."""
    bold: bool = False
    centred: bool = False
    joined: bool = False
    """It is the rest of the block before it, which was wrapped."""
    literal: bool = False
    """A table row or code, which is never a heading whatever it says."""
