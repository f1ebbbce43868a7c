"""JSON: a list of records, an object that wraps such a list, or one record."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ragpipe.errors import ReadError
from ragpipe.readers.access_fields import access_name
from ragpipe.readers.decoding import decode
from ragpipe.readers.json_lines import DECODER, records
from ragpipe.readers.metadata import Fields, fields_of, gather, plain
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.record import find, record
from ragpipe.records import Document, Failure


def read(path: Path, options: ReadOptions) -> Iterator[Document | Failure]:
    text = decode(path.read_bytes(), options.encoding)
    if not text.strip():
        return
    try:
        value = DECODER.decode(text)
    except json.JSONDecodeError as error:
        # Many tools write JSON Lines under the name .json.
        first = text[: error.pos].strip()
        if error.msg == "Extra data" and first.startswith("{") and "\n" not in first:
            yield from records(io.StringIO(text), options)
            return
        raise ReadError(f"it is not valid JSON ({error.msg}: line {error.lineno}, column {error.colno})") from None
    for number, item in enumerate(_unwrapped(value, options), 1):
        yield record(item, options, f"record {number}")


def _unwrapped(value: Any, options: ReadOptions) -> list[Any]:
    if isinstance(value, list):
        return value
    if not isinstance(value, Fields) or value.repeated is not None:
        return [value]
    if find(value, options.text_field, "text") or find(value, options.id_field, "_id", "id"):
        return [value]
    lists = [name for name, item in value.items() if isinstance(item, list) and item and isinstance(item[0], dict)]
    if len(lists) != 1 or access_name(lists[0], options.acl_field):
        return [value] if value else []
    items = value.pop(lists[0])
    shared = gather(plain(value).items(), options.acl_field)
    return [_inherit(item, shared) if isinstance(item, Fields) and item.repeated is None else item for item in items]


def _inherit(item: Fields, shared: dict[str, Any]) -> Fields:
    """A record's own field wins, except that a different access value is left in to be refused."""
    inherited = [
        (name, value)
        for name, value in shared.items()
        if name not in item or (access_name(name) and item[name] != value)
    ]
    return fields_of([*item.items(), *inherited])
