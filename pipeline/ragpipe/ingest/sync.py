"""Make an index match some files and folders, and touch nothing that came from elsewhere."""

import os
from collections.abc import Sequence
from dataclasses import astuple, replace
from itertools import chain, islice
from pathlib import Path

from ragpipe import readers
from ragpipe.errors import ReadError
from ragpipe.filters import HasId
from ragpipe.ingest import files
from ragpipe.ingest.ledger import Provenance, within
from ragpipe.ingest.origins import contains, enclosing, origin_of, portable, printable
from ragpipe.ingest.roots import Options, Roots
from ragpipe.ingest.update import Update
from ragpipe.records import Access, Document, Failure
from ragpipe.stored import access, points

_MOST_WARNINGS = 20


class Sync:
    def __init__(self, update: Update, roots: Roots) -> None:
        self._update, self._roots = update, roots
        self._ledger, self._report = update.ledger, update.report
        self._scope: list[str] = []

    def plan(self, paths: Sequence[Path], given: Options) -> None:
        sizes = {path: self._survey(path) for path in paths}
        present = [path for path in sizes if sizes[path]]
        for path in present:
            self._roots.register(path, given)
        self._scope = [origin_of(path) for path in present]
        outermost = [path for path in present if not any(_covers(other, path) for other in present)]
        done, total = 0, sum(sizes[path] for path in outermost)
        with readers.Reader() as reader:
            for root in outermost:
                for found in files.walk(root):
                    self._update.progress("Reading", done, total)
                    self._take(found, root, reader)
                    done += 1
        self._update.progress("Reading", total, total)
        for root in outermost:
            self._remove_the_rest(root)

    def _survey(self, path: Path) -> int:
        """Count the files. A path that is missing or empty may be a drive that is not mounted, and removes nothing."""
        count = sum(1 for _ in files.walk(path)) if path.exists() else 0
        if not count:
            name, state = printable(str(path)), "the folder is empty" if path.exists() else "it does not exist"
            if self._ledger.one(f"SELECT 1 FROM stored WHERE {within()}", origin_of(path)):
                advice = f"To remove its documents on purpose: ragpipe delete --source {name}"
                self._report.failed.append(Failure(name, f"{state}, so nothing was removed. {advice}"))
            elif path.exists():
                self._warn(f"{name} holds no files.")
            else:
                self._report.failed.append(Failure(name, "there is no such file or folder"))
        return count

    def _take(self, found: files.Found, root: Path, reader: readers.Reader) -> None:
        if found.skipped:
            self._report.skipped[found.skipped] = self._report.skipped.get(found.skipped, 0) + 1
            return
        origin = origin_of(found.path)
        given, options = self._roots.options(origin)
        source = self._name(found.path, root, origin, given.tenant_id)
        try:
            if found.error:
                raise ReadError(found.error)
            file = files.file_digest(found.path)
            stamp = points.digest(file, readers.VERSION, astuple(given), astuple(options))
            if self._unchanged(origin, source, stamp):
                return
            recorded = portable(origin, self._update.store.home)
            items = self._update.watch.each("read", reader.read(found.path, options))
            first = list(islice(items, 2))
            # Only a file that gave one document and no failure may be passed over next time.
            stamp = stamp if len(first) == 1 else ""
            for number, item in enumerate(chain(first, items), 1):
                if isinstance(item, Failure):
                    self._fail(origin, source, item.source, item.reason)
                    continue
                provenance = Provenance(recorded, file, "" if item.place else stamp, imported=bool(item.source))
                doc_id = item.id or (f"{source}#{number}" if item.place else source)
                try:
                    self._offer(replace(item, id=doc_id, source=item.source or source), given, origin, provenance)
                except ReadError as error:
                    self._fail(origin, source, item.place, str(error))
        except ReadError as error:
            self._fail(origin, source, "", str(error))

    def _fail(self, origin: str, source: str, place: str, reason: str) -> None:
        """What could not be read may be any of the file's stored documents, so none of them is removed."""
        self._report.failed.append(Failure(source, f"{place}: {reason}" if place else reason))
        self._ledger.run("INSERT OR IGNORE INTO held VALUES (?)", origin)

    def _warn(self, warning: str) -> None:
        if len(self._report.warnings) < _MOST_WARNINGS:
            self._report.warnings.append(warning)
        elif len(self._report.warnings) == _MOST_WARNINGS:
            self._report.warnings.append("There are more warnings, which are not shown.")

    def _name(self, path: Path, root: Path, origin: str, tenant: str | None) -> str:
        if row := self._ledger.one(
            "SELECT source FROM stored WHERE origin = ? AND NOT imported AND NOT renamed", origin
        ):
            return str(row[0])
        for name in files.names(path, root):
            if not self._ledger.one(
                "SELECT 1 FROM stored WHERE source = ?1 AND origin != ?2 AND NOT imported "
                "AND tenant = ifnull(?3, tenant) UNION ALL SELECT 1 FROM names WHERE source = ?1",
                name,
                origin,
                tenant,
            ):
                break
        self._ledger.run("INSERT OR IGNORE INTO names VALUES (?, ?)", name, origin)
        return name

    def _unchanged(self, origin: str, source: str, stamp: str) -> bool:
        """Whether the file is one document that is stored whole from these very bytes, and so need not be read."""
        rows = self._ledger.run(
            "SELECT key, version, count(*) = chunks AND min(stamp = ? AND NOT renamed) FROM stored WHERE origin = ? "
            "GROUP BY key, version LIMIT 2",
            stamp,
            origin,
        ).fetchall()
        if len(rows) != 1 or not rows[0][2] or self._ledger.one("SELECT 1 FROM seen WHERE key = ?", rows[0]["key"]):
            return False
        self._update.keep(rows[0]["key"], rows[0]["version"], source)
        self._report.unchanged += 1
        return True

    def _offer(self, document: Document, given: Access, origin: str, provenance: Provenance) -> None:
        allowed = access.narrowed(access.parse(document.metadata), given)
        metadata = {name: value for name, value in document.metadata.items() if name not in access.FIELDS}
        document = replace(document, access=allowed, metadata=metadata)
        if not (document.text.strip() or document.title.strip()):
            if document.place:
                self._warn(f"{document.source}, {document.place} has no text, and was left out.")
            return
        if allowed.acl == ():
            self._warn(f"No one can see {document.id}: its acl is empty, or shares no group with --acl.")
        self._check_owner(document, origin)
        self._update.offer(document, provenance)

    def _check_owner(self, document: Document, origin: str) -> None:
        key = points.document_key(document.access.tenant_id, document.id)
        if row := self._ledger.one("SELECT place FROM seen WHERE key = ?", key):
            raise ReadError(f"the id {document.id} is also used at {row[0]}. Give each record its own id")
        row = self._ledger.one("SELECT * FROM stored WHERE key = ? AND origin != ?", key, origin)
        if not row or any(contains(root, row["origin"]) for root in self._scope):
            return
        # A file takes over from its exported copy, and a record from a file that has been moved.
        place = ", ".join(filter(None, (row["source"], row["place"])))
        exported = row["imported"] and row["source"] == document.source
        if not exported and (os.path.lexists(row["origin"]) or not Path(row["origin"]).parent.is_dir()):
            raise ReadError(
                f"the id {document.id} is also used at {place}, which is in the index from {row['origin']}. "
                f"Give each record its own id, or first run: ragpipe delete --source {row['source']}"
            )
        if not row["open"] and document.access == Access(document.access.tenant_id):
            raise ReadError(
                f"it would replace the restricted document {document.id} from {place} with an unrestricted one. "
                "Give the same access options, or first delete that document"
            )

    def _remove_the_rest(self, root: Path) -> None:
        scope = origin_of(root)
        held = [row[0] for row in self._ledger.run(f"SELECT origin FROM held WHERE {within()}", scope)]
        # A folder that was ingested by itself and is now empty may be a mount point.
        inner = (inner for inner in self._roots if inner != scope and contains(scope, inner))
        held += [i for i in inner if (path := Path(i)).is_dir() and not any(files.walk(path))]
        kept = set(held)
        unseen = f"SELECT DISTINCT key, origin FROM stored WHERE {within()} AND key NOT IN (SELECT key FROM seen)"
        self._ledger.run("DROP TABLE IF EXISTS unseen")
        self._ledger.run(f"CREATE TABLE unseen AS SELECT * FROM ({unseen}) GROUP BY key", scope)
        for key, origin in self._ledger.run("SELECT * FROM unseen"):
            if kept.intersection(enclosing(origin)):
                self._hold(key, origin)
            elif not files.hidden(Path(origin), root):
                self._update.remove(key)

    def _hold(self, key: str, origin: str) -> None:
        """Keep the stored version of what could not be read, under any restriction that has been added since."""
        if not (version := self._ledger.whole_version(key)):
            return
        ids = tuple(
            row[0] for row in self._ledger.run("SELECT id FROM stored WHERE key = ? AND version = ?", key, version)
        )
        given = self._roots.options(origin)[0]
        if given != Access():
            chunks = [point.payload for point in self._update.store.scan(HasId(ids))]
            document, sync = points.to_document(chunks), chunks[0]["sync"]
            allowed = access.narrowed(
                replace(document.access, tenant_id=given.tenant_id or document.access.tenant_id), given
            )
            new_key = points.document_key(allowed.tenant_id, document.id)
            if allowed != document.access:
                if not self._ledger.one("SELECT 1 FROM seen WHERE key = ?", new_key):
                    self._update.offer(
                        replace(document, access=allowed),
                        Provenance(sync["origin"], sync["file"], "", sync["imported"]),
                    )
                if new_key != key:
                    self._update.remove(key)
                return
        self._update.keep(key, version, origin)


def _covers(outer: Path, inner: Path) -> bool:
    return outer != inner and inner.is_relative_to(outer) and not files.hidden(inner, outer)
