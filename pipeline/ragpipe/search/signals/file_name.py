"""A query that is a file's name asks for that file, and not for a stray row of another: 「WBS テンプレート」."""

import functools
import re
from pathlib import PurePosixPath

from ragpipe.lexical import words
from ragpipe.lexical.synonyms import BLANK_FORM, KINDS_OF_FILE
from ragpipe.schema import passages
from ragpipe.search.scope import Fetched
from ragpipe.search.signals.signal import Pool, Signal
from ragpipe.search.signals.version import LATEST

# How much of the query the path has to say before it counts at all.
_LEAST_SHARE = 0.5
_NO_FORM_ASKED = 0.5
_NOT_A_FORM = 0.4
_SUFFIX = re.compile(r".\.[0-9A-Za-z]{2,5}$")
_AROUND_A_NAME = ' 　"「」'
_WHOLE_NAME = 2.0
_MOST_NAMESAKES = 200
_FIRST_LETTERS = 4


def measure(pool: Pool) -> dict[str, float]:
    fits = _by_whole_name(pool) or _by_words(pool)
    best = max(pool.totals.values())
    pool.add(fits)
    return {point: best * fit for point, fit in fits.items()} | _blank_forms_not_meant(pool)


def _blank_forms_not_meant(pool: Pool) -> dict[str, float]:
    """「前回の議事録」 asks for minutes that were written, and not for the form in ひな形/."""
    if not LATEST.search(pool.query.subject) or not BLANK_FORM.isdisjoint(word.term for word in pool.query.words):
        return {}
    chunks = (chunk for chunk in (*pool.leaders(), *pool.opening_chunks) if chunk.id in pool.totals)
    return {chunk.id: -pool.totals[chunk.id] / 2 for chunk in chunks if _in_path(chunk.source)[0] & BLANK_FORM}


def _by_whole_name(pool: Pool) -> dict[str, float]:
    """For a query such as 見積書.xlsx: the start of each file of that name."""
    has_suffix = _SUFFIX.search(pool.query.sought.strip(_AROUND_A_NAME))
    return {chunk.id: _WHOLE_NAME for chunk in _namesakes(pool)} if has_suffix else {}


def _namesakes(pool: Pool) -> list[Fetched]:
    """The start of each file whose name is the whole query."""
    keyword = passages.name_keyword(pool.query.sought.strip(_AROUND_A_NAME))
    starts = {chunk.source: chunk for chunk in reversed(pool.scope.holders([keyword], _MOST_NAMESAKES)[keyword])}
    pool.named |= {chunk.id for chunk in starts.values()}
    return list(starts.values())


def _by_words(pool: Pool) -> dict[str, float]:
    """The best chunk of each file whose path says what the query does, and whose name says little else."""
    asked = {word.term for word in pool.query.words}
    subject, wants_a_form = asked - BLANK_FORM - KINDS_OF_FILE, bool(asked & BLANK_FORM)
    compounds = [{word.term for word in run} & subject for run in words.compounds(pool.query.words)]
    compounds += [{term} for term in subject.difference(*compounds)]
    fits: dict[str, float] = {}
    firsts: dict[str, str] = {}
    chunks = [*pool.leaders(), *pool.opening_chunks]
    # Most queries are no file's name, so it is looked up only if some path has its first letters.
    start = pool.query.sought.strip(_AROUND_A_NAME).casefold()[:_FIRST_LETTERS]
    for chunk in _namesakes(pool) if any(start in chunk.source.casefold() for chunk in chunks) else ():
        fits[chunk.source], firsts[chunk.source] = 1.0 if wants_a_form else _NO_FORM_ASKED, chunk.id
    for chunk in chunks:
        if chunk.source and chunk.source not in fits:
            path, name = _in_path(chunk.source)
            title = _terms(chunk.own_title) if chunk.is_file else frozenset()
            if subject.isdisjoint(path | title):
                continue
            # 休暇 in a name does not say 慶弔休暇.
            whole = set().union(*(compound for compound in compounds if compound <= path | title))
            said = (pool.vocabulary.share(whole, among=subject) - _LEAST_SHARE) / (1 - _LEAST_SHARE)
            named = max(len(own & subject) / len(own) if own else 0.0 for own in (name - BLANK_FORM, title))
            kind = (1.0 if path & BLANK_FORM else _NOT_A_FORM) if wants_a_form else _NO_FORM_ASKED
            fits[chunk.source], firsts[chunk.source] = max(0.0, said) * named**0.5 * kind, chunk.id
    return {firsts[source]: fit for source, fit in fits.items() if fit}


@functools.lru_cache(maxsize=4096)
def _in_path(source: str) -> tuple[frozenset[str], frozenset[str]]:
    """The terms of the whole path, and of the file's own name."""
    return _terms(passages.path_words(source)), _terms(PurePosixPath(source).stem)


@functools.lru_cache(maxsize=4096)
def _terms(name: str) -> frozenset[str]:
    return frozenset(word.term for word in words.subject_of(name.replace("_", " "))[1])


SIGNAL = Signal("file", measure, weight=1.0, tried=(0.5, 2.0))
