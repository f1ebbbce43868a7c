"""What of a chunk is searched: the text that is embedded, the terms of BM25, and the keywords for exact matches."""

from ragpipe import chunking
from ragpipe.lexical import bm25, identifiers
from ragpipe.lexical.analyzers import Analyzer
from ragpipe.lexical.folding import fold
from ragpipe.records import Chunk
from ragpipe.stored.points import shown_title


def embedded_text(title: str, chunk: Chunk) -> str:
    """Without the file's name, so that a renamed file is not embedded again."""
    return chunking.passage(title, chunk.headings, chunk.text)


def analyse(analyzer: Analyzer, doc_id: str, title: str, source: str, chunk: Chunk) -> tuple[bm25.Counts, list[str]]:
    """The chunk's terms, and the keywords that are stored in its field `codes`."""
    title = shown_title(title, doc_id, source)
    text = chunking.passage(title, chunk.headings, chunk.text)
    terms = analyzer.document(text, chunking.heading_line(title, chunk.headings))
    return bm25.count(analyzer, terms), identifiers.codes(fold(text))
