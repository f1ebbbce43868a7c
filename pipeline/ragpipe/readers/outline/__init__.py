"""What a document's structure is: its title, headings, articles and table of contents, whatever its format."""

from ragpipe.readers.outline.builder import Outline
from ragpipe.readers.outline.titles import meaningful

__all__ = ["Outline", "meaningful"]
