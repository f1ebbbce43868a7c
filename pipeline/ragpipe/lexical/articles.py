"""Articles of acts, rules and contracts: which one a query cites, which one a passage is, and where a paragraph is."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ragpipe.lexical.folding import fold
from ragpipe.lexical.identifiers import ARTICLE_NUMBER
from ragpipe.lexical.spelling import respelled

_KINDS = "法律|法|規則|規程|条例|契約書|約款|定款|細則|要綱|施行令"
# These end everyday words too, so they name a rule only right in front of an article's number.
_WEAKER_KINDS = "規定|規約|契約|協定|協約|要領|内規|指針|基準|憲章|条約|省令|政令"
_KIND = re.compile(f"{_KINDS}|{_WEAKER_KINDS}")
_STEM = "[^ 、。,「」『』()]{1,60}に関する(?=法律)|[々一-鿿ァ-ーa-z・]{1,40}"
_NAME = re.compile(f"(?:{_STEM})(?:{_KINDS})(?![一-鿿])")
_NAME_IN_FRONT = re.compile(
    rf"((?:{_STEM})(?:{_KINDS}|{_WEAKER_KINDS}))[」』]?(?:\([^()]*\))?[ の、]*(?:[附付]則)?[ の]*$"
)
_NOT_A_NAME = re.compile(f"(?:.*[方手違適合寸文用療技]法|(?:本|同|当該?)?(?:{_KIND.pattern}))")
_QUALIFIER = re.compile("改正|現行|[新旧]|日本国")

# Without 第, a number after any other kanji is an address: 北1条.
_CITATION = re.compile(
    "(?:第|(?<![0-9一-鿿])|(?<=[法律則程例書款綱令定約規針準]))"
    f"({ARTICLE_NUMBER})(?![通西東])(?: ?の?第?([0-9]{{1,3}})項)?"
)
_RANGE = "(?:から|[~〜]|及び)第([0-9]{1,8})条(?:まで)?"
_HEADING = re.compile(rf"\W*第? ?({ARTICLE_NUMBER})(?:{_RANGE})?(?![ぁ-ん第、]|[0-9]+項)")
_FIRST_LINE = re.compile(r"^[ 　#*]*第[ 　]?[\d一二三四五六七八九十百千]+[ 　]?条.*", re.MULTILINE)
_LONGEST_RANGE = 100
_SUPPLEMENT = re.compile(r"\s*[附付]\s*則")
_ITEM = re.compile(r"\s*(?:[一二三四五六七八九十イロハニホヘト]+(?:の[一二三四五六七八九十]+)*\s|[(（・*|-])")


@dataclass(frozen=True, slots=True)
class Citation:
    article: str
    """As `identifiers.codes` spells it: 第39条, 第12条の2."""
    paragraph: int | None
    rule: str
    """The name of the act, rule or contract, if the query gives one."""
    written: str


def citations(query: str) -> list[Citation]:
    if "条" not in query:
        return []
    text = respelled(query)
    rule = next((name for name in _NAME.findall(_CITATION.sub(" ", text)) if not _NOT_A_NAME.fullmatch(name)), "")
    found: dict[tuple[str, str, str], Citation] = {}
    for match in _CITATION.finditer(text):
        # In 第36条と第37条 the second has the name of the first.
        in_front = _NAME_IN_FRONT.search(text, max(0, match.start() - 120), match.start())
        if in_front and not _NOT_A_NAME.fullmatch(in_front[1]):
            rule = in_front[1]
        paragraph = int(match[2]) if match[2] else None
        found[rule, match[1], match[2]] = Citation(f"第{match[1]}", paragraph, rule, match[0])
    return list(found.values())


def articles_of(headings: Sequence[str], text: str) -> list[str]:
    """The articles that a passage is, or is a part of, as against those that it only cites."""
    found = [article for heading in headings for article in _numbers(heading)]
    if found or "条" not in text:
        return found
    # A record has no headings. There an article starts a line, and unlike a line of contents it goes on to a sentence.
    lines = list(_FIRST_LINE.finditer(text))
    ends = [line.start() for line in lines[1:]] + [len(text)] * bool(lines)
    worded = (line[0] for line, end in zip(lines, ends, strict=True) if re.search("[。．]", text[line.start() : end]))
    return [article for line in worded for article in _numbers(line[:40])]


@functools.lru_cache(maxsize=256)
def _numbers(heading: str) -> list[str]:
    match = _HEADING.match(fold(heading)) if "条" in heading else None
    if not match:
        return []
    first = int(match[1].partition("条")[0])
    following = range(first + 1, min(int(match[2] or 0), first + _LONGEST_RANGE) + 1)
    return [f"第{match[1]}", *(f"第{number}条" for number in following)]


def is_supplementary(headings: Sequence[str]) -> bool:
    """Supplementary provisions (附則) number their articles from 1 again."""
    return any(map(_SUPPLEMENT.match, headings))


def rule_names(name: str) -> list[str]:
    """The rules that a title or a file's name speaks of: 就業規則 for 01_就業規則2024(改).pdf."""
    parts = re.split(r"[\W_\d]+", respelled(name).replace("・", ""))
    return [part[: kinds[-1].end()] for part in parts if (kinds := list(_KIND.finditer(part)))]


def likeness(asked: str, name: str) -> int:
    """2 if both name the same rule, 1 if they may, as 労基法 and 労働基準法 do, and otherwise 0."""
    asked, name = (_usual(text) for text in (asked, name))
    if asked == name:
        return 2
    if asked.endswith(name) or name.endswith(asked):
        # A company's name may stand in front of its rules, but 健康保険法 is not 国民健康保険法.
        return int(not asked.endswith("法") and not _KIND.fullmatch(name))
    if len(asked) < 3 or asked[-1] != name[-1]:
        return 0
    # An abbreviation takes letters from all over the name. 会社法 is no abbreviation of 会社更生法.
    letters = iter(name)
    return int(all(letter in letters for letter in asked) and not name.startswith(asked[:-1]))


def _usual(name: str) -> str:
    name = _QUALIFIER.sub("", name.replace("・", ""), 1) if _QUALIFIER.match(name) else name.replace("・", "")
    return re.sub("等?に関する法律$|法律$", "法", name).replace("規定", "規程").replace("の", "").removesuffix("書")


def passage_with_paragraph(passages: Sequence[str], paragraph: int) -> int | None:
    """Among the passages of one article, in order, the position of the one in which a paragraph begins."""
    if paragraph == 1:
        return 0
    lines = [(position, line) for position, text in enumerate(passages) for line in text.split("\n")]
    numbered = re.compile(rf"\s*(?:第?{paragraph}項|{paragraph}(?:\s|\.(?![0-9])))")
    circled = chr(ord("①") + paragraph - 1) if paragraph <= 20 else "\n"
    found = [position for position, line in lines if numbered.match(unicodedata.normalize("NFKC", line[:12]))]
    found += [position for position, line in lines if line.lstrip().startswith(circled)]
    # Older acts do not number their paragraphs. Each is a line that ends a sentence and is not an item of a list.
    counted = [position for position, line in lines if line.rstrip().endswith("。") and not _ITEM.match(line)]
    return next(iter(found + counted[paragraph - 1 :]), None)
