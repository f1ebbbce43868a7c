"""The lines above a table that say what it holds. They head each of its chunks."""

import re
from collections import Counter
from collections.abc import Sequence

from ragpipe.readers.outline.blocks import Block
from ragpipe.readers.outline.headings import Heading
from ragpipe.readers.outline.numbering import number_of
from ragpipe.readers.outline.provisions import provision
from ragpipe.readers.tables.kinds import is_amount, kind_of, states_unit
from ragpipe.readers.tables.lines import Table
from ragpipe.readers.wrapping import closed_up
from ragpipe.records import CONTENTS

_CAPTION_CHARS = 100
_MOST_LINES = 4
_FIRST_ROWS = 20
_ONE_CHUNK = 400
_NUMBERED = re.compile(r"\W?(?:図?表|第 ?\d+ ?表|table)[:：]? ?[\dⅠ-Ⅹ]|\W?第 ?\d+ ?表", re.I)
_NOTE = re.compile(r"\W?(?:注\d*\W|注\d|出[典所]|資料\W|備考\W|以上$|図 ?\d)|[\d\W年月日生]+$")
# A note on the table before, or a point in a list.
_REMARK = re.compile(r"[(（]?(?:注\d*[)）:：.． ]|参考[)）].{20})|※(?!\d)|[●○].{30}|[・•➢]")
_PERIOD = re.compile(r".{0,12}(?:\d ?[年月]|元年|年度)[^。]{0,40}(?:[)）]|現在|時点|年度|期)")
_LEADS_IN = re.compile(r"[^。]*(?:次|以下|下記|下表)の(?:表の)?(?:とおり|通り)[^。]{0,8}。?")
# A row, a formula, an address, a list's item, or the mark of a chart.
_NO_TITLE = re.compile(
    r" \| |[=＝@]|https?:|^(?:tel|fax|電話|〒|-\s)|^.?.?$|^[(（].{1,3}[)）]$|(?:御中|(?<!仕)様|殿)$", re.I
)
_NAMES_A_TABLE = re.compile(r"(?:表|一覧|リスト|内訳|明細|記録|履歴|状況|定義)\W*(?:[(（].*)?$")
_UNIT_IN_TEXT = re.compile(r"[(（]\s*単位[^)）]{1,30}[)）]")


def mark_captions(blocks: Sequence[Block], over: Sequence[Sequence[Heading]]) -> None:
    """Give the rows of each table, and the lines of its caption, that caption."""
    captions: dict[Table, tuple[str, ...]] = {}
    sections = [
        (block.location, headings[-1].index if headings else -1) for block, headings in zip(blocks, over, strict=True)
    ]
    titled: set[Table] = set()
    # A short section is one chunk, which has its captions in its text.
    whole: set[Table] = set()
    lengths: Counter[tuple[str, int]] = Counter()
    for block, section in zip(blocks, sections, strict=True):
        lengths[section] += len(block.text) + 1
    for index, block in enumerate(blocks):
        if not block.table:
            continue
        if block.table.start not in captions:
            lines = _lines_above(blocks, index, over[index], titled)
            titled.update([block.table] if lines or index == 0 or blocks[index - 1].level is not None else [])
            caption = captions[block.table.start] = tuple(filter(None, map(_as_caption, lines)))
            # A table that is cut in two and repeats its header has one caption.
            if not lines and index and (earlier := blocks[index - 1].table) and _open_alike(earlier.start, block.table):
                captions[block.table] = captions[earlier.start]
            is_cut = index and blocks[index - 1].table and sections[index - 1] != sections[index]
            is_short = lengths[sections[index]] <= _ONE_CHUNK and not (block.table.has_bands or is_cut)
            if is_short and sections[index - len(lines)] == sections[index]:
                whole.add(block.table)
            for above in () if block.table in whole else lines:
                above.caption = caption + block.caption
        block.caption = () if block.table in whole else captions[block.table.start] + block.caption


def _open_alike(first: Table, second: Table) -> bool:
    if not first.header or not second.header:
        return False
    return [leaf.text for leaf in first.header.leaves] == [leaf.text for leaf in second.header.leaves]


def _as_caption(block: Block) -> str:
    if len(block.text) > _CAPTION_CHARS:
        return "".join(_UNIT_IN_TEXT.findall(block.text)[-1:])
    return closed_up(block.text)


def _lines_above(blocks: Sequence[Block], index: int, headings: Sequence[Heading], titled: set[Table]) -> list[Block]:
    """Any lines that give the unit or the period, and one title above or among them."""
    lines: list[Block] = []
    has_title, table = False, blocks[index].table
    in_article = any(heading.is_article for heading in headings)
    for at in range(index - 1, max(headings[-1].index if headings else -1, index - 1 - _MOST_LINES), -1):
        block, text = blocks[at], blocks[at].text.strip()
        if (
            not text
            or block.table
            or block.level is not None
            or block.joined
            or CONTENTS in block.marks
            or provision(text)
        ):
            break
        if (_REMARK.match(text) or (at and _is_next_item(blocks[at - 1].text, text))) and not _LEADS_IN.fullmatch(text):
            break
        if not (states_unit(text) or _PERIOD.fullmatch(text)):
            # Between two tables, a numbered title belongs to the first if that has none above it.
            follows_table = at and blocks[at - 1].table and blocks[at - 1].table not in titled and _NUMBERED.match(text)
            if follows_table or not (_NUMBERED.match(text) or (not has_title and _is_title(block, table, in_article))):
                break
            has_title = True
        lines.insert(0, block)
        if _NUMBERED.match(text):
            break
    return lines


def _is_next_item(above: str, text: str) -> bool:
    """Whether it is the last of a list of sentences, though it lacks their full stop."""
    before, number = number_of(above), number_of(text)
    return bool(before and above.endswith("。") and number == (before.style, before.value + 1))


def _is_title(block: Block, table: Table | None, in_article: bool) -> bool:
    text = block.text.strip()
    if _UNIT_IN_TEXT.search(text):
        return True
    if len(text) > _CAPTION_CHARS or _NOTE.match(text) or _NO_TITLE.search(text):
        return False
    # Figures need a title, but any line may stand above a form or a table of words.
    has_figures = table and any(is_amount(kind_of(row.rpartition(" ")[2])) for _, row in table.lines[:_FIRST_ROWS])
    if not (
        has_figures
        or block.bold
        or block.centred
        or number_of(text)
        or _NAMES_A_TABLE.search(text)
        or _LEADS_IN.fullmatch(text)
    ):
        return False
    # An article and its table are one passage.
    return not in_article and bool(_LEADS_IN.fullmatch(text) or ("。" not in text and text[-1] not in "、，,.．"))
