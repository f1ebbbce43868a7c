"""What a file's name and opening say about which edition it is: 旧版/, _v2, FY2023, 第12回, 4月1日施行."""

import functools
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from ragpipe.lexical.folding import fold
from ragpipe.lexical.spelling import ERAS, respelled

Day = tuple[int, ...]
"""A year, and as much of the month, day and time as is known."""

_YEAR, _MONTH, _DAY = "((?:19|20)[0-9]{2})", "(1[0-2]|0?[1-9])", "(3[01]|[12][0-9]|0?[1-9])"
_MM, _DD = "(1[0-2]|0[1-9])", "(3[01]|[12][0-9]|0[1-9])"
_TIME = "(?:[_ t-]?([0-2][0-9][0-5][0-9])(?:[0-5][0-9])?)?"
_DATE_IN_NAME = re.compile(
    f"(?<![0-9])(?:{_YEAR}{_MM}{_DD}{_TIME}|{_YEAR}[-_.年]{_MONTH}(?:[-_.月]{_DAY}日?|月[分度号]?)?|{_YEAR}{_MM}"
    f"|(?:fy)?{_YEAR}(?:年度?)?|(?<![a-z])([0-3][0-9]){_MM}{_DD}|fy([0-9]{{2}}))版?(?![0-9])"
)
_ERA_YEAR = re.compile(f"({'|'.join(ERAS)}|(?<![a-z0-9])[rh])(元|[0-9]{{1,2}})(?=[年._ )-]|[一-鿿ァ-ン]|$)")
# R80629 is 29 June of 令和8年.
_ERA_DAY = re.compile(f"({'|'.join(ERAS)}|(?<![a-z0-9])[rh])([0-2]?[0-9]|3[01])(?={_MM}{_DD}(?![0-9]))")
_FIRST_YEARS = ERAS | {"r": ERAS["令和"], "h": ERAS["平成"]}
_DOTTED = r"([0-9]{1,3}(?:\.[0-9]{1,3}){0,3})"
VERSION = re.compile(
    rf"(?:(?<![a-z])v|ver|version|(?<![a-z])rev|バージョン)[._ ]?{_DOTTED}(?![0-9])|第?{_DOTTED}版"
    r"|(?<![0-9.])([0-9]{1,2}(?:\.[0-9]{1,2}){1,2})$"
)
ISSUE = re.compile(r"第([0-9]{1,4})(?:回|期|四半期)|(?:(?<![a-z])(?:vol\.?|q)|#)([0-9]{1,4})(?![0-9])")
MONTH_AND_DAY = re.compile(f"(?<![0-9年]){_MONTH}月{_DAY}日")
_BARE_MONTH_AND_DAY = re.compile(f"(?<![0-9a-z]){_MM}{_DD}(?![0-9])")
RECURS = re.compile("(?:会議?|録|報|報告書?|通信|便り|だより|minutes|meeting|report|news|newsletter)$")
"""The name of a kind of document that is written again and again."""
_MONTH_ALONE = re.compile(f"(?<![0-9]){_MONTH}月[分度号]?")
_COUNTER = re.compile(r"\(([0-9]{1,2})\)$|(?<![0-9])([0-9]{1,3})$")
_NUMBERED_PART = re.compile("(?:別[紙表添]|様式|資料|添付|付録|その|図|part|chapter|appendix|annex)[ _第-]?[0-9]+$")
# A mark that is found inside another word, as "old" is in "household", is found in each of that file's editions.
_RETIRED = re.compile(
    r"(?:old|backups?|bak|archived?|archives|obsolete)(?![a-z])|旧(?:版|バージョン|ファイル|資料)?|廃止(?:済み?)?"
    r"|過去(?:版|分|資料|ファイル)?|アーカイブ|バックアップ|(?:改[定訂正]|変更|修正)前"
)
_DRAFT = re.compile(r"(?:(?:改[定訂正]|修正|訂正)?案|draft|ドラフト|下書き|たたき台|の?コピー|copy)(?![^\W_])")
_FINAL = re.compile(
    r"(?:final|latest|current|new|fix(?:ed)?)(?![a-z])|(?:最新|最終|現行|確定|改[定訂正]|修正|更新)[版後済]?(?![^\W_])|[新改]版?"
)
_NO_LETTER = re.compile(r"[\W_]+")

_REPLY = re.compile(r"^(?:\s*(?:re|fwd?|返信|転送)(?:\[[0-9]+\])? ?[:：])+\s*", re.IGNORECASE)

_DATE_IN_TEXT = re.compile(f"(?<![0-9]){_YEAR} ?年(?: ?{_MONTH} ?月(?: ?{_DAY} ?日)?)?")
TAKES_EFFECT = re.compile("日(?:から|より|付け?で?)?[ 　、]*(?:一部)?(?:施行|適用|実施する|改[定訂正])")
_DATES_THE_DOCUMENT = re.compile("施行|改[定訂正]|制定|(?:作成|更新|発行|提出|開催)日|日 ?[時付]|現在|date")
_LINE_OF_A_DATE = 30
# A sentence, or the end of a term.
_NO_DATE_LINE = re.compile("。|まで|迄|[~〜] ?(?:19|20)[0-9]{2} ?年")


class Name(NamedTuple):
    """A file's path, taken apart into what its editions share and what tells them apart."""

    folder: str
    stem: str
    retired: bool = False
    standing: int = 0
    """Below 0 for a draft or a copy, and above for a name that says "final" or "revised"."""
    version: tuple[int, ...] = ()
    date: Day = ()
    issue: tuple[int, ...] = ()
    """Its number in a series, as in 第12回, 4月分 or 4月18日."""
    counter: tuple[int, ...] = ()
    """A bare number at the end. That may count editions, but also chapters or customers."""

    @property
    def is_marked(self) -> bool:
        """It says that it is one edition among others."""
        return bool(self.retired or self.standing or self.version or self.date or self.issue)


@functools.lru_cache(maxsize=4096)
def name_of(source: str) -> Name:
    path = PurePosixPath(fold(source))
    left, retired, standing = [], False, 0
    version: tuple[int, ...] = ()
    date: Day = ()
    issue: tuple[int, ...] = ()
    parts = [*path.parts[:-1], path.stem]
    for depth, whole in enumerate(parts, 1):
        part = _ERA_YEAR.sub(_western_year, _ERA_DAY.sub(_western_year, whole))
        if len(date) == 1 and depth < len(parts) and re.fullmatch(_MONTH, part):
            part += "月"
        part, dated = _taken(_DATE_IN_NAME, part)
        part, numbered = _taken(VERSION, part)
        part, month = _month_taken(part)
        part, issued = _taken(ISSUE, part)
        if dated:
            date = (dated[0] + 2000 * (dated[0] < 100), *dated[1:])
        if month and len(date) == 1:
            is_next_year = month[0] < 4 and bool(re.search("年度|fy", source.casefold()))
            date, month = (date[0] + is_next_year, *month), ()
        version, issue = numbered or version, issued or month or issue
        rest, retirements = _RETIRED.subn(" ", part)
        rest, drafts = _DRAFT.subn(" ", rest)
        rest, finals = _FINAL.subn(" ", rest)
        # 旧版/ holds editions of its parent's files, but 旧本社/ and 新本社/ are about two things.
        if depth == len(parts) or not _NO_LETTER.sub("", rest):
            part, retired, standing = rest, retired or bool(retirements), standing + finals - 2 * drafts
        left.append(part)
    stem = left.pop().rstrip(" _-")
    stem, counter = (stem, ()) if _NUMBERED_PART.search(stem) else _taken(_COUNTER, stem)
    folder = "/".join(filter(None, (_NO_LETTER.sub("", part) for part in left)))
    return Name(folder, _NO_LETTER.sub("", stem), retired, standing, version, date, issue, counter)


def version_asked(normal: str) -> tuple[int, ...]:
    return numbers_in(
        VERSION.search(normal) or re.search(r"(?<![0-9.])([0-9]{1,2}(?:\.[0-9]{1,2}){1,2})(?![0-9])", normal)
    )


def numbers_in(match: re.Match[str] | None) -> tuple[int, ...]:
    return tuple(int(number) for group in match.groups() if group for number in group.split(".")) if match else ()


def dates_in(normal: str) -> list[Day]:
    return [numbers_in(match) for match in _DATE_IN_TEXT.finditer(normal)]


@functools.lru_cache(maxsize=16)
def dates_asked(normal: str) -> list[Day]:
    """A query may also write a year as a file's name does: FY2023, or 2023 alone."""
    return dates_in(normal) or [numbers_in(match) for match in re.finditer(f"(?<![0-9]){_YEAR}(?![0-9円])", normal)]


@functools.lru_cache(maxsize=4096)
def stated_date(title: str, opening: str) -> Day:
    """The date that a document gives itself: the latest that is called one, or else the first that stands alone."""
    lines = [line for line in respelled(opening).split("\n") if "年" in line]
    called = [day for line in lines if _DATES_THE_DOCUMENT.search(line) for day in dates_in(line) if len(day) > 1]
    alone = (
        day
        for line in lines
        if len(line) <= _LINE_OF_A_DATE and not _NO_DATE_LINE.search(line)
        for day in dates_in(line)
    )
    return max(called, default=()) or next(iter(dates_in(respelled(title))), ()) or next(alone, ())


def last_in_effect(text: str) -> Day:
    """The latest date on which a rule says that it takes effect, as its supplementary provisions do."""
    lines = (line for line in respelled(text).split("\n") if TAKES_EFFECT.search(line))
    return max((day for line in lines for day in dates_in(line)), default=())


@functools.lru_cache(maxsize=4096)
def without_numbers(text: str) -> str:
    """What is left of a title or an opening when it is written again for the next edition."""
    return re.sub(r"[\W_0-9]+|(?<=[0-9])(?:年度?|[月日回版])", "", respelled(text))


def thread_of(title: str) -> str:
    """A mail's subject without Re: and Fwd:."""
    return _REPLY.sub("", title)


def _month_taken(part: str) -> tuple[str, tuple[int, ...]]:
    """With its day, if it has one. 0613 is a day in the name of minutes, but a number in that of a screen's design."""
    for pattern in (MONTH_AND_DAY, _MONTH_ALONE):
        if pattern.search(part):
            return _taken(pattern, part)
    rest, day = _taken(_BARE_MONTH_AND_DAY, part)
    return (rest, day) if day and RECURS.search(_NO_LETTER.sub("", rest)) else (part, ())


def _western_year(match: re.Match[str]) -> str:
    return str(_FIRST_YEARS[match[1]] + int(match[2].replace("元", "1")) - 1)


def _taken(pattern: re.Pattern[str], text: str) -> tuple[str, tuple[int, ...]]:
    """The text without the pattern, and the numbers of its first match."""
    return pattern.sub(" ", text), numbers_in(pattern.search(text))
