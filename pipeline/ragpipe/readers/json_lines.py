"""JSON Lines, one record at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from ragpipe.errors import ReadError
from ragpipe.readers import limits
from ragpipe.readers.access_fields import mentions_access
from ragpipe.readers.metadata import fields_of
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.record import record
from ragpipe.records import Document, Failure

DECODER = json.JSONDecoder(object_pairs_hook=fields_of, strict=False)
_UNDECODED = re.compile("[\udc80-\udcff]")


def read(path: Path, options: ReadOptions) -> Iterator[Document | Failure]:
    with path.open("rb") as file:
        encoding: str = json.detect_encoding(file.read(4))
    if encoding == "utf-8":
        # An export is UTF-8, whatever the files beside it are.
        encoding = encoding if _is_export(path) else options.encoding or encoding
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        yield from records(file, options)


def _is_export(path: Path) -> bool:
    with path.open("rb") as file:
        line = file.readline(limits.RECORD_CHARS)
    return bool(re.search(rb'"_(?:source": ?"|ragpipe":)', line)) and not _UNDECODED.search(
        line.decode(errors="surrogateescape")
    )


def records(file: TextIO, options: ReadOptions) -> Iterator[Document | Failure]:
    for number, line in enumerate(iter(lambda: file.readline(limits.RECORD_CHARS + 1), ""), 1):
        place = f"line {number}"
        if len(line) > limits.RECORD_CHARS and not line.endswith("\n"):
            raise ReadError(f"{place} is over the limit of {limits.RECORD_CHARS:,} characters; split the record")
        # Files that were joined end to end have a byte-order mark at each seam.
        line = line.lstrip("\ufeff").rstrip("\x1a")
        if not line.strip():
            continue
        if number == 1 and line.strip() in ("[", "{"):
            raise ReadError("it is JSON spread over several lines, not one record a line; rename it to .json")
        try:
            value = _parsed(line, file.encoding)
        except ReadError as error:
            yield Failure(place, str(error), mentions_access(line, options.acl_field))
        else:
            yield record(value, options, place)


def _parsed(line: str, encoding: str) -> Any:
    if _UNDECODED.search(line):
        raise ReadError(f"it is not {encoding} text; name the encoding, as in --encoding cp932")
    try:
        return DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise ReadError(f"it is not valid JSON ({error.msg}: column {error.pos + 1})") from None
    except RecursionError:
        raise ReadError(f"values are nested more than {limits.NESTING} deep") from None
    except ValueError:
        raise ReadError("a number is too long; put it in quotes") from None
