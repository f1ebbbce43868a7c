"""Finding a table of contents, so that its entries are not taken for the headings that they list."""

import re
import unicodedata
from collections.abc import Sequence

from ragpipe.readers.outline.blocks import Block
from ragpipe.readers.outline.provisions import ARTICLE, provision
from ragpipe.records import CONTENTS

_TITLE = re.compile(r"[\W_]*(?:目\s*次|もくじ|(?:table of )?contents)[\W_]*", re.I)
# Dots that lead to a page number, or a link into the same page.
_POINTER = re.compile(r"(?:[.…‥・･·．\-─] ?){3}[\s|]*(?:p\.?)?[\divx]{1,4}\W*$|…[\s|]*\d{1,4}$|\]\(#", re.I)
_DECORATION = re.compile(r"\]\(#.*|(?<=\S)[\s(|]*第[^第]{1,12}条[^第]{0,6}(?:第[^第]{1,12})?$|[\W\d_]+$|[\W_]")
_ENTRY_CHARS = 120
_LEAST_ENTRIES = 4
_MOST_UNLISTED = 12


def mark_contents(blocks: Sequence[Block]) -> None:
    """Mark the blocks of each table of contents, and take their heading levels away."""
    starts = [index for index, block in enumerate(blocks) if not block.joined and _may_start(block.text)]
    if not starts:
        return
    keys = [_key(block.text) for block in blocks]
    last_seen = {key: index for index, key in enumerate(keys) if key}
    done = 0
    for start in starts:
        if start < done:
            continue
        titled = bool(_TITLE.fullmatch(blocks[start].text))
        entries = _entries(blocks, keys, last_seen, start + titled, titled)
        if titled:
            blocks[start].level = None
        if len(entries) >= (2 if titled else _LEAST_ENTRIES):
            done = entries[-1] + 1
            for block in blocks[start:done]:
                block.level, block.marks = None, (*block.marks, CONTENTS)


def _is_entry(text: str) -> bool:
    if len(text) > _ENTRY_CHARS:
        return len(text) < 4 * _ENTRY_CHARS and bool(_POINTER.search(text))
    return "。" not in text or bool(_POINTER.search(text))


def _may_start(text: str) -> bool:
    return _is_entry(text) and bool(_TITLE.fullmatch(text) or _POINTER.search(text) or provision(text))


def _key(text: str) -> str:
    """What an entry and the heading that it lists have in common."""
    item = provision(text)
    if item and item.rank == ARTICLE:
        return str(item.number)
    return _DECORATION.sub("", unicodedata.normalize("NFKC", text).strip()) if _is_entry(text) else ""


def _entries(
    blocks: Sequence[Block], keys: list[str], last_seen: dict[str, int], start: int, titled: bool
) -> list[int]:
    """The blocks from `start` on that list something further down, until the text itself begins."""
    entries: list[int] = []
    openings: set[str] = set()
    numbered = False
    for index in range(start, len(blocks)):
        text, key = blocks[index].text, keys[index]
        points = bool(_POINTER.search(text[: 4 * _ENTRY_CHARS]))
        unlisted = index - (entries[-1] if entries else start)
        if not _is_entry(text) or (key in openings and not points) or unlisted > _MOST_UNLISTED:
            break
        if (titled and points) or last_seen.get(key, 0) > index + 1:
            item = provision(text)
            if key and (not entries or (item and not numbered)):
                openings.add(key)
            numbered = numbered or bool(item)
            # Without a title, rows and paragraphs that merely recur are no sign of a table of contents.
            if titled or points or item:
                entries.append(index)
        elif entries and re.fullmatch(r"[附付]\s*則|別\s*表.{0,4}", text.strip()) and unlisted == 1:
            entries.append(index)
    return entries
