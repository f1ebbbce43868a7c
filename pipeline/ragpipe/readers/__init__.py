"""Files in, documents out: one module a format, each loaded on first use."""

from ragpipe.readers.formats import supports
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.reader import Reader

VERSION = 2
"""Raised whenever a reader's output changes, so that an index reads its unchanged files again."""

__all__ = ["VERSION", "ReadOptions", "Reader", "supports"]
