"""Files in, documents out: one module a format, each loaded on first use."""

from ragpipe.readers import libreoffice
from ragpipe.readers.formats import Encrypted, name_only, supports
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.pool import Pool
from ragpipe.readers.reader import Reader

VERSION = 4
"""Raised whenever a reader's output changes, so that an index reads its unchanged files again."""


def abilities() -> tuple[int, bool]:
    """What decides a file's documents, apart from its bytes and the options."""
    return VERSION, libreoffice.program() is not None


__all__ = ["VERSION", "Encrypted", "Pool", "ReadOptions", "Reader", "abilities", "name_only", "supports"]
