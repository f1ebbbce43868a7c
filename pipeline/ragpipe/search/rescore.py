"""The default fusion: RRF chooses the candidates, and their scores put them in order.

A rank says nothing of how far a passage stands out, so RRF lets a retriever that is guessing outvote one that is sure.
Here each score counts in deviations from this query's mean over the whole corpus.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ragpipe.filters import AnyOf, HasId, Range
from ragpipe.records import Sparse
from ragpipe.search.fusion import RETRIEVER_NOISE, Fusion, Scored, in_order
from ragpipe.search.retrieval import Scope, Vector

Signals = dict[str, dict[str, float]]
"""For each signal, its value for each candidate. One that is left out is 0."""

_SHARES = {"dense": 0.6, "bm25": 0.4}
_SAMPLE = 64
_ONE_IN = 128
_ENOUGH_TO_ESTIMATE = 32
# BM25 has its full say once its best score is this share of what the query's terms could score at the highest IDF.
_ENOUGH_COVERAGE = 0.11
# BM25's deviation shrinks as a corpus grows, since ever more of it scores 0. Unchecked, that would drown the model.
_HIGHEST_DEVIATIONS = 20
# Among a handful of chunks no score can stand out by many deviations, so BM25 adds average ones up to this many.
_FEWEST_CHUNKS = 12


class Spread(NamedTuple):
    mean: float
    deviation: float


def spread(known: Sequence[float], sample: Sequence[float], total: int) -> Spread:
    """Of `total` scores, of which `known` are the highest and `sample` is a random part of the rest."""
    weight = max(1.0, (total - len(known)) / len(sample)) if sample else 0.0
    count = len(known) + weight * len(sample)
    mean = (sum(known) + weight * sum(sample)) / count
    squares = sum([(x - mean) ** 2 for x in known]) + weight * sum([(x - mean) ** 2 for x in sample])
    return Spread(mean, math.sqrt(squares / count))


def size(scope: Scope) -> int:
    """How many chunks there are. Counting many under a filter takes longer than a search, so those are estimated."""
    part = scope.store.count(scope.narrowed(Range("lot", lt=1 / _ONE_IN)).filter)
    return part * _ONE_IN if part >= _ENOUGH_TO_ESTIMATE else scope.store.count(scope.filter)


def trust(best: float, query: Sparse, total: int) -> float:
    """From 0 to 1. It quiets BM25 when little of the query matches anything, as in another language."""
    coverage = best / (sum(query.values) * math.log(2 * total + 2))
    return min(1.0, coverage / _ENOUGH_COVERAGE) ** 2


def evidence(deviations: float) -> float:
    """About 0 below the mean, so that what one retriever misses does not sink what the other finds."""
    return math.log1p(math.exp(2 * deviations)) / 2


def signal(
    name: str,
    known: Mapping[str, float],
    sample: Sequence[float],
    total: int,
    candidates: Iterable[str],
    trusted: float = 1.0,
) -> dict[str, float]:
    """One retriever's part in each candidate's score. `known`, `sample` and `total` are as in `spread`."""
    mean, deviation = spread(list(known.values()), sample, total)
    if deviation <= RETRIEVER_NOISE * abs(mean):
        return {}
    if name == "bm25":
        deviation *= math.sqrt(total / max(total, _FEWEST_CHUNKS))
    deviation = max(deviation, (max(known.values()) - mean) / _HIGHEST_DEVIATIONS)
    share = _SHARES[name] * trusted
    return {point: share * evidence((known[point] - mean) / deviation) for point in candidates}


def standard_scores(
    scope: Scope, vectors: Mapping[str, Vector], lists: Mapping[str, Scored], candidates: Sequence[str]
) -> Signals:
    """Each candidate's dense and BM25 score in deviations, also where only one retriever found it."""
    total = max(len(candidates), size(scope))
    scores = {name: dict(lists[name]) for name in vectors}
    unscored = {name: tuple(point for point in candidates if point not in scores[name]) for name in vectors}
    in_sample = Range("lot", lt=_SAMPLE / total)
    requests = [
        scope.narrowed(AnyOf(in_sample, HasId(unscored[name])) if unscored[name] else in_sample).retriever(
            vector, len(unscored[name]) + 3 * _SAMPLE, exhaustive=True
        )
        for name, vector in vectors.items()
    ]
    answers = dict(zip(vectors, map(dict, scope.store.search(requests)), strict=True))
    # BM25 leaves out what scores 0, so it is the dense answer that names the whole sample.
    sample = answers["dense"].keys() - set(candidates)
    signals = {}
    for name, vector in vectors.items():
        known, answer = scores[name], answers[name]
        known.update({point: answer.get(point, 0.0) for point in unscored[name]})
        if lists[name]:
            rest = [answer.get(point, 0.0) for point in sample - known.keys()]
            share = trust(lists[name][0][1], vector, total) if isinstance(vector, Sparse) else 1.0
            signals[name] = signal(name, known, rest, total, candidates, share)
    return signals


def lexical_scores(query: Sparse, scored: Scored) -> Signals:
    """With no dense model there is nothing to weigh BM25 against, and only its scale is set: by the query's length."""
    scale = 4 / sum(query.values)
    return {"bm25": {point: score * scale for point, score in scored}}


def share_of_best(scored: Scored) -> dict[str, float]:
    return {point: score / scored[0][1] for point, score in scored}


def weighted(signals: Signals, fusion: Fusion) -> Signals:
    """Each signal's part in the score."""
    dense, bm25 = fusion.balance if "dense" in signals else (1, 1)
    weights = {"dense": dense, "bm25": bm25, "title": fusion.title_weight, "exact": fusion.exact_weight}
    return {
        name: values if weights[name] == 1 else {point: value * weights[name] for point, value in values.items()}
        for name, values in signals.items()
        if weights[name]
    }


def ranking(candidates: Sequence[str], parts: Signals) -> Scored:
    """The sums, best first, as scores from 0 to 1. A sum of 2 scores 0.5."""
    totals = dict.fromkeys(candidates, 0.0)
    for values in parts.values():
        for point, value in values.items():
            totals[point] += value
    return [(point, total / (total + 2)) for point, total in in_order(list(totals.items()), RETRIEVER_NOISE)]
