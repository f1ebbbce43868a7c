"""Plain text."""

import unicodedata
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from ragpipe.readers import front_matter
from ragpipe.readers.decoding import decode
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.readers.wrapping import splits_japanese
from ragpipe.records import Document

# Editors and mailers wrap within these columns, give or take the punctuation that may not start a line.
_MARGINS = range(30, 133)
_SLACK = 4


def read(path: Path, options: ReadOptions) -> Iterator[Document]:
    page = front_matter.split(decode(path.read_bytes(), options.encoding), options.acl_field)
    outline = Outline()
    add_text(outline, page.body, page.line)
    yield from outline.finish(page.title, page.metadata, name=path.stem)


def add_text(outline: Outline, text: str, first_line: int) -> None:
    """Add each line, joining those that were wrapped. `first_line` is 0 where line numbers mean nothing."""
    lines = ((first_line and number, line.rstrip()) for number, line in enumerate(text.split("\n"), first_line))
    for filled, block in groupby(lines, key=lambda item: bool(item[1])):
        if filled:
            _add_block(outline, list(block))


def _add_block(outline: Outline, block: list[tuple[int, str]]) -> None:
    """Only a line that reaches the block's margin can have been wrapped."""
    margin = len(block) > 1 and max(_columns(line) for _, line in block)
    before = ""
    for number, line in block:
        wrapped = margin in _MARGINS and splits_japanese(before, line) and _columns(before) >= margin - _SLACK
        outline.add(line, number, joined=wrapped)
        before = line


def _columns(line: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WFA" else 1 for char in line[: _MARGINS.stop])
