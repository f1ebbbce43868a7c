"""Dates as people write them, as seconds since the epoch."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, tzinfo

_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "R": 2018, "H": 1988, "S": 1925}
"""The year before each era's first."""
_DAY = re.compile(
    rf"(?:(?:(?P<year>\d{{4}})|(?P<era>{'|'.join(_ERAS)})\.? ?(?P<of_era>\d{{1,2}}|元))"
    r" ?[-/.年] ?(?P<month>\d{1,2}) ?[-/.月] ?(?P<day>\d{1,2}) ?日?|(?P<digits>(?:19|2\d|99)\d{6}))"
    r"(?: ?\((?:[月火水木金土日](?:曜日?)?|[A-Z]{3})\))?(?:[T ]+(?P<clock>\d{1,2}:\d\d.*))?"
)
_IN_MAIL = re.compile(r"(?:[A-Z][a-z]{2}, +)?\d{1,2} [A-Z][a-z]{2} \d{4} \d")
_LONGEST = 64
_LAST_MOMENT = time(23, 59, 59, 999000)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Windows knows the local time zone only between these.
_ZONED = (datetime(1970, 1, 3), datetime(3000, 12, 29))


def timestamp(value: object, *, end: bool = False, zone: tzinfo | None = None) -> float | None:
    """None if `value` is no date. A day stands for its first moment, or its last with `end`.

    A value that states no offset is in `zone`, by default the machine's.
    """
    text = value.isoformat() if isinstance(value, date) else str(value) if isinstance(value, int) else value
    if not isinstance(text, str) or len(text) > _LONGEST:
        return None
    if not (match := _DAY.fullmatch(unicodedata.normalize("NFKC", text).strip().upper())):
        return _as_in_mail(text, zone) if _IN_MAIL.match(text) else None
    try:
        clock = time.fromisoformat(re.sub(r"^\d:", r"0\g<0>", match["clock"])) if match["clock"] else None
        moment = datetime.combine(_day(match), clock or (_LAST_MOMENT if end else time.min), tzinfo=None)
        # Year 9999 is the usual way to write "never", and an offset cannot be applied to its last day.
        moment = max(min(moment, datetime(9999, 12, 29)), datetime(1, 1, 3))
        return moment.replace(tzinfo=(clock and clock.tzinfo) or zone or _local_zone(moment)).timestamp()
    except (ValueError, OverflowError):
        return None


def written(seconds: float, *, end: bool = False) -> str:
    """The inverse of `timestamp` in the machine's zone: a day where that is exact, or else the time and offset."""
    local = _local(seconds)
    day = local.date().isoformat()
    return day if timestamp(day, end=end) == seconds else local.isoformat()


def moment(seconds: float) -> str:
    """In ISO 8601 and the machine's zone, to the second."""
    return _local(seconds).isoformat(timespec="seconds")


def day_of(seconds: float) -> tuple[int, ...]:
    """The year, month and day in the machine's zone."""
    return _local(seconds).timetuple()[:3]


def _as_in_mail(text: str, zone: tzinfo | None) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        return timestamp(parsedate_to_datetime(text), zone=zone)
    except (ValueError, OverflowError):
        return None


def _local(seconds: float) -> datetime:
    universal = _EPOCH + timedelta(seconds=seconds)
    return universal.astimezone(_local_zone(universal.replace(tzinfo=None)))


def _day(match: re.Match[str]) -> date:
    if match["digits"]:
        return date.fromisoformat(match["digits"])
    year = int(match["year"] or _ERAS[match["era"]] + int(match["of_era"].replace("元", "1")))
    return date(year, int(match["month"]), int(match["day"]))


def _local_zone(moment: datetime) -> tzinfo | None:
    return min(max(moment, _ZONED[0]), _ZONED[1]).astimezone().tzinfo
