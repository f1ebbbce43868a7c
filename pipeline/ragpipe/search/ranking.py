"""Carry out a plan: from a query to chunks in order."""

from dataclasses import dataclass, field, replace

from ragpipe.encoders import Encoders
from ragpipe.lexical import synonyms
from ragpipe.lexical.spelling import respelled
from ragpipe.models.language import LanguageModel
from ragpipe.records import Sparse
from ragpipe.search import citations, rescore, sheets
from ragpipe.search.fusion import RESCORE, Fusion, Scored, exact_first, in_order, placed_first
from ragpipe.search.plan import Plan
from ragpipe.search.request import Request
from ragpipe.search.retrieval import Scope, Vector, sparse_vector
from ragpipe.store.protocol import Retriever

ARTICLE = "it is the cited article"
MENTION = "it cites the same article"
CODE = "it holds the query's code"
TABLE = "the query's code names its table"


@dataclass(slots=True)
class Ranking:
    scored: Scored
    lists: dict[str, Scored]
    """Each retriever's own."""
    signals: rescore.Signals = field(default_factory=dict)
    """Each one's part in the score."""
    first: dict[str, str] = field(default_factory=dict)
    """The chunks that were put above the others, and why."""
    exhausted: bool = False
    """A deeper search would find nothing more."""
    hints: list[str] = field(default_factory=list)

    def absorb(self, following: "Ranking") -> None:
        """Add the evidence of a ranking of what this one left over."""
        for name, scored in following.lists.items():
            self.lists[name] = list((dict(self.lists.get(name, ())) | dict(scored)).items())
        for name, values in following.signals.items():
            self.signals[name] = values | self.signals.get(name, {})


class Ranker:
    """One query, encoded for one index. Making it loads the model, so that is done before the store is held."""

    def __init__(self, request: Request, encoders: Encoders, plan: Plan, same_words: synonyms.Groups) -> None:
        self._query, self._encoders, self._plan = request.query, encoders, plan
        self._synonyms = synonyms.of(self._query.text, same_words)
        self._vectors: dict[str, Vector] = {}
        if "dense" in plan.weights:
            options = request.options
            imagine_with = (options["language_model"] or LanguageModel.configured()) if options["hyde"] else None
            self._vectors["dense"] = self._query.vector(encoders, self._synonyms, imagine_with)
        lexical = plan.weights.keys() != {"dense"} or plan.exact or request.options["explain"]
        self.terms = self._query.terms(encoders, self._synonyms) if lexical else {}
        self._sparse = sparse_vector(self.terms, encoders)

    def rank(self, scope: Scope, wanted: int) -> Ranking:
        plan, fusion = self._plan, self._plan.fusion
        depth = max(wanted, fusion.candidates) if fusion else wanted
        cited = self._cited(scope)
        sparse = self._without(cited.misleading) if cited.misleading else self._sparse
        retrievers = self._retrievers(scope, sparse, depth)
        if cited.mentions or (plan.exact and self._query.deciding_codes and sparse.indices):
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
            lists, fused = scope.retrieve(retrievers, depth, fusion, {"exact": 1.0, **plan.weights})
            ranking = Ranking(fused, lists)
        ranking.exhausted = all(len(scored) < depth for scored in ranking.lists.values()) and (
            len(ranking.scored) >= len({point for scored in ranking.lists.values() for point, _ in scored})
        )
        if plan.exact:
            method, holders = fusion.method if fusion else "rrf", self._holders(scope, ranking.lists, cited)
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
        if not (self._plan.exact and query.citations and self._sparse.indices):
            return citations.Cited()
        return citations.look_up(scope, query, self._synonyms, self._sparse)

    def _without(self, written: list[str]) -> Sparse:
        text = respelled("\n".join([self._query.text, *self._synonyms]))
        for citation in written:
            text = text.replace(citation, " ")
        return sparse_vector(self._encoders.analyzer.query(text), self._encoders)

    def _retrievers(self, scope: Scope, sparse: Sparse, depth: int) -> dict[str, Retriever]:
        """Those of the plan that the query gives something to look for."""
        retrievers = {}
        for name in self._plan.weights:
            if name == "dense":
                retrievers[name] = scope.retriever(self._vectors[name], depth)
            elif name == "title":
                if (names := self._names()).indices:
                    retrievers[name] = scope.retriever(names, depth)
            elif name == "exact":
                if sparse.indices and self._query.codes:
                    retrievers[name] = scope.holding(self._query.codes).retriever(sparse, depth)
            elif sparse.indices:
                retrievers[name] = scope.retriever(sparse, depth)
        return retrievers

    def _names(self) -> Sparse:
        return sparse_vector(self.terms, self._encoders, names_only=True)

    def _rescored(self, scope: Scope, retrievers: dict[str, Retriever], fusion: Fusion, depth: int) -> Ranking:
        lexical = "dense" not in retrievers
        lists, fused = scope.retrieve(retrievers, depth, None if lexical else replace(fusion, method="rrf"))
        chosen = dict((lists.get("bm25", []) if lexical else fused[:depth]) + lists.get("exact", []))
        if not chosen:
            return Ranking([], lists)
        with scope.watch.stage("rescore"):
            candidates = list(chosen)
            if lexical:
                signals = rescore.lexical_scores(self._sparse, list(chosen.items()))
            else:
                vectors = {name: retriever.vector for name, retriever in retrievers.items() if name != "exact"}
                signals = rescore.standard_scores(scope, vectors, lists, candidates)
            among = scope.among(candidates)
            if fusion.title_weight and (names := self._names()).indices:
                signals["title"] = rescore.share_of_best(among.scores(names, len(candidates)))
            if fusion.exact_weight and self._query.codes and self._sparse.indices:
                holders = among.holding(self._query.codes).scores(self._sparse, len(candidates))
                signals["exact"] = {point: 1.0 for point, _ in holders}
            parts = rescore.weighted(signals, fusion)
            return Ranking(rescore.ranking(candidates, parts), lists, parts)
