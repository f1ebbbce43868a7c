"""How well a passage matches, on a scale that is the same for every query, and whether the answer is there at all."""

from collections.abc import Mapping, Sequence

from ragpipe.search.scope import Fetched, Scope
from ragpipe.search.vocabulary import Vocabulary

_DOUBTFUL_BELOW, _DOUBTFUL_IF_A_WORD_IS_MISSING = 0.5, 0.65
OF_ANOTHER = 0.4
"""What is left of the relevance of a passage about another meeting or branch than the one that the query names."""
_HITS_THAT_COUNT = 5
_SHARE_OF_MEANING = 0.55
# An answer may well use another verb. It seldom does without a noun that no document has.
_SAY_OF_A_VERB, _SAY_OF_AN_UNKNOWN_NOUN = 0.3, 2.0
# A passage that says each word once scores this share of what the best passage for each word does.
_FULL_COVERAGE = 0.85
_FULL_CLOSENESS = 0.6
_WORDS_OF_A_SENTENCE = 4


def of(
    scope: Scope,
    chunks: Sequence[Fetched],
    vocabulary: Vocabulary,
    closeness: Mapping[str, float],
    implied: Mapping[str, set[str]],
) -> dict[str, float]:
    """From 0 to 1: the share of the query's words that each has, by their rarity, and its closeness in meaning."""
    coverage = _coverage(scope, chunks, vocabulary, implied)
    in_english = vocabulary.query.subject.isascii() and len(vocabulary.words) >= _WORDS_OF_A_SENTENCE
    relevances = {}
    for chunk in chunks:
        words = coverage[chunk.id]
        if chunk.id not in closeness:
            # Nothing makes up for other wording here, so a smaller share of the words has to do.
            relevances[chunk.id] = words**0.5
            continue
        meaning = min(1.0, max(0.0, closeness[chunk.id] / _FULL_CLOSENESS))
        if in_english and _is_japanese(chunk.text):
            words = max(words, meaning)
        relevances[chunk.id] = _SHARE_OF_MEANING * meaning + (1 - _SHARE_OF_MEANING) * words
    return {point: round(relevance, 4) for point, relevance in relevances.items()}


def is_doubtful(relevances: Sequence[float], missing: Sequence[str]) -> bool:
    return max(relevances[:_HITS_THAT_COUNT], default=0.0) < (
        _DOUBTFUL_IF_A_WORD_IS_MISSING if missing else _DOUBTFUL_BELOW
    )


def _coverage(
    scope: Scope, chunks: Sequence[Fetched], vocabulary: Vocabulary, implied: Mapping[str, set[str]]
) -> dict[str, float]:
    says = {word.term: 1.0 if word.is_noun else _SAY_OF_A_VERB for word in vocabulary.words}
    says |= {word.term: _SAY_OF_AN_UNKNOWN_NOUN for word in vocabulary.unknown if word.is_noun}
    worth = {term: say * vocabulary.rarity[term] for term, say in says.items()}
    if not (total := sum(worth.values())):
        # A query may have no word but a quoted one, such as "の", and then every hit has it.
        return {chunk.id: float(bool(vocabulary.query.phrases)) for chunk in chunks}
    groups: dict[frozenset[str], list[str]] = {}
    for chunk in chunks:
        groups.setdefault(frozenset(implied.get(chunk.doc_id, ())), []).append(chunk.id)
    coverage: dict[str, float] = {}
    for known, ids in groups.items():
        others = vocabulary.together({term: say for term, say in says.items() if term not in known})
        scores, given = dict(scope.among(ids).scores(others, len(ids))), sum(worth[t] for t in worth if t in known)
        coverage |= {point: min(1.0, (given + scores.get(point, 0.0) / _FULL_COVERAGE) / total) for point in ids}
    return coverage


def _is_japanese(text: str) -> bool:
    """A Japanese letter takes three bytes, so this holds from a quarter of them."""
    return len(text.encode(errors="replace")) > 1.5 * len(text)
