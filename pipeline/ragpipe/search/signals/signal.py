"""What a signal is, and what it is given to measure."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ragpipe.lexical.analyzers import Analyzer, QueryTerms
from ragpipe.records import Sparse
from ragpipe.search.fusion import RETRIEVER_NOISE, Scored, in_order
from ragpipe.search.query import Query
from ragpipe.search.rescore import Parts, RetrieverScores
from ragpipe.search.scope import Fetched, Scope
from ragpipe.search.versions import Versions
from ragpipe.search.vocabulary import Vocabulary

_LEADERS = 10
_NEAR = 0.75


@dataclass(frozen=True)
class Signal:
    name: str
    """As `--explain` and a `Fusion` call it."""
    measure: Callable[["Pool"], Mapping[str, float]]
    """Its value for each candidate, by id. One that is left out has 0."""
    weight: float
    """What the value is multiplied by, unless a fusion says otherwise. With 0 the signal is not measured."""
    tried: tuple[float, ...]
    """The other weights that `tune` tries."""


@dataclass
class Pool:
    """The candidates of one search."""

    scope: Scope
    query: Query
    analyzer: Analyzer
    terms: QueryTerms
    sparse: Sparse
    vocabulary: Vocabulary
    versions: Versions
    retrievers: RetrieverScores
    openings: Scored
    """The chunks at the start of documents whose opening or path has the query's words, best first."""
    parts: Parts = field(default_factory=dict)
    """The values of the retrievers and of the signals so far, not yet weighted."""
    totals: dict[str, float] = field(default_factory=dict)
    """Each candidate's sum so far. It has the default weights, so that no value depends on a tuned one."""
    implied: dict[str, set[str]] = field(default_factory=dict)
    """For a document's id, the terms of the query's words that hold for all of its chunks."""
    named: set[str] = field(default_factory=set)
    """The start of each file whose name is the query. Each is a hit of its own, even if it is a copy of another."""

    def add(self, ids: Iterable[str]) -> None:
        """Take in further candidates, with what the retrievers would have given them."""
        if new := [point for point in dict.fromkeys(ids) if point not in self.totals]:
            self.totals |= dict.fromkeys(new, 0.0)
            for name, values in self.retrievers.parts(new).items():
                self.count(name, values, 1.0)

    def count(self, name: str, values: Mapping[str, float], weight: float) -> None:
        self.parts.setdefault(name, {}).update(values)
        for point, value in values.items():
            self.totals[point] += weight * value

    def best_first(self) -> list[str]:
        return [point for point, _ in in_order(list(self.totals.items()), RETRIEVER_NOISE)]

    def leaders(self) -> list[Fetched]:
        """The ten best candidates so far. Most of them will be hits, which have to be read anyway."""
        return self.scope.fetch_in_order(self.best_first()[:_LEADERS])

    @cached_property
    def opening_chunks(self) -> list[Fetched]:
        near_the_best = (point for point, score in self.openings if score >= _NEAR * self.openings[0][1])
        return self.scope.fetch_in_order(near_the_best)
