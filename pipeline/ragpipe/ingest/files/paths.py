"""Paths as an index records them. While ragpipe works with one, it is absolute, and has forward slashes."""

import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path


def text_of(path: Path) -> str:
    """A name that is not UTF-8, as from a zip file made on Windows, stays distinct and can be stored."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def on_disk(text: str) -> Path:
    """The inverse of `text_of`."""
    return Path(re.sub(r"\\x([89a-f][0-9a-f])", lambda escape: chr(0xDC00 + int(escape[1], 16)), text))


def readable(name: str) -> str:
    """The name of a file or folder as its writer meant it. One that is not UTF-8 is nearly always CP932."""
    data = os.fsencode(name)
    for encoding in ("utf-8", "cp932"):
        with suppress(UnicodeDecodeError):
            return unicodedata.normalize("NFC", data.decode(encoding))
    return data.decode(errors="backslashreplace")


def real(path: Path) -> Path:
    """Without links, and spelled as on the disk: macOS and Windows also take another case, and macOS NFC for NFD."""
    anchor, *names = path.expanduser().resolve().parts
    spelled = Path(anchor)
    for name in names:
        with suppress(OSError):
            listed = os.listdir(spelled)  # noqa: PTH208 - only the names are needed.
            if name not in listed and (spelled / name).exists():
                name = next((other for other in listed if _folded(other) == _folded(name)), name)
        spelled /= name
    return spelled


def contains(folder: str, path: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def portable(path: str, home: Path | None) -> str:
    """A path in the folder that holds the index is stored relative to it, so that both can move together."""
    base = text_of(home).rstrip("/") if home else ""
    return "." + path[len(base) :] if base and contains(base, path) else path


def absolute(stored: str, home: Path | None) -> str:
    return text_of(home).rstrip("/") + stored[1:] if home and stored.startswith(".") else stored


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
