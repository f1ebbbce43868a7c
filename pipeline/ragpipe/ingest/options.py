"""Check the options that a caller gives to an ingest or a reindex."""

import codecs
from dataclasses import replace
from typing import Any

from ragpipe.errors import ReadError, UsageError
from ragpipe.records import Layout
from ragpipe.stored import access


def changed_layout(base: Layout, changes: dict[str, Any]) -> Layout:
    if unknown := changes.keys() - Layout.__slots__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return replace(base, **{name: value for name, value in changes.items() if value is not None})


def path_options(**options: Any) -> dict[str, Any]:
    """The options that an ingest remembers for its paths, checked."""
    given = {name: value for name, value in options.items() if value is not None}
    # An unset shell variable must not lift a restriction in silence.
    if blank := [name for name, value in given.items() if isinstance(value, str) and not value.strip()]:
        raise UsageError(f"The option {blank[0]} is empty.")
    try:
        parsed = access.parse(given)
        codecs.lookup(given.get("encoding", "utf-8"))
    except (ReadError, LookupError) as error:
        raise UsageError(f"Check the options: {error}.") from None
    return given | {name: value for name, value in access.as_fields(parsed).items() if name in ("tenant_id", "acl")}
