"""Ranked lists into one. RRF and DBSF follow Qdrant's formulas, so either side gives the same result."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ragpipe.errors import UsageError

Scored = list[tuple[str, float]]

METHODS = ("rrf", "linear", "dbsf")
MOST_CANDIDATES = 1_000

# The engine sums in single precision, in an order that depends on its segments. Scores this close are one score.
RETRIEVER_NOISE = 1e-6
FUSION_NOISE = 2.5e-7


@dataclass(frozen=True, slots=True)
class Fusion:
    """How the retrievers' lists become one."""

    method: str = "rrf"
    rrf_k: int = 10
    """The textbook constant: a hit at rank r, from 1, scores 1 / (rrf_k + r / weight)."""
    weights: tuple[float, float] = (1.0, 1.0)
    """Dense, then BM25."""
    candidates: int = 50


def stored_in(notes: Mapping[str, Any]) -> Fusion:
    """The fusion that an index's notes hold, or the default."""
    stored = notes.get("fusion")
    return Fusion(**{**stored, "weights": tuple(stored["weights"])}) if stored else Fusion()


def check(fusion: Fusion) -> Fusion:
    if fusion.method not in METHODS:
        raise UsageError(f"There is no fusion {fusion.method!r}. Choose one of: {', '.join(METHODS)}.")
    if not 0 <= fusion.rrf_k <= 100_000:
        raise UsageError("RRF's k is from 0 to 100,000.")
    weights = fusion.weights
    if len(weights) != 2 or not any(weights) or not all(weight == 0 or 1e-6 <= weight <= 1e6 for weight in weights):
        raise UsageError("The weights are two numbers, dense then BM25, neither negative and not both 0.")
    if not 1 <= fusion.candidates <= MOST_CANDIDATES:
        raise UsageError(f"The candidates of each retriever number from 1 to {MOST_CANDIDATES:,}.")
    return fusion


def in_order(scored: Scored, noise: float = FUSION_NOISE) -> Scored:
    """Best first. Tied points get one score and come in the order of their ids."""
    settled = []
    level = previous = math.inf
    for point, score in sorted(scored, key=lambda pair: -pair[1]):
        if previous - score > noise * abs(score):
            level = score
        previous = score
        settled.append((point, level))
    return sorted(settled, key=lambda pair: (-pair[1], pair[0]))


def reciprocal_ranks(scores: Sequence[float], k: int, weight: float) -> list[float]:
    """Cormack, Clarke and Büttcher's 1 / (k + rank). As in Qdrant, a weight divides the rank."""
    return [1 / (k + rank / weight) for rank in range(1, len(scores) + 1)]


def min_max(scores: Sequence[float]) -> list[float]:
    """From 0 to 1. A lone match, or a list of ties, counts as the best."""
    low, high = min(scores), max(scores)
    return [(score - low) / (high - low) if high > low else 1.0 for score in scores]


def three_sigma(scores: Sequence[float]) -> list[float]:
    """DBSF: the mean less three sample deviations becomes 0, and the mean plus three becomes 1."""
    if min(scores) == max(scores):
        return [0.5] * len(scores)
    mean = statistics.fmean(scores)
    deviation = math.sqrt(sum((score - mean) ** 2 for score in scores) / (len(scores) - 1))
    return [0.5 + (score - mean) / (6 * deviation) for score in scores]


def fuse(lists: Sequence[Scored], weights: Sequence[float], method: str = "rrf", rrf_k: int = 10) -> Scored:
    """Fuse any number of lists, each best first. A list with weight 0 takes no part."""
    taking_part = [(scored, weight) for scored, weight in zip(lists, weights, strict=True) if scored and weight]
    total_weight = sum(weight for _, weight in taking_part)
    totals: dict[str, float] = {}
    for scored, weight in taking_part:
        scores = [score for _, score in scored]
        if method == "rrf":
            shares = reciprocal_ranks(scores, rrf_k, weight)
        elif method == "linear":
            shares = [share * weight / total_weight for share in min_max(scores)]
        else:
            shares = [share * weight for share in three_sigma(scores)]
        for (point, _), share in zip(scored, shares, strict=True):
            totals[point] = totals.get(point, 0.0) + share
    ceiling = 1.0 if method == "linear" else math.inf
    return in_order([(point, min(total, ceiling)) for point, total in totals.items()])


def exact_first(fused: Scored, exact: Scored, method: str = "rrf") -> Scored:
    """Put the points of `exact` above all others. Both groups keep their fused order, and scores still descend."""
    if not exact:
        return fused
    members = {point for point, _ in exact}
    first = [pair for pair in fused if pair[0] in members]
    rest = [pair for pair in fused if pair[0] not in members]
    if method == "linear":
        return [(point, (score + 1) / 2) for point, score in first] + [(point, score / 2) for point, score in rest]
    lift = fused[0][1] - min(0.0, fused[-1][1])
    return [(point, score + lift) for point, score in first] + rest
