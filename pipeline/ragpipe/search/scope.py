"""Ask the engine for lists, their fusion and chunks. Every request carries the caller's access filter."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from ragpipe import chunking
from ragpipe.filters import AllOf, AnyOf, Filter, HasId, Match
from ragpipe.records import Sparse
from ragpipe.schema import passages, points
from ragpipe.schema.points import KEYWORDS
from ragpipe.search.fusion import RETRIEVER_NOISE, Fusion, Scored, fuse, in_order
from ragpipe.stopwatch import Stopwatch
from ragpipe.store import large
from ragpipe.store.memory import Memory
from ragpipe.store.protocol import WITHOUT_VECTOR, EngineFusion, Retriever, Store

Vector = list[float] | Sparse
_Terms = tuple[tuple[int, ...], tuple[float, ...]]

# Each list is asked for a little past its end, to see whether a tie crosses the cut-off.
_LOOK_AHEAD = 8
_FIELDS = (*points.HIT_FIELDS, "marks", KEYWORDS, "modified")
_A_KILOBYTE = 300  # Characters, each of which is kept about twice.
_ENOUGH_TO_ESTIMATE = 32


@dataclass(eq=False)
class Fetched:
    """What a search reads of a stored chunk. Searches share it, so none may change it."""

    id: str
    doc_id: str
    own_title: str
    text: str
    source: str
    headings: Sequence[str]
    location: str
    start: int
    metadata_json: str
    marks: Sequence[str]
    keywords: Sequence[str]
    modified: float | None

    @property
    def title(self) -> str:
        return points.shown_title(self.own_title, self.doc_id, self.source)

    @property
    def passage(self) -> str:
        return chunking.passage(self.title, tuple(self.headings), self.text)

    @cached_property
    def letters(self) -> str:
        return passages.wording(self.own_title, self.headings, self.text)[1]

    @property
    def copy_keyword(self) -> str:
        return passages.stored_copy_keyword(self.keywords)

    @property
    def is_file(self) -> bool:
        """Its document is a file, and not one of a file's records."""
        return self.doc_id == self.source

    @property
    def opening(self) -> str:
        """As much of its document's opening as it holds, under its headings."""
        return "\n".join([*self.headings, self.text[: max(0, passages.OPENING - self.start)]])

    @property
    def metadata(self) -> dict[str, object]:
        return {} if self.metadata_json == "{}" else dict(json.loads(self.metadata_json))


class Retrieved(NamedTuple):
    lists: dict[str, Scored]
    fused: Scored
    """Empty if no fusion was asked for."""


class Scope:
    """The chunks that one search may find."""

    def __init__(
        self,
        store: Store,
        visible: Filter,
        conditions: tuple[Filter, ...],
        watch: Stopwatch,
        approximate: bool = True,
        memory: Memory | None = None,
    ) -> None:
        """`visible`: those that the caller may see, which are also the corpus for IDF."""
        self.store, self.visible, self.conditions = store, visible, conditions
        self.watch, self.approximate = watch, approximate
        self.memory = memory or store.memory(visible)
        """What this search, and earlier ones that saw the same chunks, have looked up."""
        self.filter = AllOf(visible, *conditions) if conditions else visible

    def narrowed(self, *conditions: Filter) -> "Scope":
        if not conditions:
            return self
        conditions = (*self.conditions, *conditions)
        return Scope(self.store, self.visible, conditions, self.watch, self.approximate, self.memory)

    def count(self) -> int:
        return self.memory.one("count", self.conditions, lambda: self.store.count(self.filter))

    @property
    def size(self) -> int:
        """About how many chunks there are."""
        part = large.sampled(self.visible, self.conditions, self.memory, self.store.count)
        return part * large.ONE_IN if part >= _ENOUGH_TO_ESTIMATE else self.count()

    def among(self, ids: Iterable[str]) -> "Scope":
        return self.narrowed(HasId(tuple(ids)))

    def holding(self, keywords: Iterable[str], besides: Iterable[str] = ()) -> "Scope":
        """The chunks that have one of the keywords, and those with the ids `besides`."""
        named, ids = Match(KEYWORDS, tuple(keywords)), HasId(tuple(sorted(besides)))
        return self.narrowed(AnyOf(named, ids) if named.values and ids.ids else ids if ids.ids else named)

    def retriever(self, vector: Vector, depth: int, *, exhaustive: bool = False) -> Retriever:
        return Retriever(vector, self.filter, self.visible, depth + _LOOK_AHEAD, exhaustive or not self.approximate)

    def search(self, retrievers: Sequence[Retriever], fusion: EngineFusion | None = None) -> list[Scored]:
        return self.store.search(retrievers, fusion, self.memory)

    def fetch(self, ids: Iterable[str]) -> dict[str, Fetched]:
        """Those that are still there."""
        with self.watch.stage("fetch"):
            return self.memory.each("chunk", ids, self._fetch)

    def _fetch(self, ids: list[str]) -> dict[str, Fetched]:
        chunks = {chunk.id: chunk for chunk in self._scan(AllOf(self.visible, HasId(tuple(ids))))}
        self.memory.size += sum(len(chunk.text) + len(chunk.metadata_json) for chunk in chunks.values()) // _A_KILOBYTE
        return chunks

    def holders(self, keywords: Iterable[str], most: int) -> dict[str, list[Fetched]]:
        """For each keyword, the first `most` chunks that have it."""

        def look_up(new: list[str]) -> dict[str, list[Fetched]]:
            ids = [point.id for point in self.store.scan(self.holding(new).filter, (), limit=most)]
            if len(ids) == most and len(new) > 1:
                return {keyword: look_up([keyword])[keyword] for keyword in new}
            found: dict[str, list[Fetched]] = {keyword: [] for keyword in new}
            for chunk in self.fetch_in_order(ids):
                for keyword in found.keys() & chunk.keywords:
                    found[keyword].append(chunk)
            return found

        return self.memory.each(("holders", self.conditions, most), keywords, look_up)

    def without_vectors(self, ids: Iterable[str]) -> list[str]:
        """Those that still wait to be embedded."""
        # A folder keeps the count until its next change. A server would have to read every point for it.
        if not (self.store.shared or self.store.count(WITHOUT_VECTOR)):
            return []
        return [point.id for point in self.store.scan(self.among(ids).narrowed(WITHOUT_VECTOR).filter, ())]

    def fetch_in_order(self, ids: Iterable[str]) -> list[Fetched]:
        return list(self.fetch(ids).values())

    def read(self, limit: int) -> Iterator[Fetched]:
        """The scope's chunks, in the order of their ids."""
        return self._scan(self.filter, limit)

    def _scan(self, among: Filter, limit: int | None = None) -> Iterator[Fetched]:
        for point in self.store.scan(among, _FIELDS, limit=limit):
            yield Fetched(point.id, *map(point.payload.get, _FIELDS, repeat(())))

    def retrieve(
        self,
        retrievers: Mapping[str, Retriever],
        depth: int,
        fusion: Fusion | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Retrieved:
        """Each retriever's list and their fusion, from one call.

        The engine ranks tied points in the order in which it happens to store them, so where a list holds a tie, the
        fusion is done again here with ties in the order of ids.
        """
        if not retrievers:
            return Retrieved({}, [])
        shares = [weights[name] if weights else 1.0 for name in retrievers]
        in_engine = None
        if fusion and len(shares) > 1 and (fusion.method == "rrf" or (fusion.method == "dbsf" and set(shares) == {1})):
            in_engine = EngineFusion(depth, fusion.rrf_k if fusion.method == "rrf" else None, shares)
        with self.watch.stage("retrieve"):
            answers = self.search(list(retrievers.values()), in_engine)
            whole = {
                name: self._past_the_last_tie(retriever, answer)
                for (name, retriever), answer in zip(retrievers.items(), answers, strict=False)
            }
        lists = {name: scored[: retrievers[name].limit - _LOOK_AHEAD] for name, scored in whole.items()}
        if not fusion:
            return Retrieved(lists, [])
        with self.watch.stage("fuse"):
            if len(answers) > len(lists) and not any(_has_tie(whole[name][: depth + 1]) for name in lists):
                engines = answers[len(lists)]
                # An approximate search that goes a little deeper, or a write in between, can find other points.
                if dict(engines).keys() == {point for scored in lists.values() for point, _ in scored}:
                    return Retrieved(lists, in_order(engines))
            return Retrieved(lists, fuse(list(lists.values()), shares, fusion.method, fusion.rrf_k))

    def ranked(self, vector: Vector, depth: int) -> Scored:
        if isinstance(vector, Sparse) and not vector.indices:
            return []
        return self.retrieve({"only": self.retriever(vector, depth)}, depth).lists["only"]

    def scores(self, vector: Vector, count: int) -> Scored:
        """For a scope of at most `count` chunks, where no tie can cross a cut-off."""
        if isinstance(vector, Sparse) and not vector.indices:
            return []
        return self.search([self.retriever(vector, count, exhaustive=True)])[0]

    def best_scores(self, vectors: Sequence[Sparse]) -> list[float]:
        """The highest score for each vector, or 0 where no chunk has any of its terms."""
        asked = [(tuple(vector.indices), tuple(vector.values)) for vector in vectors]

        def look_up(new: list[_Terms]) -> dict[_Terms, float]:
            retrievers = [Retriever(Sparse(list(i), list(v)), self.filter, self.visible, 1) for i, v in new]
            answers = zip(new, self.search(retrievers), strict=True)
            return {terms: answer[0][1] if answer else 0.0 for terms, answer in answers}

        best = self.memory.each(("best", self.conditions), (terms for terms in asked if terms[0]), look_up)
        return [best.get(terms, 0.0) for terms in asked]

    def _past_the_last_tie(self, retriever: Retriever, answer: Scored) -> Scored:
        scored, depth = in_order(answer, RETRIEVER_NOISE), retriever.limit - _LOOK_AHEAD
        while len(scored) == retriever.limit and scored[-1][1] == scored[depth - 1][1]:
            retriever = replace(retriever, limit=retriever.limit * 8)
            scored = in_order(self.search([retriever])[0], RETRIEVER_NOISE)
        return scored


def _has_tie(scored: Scored) -> bool:
    return len({score for _, score in scored}) < len(scored)
