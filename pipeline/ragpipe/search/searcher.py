"""The query path: scope, words, strategy, ranking, selection, reranker, hits."""

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ragpipe import dates
from ragpipe.chunking import heading_line
from ragpipe.encoders import Encoders
from ragpipe.lexical import synonyms, words
from ragpipe.lexical.analyzers import Analyzer
from ragpipe.records import RECOGNISED, UNREAD, Caller
from ragpipe.schema import access, narrowing, passages, points, where
from ragpipe.search import corrections, hints, quoted, relevance, rerank, which_one
from ragpipe.search.fusion import Fusion, stored_in
from ragpipe.search.hits import Hit, SearchResult
from ragpipe.search.ranking import ARTICLE, Ranker, Ranking, terms_of
from ragpipe.search.request import Request
from ragpipe.search.scope import Fetched, Scope
from ragpipe.search.selection import Choice, Selection
from ragpipe.search.signals import SIGNALS
from ragpipe.search.strategy import Strategy, strategy_for
from ragpipe.search.versions import Versions
from ragpipe.search.vocabulary import Vocabulary
from ragpipe.stopwatch import Stopwatch
from ragpipe.store.protocol import Store

Candidates = dict[str, list[tuple[str, str, float]]]
"""Lists by name, each of (chunk id, document id, score)."""

_DEEPEST_ROUND = 2_000
_MOST_CHUNKS_TO_READ = 20_000
_MOST_VERSIONS = 100


class _Search:
    """One request on one index."""

    def __init__(self, store: Store, encoders: Encoders, request: Request) -> None:
        self.encoders, self.options = encoders, request.options
        options, caller = request.options, request.options["caller"] or Caller()
        visible = access.visible_to(caller, store)
        with store.together():
            self.visible = Scope(store, visible, (), Stopwatch(), options["approximate"])
            self.versions = Versions(self.visible, dates.day_of(dates.timestamp(caller.as_of) or time.time()))
            self.notes, self.tenant = store.notes(), caller.tenant
            self.synonyms: synonyms.Groups = self.notes.get("synonyms", ())
            self.scope = self.visible.narrowed(
                *where.conditions(options["where"]),
                *narrowing.conditions(store, options["folder"], options["type"], options["since"]),
            )
            query, analyzer = request.query, encoders.analyzer
            self.visible.memory.terms_to_come = partial(terms_of, query, encoders, self.synonyms)
            self.vocabulary = Vocabulary(self.visible, analyzer, query, self.synonyms)
            self.missing = self.vocabulary.missing()
            corrects = options["mode"] == "hybrid" and analyzer.knows_words
            meant = corrections.of(query, self.vocabulary) if corrects else {}
            self.corrected = {words.as_typed(typed, query.text): word for typed, word in meant.items()}
            # Of "Share Point" or 議事禄, it is the whole that was mistyped.
            self.missing = [word for word in self.missing if not any(word in t and word != t for t in self.corrected)]
            if meant:
                self.vocabulary = Vocabulary(self.visible, analyzer, query.corrected(meant), self.synonyms)
        self.query = self.vocabulary.query
        self.is_absent = False
        """No document has the meeting or branch that the query names."""

    def ranker(self, strategy: Strategy) -> Ranker:
        return Ranker(self.vocabulary, self.versions, self.options, self.encoders, strategy, self.synonyms)

    def select(self, ranker: Ranker, wanted: int) -> tuple[Ranking, list[Choice], list[str]]:
        """The ranking, the hits that are chosen from it, and hints."""
        query, options = self.query, self.options
        # The index may have changed while the query was being embedded.
        self.scope.memory = self.visible.memory = self.visible.store.memory(self.visible.visible, self.scope.memory)
        phrases, excluded = query.phrases, query.excluded
        written = [word.written for word in query.words]
        if options["drop_unmatched_phrases"]:
            phrases = [phrase for phrase in phrases if self._is_held(phrase)]
        tries = [(phrases, excluded)]
        if options["drop_unmatched_phrases"] and (phrases or excluded):
            tries.append(([], []))
        for phrases, excluded in tries:
            selection = Selection(wanted, options["per_file"], phrases, excluded, written)
            ranking = _fill(selection, self.scope, ranker, self.encoders.analyzer)
            if selection.chosen:
                return ranking, selection.chosen, ranking.hints
        return ranking, [], [*hints.for_no_hits(self.visible, options, phrases, excluded), *ranking.hints]

    def hits(self, chosen: list[Choice], ranking: Ranking, ranker: Ranker) -> list[Hit]:
        chunks = [choice.found for choice in chosen]
        closeness = ranker.closeness(self.scope, ranking, [chunk.id for chunk in chunks])
        implied = ranking.pool.implied if ranking.pool else {}
        relevances = relevance.of(self.visible, chunks, self.vocabulary, closeness, implied)
        for point in self._about_another(chunks):
            relevances[point] = round(relevances[point] * relevance.OF_ANOTHER, 4)
        relevances |= {point: 1.0 for point, why in ranking.first.items() if why == ARTICLE}
        untimed = (chunk.source for chunk in chunks if chunk.source and not chunk.modified)
        times = self.visible.memory.each("time", untimed, self._times_of)
        hits = []
        for rank, choice in enumerate(chosen, 1):
            found = choice.found
            explanation = _explanation(found, ranking, ranker, self.encoders) if self.options["explain"] else None
            hits.append(self._hit(rank, choice, relevances[found.id], times, explanation))
        return hits

    def _about_another(self, chunks: list[Fetched]) -> set[str]:
        """Those about another meeting or branch than the query's. If no document has that one, it is missing."""
        found = set()
        for meant in which_one.meant_by(self.query):
            editions = (known and known[0] for known in (self.versions.of(chunk.source) for chunk in chunks))
            others = {
                chunk.id for chunk, edition in zip(chunks, editions, strict=True) if meant.is_another(chunk, edition)
            }
            if chunks and chunks[0].id in others and not self.vocabulary.has_together(meant.words):
                whole = words.as_typed(words.written(meant.words), self.query.text)
                self.missing = [*(word for word in self.missing if word not in whole), whole]
                self.is_absent = True
            found |= others
        return found

    def _times_of(self, sources: list[str]) -> dict[str, float]:
        return dict.fromkeys(sources, 0.0) | narrowing.times_of_large_files(self.visible.store, sources, self.tenant)

    def _hit(
        self, rank: int, choice: Choice, fit: float, times: Mapping[str, float], explanation: dict[str, Any] | None
    ) -> Hit:
        found = choice.found
        modified, date, versions, age = found.modified or times.get(found.source), "", [], 0
        if known := self.versions.of(found.source):
            edition, history = known
            date = "-".join(f"{part:02}" for part in history.dates[edition])
            versions, age = history.others(edition)[:_MOST_VERSIONS], history.ages[edition]
        return Hit(
            rank=rank,
            id=found.id,
            doc_id=found.doc_id,
            score=choice.score,
            title=found.title,
            text=found.text,
            source=found.source,
            headings=tuple(found.headings),
            location=found.location,
            chunk=points.number_of(found.id),
            start=found.start,
            metadata=found.metadata,
            recognised=RECOGNISED in found.marks,
            unread=UNREAD in found.marks,
            relevance=fit,
            modified=self.visible.memory.one("moment", modified, lambda: dates.moment(modified)) if modified else None,
            date=date or None,
            versions=tuple(versions),
            superseded=age > 0,
            copies=choice.copies,
            explanation=explanation,
        )

    def _is_held(self, phrase: str) -> bool:
        holders = quoted.narrowed(self.scope, self.encoders.analyzer, [phrase])
        selection = Selection(1, None, [phrase], (), ())
        if holders:
            selection.take_unranked(holders, _MOST_CHUNKS_TO_READ)
        return bool(selection.chosen)


def search(store: Store, encoders: Encoders, request: Request) -> SearchResult:
    options, started = request.options, time.perf_counter()
    run = _Search(store, encoders, request)
    looking_up, watch = time.perf_counter() - started, run.visible.watch
    strategy = strategy_for(request, encoders, stored_in(run.notes))
    reranker = rerank.reranker_named(options["rerank"])
    ranker = run.ranker(strategy)

    started = time.perf_counter() - looking_up
    with store.together():
        ranking, chosen, advice = run.select(ranker, strategy.wanted)
        run.versions.look_up(choice.found for choice in chosen)
        if strategy.fusion:
            ranking.lists["fusion"] = [(choice.found.id, choice.score) for choice in chosen]
        if not reranker:
            hits = run.hits(chosen, ranking, ranker)
    if reranker:
        read, unread = chosen[: options["rerank_depth"]], chosen[options["rerank_depth"] :]
        with watch.stage("rerank"):
            reranked = rerank.by_score(reranker, run.query.sought, read) if read else []
        ranking.lists["rerank"] = [(choice.found.id, choice.score) for choice in reranked]
        reranked = rerank.editions_as_before(reranked, read, run.versions)
        chosen = rerank.exact_first(reranked, ranking.first, read) + [replace(choice, score=0.0) for choice in unread]
        chosen = [choice for choice in chosen if choice.score >= (options["min_score"] or 0)]
        hits = run.hits(chosen[: request.k], ranking, ranker)

    used = {"analyse": bool(ranker.terms), "embed": "dense" in strategy.weights, "hyde": options["hyde"]}
    before = {stage: ms for stage, ms in run.query.watch.ms.items() if used[stage]}
    total = sum(before.values()) + (time.perf_counter() - started) * 1000
    timings = {stage: round(ms, 3) for stage, ms in {**before, **watch.ms, "total": total}.items()}
    doubtful = run.is_absent or relevance.is_doubtful(
        [hit.relevance for hit in hits], [word for word in run.missing if word not in run.corrected]
    )
    return SearchResult(request.query.text, hits, timings, tuple(advice), tuple(run.missing), doubtful, run.corrected)


def candidates(store: Store, encoders: Encoders, request: Request) -> Candidates:
    """All that a fusion works from, so that many can be tried without searching again.

    These are each retriever's list, the cited "article", and the candidates of the default fusion with the value of
    each of its retrievers and signals, as "rescore dense" and so on.
    """
    run = _Search(store, encoders, request)
    retrievers = dict.fromkeys(["dense"] * bool(encoders.manifest.model) + ["bm25"], 1.0)
    apart = run.ranker(Strategy(retrievers | {"title": 1.0}, None, request.k, exact=True))
    every_signal = Fusion(signals=tuple((signal.name, 1.0) for signal in SIGNALS))
    together = run.ranker(Strategy(retrievers, every_signal, 1, exact=True))
    lists: dict[str, Any] = {name: [] for name in (*retrievers, "title", "exact", "article")}
    with store.together():
        if scope := quoted.narrowed(run.scope, encoders.analyzer, run.query.phrases):
            ranking = apart.rank(scope, request.k)
            lists |= ranking.lists
            lists["article"] = [pair for pair in ranking.scored if ranking.first.get(pair[0]) == ARTICLE]
            lists |= {f"rescore {name}": found.items() for name, found in together.rank(scope, 1).signals.items()}
        ids = {point for scored in lists.values() for point, _ in scored}
        stored = store.scan(run.visible.among(ids).filter, ("doc_id",)) if ids else ()
        documents = {point.id: point.payload["doc_id"] for point in stored}
    return {
        name: [(point, documents[point], score) for point, score in scored if point in documents]
        for name, scored in lists.items()
    }


def _fill(selection: Selection, scope: Scope, ranker: Ranker, analyzer: Analyzer) -> Ranking:
    """Rank, and while the selection passes over too much, rank what is left."""
    depth = selection.missing
    whole = ranking = ranker.rank(scope, depth)
    selection.never_copies = ranking.named
    selection.take(scope, ranking.scored)
    rest = quoted.narrowed(scope, analyzer, selection.quoted) if selection.missing else None
    while rest and selection.missing and ranking.scored and not ranking.exhausted:
        if selection.looked_at >= _MOST_CHUNKS_TO_READ:
            break
        depth = min(4 * depth, _DEEPEST_ROUND)
        floor = ranking.scored[-1][1]
        ranking = ranker.rank(rest.narrowed(*selection.what_is_left()), depth)
        # A fusion's scores start afresh with each ranking.
        ranking.scored = [(point, min(score, floor)) for point, score in ranking.scored]
        selection.take(scope, ranking.scored)
        whole.absorb(ranking)
    if rest and selection.missing and selection.quoted and not selection.take_unranked(rest, _MOST_CHUNKS_TO_READ):
        whole.hints.append(hints.read_only(_MOST_CHUNKS_TO_READ))
    selection.name_all_copies(scope)
    return whole


def _explanation(found: Fetched, ranking: Ranking, ranker: Ranker, encoders: Encoders) -> dict[str, Any]:
    places = {
        name: {"rank": rank, "score": score}
        for name, scored in ranking.lists.items()
        for rank, (point, score) in enumerate(scored, 1)
        if point == found.id
    }
    heading = heading_line(found.title, tuple(found.headings))
    held = encoders.analyzer.document(found.passage, heading, passages.path_words(found.source))
    asked = ((field, term) for field, terms in ranker.terms.items() if field != "pair" for term in terms)
    matched = (term for field, term in asked if term in held.get(field, ()))
    signals = {name: values[found.id] for name, values in ranking.signals.items() if found.id in values}
    why = {"signals": signals, "first": ranking.first.get(found.id)}
    return {"retrievers": places, "terms": list(dict.fromkeys(matched)), **{k: v for k, v in why.items() if v}}
