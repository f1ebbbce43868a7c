"""Every chunk of a file has the words of its path, so one well-named file could fill all the hits.

Where a file's passages have none of the query's other words, the best two speak for it, and the rest give way.
"""

import functools
from collections import Counter

from ragpipe.lexical.spelling import respelled
from ragpipe.search.scope import Fetched
from ragpipe.search.signals.signal import Pool, Signal

_ENOUGH = 2
_PAGE = 10
_respelled = functools.lru_cache(maxsize=1024)(respelled)


def measure(pool: Pool) -> dict[str, float]:
    """It reads on down the candidates only until a page of hits is left."""
    ordered = pool.best_first()
    words, seen, values, read = [word.written for word in pool.query.words], Counter[str](), dict[str, float](), 0
    while read < min(len(ordered), _PAGE + len(values)):
        for chunk in pool.scope.fetch_in_order(ordered[read : read + _PAGE]):
            if _has_only_the_path(chunk, words):
                seen[chunk.source] += 1
                if seen[chunk.source] > _ENOUGH:
                    values[chunk.id] = -pool.parts.get("bm25", {}).get(chunk.id, 0.0) / 2
        read += _PAGE
    return values


def _has_only_the_path(chunk: Fetched, words: list[str]) -> bool:
    path = _respelled(chunk.source)
    others = [word for word in words if word not in path]
    # Most words are written as they were asked, which spares respelling the passage.
    if len(others) in (0, len(words)) or any(word in chunk.text for word in others):
        return False
    return not any(word in _respelled(chunk.passage) for word in others)


SIGNAL = Signal("crowding", measure, weight=1.0, tried=(0.0,))
