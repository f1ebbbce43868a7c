"""The query path: access filter, retrievers, fusion, reranker, hits."""

import functools
import json
import time
from typing import Any

from ragpipe import chunking
from ragpipe.encoders import Encoders
from ragpipe.errors import UsageError
from ragpipe.filters import AllOf, Filter, HasId
from ragpipe.models import DEFAULT_RERANKER, load_reranker
from ragpipe.search import retrieval
from ragpipe.search.fusion import Fusion, Scored, exact_first, stored_in
from ragpipe.search.hits import Hit, SearchResult
from ragpipe.search.query import Query, SearchOptions
from ragpipe.search.request import Request
from ragpipe.stopwatch import Stopwatch
from ragpipe.store.protocol import Retriever, Store
from ragpipe.stored import access, points
from ragpipe.stored import where as metadata

_reranker = functools.lru_cache(maxsize=2)(load_reranker)


def search(store: Store, encoders: Encoders, request: Request) -> SearchResult:
    return _search(store, encoders, request).run(stored_in(store.notes()))


def candidates(store: Store, encoders: Encoders, request: Request) -> dict[str, list[tuple[str, str, float]]]:
    return _search(store, encoders, request).candidates(request.k)


def _search(store: Store, encoders: Encoders, request: Request) -> "Search":
    known = SearchOptions.__dataclass_fields__
    given: dict[str, Any] = {n: v for n, v in request.options.items() if n in known and v is not None}
    return Search(store, encoders, request.query, SearchOptions(k=request.k, **given))


class Search:
    """One run of one query."""

    def __init__(self, store: Store, encoders: Encoders, query: Query, options: SearchOptions) -> None:
        self._store, self._encoders, self._query, self._options = store, encoders, query, options
        self._visible = access.visible_to(options.caller)
        conditions = metadata.conditions(options.where)
        self._where: Filter = AllOf(self._visible, *conditions) if conditions else self._visible
        self._watch = Stopwatch()

    def run(self, stored: Fusion) -> SearchResult:
        options = self._options
        fusion = options.over(stored)
        weights = self._weights(fusion)
        wanted = max(options.k, options.rerank_depth) if options.rerank else options.k
        # One retriever keeps its own scores, unless a fusion that rescales them was asked for.
        alone = len(weights) == 1 or weights.keys() == {"bm25", "exact"}
        fused = not alone or options.fusion not in (None, "rrf")
        depth = max(wanted, fusion.candidates) if fused else wanted
        reranker = options.rerank and _reranker(DEFAULT_RERANKER if options.rerank is True else options.rerank)
        retrievers = self._retrievers(list(weights), depth)

        started = time.perf_counter()
        with self._store.together():
            lists, ranking = retrieval.retrieve(
                self._store, retrievers, weights, fusion if fused else None, depth, self._watch
            )
            if not fused:
                # The exact list has BM25's own scores, so the two merge.
                merged = {point: score for scored in reversed(lists.values()) for point, score in scored}
                ranking = sorted(merged.items(), key=lambda pair: (-pair[1], pair[0]))
            exact = lists.get("exact", []) if options.mode == "hybrid" else []
            ranking = exact_first(ranking, exact, fusion.method if fused else "rrf")[:wanted]
            payloads = self._fetch(ranking)
        ranking = [pair for pair in ranking if pair[0] in payloads]
        if options.explain and fused:
            lists["fusion"] = ranking
        if reranker and ranking:
            with self._watch.stage("rerank"):
                scores = reranker.score(self._query.text, [_passage(payloads[point]) for point, _ in ranking])
            lists["rerank"] = sorted(
                ((point, float(score)) for (point, _), score in zip(ranking, scores, strict=True)),
                key=lambda pair: (-pair[1], pair[0]),
            )
            passing = [pair for pair in lists["rerank"] if pair[1] >= (options.min_score or 0)]
            ranking = exact_first(passing, exact, "linear") if passing else []
        hits = [
            self._hit(rank, point, score, payloads[point], lists)
            for rank, (point, score) in enumerate(ranking[: options.k], 1)
        ]

        used = {"analyse": weights.keys() != {"dense"}, "embed": "dense" in weights, "hyde": options.hyde}
        before = {stage: ms for stage, ms in self._query.watch.ms.items() if used[stage]}
        total = sum(before.values()) + (time.perf_counter() - started) * 1000
        timings = {stage: round(ms, 3) for stage, ms in {**before, **self._watch.ms, "total": total}.items()}
        return SearchResult(self._query.text, hits, timings)

    def candidates(self, depth: int) -> dict[str, list[tuple[str, str, float]]]:
        names = ["dense"] * bool(self._encoders.manifest.model) + ["bm25", "title", "exact"]
        retrievers = self._retrievers(names, depth)
        with self._store.together():
            lists, _ = retrieval.retrieve(self._store, retrievers, dict.fromkeys(names, 1.0), None, depth, self._watch)
            payloads = self._fetch([pair for scored in lists.values() for pair in scored], ("doc_id",))
        return {
            name: [
                (point, payloads[point]["doc_id"], score) for point, score in lists.get(name, []) if point in payloads
            ]
            for name in names
        }

    def _weights(self, fusion: Fusion) -> dict[str, float]:
        options = self._options
        if (options.mode == "title" or options.title_weight) and "title" not in self._encoders.analyzer.weights:
            raise UsageError("Only the analyzer ja indexes titles apart. To switch: ragpipe reindex --analyzer ja")
        dense, bm25 = fusion.weights if self._encoders.manifest.model else (0.0, 1.0)
        weights = {options.mode: 1.0}
        if options.mode == "hybrid":
            routed = options.exact and self._query.codes
            weights = {"dense": dense, "bm25": bm25, "title": options.title_weight, "exact": 1.0 if routed else 0.0}
        if options.hyde and not weights.get("dense"):
            raise UsageError("HyDE changes only the dense retriever, and this search does not use it.")
        return {name: weight for name, weight in weights.items() if weight}

    def _retrievers(self, names: list[str], depth: int) -> dict[str, Retriever]:
        built = {
            name: retrieval.retriever(
                name, self._query, self._encoders, self._options, where=self._where, visible=self._visible, depth=depth
            )
            for name in names
        }
        return {name: retriever for name, retriever in built.items() if retriever}

    def _fetch(self, scored: Scored, fields: tuple[str, ...] = points.HIT_FIELDS) -> dict[str, points.Payload]:
        """A point's id changes with its access fields, so ids that a filtered retriever gave are safe to fetch."""
        if not scored:
            return {}
        with self._watch.stage("fetch"):
            ids = HasId(tuple({point for point, _ in scored}))
            return {point.id: point.payload for point in self._store.scan(ids, fields)}

    def _hit(self, rank: int, point: str, score: float, payload: points.Payload, lists: dict[str, Scored]) -> Hit:
        return Hit(
            rank=rank,
            id=point,
            doc_id=payload["doc_id"],
            score=score,
            title=_title(payload),
            text=payload["text"],
            source=payload["source"],
            headings=tuple(payload["headings"]),
            location=payload["location"],
            chunk=points.number_of(point),
            start=payload["start"],
            metadata=json.loads(payload["metadata"]),
            explanation=self._explain(point, payload, lists) if self._options.explain else None,
        )

    def _explain(self, point: str, payload: points.Payload, lists: dict[str, Scored]) -> dict[str, Any]:
        places = {
            name: {"rank": rank, "score": score}
            for name, scored in lists.items()
            for rank, (found, score) in enumerate(scored, 1)
            if found == point
        }
        asked = self._query.terms(self._encoders)
        held = self._encoders.analyzer.document(_passage(payload), "")
        matched = (term for field in held for term in filter(set(held[field]).__contains__, asked[field]))
        return {"retrievers": places, "terms": list(dict.fromkeys(matched))}


def _title(payload: points.Payload) -> str:
    return points.shown_title(payload["title"], payload["doc_id"], payload["source"])


def _passage(payload: points.Payload) -> str:
    return chunking.passage(_title(payload), tuple(payload["headings"]), payload["text"])
