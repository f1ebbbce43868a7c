"""What the index holds and what is to be written, in a temporary database, so that memory does not grow with either.

The points are the only lasting record. The ledger is read from them at the start of each run.
"""

import json
import pickle
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ragpipe.ingest.origins import absolute
from ragpipe.store.protocol import Store
from ragpipe.stored import points

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE stored (
    id TEXT PRIMARY KEY, key, version, chunks, written, spot, digest, lengths, averages,
    tenant, doc_id, source, place, origin, file, stamp, imported, open, renamed DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX by_key ON stored (key);
CREATE INDEX by_origin ON stored (origin);
CREATE INDEX by_source ON stored (source);
CREATE TABLE vectors (digest TEXT PRIMARY KEY, id) WITHOUT ROWID;
CREATE TABLE seen (key TEXT PRIMARY KEY, version, place) WITHOUT ROWID;
CREATE TABLE names (source TEXT PRIMARY KEY, origin) WITHOUT ROWID;
CREATE TABLE held (origin TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE doomed (id TEXT PRIMARY KEY, key) WITHOUT ROWID;
CREATE INDEX doomed_by_key ON doomed (key);
CREATE TABLE planned (id, tenant, lengths, digest, entry);
"""
_SYNC = ("version", "chunks", "written", "spot", "digest")
FIELDS = ("sync", "tenant_id", "doc_id", "source", "place", "gate")


class Provenance(NamedTuple):
    """The file that a document was read from."""

    origin: str
    """Its path, in portable form."""
    file: str
    """A digest of its bytes."""
    stamp: str
    """For a file that is one document, a digest of all that decides the outcome of reading it."""
    imported: bool = False


class Ledger:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.row_factory = sqlite3.Row
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def run(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._db.execute(statement, values)

    def one(self, statement: str, *values: object) -> Any:
        return self.run(statement, *values).fetchone()

    def load(self, store: Store) -> None:
        def row(point_id: str, payload: points.Payload) -> tuple[object, ...]:
            sync = payload["sync"]
            return (
                *(point_id, points.key_of(point_id), *map(sync.get, _SYNC)),
                *(json.dumps(sync["lengths"]), sync["averages"]),
                *(payload["tenant_id"], payload["doc_id"], payload["source"], payload["place"]),
                absolute(sync["origin"], store.home),
                *(sync["file"], sync["stamp"], sync["imported"], payload["gate"].startswith("open")),
            )

        self.run("DELETE FROM stored")
        rows = (row(point.id, point.payload) for point in store.scan(fields=FIELDS))
        self._db.executemany(f"INSERT INTO stored VALUES ({'?, ' * 18}0)", rows)
        self.run("INSERT OR IGNORE INTO vectors SELECT digest, id FROM stored")

    def keep_only(self, key: str, version: str) -> None:
        """Mark the document's other versions for deletion."""
        # By the part of the version that is in the id, so that a point is never both written and deleted.
        self.run(
            "INSERT OR IGNORE INTO doomed SELECT id, key FROM stored WHERE key = ? AND substr(version, 1, 8) != ?",
            key,
            version[:8],
        )

    def whole_version(self, key: str) -> str | None:
        row = self.one(
            "SELECT version FROM stored WHERE key = ? GROUP BY version HAVING count(*) = chunks "
            "ORDER BY max(written) DESC",
            key,
        )
        return str(row[0]) if row else None

    def plan(self, point_id: str, tenant: str, lengths: Sequence[int], digest: str, entry: object) -> None:
        self.run(
            "INSERT INTO planned VALUES (?, ?, ?, ?, ?)",
            point_id,
            tenant,
            str(list(lengths)),
            digest,
            pickle.dumps(entry),
        )

    def planned(self) -> Iterator[Any]:
        return (pickle.loads(row[0]) for row in self.run("SELECT entry FROM planned ORDER BY rowid"))


def within(column: str = "origin") -> str:
    """SQL for "is the path ?1 or lies under it". "0" is the character after "/"."""
    under = f"({column} >= rtrim(?1, '/') || '/' AND {column} < rtrim(?1, '/') || '0')"
    return f"({column} = ?1 OR {under})"
