"""Reading documents back from an index, deleting them, and rebuilding the index from them."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from ragpipe.encoders import Encoders
from ragpipe.errors import StoreError
from ragpipe.filters import AllOf, Match
from ragpipe.ingest.ledger import Ledger, Provenance, within
from ragpipe.ingest.origins import origin_of, printable
from ragpipe.ingest.report import IngestReport, Progress
from ragpipe.ingest.roots import Roots
from ragpipe.ingest.update import Update
from ragpipe.records import Document
from ragpipe.store.protocol import Store
from ragpipe.stored import points
from ragpipe.stored import where as metadata

_MOST_CATCH_UPS = 5


def stored_documents(store: Store) -> Iterator[tuple[Document, Provenance]]:
    for some, chunks in points.whole_versions(store.scan()):
        if not chunks:
            # An ingest may have replaced the document between two pages of the scan.
            again = AllOf(
                Match("tags", (metadata.tag("doc_id", some["doc_id"]),)), Match("tenant_id", (some["tenant_id"],))
            )
            chunks = next((whole for _, whole in points.whole_versions(store.scan(again))), [])
        if chunks:
            sync = chunks[0]["sync"]
            yield points.to_document(chunks), Provenance(*(sync[name] for name in Provenance._fields))


def plan_deletion(update: Update, roots: Roots, ids: Sequence[str], sources: Sequence[str], tenant: str | None) -> None:
    """Everything that is named must be there, or else nothing is deleted."""
    ledger = update.ledger
    ledger.run("CREATE TABLE named (key PRIMARY KEY)")
    choose = "REPLACE INTO named SELECT key FROM stored WHERE "
    for doc_id in map(printable, ids):
        if not ledger.run(choose + "key = ?", points.document_key(tenant, doc_id)).rowcount:
            owner = f"tenant {tenant}" if tenant else "no tenant (see --tenant)"
            raise StoreError(f"There is no document {doc_id} with {owner}. Nothing was deleted.")
    for source in sources:
        origin = origin_of(Path(source).expanduser().resolve())
        of_tenant = " AND tenant = ifnull(?2, tenant)"
        if ledger.run(choose + within() + of_tenant, origin, tenant).rowcount:
            if not ledger.one(f"SELECT 1 FROM stored WHERE {within()} AND key NOT IN named", origin):
                roots.forget(origin)
        elif not ledger.run(choose + within("source") + " AND tenant = ?2", printable(source), tenant or "").rowcount:
            raise StoreError(f"No document comes from {source}; `ragpipe status` lists the paths. Nothing was deleted.")
    for (key,) in ledger.run("SELECT key FROM named"):
        update.remove(key)


def rebuild(store: Store, old: Encoders, new: Encoders, progress: Progress) -> IngestReport:
    """Fill a new collection from the stored text while the old one serves, then switch."""
    successor = store.successor(new.manifest)

    def copy(*, removing: bool) -> IngestReport:
        with closing(Ledger()) as ledger, successor.writing():
            ledger.load(successor)
            update = Update(successor, new, ledger, progress)
            if new.manifest.model and new.manifest.model == old.manifest.model:
                update.donor = store
                ledger.run("DELETE FROM vectors")
                for point in store.scan(fields=("sync",)):
                    ledger.run("REPLACE INTO vectors VALUES (?, ?)", point.payload["sync"]["digest"], point.id)
            for number, (document, provenance) in enumerate(stored_documents(store), 1):
                update.offer(document, provenance)
                progress("Reading", number, 0)
            if removing:
                for (key,) in ledger.run("SELECT DISTINCT key FROM stored EXCEPT SELECT key FROM seen ORDER BY 1"):
                    update.remove(key)
            notes = store.notes()
            if new.manifest.model != old.manifest.model:
                notes.pop("fusion", None)  # It was tuned for the other model.
            for name in notes.keys() | (successor.notes().keys() if removing else set()):
                successor.set_note(name, notes.get(name))
            return update.commit()

    try:
        state = _state(store)
        report = copy(removing=True)
        # On a server, ingests may go on meanwhile. Those that end after the switch notice it and run again.
        for _ in range(_MOST_CATCH_UPS):
            if state == (state := _state(store)):
                break
            copy(removing=True)
        else:
            raise StoreError(f"{store.name} keeps changing. Pause its ingests and run reindex again; it will go on.")
        with store.promote(successor):
            if state != _state(store):
                copy(removing=False)
    finally:
        if not store.shared:
            successor.close()
    return report


def _state(store: Store) -> int:
    """A digest of the points and notes, which changes whenever someone else writes."""
    if not store.shared:
        return 0
    spots = (hash((point.id, point.payload["sync"]["spot"])) for point in store.scan(fields=("sync",)))
    return sum(spots) + hash(repr(sorted(store.notes().items())))
