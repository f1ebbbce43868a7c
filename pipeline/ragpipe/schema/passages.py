"""What of a chunk is searched: the text that is embedded, the terms of BM25, and the keywords for exact matches."""

import functools
import hashlib
import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

import msgspec

from ragpipe import chunking
from ragpipe.lexical import articles, bm25, editions, identifiers
from ragpipe.lexical.analyzers import Analyzer
from ragpipe.lexical.folding import fold, mended
from ragpipe.records import CONTENTS, Chunk
from ragpipe.schema.points import shown_title

# What one text loses or gains when it is saved in another format: white space, bullets, emphasis and table rules.
_LAYOUT = re.compile(r"[\s*_#|`・•●\\]+|-(?![0-9])")
_FIRST_ROWS = re.compile(r"(?:^| )[0-9]$")

OPENING = 300
"""A document's first characters, which say what it is and when it was written."""


def embedded_text(title: str, chunk: Chunk) -> str:
    """Without the file's name, so that a renamed file is not embedded again."""
    return mended(chunking.passage(title, chunk.headings, chunk.text))


class Passage(msgspec.Struct, array_like=True):
    """As much of a chunk and its document as decides its terms."""

    title: str
    shown_title: str
    source: str
    headings: tuple[str, ...]
    text: str
    is_contents: bool
    opening: int
    """How many characters of `text` lie in the document's opening."""
    is_file: bool
    """The document is a file, and not one of a file's records."""
    is_first_row: bool


def of(doc_id: str, title: str, source: str, chunk: Chunk, *, only: bool = True) -> Passage:
    """`only`: the document has no other chunk. If it is a record, its opening then has nothing to introduce."""
    shown, is_file = shown_title(title, doc_id, source), doc_id == source
    opening = max(0, OPENING - chunk.start) if is_file or not only else 0
    roles = CONTENTS in chunk.marks, opening, is_file, not chunk.start and bool(_FIRST_ROWS.search(chunk.location))
    return Passage(title, shown, source, chunk.headings, chunk.text, *roles)


def analyse(analyzer: Analyzer, passage: Passage) -> tuple[bm25.Counts, list[str]]:
    """The chunk's terms, and the keywords by which it is looked up."""
    title, shown, source, headings, own_text, is_contents, in_opening, *_ = msgspec.structs.astuple(passage)
    text = chunking.passage(shown, headings, own_text)
    opening = chunking.passage(shown, headings, own_text[:in_opening]) if in_opening else ""
    terms = analyzer.document(text, chunking.heading_line(shown, headings), path_words(source), opening)
    held = [] if is_contents else articles.articles_of((title, *headings), own_text)
    keywords = [
        *identifiers.codes(fold(text)),
        *_codes_in_name(source),
        *map(article_keyword, held),
        *_file_keywords(passage),
        copy_keyword(wording(title, headings, own_text)),
    ]
    return bm25.count(analyzer, terms), list(dict.fromkeys(keywords))


@functools.lru_cache(maxsize=64)
def path_words(source: str) -> str:
    """The names of a file and its folders, without the suffix."""
    return " ".join(source.removesuffix(PurePosixPath(source).suffix).split("/"))


@functools.lru_cache(maxsize=64)
def _codes_in_name(source: str) -> list[str]:
    return identifiers.codes(fold(PurePosixPath(source).stem.replace("_", " ")))


def _file_keywords(passage: Passage) -> list[str]:
    source = passage.source
    if not passage.is_file:
        starts_the_file = source and passage.is_first_row
        return [edition_keyword("first rows", source), *_name_keywords(source)] if starts_the_file else []
    keywords = [*opening_keywords(source, passage.title), *_name_keywords(source)] if passage.opening else []
    return keywords + [edition_keyword("in effect", source)] * bool(editions.TAKES_EFFECT.search(passage.text))


def _name_keywords(source: str) -> list[str]:
    return [name_keyword(source), name_keyword(PurePosixPath(source).stem)]


def name_keyword(path: str) -> str:
    """Marks the start of each file that has this name, with or without its suffix."""
    name = fold(path).replace("\\", "/").rpartition("/")[2].strip()
    return "/" + hashlib.blake2b(name.encode(errors="replace"), digest_size=6).hexdigest()


def opening_keywords(source: str, title: str) -> tuple[str, ...]:
    """What a file's opening shares with those of its other editions: its name, or else its title."""
    return edition_keyword("opening", source), *([edition_keyword("title", source, title)] if title else [])


@functools.lru_cache(maxsize=4096)
def edition_keyword(kind: Literal["opening", "title", "first rows", "in effect"], source: str, title: str = "") -> str:
    """Marks chunks of one kind in all files that may be editions of this one."""
    name, title = editions.name_of(source), editions.thread_of(title)
    shared = f"{kind}\n{name.folder}\n{editions.without_numbers(title) if title else name.stem}"
    return "^" + hashlib.blake2b(shared.encode(errors="replace"), digest_size=6).hexdigest()


def article_keyword(article: str) -> str:
    """Marks the chunks that are this article. The article's number alone marks those that mention it."""
    return f"={article}"


def body(title: str, headings: Sequence[str], text: str) -> str:
    """The text without any opening lines that only repeat the title or a heading."""
    while True:
        line, newline, rest = text.partition("\n")
        if not newline or line.strip() not in ("", title, *headings):
            return text
        text = rest


def wording(title: str, headings: Sequence[str], text: str) -> tuple[str, str]:
    """A passage's own heading and its text, without their layout. Copies of a passage have the same wording."""
    return without_layout((title, *headings)[-1]), without_layout(body(title, headings, text))


def without_layout(text: str) -> str:
    return _LAYOUT.sub("", unicodedata.normalize("NFKC", text))


def copy_keyword(worded: tuple[str, str]) -> str:
    return "#" + hashlib.blake2b("\n".join(worded).encode(errors="replace"), digest_size=8).hexdigest()


def stored_copy_keyword(keywords: Sequence[str]) -> str:
    """Among those that `analyse` gave, or else ""."""
    return keywords[-1] if keywords and keywords[-1].startswith("#") else ""
