"""CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ragpipe.readers import limits
from ragpipe.readers.decoding import decode
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.tables.delimited_rows import SAMPLE_ROWS, Line, records
from ragpipe.records import Document, Failure

_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)', re.I)
_EXCEL_LITERAL = re.compile(r'="([^"]*)"')


def read(path: Path, options: ReadOptions) -> Iterator[Document | Failure]:
    csv.field_size_limit(limits.RECORD_CHARS)
    text = decode(path.read_bytes(), options.encoding)
    if hint := _EXCEL_HINT.match(text):
        text, separator = text[hint.end() :], hint[1]
    else:
        usual = "\t" if path.suffix.lower() == ".tsv" else ","
        separator = max((usual, *"\t,;|"), key=lambda candidate: _regularity(text, candidate))
    yield from records(_rows(text, separator), options)


def _regularity(text: str, separator: str) -> float:
    """How many of the first rows `separator` cuts into one and the same number of cells."""
    rows = (row for row in _rows(text, separator) if isinstance(row, Failure) or any(row.cells))
    widths = [len(row.cells) if isinstance(row, Line) else 0 for row in islice(rows, SAMPLE_ROWS)]
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0
    width, count = counts.most_common(1)[0]
    # One column of prose holds the odd separator too. Between equals, the one that gives more columns wins.
    return count + 1 - 1 / width if widths[0] > 1 or count > max(1, len(widths) // 4) else 0


def _rows(text: str, separator: str) -> Iterator[Line | Failure]:
    lines = (match[0] for match in re.finditer(r".*\n|.+", text))
    # Without strict, an unclosed quote swallows the rows after it, and their access fields with them.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        place = f"line {reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            yield Failure(
                place, f'a quote is misplaced or not closed by line {reader.line_num} ({error}); write " as ""'
            )
            continue
        if cells is None:
            return
        yield Line(place, [_value(cell.strip()) for cell in cells])


def _value(cell: str) -> str:
    """Exports write ="00123" to keep Excel from dropping the zeros."""
    literal = _EXCEL_LITERAL.fullmatch(cell)
    return literal[1] if literal else cell
