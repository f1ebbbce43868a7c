"""What the documents that a caller may see know of a query's words."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ragpipe.lexical import bm25, synonyms, words
from ragpipe.lexical.analyzers import Analyzer
from ragpipe.lexical.spelling import respelled
from ragpipe.lexical.words import Word
from ragpipe.records import Sparse
from ragpipe.search.query import Query
from ragpipe.search.scope import Scope

MOST_WORDS = 48
"""Only the first so many words of a long query are looked up."""
_MOST_SECOND_LOOKS = 6
_TEXTS_TO_READ = 6
# The part of BM25 that comes from a term's frequency, for a passage that says it once.
_SAID_ONCE = 0.75


class Vocabulary:
    def __init__(self, visible: Scope, analyzer: Analyzer, query: Query, same_words: synonyms.Groups) -> None:
        self._visible, self._analyzer, self.query = visible, analyzer, query
        self.words = list({word.term: word for word in query.words[:MOST_WORDS]}.values())
        self._vectors = {word.term: self._vector(word) for word in self.words}
        for run in words.compounds(query.words[:MOST_WORDS]) if same_words else ():
            self._accept_synonyms(run, synonyms.of(words.written(run), same_words))
        self._texts: dict[tuple[int, ...], list[str]] = {}
        with visible.watch.stage("words"):
            # The engine tells no term's IDF, but the best score for that term alone is nearly the same.
            best = visible.best_scores(list(self._vectors.values()))
            self.unknown = [word for word, score in zip(self.words, best, strict=True) if not score]
            rarest = _SAID_ONCE * math.log(2 * visible.size + 2) if self.unknown else 0.0
        self.rarity = {word.term: score or rarest for word, score in zip(self.words, best, strict=True)}
        """How much each word says, by its term: about its IDF."""

    def share(self, terms: Iterable[str], among: Iterable[str] | None = None) -> float:
        """How much of what the query says, or of what the words `among` say, is said by these."""
        whole = set(self.rarity if among is None else self.rarity.keys() & among)
        total = math.fsum(self.rarity[term] for term in whole)
        return math.fsum(self.rarity[term] for term in whole.intersection(terms)) / total if total else 0.0

    def together(self, says: Mapping[str, float]) -> Sparse:
        """The vector that scores a chunk by those of these words that it has: each one's rarity times its say."""
        values = {index: say for term, say in says.items() for index in self._vectors[term].indices}
        return Sparse(sorted(values), [values[index] for index in sorted(values)])

    def missing(self) -> list[str]:
        """The nouns that no visible document has, not even inside a longer word. Neighbours are named as one."""
        # The dictionary cuts a word typed in hiragana into pieces that mean nothing to the user.
        nouns = [word for word in self.unknown if word.is_noun and not word.is_kana]
        # A file's suffix is not among its terms.
        nouns = [word for word in nouns if not re.search(rf"\S\.{re.escape(word.written)}(?!\S)", self.query.subject)]
        inside = {word.term for word in nouns[:_MOST_SECOND_LOOKS] if self.is_written(word.written)}
        absent = {word.term for word in nouns} - inside
        runs = words.compounds([word for word in self.query.words if word.term in absent])
        return list(dict.fromkeys(words.as_typed(words.written(run), self.query.text) for run in runs))

    def has_any(self, vector: Sparse) -> bool:
        return any(self._visible.best_scores([vector]))

    def has_together(self, run: Sequence[Word]) -> bool:
        """Whether each two neighbours among these words are neighbours in some document."""
        pairs = [bm25.vector_of("pair", [f"{one.term} {other.term}"]) for one, other in pairwise(run)]
        return not self._analyzer.knows_words or all(self._visible.best_scores(pairs))

    def is_written(self, text: str) -> bool:
        """Whether a document has this text, however it was split into words there."""
        return not text.isascii() and any(text in passage for passage in self.texts_like(text))

    def texts_like(self, text: str) -> list[str]:
        """The respelled passages that share the most letters with this text."""
        terms = self._analyzer.query(text)
        return self.texts_with(bm25.query_vector(terms, {"bigram": 1.0, "kanji": 0.5}))

    def texts_with(self, vector: Sparse) -> list[str]:
        """The respelled passages that score best for this vector."""
        key = tuple(vector.indices)
        if key and key not in self._texts:
            ids = [point for point, _ in self._visible.ranked(vector, _TEXTS_TO_READ)]
            fetched = self._visible.fetch(ids)
            self._texts[key] = [respelled(f"{c.source}\n{c.passage}") for c in map(fetched.get, ids) if c]
        return self._texts.get(key, [])

    def _accept_synonyms(self, run: Sequence[Word], others: Sequence[str]) -> None:
        """A document that has the team's other word for a thing has this one."""
        meant = [self._vector(word) for other in others for word in words.subject_of(other)[1]]
        for word in run if meant else ():
            indices = sorted({index for vector in (self._vectors[word.term], *meant) for index in vector.indices})
            self._vectors[word.term] = Sparse(indices, [1.0] * len(indices))

    def _vector(self, word: Word) -> Sparse:
        if self._analyzer.knows_words:
            return bm25.vector_of("word", [word.term])
        terms = self._analyzer.query(words.as_typed(word.written, self.query.text))
        return bm25.query_vector(terms, self._analyzer.weights)
