"""Phrases that a passage must hold."""

import re
import unicodedata

from ragpipe.lexical import folding
from ragpipe.lexical.analyzers import Analyzer, Terms
from ragpipe.lexical.spelling import respelled

# Not 「」, which ordinary Japanese puts around any term. A quote that follows a digit is inches: 27".
_QUOTED = re.compile(r'(?<![0-9A-Za-z])["＂“”〝]([^"＂“”〝〟„\n]*[^\W_][^"＂“”〝〟„\n]*)["＂“”〟]')
# Respelling may change these in a passage that holds the phrase all the same.
_UNSTABLE = re.compile(f"[0-9{folding.KANJI_DIGITS}十百千万億兆明治大正昭和平成令元年月日箇個斎斉かヶヵケカ]")


def quoted(query: str) -> list[str]:
    return _QUOTED.findall(query)


def comparable(text: str) -> tuple[str, str]:
    """The text without the differences of width, case and white space: as written, and respelled."""
    written = folding.look_alikes(unicodedata.normalize("NFKC", folding.unprintables(text)).casefold())
    return "".join(written.split()), "".join(respelled(text).split())


def holds(text: tuple[str, str], phrase: tuple[str, str]) -> bool:
    """Both are `comparable`. A phrase that ends inside a numeral, such as 第六十, is found only as written."""
    return phrase[0] in text[0] or phrase[1] in text[1]


def required_terms(analyzer: Analyzer, phrase: str) -> Terms:
    """Terms that every passage with the phrase has, however the words around it make it split."""
    terms = analyzer.document(phrase)
    required = {
        "kanji": terms.get("kanji", []),
        "bigram": [pair for pair in terms.get("bigram", []) if "kanji" not in terms or re.fullmatch("[ぁ-ー]+", pair)],
        "word": [term for term in terms.get("word", []) if "kanji" in terms and re.fullmatch("[a-z]{2,}", term)],
    }
    stable = {field: [term for term in found if not _UNSTABLE.search(term)] for field, found in required.items()}
    # With nothing else to go by, as in "12345", the words must be whole. The other way is to read every chunk.
    return stable if any(stable.values()) else {"word": terms.get("word", [])}
