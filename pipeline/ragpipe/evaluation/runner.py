"""Put every question to every system, through the same search that `ragpipe query` uses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ragpipe.evaluation.labels import comparable
from ragpipe.evaluation.questions import Question
from ragpipe.evaluation.systems import System
from ragpipe.index import Index
from ragpipe.ingest.report import Progress
from ragpipe.records import Caller
from ragpipe.search.hits import Hit
from ragpipe.search.query import MOST_HITS, Query, SearchOptions

_CITATION = re.compile(r"[\[［【][\d,、， ]+[\]］】]")
_MOST_CONDITIONS = 50


@dataclass(frozen=True, slots=True)
class Trial:
    """What one system did with one question."""

    ranking: list[str]
    ms: float
    phrase_rank: int | None
    """The rank of the first passage that holds one of the question's phrases."""
    correct: bool | None = None
    """Whether the language model's reply holds a known answer. None without a reply or a known answer."""
    tokens: int | None = None


def run(
    index: Index,
    questions: Sequence[Question],
    systems: Sequence[System],
    *,
    depth: int,
    caller: Caller,
    progress: Progress,
) -> dict[str, list[Trial]]:
    """Each system's trials, in the order of the questions."""
    for system in systems:
        # Loading a model is no part of a query's latency.
        index.search(questions[0].text, 1, **{**system.options, "hyde": False}, caller=caller)
    trials: dict[str, list[Trial]] = {system.name: [] for system in systems}
    for number, question in enumerate(questions):
        query = index.prepare(question.text)
        # The first system to run meets cold caches, so they take turns.
        turn = number % len(systems)
        for system in (*systems[turn:], *systems[:turn]):
            trials[system.name].append(_trial(index, query, question, system, depth, caller))
        progress("Searching", number + 1, len(questions))
    return trials


def _trial(index: Index, query: Query, question: Question, system: System, depth: int, caller: Caller) -> Trial:
    options = {**system.options, "caller": caller}
    k = max(depth, SearchOptions.rerank_depth) if options.get("rerank") else depth
    result = index.search(query, k, **options)
    phrases = [comparable(phrase) for phrase in question.phrases]
    holding = (hit.rank for hit in result.hits if any(phrase in comparable(_passage(hit)) for phrase in phrases))
    correct = tokens = None
    if system.answers:
        answer = index.ask(query, **options)
        reply, tokens = comparable(_CITATION.sub("", answer.text)), answer.tokens
        correct = any(comparable(known) in reply for known in question.answers) if question.answers else None
    ranking = _documents(index, query, options, result.hits, k, depth)
    return Trial(ranking, result.timings_ms["total"], next(holding, None), correct, tokens)


def _passage(hit: Hit) -> str:
    return "\n".join([hit.title, *hit.headings, hit.text])


def _documents(index: Index, query: Query, options: dict[str, Any], hits: list[Hit], k: int, depth: int) -> list[str]:
    """Collapse chunks to documents, each at the rank of its best chunk, and search deeper while there are too few.

    A deeper search fuses longer lists and may order the top differently, so it only adds to the end. It does not
    rerank, as the product reranks only the top, and a score threshold that was asked for rules it out.
    """
    found = dict.fromkeys(hit.doc_id for hit in hits)
    while len(found) < depth and len(hits) == k and options.get("min_score") is None:
        # Leaving out the documents in hand gets past one that has more chunks than any search returns.
        k, known = min(4 * k, MOST_HITS), list(found)[:_MOST_CONDITIONS]
        deeper = options | {"rerank": False, "where": [f"doc_id!={doc_id}" for doc_id in known] * (k == MOST_HITS)}
        hits, before = index.search(query, k, **deeper).hits, len(found)
        found |= dict.fromkeys(hit.doc_id for hit in hits)
        if k == MOST_HITS and len(found) == before:
            break
    return list(found)[:depth]
