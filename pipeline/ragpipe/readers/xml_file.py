"""XML: its text, each value after the name of its element. An e-Gov statute is read as it is printed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from bs4.dammit import EncodingDetector
from lxml import etree

from ragpipe.errors import AccessError, ReadError
from ragpipe.readers import statute
from ragpipe.readers.access_fields import access_name, restricts
from ragpipe.readers.decoding import decode
from ragpipe.readers.metadata import gather
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.readers.record import require
from ragpipe.readers.wrapping import on_one_line
from ragpipe.records import Document

Element: TypeAlias = Any

_PROSE = {"p", "para", "paragraph", "text", "body", "content", "li", "title"}
_GROUPS = {"group", "item", "value", "string", "li", "role"}
# No entity or DTD is fetched from outside the file.
_PARSER = etree.XMLParser(
    encoding="utf-8", resolve_entities="internal", no_network=True, remove_comments=True, remove_pis=True
)


def read(path: Path, options: ReadOptions) -> Iterator[Document]:
    data = path.read_bytes()
    text = decode(data, options.encoding, EncodingDetector.find_declared_encoding(data)).strip()
    if not text:
        return
    try:
        root = etree.fromstring(text.encode(), _PARSER)
    except etree.XMLSyntaxError as error:
        if error.code == etree.ErrorTypes.ERR_NO_MEMORY:
            raise MemoryError from None
        raise ReadError(f"it is not valid XML ({error.msg})") from None
    for element in root.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2]
    metadata = gather(_take_access_fields(root, options.acl_field), options.acl_field)
    outline = Outline()
    if laws := root.xpath("descendant-or-self::Law[LawBody]"):
        for law in laws:
            statute.add(law, outline)
        yield from outline.finish(statute.title(laws[0]), metadata)
        return
    # It may be a list of records, which the option is meant for.
    require(metadata, acl_field=options.acl_field)
    for line, text in _lines(root):
        outline.add(text, line)
    yield from outline.finish(
        on_one_line(root.findtext("title") or root.findtext("*/title") or "") * _has_one_title(root), metadata
    )


def _has_one_title(root: Element) -> bool:
    return root.find("title") is not None or len(root.findall("*/title")) == 1


def _take_access_fields(root: Element, acl_field: str | None) -> list[tuple[str, Any]]:
    """Remove the file's own access fields from it. One that is meant for a part of the file refuses it."""
    found: list[tuple[str, Any]] = []
    for element in list(root.iter(etree.Element)):
        parent = element.getparent()
        is_own = parent is root or (parent is not None and parent.tag == "metadata" and parent.getparent() is root)
        value: Any = (
            [text.strip() for text in element.itertext() if text.strip()] if access_name(element.tag, acl_field) else []
        )
        name = next(
            (name for name in (element.get("name"), element.get("key")) if name and access_name(name, acl_field)), None
        )
        if name and (given := element.get("value") or element.get("content") or (element.text or "").strip()):
            _refuse_if(restricts(name, given, "", acl_field), name, element)
        elif restricts(element.tag, " ".join(value), "" if parent is None else parent.tag, acl_field):
            _refuse_if(
                not is_own or bool(element.attrib) or any(item.tag not in _GROUPS or item.attrib for item in element),
                element.tag,
                element,
            )
            found.append((element.tag, value if len(element) else "".join(value)))
            element.clear(keep_tail=True)
        for key, given in element.items():
            if restricts(key := key.rpartition("}")[2], given, element.tag, acl_field):
                _refuse_if(parent is not None, key, element)
                found.append((key, given))
    return found


def _refuse_if(misplaced: bool, name: str, element: Element) -> None:
    if misplaced:
        raise AccessError(
            f"{name} in line {element.sourceline} would have no effect, since an XML file is one document; "
            "make it a plain child of the root element, or save the records as JSON Lines"
        )


def _values(element: Element) -> list[str]:
    named = ((key, value) for key, value in element.items() if "}" not in key and not access_name(key))
    values = [f"{key}: {on_one_line(value)}" for key, value in named if value.strip()]
    if text := " ".join("".join(element.itertext()).split()) if _is_leaf(element) else "":
        values.insert(0, text if element.tag.lower() in _PROSE else f"{element.tag}: {text}")
    return values


def _is_leaf(element: Element) -> bool:
    """Whether it holds text, with at most some markup inside that."""
    return not len(element) or any((text or "").strip() for text in (element.text, *(item.tail for item in element)))


def _lines(element: Element) -> Iterator[tuple[int, str]]:
    """A record, which is an element of differently named values, is one line."""
    children = [] if _is_leaf(element) else list(element)
    names = {item.tag for item in children}
    is_record = len(names) == len(children) and not names & _PROSE - {"title"} and all(map(_is_leaf, children))
    values = _values(element) + [value for item in children if is_record for value in _values(item)]
    yield element.sourceline, " | ".join(values)
    for item in () if is_record else children:
        yield from _lines(item)
