"""The title that a person would give a document."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile
from statistics import median

from ragpipe.readers.outline.blocks import Block
from ragpipe.readers.outline.provisions import provision
from ragpipe.readers.wrapping import closed_up
from ragpipe.records import CONTENTS

_PLACEHOLDER = re.compile(
    r"\(?(?:untitled|anonymous|無題|タイトルなし|title|slide|スライド"
    r"|(?:word |powerpoint )?(?:document|presentation|文書|プレゼンテーション))(?: document|ドキュメント)?[ -]?\d*\)?"
    r"|microsoft \w+ - .*|.*\.(?:docx?|xlsx?|pptx?|pdf|dvi|indd|ai|txt|jtd|pwd)|<[0-9a-f]+>?",
    re.I,
)
# Matched without spaces: the names of a document's parts, numbered headings, stamps, dates and addressees.
_NO_TITLE = re.compile(
    r"\W*(?:前文|本文|はじめに|始めに|まえがき|序文?|目次|概要|要旨|要約|目的|背景|総則|参考|記|(?:改訂|改定|変更|更新)履歴"
    r"|introduction|contents|overview|abstract|summary|preface|(?:参考|配布|別添)?(?:資料|別紙|別添|様式)[\d\W第号]*"
    r"|(?:社外|部外|関係者外|極)?秘|confidential|draft|案|取扱注意)\W*"
    r"|(?:\d{1,2}|[IVX]{1,4})[.)、]\D.*|\(\d+\).*|\d\.\d\D.*|[\d\W]*|.|.*(?:御中|各位|殿)"
    r"|(?:令和|平成|昭和)?[\d元]+年(?:\(\w+\))?\d+月(?:\d+日)?.{0,2}|.*[。\ufffd].*",
    re.I,
)
_INSTRUMENT = re.compile(
    r"(?:法律?|令|規[則程定約]|条例|細則|要[綱領項]|約款|定款|契約書?|覚書|協定書?|基準|指針)(?:[（(].*)?$"
)
_TITLE_CHARS = 120
OPENING_BLOCKS = 30
"""A title is looked for among this many blocks."""


def meaningful(title: str) -> str:
    """A title from a file's properties, unless it is one that a program filled in."""
    title = " ".join(title.replace("\0", "").split())
    return "" if _PLACEHOLDER.fullmatch(title) else title


def title_of(blocks: Sequence[Block], stored: str, name: str, has_articles: bool) -> str:
    """What the top of the document calls it, or else its `stored` title. Empty where the file's `name` is better."""
    opening = list(
        takewhile(
            lambda block: block.location == blocks[0].location and CONTENTS not in block.marks, blocks[:OPENING_BLOCKS]
        )
    )
    front = list(takewhile(lambda block: block.literal or not provision(block.text), opening))
    stored = stored if _is_title(stored) and _is_current(stored, name, blocks) else ""
    # A stored title that the first page repeats is the one that its author chose, without what stands around it.
    confirmed = stored if _squeezed(stored) in _squeezed("".join(block.text for block in opening)) else ""
    shown = _largest(front, blocks) or _top_heading(front, blocks)
    if shown and not (confirmed and _squeezed(shown) in _squeezed(confirmed)):
        return closed_up(shown) + _subtitle(shown, front, name)
    return confirmed or closed_up(_first_line(front, name, has_articles)) or stored


def _subtitle(title: str, front: list[Block], name: str) -> str:
    """The next line, where the file's name shows that it tells this document from the others of its series."""
    for above, block in pairwise(front):
        if title.endswith(closed_up(above.text)) and not block.literal and _is_title(block.text):
            words = _squeezed(block.text)
            return " " + closed_up(block.text) if words in _squeezed(name) and words not in _squeezed(title) else ""
    return ""


def _squeezed(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())


def _is_title(text: str) -> bool:
    return len(text) <= _TITLE_CHARS and not _NO_TITLE.fullmatch(_squeezed(text)) and not provision(text)


def _is_current(stored: str, name: str, blocks: Sequence[Block]) -> bool:
    """A file that began as a copy of another keeps that one's stored title, which then has nothing to do with it."""
    text = _squeezed(name + "".join(block.text[:1000] for block in blocks[:200])).casefold()
    pairs = ["".join(pair) in text for pair in pairwise(_squeezed(stored).casefold())]
    return name.isascii() or sum(pairs) * 2 >= len(pairs)


def _largest(front: list[Block], blocks: Sequence[Block]) -> str:
    """The lines in the largest type, if that stands out."""
    sized = [block for block in front if block.size and not block.literal and _is_title(block.text)]
    # On a Japanese cover, English is the name of a series or of the publisher.
    japanese = [block for block in sized if not block.text.isascii()]
    if japanese and max(block.size for block in japanese) > 0.65 * max(block.size for block in sized):
        sized = japanese
    largest = max((block.size for block in sized), default=0)
    usual = median([block.size for block in blocks[:200] if block.size] or [0])
    stands_out = usual < 0.8 * largest or any(0 < block.size < 0.95 * largest for block in front)
    if not stands_out and not (sized and sized[0].level is not None):
        return ""
    for chosen, run in groupby(front, key=lambda block: block in sized and block.size >= 0.95 * largest):
        lines = [closed_up(block.text) for block in run]
        if chosen:
            title = " ".join(lines)
            return title if len(title) <= _TITLE_CHARS and len(lines) <= 4 else lines[0]
    return ""


def _top_heading(front: list[Block], blocks: Sequence[Block]) -> str:
    """The first heading, if it opens the document or stands above all of the others."""
    first = next((block for block in front if block.level is not None), None)
    if not first or first.level is None or not _is_title(first.text):
        return ""
    alone = not any(block.level is not None and block.level <= first.level for block in blocks if block is not first)
    return first.text if first is front[0] or alone else ""


def _first_line(front: list[Block], name: str, has_articles: bool) -> str:
    lines = [block.text.strip() for block in front[:6] if not block.literal and _is_title(block.text)]
    named = (line for line in lines if len(line) > 3 and _squeezed(line) in _squeezed(name))
    instruments = (line for line in lines if has_articles and _INSTRUMENT.search(closed_up(line)))
    centred = (block.text for block in front[:12] if block.centred and len(block.text) > 3 and _is_title(block.text))
    is_letter = any("。" in block.text for block in front)
    return next(instruments, "") or next(named, "") or next(centred, "") * is_letter
