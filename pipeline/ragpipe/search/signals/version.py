"""Among the editions of one document, the one in force goes first, or else the one that the query names.

The editions together keep their place among other documents. So an old one that alone has the answer loses nothing.
"""

import re

from ragpipe.lexical import editions
from ragpipe.lexical.editions import Day, Name
from ragpipe.schema import narrowing, points
from ragpipe.search.query import Query
from ragpipe.search.scope import Fetched
from ragpipe.search.signals.signal import Pool, Signal
from ragpipe.search.versions import Edition, History, Versions

LATEST = re.compile(
    "最新|前回|直近|最近|現行|現在|現時点|今(?![後朝夜])|いまの|(?<![a-z])(?:latest|current|newest|now|last)(?![a-z])"
)
# 旧姓 and 古いパソコン are subjects. Only before a word for a document, or its own name, do these ask for an old one.
_OLD = "(?:(?<![復新])旧|昔の|以前の|古い|前の|old |previous |former )"
_A_DOCUMENT = "版|バージョン|規[程則定約]|様式|書式|マニュアル|手順書|ルール|version|edition|policy|rule"

_LEADERS_TO_FOLLOW = 3
_MOST_FILES_TO_SEARCH = 4
_DEPTH = 5
# The share of its score that the least wanted edition keeps.
_IF_ASKED, _OF_A_VERSION, _OF_A_SERIES = 0.5, 0.65, 0.8


def measure(pool: Pool) -> dict[str, float]:
    leaders = pool.leaders()
    pool.versions.look_up(leaders)
    families: dict[History, dict[str, Edition]] = {}
    for chunk in leaders:
        if (found := pool.versions.of(chunk.source)) and found[1].oldest:
            families.setdefault(found[1], {})[chunk.id] = found[0]
    values: dict[str, float] = {}
    for history, members in families.items():
        shares = _shares(pool.query.subject, history)
        if any(chunk.id in members for chunk in leaders[:_LEADERS_TO_FOLLOW]):
            members |= _best_of_the_wanted(pool, shares, members)
        members |= _other_candidates(pool, members)
        totals = {point: pool.totals[point] for point in members}
        kept = {point: total * shares[members[point]] for point, total in totals.items()}
        if max(kept.values()) > 0:
            scale = max(totals.values()) / max(kept.values())
            values |= {point: kept[point] * scale - total for point, total in totals.items()}
    return {point: value for point, value in values.items() if abs(value) > 1e-9}


def share_kept(query: Query, versions: Versions, chunk: Fetched) -> float:
    """For a chunk that has been looked up: 1 if its edition is the one that is wanted, and otherwise less."""
    found = versions.of(chunk.source)
    return _shares(query.subject, found[1])[found[0]] if found and found[1].oldest else 1.0


def _shares(query: str, history: History) -> dict[Edition, float]:
    """The share of its score that each edition keeps."""
    ages = history.ages
    version = editions.version_asked(query)
    issue = editions.numbers_in(editions.ISSUE.search(query) or editions.MONTH_AND_DAY.search(query))
    days = editions.dates_asked(query)
    dates = history.dates
    if "年度" in query:
        # January to March belong to the fiscal year before.
        early = (each for each in ages if (0,) < dates[each][1:2] < (4,) and len(each.name.date) != 1)
        dates = dates | {each: (dates[each][0] - 1, *dates[each][1:]) for each in early}
    fits = {edition: _fit(edition.name, dates[edition], version, issue, days) for edition in ages}
    best_fit = max(fits.values())
    is_series = not any(edition.name.retired or edition.name.version for edition in ages) and any(
        edition.sent or edition.name.counter or edition.name.issue or len(edition.name.date) > 1 for edition in ages
    )
    unasked = _OF_A_SERIES if is_series else _OF_A_VERSION
    if best_fit:
        fitting = _falling({edition: age for edition, age in ages.items() if fits[edition] == best_fit}, unasked)
        # In a series, a year may be that of the thing discussed and not that of the meeting.
        others = _OF_A_VERSION if is_series and best_fit == 1 else _IF_ASKED
        return {edition: fitting.get(edition, others) for edition in ages}
    if days and any(date > days[0] for date in history.dates.values()):
        # No edition is of that time, so the one that was in force then is meant, if that can be told.
        then = next((age for edition, age in ages.items() if history.dates[edition] < days[0]), None)
        others = _OF_A_SERIES if is_series else _IF_ASKED
        return {edition: 1.0 if then in (age, None) else others for edition, age in ages.items()}
    if _asks_for_an_old_one(query, next(iter(ages))):
        earlier = _falling({edition: age for edition, age in ages.items() if age}, unasked)
        return {edition: earlier.get(edition, _IF_ASKED) for edition in ages}
    return _falling(ages, _IF_ASKED if LATEST.search(query) else unasked)


def _asks_for_an_old_one(query: str, edition: Edition) -> bool:
    names = [re.escape(name[:4]) for name in (edition.name.stem, edition.heading) if name]
    return bool(re.search(f"改[定訂正]前|{_OLD}(?:{'|'.join([_A_DOCUMENT, *names])})", query))


def _falling(ages: dict[Edition, int], least: float) -> dict[Edition, float]:
    """From 1 for the newest to `least`. Half of the loss comes with the first step back, and the rest evenly."""
    newest, span = min(ages.values()), max(ages.values()) - min(ages.values())
    steps = {edition: age - newest for edition, age in ages.items()}
    return {edition: 1 - (1 - least) * (1 + step / span) / 2 if step else 1.0 for edition, step in steps.items()}


def _fit(name: Name, date: Day, version: tuple[int, ...], issue: tuple[int, ...], days: list[Day]) -> int:
    """0 unless the query names this edition, and more the more exactly it does."""
    if version and (*name.version, 0, 0, 0)[: len(version)] == version:
        return 4
    if issue and (issue in (name.issue, name.counter) or (len(issue) == 2 and issue == date[1:3])):
        return 4
    return max((_days_fit(day, date) for day in days), default=0)


def _days_fit(asked: Day, own: Day) -> int:
    shared = min(len(asked), len(own))
    return shared if asked[:shared] == own[:shared] else 0


def _other_candidates(pool: Pool, have: dict[str, Edition]) -> dict[str, Edition]:
    """Those further down that are of the same documents as these. A chunk's id begins with its document's."""
    documents = {points.key_of(point): edition for point, edition in have.items()}
    return {point: documents[key] for point in pool.totals if (key := points.key_of(point)) in documents}


def _best_of_the_wanted(pool: Pool, shares: dict[Edition, float], have: dict[str, Edition]) -> dict[str, Edition]:
    """Among many alike, the wanted edition's passage may not have been among the candidates."""
    most = max(shares.values())
    wanted = [edition for edition, share in shares.items() if share == most]
    if any(edition in wanted for edition in have.values()):
        return {}
    files = {source: edition for edition in wanted[:_MOST_FILES_TO_SEARCH] for source in edition.sources}
    best = pool.scope.narrowed(narrowing.under(*files)).ranked(pool.sparse, _DEPTH)
    chunks = pool.scope.fetch_in_order(point for point, _ in best)
    found = {chunk.id: files[chunk.source] for chunk in chunks if chunk.source in files}
    pool.add(found)
    return found


SIGNAL = Signal("version", measure, weight=1.0, tried=(0.3,))
