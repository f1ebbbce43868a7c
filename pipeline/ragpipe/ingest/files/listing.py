"""The files of an index, and what became of each."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from ragpipe.ingest.files import paths, walking
from ragpipe.ingest.files.roots import Roots
from ragpipe.schema import bookkeeping, points
from ragpipe.store.protocol import Store


@dataclass(frozen=True, slots=True)
class FileInfo:
    source: str
    path: str
    state: Literal["indexed", "held", "failed", "skipped"]
    """"held" and "failed" may concern only some of its records."""
    documents: int = 0
    chunks: int = 0
    modified: str | None = None
    recognised: bool = False
    """OCR read some of its text."""
    problems: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    """The kinds of its content that were not read."""


def stored(store: Store) -> Iterator[FileInfo]:
    for entry in bookkeeping.file_entries(store):
        modified = datetime.fromtimestamp(entry.modified, UTC).isoformat("T", "seconds") if entry.modified > 0 else None
        described = entry.source, paths.absolute(entry.path, store.home), entry.state, entry.documents, entry.chunks
        problems = tuple(filter(None, (entry.obstacle, entry.password, *entry.problems)))
        unread = tuple(entry.unread) or ("all of it",) * entry.name_only
        yield FileInfo(*described, modified, entry.recognised, problems, unread)


def paths_of(store: Store, sources: Sequence[str], tenant: str | None) -> dict[str, str]:
    entries = bookkeeping.file_entries(store, points.looked_up("name", sources)) if sources else ()
    return {e.source: paths.absolute(e.path, store.home) for e in entries if e.given.tenant_id in (None, tenant)}


def skipped(store: Store) -> Iterator[FileInfo]:
    """The index keeps no record of these, so they are looked for in its folders as those are now."""
    roots, seen = Roots(store.notes(), store.home), set()
    with closing(paths.Drives()) as drives:
        for root in sorted(roots):
            for found in walking.walk(drives.of(root), root, roots.excluded):
                if found.skipped and (path := found.entry.path) not in seen:
                    seen.add(path)
                    yield FileInfo(next(found.names()), path, "skipped", problems=(found.skipped,))
