"""Ask the engine for each retriever's list and for their fusion, and settle the ties that it leaves to chance."""

from collections.abc import Mapping
from dataclasses import replace

from ragpipe.encoders import Encoders
from ragpipe.filters import AllOf, Filter, Match
from ragpipe.lexical import bm25
from ragpipe.models.language import LanguageModel
from ragpipe.records import Sparse
from ragpipe.search.fusion import RETRIEVER_NOISE, Fusion, Scored, fuse, in_order
from ragpipe.search.query import Query, SearchOptions
from ragpipe.stopwatch import Stopwatch
from ragpipe.store.protocol import EngineFusion, Retriever, Store

# Each list is asked for a little past its end, to see whether a tie crosses the cut-off.
_LOOK_AHEAD = 8


def retriever(
    name: str, query: Query, encoders: Encoders, options: SearchOptions, *, where: Filter, visible: Filter, depth: int
) -> Retriever | None:
    """None if the query gives this retriever nothing to look for."""
    vector: list[float] | Sparse
    if name == "dense":
        imagine_with = (options.language_model or LanguageModel.configured()) if options.hyde else None
        vector = query.vector(encoders, imagine_with)
    else:
        fields = {"title": 1.0} if name == "title" else encoders.analyzer.weights
        vector = bm25.query_vector(query.terms(encoders), fields)
        if not vector.indices or (name == "exact" and not query.codes):
            return None
        if name == "exact":
            where = AllOf(where, Match("codes", tuple(query.codes)))
    return Retriever(vector, where, visible, depth + _LOOK_AHEAD, exact=not options.approximate)


def retrieve(
    store: Store,
    retrievers: Mapping[str, Retriever],
    weights: Mapping[str, float],
    fusion: Fusion | None,
    depth: int,
    watch: Stopwatch,
) -> tuple[dict[str, Scored], Scored]:
    """Each retriever's list and the fused one, which is empty without `fusion`.

    Both come from one call. The engine ranks tied points in the order in which it happens to store them, so where a
    list holds a tie, the fusion is done again here with ties in the order of ids.
    """
    if not retrievers:
        return {}, []
    shares = [weights[name] for name in retrievers]
    in_engine = None
    if fusion and (fusion.method == "rrf" or (fusion.method == "dbsf" and set(shares) == {1.0})):
        in_engine = EngineFusion(depth, fusion.rrf_k if fusion.method == "rrf" else None, shares)
    with watch.stage("retrieve"):
        answers = store.search(list(retrievers.values()), in_engine)
        lists = {
            name: _past_the_last_tie(store, retriever, answer, depth)
            for (name, retriever), answer in zip(retrievers.items(), answers, strict=False)
        }
    tied = any(len({score for _, score in scored[: depth + 1]}) < len(scored[: depth + 1]) for scored in lists.values())
    lists = {name: scored[:depth] for name, scored in lists.items()}
    if not fusion:
        return lists, []
    with watch.stage("fuse"):
        members = {point for scored in lists.values() for point, _ in scored}
        # An approximate search that goes a little deeper, or a write in between, can find other points.
        if len(answers) > len(lists) and not tied and members == {point for point, _ in answers[-1]}:
            return lists, in_order(answers[-1])
        return lists, fuse(list(lists.values()), shares, fusion.method, fusion.rrf_k)


def _past_the_last_tie(store: Store, retriever: Retriever, answer: Scored, depth: int) -> Scored:
    scored = in_order(answer, RETRIEVER_NOISE)
    while len(scored) == retriever.limit and scored[-1][1] == scored[depth - 1][1]:
        retriever = replace(retriever, limit=retriever.limit * 8)
        scored = in_order(store.search([retriever])[0], RETRIEVER_NOISE)
    return scored
