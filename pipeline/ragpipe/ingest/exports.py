"""Documents as the JSON records of `ragpipe export`, and what only ragpipe itself reads back from them."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from ragpipe.errors import AccessError, UsageError
from ragpipe.filters import HasId
from ragpipe.ingest.files import paths
from ragpipe.ingest.files.roots import Roots
from ragpipe.ingest.guard import holds
from ragpipe.records import Document
from ragpipe.schema import access, bookkeeping, documents, points
from ragpipe.store.protocol import Store
from ragpipe.store.state import replace_file

_OURS = "_ragpipe"


class Carried(NamedTuple):
    modified: float | None = None
    """The time of the document's file."""
    paths: Mapping[str, Any] = {}
    held: Any = ()
    """Those two are the remembered options and the held files of the whole index."""


def records(store: Store) -> Iterator[dict[str, Any]]:
    """The first record also carries what is remembered of paths and held files."""
    notes = store.notes()
    roots = Roots(notes, store.home)
    listed = roots.listed(as_stored=False)
    named = HasId(tuple(bookkeeping.entry_id(paths.portable(path, store.home)) for path in listed))
    entries = bookkeeping.file_entries(store, named) if listed else ()
    earlier_exports = {paths.absolute(entry.path, store.home) for entry in entries if entry.imported}
    remembered = {path: options for path, options in listed.items() if options or path not in earlier_exports}
    for path in remembered:
        if roots[path].was_shared:
            # If it is closed later, the restored index must not take it for a private folder, and publish it.
            remembered[path] = {"ignore_permissions": False} | remembered[path]
    held = [hold | {"path": paths.absolute(hold["path"], store.home)} for hold in notes.get(holds.NOTE, ())]
    times = {e.path: e.modified for e in bookkeeping.file_entries(store, points.looked_up("kind", ["dated file"]))}
    unsent = _stated(paths=remembered, held=held)
    for document, first in documents.everything(store):
        modified, also_acl = first.modified or times.get(first.provenance.path), list(document.access.also_acl or ())
        ours, unsent = unsent | _stated(modified=modified, also_acl=also_acl, permissions=document.permissions), {}
        # A second list that is empty lets no one in.
        allowed = access.sealed(document.access) if document.access.also_acl == () else document.access
        yield {
            "_id": document.id,
            "title": document.title,
            "text": document.text,
            "metadata": dict(document.metadata),
            **access.as_fields(allowed),
            "_source": document.source,
            "_sections": [
                {name: v for name, v in asdict(s).items() if name != "marks" or v} for s in document.sections
            ],
            **({_OURS: ours} if ours else {}),
        }
    if unsent:
        yield {"_id": _OURS, "title": "", "text": "", "_source": _OURS, _OURS: unsent}


def unpacked(document: Document) -> tuple[Document, Carried]:
    """The document without ragpipe's own field, but under the restrictions in it, and the rest of that field."""
    if _OURS not in document.metadata:
        return document, _NOTHING
    metadata = dict(document.metadata)
    ours = metadata.pop(_OURS)
    if not isinstance(ours, dict):
        raise AccessError(f"its field {_OURS} is damaged. Export it again")
    allowed = replace(document.access, also_acl=ours["also_acl"]) if "also_acl" in ours else document.access
    document = replace(document, metadata=metadata, access=allowed, permissions=str(ours.get("permissions", "")))
    modified, options = ours.get("modified"), ours.get("paths")
    modified = float(modified) if isinstance(modified, int | float) else None
    return document, Carried(modified, options if isinstance(options, dict) else {}, ours.get("held", ()))


_NOTHING = Carried()


def _stated(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value}


def write(lines: Iterable[dict[str, Any]], path: Path) -> None:
    """The whole file or nothing, readable by its owner alone."""
    path = path.expanduser().resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise UsageError(f"Cannot write {path}. Name a file in a folder that exists.")
    descriptor, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8", newline="\n") as file:
            for record in lines:
                line = json.dumps(record, ensure_ascii=False)
                file.write(line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029") + "\n")
            file.flush()
            os.fsync(file.fileno())
        replace_file(Path(draft), path)
    finally:
        Path(draft).unlink(missing_ok=True)
