"""Fold the ways of writing one thing into one spelling. Each filter is one function; `fold` applies them in order."""

import functools
import re
import unicodedata

# NFKC maps the Kangxi radicals to kanji but not these, which PDF fonts also put in a kanji's place.
_RADICALS = (
    "⺁厂⺇几⺊卜⺎兀⺏尣⺐尢⺒巳⺓幺⺛旡⺜日⺝月⺞歹⺠民⺩王⺫目⺬示⺮竹⺯糸"
    "⺶羊⺼月⺽臼⻁虎⻃西⻄西⻆角⻊足⻑長⻗雨⻘青⻝食⻡首⻣骨⻤鬼⻨麦⻩黄⻫斉⻭歯⻯竜⻱亀⻲亀"
)
# NFKC turns some Kangxi radicals into forms that Japanese does not use; the rest are variants common in names.
_VARIANTS = "戶戸靑青黑黒黃黄麥麦齒歯齊斉龜亀髙高﨑崎𠮷吉"
_PAIRS = _RADICALS + _VARIANTS + "‐-‒-–-—-―-−-’'"
_LOOK_ALIKES = dict(zip(_PAIRS[::2], _PAIRS[1::2], strict=True))
_LOOK_ALIKE = re.compile(f"[{''.join(_LOOK_ALIKES)}]")

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]")
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_LONG_VOWEL_IN_CODE = re.compile("ー(?<=[a-z0-9]ー)(?=[a-z0-9])")
_THOUSANDS = re.compile(r",(?<=[0-9],)(?=[0-9]{3}(?![0-9]))")

KANJI_DIGITS = "〇一二三四五六七八九"
_POWERS = {"十": 10, "百": 100, "千": 1000}
_NUMERAL = f"[{KANJI_DIGITS}十百千]{{1,8}}"
# A kanji numeral after の is a branch number unless it starts a word, as in 第三条の一部.
NUMBERED = re.compile(
    rf"第 ?({_NUMERAL}|[0-9]{{1,8}}) ?([条項号章節編款])((?:の{_NUMERAL}(?![一-鿿])|の{_NUMERAL}(?=第))*)"
)


# Radicals, kana with a separate voicing mark, and half-width kana.
_BROKEN = re.compile("[\u2e80-\u2fdf\uff66-\uff9f]+|[ぁ-ヿ][\u3099\u309a]")
_MAY_BE_BROKEN = re.compile("[\u2e80-\u2fdf\uff66-\uff9f\u3099\u309a]")


def mended(text: str) -> str:
    """The text as a person would have typed it, for a model whose tokenizer normalises nothing.

    Anything else stays as it is, full-width letters and digits too: the model has learned those.
    """
    if not _MAY_BE_BROKEN.search(text):
        return text
    return _BROKEN.sub(lambda match: look_alikes(unicodedata.normalize("NFKC", match[0])), text)


def width_and_case(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def look_alikes(text: str) -> str:
    text = _LOOK_ALIKE.sub(lambda match: _LOOK_ALIKES[match[0]], text)
    return _LONG_VOWEL_IN_CODE.sub("-", text)


def unprintables(text: str) -> str:
    return _CONTROL.sub(" ", _INVISIBLE.sub("", text))


def numbers(text: str) -> str:
    """1,200 becomes 1200, and 第十二条の二 becomes 第12条の2."""

    def article(match: re.Match[str]) -> str:
        return f"第{arabic(match[1])}{match[2]}" + "の".join(map(arabic, match[3].split("の")))

    return NUMBERED.sub(article, _THOUSANDS.sub("", text))


def arabic(numeral: str) -> str:
    """A numeral below 万 in digits: 四十五, 二〇二四 or 3千5百."""
    if numeral.isascii():
        return numeral
    total = digits = 0
    for character in numeral:
        if character in _POWERS:
            total, digits = total + (digits or 1) * _POWERS[character], 0
        else:
            digits = digits * 10 + (int(character) if character.isascii() else KANJI_DIGITS.index(character))
    return str(total + digits)


@functools.lru_cache(maxsize=4)  # A passage is folded for its terms, and again for its codes.
def fold(text: str) -> str:
    for step in (unprintables, width_and_case, look_alikes, numbers):
        text = step(text)
    return text
