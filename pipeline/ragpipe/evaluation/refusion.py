"""Score many fusion settings on one question's cached candidate lists, without searching again."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ragpipe.evaluation.metrics import parse_metric, score
from ragpipe.search.fusion import Fusion, min_max, reciprocal_ranks, three_sigma

Candidates = Mapping[str, Sequence[tuple[str, str, float]]]
"""What `Index.candidates` returns."""

_RETRIEVERS = ("dense", "bm25", "exact")
# Sums that are equal on paper must tie, so that chunk ids decide, as they do in a search.
_DIGITS = 9


class Refusion:
    """A list of settings, applied all at once with the formulas of `ragpipe.search.fusion`."""

    def __init__(self, settings: Sequence[Fusion]) -> None:
        self._settings = settings
        self.depth = max(setting.candidates for setting in settings)
        self._weights = np.array([[*setting.weights, 1.0] for setting in settings])
        self._rows: dict[tuple[str, int], list[int]] = {}
        for row, setting in enumerate(settings):
            self._rows.setdefault((setting.method, setting.candidates), []).append(row)
        self._reciprocals = functools.cache(self._reciprocal_ranks)

    def scores(self, metric: str, lists: Candidates, relevant: Mapping[str, int]) -> NDArray[np.float64]:
        """The metric under each setting."""
        rankings = self.rankings(lists, parse_metric(metric)[1])
        distinct = {ranking: score(metric, ranking, relevant) for ranking in set(rankings)}
        return np.array([distinct[ranking] for ranking in rankings])

    def rankings(self, lists: Candidates, k: int) -> list[tuple[str, ...]]:
        """The top k documents under each setting."""
        documents = dict(sorted((chunk, doc_id) for name in _RETRIEVERS for chunk, doc_id, _ in lists.get(name, ())))
        totals, tiers = self._fused(lists, {chunk: column for column, chunk in enumerate(documents)})
        orders = np.lexsort((-totals.round(_DIGITS), -tiers))
        doc_ids = np.array(list(documents.values()), dtype=object)
        return [
            tuple(dict.fromkeys(doc_ids[order[:count]].tolist()))[:k]
            for order, count in zip(orders, (tiers > 0).sum(axis=1), strict=True)
        ]

    def _fused(self, lists: Candidates, columns: Mapping[str, int]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Each chunk's fused score, and its tier: 0 in no list that takes part, 2 an exact match, 1 otherwise."""
        totals = np.zeros((len(self._settings), len(columns)))
        tiers = np.zeros(totals.shape, np.int64)
        for position, name in enumerate(_RETRIEVERS):
            for (method, depth), rows in self._rows.items():
                if not (found := lists.get(name, ())[:depth]):
                    continue
                cells = np.ix_(rows, [columns[chunk] for chunk, _, _ in found])
                weights = self._weights[rows, position, None]
                if method == "rrf":
                    totals[cells] += self._reciprocals(position, depth)[:, : len(found)]
                else:
                    # Linear fusion also divides by the sum of the weights, which changes no order.
                    normalise = min_max if method == "linear" else three_sigma
                    totals[cells] += weights * normalise([value for _, _, value in found])
                tiers[cells] = np.maximum(tiers[cells], (weights > 0) * (2 if name == "exact" else 1))
        return totals, tiers

    def _reciprocal_ranks(self, position: int, depth: int) -> NDArray[np.float64]:
        rows = self._rows["rrf", depth]
        return np.array(
            [
                reciprocal_ranks(range(depth), self._settings[row].rrf_k, weight) if weight else [0.0] * depth
                for row, weight in zip(rows, self._weights[rows, position], strict=True)
            ]
        )
