"""Telling a line that was wrapped from one that was ended."""

import re
from functools import lru_cache
from itertools import pairwise

LETTERS = "々〆ぁ-ゖゝゞァ-ヺー-ヾ\u2e80-\u2fdf㐀-䶿一-鿿\uf900-\ufaffｦ-ﾟ\U00020000-\U0003ffff"
"""Kana and kanji, as the inside of a character class."""

UNSPACED = re.compile(f"[{LETTERS}\u3000-\u303f・\uff01-\uff60]")
"""A character of Japanese writing, which puts no space between words."""

_OPEN_END = re.compile(f"[{LETTERS}、，「『（）」』0-9０-９]")
_CONTINUATION = re.compile(f"[{LETTERS}、。，．）」』]")
_SPREAD = re.compile(f"(?<![^ （(【＜<．.）)])[{LETTERS}](?: [{LETTERS}])+(?![^ ）)】＞>])")
_ITEM = re.compile(
    r"[・●○〇◎■□◆◇▼▶►➢➤➡⇒✓※★☆•‣▪①-⑳【\uf000-\uf0ff]|[-*–]\s"
    r"|第\s?[\d一二三四五六七八九十百]+\s?[編章節款条項](?:の[\d一二三四五六七八九十]+)*(?:\s|[（(]|$)|[附付]\s*則(?:\s|[（(]|$)"
    r"|[（(]?\d{1,2}[)）]|\d{1,2}[.．](?!\d)|[^\s:：、。]{1,8}[:：](?!//)"
)


def starts_item(line: str) -> bool:
    """Whether `line` opens with a bullet, a number or a label."""
    return bool(_ITEM.match(line))


def splits_japanese(before: str, after: str) -> bool:
    """Whether a break between two lines falls inside a Japanese sentence, where it may split a word."""
    return bool(_OPEN_END.match(before[-1:]) and _CONTINUATION.match(after)) and not starts_item(after)


def unbroken(text: str) -> str:
    """`text` without the line breaks that were typed to make a Japanese sentence fit its box or cell."""
    lines = text.split("\n")
    return lines[0] + "".join(("" if splits_japanese(*pair) else "\n") + pair[1] for pair in pairwise(lines))


def closed_up(text: str) -> str:
    """A heading or label on one line, without the spaces that only spread its letters out: 就 業 規 則."""
    return _SPREAD.sub(lambda spread: spread[0].replace(" ", ""), " ".join(text.split()))


@lru_cache(maxsize=4096)
def on_one_line(text: str) -> str:
    """A cell's text without its line breaks."""
    return closed_up(unbroken(text) if "\n" in text else text)


def joined(before: str, after: str) -> str:
    """Two lines of one sentence."""
    if before.endswith("\xad") or (re.fullmatch("[a-z]{2}-", before[-3:]) and after[:1].islower()):
        return before[:-1] + after
    unspaced = UNSPACED.match(before[-1:]) or UNSPACED.match(after) or re.fullmatch(r"\w-", before[-2:])
    return before + ("" if unspaced else " ") + after
