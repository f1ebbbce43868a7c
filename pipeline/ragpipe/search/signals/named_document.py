"""Words that say which document is meant choose the document, and the rest of the query chooses the passage.

In 「A社の2020年の売上高」 the company is named on the cover and not in the table with the figure. So each passage
of a long document counts as having the names that its opening has, and gains nothing by repeating them.
"""

import functools

from ragpipe.lexical import bm25, words
from ragpipe.lexical.spelling import respelled
from ragpipe.lexical.words import Word
from ragpipe.schema import narrowing, points
from ragpipe.search.scope import Fetched
from ragpipe.search.signals.signal import Pool, Signal

_MOST_DOCUMENTS = 2
_NEARLY_AS_GOOD = 0.9
# The opening of a short document is a part of its content. From this many chunks on, it is wholly a cover.
_LONG = 40
# The share of what the query says that the names have to say.
_LEAST_SHARE = 0.15
# The names are wholly trusted if this share of the passages that match them best are the document's own.
_HOLDERS, _MOSTLY = 10, 0.6
_LEAST_TRUST = 0.5
_LEAST_CANDIDATES = 3
_SAY_OF_THE_MODEL = 0.1
_DEPTH = 30


def measure(pool: Pool) -> dict[str, float]:
    named: dict[str, tuple[float, Fetched, list[Word]]] = {}
    # A year is left to choose the passage.
    asked = {words.written(run): run for run in words.compounds(pool.query.words) if not run[0].written.isdigit()}
    for chunk in pool.opening_chunks:
        opening = _letters(chunk.title, chunk.opening)
        names = [word for compound, run in asked.items() if compound in opening for word in run]
        share = pool.vocabulary.share(word.term for word in names)
        if share >= _LEAST_SHARE and share > named.get(chunk.doc_id, (0.0,))[0]:
            named[chunk.doc_id] = share, chunk, names
    best = sorted(named.values(), key=lambda found: -found[0])[:_MOST_DOCUMENTS]
    values: dict[str, float] = {}
    for share, chunk, names in best:
        if share >= _NEARLY_AS_GOOD * best[0][0]:
            values |= _inherited(pool, chunk, names)
    return values


@functools.lru_cache(maxsize=1024)
def _letters(title: str, opening: str) -> str:
    return respelled(f"{title}\n{opening}").replace(" ", "")


def _inherited(pool: Pool, opening: Fetched, names: list[Word]) -> dict[str, float]:
    key = points.key_of(opening.id)
    if sum(points.key_of(point) == key for point in pool.totals) < _LEAST_CANDIDATES:
        return {}
    inside = pool.scope.narrowed(narrowing.document(opening.doc_id))
    length = min(1.0, inside.count() / _LONG)
    if length < _LEAST_TRUST or len(names) == len(pool.query.words):
        return {}
    letters = list(pool.query.subject)
    for word in names:
        letters[word.start : word.end] = " " * len(word.written)
    rest = bm25.query_vector(pool.analyzer.query("".join(letters)), pool.analyzer.weights)
    # A name is found mostly in the document that it names. A word that merely occurs in an opening is not.
    holders = pool.scope.ranked(bm25.without(pool.sparse, rest), _HOLDERS)
    own_holders = [score for point, score in holders if points.key_of(point) == key]
    trust = length * min(1.0, len(own_holders) / _HOLDERS / _MOSTLY)
    if trust < _LEAST_TRUST:
        return {}
    found = inside.ranked(rest, _DEPTH)
    pool.implied[opening.doc_id] = {word.term for word in names}
    pool.add(point for point, _ in found)
    worth, own = pool.retrievers.worth_of_bm25, pool.parts.get("bm25", {})
    gains = {point: worth(score + trust * own_holders[0]) - own.get(point, 0.0) for point, score in found}
    gains = {point: gain for point, gain in gains.items() if gain > 0}
    # The model, too, prefers the passages that repeat the names, so inside the document it has less say.
    by_meaning = {point: value for point, value in pool.parts.get("dense", {}).items() if points.key_of(point) == key}
    closest = max(by_meaning.values(), default=0.0)
    for point, value in by_meaning.items():
        gains[point] = gains.get(point, 0.0) + trust * (1 - _SAY_OF_THE_MODEL) * (closest - value)
    return gains


SIGNAL = Signal("document", measure, weight=1.0, tried=(0.5, 2.0))
