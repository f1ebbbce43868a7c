"""Find what a question's labels stand for: documents, whole workbooks, pages or articles."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ragpipe.evaluation import places
from ragpipe.evaluation.datasets import Question
from ragpipe.evaluation.results import MissingLabel
from ragpipe.lexical.phrases import comparable, holds
from ragpipe.records import Document
from ragpipe.search.hits import Hit

_SEPARATOR = re.compile(r"[;,|\n、；，]")
_GRADED = re.compile(r"(.+?) ?[:=] ?([0-9])")
# Some four passages of the default size. Any one of them counts as finding the file.
_LONG_FILE = 3_000


@dataclass(frozen=True, slots=True)
class Judgement:
    """What is right for one question."""

    relevant: dict[str, int]
    """Grades by name: a document's id, a workbook's source, or either with a place, as in "rules.pdf#page 3"."""
    kinds: frozenset[str] = frozenset()
    """The kinds of place that the labels name. With any, passages are ranked in place of documents."""
    whole_files: bool = False
    """A label names a file of many records."""
    flattering: bool = False
    """The labels name only long files, so a wrong passage of the right file counts as right."""

    def names_of(self, hit: Hit) -> list[str]:
        """What a hit stands for in a ranking: all that it answers, in its own file or a copy, or else itself."""
        held = places.of_passage(hit.location, (hit.title, *hit.headings), hit.text) if self.kinds else []
        owners = dict.fromkeys((hit.doc_id, hit.source, *hit.copies))
        names = (name for owner in owners for name in (owner, *(f"{owner}#{place}" for place in held)))
        if right := [name for name in names if name in self.relevant]:
            return right
        if not self.kinds:
            return [hit.doc_id]
        place = next((place for place in held if places.kind_of(place) in self.kinds), f"passage {hit.chunk + 1}")
        return [f"{hit.doc_id}#{place}"]


@dataclass(frozen=True, slots=True)
class Judgements:
    questions: Sequence[Judgement]
    missing: Sequence[MissingLabel]
    """The labels that found nothing."""
    found_any: bool

    @property
    def relevant(self) -> list[dict[str, int]]:
        return [judgement.relevant for judgement in self.questions]


def resolve(questions: Sequence[Question], documents: Iterable[Document]) -> Judgements:
    """A label that finds nothing stays in as a document that no system can return, so that a loss shows as one."""
    phrases = {phrase: comparable(phrase) for question in questions for phrase in question.phrases}
    holders: defaultdict[str, list[str]] = defaultdict(list)
    names = _Names(with_places=any(places.may_be_in(cell) for question in questions for cell in question.relevant))
    for document in documents:
        names.add(document)
        text = comparable(f"{document.title}\n{document.text}" if phrases else "")
        for phrase, wanted in phrases.items():
            if holds(text, wanted):
                holders[phrase].append(document.id)

    judgements, missing, found_any = [], [], False
    for question in questions:
        labels = [found for cell, grade in question.relevant.items() for found in names.look_up(cell, grade)]
        labels += [
            _Label(phrase, grade, holders[phrase], "is in no document that the caller may see")
            for phrase, grade in question.phrases.items()
        ]
        grades: dict[str, int] = {}
        for label in labels:
            for name in label.found or [label.text]:
                grades[name] = max(label.grade, grades.get(name, 0))
            found_any |= bool(label.found)
            if not label.found:
                missing.append(MissingLabel(question.id, label.text, label.problem))
        relevant = {name: grade for name, grade in grades.items() if grade}
        judgements.append(
            Judgement(
                relevant,
                frozenset(places.kind_of(label.place) for label in labels if label.place),
                whole_files=not names.workbooks.isdisjoint(relevant),
                flattering=not question.phrases
                and min(map(names.lengths.__getitem__, relevant), default=0) > _LONG_FILE,
            )
        )
    return Judgements(judgements, missing, found_any)


@dataclass(frozen=True, slots=True)
class _Label:
    text: str
    grade: int
    found: Sequence[str]
    problem: str
    place: str = ""


@dataclass(slots=True)
class _Names:
    """Document ids and files of records, and the ends of them that a person would write: leave.md for hr/leave.md."""

    with_places: bool
    workbooks: set[str] = field(default_factory=set)
    lengths: Counter[str] = field(default_factory=Counter)
    _endings: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _places: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, document: Document) -> None:
        held = places.of_document(document) if self.with_places else set()
        for name in filter(None, {document.id, document.source}):
            if name not in self.lengths:
                parts = _path(name).split("/")
                for start in range(len(parts)):
                    self._endings["/".join(parts[start:])].add(name)
            self.lengths[name] += len(document.text)
            if held:
                self._places[name] |= held
        if document.source not in ("", document.id):
            self.workbooks.add(document.source)

    def look_up(self, cell: str, grade: int) -> Iterator[_Label]:
        """One cell may hold several labels. It is split only if it is not one itself, since an id may hold a comma."""
        whole = self._matches(cell) or self._matches(places.split(cell)[0])
        parts = [cell] if whole else [part.strip().strip("[]'\"") for part in _SEPARATOR.split(cell)]
        for part in [part for part in parts if part] or [cell]:
            yield self._label(part, grade)

    def _label(self, text: str, grade: int) -> _Label:
        name, place = text, ""
        if not self._matches(name):
            name, place = places.split(text)
        if not self._matches(name):
            graded = _GRADED.fullmatch(text)
            if graded and (self._matches(graded[1]) or self._matches(places.split(graded[1])[0])):
                return self._label(graded[1], int(graded[2]))
            return _Label(text, grade, [], "is not the id of a document that the caller may see")
        found = self._matches(name)
        if len(found) > 1:
            return _Label(text, grade, [], f"could be {' or '.join(found[:3])}; write the whole id")
        if not place:
            return _Label(text, grade, found, "")
        there = [f"{found[0]}#{place}"] if place in self._places[found[0]] else []
        return _Label(text, grade, there, f"names a place that {found[0]} does not have", place)

    def _matches(self, name: str) -> list[str]:
        return [name] if name in self.lengths else sorted(self._endings.get(_path(name), ()))


def _path(name: str) -> str:
    return unicodedata.normalize("NFKC", name).replace("\\", "/").removeprefix("./")
