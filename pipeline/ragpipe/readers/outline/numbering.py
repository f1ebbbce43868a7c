"""Headings that the format does not mark: short lines that are numbered, bracketed or set in heavier type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from statistics import median
from typing import NamedTuple

from ragpipe.readers.outline.blocks import Block
from ragpipe.readers.tables.kinds import states_unit
from ragpipe.records import CONTENTS

_SEQUENCES = (
    "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "ⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩⅪⅫ",
    "ⅰⅱⅲⅳⅴⅵⅶⅷⅸⅹ",
    "アイウエオカキクケコ",
    "ABCDEFGH",
    "ＡＢＣＤＥＦＧＨ",
    "abcdefghij",
    "ａｂｃｄｅｆｇｈｉｊ",
)
_COUNTER = rf"\d{{1,2}}|[{''.join(_SEQUENCES)}]"
_NUMBER = re.compile(
    rf"\s*(?:(?P<open>[(（])\s?(?P<bracketed>{_COUNTER})\s?[)）]"
    rf"|(?P<outer>第|※|(?:\d{{1,2}}[.．\-－])+)?(?P<plain>{_COUNTER})(?:[.．、)）](?!\d)|(?=[\s【])|(?<=[①-⑳Ⅰ-ⅹ])))"
)
_SIGN = re.compile(r"([■□◆◇●▼▶])\s*\w.*|(【)[^【】]+】|([＜<〈《])[^<>＜＞]+[＞>〉》]|([(（])[^\d()（）]{4,}[)）]")
_NAME = re.compile(r"(?=(?:.*?[^\W\d]){2})[^。|\t\n]{2,60}(?<![、，,:：])(?<!ます)(?<!です)(?<!こと)")
_BULLETS = ("・", "•", "●", "○", "- ")
_LARGER = 1.15
_OPEN_SERIES = 8


class Number(NamedTuple):
    """How a paragraph is numbered or marked. Those of one `style` are on one level."""

    style: str
    value: int = 0
    """0 for a mark that does not count."""


def number_of(text: str) -> Number | None:
    match = _NUMBER.match(text)
    if not match:
        sign = _SIGN.fullmatch(text.strip())
        return Number(unicodedata.normalize("NFKC", sign[sign.lastindex or 0])) if sign else None
    counter = match["bracketed"] or match["plain"]
    sequence = next((sequence for sequence in _SEQUENCES if counter in sequence), "")
    outer = re.sub(r"\d+", "1", unicodedata.normalize("NFKC", match["outer"] or match["open"] or ""))
    style = outer + (sequence[:1] or "1") + "【" * text[match.end() :].lstrip().startswith("【")
    return Number(style, sequence.index(counter) + 1 if sequence else int(counter))


def unmarked_headings(blocks: Sequence[Block]) -> dict[int, Number]:
    """The blocks that read as headings. Text follows them, where an item of a list has the next item."""
    usual = median([block.size for block in blocks if block.size and not block.literal] or [0])
    marks = [_mark(block, usual) for block in blocks]
    # In a series of sentences, one that happens to be short is no heading.
    known = Counter(
        mark
        for mark, block in zip(marks, blocks, strict=True)
        if mark and (block.level is not None or "。" not in block.text)
    )
    found: dict[int, Number] = {}
    for index in range(len(blocks) - 2, -1, -1):
        block, mark, following = blocks[index], marks[index], blocks[index + 1]
        if not mark or block.level is not None or following.joined or not _is_name(block.text):
            continue
        stands_out = block.bold or block.size > usual * _LARGER > 0 or (mark.value and "【" in mark.style)
        # Items of a list are seldom numbered 1.2 or 2.1.1.
        has_parts = mark.style.startswith("1.")
        in_series = (
            known[mark] > 1 if not mark.value else any(Number(mark.style, mark.value + n) in known for n in (-1, 1))
        )
        in_list = any(
            other and other.style == mark.style for other in (marks[index - 1] if index else None, marks[index + 1])
        )
        if mark.style == "(" and not (stands_out or following.table or "。" in following.text):
            # Brackets are as often around a remark, or the choices of a form.
            continue
        # Over a mere list, a line is a heading only if the next number shows where it ends.
        heads_list = mark.value and Number(mark.style, mark.value + 1) in known and following.text.startswith(_BULLETS)
        if (
            in_series
            and (not in_list or (stands_out and mark.value))
            and (stands_out or has_parts or heads_list or _has_text(blocks, index, found))
        ):
            found[index] = mark
    # Where none of a series but the last has anything under it, the series is a list, such as a cover's contents.
    for index, mark in list(found.items()):
        series = range(max(0, index - mark.value + 1), index + 1)
        is_list = len(series) > 1 and all(marks[at] == Number(mark.style, n) for n, at in enumerate(series, 1))
        later = (other.value for other in islice(marks, index + 1, None) if other and other.style == mark.style)
        if is_list and next(later, 0) != mark.value + 1:
            found = {at: number for at, number in found.items() if at not in series}
    return found


def successors(blocks: Sequence[Block], unmarked: dict[int, Number]) -> dict[int, int]:
    """For each numbered block, the one that has the next number of its series."""
    found: dict[int, int] = {}
    ends: dict[Number, list[int]] = {}

    def is_heading(index: int) -> bool:
        return index in unmarked or blocks[index].level is not None

    for index, block in enumerate(blocks):
        number = None if block.literal or block.joined or CONTENTS in block.marks else number_of(block.text)
        if not number or not number.value:
            continue
        if waiting := ends.get(Number(number.style, number.value - 1), [])[-_OPEN_SERIES:]:
            # A list of notes may have reached the same number as the headings around it.
            before = max(waiting, key=lambda at: (is_heading(at) and is_heading(index), at))
            ends[Number(number.style, number.value - 1)].remove(before)
            found[before] = index
        ends.setdefault(number, []).append(index)
    return found


def _is_name(text: str) -> bool:
    text = text.strip()
    # Word puts a tab after a typed number.
    name = text[number.end() :].lstrip() if (number := _NUMBER.match(text)) else text
    return bool(_NAME.fullmatch(name)) and not states_unit(name) and not re.search(r"[:：]\s*\S|\s{3}", name)


def _mark(block: Block, usual: float) -> Number | None:
    if block.literal or block.joined or CONTENTS in block.marks:
        return None
    if number := number_of(block.text):
        return number
    is_heavier = block.bold or block.size > usual * _LARGER > 0
    return Number(f"type {block.size}") if is_heavier and not block.centred and block.level is None else None


def _has_text(blocks: Sequence[Block], index: int, found: dict[int, Number]) -> bool:
    """Whether prose, a table or a further heading comes within a few lines."""
    for at, block in enumerate(blocks[index + 1 : index + 4], index + 1):
        if block.table or "。" in block.text or (at == index + 1 and (at in found or block.level is not None)):
            return True
    return False
