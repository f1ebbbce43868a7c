"""Analyzers turn text into terms. Each kind of term is a BM25 field with its own length and weight."""

import functools
import operator
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import Stemmer

from ragpipe.errors import UsageError
from ragpipe.lexical import identifiers
from ragpipe.lexical.folding import fold
from ragpipe.lexical.morphology import morphemes

Terms = dict[str, list[str]]

VERSION = 1
"""Raised whenever the same text would give other document terms, so that older indexes are analysed again."""

_GRAMMAR = ("助詞", "助動詞")
_LETTER = re.compile(r"[^\W_]")
# Words in Latin letters are stemmed instead: their bigrams would match nearly every passage.
_UNSPACED = re.compile(r"[^\W_a-z]{2,}")
_KANJI = re.compile("[㐀-鿿\U00020000-\U0003134f]")
_GRAMMAR_BIGRAM = re.compile("[ぁ-ゖ]{2}")

# These carry the asking and not the subject. They are indexed, and left out only of a query that has other words.
_ASKING_JA = """
    何 何処 誰 何時 何れ 何の どの どんな どう 何故 如何 幾 幾ら 何方
    為る 有る 居る 成る 言う 事 物 下さる 其の 此の 其れ 此れ 様 出来る
"""
_ASKING_EN = """
    what which who whom whose when where why how many much do does did is are was were be been has have had
    the a an of in on at to for by with and or as that this it its from s
"""

_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


@dataclass(frozen=True)
class Analyzer:
    name: str
    weights: dict[str, float]
    """The fields, in the order in which their lengths are stored, and what a match in each is worth."""
    document: Callable[[str, str], Terms]
    """From the passage with its headings, and from the headings alone."""
    query: Callable[[str], Terms]
    k1: float = 1.2
    b: float = 0.75


@functools.lru_cache(maxsize=65536)
def word(morpheme: str) -> str:
    """The term for one line of `morphemes`, or "" for grammar and punctuation."""
    surface, part, lemma = morpheme.split("\t")
    if part in _GRAMMAR or not _LETTER.search(surface):
        return ""
    if surface.isascii():
        with _stemmer_lock:
            return str(_stemmer.stemWord(surface))
    return lemma.partition("-")[0] or surface


def _words(folded: str) -> list[str]:
    return [*filter(None, map(word, morphemes(folded))), *identifiers.terms(folded)]


def _bigrams(runs: list[str]) -> list[str]:
    return list(chain.from_iterable(map(operator.add, run, run[1:]) for run in runs))


@functools.lru_cache(maxsize=64)
def _heading_words(heading: str) -> list[str]:
    return _words(fold(heading))


def _ja_document(text: str, heading: str) -> Terms:
    folded = fold(text)
    return {
        "word": _words(folded),
        "bigram": _bigrams(_UNSPACED.findall(folded)),
        "kanji": _KANJI.findall(folded),
        "title": _heading_words(heading),
    }


def _ja_query(text: str) -> Terms:
    terms = _ja_document(text, "")
    asking = set(_ASKING_JA.split())
    if not terms["kanji"] and not re.search("[ぁ-ヺ]", text):
        # In capitals they are names: WHO, IT.
        names = {name.lower() for name in re.findall(r"\b[A-Z]{2,}\b", text)}
        asking = {word(f"{stop}\t\t") for stop in _ASKING_EN.split() if stop not in names}
    words = [term for term in terms["word"] if term not in asking] or terms["word"]
    bigrams = [term for term in terms["bigram"] if not _GRAMMAR_BIGRAM.fullmatch(term)] or terms["bigram"]
    kanji = [term for term in terms["kanji"] if term not in asking]
    return {"word": words, "bigram": [term for term in bigrams if not term.isdigit()], "kanji": kanji, "title": words}


def _surface(text: str, _heading: str = "") -> Terms:
    return {"word": [morpheme.partition("\t")[0] for morpheme in morphemes(text)]}


def _bigram(text: str, _heading: str = "") -> Terms:
    letters = "".join(fold(text).split())
    return {"bigram": _bigrams([letters]) or list(letters)}


ANALYZERS = {
    "ja": Analyzer("ja", {"word": 1.0, "bigram": 0.5, "kanji": 0.5, "title": 0.5}, _ja_document, _ja_query),
    "surface": Analyzer("surface", {"word": 1.0}, _surface, _surface, k1=1.5),
    "bigram": Analyzer("bigram", {"bigram": 1.0}, _bigram, _bigram, k1=1.5),
}


def analyzer_named(name: str, version: int = VERSION) -> Analyzer:
    if name not in ANALYZERS:
        raise UsageError(f"There is no analyzer {name!r}. Choose one of: {', '.join(ANALYZERS)}.")
    return ANALYZERS[name]
