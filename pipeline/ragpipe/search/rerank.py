"""Order the best hits with a cross-encoder."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ragpipe.lexical.folding import mended
from ragpipe.models import DEFAULT_RERANKER, Reranker, load_reranker
from ragpipe.search.ranking import ARTICLE
from ragpipe.search.selection import Choice

_loaded = functools.lru_cache(maxsize=2)(load_reranker)


def reranker_named(name: bool | str | os.PathLike[str]) -> Reranker | None:
    if not name:
        return None
    return _loaded(DEFAULT_RERANKER if name is True else os.fspath(name))


def by_score(reranker: Reranker, query: str, choices: Sequence[Choice]) -> list[Choice]:
    """The choices with the reranker's own scores, best first."""
    scores = reranker.score(mended(query), [mended(choice.found.passage) for choice in choices])
    scored = (replace(choice, score=float(score)) for choice, score in zip(choices, scores, strict=True))
    return sorted(scored, key=lambda choice: (-choice.score, choice.found.id))


def exact_first(choices: Sequence[Choice], first: Mapping[str, str], before: Sequence[Choice]) -> list[Choice]:
    """A cross-encoder cannot tell one number from another. So the cited article keeps its places, and a code's
    holders come next, all with the scores that it gave them."""
    places = {choice.found.id: n for n, choice in enumerate(before) if first.get(choice.found.id) == ARTICLE}
    return sorted(choices, key=lambda choice: (places.get(choice.found.id, len(before)), choice.found.id not in first))
