"""The records that every kind of labelled data is read into."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from ragpipe.errors import RagpipeError
from ragpipe.readers import Reader, ReadOptions
from ragpipe.records import Document, Failure


@dataclass(frozen=True, slots=True)
class Question:
    """A query and what a right result holds. With neither documents nor phrases it is unanswerable."""

    id: str
    text: str
    relevant: Mapping[str, int] = field(default_factory=dict)
    """Labels as written, and their grades, each 1 or more: a document or a file, and perhaps a place in it."""
    phrases: Mapping[str, int] = field(default_factory=dict)
    """Words that the right passage contains, and the grade of a document that has them."""
    answers: tuple[str, ...] = ()
    type: str = ""
    critical: bool = False


@dataclass(frozen=True, slots=True)
class Dataset:
    """Questions, and the documents to search if they come with them."""

    name: str
    questions: Sequence[Question]
    corpus: Path | Sequence[Document] | None = None
    """A JSON Lines file, or documents in memory. A question sheet has none: it is about an existing index."""
    split: str = ""
    credit: str = ""
    unused_columns: Sequence[str] = ()

    def sample(self, size: int) -> Self:
        """The same random choice of questions every time, in their order, and any critical ones besides."""
        chosen = set(random.Random(0).sample(range(len(self.questions)), min(size, len(self.questions))))
        kept = [question for number, question in enumerate(self.questions) if number in chosen or question.critical]
        return replace(self, questions=kept)

    def documents(self) -> Iterator[Document]:
        if not isinstance(self.corpus, Path):
            yield from self.corpus or ()
            return
        with Reader() as reader:
            for item in reader.read(self.corpus, ReadOptions()):
                if isinstance(item, Failure):
                    raise RagpipeError(f"The corpus cannot be read whole. {item.source}: {item.reason}")
                if isinstance(item, Document):
                    yield item

    def corpus_file(self, scratch: Path) -> Path:
        """The documents as a file, for timing `ragpipe ingest`. Those in memory are written under `scratch`."""
        if isinstance(self.corpus, Path):
            return self.corpus
        path = scratch / "corpus.jsonl"
        records = ({"_id": item.id, "title": item.title, "text": item.text} for item in self.corpus or ())
        path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
        return path
