"""The default fusion: RRF chooses the candidates, and their scores put them in order.

A rank says nothing of how far a passage stands out, so RRF lets a retriever that is guessing outvote one that is sure.
Here each score counts in deviations from this query's mean over the whole corpus.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ragpipe.filters import AnyOf, HasId, Range
from ragpipe.schema.points import SAMPLE
from ragpipe.search.fusion import RETRIEVER_NOISE, Scored, in_order
from ragpipe.search.scope import Scope, Vector

Parts = dict[str, dict[str, float]]
"""For each retriever or signal, its value for each candidate. One that is left out is 0."""

_SHARES = {"dense": 0.6, "bm25": 0.4}
_SAMPLE_SIZE = 64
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


def trust(best: float, mass: float, total: int) -> float:
    """From 0 to 1. It quiets BM25 when little of the query matches anything, as in another language."""
    coverage = best / (mass * math.log(2 * total + 2))
    return min(1.0, coverage / _ENOUGH_COVERAGE) ** 2


def evidence(deviations: float) -> float:
    """About 0 below the mean, so that what one retriever misses does not sink what the other finds."""
    return max(deviations, 0.0) + math.log1p(math.exp(-2 * abs(deviations))) / 2


class Scale(NamedTuple):
    """From one retriever's score to its part in the sum."""

    mean: float
    deviation: float
    share: float

    def __call__(self, score: float) -> float:
        return self.share * evidence((score - self.mean) / self.deviation) if self.share else 0.0


def scale_for(name: str, known: Sequence[float], sample: Sequence[float], total: int, trusted: float = 1.0) -> Scale:
    """`known`, `sample` and `total` are as in `spread`."""
    mean, deviation = spread(known, sample, total)
    if deviation <= RETRIEVER_NOISE * abs(mean):
        return Scale(mean, 0.0, 0.0)
    if name == "bm25":
        deviation *= math.sqrt(total / max(total, _FEWEST_CHUNKS))
    return Scale(mean, max(deviation, (max(known) - mean) / _HIGHEST_DEVIATIONS), _SHARES[name] * trusted)


class RetrieverScores:
    """Any chunk's dense and BM25 score on one scale, also where only one retriever found it, or neither."""

    def __init__(
        self,
        scope: Scope,
        vectors: Mapping[str, Vector],
        lists: Mapping[str, Scored],
        candidates: Sequence[str],
        mass: float = 1.0,
    ) -> None:
        """`mass`: what the terms of the BM25 query weigh together."""
        self._mass = mass
        # While no chunk has its vector yet, the dense list is empty.
        self._vectors = {name: vector for name, vector in vectors.items() if name != "dense" or lists[name]}
        self._scope, self._scores = scope, {name: dict(lists[name]) for name in self._vectors}
        self._asked: set[str] = set()
        self._scales: dict[str, Scale] = {}
        if "dense" in self._vectors:
            self._measure(lists, candidates)

    def parts(self, ids: Sequence[str]) -> Parts:
        self._ask(ids)
        parts: Parts = {}
        if "bm25" in self._vectors:
            parts["bm25"] = {point: self.worth_of_bm25(self._scores["bm25"].get(point, 0.0)) for point in ids}
        if scale := self._scales.get("dense"):
            cosines = self._scores["dense"]
            if waiting := [point for point in ids if point not in cosines]:
                cosines = cosines | stand_ins(waiting, self._scores.get("bm25", {}), cosines)
            parts["dense"] = {point: scale(cosines[point]) for point in ids if point in cosines}
        return dict(sorted(parts.items(), reverse=True))

    def worth_of_bm25(self, score: float) -> float:
        """With no dense model there is nothing to weigh BM25 against, and it is only scaled by the query's length."""
        if "dense" in self._vectors:
            return self._scales["bm25"](score) if "bm25" in self._scales else 0.0
        return 4 * score / self._mass

    def closeness(self, ids: Sequence[str]) -> dict[str, float]:
        """Each cosine on the way from the corpus's mean, 0, to 1. Unlike the cosine, that is alike among models."""
        if "dense" not in self._scales:
            return {}
        self._ask(ids)
        cosines, mean = self._scores["dense"], self._scales["dense"].mean
        return {point: (cosines[point] - mean) / (1 - mean) for point in ids if point in cosines and mean < 0.999}

    def _measure(self, lists: Mapping[str, Scored], candidates: Sequence[str]) -> None:
        total = max(len(candidates), self._scope.size)
        answers = self._ask(candidates, Range(SAMPLE, lt=_SAMPLE_SIZE / total))
        # BM25 leaves out what scores 0, so it is the dense answer that names the whole sample.
        sample = sorted(answers["dense"].keys() - set(candidates))
        for name in self._vectors:
            if lists[name]:
                known = self._scores[name]
                rest = [answers[name].get(point, 0.0) for point in sample if point not in known]
                trusted = trust(lists[name][0][1], self._mass, total) if name == "bm25" else 1.0
                self._scales[name] = scale_for(name, list(known.values()), rest, total, trusted)

    def _ask(self, ids: Sequence[str], sample: Range | None = None) -> dict[str, dict[str, float]]:
        """Get the scores that the lists lack. Gives the engine's answers, which have those of the sample too."""
        new = [point for point in ids if point not in self._asked]
        self._asked.update(new)
        lacking = {name: tuple(point for point in new if point not in self._scores[name]) for name in self._vectors}
        requests = {}
        for name, points in lacking.items():
            if conditions := [condition for condition in (sample, HasId(points) if points else None) if condition]:
                among = self._scope.narrowed(AnyOf(*conditions) if len(conditions) > 1 else conditions[0])
                depth = len(points) + 3 * _SAMPLE_SIZE * bool(sample)
                requests[name] = among.retriever(self._vectors[name], depth, exhaustive=True)
        lists = self._scope.search(list(requests.values())) if requests else []
        answers = dict(zip(requests, map(dict, lists), strict=True))
        for name, answer in answers.items():
            found = (point for point in lacking[name] if name == "bm25" or point in answer)
            self._scores[name].update({point: answer.get(point, 0.0) for point in found})
        return answers


def stand_ins(waiting: Sequence[str], bm25: Mapping[str, float], cosines: Mapping[str, float]) -> dict[str, float]:
    """For chunks that have no vector yet: the n-th by BM25 is given the n-th best cosine."""
    places = {
        point: place for place, (point, score) in enumerate(in_order(list(bm25.items()), RETRIEVER_NOISE)) if score
    }
    best = sorted(cosines.values(), reverse=True)
    return {point: best[min(places[point], len(best) - 1)] for point in waiting if point in places and best}


def ranking(candidates: Sequence[str], parts: Parts) -> Scored:
    """The sums, best first, as scores from 0 to 1. A sum of 2 scores 0.5."""
    totals = dict.fromkeys(candidates, 0.0)
    for values in parts.values():
        for point, value in values.items():
            totals[point] += value
    ordered = in_order(list(totals.items()), RETRIEVER_NOISE)
    return [(point, total / (total + 2) if total > 0 else 0.0) for point, total in ordered]
