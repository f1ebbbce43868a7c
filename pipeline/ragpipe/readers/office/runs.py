"""The text of shapes, which PowerPoint, Excel, charts and SmartArt store alike."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from ragpipe.readers.office import notation
from ragpipe.readers.office.equations import office_math
from ragpipe.readers.office.package import Element, attribute, child, tag
from ragpipe.readers.wrapping import unbroken

_BOXES = (notation.TICKED, "☒")


def drawing_text(element: Element, addresses: Mapping[str, str] | None = None) -> Iterator[str]:
    """Its paragraphs. `addresses` has those of the links, by id."""
    for paragraph in element.iter("{*}p"):
        text = ""
        for link, runs in groupby(paragraph, key=lambda run: attribute(child(run, "rPr", "hlinkClick"), "id")):
            start = len(text)
            for run in runs:
                text += _text(run, text)
            if link and addresses:
                text = text[:start] + notation.linked(text[start:], addresses.get(link, ""))
        text = unbroken(text).strip()
        # A list of ticked boxes says more than a list of bullets.
        bullet = attribute(child(paragraph, "pPr", "buChar"), "char")
        bullet = bullet and notation.in_font(bullet, attribute(child(paragraph, "pPr", "buFont"), "typeface"))
        yield bullet + text if text and bullet in _BOXES else text


def _text(run: Element, before: str) -> str:
    name = tag(run)
    if name == "br":
        return "\n"
    if name == "fld" and run.get("type") == "slidenum":
        return ""
    if name not in ("r", "fld"):
        return "".join(map(office_math, run.iter("{*}oMath")))
    text, settings = run.findtext("{*}t") or "", child(run, "rPr")
    if settings is None:
        return text
    if settings.get("strike") in ("sngStrike", "dblStrike"):
        return ""
    text = notation.in_font(text, attribute(child(settings, "sym"), "typeface"), only_private=True)
    text = notation.in_font(text, attribute(child(settings, "latin"), "typeface"))
    height = float(settings.get("baseline", "0").rstrip("%") or 0)
    return notation.raised(text) if height > 0 else notation.lowered(text, before) if height < 0 else text
