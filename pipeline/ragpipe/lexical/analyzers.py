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
from ragpipe.lexical import identifiers
from ragpipe.lexical.folding import fold
from ragpipe.lexical.morphology import morphemes
from ragpipe.lexical.spelling import ERAS, respelled

Terms = dict[str, list[str]]

VERSION = 2
"""Raised whenever the same text would give other document terms, so that older indexes are analysed again."""

_GRAMMAR = ("助詞", "助動詞")
_LETTER = re.compile(r"[^\W_]")
# Words in Latin letters are stemmed instead: their bigrams would match nearly every passage.
_RUNS = re.compile(r"[^\W_a-z0-9ぁ-ゖ]{2,}|[ぁ-ゖ]{2,}")
_KANJI = re.compile("[㐀-鿿\U00020000-\U0003134f]")
# In a sentence hiragana are grammar. Between spaces they are a word, such as a name.
_KANA_KEYWORD = re.compile(r"(?<!\S)[ぁ-ゖ]{2,}(?!\S)")
_GRAMMAR_BIGRAM = re.compile("[ぁ-ゖ]{2}")


def _listed(words: str) -> set[str]:
    return set(words.split())


# These carry the asking and not the subject. They are indexed, and left out only of a query that has other words.
_ASKING_JA = _listed("""
    何 何処 誰 何時 何れ 何の どの どんな どう 何故 如何 幾 幾ら 何方
    為る 有る 居る 成る 言う 事 物 下さる 其の 此の 其れ 此れ 様 出来る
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
    def __call__(self, text: str, heading: str = "", path: str = "", /) -> Terms:
        """From the passage with its headings, from the headings alone, and from the file's and folders' names."""


@dataclass(frozen=True)
class Analyzer:
    name: str
    weights: dict[str, float]
    """The fields, in the order in which their lengths are stored, and what a match in each is worth."""
    document: DocumentTerms
    query: Callable[[str], Terms]
    k1: float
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


def _content_words(folded: str) -> list[str]:
    return list(filter(None, map(word, morphemes(folded))))


def _bigrams(runs: list[str]) -> list[str]:
    return list(chain.from_iterable(map(operator.add, run, run[1:]) for run in runs))


@dataclass(frozen=True, eq=False)
class _Japanese:
    normalise: Callable[[str], str]
    runs: re.Pattern[str]
    """The stretches of text that are cut into bigrams."""

    def document(self, text: str, heading: str = "", path: str = "") -> Terms:
        normal, names = self.normalise(text), _name_terms(self, path)
        terms = self.terms(normal)
        # With the path as part of the text, a passage in 大阪支店/ gains little more by saying 大阪支店 itself.
        for field, found in terms.items():
            found += names[field]
        # 令和6年 has become 2024年, and a search for 令和 alone must still find it.
        terms["word"] += [era for era in ERAS if era in text and era not in normal]
        return terms | {"title": _name_terms(self, heading)["word"], "name": names["word"]}

    def query(self, text: str) -> Terms:
        normal = self.normalise(text)
        subject = without_request(normal)
        terms = self.terms(subject if _LETTER.search(subject) else normal)
        asking = _ASKING_JA
        if not terms["kanji"] and not re.search("[ぁ-ヺ]", normal):
            # In capitals they are names: WHO, IT.
            names = {name.lower() for name in re.findall(r"\b[A-Z]{2,}\b", text)}
            asking = {word(f"{stop}\t\t") for stop in _ASKING_EN - names}
        words = [term for term in terms["word"] if term not in asking] or terms["word"]
        bigrams = [term for term in terms["bigram"] if not _GRAMMAR_BIGRAM.fullmatch(term)] or terms["bigram"]
        return {
            "word": words,
            "pair": terms["pair"],
            "bigram": [term for term in bigrams if not term.isdigit()] + _bigrams(_KANA_KEYWORD.findall(normal)),
            "kanji": [term for term in terms["kanji"] if term not in asking],
            "title": words,
            "name": words,
        }

    def terms(self, normal: str) -> Terms:
        words = _content_words(normal)
        return {
            "word": words + identifiers.terms(normal),
            "pair": list(map(" ".join, pairwise(words))),
            "bigram": _bigrams(self.runs.findall(normal)),
            "kanji": _KANJI.findall(normal),
        }


@functools.lru_cache(maxsize=256)  # Many chunks have the same headings and path.
def _name_terms(japanese: _Japanese, name: str) -> Terms:
    return japanese.terms(japanese.normalise(name))


def without_request(normal: str) -> str:
    """A question without its polite frame, such as について教えてください."""
    return _REQUEST.sub(" ", normal)


def subject_words(normal: str) -> list[str]:
    """The words that say what a question is about. It may have none."""
    asking = _ASKING_JA | _ASKING_EN | _ABOUT_A_TEXT
    return [term for term in _content_words(without_request(normal)) if term not in asking]


def _surface(text: str, _heading: str = "", _path: str = "") -> Terms:
    return {"word": [morpheme.partition("\t")[0] for morpheme in morphemes(text)]}


def _bigram(text: str, _heading: str = "", _path: str = "") -> Terms:
    letters = "".join(fold(text).split())
    return {"bigram": _bigrams([letters]) or list(letters)}


_JA = _Japanese(respelled, _RUNS)
_JA_WEIGHTS = {"word": 1.0, "bigram": 0.5, "kanji": 0.5, "title": 0.75, "name": 0.5, "pair": 0.4}

ANALYZERS = {
    # A low k1 lets a passage with all of the query's words beat one that repeats a few of them.
    "ja": Analyzer("ja", _JA_WEIGHTS, _JA.document, _JA.query, k1=0.4),
    "surface": Analyzer("surface", {"word": 1.0}, _surface, _surface, k1=1.5),
    "bigram": Analyzer("bigram", {"bigram": 1.0}, _bigram, _bigram, k1=1.5),
}

_JA_1 = _Japanese(fold, re.compile(r"[^\W_a-z]{2,}"))
_JA_1_WEIGHTS = {"word": 1.0, "bigram": 0.5, "kanji": 0.5, "title": 0.5}
_VERSION_1 = ANALYZERS | {"ja": Analyzer("ja", _JA_1_WEIGHTS, _JA_1.document, _JA_1.query, k1=1.2)}


def analyzer_named(name: str, version: int = VERSION) -> Analyzer:
    """An index is asked in the terms of the version that wrote it."""
    if not isinstance(name, str) or name not in ANALYZERS:
        raise UsageError(f"There is no analyzer {name!r}. Choose one of: {', '.join(ANALYZERS)}.")
    return (_VERSION_1 if version == 1 else ANALYZERS)[name]
