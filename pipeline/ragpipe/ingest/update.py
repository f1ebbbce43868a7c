"""A change to an index in two passes: plan every chunk, then embed and write.

The first pass gives BM25 its average lengths and the progress bar its total before anything is written.
"""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from ragpipe import chunking
from ragpipe.encoders import Encoders
from ragpipe.errors import ReadError
from ragpipe.filters import HasId
from ragpipe.ingest import averages
from ragpipe.ingest.ledger import Ledger, Provenance
from ragpipe.ingest.report import IngestReport, Progress
from ragpipe.lexical import bm25, identifiers
from ragpipe.lexical.folding import fold
from ragpipe.records import Document
from ragpipe.stopwatch import Stopwatch
from ragpipe.store.protocol import Point, Store
from ragpipe.stored import access, points

T = TypeVar("T")

BATCH = 128
_LONGEST = {"title": 10_000, "id": 2_000, "metadata": 200_000}
"""In characters. Every chunk of a document repeats these."""


class _Entry(NamedTuple):
    id: str
    payload: dict[str, Any]
    counts: bm25.Counts
    last: bool
    """Whether its document's new version is whole once this is stored."""


class Update:
    def __init__(
        self, store: Store, encoders: Encoders, ledger: Ledger, progress: Progress, *, dry_run: bool = False
    ) -> None:
        self.report = IngestReport()
        self.watch = Stopwatch()
        self.store, self.ledger, self.progress, self.dry_run = store, ledger, progress, dry_run
        self.donor = store
        """Where the points of the ledger's `vectors` table are."""
        self._encoders = encoders

    def offer(self, document: Document, provenance: Provenance) -> None:
        """Plan whatever makes the index hold this document."""
        tenant = document.access.tenant_id or ""
        key = points.document_key(tenant, document.id)
        version, spot = _fingerprints(document, provenance)
        stored = self.ledger.run("SELECT id, version, spot, chunks FROM stored WHERE key = ?", key).fetchall()
        same = [row for row in stored if row["version"] == version]
        whole = bool(same) and len(same) == same[0]["chunks"]
        current = {row["id"] for row in same if row["spot"] == spot}
        if not whole or len(current) < len(same):
            sync = {**provenance._asdict(), "version": version, "spot": spot, "written": time.time()}
            planned = self._plan(document, key, sync, current)
            self.report.refreshed += planned if whole else 0
            self.report.chunks += 0 if whole else planned
        self.keep(key, version, ", ".join(filter(None, (document.source, document.place))))
        if whole:
            self.report.unchanged += 1
        elif stored and self.ledger.whole_version(key):
            self.report.updated += 1
            self._tell("update", document.id, document.source)
        else:
            self.report.added += 1
            self._tell("add", document.id, document.source)

    def keep(self, key: str, version: str, place: str) -> None:
        self.ledger.run("INSERT INTO seen VALUES (?, ?, ?)", key, version, place)
        self.ledger.keep_only(key, version)

    def remove(self, key: str) -> None:
        row = self.ledger.one("SELECT doc_id, source FROM stored WHERE key = ?", key)
        self.keep(key, "", "")
        self.report.removed += 1
        self._tell("remove", row["doc_id"], row["source"])

    def commit(self) -> IngestReport:
        if self.dry_run:
            unknown = "SELECT count(DISTINCT digest) FROM planned WHERE digest NOT IN (SELECT digest FROM vectors)"
            self.report.embedded = self.ledger.one(unknown)[0] if self._encoders.manifest.model else 0
            return self.report
        chosen = averages.targets(self.ledger)
        changed = self._write(chosen) + self._delete("SELECT id FROM doomed")
        if changed and self.store.shared:
            # Others may have been writing too, and the averages are of the whole collection.
            self.ledger.run("DELETE FROM planned")
            self.ledger.load(self.store)
            chosen = averages.targets(self.ledger)
        self._reweight(chosen)
        with self.watch.stage("optimise"):
            self.progress("Optimising", 0, 0)
            self.store.optimize()
        self.report.timings_ms = self.watch.ms
        return self.report

    def _tell(self, action: str, doc_id: str, source: str) -> None:
        if self.dry_run:
            self.report.plan.append({"action": action, "doc_id": doc_id, "source": source})

    def _plan(self, document: Document, key: str, sync: dict[str, Any], current: set[str]) -> int:
        manifest = self._encoders.manifest
        shared = points.document_payload(document)
        for name, value in (("title", document.title), ("id", document.id), ("metadata", shared["metadata"])):
            if len(value) > _LONGEST[name]:
                raise ReadError(f"its {name} has {len(value):,} characters, and the limit is {_LONGEST[name]:,}")
        fits = self._encoders.embedder.fits if manifest.model and manifest.chunk_size else None
        with self.watch.stage("chunk"):
            chunks = chunking.chunk(document, manifest.chunk_size, fits)
        ids = (points.point_id(key, number, sync["version"]) for number in range(len(chunks)))
        missing = [(point_id, chunk) for point_id, chunk in zip(ids, chunks, strict=True) if point_id not in current]
        with self.watch.stage("analyse"):
            for point_id, chunk in missing:
                payload = shared | points.chunk_payload(chunk)
                counts = self._count(payload)
                payload["codes"] = identifiers.codes(fold(_lexical_text(payload)[0]))
                digest = points.digest(_dense_text(payload))
                payload["sync"] = sync | {"chunks": len(chunks), "digest": digest, "lengths": list(counts.lengths)}
                entry = _Entry(point_id, payload, counts, last=point_id == missing[-1][0])
                self.ledger.plan(point_id, payload["tenant_id"], counts.lengths, digest, entry)
        return len(missing)

    def _count(self, payload: points.Payload) -> bm25.Counts:
        analyzer = self._encoders.analyzer
        return bm25.count(analyzer, analyzer.document(*_lexical_text(payload)))

    def _weighted(self, plain: Sequence[Point], counts: Sequence[bm25.Counts], chosen: dict[str, str]) -> list[Point]:
        for point in plain:
            point.payload["sync"]["averages"] = chosen[point.payload["tenant_id"]]
        means = [json.loads(point.payload["sync"]["averages"]) for point in plain]
        vectors = bm25.document_vectors(self._encoders.analyzer, counts, means)
        return [Point(p.id, p.payload, p.dense, vector) for p, vector in zip(plain, vectors, strict=True)]

    def _write(self, chosen: dict[str, str]) -> int:
        done, total = 0, self.ledger.one("SELECT count(*) FROM planned")[0]
        for entries in _batches(self.ledger.planned()):
            self.progress("Indexing", done, total)
            vectors = self._dense(entries)
            with self.watch.stage("write"), self.store.together():
                plain = [Point(entry.id, entry.payload, vector) for entry, vector in zip(entries, vectors, strict=True)]
                self.store.upsert(self._weighted(plain, [entry.counts for entry in entries], chosen))
                finished = json.dumps([points.key_of(entry.id) for entry in entries if entry.last])
                self._delete("SELECT id FROM doomed WHERE key IN (SELECT value FROM json_each(?))", finished)
            if self._encoders.manifest.model and self.donor is self.store:
                for entry in entries:
                    self.ledger.run("REPLACE INTO vectors VALUES (?, ?)", entry.payload["sync"]["digest"], entry.id)
            done += len(entries)
            self.progress("Indexing", done, total)
            with self.watch.stage("optimise"):
                self.store.optimize(midway=True)
        return done

    def _dense(self, entries: Sequence[_Entry]) -> Sequence[list[float] | None]:
        """Only a text that no stored chunk has goes to the model."""
        if not self._encoders.manifest.model:
            return [None] * len(entries)
        with self.watch.stage("embed"):
            texts = {entry.payload["sync"]["digest"]: _dense_text(entry.payload) for entry in entries}
            known = "SELECT id, digest FROM vectors WHERE digest IN (SELECT value FROM json_each(?))"
            donors = dict(self.ledger.run(known, json.dumps(list(texts))))
            found = self.donor.scan(HasId(tuple(donors)), fields=(), dense=True) if donors else ()
            vectors = {donors[point.id]: point.dense for point in found}
            if new := [digest for digest in texts if digest not in vectors]:
                embedded = self._encoders.embedder.embed_documents([texts[digest] for digest in new])
                vectors.update(zip(new, embedded.tolist(), strict=True))
                self.report.embedded += len(new)
        return [vectors[entry.payload["sync"]["digest"]] for entry in entries]

    def _delete(self, selection: str, *values: object) -> int:
        """Delete the selected points that are still there."""
        deleted = 0
        while ids := [row[0] for row in self.ledger.run(f"{selection} LIMIT 500", *values)]:
            self.store.delete(ids)
            for table in ("doomed", "stored"):
                self.ledger.run(f"DELETE FROM {table} WHERE id IN (SELECT value FROM json_each(?))", json.dumps(ids))
            deleted += len(ids)
        return deleted

    def _reweight(self, chosen: dict[str, str]) -> None:
        done, total = 0, averages.stale(self.ledger, chosen)
        dense = self._encoders.manifest.model is not None
        for ids in _batches(row[0] for row in self.ledger.run("SELECT id FROM stale")):
            with self.watch.stage("reweight"):
                stored = list(self.store.scan(HasId(tuple(ids)), dense=dense))
                rewritten = self._weighted(stored, [self._count(point.payload) for point in stored], chosen)
                # Whole points, so that weights and the note of their averages change together.
                self.store.upsert(rewritten, only_existing=True)
            done += len(ids)
            self.progress("Reweighting", done, total)
            self.store.optimize(midway=True)
        self.report.refreshed += total


def _fingerprints(document: Document, provenance: Provenance) -> tuple[str, str]:
    """Digests of what the document is, and of where it stands. A line added above a record changes only the second."""
    sections = document.sections
    shape = [(s.start, s.headings, n > 0 and s.location != sections[n - 1].location) for n, s in enumerate(sections)]
    content = (document.title, document.text, shape, document.metadata, access.to_payload(document.access))
    place = (document.source, document.place, [(s.location, s.line) for s in sections])
    return points.digest(*content), points.digest(*place, provenance.origin, provenance.stamp)


def _lexical_text(payload: points.Payload) -> tuple[str, str]:
    title = points.shown_title(payload["title"], payload["doc_id"], payload["source"])
    headings = tuple(payload["headings"])
    return chunking.passage(title, headings, payload["text"]), chunking.heading_line(title, headings)


def _dense_text(payload: points.Payload) -> str:
    """Without the file's name, so that a renamed file is not embedded again."""
    return chunking.passage(payload["title"], tuple(payload["headings"]), payload["text"])


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    batch = []
    for item in items:
        batch.append(item)
        if len(batch) == BATCH:
            yield batch
            batch = []
    if batch:
        yield batch
