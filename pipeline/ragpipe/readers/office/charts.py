"""A chart as the figures that it draws, each under the names of its category and series."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from math import isfinite

from ragpipe.readers.office.number_formats import shown_number
from ragpipe.readers.office.package import Element, attribute, child, tag
from ragpipe.readers.office.runs import drawing_text
from ragpipe.readers.tables.row_text import Labelled, line

_DAY_ZERO = date(1899, 12, 30)
_LAST_DAY = 2_958_465


def chart_titles(chart: Element) -> list[str]:
    """Those of the chart and its axes, and any other text that was typed on it."""
    linked = (value.text or "" for value in chart.iterfind(".//{*}title//{*}v"))
    labels = {paragraph for label in chart.iter("{*}dLbl") for paragraph in label.iterfind(".//{*}p[{*}fld]")}
    typed = (text for paragraph in chart.iter("{*}p") if paragraph not in labels for text in drawing_text(paragraph))
    return list(filter(None, (*typed, *linked)))


def chart_rows(chart: Element) -> Iterator[str]:
    """A line for each category. Series share a line only where they have the same categories."""
    rows: dict[tuple[int, str], Labelled] = {}
    for name, categories, values in _series(chart):
        for index, value in values.items():
            rows.setdefault((index, categories.get(index, "")), []).append((name, value))
    yield from (line([("", category)] * bool(category) + values) for (_, category), values in rows.items())


def _series(chart: Element) -> Iterator[tuple[str, dict[int, str], dict[int, str]]]:
    for series in chart.iter("{*}ser"):
        # A series that is filtered out of the chart is kept in an extension.
        if not tag(series.getparent()).startswith("filtered"):
            parts = {tag(part): part for part in series}
            name = " ".join(value.text or "" for value in series.iterfind("{*}tx//{*}v"))
            yield name, _points(parts.get("cat", parts.get("xVal"))), _points(parts.get("val", parts.get("yVal")))
    # Waterfalls, tree maps and the other newer kinds keep their data apart from the series.
    names = {attribute(child(item, "dataId")): item.findtext("{*}tx//{*}v") for item in chart.iter("{*}series")}
    for data in chart.iterfind("{*}chartData/{*}data"):
        yield names.get(data.get("id")) or "", _points(child(data, "strDim")), _points(child(data, "numDim"))


def _points(source: Element) -> dict[int, str]:
    """By index. Of categories in several levels, the outer ones are given only at the first of their group."""
    if source is None:
        return {}
    code = source.findtext(".//{*}formatCode")
    levels = [
        {
            int(point.get("idx", 0)): _shown(point.findtext("{*}v") or point.text or "", code)
            for point in level.iter("{*}pt")
        }
        for level in source.findall(".//{*}lvl") or [source]
    ]
    points: dict[int, str] = {}
    names = [""] * len(levels)
    for index in sorted(levels[0]):
        names = [level.get(index, name) for level, name in zip(levels, names, strict=True)]
        points[index] = " ".join(filter(None, reversed(names)))
    return points


def _shown(text: str, code: str | None) -> str:
    try:
        number = float(text)
    except ValueError:
        return " ".join(text.split())
    if code is None or not isfinite(number):
        return text
    if re.search("[ymd]", re.sub(r'"[^"]*"|\[[^\]]*\]|\\.', "", code)) and 1 <= number <= _LAST_DAY:
        return (_DAY_ZERO + timedelta(int(number))).isoformat()
    return shown_number(number, code) or f"{number:.15g}"
