"""What to call each file. The name is the `source` of its hits, and the id of its document."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ragpipe.drives.protocol import Entry
from ragpipe.ingest.batches import batches
from ragpipe.ingest.files import paths
from ragpipe.ingest.files.roots import Roots
from ragpipe.ingest.files.survey import Survey
from ragpipe.ingest.files.walking import Found
from ragpipe.ingest.offers import Offer
from ragpipe.schema import bookkeeping, documents, narrowing, points
from ragpipe.schema.bookkeeping import enclosing
from ragpipe.schema.chunk import ChunkHead
from ragpipe.store.protocol import PAGE, Store


def names(store: Store, survey: Survey, roots: Roots) -> dict[str, str]:
    """A file keeps its name. A new one gets the shortest that no other file of its tenant has."""
    named = {path: e.source for path, e in survey.entries.items() if path in survey.files and e.source and e.digest}
    new = {path: found for path, found in survey.files.items() if path not in named}
    free = {entry.path for path, entry in survey.entries.items() if path in survey.gone or path in new}
    named |= _as_exported(store, roots, new)
    # A run over a part of a remembered folder names a file as a run over all of it would.
    tops = {root: root if root in roots else roots.at(root).top or root for root in survey.walked}
    waiting = {path: replace(found, root=tops[found.root]).names() for path, found in new.items() if path not in named}
    taken, others = (
        set(named.values()),
        bool(waiting) and any(store.scan(points.looked_up("kind", ["file"]), (), limit=1)),
    )
    while waiting:
        wanted = {path: next(choices, path) for path, choices in waiting.items()}
        owners = defaultdict[str, list[str | None]](list)
        for some in batches(wanted.values() if others else (), PAGE):
            for entry in bookkeeping.file_entries(store, points.looked_up("name", some)):
                owners[entry.source] += [entry.given.tenant_id] * (entry.path not in free)
        for path, name in wanted.items():
            tenant = roots.at(path).access.tenant_id
            if name == path or not (name in taken or (tenant in owners[name] if tenant else owners[name])):
                named[path] = name
                taken.add(name)
                del waiting[path]
    return named


def two_names(roots: Roots) -> list[list[str]]:
    """For each root inside another, its own name and its name from there. Not if another root has its own name too."""

    def name(path: str, root: str) -> str:
        return next(Found(Entry(path, "", "other"), root).names())

    own = {path: name(path, path) for path in roots}
    owners = Counter(own.values())
    nested = ((path, outer) for path in sorted(roots) for outer in enclosing(path)[:-1] if outer in roots)
    return [[own[path], name(path, outer)] for path, outer in nested if owners[own[path]] == 1]


def id_conflict(
    drives: paths.Drives, home: Path | None, released: Collection[str], offer: Offer, head: ChunkHead
) -> str:
    """An id may change owner if the stored copy came from an export, or its file is gone or `released` by this run."""
    stored_path, doc_id = head.provenance.path, offer.document.id
    if stored_path in released or (head.provenance.imported and head.source == offer.document.source):
        return ""
    if not stored_path:
        return (
            f"the id {doc_id} belongs to a document from Index.add. "
            f"Give each record its own id, or first run: ragpipe delete {shlex.quote(doc_id)}"
        )
    path = paths.absolute(stored_path, home)
    if drives.is_gone(path) and not drives.is_gone(path.rpartition("/")[0]):
        return ""
    return (
        f"the id {doc_id} is also used at {head.where}, which is in the index from {path}. "
        f"Give each record its own id, or first run: ragpipe delete --source {shlex.quote(head.source)}"
    )


def _as_exported(store: Store, roots: Roots, new: Mapping[str, Found]) -> dict[str, str]:
    """A file replaces its exported copy, which may have been named from another folder than this run's."""
    adopted = {path for path, root in roots.items() if root.adopted}
    by_name = {
        next(replace(found, root=folder).names()): path
        for path, found in (new.items() if adopted else ())
        for folder in adopted.intersection(enclosing(path))
    }
    heads = (head for some in batches(by_name, PAGE) for head in documents.heads(store, narrowing.under(*some)))
    return {by_name[head.source]: head.source for head in heads if head.provenance.imported and head.source in by_name}
