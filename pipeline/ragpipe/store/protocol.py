"""What ragpipe needs of Qdrant, in its own terms. One contract suite holds both stores to it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import msgspec

from ragpipe.errors import StoreError
from ragpipe.filters import AllOf, Filter, HasVector, Match, Not
from ragpipe.records import FORMAT, Layout, Manifest, ModelSpec, Sparse
from ragpipe.store.memory import Memory

DENSE = "dense"
SPARSE = "bm25"
PAGE = 500
OVERSAMPLING = 2.0
MOST_FACETS = 1_000_000

BOOKKEEPING = Match("gate", ("bookkeeping",))
BOOKKEEPING_IDS = "ffffffff-ffff"
"""The points that have no vectors, and how their ids begin."""
WITHOUT_VECTOR = AllOf(Not(BOOKKEEPING), Not(HasVector(DENSE)))
"""The chunks that still wait for their dense vector."""

PAYLOAD_INDEXES = {
    "tenant_id": "keyword",
    "gate": "keyword",
    "acl": "keyword",
    "policy": "keyword",
    "classification": "float",
    "valid_from": "float",
    "valid_until": "float",
    "keywords": "keyword",
    "tags": "keyword",
    "ranges[].key": "keyword",
    "ranges[].value": "float",
    "scopes": "keyword",
    "modified": "float",
    "sample": "float",
    "lookup": "keyword",
}
"""Every field that any filter names."""
TENANT_FIELD = "tenant_id"
FACET_FIELD = "scopes"
GRAPH_FIELDS = ("gate", "acl")
"""The fields for which the dense index gets extra links, so that it stays connected under an access filter."""
GRAPH: dict[str, Any] = {"m": 32, "ef_construct": 128, "full_scan_threshold": 10_000}
"""Twice Qdrant's default links, which keeps more of the graph within reach under a filter."""

Scored = list[tuple[str, float]]


def is_facet(value: str) -> bool:
    """Whether this value of `FACET_FIELD` is listed. A single file's name is only filtered by."""
    return not value.startswith("file:")


class ReadOnlyError(StoreError):
    """The folder's permissions, its mount or the server's key do not allow this change."""


class Point(msgspec.Struct, frozen=True):
    id: str
    payload: dict[str, Any]
    dense: list[float] | None = None
    sparse: Sparse | None = None


@dataclass(frozen=True, slots=True)
class Retriever:
    """One ranked list: the points nearest to a dense or a sparse vector, among those that meet `filter`."""

    vector: list[float] | Sparse
    filter: Filter
    corpus: Filter
    """The points that IDF is taken over. Without one, Qdrant would count deleted and hidden points."""
    limit: int
    exact: bool = False
    acorn: bool = True
    """Whether a dense search also looks past the neighbours that `filter` leaves out."""

    @property
    def beam(self) -> int:
        """The width of an approximate dense search."""
        return max(320, self.limit)


@dataclass(frozen=True, slots=True)
class EngineFusion:
    """A fusion of the first `depth` points of each retriever that Qdrant does itself: RRF, or without a k, DBSF."""

    depth: int
    rrf_k: int | None
    weights: list[float]
    """One for each retriever."""

    @property
    def engine_k(self) -> int | None:
        # Qdrant counts ranks from 0, so the textbook constant is one higher there.
        return None if self.rrf_k is None else self.rrf_k + 1


class Store(Protocol):
    name: str
    """How messages call this index."""
    location: str
    """Its folder, or its server's URL."""
    home: Path | None
    """The folder that travels with the index, if it is on this machine."""
    shared: bool
    """Whether others may write while we do."""
    options: str
    """The command-line options that name this index."""

    def describe(self) -> Manifest | None:
        """Read the manifest anew; None if there is no index yet. Later calls raise ReplacedError once it is stale."""

    def create(self, manifest: Manifest) -> None: ...

    def notes(self) -> dict[str, Any]:
        """Small JSON values kept with the index."""

    def set_note(self, key: str, value: Any) -> None:
        """None removes the note."""

    def writing(self, patience: float = 0) -> AbstractContextManager[None]:
        """Surrounds a series of changes. On leaving it they are durable. `patience`: seconds to wait for a writer."""

    def publish(self) -> None:
        """Make the changes so far durable, and seen by every reader."""

    def verify(self) -> None:
        """Raise if the engine's data cannot be reached, or is not all there."""

    def start_afresh(self) -> bool:
        """If the engine's data is damaged, set it aside for an empty index with the same manifest and notes."""

    def together(self) -> AbstractContextManager[None]:
        """Surrounds calls that should see, or leave, one state where the store can arrange that."""

    def upsert(self, points: Sequence[Point], *, replacing: Filter | None = None) -> None:
        """With `replacing`, a point is written only over one that is stored and meets that filter."""

    def set_vectors(self, vectors: Mapping[str, list[float]]) -> None:
        """Give points their dense vectors, and leave the rest of each as it is. Ids that are not there are skipped."""

    def delete(self, ids: Sequence[str]) -> None: ...

    def set_fields(self, where: Filter, fields: Mapping[str, Any]) -> None:
        """Change some fields, and leave the rest of each point as it is. Of the keywords, only gate, acl, policy."""

    def scan(
        self,
        where: Filter | None = None,
        fields: Sequence[str] | None = None,
        *,
        dense: bool = False,
        limit: int | None = None,
    ) -> Iterator[Point]:
        """Points in the order of their ids, with all of their payload or only `fields`.

        `tags` may come back in a form that is only good for writing them again.
        """

    def count(self, where: Filter) -> int: ...

    def facet(self, where: Filter) -> dict[str, int]:
        """Each facet, and the number of points that have it."""

    def search(
        self, retrievers: Sequence[Retriever], fusion: EngineFusion | None = None, memory: Memory | None = None
    ) -> list[Scored]:
        """Each retriever's list and then, with `fusion`, the whole fused list, from one call of the Query API.

        A store may leave the fused list out, for the caller to work out from the others. `memory` is that of the
        retrievers' one corpus, and spares a large index from counting IDF in every call.
        """

    def memory(self, visible: Filter, so_far: Memory | None = None) -> Memory:
        """What has been learned of exactly these chunks: by earlier searches if none has changed, or `so_far`."""

    def optimize(self, *, midway: bool = False, quick: bool = False) -> None:
        """Build the engine's indexes if enough has changed, and erase what was deleted or overwritten from the disk.

        `midway`: more changes are coming. `quick`: a program is waiting, so erasing is left to a later call.
        """

    def size(self) -> int | None:
        """Bytes on disk, where they can be known."""

    def successor(self, manifest: Manifest) -> "Store":
        """A collection to take this one's place. An unfinished one with the same manifest is continued."""

    def promote(self, successor: "Store") -> AbstractContextManager[None]:
        """Switch to the successor in one step. Until the context is left, this object still reads the old points."""

    def confirm(self) -> None:
        """Raise ReplacedError if what has been written went to a collection that is no longer the index."""

    def destroy(self) -> None: ...

    def close(self) -> None: ...


def manifest_to_json(manifest: Manifest) -> dict[str, Any]:
    return asdict(manifest)


def manifest_from_json(stored: Any, name: str) -> Manifest:
    try:
        fields = dict(stored)
        if (version := fields["format"]) > FORMAT:
            raise StoreError(f"{name} has format {version}, and this ragpipe reads up to {FORMAT}. Upgrade ragpipe.")
        model = fields["model"] and ModelSpec(**fields["model"] | {"probe": tuple(fields["model"].get("probe", ()))})
        return Manifest(**{**fields, "model": model, "layout": Layout(**fields["layout"])})
    except (KeyError, TypeError, ValueError) as error:
        raise StoreError(
            f"The description of {name} is damaged. Restore a backup, or ingest into a new index."
        ) from error
