"""Narrowing a search to a folder, a type of file or a time, and the choices that a caller has for each."""

import functools
import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath

from ragpipe import dates
from ragpipe.errors import UsageError
from ragpipe.filters import AllOf, AnyOf, Filter, Match, Range
from ragpipe.schema import bookkeeping, points, where
from ragpipe.store.protocol import Store

_FOLDER, _FILE, _TYPE = "folder:", "file:", "type:"
_MOST_VALUES = 50
TWO_NAMES = "two names"
"""The note that pairs the names of each path that was ingested both by itself and with a folder around it."""


@dataclass(frozen=True, slots=True)
class Facets:
    """What a caller can narrow a search to. It covers only what they may see."""

    folders: list[str]
    types: list[str]


@functools.lru_cache(maxsize=64)
def scopes(source: str) -> list[str]:
    """The values of a chunk's field `scopes`."""
    if not source:
        return []
    *folders, name = bookkeeping.enclosing(unicodedata.normalize("NFC", source))
    suffix = PurePosixPath(name).suffix[1:].lower()
    return [*(_FOLDER + folder for folder in folders), _FILE + name, *[_TYPE + suffix] * bool(suffix)]


def under(*sources: str) -> Filter:
    """The chunks whose `source` is one of these, or lies in one."""
    return Match("scopes", tuple(kind + name for name in map(_as_stored, sources) for kind in (_FOLDER, _FILE)))


def document(doc_id: str) -> Filter:
    return Match("tags", (where.tag("doc_id", doc_id),))


def times_of_large_files(store: Store, sources: Iterable[str], tenant: str | None) -> dict[str, float]:
    """The chunks of a file with many records do not have its time. Its entry does."""
    among = AllOf(points.looked_up("name", sources), points.looked_up("kind", ["dated file"]))
    entries = bookkeeping.file_entries(store, among)
    return {entry.source: entry.modified for entry in entries if entry.given.tenant_id in (None, tenant)}


def conditions(
    store: Store,
    folder: str | Sequence[str] | None = None,
    type: str | Sequence[str] | None = None,
    since: date | str | None = None,
) -> list[Filter]:
    found = []
    if folders := _names(folder, 'folder takes the start of a source, such as "handbook/hr"'):
        # As typed on Windows, too.
        typed = [*folders, *(name.replace("\\", "/") for name in folders)]
        found.append(under(*typed, *_other_names(typed, store.notes().get(TWO_NAMES, ()))))
    if types := _names(type, 'type takes a suffix, such as "pdf"'):
        suffixes = (suffix.strip(" *.").lower() for listed in types for suffix in listed.split(","))
        found.append(Match("scopes", tuple(_TYPE + suffix for suffix in suffixes)))
    return found if since is None else [*found, _since(store, since)]


def facets(store: Store, visible: Filter) -> Facets:
    values = sorted(store.facet(visible))
    folders, types = ([v.removeprefix(kind) for v in values if v.startswith(kind)] for kind in (_FOLDER, _TYPE))
    return Facets(folders, types)


def _as_stored(source: str) -> str:
    return unicodedata.normalize("NFC", source).removeprefix("./").rstrip("/") or "/"


def _other_names(folders: Iterable[str], pairs: Sequence[Sequence[str]]) -> Iterator[str]:
    """A file keeps the name that its first ingest gave it, so one folder can hold hr/a.md and docs/hr/b.md."""
    for folder, pair in itertools.product(map(_as_stored, folders), pairs):
        for one, other in itertools.permutations(pair):
            if f"{folder}/".startswith(f"{one}/"):
                yield other + folder.removeprefix(one)
            elif one.startswith(f"{folder}/"):
                yield other


def _since(store: Store, since: date | str) -> Filter:
    start = dates.timestamp(since)
    if start is None:
        raise UsageError(f"{since!r} is not a date. Write it like 2026-04-01.")
    entries = bookkeeping.file_entries(store, points.looked_up("kind", ["dated file"]))
    large = [entry.path for entry in entries if entry.modified >= start]
    return AnyOf(Range("modified", gte=start), *([points.looked_up("file", large)] if large else []))


def _names(value: str | Sequence[str] | None, usage: str) -> Sequence[str]:
    names = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or len(names) > _MOST_VALUES:
        raise UsageError(f"{usage}, or a list of up to {_MOST_VALUES}.")
    if not all(
        isinstance(name, str) and name.strip() and name.encode(errors="replace").decode() == name for name in names
    ):
        raise UsageError(f"{usage}, not {value!r}.")
    return names
