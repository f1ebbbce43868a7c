"""Two costs of an access filter that grow with the index, and how both stores keep them down.

The engine counts IDF anew in every call, by a pass over the visible chunks, and it tells no term's IDF. But a point's
score for one term over the real corpus, divided by its score over an empty one, is the factor that makes a search over
the empty corpus score as one over the real corpus does. So one pass serves a whole search.

ACORN keeps a dense search accurate under a narrow filter, and takes eight times as long.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ragpipe.filters import AllOf, Filter, HasId, Range, Visible
from ragpipe.records import Sparse
from ragpipe.store.memory import Memory
from ragpipe.store.protocol import Retriever, Scored

Search = Callable[[Sequence[Retriever]], list[Scored]]

MANY_POINTS = 20_000
"""Below this, the further calls take longer than they save."""

_EVERYTHING, _NOTHING = AllOf(), HasId(())
_SIZE_OF_A_TERM = 0.1
_SAMPLED = 1 / 128
_SHARE_WITHOUT_ACORN = 0.5


def with_idf(retrievers: Sequence[Retriever], memory: Memory, search: Search) -> list[Retriever]:
    """Retrievers that give the same scores with no pass over their one corpus, whose `memory` this is."""

    def count(terms: list[int]) -> dict[int, float]:
        return _idf_factors(memory.unknown("idf", [*terms, *memory.terms_to_come()]), retrievers[0].corpus, search)

    asked = (term for each in retrievers if isinstance(each.vector, Sparse) for term in each.vector.indices)
    factors = memory.each("idf", asked, count, _SIZE_OF_A_TERM)

    def weighted(retriever: Retriever) -> Retriever:
        if not (isinstance(vector := retriever.vector, Sparse) and factors.keys() >= set(vector.indices)):
            return retriever
        weights = [value * factors[term] for term, value in zip(vector.indices, vector.values, strict=True)]
        return replace(retriever, vector=Sparse(vector.indices, weights), corpus=_NOTHING)

    return list(map(weighted, retrievers))


def without_needless_acorn(
    retrievers: Sequence[Retriever], memory: Memory, points: int, count: Callable[[Filter], int]
) -> list[Retriever]:
    """It finds no more under a filter that admits half of the points. The engine's estimate of that is far too low."""

    def is_wide(retriever: Retriever) -> bool:
        if isinstance(retriever.vector, Sparse) or not isinstance(visible := retriever.filter, Visible):
            return False
        sampled = memory.one("sampled", (), lambda: count(AllOf(visible, Range("sample", lt=_SAMPLED))))
        return sampled / _SAMPLED >= _SHARE_WITHOUT_ACORN * points

    return [replace(each, acorn=False) if is_wide(each) else each for each in retrievers]


def _idf_factors(terms: Iterable[int], corpus: Filter, search: Search) -> dict[int, float]:
    """Any point with a term serves, as its own weight cancels out. A term is left out if that point goes meanwhile."""
    vectors = {term: Sparse([term], [1.0]) for term in terms}
    answers = search([Retriever(vector, _EVERYTHING, _NOTHING, 1) for vector in vectors.values()])
    holders = {term: answer[0] for term, answer in zip(vectors, answers, strict=True) if answer}
    again = [Retriever(vectors[term], HasId((point,)), corpus, 1) for term, (point, _) in holders.items()]
    # Also with no holder, so that the time taken does not tell whether a hidden chunk has a term.
    answers = search(again or [Retriever(Sparse([0], [1.0]), _NOTHING, corpus, 1)])
    real = {term: answer[0][1] for term, answer in zip(holders, answers, strict=False) if answer}
    return dict.fromkeys(vectors.keys() - holders.keys(), 1.0) | {term: real[term] / holders[term][1] for term in real}
