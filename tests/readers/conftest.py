from collections.abc import Iterator
from pathlib import Path

import openpyxl
import pytest

from ragpipe.errors import ReadError
from ragpipe.readers import Reader, ReadOptions
from ragpipe.records import Document, Failure, Hidden


class Files:
    """Writes a file and reads it back through the public interface."""

    def __init__(self, reader: Reader, folder: Path) -> None:
        self.reader, self.folder = reader, folder

    def write(self, name: str, content) -> Path:
        """`content` is text, bytes, something with a `save` method, or None for a file that exists."""
        path = self.folder / name
        if hasattr(content, "save"):
            content.save(str(path))
        elif content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name, content=None, **options) -> list[Document | Failure | Hidden]:
        items = list(self.reader.read(self.write(name, content), ReadOptions(**options)))
        for item in items:
            if isinstance(item, Document) and item.sections:
                starts = [section.start for section in item.sections]
                assert starts == sorted(set(starts)) and starts[0] == 0 and starts[-1] <= len(item.text)
        return items

    def one(self, name, content=None, **options) -> Document:
        (document,) = self.read(name, content, **options)
        assert isinstance(document, Document), document
        return document

    def text(self, name, content=None, **options) -> str:
        return "\n".join(item.text for item in self.read(name, content, **options) if isinstance(item, Document))

    def refusal(self, name, content=None, **options) -> str:
        with pytest.raises(ReadError) as caught:
            self.read(name, content, **options)
        return str(caught.value)

    @staticmethod
    def workbook(*sheets):
        """Each sheet is a list of rows."""
        book = openpyxl.Workbook()
        for number, rows in enumerate(sheets):
            sheet = book.create_sheet() if number else book.active
            for row in rows:
                sheet.append(row)
        return book

    @staticmethod
    def locate(document: Document, phrase: str) -> tuple[tuple[str, ...], str | int]:
        """The headings over `phrase`, and its location or line."""
        offset = document.text.index(phrase)
        section = [section for section in document.sections if section.start <= offset][-1]
        line = section.line and section.line + document.text.count("\n", section.start, offset)
        return section.headings, section.location or line


@pytest.fixture(scope="session")
def shared_reader() -> Iterator[Reader]:
    with Reader() as reader:
        yield reader


@pytest.fixture
def files(shared_reader: Reader, tmp_path: Path) -> Files:
    return Files(shared_reader, tmp_path)
