"""Narrow a search to the chunks that may hold its quoted phrases. The hits are then checked letter by letter."""

from collections.abc import Sequence

from ragpipe.lexical import bm25, phrases
from ragpipe.lexical.analyzers import Analyzer
from ragpipe.records import Sparse
from ragpipe.search.retrieval import Scope

_FIRST_DEPTH = 250
_MOST_TERMS = 12


def narrowed(scope: Scope, analyzer: Analyzer, quoted: Sequence[str]) -> Scope | None:
    """The part of `scope` that has the terms of every phrase, or None if no chunk has."""
    required = (pair for phrase in quoted for pair in phrases.required_terms(analyzer, phrase).items())
    dimensions = list(dict.fromkeys(index for field, terms in required for index in bm25.dimensions(field, terms)))
    # A sparse search cannot ask for all of several terms, so each is asked for alone. The rarest answers in full
    # first, and the commoner ones are then looked for only among its chunks.
    waiting = [Sparse([index], [1.0]) for index in dimensions[:: len(dimensions) // _MOST_TERMS + 1]]
    narrow, depth = scope, _FIRST_DEPTH
    with scope.watch.stage("phrases"):
        while waiting:
            answers = scope.store.search([narrow.retriever(term, depth) for term in waiting])
            if whole := [{point for point, _ in answer} for answer in answers if len(answer) <= depth]:
                if not (holders := set.intersection(*whole)):
                    return None
                narrow = scope.among(sorted(holders))
            waiting = [term for term, answer in zip(waiting, answers, strict=True) if len(answer) > depth]
            depth *= 1 if whole else 8
    return narrow
