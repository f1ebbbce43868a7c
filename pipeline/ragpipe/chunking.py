"""Cut a document into passages at headings, then paragraphs, then sentence ends. No character is left out."""

import bisect
import re
from collections.abc import Callable, Iterator

from ragpipe.records import Chunk, Document, Section

DEFAULT_SIZE = 800
LARGEST_SIZE = 1_000_000
"""Even a record that is kept whole is cut here, which keeps a point under a server's request limit."""

_SMALLEST_FIT = 40
_LONGEST_HEADING = 200
_OPENING = "「『（(［[【〈《〔｛{“‘"
_CLOSING = "」』）)］]】〉》〕｝}”’"
_NEVER_FIRST = frozenset(f"{_CLOSING}。、")
_MARK = re.compile(rf"[{re.escape(_OPENING + _CLOSING)}、，,;；:：\s]|[。．！？!?]+|\.(?=\s)")
_ARTICLE = re.compile(r"第?[\d〇一二三四五六七八九十百千]+条")
# The next line has a paragraph's number or, in older acts, none: it is then neither indented nor marked as an item.
_PARAGRAPH_END = re.compile(
    r"\n(?= ?\d+[\s.．]|(?![一二三四五六七八九十ァ-ン]{1,3}[\s.．])[ぁ-んァ-ン一-鿿][^\t\n]{5})"
)
_VISIBLE = re.compile(r"\S")

Fits = Callable[[str], bool]


def heading_line(title: str, headings: tuple[str, ...]) -> str:
    return " > ".join(dict.fromkeys(filter(None, (title, *headings))))


def passage(title: str, headings: tuple[str, ...], text: str) -> str:
    """What is analysed and embedded: the chunk under its title and headings."""
    heading = heading_line(title, headings)
    return f"{heading}\n{text}" if heading else text


def chunk(document: Document, size: int, fits: Fits | None = None) -> list[Chunk]:
    """Chunks of at most `size` characters that `fits` accepts as passages. Size 0 keeps the document whole."""
    text = document.text
    sections = document.sections or (Section(0),)
    spans: list[tuple[int, int, tuple[str, ...]]] = []
    for start, end, headings in (
        _stretches(text, sections, document.title) if size else [(0, len(text), sections[0].headings)]
    ):
        path = tuple(heading[:_LONGEST_HEADING] for heading in headings)
        lead = passage(document.title, path, "")
        # Under headings that fill the window by themselves no cut helps, and the embedder pools several windows.
        window = fits if size and fits and fits(lead + lead[:_SMALLEST_FIT]) else None
        article = bool(path and _ARTICLE.match(path[-1]))
        spans += [(a, b, path) for a, b in _split(text, start, end, size or LARGEST_SIZE, window, lead, article)]
    if not spans:
        spans = [(0, 0, ())]

    starts = [section.start for section in sections]
    chunks = []
    previous_end = kept = counted_to = line = 0
    for number, (start, end, path) in enumerate(spans, 1):
        section = sections[max(0, bisect.bisect_right(starts, start) - 1)]
        if section.start >= counted_to:
            counted_to, line = section.start, section.line
        line += text.count("\n", counted_to, start)
        counted_to = start
        last = number == len(spans)
        keep_to = len(sections) if last else bisect.bisect_left(starts, end)
        chunks.append(
            Chunk(
                text=text[start:end],
                start=start,
                headings=path,
                location=section.location or (f"line {line}" if section.line else ""),
                before=text[previous_end:start],
                after=text[end:] if last else "",
                sections=document.sections[kept:keep_to],
                marks=section.marks,
            )
        )
        previous_end, kept = end, keep_to
    return chunks


def _stretches(text: str, sections: tuple[Section, ...], title: str) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """The runs of sections that a chunk may span."""
    start = 0
    for section, following in zip(sections, (*sections[1:], None), strict=True):
        if following is None:
            yield start, len(text), section.headings
        elif (following.location, following.marks) != (section.location, section.marks) or not (
            following.headings == section.headings
            or _only_introduces(text[start : following.start], title, section, following)
        ):
            yield start, following.start, section.headings
            start = following.start


def _only_introduces(text: str, title: str, section: Section, following: Section) -> bool:
    """Whether `text` is nothing but the title and the headings above the next one, and so no passage by itself."""
    if following.headings[: len(section.headings)] != section.headings:
        return False
    rest = "".join(text.split())
    for heading in (*section.headings[::-1], title):
        rest = rest.replace("".join(heading.split()), "", 1)
    return not rest.strip("#=-")


def _split(
    text: str, start: int, end: int, size: int, fits: Fits | None, lead: str, article: bool
) -> Iterator[tuple[int, int]]:
    while visible := _VISIBLE.search(text, start, end):
        start = visible.start()
        limit = min(start + size, end)
        if fits and not fits(lead + text[start:limit]):
            # To the nearest few characters: the cut moves back to a boundary anyway.
            limits = range(start + min(_SMALLEST_FIT, limit - start), limit + 1, 8)
            fitting = bisect.bisect_left(limits, True, key=lambda stop: not fits(lead + text[start:stop]))
            limit = limits[max(0, fitting - 1)]
        cut = limit
        if _VISIBLE.search(text, limit, end):
            cut = (article and _last_paragraph(text, start, limit)) or _cut(text, start, limit, end)
            cut = _before_row(text, start, cut, limit, end)
        yield start, start + len(text[start:cut].rstrip())
        start = cut


def _before_row(text: str, start: int, cut: int, limit: int, end: int) -> int:
    """Move a cut that falls inside a table's row to the start of the row, if the next chunk can hold it whole."""
    room = limit - start
    row_start = text.rfind("\n", start, cut + 1)
    if row_start < start + room / 5:
        return cut
    row = text[row_start + 1 : min(end, row_start + room + 2)].partition("\n")[0]
    return row_start if " | " in row and len(row) <= room else cut


def _last_paragraph(text: str, start: int, limit: int) -> int:
    """Where the last whole paragraph (項) of an article ends in (start, limit], with its items (号). 0 if none does."""
    first_sentence = text.find("。", start, limit)
    ends = (end.start() for end in _PARAGRAPH_END.finditer(text, start, limit + 8))
    return max((end for end in ends if 0 <= first_sentence < end <= limit), default=0)


def _cut(text: str, start: int, limit: int, end: int) -> int:
    """The best place in (start, limit] to end a chunk."""
    # By preference: a line that ends a sentence, a sentence, a line, the same inside brackets, a clause, a word.
    last = [0] * 6
    depth = 0
    for mark in _MARK.finditer(text, start, min(limit + 1, end)):
        character, position = mark[0][0], mark.end()
        if character in _OPENING:
            depth += 1
            continue
        if character in _CLOSING:
            depth = max(0, depth - 1)
            # A particle carries the sentence on: 「行く。」と言った。
            if depth or text[mark.start() - 1] not in "。！？" or "ぁ" <= text[position : position + 1] <= "ん":
                continue
            kind = 1
        elif character == "\n":
            depth, position = 0, mark.start()
            kind = 0 if text[position - 1] in "。．！？.!?」\n" else 2
        elif character in "。．！？!?.":
            if character in "．!?" and re.match(r"[0-9０-９A-Za-z]", text[position : position + 1]):
                continue
            kind = 3 if depth else 1
        else:
            kind = 5 if character.isspace() or text[position : position + 1].isdigit() else 4
        if position <= limit and _may_cut(text, position):
            last[kind] = position
    # A better kind of boundary is not worth a much shorter chunk, except that any sentence end beats a clause.
    for kinds, least in ((last[:1], 0.6), (last[:3], 0.3), (last[:2], 0), (last[2:5], 0.3), (last[5:], 0.3)):
        if max(kinds) > start + (limit - start) * least:
            return max(kinds)
    inside_word = (position for position in range(limit, max(start, limit - 64), -1) if _between_words(text, position))
    return next(inside_word, limit)


def _may_cut(text: str, position: int) -> bool:
    return text[position - 1] not in _OPENING and text[position : position + 1] not in _NEVER_FIRST


def _between_words(text: str, position: int) -> bool:
    """With no punctuation in reach: not inside a code, a kanji compound or a katakana word."""
    pair = text[position - 1 : position + 1]
    return _may_cut(text, position) and not re.fullmatch(r"[!-~！-～]{2}|[一-鿿]{2}|[ァ-ー]{2}|.[\u3099\u309a]", pair)
