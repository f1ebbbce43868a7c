"""Word 97-2003. Only its fields are changed, in place.

LibreOffice's one setting for them (FilterFlags/WinWord) gives a field's raw text, with its hidden and deleted words.
"""

import re
import struct
from pathlib import Path

import olefile

from ragpipe.readers.office.equations import eq_field

# Where a .doc's header points to the lists of fields: of the body, headers, footnotes, endnotes and text boxes.
_FIELD_LISTS = (0x11A, 0x122, 0x12A, 0x21A, 0x262)
_FIELD_START, _FIELD_END, _EQ, _ADDIN = 0x13, 0x15, 49, 81
# Cross-references, the file's properties and name, dates, prompts and merged values.
_RECOMPUTED = {3, *range(14, 24), 29, 31, 32, 39, 59, 85}
_DOC_EQ = re.compile(rb"\x13\0(?: \0)*[Ee]\0[Qq]\0 \0((?:(?![\x13-\x15]\0)..){1,2000}+)\x15\0", re.S)
_OPTIONAL_HYPHEN = "\x1f".encode("utf-16-le")


def freeze_fields(doc: Path) -> None:
    """Have each field read as Word showed it.

    LibreOffice computes some anew, such as the date and the file's name, but leaves alone a kind that it does not
    know. It drops the EQ field that circles a choice, and shows the word under ruby even if that is hidden or deleted.
    So an EQ field is emptied, and its text takes the room of its code, whose formatting then applies to it.
    """
    emptied = set()

    def as_text(field: re.Match[bytes]) -> bytes:
        text = eq_field(field[1].decode("utf-16-le", "replace")).encode("utf-16-le")
        padding = (len(field[0]) - len(text)) // 2 - 3
        if padding < 1:
            return field[0]
        emptied.add(len(field[0]) // 2 - 1)
        # The word under ruby stands last in the code, before a bracket and the field's end.
        return b"\x13\0" + _OPTIONAL_HYPHEN * padding + text + _OPTIONAL_HYPHEN * 2

    with olefile.OleFileIO(str(doc), write_mode=True) as streams:
        main = _DOC_EQ.sub(as_text, streams.openstream("WordDocument").read())
        name = "1Table" if main[11] & 2 else "0Table"
        stored = streams.openstream(name).read()
        table = bytearray(stored)
        for pointer in _FIELD_LISTS:
            start, length = struct.unpack_from("<II", main, pointer)
            count = max(0, length - 4) // 6 if start + length <= len(table) else 0
            # The marks' positions come first. Then each mark has two bytes: which mark it is, and the field's kind.
            for number in range(count - 1):
                position, mark = start + 4 * number, start + 4 * (count + 1) + 2 * number
                if table[mark] & 0x1F == _FIELD_START and table[mark + 1] in (_EQ, *_RECOMPUTED):
                    here, following = struct.unpack_from("<II", table, position)
                    if table[mark + 1] == _EQ and table[mark + 2] & 0x1F == _FIELD_END and following - here in emptied:
                        struct.pack_into("<I", table, position + 4, here + 1)
                    table[mark + 1] = _ADDIN
        if table != stored:
            streams.write_stream(name, bytes(table))
            streams.write_stream("WordDocument", main)
