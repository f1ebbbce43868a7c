"""A SQuAD-format file: articles, their paragraphs, and the questions written from each."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ragpipe.errors import ReadError
from ragpipe.evaluation.datasets.questions import Dataset, Question
from ragpipe.readers.decoding import decode
from ragpipe.records import Document


def read_squad(path: Path, credit: str = "") -> Dataset | None:
    """The paragraphs as documents, numbered in file order. None if the file is in another format."""
    if path.suffix.lower() != ".json":
        return None
    try:
        content = json.loads(decode(path.read_bytes(), None))
    except ValueError:
        return None
    match content:
        case {"data": [{"paragraphs": _}, *_] as articles}:
            try:
                documents, questions = _contents(articles)
            except (KeyError, TypeError, AttributeError) as error:
                detail = f"an entry has no {error}" if isinstance(error, KeyError) else str(error)
                raise ReadError(f"it is not valid SQuAD format ({detail})") from error
            return Dataset(path.stem, questions, documents, credit=credit)
    return None


def _contents(articles: Iterable[Any]) -> tuple[list[Document], list[Question]]:
    ids: dict[tuple[str, str], str] = {}
    questions: dict[str, Question] = {}
    for article in articles:
        for paragraph in article["paragraphs"]:
            # JSQuAD repeats the title in front of each paragraph.
            title, separator, text = paragraph["context"].partition(" [SEP] ")
            key = (title, text) if separator else (article.get("title") or "", paragraph["context"])
            doc_id = ids.setdefault(key, f"p{len(ids):04}")
            for entry in paragraph["qas"]:
                question = _question(entry, doc_id, f"q{len(questions) + 1}")
                if questions.setdefault(question.id, question) is not question:
                    raise ReadError(f"two questions have the id {question.id}")
    return [Document(text, title, doc_id) for (title, text), doc_id in ids.items()], list(questions.values())


def _question(entry: Any, doc_id: str, default_id: str) -> Question:
    question_id = str(entry.get("id", default_id))
    if not entry["question"].strip():
        raise ReadError(f"the question {question_id} is empty")
    if entry.get("is_impossible"):
        return Question(question_id, entry["question"])
    answers = tuple(dict.fromkeys(answer["text"] for answer in entry.get("answers", ())))
    return Question(question_id, entry["question"], {doc_id: 1}, answers=answers)
