"""An index on a Qdrant server. The user's name is an alias of `NAME__ragpipe_N`, whose metadata is the manifest.

Requests name the collection, never the alias, so that a query is never answered from vectors of another model.
"""

import re
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qdrant_client import QdrantClient, models

from ragpipe.errors import ReplacedError, StoreError, UsageError
from ragpipe.filters import Filter, HasId, Visible
from ragpipe.records import Layout, Manifest
from ragpipe.store import large, protocol, requests
from ragpipe.store.connection import AlreadyThereError, Connection
from ragpipe.store.memory import Memory
from ragpipe.store.protocol import DENSE, EngineFusion, Point, Retriever, Scored, Store

_GENERATION = "__ragpipe_"
_NOTE = "ragpipe:"
_NOTES_LIFETIME = 5.0
# It takes a request for each term, which costs more on a server than in a folder.
_POINTS_TO_KEEP_IDF = 10 * large.MANY_POINTS


class ServerStore:
    home: Path | None = None
    shared = True

    def __init__(self, connection: Connection, alias: str, collection: str = "") -> None:
        if not re.fullmatch(r"\w[\w.-]{0,199}", alias):
            raise UsageError(f"A collection's name has letters, digits, '_', '.' and '-', unlike {alias!r}.")
        self.name = f"{connection.address} (collection {alias})"
        self.location = connection.address
        self.options = shlex.join(["--index", connection.address, "--collection", alias])
        self._connection, self._alias, self._collection = connection, alias, collection
        self._is_successor = bool(collection)
        self._call = connection.call
        self._limits = requests.Limits()
        self._points, self._layout = 0, Layout()
        self._notes: dict[str, Any] = {}
        self._notes_read = -_NOTES_LIFETIME
        self._writers = 0

    def describe(self) -> Manifest | None:
        collection = self._aliased()
        if collection is None:
            if self._exists(self._alias):
                self._refuse_unseen_alias()
            return None
        manifest = self._manifest(collection)
        self._collection = collection
        return manifest

    def create(self, manifest: Manifest) -> None:
        first = f"{self._alias}{_GENERATION}1"
        # Two ingests may start together, and one may have been killed before it set the alias.
        if self._make(first, manifest) != manifest:
            raise StoreError(f"{self.name} is being made with other options. Use the same ones, or delete {first}.")
        self._point_alias_at(first)
        self._collection = first

    def notes(self) -> dict[str, Any]:
        if self._writers or time.monotonic() - self._notes_read > _NOTES_LIFETIME:
            self._manifest(self._collection)
        return dict(self._notes)

    def set_note(self, key: str, value: Any) -> None:
        # The server merges metadata by key, so writers of different notes do not undo each other.
        self._call(lambda client: client.update_collection(self._collection, metadata={_NOTE + key: value}))
        self._wait_for_every_node()
        self._notes_read = -_NOTES_LIFETIME

    @contextmanager
    def writing(self, patience: float = 0) -> Iterator[None]:
        before, self._connection.patience = self._connection.patience, self._connection.write_patience
        self._writers += 1
        try:
            yield
        finally:
            self._writers -= 1
            self._connection.patience = before

    def publish(self) -> None:
        """Each write is waited for."""

    def verify(self) -> None:
        self.count(protocol.BOOKKEEPING)

    def start_afresh(self) -> bool:
        return False

    def together(self) -> AbstractContextManager[None]:
        return nullcontext()

    def upsert(self, points: Sequence[Point], *, replacing: Filter | None = None) -> None:
        only: dict[str, Any] = {}
        if replacing:
            only = {"update_mode": models.UpdateMode.UPDATE_ONLY, "update_filter": requests.as_filter(replacing)}

        def send(batch: list[models.PointStruct]) -> None:
            self._call(lambda client: _applied(client.upsert(self._collection, batch, wait=True, **only)))

        for batch in requests.point_batches(points, self._limits.points):
            send(batch)

    def set_vectors(self, vectors: Mapping[str, list[float]]) -> None:
        def send(batch: list[models.PointStruct]) -> None:
            changes = [models.PointVectors(id=point.id, vector=point.vector) for point in batch]
            self._call(lambda client: _applied(client.update_vectors(self._collection, changes, wait=True)))

        # The server refuses the whole request if it lacks one of the points.
        points = [Point(there.id, {}, vectors[there.id]) for there in self.scan(HasId(tuple(vectors)), ())]
        for batch in requests.point_batches(points, self._limits.points):
            send(batch)

    def delete(self, ids: Sequence[str]) -> None:
        selector = models.PointIdsList(points=list(ids))
        self._call(lambda client: _applied(client.delete(self._collection, selector, wait=True)))

    def set_fields(self, where: Filter, fields: Mapping[str, Any]) -> None:
        among = requests.as_filter(where)
        self._call(lambda client: _applied(client.set_payload(self._collection, dict(fields), among, wait=True)))

    def count(self, where: Filter) -> int:
        among = requests.as_filter(where)
        return self._call(lambda client: client.count(self._collection, among, exact=self._limits.exact)).count

    def facet(self, where: Filter) -> dict[str, int]:
        key = protocol.FACET_FIELD
        among, most = requests.as_filter(where), self._limits.hits or protocol.MOST_FACETS
        found = self._call(lambda client: client.facet(self._collection, key, among, most)).hits
        counts = {str(hit.value): hit.count for hit in found}
        if len(found) == most:
            counts = Counter(value for point in self.scan(where, (key,)) for value in point.payload.get(key, ()))
        return {value: count for value, count in counts.items() if count and protocol.is_facet(value)}

    def scan(
        self,
        where: Filter | None = None,
        fields: Sequence[str] | None = None,
        *,
        dense: bool = False,
        limit: int | None = None,
    ) -> Iterator[Point]:
        collection, offset, left = self._collection, None, sys.maxsize if limit is None else limit

        def page(client: QdrantClient) -> tuple[list[Any], Any]:
            return client.scroll(
                collection,
                scroll_filter=requests.as_filter(where) if where else None,
                limit=min(protocol.PAGE, self._limits.hits or left, left),
                offset=offset,
                with_payload=True if fields is None else list(fields) or False,
                with_vectors=[DENSE] if dense else False,
            )

        while left:
            records, offset = self._call(page)
            left -= len(records)
            yield from (Point(str(r.id), r.payload or {}, (r.vector or {}).get(DENSE)) for r in records)
            if offset is None:
                return

    def search(
        self, retrievers: Sequence[Retriever], fusion: EngineFusion | None = None, memory: Memory | None = None
    ) -> list[Scored]:
        if memory and self._points >= large.MANY_POINTS:
            retrievers = large.with_best_method(retrievers, memory, self.count, on_disk=self._layout.on_disk)
            corpus = memory.one("corpus", (), partial(self._simplest, retrievers[0].corpus))
            retrievers = [replace(retriever, corpus=corpus) for retriever in retrievers]
            # Each shard has its own IDF.
            if self._layout.shards == 1:
                if self._points >= _POINTS_TO_KEEP_IDF:
                    retrievers = large.with_idf(retrievers, memory, self.search)
                if large.are_look_ups(retrievers):
                    return large.look_up(retrievers, self.search)
        batch = requests.searches(retrievers, fusion, self._limits)
        answers = self._call(lambda client: client.query_batch_points(self._collection, batch))
        return [[(str(point.id), point.score) for point in answer.points] for answer in answers]

    def memory(self, visible: Filter, so_far: Memory | None = None) -> Memory:
        """A server does not tell whether someone else has written, so each search starts afresh."""
        return so_far or Memory()

    def optimize(self, *, midway: bool = False, quick: bool = False) -> None:
        """The server optimises in the background."""

    def size(self) -> int | None:
        return None

    def successor(self, manifest: Manifest) -> Store:
        # Left by a reindex that was killed just after its switch.
        self._drop(self._generation(-1))
        following = ServerStore(self._connection, self._alias, self._generation(+1))
        if following._make(following._collection, manifest) != manifest:
            self._drop(following._collection)
            following._make(following._collection, manifest)
        return following

    @contextmanager
    def promote(self, successor: Store) -> Iterator[None]:
        assert isinstance(successor, ServerStore)
        old = self._collection
        if self._aliased() != old:
            raise StoreError(f"Another reindex of {self.name} finished first. Check `ragpipe status`.")
        self._point_alias_at(successor._collection)
        yield
        self._drop(old)

    def confirm(self) -> None:
        if not self._is_successor and self._aliased() != self._collection:
            raise ReplacedError(f"{self.name} was rebuilt while this command ran. Run it again.")

    def destroy(self) -> None:
        if self.describe():
            # An interrupted reindex may have left a collection before or after it.
            for step in (-1, +1, 0):
                self._drop(self._generation(step))

    def close(self) -> None:
        self._connection.close()

    def _simplest(self, corpus: Filter) -> Filter:
        """Only for counting IDF. A write may falsify the shortcut's premise, so it never decides what is shown."""
        if not (isinstance(corpus, Visible) and corpus.shortcut):
            return corpus
        premise = corpus.shortcut.premise
        allowed = {*premise.values, *protocol.BOOKKEEPING.values}
        in_use = self._call(lambda client: client.facet(self._collection, premise.key, limit=len(allowed) + 1)).hits
        return corpus.shortcut.condition if allowed.issuperset(hit.value for hit in in_use) else corpus

    def _generation(self, step: int) -> str:
        return f"{self._alias}{_GENERATION}{int(self._collection.rpartition(_GENERATION)[2]) + step}"

    def _aliased(self) -> str | None:
        aliases = self._call(lambda client: client.get_aliases()).aliases
        return next((entry.collection_name for entry in aliases if entry.alias_name == self._alias), None)

    def _point_alias_at(self, collection: str) -> None:
        # Making an alias that exists moves it, in one step.
        alias = models.CreateAlias(collection_name=collection, alias_name=self._alias)
        self._call(lambda client: client.update_collection_aliases([models.CreateAliasOperation(create_alias=alias)]))

    def _wait_for_every_node(self) -> None:
        """A cluster answers a change of metadata before all nodes have it, but waits for them when an alias is made."""
        name = f"{self._collection}_synced"
        steps: list[models.AliasOperations] = [
            models.CreateAliasOperation(
                create_alias=models.CreateAlias(collection_name=self._collection, alias_name=name)
            ),
            models.DeleteAliasOperation(delete_alias=models.DeleteAlias(alias_name=name)),
        ]
        self._call(lambda client: client.update_collection_aliases(steps))

    def _exists(self, collection: str) -> bool:
        return self._call(lambda client: client.collection_exists(collection))

    def _manifest(self, collection: str) -> Manifest:
        """Read a collection's manifest, notes, size and request limits. One that ragpipe did not make is refused."""
        found = self._call(lambda client: client.get_collection(collection))
        config = found.config
        metadata = config.metadata or {}
        if "ragpipe" not in metadata or not re.search(rf"{_GENERATION}\d+$", collection):
            raise self._foreign(collection)
        self._notes = {k.removeprefix(_NOTE): v for k, v in metadata.items() if k.startswith(_NOTE) and v is not None}
        self._notes_read = time.monotonic()
        self._limits = requests.Limits.of(config.strict_mode_config)
        manifest = protocol.manifest_from_json(metadata["ragpipe"], self.name)
        self._points, self._layout = found.points_count or 0, manifest.layout
        return manifest

    def _make(self, collection: str, manifest: Manifest) -> Manifest:
        if not self._exists(collection):
            with suppress(AlreadyThereError):
                self._call(lambda client: client.create_collection(collection, **requests.collection(manifest)))
        found = self._manifest(collection)

        def index(field: str) -> None:
            self._call(lambda client: client.create_payload_index(collection, field, requests.payload_index(field)))

        for field in protocol.PAYLOAD_INDEXES:
            index(field)
        return found

    def _drop(self, collection: str) -> None:
        if self._exists(collection):
            self._manifest(collection)
            self._call(lambda client: client.delete_collection(collection))

    def _refuse_unseen_alias(self) -> None:
        """A key that covers the alias and not the collection behind it is not shown the alias, but may follow it."""
        if "ragpipe" not in (self._call(lambda client: client.get_collection(self._alias)).config.metadata or {}):
            raise self._foreign(self._alias)
        raise StoreError(
            f"The key in QDRANT_API_KEY is scoped too narrowly for {self.name}, or this is a copy under another name. "
            f"The key has to cover both {self._alias} and the collection behind it, {self._alias}{_GENERATION}N."
        )

    def _foreign(self, collection: str) -> StoreError:
        return StoreError(
            f"{self._connection.address} has a collection {collection} that ragpipe did not make, and it is left "
            "alone. Choose another name with --collection."
        )


def _applied(result: models.UpdateResult) -> None:
    """A write that the server has only queued is sent again: old versions must not go before it is stored."""
    if result.status != models.UpdateStatus.COMPLETED:
        raise TimeoutError(f"a write is still {result.status.value}")
