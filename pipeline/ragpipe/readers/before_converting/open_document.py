"""OpenDocument, whose text is XML in a zip."""

import zipfile
from bisect import bisect
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from lxml import etree

_NAMESPACES = {
    **{name: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0" for name in ("office", "style", "text")},
    "draw": "urn:oasis:names:tc:opendocument:xmlns:drawing:1.0",
    "xlink": "http://www.w3.org/1999/xlink",
}
_STYLE, _TEXT, _DRAW = (f"{{{_NAMESPACES[name]}}}" for name in ("style", "text", "draw"))
_PARSER = etree.XMLParser(resolve_entities=False)
_TEXT_PARTS = ("content.xml", "styles.xml")
_LINKED_PICTURES = """
    //*[local-name()="image"][@xlink:href[contains(., ":") or contains(., "..") or starts-with(., "/")]]
"""
_HIDDEN_PARTS = """
    //text:section[@text:display="none" or (@text:display="condition" and @text:is-hidden="true")]
    | //text:hidden-paragraph[@text:is-hidden="true"]/ancestor::*[self::text:p or self::text:h][1]
"""
_DELETED_PARTS = "//text:deletion/*[not(self::office:change-info)] | //text:a[text:change][not(string() or .//draw:*)]"


def remove_unseen(odt: Path, *, include_hidden: bool) -> int:
    """Deleted ruby, hidden sections and what is anchored in hidden or deleted text would come out as ordinary text.

    Returns how many hidden parts there were.
    """
    _change(odt, partial(_remove, _DELETED_PARTS))
    if include_hidden:
        return 0
    with zipfile.ZipFile(odt) as archive:
        named = archive.read("styles.xml") if "styles.xml" in archive.namelist() else b"<none/>"
    styles = etree.fromstring(named, _PARSER).findall(f"{{*}}styles/{_STYLE}style")
    return _change(odt, lambda root: _remove(_HIDDEN_PARTS, root) + _remove_hidden_drawings(root, styles))


def _remove_hidden_drawings(root: Any, named_styles: list[Any]) -> int:
    """An anchor has no formatting of its own, so a drawing is hidden if the text on either side of it is."""
    styles = {
        (style.get(f"{_STYLE}family"), style.get(f"{_STYLE}name")): style
        for style in (*named_styles, *root.iterfind(f"{{*}}automatic-styles/{_STYLE}style"))
    }

    def is_hidden(family: str, name: str | None, otherwise: bool) -> bool:
        if (style := styles.get((family, name))) is None:
            return otherwise
        display = style.xpath("string(style:text-properties/@text:display)", namespaces=_NAMESPACES)
        return display == "none" if display else is_hidden(family, style.get(f"{_STYLE}parent-style-name"), otherwise)

    def pieces(element: Any, outside: bool) -> Iterator[tuple[Any, bool]]:
        """Each drawing, or None for some text, and whether it is formatted as hidden."""
        family = "text" if element.tag == f"{_TEXT}span" else "paragraph"
        hidden = is_hidden(family, element.get(f"{_TEXT}style-name"), outside)
        yield from [(None, hidden)] * bool(element.text)
        for inner in element.iterchildren(f"{_DRAW}*", f"{_TEXT}*", f"{{{_NAMESPACES['office']}}}*"):
            if inner.tag.startswith(_DRAW):
                yield inner, hidden
            elif inner.tag.startswith(_TEXT) and inner.tag != f"{_TEXT}note":
                yield from pieces(inner, hidden)
            yield from [(None, hidden)] * bool(inner.tail)

    found = []
    for paragraph in root.xpath("(//text:p | //text:h)[.//draw:*]", namespaces=_NAMESPACES):
        line = list(pieces(paragraph, False))
        texts = [(place, hidden) for place, (drawing, hidden) in enumerate(line) if drawing is None]
        for place, (drawing, hidden) in enumerate(line):
            if drawing is None:
                continue
            after = bisect(texts, (place,))
            match drawing.get(f"{_TEXT}anchor-type"):
                case "char" if texts:
                    hidden = any(beside for _, beside in texts[max(0, after - 1) : after + 1])
                case "paragraph" if texts:
                    hidden = all(beside for _, beside in texts)
            found += [drawing] * hidden
    return _take_out(found)


def remove_linked_pictures(path: Path) -> None:
    """From OpenDocument slides or sheets, into which LibreOffice would copy them from anywhere on this machine."""
    _change(path, partial(_remove, _LINKED_PICTURES))


def _remove(xpath: str, root: Any) -> int:
    return _take_out(root.xpath(xpath, namespaces=_NAMESPACES))


def _take_out(parts: list[Any]) -> int:
    """The text that follows each stays."""
    for part in parts:
        part.tag = "removed"
    if parts:
        etree.strip_elements(parts[0].getroottree(), "removed", with_tail=False)
    return len(parts)


def _change(path: Path, change: Callable[[Any], int]) -> int:
    """Apply `change` to an OpenDocument file's body, and to its headers and masters. Returns its count of changes."""
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        roots = {name: etree.fromstring(archive.read(name), _PARSER) for name in names if name in _TEXT_PARTS}
        if not (count := sum(map(change, roots.values()))):
            return 0
        with zipfile.ZipFile(changed := path.with_name("changed"), "w") as out:
            for name in names:
                out.writestr(name, etree.tostring(roots[name]) if name in roots else archive.read(name))
    changed.replace(path)
    return count
