"""IDF over a large set of visible chunks, which the engine would count anew in every call.

The engine tells no term's IDF. But a point's score for one term over the real corpus, divided by its score over an
empty one, is the factor that makes a search over the empty corpus score as one over the real corpus does.
"""

from collections.abc import Iterable

import qdrant_edge as edge

from ragpipe.store.protocol import SPARSE

OVER_NOTHING = edge.SearchParams(idf=edge.IdfParams(edge.Filter(must=[edge.HasIdCondition(set())])))


def factors(engine: edge.EdgeShard, terms: Iterable[int], corpus: edge.Filter) -> dict[int, float]:
    """It takes one pass over the corpus. Any point with the term serves, as its own weight cancels out."""

    def best(
        terms: Iterable[int], among: edge.Filter | None, params: edge.SearchParams
    ) -> list[list[edge.ScoredPoint]]:
        queries = (edge.Query.Nearest(edge.SparseVector([term], [1.0]), using=SPARSE) for term in terms)
        requests = [edge.QueryRequest(1, query=q, filter=among, params=params, with_payload=False) for q in queries]
        return engine.query_batch(edge.QueryBatchRequest(requests))

    found = dict.fromkeys(terms, 1.0)
    holders = {term: answer[0] for term, answer in zip(found, best(found, None, OVER_NOTHING), strict=True) if answer}
    among = edge.Filter(must=[edge.HasIdCondition({holder.id for holder in holders.values()})])
    # Also with no holder, so that the time taken does not tell whether a hidden chunk has a term.
    real = best(holders or [0], among, edge.SearchParams(idf=edge.IdfParams(corpus)))
    return found | {term: a[0].score / holder.score for (term, holder), a in zip(holders.items(), real, strict=False)}
