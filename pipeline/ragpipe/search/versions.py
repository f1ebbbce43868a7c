"""Which of the files that a caller may see are editions of one document or of one series, and in what order."""

import functools
import operator
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from ragpipe import dates
from ragpipe.lexical import editions
from ragpipe.lexical.editions import Day, Name
from ragpipe.lexical.spelling import respelled
from ragpipe.schema import passages
from ragpipe.search.scope import Fetched, Scope

_MOST_CHUNKS = 5_000
_MOST_KEPT = 20_000
_JAPANESE = re.compile("[ぁ-ヺ一-鿿]")
_SAYS_NOTHING = re.compile("|scan|img|image|dsc|doc|document|file|fax|untitled|スキャン|画像|写真|文書|無題")
# The share of their pairs of letters that the openings of two files have in common, if only their titles link them.
_ALIKE = 0.5
_LEAST_RISES, _MOSTLY = 3, 0.7


class _File(NamedTuple):
    source: str
    title: str | None
    """None for a file that is known by one of its records."""

    @property
    def keywords(self) -> tuple[str, ...]:
        """Those at the start of its editions. A file that is nothing but records has no opening, only first rows."""
        rows = [passages.edition_keyword("first rows", self.source)] if self.title is None else []
        return *passages.opening_keywords(self.source, self.title or ""), *rows


class _Start(NamedTuple):
    """A chunk at the start of a file."""

    source: str
    title: str = ""
    opening: str = ""
    sent: float = 0.0
    """The date in its metadata, as a mail has one."""


class Edition(NamedTuple):
    """A file, or several that differ only in their suffix."""

    sources: tuple[str, ...]
    name: Name
    date: Day
    """The name's, unless only the text has one or gives the same more exactly."""
    heading: str
    """Its title or first line, without numbers."""
    opening: str
    title: str
    sent: float


@dataclass(frozen=True, eq=False, slots=True)
class History:
    """The editions of one document."""

    ages: dict[Edition, int]
    """Newest first. The one in force has 0, and those that nothing tells apart have the same age."""
    dates: dict[Edition, Day]
    oldest: int

    def others(self, edition: Edition) -> list[str]:
        return [source for other, age in self.ages.items() if age != self.ages[edition] for source in other.sources]


class Versions:
    """The editions of the files that a search has come across."""

    def __init__(self, visible: Scope, today: Day) -> None:
        self._visible, self._today = visible, today
        self._found: dict[str, tuple[Edition, History]] = {}

    def look_up(self, chunks: Iterable[Fetched]) -> None:
        files = (
            _File(chunk.source, chunk.own_title if chunk.is_file else None)
            for chunk in chunks
            if chunk.source and chunk.source not in self._found
        )
        for file, found in self._visible.memory.each(("editions", self._today), files, self._editions_of).items():
            self._found[file.source] = found

    def of(self, source: str) -> tuple[Edition, History] | None:
        """For a file that has been looked up."""
        return self._found.get(source)

    def _editions_of(self, files: list[_File]) -> dict[_File, tuple[Edition, History]]:
        wanted = {file: file.keywords for file in files}
        holders = self._visible.holders(chain.from_iterable(wanted.values()), _MOST_CHUNKS)
        memory, found = self._visible.memory, {}
        for file, keywords in wanted.items():
            chunks = dict.fromkeys(c for key in keywords for c in holders[key] if c.is_file or c.source != file.source)
            starts = memory.each("start", chunks, lambda new: {chunk: _start(chunk) for chunk in new})
            edition, family = _family(file.source, tuple(starts.values()))
            found[file] = edition, memory.one("history", (family, self._today), partial(self._history_of, family))
        return found

    def _history_of(self, family: frozenset[Edition]) -> History:
        undecided = _undecided(family)
        return _history(family, self._today, self._further_evidence(undecided) if undecided else ())

    def _further_evidence(self, members: Iterable[Edition]) -> tuple[tuple[Edition, Day, float], ...]:
        """When each says at its end that it took effect, as a rule does, and when its file was changed."""
        files = {source: member for member in members for source in member.sources}
        kinds = ("in effect", "opening", "first rows")
        keywords = {passages.edition_keyword(kind, source) for source in files for kind in kinds}
        days: dict[Edition, Day] = dict.fromkeys(files.values(), ())
        times = dict.fromkeys(files.values(), 0.0)
        for chunk in self._visible.holding(sorted(keywords)).read(_MOST_CHUNKS):
            if member := files.get(chunk.source):
                days[member] = max(days[member], editions.last_in_effect(chunk.text))
                times[member] = max(times[member], chunk.modified or 0.0)
        return tuple((member, days[member], times[member]) for member in days)


def _start(chunk: Fetched) -> _Start:
    if not chunk.is_file:
        return _Start(chunk.source)
    return _Start(chunk.source, chunk.own_title, chunk.opening, dates.timestamp(chunk.metadata.get("date")) or 0.0)


@functools.lru_cache(maxsize=4096)
def _family(source: str, starts: tuple[_Start, ...]) -> tuple[Edition, frozenset[Edition]]:
    files: dict[str, list[_Start]] = {_without_suffix(source): []}
    for start in starts:
        files.setdefault(_without_suffix(start.source), []).append(start)
    own, *others = (_edition(tuple(found), "" if found else source) for found in files.values())
    series = _numbered_series([each for each in (own, *others) if each.name.stem == own.name.stem])
    return own, frozenset([own, *(other for other in others if other in series or _belong_together(own, other))])


def _numbered_series(same_name: list[Edition]) -> list[Edition]:
    """minutes1, minutes2 and so on are one series, whatever their headings, if their dates rise with their numbers."""
    numbered = sorted(
        (each for each in same_name if each.name.counter and not _numbers_a_thing(each)),
        key=lambda each: each.name.counter,
    )
    rises = sum(earlier < later for earlier, later in pairwise(each.date for each in numbered if each.date))
    is_series = rises >= max(_LEAST_RISES, _MOSTLY * (len(numbered) - 1)) and same_name[0] in numbered
    return numbered if is_series and not _SAYS_NOTHING.fullmatch(numbered[0].name.stem) else []


@functools.lru_cache(maxsize=_MOST_KEPT)
def _edition(starts: tuple[_Start, ...], source: str) -> Edition:
    """`source` names a file whose own start is not among them."""
    starts = starts or (_Start(source),)
    sources = sorted({start.source for start in starts})
    texts = {file: "\n".join(start.opening for start in starts if start.source == file).strip() for file in sources}
    title, sent = max(start.title for start in starts), max(start.sent for start in starts)
    stated = dates.day_of(sent) if sent else max(editions.stated_date(s.title, texts[s.source]) for s in starts)
    name, opening = editions.name_of(sources[0]), max(texts.values(), key=len)
    heading = editions.without_numbers(title or opening.partition("\n")[0])
    date = stated if stated[: len(name.date)] == name.date else name.date[:3]
    return Edition(tuple(sources), name, date, heading, opening, title, sent)


def _without_suffix(source: str) -> str:
    return source.removesuffix(PurePosixPath(source).suffix)


def _numbers_a_thing(edition: Edition) -> bool:
    """会議室2 is about a room, if its text uses that name, or if its title does not call it a 会議室."""
    name = edition.name
    if not name.counter or editions.RECURS.search(name.stem):
        return False
    text = respelled(f"{edition.title}\n{edition.opening}")
    says_more = _JAPANESE.search(name.stem) and edition.heading and name.stem not in edition.heading
    return bool(says_more or re.search(f"{re.escape(name.stem)}[ _-]?0*{name.counter[0]}(?![0-9])", text))


def _in_one_thread(one: Edition, other: Edition) -> bool:
    subjects = {editions.thread_of(one.title), editions.thread_of(other.title)}
    return bool(one.sent and other.sent) and len(subjects) == 1 and subjects != {one.title, other.title}


def _belong_together(one: Edition, other: Edition) -> bool:
    if _in_one_thread(one, other):
        return True
    if one.name.counter != other.name.counter and _numbers_a_thing(one) and _numbers_a_thing(other):
        return False
    same_name = one.name.stem == other.name.stem and not _SAYS_NOTHING.fullmatch(one.name.stem)
    if same_name and (one.name.is_marked or other.name.is_marked):
        return True
    # 手順1 and 手順2 may be chapters. As editions they would have one heading and two dates.
    if not (one.date and other.date and one.date != other.date and one.heading == other.heading != ""):
        return False
    if same_name:
        return True
    # A name that says more than the title says what the difference is, as 就業規則(パート) does.
    says_more = (_JAPANESE.search(each.name.stem) and each.name.stem not in each.heading for each in (one, other))
    ours, theirs = _pairs(one.opening), _pairs(other.opening)
    return not any(says_more) and len(ours & theirs) >= _ALIKE * len(ours | theirs)


def _pairs(opening: str) -> set[str]:
    letters = editions.without_numbers(opening)
    return set(map(operator.add, letters, letters[1:]))


def _by_name(family: frozenset[Edition]) -> dict[Edition, tuple[object, ...]]:
    """What a name says about recency counts before any date."""
    counted = all(member.name.counter and not (member.name.is_marked or member.sent) for member in family)
    return {
        member: (
            not member.name.retired,
            member.name.standing >= 0,
            (*(member.name.version or (1,)), 0, 0, 0)[:4],
            member.name.counter if counted else (),
        )
        for member in sorted(family, key=lambda member: member.sources)
    }


@functools.lru_cache(maxsize=1024)
def _undecided(family: frozenset[Edition]) -> tuple[Edition, ...]:
    """Those that their names and openings do not put in order."""
    keys = _by_name(family)
    alike = Counter(keys.values())
    return tuple(member for member, key in keys.items() if alike[key] > 1 and (member.name.standing or not member.date))


def _mentioned(member: Edition, family: frozenset[Edition]) -> Day:
    """The latest date in its opening that the others' lack. One that they share, such as a founding, dates none."""
    shared = {day for other in family - {member} for day in editions.dates_in(respelled(other.opening))}
    return max(set(editions.dates_in(respelled(member.opening))) - shared, default=())


@functools.lru_cache(maxsize=1024)
def _history(family: frozenset[Edition], today: Day, further: tuple[tuple[Edition, Day, float], ...]) -> History:
    days = {member: member.date for member in family} | {
        member: member.date or day or _mentioned(member, family) for member, day, _ in further
    }
    times: Mapping[Edition, float] = {member: time for member, _, time in further}
    keys = {}
    for member, by_name in _by_name(family).items():
        name, time = member.name, times.get(member, 0.0)
        is_to_come = days[member] > today and (not member.date or bool(editions.TAKES_EFFECT.search(member.opening)))
        # A file's time is the last resort, since copying a folder changes it.
        day = days[member] + name.date[3:] or (dates.day_of(time) if any(days.values()) else ())
        keys[member] = (
            not is_to_come,
            by_name,
            day,
            member.sent,
            name.issue,
            name.standing,
            time if name.standing else 0.0,
        )
    order = {key: age for age, key in enumerate(sorted(set(keys.values()), reverse=True))}
    ages = {member: order[keys[member]] for member in sorted(keys, key=lambda member: order[keys[member]])}
    return History(ages, days, len(order) - 1)
