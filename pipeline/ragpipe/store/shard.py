"""One open shard of Qdrant's embedded engine, spoken to in ragpipe's terms."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar, cast

import qdrant_edge as edge

from ragpipe import filters
from ragpipe.records import Manifest, Sparse
from ragpipe.store import files, journal, large, packing, protocol
from ragpipe.store.engine_config import engine_config
from ragpipe.store.memory import Memories, Memory
from ragpipe.store.protocol import DENSE, SPARSE, Point, Retriever, Scored

# These have about as many values as there are points, so loading their indexes into memory slows every opening.
_MAPPED_FIELDS = (packing.FACETS, "sample", "ranges[].key", "ranges[].value", "modified")
_WITHOUT_WORDS = edge.PayloadSelector.Exclude([packing.WORDS, packing.FACETS])
_FEW_WORDS = 24
_POINTS_OF_A_RARE_WORD = 50
_MOST_ANSWERS = 100

T = TypeVar("T")


class Shard:
    def __init__(self, path: Path, log: journal.Journal) -> None:
        """Opening makes the changes that `log` holds past its position."""
        self.path, self.journal = path, log
        files.read_ahead(path)
        self.engine = edge.EdgeShard.load(str(path))
        self._answers: dict[Hashable, Any] = {}
        self._memories = Memories()
        try:
            self._unindexed = packing.INDEXES.keys() - self.engine.info().payload_schema.keys()
            """A field gets its index when a point first has it, as each index slows every opening and optimisation."""
            for change in log.unread() if log.path.exists() else ():
                self.apply(change)
        except BaseException:
            # Left to the garbage collector, the engine would write to files that another process may have by then.
            self.engine.close()
            raise

    @staticmethod
    def create(path: Path, manifest: Manifest) -> None:
        path.mkdir()
        words = edge.TextIndexParams(
            edge.TokenizerType.Whitespace, lowercase=False, enable_hnsw=False, memory=edge.Memory.Cached
        )
        with closing(edge.EdgeShard.create(str(path), engine_config(manifest))) as engine:
            engine.update(edge.UpdateOperation.create_field_index(packing.WORDS, words))

    @staticmethod
    def optimize(path: Path, manifest: Manifest, *, merge: bool, is_large: bool) -> None:
        """Index what is new. Merging gives one segment with no deleted point, at the cost of indexing all again."""
        config = engine_config(manifest, merge=merge, is_large=is_large)
        with closing(edge.EdgeShard.load(str(path), config)) as engine:
            engine.optimize()

    def write(self, change: journal.Change) -> None:
        """The journal gets a change only once the engine has taken it, or a bad one would fail every opening."""
        match change:
            case journal.Upsert(points):
                names = {name for point in points for name in point.payload}
            case journal.SetFields(_, fields):
                names = set(fields)
            case _:
                names = set()
        indexes = [journal.AddIndex(field) for field in sorted(self._unindexed) if field.partition("[")[0] in names]
        for step in (*indexes, change):
            self.apply(step)
            self.journal.append(step)

    def apply(self, change: journal.Change) -> None:
        self._answers.clear()
        self._memories = Memories()
        match change:
            case journal.Upsert(points):
                update = edge.UpdateOperation.upsert_points([edge.Point(p.id, _vectors(p), p.payload) for p in points])
            case journal.SetVectors(vectors):
                there = [edge.PointVectors(point, {DENSE: vectors[point]}) for point in self.existing(list(vectors))]
                update = edge.UpdateOperation.update_vectors(there)
            case journal.SetFields(ids, fields):
                update = edge.UpdateOperation.set_payload(list(self.existing(ids)), fields)
            case journal.Delete(ids):
                update = edge.UpdateOperation.delete_points(list(ids))
            case journal.AddIndex(field):
                update = edge.UpdateOperation.create_field_index(field, _index(field))
                self._unindexed.discard(field)
        self.engine.update(update)

    def existing(self, ids: Sequence[str]) -> list[str]:
        return [str(record.id) for record in self.engine.retrieve(list(ids), False, False)]

    def facet(self, where: filters.Filter) -> dict[str, int]:
        if packing.FACETS in self._unindexed:
            return {}
        among = self._unless_universal(where)
        hits = self.engine.facet(edge.FacetRequest(packing.FACETS, protocol.MOST_FACETS, True, among)).hits
        return packing.facet_counts({str(hit.value): hit.count for hit in hits if hit.count})

    def count(self, where: filters.Filter | None = None) -> int:
        # An access filter names the present moment, so only its open part is ever asked for twice.
        key = tuple(c.open if self._admits_every_chunk(c) else c for c in _conditions(where))
        return self._remembered(("count", key), lambda: self._count(where))

    def page(
        self, where: filters.Filter | None, fields: Sequence[str] | None, dense: bool, offset: Any, limit: int
    ) -> tuple[list[Point], Any]:
        payload, vectors = _payload_to_read(fields), [DENSE] if dense else False
        conditions, chunks_only = self._without_universal(where) if where else ((), False)
        records: Any
        match conditions:
            case [filters.HasId(ids)] if offset is None and len(ids) <= limit:
                records, following = self.engine.retrieve(sorted(set(ids)), payload, vectors), None
            case _:
                among = self._all_of(conditions)
                records, following = self.engine.scroll(edge.ScrollRequest(offset, limit, among, payload, vectors))
        found = [
            Point(str(r.id), packing.unpack(r.payload or {}, fields), (r.vector or {}).get(DENSE)) for r in records
        ]
        return [p for p in found if not (chunks_only and p.id.startswith(protocol.BOOKKEEPING_IDS))], following

    def memory(self, visible: filters.Filter) -> Memory:
        if isinstance(visible, filters.Visible) and self._admits_every_chunk(visible):
            visible = visible.open
        return self._memories.of(visible, self._count)

    def search(
        self, retrievers: Sequence[Retriever], memory: Memory | None, *, idf_is_right: bool, on_disk: bool
    ) -> list[Scored]:
        """`idf_is_right`: the shard holds no deleted or overwritten chunk, which the engine's own IDF would count."""

        def run(retrievers: Sequence[Retriever]) -> list[Scored]:
            requests = [self._request(retriever, idf_is_right) for retriever in retrievers]
            answers = self.engine.query_batch(edge.QueryBatchRequest(requests))
            return [[(str(point.id), point.score) for point in answer] for answer in answers]

        if memory and self.count() >= large.MANY_POINTS:
            retrievers = large.with_best_method(retrievers, memory, self._count, on_disk=on_disk)
            if not (idf_is_right and self._admits_every_chunk(retrievers[0].corpus)):
                retrievers = large.with_idf(retrievers, memory, run)
            if large.are_look_ups(retrievers) and not self._admits_every_chunk(retrievers[0].filter):
                return large.look_up(retrievers, run)
        return run(retrievers)

    def _count(self, where: filters.Filter | None) -> int:
        return self.engine.count(edge.CountRequest(True, self._filter(where) if where else None))

    def _request(self, retriever: Retriever, idf_is_right: bool) -> edge.QueryRequest:
        if isinstance(retriever.vector, Sparse):
            name, corpus = SPARSE, self._unless_universal(retriever.corpus)
            is_free = idf_is_right and corpus is None
            params = edge.SearchParams(idf=None if is_free else edge.IdfParams(corpus or edge.Filter()))
        else:
            name = DENSE
            params = edge.SearchParams(
                hnsw_ef=retriever.beam,
                exact=retriever.exact,
                quantization=edge.QuantizationSearchParams(rescore=True, oversampling=protocol.OVERSAMPLING),
                acorn=edge.AcornSearchParams(enable=retriever.acorn),
            )
        query = edge.Query.Nearest(_vector(retriever.vector), using=name)
        where = self._unless_universal(retriever.filter)
        return edge.QueryRequest(retriever.limit, query=query, filter=where, params=params, with_payload=False)

    def _unless_universal(self, where: filters.Filter) -> edge.Filter | None:
        """For a request that only chunks can answer: drop an access filter that every chunk passes."""
        return self._all_of(self._without_universal(where)[0])

    def _without_universal(self, where: filters.Filter) -> tuple[Sequence[filters.Filter], bool]:
        """The conditions of `where`, less any that admits exactly the chunks; and whether there was one."""
        conditions = _conditions(where)
        left = [condition for condition in conditions if not self._admits_every_chunk(condition)]
        return left, len(left) < len(conditions)

    def _all_of(self, conditions: Sequence[filters.Filter]) -> edge.Filter | None:
        if len(conditions) > 1:
            return self._filter(filters.AllOf(*conditions))
        return self._filter(conditions[0]) if conditions else None

    def _admits_every_chunk(self, where: filters.Filter) -> bool:
        return isinstance(where, filters.Visible) and self._every_chunk_meets(where.open)

    def _every_chunk_meets(self, gate: filters.Match) -> bool:
        return self._remembered(
            ("universal", gate), lambda: self.count(gate) + self.count(protocol.BOOKKEEPING) == self.count()
        )

    def _is_unused(self, name: str) -> bool:
        return name in self._unindexed or f"{name}[].key" in self._unindexed

    def _any_of_many_words(self, field: str, values: Sequence[str]) -> Any:
        """The engine tests a point against each word in turn, so many rare words are first turned into their points."""
        condition = _any_word(field, values)
        among = edge.Filter(must=[condition])
        count = self.engine.count(edge.CountRequest(exact=True, filter=among))
        if count > _POINTS_OF_A_RARE_WORD * len(values):
            return condition
        holders, _ = self.engine.scroll(edge.ScrollRequest(limit=count + 1, filter=among, with_payload=False))
        return edge.HasIdCondition({holder.id for holder in holders})

    def _remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Answers are kept until our own next change: nobody else can write while the shard is open."""
        found = self._answers.pop(question) if question in self._answers else answer()
        if len(self._answers) >= _MOST_ANSWERS:
            del self._answers[next(iter(self._answers))]  # The one that was asked for longest ago.
        self._answers[question] = found
        return cast(T, found)

    def _filter(self, where: filters.Filter) -> edge.Filter:
        condition = self._condition(where)
        return condition if isinstance(condition, edge.Filter) else edge.Filter(must=[condition])

    def _condition(self, where: filters.Filter) -> Any:
        match where:
            case filters.Match("policy", policies):
                if not policies or self._is_unused(packing.POLICY):
                    return edge.HasIdCondition(set())
                return self._remembered(where, lambda: _any_policy(policies))
            case filters.Match(key) | filters.Range(key) | filters.Nested(key) if self._is_unused(key):
                # With no index to say that no point matches, the engine would read them all.
                return edge.HasIdCondition(set())
            case filters.Match(key, values) if key in packing.WORD_FIELDS:
                if len(values) > _FEW_WORDS:
                    return self._remembered(("words", where), lambda: self._any_of_many_words(key, values))
                return _any_word(key, values) if values else edge.HasIdCondition(set())
            case filters.Match(key, values):
                return edge.FieldCondition(key, match=edge.MatchAny(list(values)))
            case filters.Range(key, gt, gte, lt, lte):
                return edge.FieldCondition(key, range=edge.RangeFloat(gt=gt, gte=gte, lt=lt, lte=lte))
            case filters.HasId(ids):
                return edge.HasIdCondition(set(ids))
            case filters.HasVector(name):
                return edge.HasVectorCondition(name)
            case filters.Nested(key, inner):
                return edge.NestedCondition(key, self._filter(inner))
            case filters.Not(inner):
                return edge.Filter(must_not=[self._condition(inner)])
            case filters.AllOf():
                return edge.Filter(must=[self._condition(inner) for inner in where.conditions])
            case filters.Visible(is_open) if self._admits_every_chunk(where):
                return self._condition(is_open)
            case filters.Visible(shortcut=filters.Shortcut(premise, simpler)) if self._every_chunk_meets(premise):
                return self._remembered(where, lambda: self._condition(simpler))
            case filters.Visible(is_open, guarded):
                # One search uses it many times.
                return self._remembered(where, lambda: self._condition(filters.AnyOf(is_open, guarded)))
            case filters.AnyOf():
                return edge.Filter(should=[self._condition(inner) for inner in where.conditions])


def _index(field: str) -> Any:
    memory = edge.Memory.Cached if field in _MAPPED_FIELDS else None
    options: dict[str, Any] = {"enable_hnsw": field in protocol.GRAPH_FIELDS, "memory": memory}
    if packing.INDEXES[field] == "integer":
        return edge.IntegerIndexParams(lookup=True, range=False, **options)
    return (edge.KeywordIndexParams if packing.INDEXES[field] == "keyword" else edge.FloatIndexParams)(**options)


def _any_policy(policies: Sequence[str]) -> edge.FieldCondition:
    return edge.FieldCondition(packing.POLICY, match=edge.MatchAny(list(map(packing.policy_number, policies))))


def _payload_to_read(fields: Sequence[str] | None) -> Any:
    if fields is None or packing.ONLY_AS_WORDS in fields:
        return True
    return _WITHOUT_WORDS if fields else False


def _any_word(field: str, values: Sequence[str]) -> edge.FieldCondition:
    return edge.FieldCondition(packing.WORDS, match=edge.MatchTextAny(packing.words(field, values)))


def _conditions(where: filters.Filter | None) -> tuple[Any, ...]:
    return where.conditions if isinstance(where, filters.AllOf) else (where,) if where else ()


def _vectors(point: Point) -> dict[str, Any]:
    named = {DENSE: point.dense, SPARSE: point.sparse}
    return {name: _vector(vector) for name, vector in named.items() if vector is not None}


def _vector(vector: list[float] | Sparse) -> Any:
    return edge.SparseVector(vector.indices, vector.values) if isinstance(vector, Sparse) else vector
