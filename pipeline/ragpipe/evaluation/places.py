"""Places within a file that a label may name: "page 3", "slide 8", "sheet 料金" or "第39条"."""

import re
import unicodedata
from collections.abc import Sequence

from ragpipe.lexical import articles
from ragpipe.records import CONTENTS, Document

_ENDING = re.compile(
    r"(.+?)[\s#,、]+(?:(?:pages?|p\.?)[ =]?(?P<page>\d+)|(?P<page_ja>\d+) ?(?:ページ|頁)"
    r"|(?:slide|スライド)[ =]?(?P<slide>\d+)|(?:sheet|シート)[ =](?P<sheet>[^;,]+)"
    r"|第?(?P<article>[\d一二三四五六七八九十百千]+条(?:の[\d一二三四五六七八九十]+)*))",
    re.IGNORECASE,
)
_IN_LOCATION = re.compile(r"(?:page|slide) \d+|sheet .+?(?=, rows? \d|$)")


def split(label: str) -> tuple[str, str]:
    """The name of a document, and the place that follows it, if one does."""
    match = _ENDING.fullmatch(unicodedata.normalize("NFKC", label).strip())
    if not match:
        return label, ""
    if match["article"]:
        return match[1], "".join(articles.articles_of([f"第{match['article']}"], ""))
    if match["sheet"]:
        return match[1], f"sheet {match['sheet']}"
    kind = "slide" if match["slide"] else "page"
    return match[1], f"{kind} {int(match['slide'] or match['page'] or match['page_ja'])}"


def may_be_in(cell: str) -> bool:
    return bool(_ENDING.match(unicodedata.normalize("NFKC", " ".join(cell.split()))))


def kind_of(place: str) -> str:
    return place.partition(" ")[0] if " " in place else "article"


def of_passage(location: str, headings: Sequence[str], text: str) -> list[str]:
    located = _IN_LOCATION.findall(unicodedata.normalize("NFKC", location))
    # People call a slide a page too.
    pages = [place.replace("slide", "page") for place in located if place.startswith("slide")]
    numbered = [] if articles.is_supplementary(headings) else articles.articles_of(headings, text)
    return [*located, *pages, *numbered]


def of_document(document: Document) -> set[str]:
    found = set(of_passage(document.place, [document.title], document.text))
    for section in document.sections:
        if CONTENTS not in section.marks:
            found.update(of_passage(section.location, section.headings, ""))
    return found
