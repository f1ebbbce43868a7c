"""RTF, which is text with control words and groups in braces."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

_TOKEN = re.compile(
    rb"(?P<text>(?:[^\\{}]++|\\'..|\\u-?\d++ ?|\\[\\{}~_-])++)|\\(?P<word>[a-z]++)(?P<number>-?\d++)? ?|\\?.", re.S
)
_HIDDEN_SHAPE = re.compile(rb"\{\\sn fHidden\}\s*\{\\sv 1\}")
_SHAPE_TYPE = re.compile(rb"(\{\\sn shapeType\}\s*\{\\sv )\d+")
_DRAWINGS = (b"shp", b"shpgrp", b"do", b"object", b"pict")
_FIELD = re.compile(
    rb"\\fldinst(?![a-zA-Z])-?\d*+ ?(?:(?P<formatting>(?:[{}\s]|\\(?!fldinst)[a-z]++-?\d*+)*+)"
    rb"(?P<name>(?i:EQ|HYPERLINK|SYMBOL|FORM(?:TEXT|CHECKBOX|DROPDOWN)|MACROBUTTON|PAGE|SHAPE))\b(?=(?P<ruby>\s+\\\\\*)?))?"
)


@dataclass(slots=True)
class _Group:
    """What holds between a pair of RTF's braces."""

    start: int = 0
    """How many pieces were kept before it."""
    unseen_by: frozenset[bytes] = frozenset()
    unformatted_from: int = 0
    """The start of the field's code or the shape's text that it is part of."""
    drawing: bytes = b""
    is_dropped: bool = False


def remove_unseen(rtf: Path, *, include_hidden: bool) -> int:
    """Drawings, the text of shapes and the code of fields would come out as ordinary text, whatever their formatting.

    The code is where Word keeps a circled choice and a word under ruby. Returns how many hidden ones there were.
    """
    data, switches = rtf.read_bytes(), {b"deleted", b"strike", b"striked", *[b"v"] * (not include_hidden)}
    kept: list[bytes] = []
    hidden: set[int] = set()
    groups, place = [_Group()], 0
    while token := _TOKEN.match(data, place):
        group, word, number = groups[-1], token["word"], int(token["number"] or 1)
        place = token.end() + (max(0, number) if word == b"bin" else 0)
        if token[0] == b"{":
            groups.append(replace(group, start=len(kept), drawing=b"", is_dropped=False))
        elif word in switches:
            group.unseen_by = group.unseen_by | {word} if number else group.unseen_by - {word}
        elif word == b"plain":
            group.unseen_by = frozenset()
        elif word in (b"fldinst", b"shptxt"):
            group.unformatted_from = group.start
        elif word in _DRAWINGS:
            group.drawing, group.is_dropped = word, bool(group.unseen_by & {b"v", b"deleted"})
        if not (token["text"] and group.unformatted_from and group.unseen_by):
            kept.append(data[token.start() : place])
        elif b"v" in group.unseen_by:
            hidden.add(group.unformatted_from)
        if token[0] == b"}" and len(groups) > 1 and groups.pop().drawing:
            drawing = b"".join(kept[group.start :])
            is_switched_off = group.drawing == b"shp" and not include_hidden and bool(_HIDDEN_SHAPE.search(drawing))
            if is_switched_off or (group.is_dropped and b"v" in group.unseen_by):
                hidden = {start for start in hidden if start < group.start} | {group.start}
            if group.drawing == b"shp" and rb"\shptxt" in drawing:
                # As a text box. In any other shape, LibreOffice turns the last character into an X.
                drawing = _SHAPE_TYPE.sub(rb"\g<1>202", drawing, count=1)
            kept[group.start :] = [] if group.is_dropped or is_switched_off else [drawing]
    rtf.write_bytes(b"".join(kept))
    return len(hidden)


def rename_fields(rtf: Path) -> None:
    """Leave LibreOffice only the harmless fields. Whatever its settings, INCLUDEPICTURE would copy in any local file.

    The others get an unknown name, and so give their stored result. For EQ a full-width space is enough for that.
    """

    def renamed(field: re.Match[bytes]) -> bytes:
        name = field["name"] or b"UNKNOWN"
        space = rb"{\uc1\u12288?}" if name.upper() == b"EQ" and not field["ruby"] else b" "
        # The name comes first, so that nothing in the formatting can take its place.
        return rb"\fldinst " + name + space + (field["formatting"] or b"")

    rtf.write_bytes(_FIELD.sub(renamed, rtf.read_bytes()))
