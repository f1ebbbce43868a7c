"""A question sheet: CSV, Excel, JSON Lines or JSON, with a question in each row."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ragpipe.errors import ReadError
from ragpipe.evaluation.datasets.columns import NAMES, columns_for
from ragpipe.evaluation.datasets.questions import Dataset, Question
from ragpipe.readers import Reader, ReadOptions
from ragpipe.readers.metadata import fold, shown
from ragpipe.records import Document, Failure

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".jsonl", ".ndjson", ".json")
_YES = {"1", "true", "yes", "y", "critical", "○", "〇", "◯", "◎", "●", "★", "✓", "✔", "はい", "重要", "必須"}
_NO = {"", "0", "false", "no", "n", "-", "×", "いいえ"}


def read_sheet(path: Path) -> Dataset:
    """Rows that repeat a question add labels to it."""
    if path.suffix.lower() not in _SUFFIXES:
        raise ReadError(f"this is not a question sheet. Save it as one of {' '.join(_SUFFIXES)}")
    rows = _rows(path)
    names = _names(rows)
    labelled = any(columns_for(role, names) for role in ("relevant", "phrase"))
    if not labelled and not columns_for("answer", names):
        raise _no_column("relevant (正解文書) or phrase (語句)", names)
    questions: dict[str, Question] = {}
    for row in rows:
        try:
            question = _question(row, "phrase" if labelled else "answer")
        except ReadError as error:
            raise ReadError(f"{row.place}: {error}") from None
        if question.text:
            questions[question.text] = _merged(questions.get(question.text, question), question)
    found = list(questions.values())
    if len({question.id for question in found} - {""}) < len(found):
        found = [replace(question, id=f"q{number}") for number, question in enumerate(found, 1)]
    used = {name for row in rows for role in NAMES for name in columns_for(role, row.metadata)}
    return Dataset(path.name, found, unused_columns=[name for name in names if name not in used])


def _rows(path: Path) -> list[Document]:
    """The rows, each with its question among its metadata."""
    rows = _read(path, ReadOptions())
    if not rows:
        raise ReadError("it has no questions")
    if columns_for("question", _names(rows)):
        return rows
    # The column is "text", which readers take out of the metadata, or else a wide title passed for the header.
    cells = [shown(cell) for row in rows[:10] for cell in row.metadata.values()]
    column = next(iter(columns_for("question", cells)), "text")
    try:
        again = _read(path, ReadOptions(text_field=column))
    except ReadError:
        raise _no_column("question (質問)", _names(rows)) from None
    return [replace(row, metadata={**row.metadata, "question": row.text}) for row in again]


def _read(path: Path, options: ReadOptions) -> list[Document]:
    with Reader() as reader:
        rows = list(reader.read(path, options))
    for row in rows:
        if isinstance(row, Failure):
            raise ReadError(f"{row.source}: {row.reason}")
    return [row for row in rows if isinstance(row, Document)]


def _names(rows: Sequence[Document]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.metadata))


def _no_column(wanted: str, names: Sequence[str]) -> ReadError:
    return ReadError(f"no column is named {wanted}. Rename one in the header; found: {', '.join(names[:12]) or 'none'}")


def _question(row: Document, phrase_role: str) -> Question:
    def cells(role: str) -> list[Any]:
        return [row.metadata[name] for name in columns_for(role, row.metadata)]

    def first(role: str) -> str:
        return next(iter(_texts(cells(role))), "")

    grade = _grade(first("grade") or 1)
    relevant: dict[str, int] = {}
    for cell in cells("relevant"):
        if isinstance(cell, dict):
            relevant |= {doc_id: _grade(value) for doc_id, value in cell.items()}
        else:
            relevant |= dict.fromkeys(_texts([cell]), grade)
    if named := _places(_texts(cells("page")), _texts(cells("article"))):
        files = ((file.strip(), value) for cell, value in relevant.items() for file in re.split("[;\n；]", cell))
        relevant = {f"{file}#{place}": value for file, value in files if file for place in named}
    phrases = dict.fromkeys(_texts(cells(phrase_role)), grade)
    if not first("question") and (relevant or phrases):
        raise ReadError("it has a label and no question. Repeat the question in each of its rows.")
    if fold(first("critical")) not in _YES | _NO:
        raise ReadError(f"critical is {first('critical')!r}. Write yes or no, or leave it empty.")
    return Question(
        id=row.id,
        text=first("question"),
        relevant={doc_id: value for doc_id, value in relevant.items() if value > 0},
        phrases=phrases if grade > 0 else {},
        answers=tuple(_texts(cells("answer"))),
        type=first("type"),
        critical=fold(first("critical")) in _YES,
    )


def _places(pages: list[str], articles: list[str]) -> list[str]:
    """The places that the cells of these two columns name, in every file of their row."""
    places = []
    for part in _parts(pages):
        span = re.fullmatch(r"(?:p\.?|page)?(\d{1,5})(?:[-~〜](\d{1,5}))?(?:ページ|頁)?", part)
        if not span:
            raise ReadError(f"the page is {part!r}. Write it like 3, 3-5 or 3, 7.")
        places += [f"page {page}" for page in range(int(span[1]), max(int(span[1]), int(span[2] or 0)) + 1)]
    return places + [part if "条" in part else re.sub("$|(?=の)", "条", part, count=1) for part in _parts(articles)]


def _parts(cells: list[str]) -> list[str]:
    plain = (unicodedata.normalize("NFKC", cell).lower().replace(" ", "") for cell in cells)
    return [part for cell in plain for part in re.split("[;,、\n]", cell) if part]


def _texts(cells: Sequence[Any]) -> list[str]:
    values = (value for cell in cells for value in (cell if isinstance(cell, list) else [cell]))
    return [text for value in values if (text := shown(value).strip())]


def _grade(value: Any) -> int:
    with suppress(ValueError):
        if (grade := float(shown(value))).is_integer():
            return int(grade)
    raise ReadError(f"the grade is {shown(value)!r}. Write a whole number: 0 is not relevant, and higher is better.")


def _merged(first: Question, again: Question) -> Question:
    return replace(
        first,
        relevant={**first.relevant, **again.relevant},
        phrases={**first.phrases, **again.phrases},
        answers=tuple(dict.fromkeys(first.answers + again.answers)),
        type=first.type or again.type,
        critical=first.critical or again.critical,
    )
