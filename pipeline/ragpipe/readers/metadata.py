"""Metadata as plain JSON values, with the access fields under their own names."""

import math
import re
from collections.abc import Iterable
from datetime import date, time
from typing import Any

from ragpipe.errors import AccessError, ReadError
from ragpipe.readers import limits
from ragpipe.readers.access_fields import access_name, buried, fold, honoured_name

__all__ = ["Fields", "encodable", "fields_of", "fold", "gather", "plain", "shown"]

_SURROGATE = re.compile("[\ud800-\udfff]")

EXPORT_FIELD = "_ragpipe"
"""What an export says about its index. It is passed on as it is."""


class Fields(dict[str, Any]):
    """A mapping that remembers a repeated key, so that only the record which holds it is refused."""

    repeated: str | None = None


def fields_of(pairs: list[tuple[str, Any]]) -> Fields:
    fields = Fields(pairs)
    if len(fields) < len(pairs):
        last = {name: number for number, (name, _) in enumerate(pairs)}
        fields.repeated = next(name for number, (name, _) in enumerate(pairs) if last[name] != number)
    return fields


def encodable(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def plain(value: Any, depth: int = 0) -> Any:
    """`value` as something that any JSON store can hold."""
    if isinstance(value, str):
        return encodable(value)
    if depth > limits.NESTING:
        raise ReadError(f"values are nested more than {limits.NESTING} deep")
    if isinstance(value, dict):
        if isinstance(value, Fields) and value.repeated is not None:
            raise ReadError(f"the field {value.repeated!r} is given twice; keep one")
        return {encodable(name): plain(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    # These become strings, not null: a null access field would mean "no restriction".
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value)
    return value


def shown(value: Any) -> str:
    """A plain value as a person would write it."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, dict):
        return " | ".join(f"{name}: {shown(item)}" for name, item in value.items())
    return str(value)


def gather(pairs: Iterable[tuple[str, Any]], acl_field: str | None = None) -> dict[str, Any]:
    """Metadata from plain fields. An object named `metadata` is merged in.

    Raises `AccessError` for an access field that would have no effect where it is.
    """
    own: list[tuple[str, Any]] = []
    nested: list[tuple[str, Any]] = []
    for name, value in pairs:
        if isinstance(value, dict) and fold(name) == "metadata":
            nested += value.items()
        else:
            own.append((name, value))
    metadata: dict[str, Any] = {}
    for name, value in own + nested:
        access = access_name(name, acl_field)
        if access and not honoured_name(name, acl_field):
            raise AccessError(f"{name!r} looks like the access field {access}; name it {access}, or something else")
        if not access and name != EXPORT_FIELD and (inner := buried(name, value, acl_field)):
            raise AccessError(f"{inner} would have no effect inside {name!r}; make it a field of the record itself")
        if metadata.setdefault(access or name, value) != value:
            if access:
                raise AccessError(f"{access} is given twice, as {metadata[access]!r} and {value!r}; keep one")
            metadata[f"metadata.{name}"] = value
    return metadata
