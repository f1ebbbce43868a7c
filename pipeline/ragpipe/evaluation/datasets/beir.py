"""A BEIR folder: corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv."""

import re
from collections.abc import Iterator
from pathlib import Path

from ragpipe.errors import ReadError, UsageError
from ragpipe.evaluation.datasets.questions import Dataset, Question
from ragpipe.readers import Reader, ReadOptions
from ragpipe.readers.decoding import decode
from ragpipe.records import Document, Failure


def read_beir(folder: Path, split: str | None) -> Dataset:
    """The questions that the split judges. One whose judgements are all 0 is unanswerable."""
    for name in ("corpus.jsonl", "queries.jsonl", "qrels"):
        if not (folder / name).exists():
            raise ReadError(
                f"there is no {name}, so this is not a BEIR folder. To evaluate your own documents, ingest them, "
                "then give eval a sheet of questions."
            )
    splits = sorted(path.stem for path in (folder / "qrels").glob("*.tsv"))
    split = split or (splits[0] if len(splits) == 1 else "test")
    if split not in splits:
        raise UsageError(f"{folder} has no split {split!r}. Choose with --split from: {', '.join(splits) or 'none'}")
    judged = _judgements(folder / "qrels" / f"{split}.tsv")
    questions = {query.id: _question(query, judged[query.id]) for query in _queries(folder) if query.id in judged}
    if absent := [query_id for query_id in judged if query_id not in questions]:
        raise ReadError(f"qrels/{split}.tsv judges queries that queries.jsonl lacks: {', '.join(absent[:5])}")
    return Dataset(folder.resolve().name, list(questions.values()), folder / "corpus.jsonl", split, _credit(folder))


def _judgements(path: Path) -> dict[str, dict[str, int]]:
    judged: dict[str, dict[str, int]] = {}
    lines = [
        (number, line) for number, line in enumerate(decode(path.read_bytes(), None).split("\n"), 1) if line.strip()
    ]
    for number, line in lines:
        match [cell.strip() for cell in line.strip().split("\t" if "\t" in line else None)]:
            # The second form is TREC's, with its unused column.
            case [query_id, doc_id, grade] | [query_id, _, doc_id, grade] if re.fullmatch(r"-?\d+(\.0*)?", grade):
                judged.setdefault(query_id, {})[doc_id] = int(float(grade))
            case [_, _, _, *_] as cells if number == lines[0][0] and not re.search(r"\d", cells[-1]):
                continue
            case _:
                raise ReadError(
                    f"qrels/{path.name}, line {number}: expected a query id, a document id and a whole number"
                )
    return judged


def _queries(folder: Path) -> Iterator[Document]:
    with Reader() as reader:
        for query in reader.read(folder / "queries.jsonl", ReadOptions(text_field="text")):
            if isinstance(query, Failure):
                raise ReadError(f"queries.jsonl, {query.source}: {query.reason}")
            if isinstance(query, Document):
                yield query


def _question(query: Document, grades: dict[str, int]) -> Question:
    if not query.text.strip():
        raise ReadError(f"queries.jsonl, {query.place}: the query is empty")
    extra = query.metadata
    answers = extra.get("answers")
    return Question(
        query.id,
        query.text,
        relevant={doc_id: grade for doc_id, grade in grades.items() if grade > 0},
        answers=tuple(dict.fromkeys(map(str, answers))) if isinstance(answers, list) else (),
        type=str(extra.get("type") or ""),
        critical=extra.get("critical") is True,
    )


def _credit(folder: Path) -> str:
    """The "Credit" and "Licence" items of the folder's SOURCE.md, since a report quotes the questions."""
    path = folder / "SOURCE.md"
    text = decode(path.read_bytes(), None) if path.is_file() else ""
    items = re.findall(r"^- ((?:Credit|Licen[cs]e):.*(?:\n(?!- ).+)*)", text, re.MULTILINE)
    return " ".join(" ".join(items).split())
