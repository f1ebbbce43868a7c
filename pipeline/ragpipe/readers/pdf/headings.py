"""Which of a PDF's paragraphs are headings. The format does not say, so their type and their numbers have to."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from ragpipe.readers.outline.provisions import ARTICLE, provision
from ragpipe.readers.pdf.order import Part
from ragpipe.readers.pdf.page import Page
from ragpipe.readers.pdf.paragraphs import Paragraph
from ragpipe.readers.pdf.tables.table import PageTable

_HEADING_SCALE = 1.19
_HEADING = re.compile(r"(?![・•※])(?=(?:.*?[^\W\d]){2})[^。|]{2,80}(?<![、，,])")
_SLIDE_TITLE_DEPTH = 0.2
_NAME = re.compile(r"[^。|:：…]{2,48}(?<![、，,])")
_NO_HEADING = re.compile(
    r"[・•※*†]|\W?(?:図表?|表|写真|Fig\w*\.?|Table|注) ?\d|\W?(?:出[典所]|注|単位)\W"
    r"|[(（][^()（）]*[)）]$|以上$|.*(?:ます|です)$"
)
_DATE = re.compile(r"(?:令和|平成|昭和)? ?[\d元]+ ?年[\d 年月日～〜]*(?:から[\d 年月日]*)?(?:現在|まで)?")
_ADDRESSEE = re.compile(r"(?:御中|各位|(?<![仕同模多態異])様|殿)$")
_WORD = r"(?:(?<!\d)|(?!\d)) ?(?=[^\d\W]|[「『【(（]|\d{2,4} ?年)"
# From the outermost. Each further part of a decimal number, as in 2.1.3, is one deeper.
_NUMBERS = {
    1: re.compile(rf"(?:[Ⅰ-Ⅹ][.．]?|第\d{{1,2}}(?=[ 【])){_WORD}"),
    2: re.compile(rf"(\d{{1,2}}(?:[.．\-－] ?\d{{1,2}}){{1,3}}[.．]?|\d{{1,2}}[.．]){_WORD}"),
    7: re.compile(rf"[(（] ?\d{{1,2}} ?[)）]{_WORD}"),
}
# These open the items of lists more often than not, so they count only in type that stands out.
_MARKS = {
    2: re.compile(r"\d{1,2}(?: (?=[^\d\W]{2})|(?=【))"),
    8: re.compile(r"\d{1,2}[)）]|[①-⑳]"),
    9: re.compile(r"[ア-コ](?: |[.．])|[a-h][.．] "),
    10: re.compile(r"[(（][ア-コa-h][)）]"),
}
_PROSE_DEPTH = 11
_MANY_ARTICLES = 3


@dataclass(frozen=True, slots=True)
class _Style:
    """Headings of one style are on one level."""

    size: int
    depth: int = 0
    """Of its number, or 0."""
    look: str = ""
    is_title: bool = False
    """It is centred at the top of its page, as the name of a form or a statement is."""

    def is_inside(self, outer: "_Style") -> bool:
        if self.is_title and outer.is_title:
            return self.size < 0.7 * outer.size
        if self.depth and outer.depth:
            return self.depth > outer.depth or self.size < 0.8 * outer.size
        if self.size != outer.size:
            return self.size < outer.size
        return not self.is_title and self != outer and not 0 < self.depth < 4


def usual_size(pages: Sequence[Page]) -> float:
    """The size that a third of the text reaches. Tables and footnotes may outweigh the body, in smaller type."""
    sizes: Counter[float] = Counter()
    for page in pages:
        for line in page.lines:
            sizes[round(line.size, 1)] += len(line.text)
    left = sizes.total() / 3
    for size in sorted(sizes, reverse=True):
        left -= sizes[size]
        if left <= 0 and (size == min(sizes) or sizes.total() > 200 or size < max(sizes)):
            return size
    return 10


def slide_title(page: Page, paragraphs: Sequence[Paragraph]) -> Paragraph | None:
    """On a wide page, the largest text at the top, if most of the page is in smaller type."""
    if page.box.width < 1.2 * page.box.height:
        return None
    names = [item for item in paragraphs if _HEADING.fullmatch(item.text.removesuffix("。")) and item.size >= 13]
    limit = page.box.top + _SLIDE_TITLE_DEPTH * page.box.height
    top = [item for item in names if page.box.top <= item.box.top < limit]
    top = top or [item for item in names if item.size >= 28 and item.box.top < limit + page.box.height / 8]
    # A cover, or a slide that opens a part, has its title anywhere.
    is_bare = page.number == 1 or (not top and len(paragraphs) < 4 and not page.tables)
    title = max(names if is_bare else top, key=lambda item: (round(item.size), -item.box.top), default=None)
    if not title:
        return None
    is_largest = all(item.size < 1.02 * title.size for item in paragraphs)
    if title.text.endswith("。"):
        return title if is_largest and title.size >= 24 else None
    is_alone = is_largest and all(item.box.top > title.box.bottom - 2 for item in paragraphs if item is not title)
    return (
        title if title.size >= 18 or title.size > 1.1 * usual_size([page]) or (is_alone and title.size > 15) else None
    )


def is_short(paragraph: Paragraph) -> bool:
    return bool(_HEADING.fullmatch(paragraph.text))


def heading_levels(pages: Sequence[Page], contents: Sequence[Sequence[Part]], body: float) -> dict[Paragraph, int]:
    """A lower level is further out. A paragraph that is not `is_short` only ends the heading before it."""
    set_off = _set_off(pages, contents, body)
    styles = dict(_large(pages, contents, body))
    parts = [part for parts in contents for part in parts if not isinstance(part, Paragraph) or part.size > 0.94 * body]
    text = [part for part in parts if isinstance(part, Paragraph)]
    # Among the articles of a statute or a contract, what is numbered or stands out is their own text or a caption.
    articles = [
        n
        for n, paragraph in enumerate(text)
        if (item := provision(paragraph.text)) and item.rank == ARTICLE and item.number
    ]
    among: set[Paragraph] = set()
    if len(articles) >= _MANY_ARTICLES:
        are_quoted = articles[-1] - articles[0] < len(text) / 4
        among = set(text[max(0, articles[0] - 1) : articles[-1] + 1] if are_quoted else text)
    over_tables = {part for part, following in pairwise(parts) if isinstance(following, PageTable)}
    plain = {
        item: _Style(round(item.size), _depth(item.text, stands_out=True))
        for item in _numbered(text, set(styles), over_tables)
    }
    small = dict(_standing_out(parts, set_off, {*styles, *plain})) | plain
    styles = {paragraph: style for paragraph, style in small.items() if paragraph not in among} | styles
    # A cover may list the parts in large type.
    listed: set[Paragraph] = set()
    for first, second in pairwise(part if isinstance(part, Paragraph) else None for part in chain(*contents[:1])):
        if first and first in styles and styles[first].depth and second and styles.get(second) == styles[first]:
            listed |= {first, second}
    levels: dict[Paragraph, int] = {}
    stack: list[Paragraph] = []
    for part in (part for parts in contents for part in parts):
        if isinstance(part, Paragraph) and part not in listed and (style := styles.get(part)):
            del stack[next((n for n, outer in enumerate(stack) if styles[outer] == style), len(stack)) :]
            while stack and (not style.is_inside(styles[stack[-1]]) or _is_numbered_apart(part.text, stack[-1].text)):
                stack.pop()
            levels[part] = len(stack)
            stack.append(part)
    return levels


def _large(
    pages: Sequence[Page], contents: Sequence[Sequence[Part]], body: float
) -> Iterator[tuple[Paragraph, _Style]]:
    large = []
    for number, (page, parts) in enumerate(zip(pages, contents, strict=True)):
        for index, part in enumerate(parts):
            if not isinstance(part, Paragraph) or part.size <= body * _HEADING_SCALE or not is_short(part):
                continue
            depth = _depth(part.text, stands_out=True)
            at_top = index < 6 and part.box.top < page.box.top + page.box.height / 5
            centred = abs(part.box.middle[0] - page.box.middle[0]) < page.box.width / 10
            # The large words of a diagram have no text under them.
            heads = at_top or depth or index < 2 or any(_is_text(other, part) for other in parts[index + 1 : index + 4])
            if heads and not _DATE.fullmatch(part.text) and not _ADDRESSEE.search(part.text):
                is_title = at_top and centred and not depth and part.box.width < 0.6 * page.box.width
                large.append((number, part, _Style(round(part.size), depth, is_title=is_title)))
    # In a long file, a size that only the cover or one poster uses heads nothing.
    uses = Counter(size for size, _ in {(style.size, number) for number, _, style in large if number})
    least = 0 if len(pages) < 5 else 1 if len(pages) < 8 else 2
    for number, part, style in large:
        if uses[style.size] >= least or style.depth or (number and style.is_title):
            yield part, style


def _is_text(part: Part, heading: Paragraph) -> bool:
    if not isinstance(part, Paragraph):
        return isinstance(part, PageTable) or part.box.width > heading.box.width
    return part.size < 0.94 * heading.size and len(part.text) > 15


def _set_off(pages: Sequence[Page], contents: Sequence[Sequence[Part]], body: float) -> dict[Paragraph, str]:
    """The short paragraphs that differ from the running text in font, weight or size, or stand on a band of colour."""
    faces: Counter[tuple[str, bool]] = Counter()
    for line in (line for page in pages for line in page.lines):
        faces[line.face, line.bold] += len(line.text)
    usual = {face for face, count in faces.items() if count * 5 > faces.total()}
    looks = {}
    for page, parts in zip(pages, contents, strict=True):
        for part in parts:
            if isinstance(part, Paragraph) and part.lines < 3 and is_short(part):
                fills = (box for box, colour in page.paint.fills if colour and box.holds(*part.box.middle))
                banded = any(
                    box.height < part.box.height + 2 * part.size and box.width > part.box.width for box in fills
                )
                # Words in Latin letters have a font of their own in any Japanese text.
                other_face = (part.face, part.bold) not in usual and (part.bold or not part.text.isascii())
                if banded or other_face or part.size > 1.06 * body:
                    looks[part] = f"{part.face} {part.bold} {banded}"
    return looks


def _standing_out(
    parts: Sequence[Part], set_off: dict[Paragraph, str], known: set[Paragraph]
) -> Iterator[tuple[Paragraph, _Style]]:
    """Headings in the size of the text. Text follows them, and others look the same."""
    found: dict[Paragraph, _Style] = {}
    for index in range(len(parts) - 2, -1, -1):
        part, following = parts[index], parts[index + 1]
        if not isinstance(part, Paragraph) or part not in set_off or _NO_HEADING.match(part.text):
            continue
        depth = _depth(part.text, stands_out=True)
        if ((item := provision(part.text)) and item.number) or not (
            depth or (part.lines < 2 and _NAME.fullmatch(part.text))
        ):
            continue
        mark = "" if depth or part.text[0].isalnum() else part.text[0]
        style = _Style(round(part.size), depth, "" if depth else set_off[part] + mark)
        if not isinstance(following, Paragraph):
            # The name of a table or a chart ends with it.
            heads = bool(depth)
        elif following in found or following in known:
            is_deeper = 0 < depth < (_depth(following.text, stands_out=True) or _PROSE_DEPTH)
            heads = found.get(following) != style and (is_deeper or part.size > 1.06 * following.size)
        else:
            is_text = depth or len(following.text) > 15 or "。" in following.text
            in_line = part.box.left < following.box.left + 2 * part.size
            heads = bool(is_text and in_line and following not in set_off)
        if heads:
            found[part] = style
    uses = Counter(found.values())
    return ((part, style) for part, style in found.items() if uses[style] > 1 or 0 < style.depth < 7)


def _numbered(paragraphs: Sequence[Paragraph], large: set[Paragraph], over_tables: set[Part]) -> Iterator[Paragraph]:
    """Headings in the type of the text, such as 2. 調査の方法. Prose follows them, where a list has its next item."""
    depths = [_depth(item.text) or _mark_of_a_name(item) for item in paragraphs]
    followed_by = [0] * len(depths)
    for index in range(len(depths) - 1, 0, -1):
        is_prose = paragraphs[index].lines > 1 or "。" in paragraphs[index].text
        is_item = _MARKS[2].match(paragraphs[index].text) and "。" not in paragraphs[index].text
        followed_by[index - 1] = (
            depths[index] or (2 if is_item else 0) or (_PROSE_DEPTH if is_prose else followed_by[index])
        )
        if paragraphs[index - 1] in over_tables:
            followed_by[index - 1] = _PROSE_DEPTH
    in_force: list[int] = []
    for index, (paragraph, depth) in enumerate(zip(paragraphs, depths, strict=True)):
        opens = paragraph.lines == 1 and depth < followed_by[index] and depths[index - 1 : index] != [depth]
        if paragraph in large:
            in_force = []
        elif depth < 0:
            in_force = []
            yield from [paragraph] * (paragraph.lines == 1)
        elif depth and (depth in in_force or (opens and _NAME.fullmatch(paragraph.text))):
            in_force = [*(outer for outer in in_force if outer < depth), depth]
            yield paragraph


def _mark_of_a_name(paragraph: Paragraph) -> int:
    depth = _depth(paragraph.text, stands_out=True)
    is_name = paragraph.lines == 1 and _NAME.fullmatch(paragraph.text) and not _NO_HEADING.match(paragraph.text)
    return depth if is_name and depth in (2, 9) else 0


def _is_numbered_apart(heading: str, outer: str) -> bool:
    """2.1 is no part of 3."""
    inner, above = (re.match(r"\d{1,2}(?:[.．] ?\d{1,2}(?!\d))*", text) for text in (heading, outer))
    own, prefix = ([int(part) for part in re.findall(r"\d+", match[0])] if match else [] for match in (inner, above))
    return len(own) > len(prefix) > 0 and own[: len(prefix)] != prefix


def _depth(text: str, *, stands_out: bool = False) -> int:
    """第1章 is further out than Ⅰ, that than 1., that than 1.1, and that than (1). 0 if it has no such number."""
    if (item := provision(text)) and item.rank < ARTICLE:
        return item.rank - ARTICLE
    for depth, pattern in (*_NUMBERS.items(), *(_MARKS.items() if stands_out else ())):
        if match := pattern.match(text):
            return depth + (len(re.findall(r"\d+", match[1])) - 1 if match.lastindex else 0)
    return 0
