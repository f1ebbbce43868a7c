"""A web page that was saved as one file, which is a mail with the page and its frames as parts."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bs4.dammit import EncodingDetector

from ragpipe.readers import html, mail
from ragpipe.readers.formats import Item, damaged
from ragpipe.readers.options import ReadOptions
from ragpipe.records import Unread


def read(path: Path, options: ReadOptions) -> Iterator[Item]:
    parts = list((archive := mail.load(path)).walk())
    pages = []
    for part in parts:
        if part.get_content_type() == "text/html" and isinstance(data := part.get_payload(decode=True), bytes):
            declared = EncodingDetector.find_declared_encoding(data, True)
            pages.append(mail.text_of(data, declared or part.get_content_charset() or options.encoding))
    if not pages:
        raise damaged(path, "it holds no page")
    for document in html.document("\n".join(pages), options, path.stem):
        # The page's lines are not those of the file.
        yield replace(document, sections=tuple(replace(section, line=0) for section in document.sections))
    yield from mail.missing_end(archive)
    if pictures := sum(part.get_content_maintype() == "image" for part in parts):
        yield Unread("pictures", pictures)
