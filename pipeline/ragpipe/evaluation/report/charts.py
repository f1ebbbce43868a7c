"""The geometry of the report's charts. The template draws it, so that all text is escaped in one place."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ragpipe.evaluation.results import Comparison, Moves, Outcome

_FEWEST_SLOTS = 15
# More bars than this would be thinner than the gaps between them.
_MOST_APART = 50


@dataclass(frozen=True, slots=True)
class Axis:
    """A range of differences that includes zero, with round ticks."""

    low: float
    high: float
    step: float

    @property
    def ticks(self) -> list[float]:
        return [count * self.step for count in range(round(self.low / self.step), round(self.high / self.step) + 1)]

    def percent(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def interval_axis(comparisons: Sequence[Comparison]) -> Axis:
    ends = [end for comparison in comparisons for end in (*comparison.interval, comparison.difference)]
    low, high = min([-0.005, *ends]), max([0.005, *ends])
    step = next(step for step in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5) if (high - low) / step <= 5)
    return Axis(math.floor(low / step) * step, math.ceil(high / step) * step, step)


@dataclass(frozen=True, slots=True)
class Bar:
    """One question's move, or that of many neighbours that moved equally far. Positions are percentages."""

    places: int
    x: float
    width: float
    y: float
    height: float


def rank_changes(moves: Moves, outcomes: Mapping[str, Outcome], depth: int) -> list[int]:
    """The places that each answer gained, from the largest rise to the largest fall."""
    ranks = (outcomes[question].ranks for question in (*moves.rescued, *moves.dragged))
    beyond = depth + 1
    return sorted(((rank[moves.baseline] or beyond) - (rank[moves.system] or beyond) for rank in ranks), reverse=True)


def rank_bars(changes: Sequence[int], widest: int, tallest: int) -> list[Bar]:
    """`widest` and `tallest` are those of all the charts, which share one scale."""
    slot = 100 / max(widest, _FEWEST_SLOTS)
    apart = widest <= _MOST_APART
    runs = [(places, 1) for places in changes] if apart else Counter(changes).items()
    bars, x = [], 0.0
    for places, count in runs:
        height = 50 * abs(places) / tallest
        bars.append(Bar(places, x, slot * (0.8 if apart else count), 50 - height if places > 0 else 50, height))
        x += slot * count
    return bars
