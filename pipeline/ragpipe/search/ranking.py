"""Carry out a strategy: from a query to chunks in order."""

from dataclasses import dataclass, field

from ragpipe.encoders import Encoders
from ragpipe.lexical import bm25, synonyms
from ragpipe.lexical.analyzers import NAME_FIELDS, QueryTerms, in_path
from ragpipe.lexical.spelling import respelled
from ragpipe.models.language import LanguageModel
from ragpipe.records import Sparse
from ragpipe.search import citations, rescore, sheets
from ragpipe.search.fusion import RESCORE, Fusion, Scored, exact_first, fuse, in_order, placed_first
from ragpipe.search.options import SearchOptions
from ragpipe.search.query import Query
from ragpipe.search.rescore import Parts, RetrieverScores
from ragpipe.search.scope import Scope, Vector
from ragpipe.search.signals import SIGNALS
from ragpipe.search.signals.signal import Pool
from ragpipe.search.strategy import Strategy
from ragpipe.search.versions import Versions
from ragpipe.search.vocabulary import Vocabulary
from ragpipe.store.protocol import Retriever

_OPENINGS = 5

ARTICLE = "it is the cited article"
MENTION = "it cites the same article"
CODE = "it holds the query's code"
NAME = "its file has that name"
TABLE = "the query's code names its table"


@dataclass(slots=True)
class Ranking:
    scored: Scored
    lists: dict[str, Scored]
    """Each retriever's own."""
    signals: Parts = field(default_factory=dict)
    """Each one's part in the score."""
    pool: Pool | None = None
    first: dict[str, str] = field(default_factory=dict)
    """The chunks that were put above the others, and why."""
    exhausted: bool = False
    """A deeper search would find nothing more."""
    hints: list[str] = field(default_factory=list)

    @property
    def named(self) -> set[str]:
        return self.pool.named if self.pool else set()

    def absorb(self, following: "Ranking") -> None:
        """Add the evidence of a ranking of what this one left over."""
        for name, scored in following.lists.items():
            self.lists[name] = list((dict(self.lists.get(name, ())) | dict(scored)).items())
        for name, values in following.signals.items():
            self.signals[name] = values | self.signals.get(name, {})


class Ranker:
    """One query, encoded for one index. Making it loads the model, so that is done while the store is not held."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        versions: Versions,
        options: SearchOptions,
        encoders: Encoders,
        strategy: Strategy,
        same_words: synonyms.Groups,
    ) -> None:
        self._vocabulary, self._versions, self._query = vocabulary, versions, vocabulary.query
        self._analyzer, self._strategy = encoders.analyzer, strategy
        self._synonyms = synonyms.of(self._query.sought, same_words)
        self._vectors: dict[str, Vector] = {}
        if "dense" in strategy.weights:
            imagine_with = (options["language_model"] or LanguageModel.configured()) if options["hyde"] else None
            self._vectors["dense"] = self._query.vector(encoders, self._synonyms, imagine_with)
        lexical = strategy.weights.keys() != {"dense"} or strategy.exact or options["explain"]
        self.terms = self._query.terms(encoders, self._synonyms) if lexical else {}
        self._sparse = bm25.query_vector(self.terms, self._analyzer.weights)

    def closeness(self, scope: Scope, ranking: Ranking, ids: list[str]) -> dict[str, float]:
        """Empty without a dense retriever."""
        if ranking.pool:
            return ranking.pool.retrievers.closeness(ids)
        return RetrieverScores(scope, self._vectors, ranking.lists, ids).closeness(ids) if ids else {}

    def rank(self, scope: Scope, wanted: int) -> Ranking:
        strategy, fusion = self._strategy, self._strategy.fusion
        depth = max(wanted, fusion.candidates) if fusion else wanted
        cited = self._cited(scope)
        sparse = self._without(cited.misleading) if cited.misleading else self._sparse
        retrievers = self._retrievers(scope, sparse, depth)
        if cited.mentions or (strategy.exact and self._query.deciding_codes and sparse.indices):
            retrievers["exact"] = scope.holding(self._query.deciding_codes, cited.mentions).retriever(
                self._sparse, depth
            )

        if fusion is None:
            lists, _ = scope.retrieve(retrievers, depth)
            # The exact list has BM25's own scores, so the two merge.
            merged = {point: score for scored in reversed(lists.values()) for point, score in scored}
            ranking = Ranking(in_order(list(merged.items()), 0), lists)
        elif fusion.method == RESCORE:
            ranking = self._rescored(scope, retrievers, fusion, depth)
        else:
            ranking = self._fused(scope, retrievers, fusion, depth)
        ranking.exhausted = all(len(scored) < depth for scored in ranking.lists.values()) and (
            len(ranking.scored) >= len({point for scored in ranking.lists.values() for point, _ in scored})
        )
        if strategy.exact:
            method, holders = fusion.method if fusion else "rrf", self._holders(scope, ranking.lists, cited)
            holders |= dict.fromkeys(ranking.named if holders else (), NAME)
            ranking.scored = placed_first(exact_first(ranking.scored, holders, method), cited.articles, method)
            ranking.first = holders | dict.fromkeys(cited.articles, ARTICLE)
            ranking.hints = cited.hints
        return ranking

    def _holders(self, scope: Scope, lists: dict[str, Scored], cited: citations.Cited) -> dict[str, str]:
        holders = {point: MENTION if point in cited.mentions else CODE for point, _ in lists.get("exact", ())}
        best = lists["bm25"][0][0] if lists.get("bm25") else None
        if holders and best and best not in holders and sheets.is_under_a_holder(scope, best, list(holders)):
            holders[best] = TABLE
        return holders

    def _cited(self, scope: Scope) -> citations.Cited:
        query = self._query
        if not (self._strategy.exact and query.citations and self._sparse.indices):
            return citations.Cited()
        return citations.look_up(scope, query, self._synonyms, self._sparse, self._versions)

    def _without(self, written: list[str]) -> Sparse:
        text = respelled("\n".join([self._query.sought, *self._synonyms]))
        for citation in written:
            text = text.replace(citation, " ")
        return bm25.query_vector(self._analyzer.query(text), self._analyzer.weights)

    def _retrievers(self, scope: Scope, sparse: Sparse, depth: int) -> dict[str, Retriever]:
        """Those of the strategy that the query gives something to look for."""
        retrievers = {}
        for name in self._strategy.weights:
            if name == "dense":
                retrievers[name] = scope.retriever(self._vectors[name], depth)
            elif name == "title":
                if (names := bm25.query_vector(self.terms, NAME_FIELDS)).indices:
                    retrievers[name] = scope.retriever(names, depth)
            elif name == "exact":
                if sparse.indices and self._query.codes:
                    retrievers[name] = scope.holding(self._query.codes).retriever(sparse, depth)
            elif sparse.indices:
                retrievers[name] = scope.retriever(sparse, depth)
        return retrievers

    def _fused(self, scope: Scope, retrievers: dict[str, Retriever], fusion: Fusion, depth: int) -> Ranking:
        weights = {"exact": 1.0, **self._strategy.weights}
        lists, fused = scope.retrieve(retrievers, depth, fusion, weights)
        if lists.get("dense") and (only_bm25 := dict(lists.get("bm25", ())).keys() - dict(lists["dense"]).keys()):
            waiting = scope.without_vectors(sorted(only_bm25))
            if given := rescore.stand_ins(waiting, dict(lists["bm25"]), dict(lists["dense"])):
                filled = lists | {"dense": in_order([*lists["dense"], *given.items()])}
                fused = fuse(list(filled.values()), [weights[name] for name in filled], fusion.method, fusion.rrf_k)
        return Ranking(fused, lists)

    def _rescored(self, scope: Scope, retrievers: dict[str, Retriever], fusion: Fusion, depth: int) -> Ranking:
        vectors = {name: retriever.vector for name, retriever in retrievers.items() if name != "exact"}
        if self._analyzer.knows_words and "bm25" in retrievers:
            retrievers = retrievers | {"opening": scope.retriever(_opening_vector(self.terms), _OPENINGS)}
        lists, _ = scope.retrieve(retrievers, depth)
        openings = lists.pop("opening", [])
        with scope.watch.stage("fuse"):
            fused = fuse(list(lists.values()), [1.0] * len(lists), "rrf", fusion.rrf_k)
        chosen = fused[:depth] + lists.get("exact", [])
        if not chosen:
            return Ranking([], lists)
        with scope.watch.stage("rescore"):
            candidates = list(dict(chosen))
            scores = RetrieverScores(scope, vectors, lists, candidates, bm25.mass(self.terms, self._analyzer.weights))
            asked = self._query, self._analyzer, self.terms, self._sparse
            pool = Pool(scope, *asked, self._vocabulary, self._versions, scores, openings)
            pool.add(candidates)
            weights = dict(zip(("dense", "bm25"), fusion.balance if "dense" in pool.parts else (1, 1), strict=True))
            for signal in SIGNALS:
                weights[signal.name] = fusion.weight_of(signal.name, signal.weight)
                if weights[signal.name] and (values := signal.measure(pool)):
                    pool.count(signal.name, values, signal.weight)
            parts = {
                name: {point: value * weights[name] for point, value in values.items()}
                for name, values in pool.parts.items()
                if weights[name]
            }
            return Ranking(rescore.ranking(list(pool.totals), parts), lists, parts, pool)


def terms_of(query: Query, encoders: Encoders, same_words: synonyms.Groups) -> list[int]:
    """Those that ranking will ask the engine for."""
    terms, analyzer = query.terms(encoders, synonyms.of(query.sought, same_words)), encoders.analyzer
    return bm25.query_vector(terms, analyzer.weights).indices + (
        _opening_vector(terms).indices if analyzer.knows_words else []
    )


def _opening_vector(terms: QueryTerms) -> Sparse:
    words = list(terms["name"])
    in_paths = [*words, *(synonyms.BLANK_FORM if synonyms.BLANK_FORM.intersection(words) else ())]
    return bm25.vector_of("opening", [*words, *terms["pair"], *map(in_path, in_paths)])
