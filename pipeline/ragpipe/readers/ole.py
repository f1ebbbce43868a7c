"""The compound file, in which Office 97-2003, Outlook and embedded objects keep their streams."""

import io
from pathlib import Path, PureWindowsPath

import olefile

from ragpipe.readers.decoding import decode
from ragpipe.readers.signatures import OLE

PAINTING = "Paint.bmp"
"""The name that is given to a picture which was pasted from Paint, and so became an object."""


def unwrapped(name: str, data: bytes) -> tuple[str, bytes]:
    """The name and content of the file that an embedded object wraps. Anything else is returned as it is."""
    if not data.startswith(OLE):
        return name, data
    try:
        with olefile.OleFileIO(io.BytesIO(data)) as streams:
            if streams.exists("\x01Ole10Native"):
                native = streams.openstream("\x01Ole10Native").read()
                return (PAINTING, native[4:]) if native[4:6] == b"BM" else _dropped_file(native)
            # Office keeps a newer document in the first, and Acrobat its PDF in the second.
            for stream in ("Package", "CONTENTS"):
                if streams.exists(stream) and streams.get_size(stream):
                    return name, streams.openstream(stream).read()
    except Exception:  # Whoever reads it next finds the same damage, and reports it.
        pass
    return name, data


def objects_of_xls(path: Path) -> int:
    """How many files are embedded in a workbook. Each has a storage of its own."""
    with olefile.OleFileIO(str(path)) as streams:
        return len({names[0] for names in streams.listdir() if names[0].startswith("MBD")})


def _dropped_file(stream: bytes) -> tuple[str, bytes]:
    """A file that was dragged into the document: its label, two paths, its length and its bytes."""
    label, _, rest = stream[6:].split(b"\0", 2)
    rest = rest[8:].partition(b"\0")[2]
    return PureWindowsPath(decode(label, None)).name, rest[4 : 4 + int.from_bytes(rest[:4], "little")]
