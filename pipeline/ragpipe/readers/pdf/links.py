"""The addresses behind a page's links, which are written after their words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ragpipe.readers.geometry import Box, around
from ragpipe.readers.office.notation import linked
from ragpipe.readers.pdf.drawing import Drawing

_MOST_LINKS = 500
_REST_OF_WORD = r"(?:[!-~]*[A-Za-z0-9/])?"
"""A link's box may end in the middle of a word or of a printed address."""


@dataclass(slots=True, eq=False)
class Link:
    box: Box
    words: str
    """Without spaces."""
    address: str


def links_in(drawing: Drawing) -> list[Link]:
    links: list[Link] = []
    for box, address in drawing.links[:_MOST_LINKS]:
        left, top, right, bottom = box
        level = (glyph for glyph in drawing.glyphs if top < glyph.box[3] and glyph.box[1] < bottom)
        words = "".join(glyph.text for glyph in level if box.holds(*glyph.box.middle))
        # A link that is wrapped has a box on each of its lines.
        if links and links[-1].address == address and top - links[-1].box.bottom < box.height:
            links[-1].box, links[-1].words = around([links[-1].box, box]), links[-1].words + words
        elif words and left < right:
            links.append(Link(box, words, address))
    return [link for link in links if linked(link.words, link.address) != link.words]


def with_addresses(text: str, box: Box, links: list[Link]) -> str:
    """The text of what stands in `box`. The links that it has are taken out of `links`."""
    start = 0
    for link in [link for link in links if link.box.overlaps(box)]:
        pattern = re.compile(r"\s*".join(map(re.escape, link.words)) + _REST_OF_WORD)
        if found := pattern.search(text, start) or pattern.search(text):
            links.remove(link)
            if linked(text, link.address) != text or start:
                written = linked(found[0], link.address)
                text, start = text[: found.start()] + written + text[found.end() :], found.start() + len(written)
    return text


def as_lines(links: Sequence[Link]) -> list[str]:
    return list(dict.fromkeys(linked(link.words, link.address) for link in links))
