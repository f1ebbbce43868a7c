"""Which module reads which file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any

from ragpipe.errors import ReadError
from ragpipe.readers import limits, session
from ragpipe.readers.options import ReadOptions
from ragpipe.records import UNREAD, Document, Failure, Hidden, Section, Unread

Item = Document | Failure | Hidden | Unread


class Encrypted(ReadError):
    """The file needs a password or a key."""

    def __init__(self, reason: str = "it is encrypted and needs a password; save a copy without one") -> None:
        super().__init__(reason)


@dataclass(frozen=True, slots=True)
class Format:
    """A file type. Its module has `read(path, options)`."""

    module: str
    name: str
    suffixes: tuple[str, ...]
    max_bytes: int = limits.TEXT_BYTES
    streams: bool = False
    """Holds one bounded record at a time, so it needs neither a size limit nor the worker process."""

    @property
    def is_text(self) -> bool:
        return not self.module.startswith(("office", "converted", "pdf", "scans", "archive", "outlook"))

    def check_size(self, size: int) -> None:
        if size > self.max_bytes and not self.streams:
            raise ReadError(f"it is over the limit of {self.max_bytes // limits.MB} MB for {self.name} files; split it")


_BINARY = limits.BINARY_BYTES
FORMATS = (
    Format("json_lines", "JSON Lines", (".jsonl", ".ndjson"), streams=True),
    Format("json_file", "JSON", (".json",)),
    Format("text", "text", (".txt", ".text")),
    Format("markdown", "Markdown", (".md", ".markdown")),
    Format("rst", "reStructuredText", (".rst",), 10 * limits.MB),
    Format("html", "HTML", (".html", ".htm", ".xhtml")),
    Format("web_archive", "web archive", (".mht", ".mhtml")),
    Format("xml_file", "XML", (".xml",)),
    Format("mail", "e-mail", (".eml",)),
    Format("outlook", "Outlook", (".msg",)),
    Format("delimited", "CSV", (".csv", ".tsv")),
    Format("office.spreadsheet", "Excel", (".xlsx", ".xlsm", ".xltx", ".xls"), _BINARY),
    Format("office.word", "Word", (".docx", ".docm", ".dotx"), _BINARY),
    Format("office.slides", "PowerPoint", (".pptx", ".pptm", ".ppsx", ".potx"), _BINARY),
    Format("converted", "Word 97-2003", (".doc", ".dot")),
    Format("converted", "PowerPoint 97-2003", (".ppt", ".pps")),
    Format("converted", "binary Excel", (".xlsb",)),
    Format("converted", "RTF", (".rtf",)),
    Format("converted", "OpenDocument", (".odt", ".ods", ".odp")),
    Format("pdf", "PDF", (".pdf",), _BINARY),
    Format("scans", "TIFF", (".tif", ".tiff"), _BINARY),
    Format("scans", "picture", (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".webp")),
    Format("archive", "zip", (".zip",), _BINARY),
)
BY_SUFFIX = {suffix: kind for kind in FORMATS for suffix in kind.suffixes}
# These have no suffix of their own, so a name stands for one.
WORD_95, WORD_XML, EXCEL_XML = "Word 95", "Word 2003 XML", "Excel 2003 XML"
DRAWN_XLS, PROTECTED_XLS = "Excel 97-2003 with drawings", "protected .xls"
BY_SUFFIX |= {name: Format("converted", name, ()) for name in (WORD_95, WORD_XML, EXCEL_XML, PROTECTED_XLS)}
BY_SUFFIX[DRAWN_XLS] = Format("converted", "Excel", (), _BINARY)


def supports(path: Path) -> bool:
    """Whether a reader exists for the file's suffix. A file with another suffix may still turn out to be readable."""
    return path.suffix.lower() in BY_SUFFIX


def format_of(path: Path) -> Format | None:
    """By its suffix alone."""
    return BY_SUFFIX.get(path.suffix.lower())


def name_only(source: str) -> Document:
    """The entry of a file whose content was not read."""
    return Document(source, PurePosixPath(source).name, sections=(Section(0, marks=(UNREAD,)),))


@dataclass(frozen=True, slots=True)
class Split:
    """What a reader yields, last, to have parts of one file read side by side."""

    parts: Sequence[Callable[[], Iterable[Any]]]
    then: Callable[[list[Any]], Iterable["Item | Split"]]
    """Is given all that the parts yielded, in their order, and yields the file's items."""
    stage: str = ""
    """Set if the work is slow enough to show its progress."""


def start(path: Path, options: ReadOptions) -> Iterator[Item | Split]:
    """Read the file as what its content says that it is."""
    from ragpipe.readers.decoding import readable_name
    from ragpipe.readers.signatures import true_suffix

    kind = BY_SUFFIX.get(true_suffix(path))
    if not kind:
        yield Unread(f"{readable_name(path.suffix.lower())} files" if path.suffix else "files with no suffix", 1)
        return
    kind.check_size(path.stat().st_size)
    yield from import_module(f"ragpipe.readers.{kind.module}").read(path, options)


def parse(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Read a whole file in this process."""
    with failures_named(path):
        yield from _in_turn(start(path, options))


def _in_turn(items: Iterable[Item | Split]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Split):
            results: list[Any] = []
            for part in item.parts:
                session.restart_clock()
                results += part()
            yield from _in_turn(item.then(results))
        else:
            yield item


def damaged(path: Path, detail: str) -> ReadError:
    kind = format_of(path)
    return ReadError(f"it is damaged, or is not in {kind.name if kind else 'a known'} format ({detail})")


@contextmanager
def failures_named(path: Path) -> Iterator[None]:
    """Whatever a parser raises becomes a `ReadError`."""
    try:
        yield
    except ReadError:
        raise
    except MemoryError:
        raise ReadError(f"it needs more than {limits.MEMORY_BYTES // limits.MB} MB of memory; split it") from None
    except RecursionError:
        raise ReadError("it is nested too deeply to read") from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise ReadError(f"it cannot be read: {error.strerror}") from error
        detail = " ".join(str(error).split())[:200].encode(errors="replace").decode() or type(error).__name__
        raise damaged(path, detail) from error
