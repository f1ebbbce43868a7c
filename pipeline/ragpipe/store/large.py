"""The costs of an access filter that grow with the index, and how both stores keep them down. No score changes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ragpipe.filters import AllOf, Filter, HasId, Range, Visible
from ragpipe.records import Sparse
from ragpipe.store.memory import Memory
from ragpipe.store.protocol import Retriever, Scored

Search = Callable[[Sequence[Retriever]], list[Scored]]
Count = Callable[[Filter], int]

MANY_POINTS = 20_000
"""Below this, the further calls take longer than they save."""
ONE_IN = 128

_EVERYTHING, _NOTHING = AllOf(), HasId(())
_SAMPLE = Range("sample", lt=1 / ONE_IN)
_SIZE_OF_A_TERM = 0.1
_SHARE_WITHOUT_ACORN = 0.5
_MOST_TO_COMPARE = 250_000
_FIRST_HOLDERS = 24


def sampled(visible: Filter, conditions: tuple[Filter, ...], memory: Memory, count: Count) -> int:
    """How many chunks of a fixed sample, one in `ONE_IN`, meet these. Counting all takes longer than a search."""
    return memory.one("sampled", conditions, lambda: count(AllOf(visible, *conditions, _SAMPLE)))


def with_best_method(
    retrievers: Sequence[Retriever], memory: Memory, count: Count, *, on_disk: bool
) -> list[Retriever]:
    """How each dense search runs. The engine would choose by its estimate of the access filter, which is far too low.

    ACORN takes eight times as long as a plain search of the graph, and finds no more where half of the chunks are
    visible. Where few are, comparing them all is quicker than ACORN and misses none.
    """

    def chosen(retriever: Retriever) -> Retriever:
        if isinstance(retriever.vector, Sparse) or not isinstance(retriever.filter, Visible):
            return retriever
        visible = sampled(retriever.filter, (), memory, count)
        if visible >= _SHARE_WITHOUT_ACORN * memory.one("whole sample", (), lambda: count(_SAMPLE)):
            return replace(retriever, acorn=False)
        return replace(retriever, exact=True) if visible * ONE_IN <= _MOST_TO_COMPARE and not on_disk else retriever

    return list(map(chosen, retrievers))


def with_idf(retrievers: Sequence[Retriever], memory: Memory, search: Search) -> list[Retriever]:
    """Retrievers that give the same scores with no pass over their one corpus, whose `memory` this is.

    The engine counts IDF anew in every call, and tells no term's IDF. But a point's score for one term over the real
    corpus, divided by its score over an empty one, is the factor that makes a search over the empty corpus score as
    one over the real corpus does.
    """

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


def are_look_ups(retrievers: Sequence[Retriever]) -> bool:
    """Whether each asks only for the best score of one term."""
    return all(
        each.limit == 1 and isinstance(each.vector, Sparse) and len(each.vector.indices) == 1 for each in retrievers
    )


def look_up(retrievers: Sequence[Retriever], search: Search) -> list[Scored]:
    """For one term, the engine would test every point that has it against the filter. The best few mostly suffice."""
    best = search([Retriever(each.vector, _EVERYTHING, _NOTHING, _FIRST_HOLDERS) for each in retrievers])
    among = (HasId(tuple(point for point, _ in holders)) for holders in best)
    found = search([replace(each, filter=AllOf(each.filter, ids)) for each, ids in zip(retrievers, among, strict=True)])
    left = [number for number, holders in enumerate(best) if len(holders) == _FIRST_HOLDERS and not found[number]]
    for number, answer in zip(left, search([retrievers[number] for number in left]) if left else (), strict=True):
        found[number] = answer
    return found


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
