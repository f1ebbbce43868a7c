"""Choose the hits from a ranking, so that no place is wasted on a copy, on one file's flood, or without the phrase."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ragpipe.filters import Filter, HasId, Match, Not
from ragpipe.lexical import phrases
from ragpipe.search.fusion import Scored
from ragpipe.search.retrieval import Found, Scope
from ragpipe.stored import passages, where

_MOST_COPIES = 1_000
# A shorter text may be part of another by chance.
_LEAST_LETTERS_IN_A_PART = 60


@dataclass(slots=True)
class Choice:
    found: Found
    score: float
    wording: tuple[str, str]
    owners: dict[str, str] = field(default_factory=dict)
    """For each file that holds the passage, the document in it that does."""

    @property
    def copies(self) -> tuple[str, ...]:
        return tuple(sorted(source for source in self.owners if source and source != self.found.source))

    def absorbs(self, source: str, doc_id: str) -> bool:
        """Two records of one file are two things, even if they say the same."""
        return self.owners.setdefault(source, doc_id) == doc_id


class Selection:
    def __init__(self, wanted: int, per_file: int | None, quoted: Sequence[str]) -> None:
        self.chosen: list[Choice] = []
        self._wanted, self._per_file = wanted, per_file
        self._phrases = [phrases.comparable(phrase) for phrase in quoted]
        self._seen: list[str] = []
        self._by_heading: dict[str, list[Choice]] = {}
        self._from_file: Counter[str] = Counter()

    @property
    def missing(self) -> int:
        return self._wanted - len(self.chosen)

    def take(self, scope: Scope, scored: Scored) -> None:
        """Chunks are fetched only as far down as they are needed."""
        start = 0
        while self.missing and start < len(scored):
            block = scored[start : start + max(self.missing, start // 2)]
            fetched = scope.fetch(point for point, _ in block)
            for point, score in block:
                if self.missing:
                    self._seen.append(point)
                    if point in fetched:
                        self._consider(fetched[point], score)
            start += len(block)

    def what_is_left(self) -> list[Filter]:
        """Conditions that keep a further search clear of what has been looked at, and of files that have had enough."""
        full = [source for source, count in self._from_file.items() if count == self._per_file]
        tags = tuple(where.tag("source", source) for source in full)
        return [Not(HasId(tuple(self._seen))), *([Not(Match("tags", tags))] if tags else [])]

    def name_all_copies(self, scope: Scope) -> None:
        """A copy under another name may rank too low to have been seen."""
        by_keyword: dict[str, list[Choice]] = {}
        for choice in self.chosen:
            by_keyword.setdefault(passages.copy_keyword(choice.wording), []).append(choice)
        if not by_keyword:
            return
        unseen = scope.holding(by_keyword).narrowed(Not(HasId(tuple(self._seen))))
        with scope.watch.stage("fetch"):
            for point in scope.store.scan(unseen.filter, ("source", "doc_id", "codes"), limit=_MOST_COPIES):
                alike = (choice for keyword in point.payload["codes"] for choice in by_keyword.get(keyword, ()))
                any(choice.absorbs(point.payload["source"], point.payload["doc_id"]) for choice in alike)

    def _consider(self, found: Found, score: float) -> None:
        if self._phrases:
            text = phrases.comparable(found.passage)
            if not all(phrases.holds(text, phrase) for phrase in self._phrases):
                return
        heading, letters = wording = passages.wording(found.own_title, found.headings, found.text)
        alike = self._by_heading.setdefault(heading, [])
        for choice in alike:
            # Another format may cut the same text elsewhere. A part of what is already shown adds nothing.
            shown = choice.wording[1]
            repeats = letters == shown or (len(letters) >= _LEAST_LETTERS_IN_A_PART and letters in shown)
            if repeats and choice.absorbs(found.source, found.doc_id):
                return
        file = found.source or found.doc_id
        if self._from_file[file] != self._per_file:
            self._from_file[file] += 1
            self.chosen.append(Choice(found, score, wording, {found.source: found.doc_id}))
            alike.append(self.chosen[-1])
