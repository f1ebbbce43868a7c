"""The usual way to index a folder, to compare ragpipe with: markitdown or pypdf, LangChain's splitter, and bm25s.

pip install "markitdown[docx,xlsx,pptx]" "pypdf[crypto]" langchain-text-splitters bm25s
python benchmarks/usual_script.py FOLDER INDEX_FOLDER
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import bm25s
import fugashi
from langchain_text_splitters import RecursiveCharacterTextSplitter
from pypdf import PdfReader


@cache
def converter() -> Any:
    from markitdown import MarkItDown

    return MarkItDown()


def texts(path: Path) -> Iterator[str]:
    if path.suffix == ".pdf":
        yield from (page.extract_text() for page in PdfReader(path).pages)
    elif path.suffix in (".txt", ".md"):
        yield path.read_text(encoding="utf-8")
    else:
        yield converter().convert(str(path)).text_content


def main(folder: str, index: str) -> None:
    splitter = RecursiveCharacterTextSplitter(chunk_size=800, chunk_overlap=0)
    chunks = [
        f"{path.name}\n{chunk}"
        for path in sorted(Path(folder).rglob("*.*"))
        if path.is_file()
        for text in texts(path)
        for chunk in splitter.split_text(text)
    ]
    tagger = fugashi.Tagger()
    retriever = bm25s.BM25()
    retriever.index([[word.surface for word in tagger(chunk)] for chunk in chunks], show_progress=False)
    retriever.save(index, corpus=chunks)
    print(f"{len(chunks)} chunks")


if __name__ == "__main__":
    main(*sys.argv[1:])
