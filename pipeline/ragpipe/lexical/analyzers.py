"""Analyzers turn text into terms. Each kind of term is a BM25 field with its own length and weight."""

import functools
import operator
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Protocol

import Stemmer

from ragpipe.errors import UsageError
from ragpipe.lexical import identifiers, rows
from ragpipe.lexical.folding import fold
from ragpipe.lexical.morphology import morphemes
from ragpipe.lexical.spelling import ERAS, respelled

Terms = dict[str, list[str]]
QueryTerms = dict[str, dict[str, float]]
"""For each field, each term and its say, by which the field's weight is multiplied."""

VERSION = 4
"""Raised whenever the same text would give other document terms, so that older indexes are analysed again."""

NEGATION = "無い"
"""The term for ない, ず and the ん of ません."""
SHORTEST_READING = 3
LISTS = frozenset({"row", "reading", "opening"})
"""The fields that only say whether a passage has a term. Their length hardly counts."""
NAME_FIELDS = {"title": 1.0, "name": 1.0}

_GRAMMAR = ("助詞", "助動詞")
_LETTER = re.compile(r"[^\W_]")
# Words in Latin letters are stemmed instead: their bigrams would match nearly every passage.
_RUNS = re.compile(r"[^\W_a-z0-9ぁ-ゖ]{2,}|[ぁ-ゖ]{2,}")
_KANJI = re.compile("[㐀-鿿\U00020000-\U0003134f]")
# In a sentence hiragana are grammar. Between spaces they are a word, such as a name.
_KANA_KEYWORD = re.compile(r"(?<!\S)[ぁ-ゖ]{2,}(?!\S)")
_GRAMMAR_BIGRAM = re.compile("[ぁ-ゖ]{2}")
_KATAKANA = re.compile("[ァ-ヺー]{2,}")
_LATIN_WORD = re.compile("(?<![a-z0-9_])[a-z]{2,}(?![a-z0-9_]|-[0-9])")
_LATIN_NAME = re.compile(r"(?<![a-z0-9])(?<![a-z0-9] )[a-z]{2,}(?: [a-z]{2,}){1,2}(?! ?[a-z0-9])")
_CAMEL_CASE = re.compile(r"(?<![A-Za-z])([A-Z][a-z]+)([A-Z][a-z]+)(?![A-Za-z])")

# A word in kanji is found by its lemma, its bigram and its kanji. These give other words about as much say.
_SAY_OF_A_LATIN_WORD = 2.0
_BIGRAMS_OF_A_KATAKANA_WORD = 2.0
_SAY_OF_A_NEGATED_PAIR = 2.5


def _listed(words: str) -> set[str]:
    return set(words.split())


# These carry the asking and not the subject. They are indexed, and left out only of a query that has other words.
_ASKING_JA = _listed("""
    何 何処 誰 何時 何れ 何の どの どんな どう 何故 如何 幾 幾ら 何方
    為る 有る 居る 成る 言う 事 物 下さる 其の 此の 其れ 此れ 様 出来る 無い
    最新 直近 前回 今 良い 貰う 頂く みたい 結局 一体 於く
""")
_ASKING_EN = _listed("""
    what which who whom whose when where why how many much do does did is are was were be been have has had
    the a an of in on at to for by with and or as that this it its from s
""")
# Beside an article's number or a code, these ask only to see it.
_ABOUT_A_TEXT = _listed("""
    内容 条文 全文 本文 原文 規定 意味 概要 趣旨 定め 定める 書く 読む 見る 見せる 知る 載る
    記載 確認 調べる 附則 付則 つく
""")
_REQUEST = re.compile(
    "(?:について|に関して)?[、も]?(?:それぞれ)?(?:具体的に|詳しく|詳細に|簡潔に|簡単に)?"
    "(?:教え|説明し|解説し|述べ|示し|挙げ|答え|まとめ|記述し)"
    "(?:て(?:ください|下さい|ほしい|欲しい|(?:もらえ|いただけ|くれ)ますか|(?=[。?!]|$))|なさい)"
    "|何が書(?:いて|かれて)(?:あ|い)(?:る|ます)"
    "|どのよう[なに]|(?:です|ます|でしょう)か|について|具体的[なに]"
)

_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


class DocumentTerms(Protocol):
    def __call__(self, text: str, heading: str = "", path: str = "", opening: str = "", /) -> Terms:
        """From the passage with its headings, the headings alone, the file's and folders' names, and as much of the
        document's opening as lies in this passage."""


@dataclass(frozen=True)
class Analyzer:
    name: str
    weights: dict[str, float]
    """The fields, in the order in which their lengths are stored, and what a match in each is worth.

    A field of weight 0 takes no part in BM25. It is looked up by itself.
    """
    document: DocumentTerms
    query: Callable[[str], QueryTerms]
    k1: float
    b: float = 0.75

    @property
    def knows_words(self) -> bool:
        """It has lemmas, readings and openings, unlike the analyzers that are there for comparison."""
        return "opening" in self.weights


def stem(latin: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(latin))


@functools.lru_cache(maxsize=65536)
def word(morpheme: str) -> str:
    """The term for one line of `morphemes`, or "" for grammar and punctuation."""
    surface, part, _, lemma = morpheme.split("\t")
    if part in _GRAMMAR or not _LETTER.search(surface):
        return NEGATION if part == "助動詞" and lemma in ("ない-", "ず-") else ""
    return stem(surface) if surface.isascii() else lemma.partition("-")[0] or surface


@functools.lru_cache(maxsize=65536)
def _reading(morpheme: str) -> str:
    """The term by which a noun in kanji is found from its kana, or ""."""
    surface, part, reading, _ = morpheme.split("\t")
    is_telling = len(reading) >= SHORTEST_READING or len(surface) > 1
    return reading if part == "名詞" and is_telling and _KANJI.search(surface) else ""


def _content_words(folded: str) -> list[str]:
    return list(filter(None, map(word, morphemes(folded))))


def _bigrams(runs: list[str]) -> list[str]:
    return list(chain.from_iterable(map(operator.add, run, run[1:]) for run in runs))


def _terms(normal: str) -> Terms:
    split = morphemes(normal)
    words = list(filter(None, map(word, split)))
    return {
        "word": words + identifiers.terms(normal),
        "pair": list(map(" ".join, pairwise(words))),
        "bigram": _bigrams(_RUNS.findall(normal)),
        "kanji": _KANJI.findall(normal),
        "reading": list(dict.fromkeys(filter(None, map(_reading, split)))),
    }


@functools.lru_cache(maxsize=256)  # Many chunks have the same headings and path.
def _name_terms(name: str) -> Terms:
    return _terms(respelled(name))


def _japanese_document(text: str, heading: str = "", path: str = "", opening: str = "") -> Terms:
    normal, names = respelled(text), _name_terms(path)
    terms = _terms(normal)
    # With the path as part of the text, a passage in 大阪支店/ gains little more by saying 大阪支店 itself.
    for field, found in terms.items():
        found += names[field]
    # 令和6年 has become 2024年, and a search for 令和 alone must still find it.
    terms["word"] += [era for era in ERAS if era in text and era not in normal]
    terms |= {"title": _name_terms(heading)["word"], "name": names["word"], "opening": []}
    terms["row"] = rows.names_in(normal) + rows.names_of_headings(respelled(heading))
    if opening:
        first = _terms(respelled(opening))
        terms["opening"] = list(dict.fromkeys([*first["word"], *first["pair"], *map(in_path, names["word"])]))
    return terms


def in_path(term: str) -> str:
    """The term of the field "opening" for a word of the file's path."""
    return f"/{term}"


def _japanese_query(text: str) -> QueryTerms:
    normal = respelled(text)
    subject = without_request(normal)
    terms, asking = _terms(subject if _LETTER.search(subject) else normal), asking_words(text)
    words = dict.fromkeys([term for term in terms["word"] if term not in asking] or terms["word"], 1.0)
    pairs = {pair: _SAY_OF_A_NEGATED_PAIR if pair.endswith(NEGATION) else 1.0 for pair in terms["pair"]}
    # Share Point finds SharePoint, and the other way round.
    neighbours = (two for name in _LATIN_NAME.findall(normal) for two in pairwise(name.split()))
    words |= {stem("".join(two)): 1.0 for two in neighbours if _ASKING_EN.isdisjoint(two)}
    names = [" ".join(stem(half.lower()) for half in halves) for halves in _CAMEL_CASE.findall(text)]

    kept = [term for term in terms["bigram"] if not _GRAMMAR_BIGRAM.fullmatch(term)] or terms["bigram"]
    bigrams = dict.fromkeys(kept + _bigrams(_KANA_KEYWORD.findall(normal)), 1.0)
    for morpheme in morphemes(" ".join(_KATAKANA.findall(normal))):
        pieces = _bigrams([morpheme.partition("\t")[0]])
        bigrams |= {piece: min(1.0, _BIGRAMS_OF_A_KATAKANA_WORD / len(pieces)) for piece in pieces if piece in bigrams}
    # A code such as XR-200 already has several terms.
    spelt_out = _LATIN_WORD.findall(normal) if asking is _ASKING_JA else ()
    latin = {term: _SAY_OF_A_LATIN_WORD for term in map(stem, spelt_out) if term in words}
    # Two Latin words together are a name, which counts as one more word.
    names += [pair for pair in pairs if latin.keys() >= set(pair.split())]
    pairs |= dict.fromkeys(names, _SAY_OF_A_LATIN_WORD / _JA_WEIGHTS["pair"])
    return {
        "word": words | latin,
        "pair": pairs,
        "bigram": bigrams,
        "kanji": {term: 1.0 for term in terms["kanji"] if term not in asking},
        "title": words,
        "name": words,
        "row": rows.names_asked(subject),
    }


def asking_words(text: str) -> set[str]:
    """The terms that carry the asking and not the subject, in the language of this query."""
    if re.search("[ぁ-ヺｦ-ﾝ]", text) or _KANJI.search(text):
        return _ASKING_JA
    # In capitals they are names: WHO, IT.
    names = {name.lower() for name in re.findall(r"\b[A-Z]{2,}\b", text)}
    return set(map(stem, _ASKING_EN - names))


def without_request(normal: str) -> str:
    """A question without its polite frame, such as について教えてください."""
    return _REQUEST.sub(" ", normal)


def subject_words(normal: str) -> list[str]:
    """The words that say what a question is about. It may have none."""
    asking = _ASKING_JA | _ASKING_EN | _ABOUT_A_TEXT
    return [term for term in _content_words(without_request(normal)) if term not in asking]


def _surface(text: str, *_: str) -> Terms:
    return {"word": [morpheme.partition("\t")[0] for morpheme in morphemes(text)]}


def _bigram(text: str, *_: str) -> Terms:
    letters = "".join(fold(text).split())
    return {"bigram": _bigrams([letters]) or list(letters)}


def _evenly(analyse: Callable[[str], Terms]) -> Callable[[str], QueryTerms]:
    return lambda text: {field: dict.fromkeys(terms, 1.0) for field, terms in analyse(text).items()}


_JA_WEIGHTS = {"word": 1.0, "bigram": 0.5, "kanji": 0.5, "title": 0.75, "name": 0.5, "pair": 0.4, "row": 2.5}
_LOOKED_UP = {"reading": 0.0, "opening": 0.0}

ANALYZERS = {
    # A low k1 lets a passage with all of the query's words beat one that repeats a few of them.
    "ja": Analyzer("ja", _JA_WEIGHTS | _LOOKED_UP, _japanese_document, _japanese_query, k1=0.4),
    "surface": Analyzer("surface", {"word": 1.0}, _surface, _evenly(_surface), k1=1.5),
    "bigram": Analyzer("bigram", {"bigram": 1.0}, _bigram, _evenly(_bigram), k1=1.5),
}


def analyzer_named(name: str) -> Analyzer:
    if not isinstance(name, str) or name not in ANALYZERS:
        raise UsageError(f"There is no analyzer {name!r}. Choose one of: {', '.join(ANALYZERS)}.")
    return ANALYZERS[name]
