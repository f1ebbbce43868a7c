"""The paths that have been ingested and their options. Options are remembered, so a restriction is never forgotten."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ragpipe.errors import ReadError, StoreError
from ragpipe.ingest import files
from ragpipe.ingest.ledger import Ledger, within
from ragpipe.ingest.origins import absolute, contains, enclosing, origin_of, portable
from ragpipe.readers import ReadOptions
from ragpipe.records import Access
from ragpipe.store.protocol import Store
from ragpipe.stored import access, points

Options = dict[str, Any]


class Roots:
    def __init__(self, store: Store, notes: dict[str, Any], ledger: Ledger) -> None:
        self._store, self._ledger = store, ledger
        self._saved = {
            absolute(note["root"], store.home): note for name, note in notes.items() if name.startswith("root-")
        }
        self._roots = dict(self._saved)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._roots))

    def register(self, path: Path, given: Options) -> None:
        root = origin_of(path)
        old = self._roots[root].get("moved_from") if root in self._roots else self._moved_from(path, given)
        if old and old in self._roots and not os.path.lexists(old):
            self._move(old, root)
        note = self._roots.get(root, {"options": {}})
        tenant = self._merged(root).get("tenant_id")
        if tenant and given.get("tenant_id", tenant) != tenant and self._holds(root):
            raise StoreError(
                f"{path} is in the index for tenant {tenant}. To give it to {given['tenant_id']} instead, first run "
                f"`ragpipe delete --source {path}`. To give it to both, ingest a copy."
            )
        self._roots[root] = {**note, "options": note["options"] | given}

    def options(self, origin: str) -> tuple[Access, ReadOptions]:
        merged = self._merged(origin)
        return access.parse(merged), ReadOptions(**{k: v for k, v in merged.items() if k not in access.FIELDS})

    def forget(self, under: str) -> None:
        self._roots = {root: note for root, note in self._roots.items() if not contains(under, root)}

    def save(self, *, finished: bool) -> None:
        """New options go in before any document that they restrict, and old ones go last."""
        for root, note in self._roots.items():
            note = {name: value for name, value in note.items() if not (finished and name == "moved_from")}
            note["root"] = self._saved[root]["root"] if root in self._saved else portable(root, self._store.home)
            if note != self._saved.get(root):
                self._store.set_note(_note_name(note["root"]), note)
                self._saved[root] = note
        for root in self._saved.keys() - self._roots.keys() if finished else ():
            self._store.set_note(_note_name(self._saved[root]["root"]), None)

    def _merged(self, origin: str) -> Options:
        """The options of every path around `origin`; the nearest wins."""
        merged: Options = {}
        for root in enclosing(origin):
            merged |= self._roots.get(root, {}).get("options", {})
        return merged

    def _holds(self, root: str) -> bool:
        return bool(self._ledger.one(f"SELECT 1 FROM stored WHERE {within()}", root))

    def _moved_from(self, path: Path, given: Options) -> str | None:
        """A path that is gone, and most of whose files now stand unchanged under `path`."""
        for old in self._roots:
            tenant = self._merged(old).get("tenant_id")
            if os.path.lexists(old) or given.get("tenant_id", tenant) != tenant:
                continue
            listing = f"SELECT origin, group_concat(DISTINCT file) FROM stored WHERE {within()} GROUP BY 1 LIMIT 200"
            votes = [
                _digest(path / origin[len(old) + 1 :]) in digests.split(",")
                for origin, digests in self._ledger.run(listing, old)
            ]
            if sum(votes) * 2 > len(votes):
                return str(old)
        return None

    def _move(self, old: str, new: str) -> None:
        inherited = self._merged(old) | self._roots.get(new, {}).get("options", {})
        for root in [root for root in self._roots if contains(old, root)]:
            self._roots.setdefault(new + root[len(old) :], self._roots.pop(root))
        self._roots[new] = {"options": inherited, "moved_from": old}
        self._ledger.run(
            f"UPDATE stored SET origin = ?2 || substr(origin, length(?1) + 1), renamed = 1 WHERE {within()}", old, new
        )


def _note_name(root: str) -> str:
    return f"root-{points.digest(root)[:16]}"


def _digest(path: Path) -> str | None:
    try:
        return files.file_digest(path) if path.is_file() else None
    except ReadError:
        return None
