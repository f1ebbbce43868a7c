"""Choose the hits from a ranking, so that no place is wasted on a copy, on one file's flood, or without the phrase."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ragpipe.filters import Filter, HasId, Match, Not
from ragpipe.lexical import phrases
from ragpipe.lexical.spelling import respelled
from ragpipe.records import UNREAD
from ragpipe.schema import passages, where
from ragpipe.search.fusion import Scored
from ragpipe.search.scope import Fetched, Scope

_QUOTED_LINE = re.compile(r"^[ \t]*[>＞][>＞ \t]*(.*)$", re.MULTILINE)
# "From: …", and "On … wrote:" above a quotation.
_HEADER_LINE = re.compile(r"^(?:(?:from|to|cc|date|subject|差出人|宛先|日時|件名): .*|.*:)$", re.MULTILINE)
_LONGEST_ACKNOWLEDGEMENT = 100
_MOST_COPIES = 1_000
# A shorter text may be part of another by chance.
_LEAST_LETTERS_IN_A_PART = 60


@dataclass
class Choice:
    found: Fetched
    score: float
    owners: dict[str, str] = field(default_factory=dict)
    """For each file that holds the passage, the document in it that does."""

    @property
    def copies(self) -> tuple[str, ...]:
        return tuple(sorted(source for source in self.owners if source and source != self.found.source))

    def repeats(self, shown: "Choice") -> bool:
        """Another format may cut the same text elsewhere, and a part of what is already shown adds nothing."""
        if UNREAD in self.found.marks:
            return False
        if self.found.copy_keyword == shown.found.copy_keyword:
            return True
        if self.found.source == shown.found.source:
            return False
        return len(self.found.letters) >= _LEAST_LETTERS_IN_A_PART and self.found.letters in shown.found.letters

    def only_quotes(self, other: "Choice", words: Sequence[str]) -> bool:
        """A reply is a copy of a mail if all that it has of the query's words are in lines that it quotes from it."""
        quotes = _QUOTED_LINE.findall(self.found.text)
        if not quotes or self.found.source == other.found.source:
            return False
        own = respelled(_QUOTED_LINE.sub("", self.found.text))
        matching = [line for line in quotes if any(word in respelled(line) for word in words)]
        in_other = passages.without_layout(_QUOTED_LINE.sub(r"\1", other.found.text))
        return (
            bool(matching)
            and not any(word in own for word in words)
            and _says_nothing_new(own)
            and all(passages.without_layout(line) in in_other for line in matching)
        )

    def absorbs(self, source: str, doc_id: str) -> bool:
        """Two records of one file are two things, even if they say the same."""
        return self.owners.setdefault(source, doc_id) == doc_id


def _says_nothing_new(own: str) -> bool:
    """Such as thanks. 「20日に変更します」 may have none of the query's words, and still be the answer."""
    said = "".join(_HEADER_LINE.sub("", own).split())
    return len(said) <= _LONGEST_ACKNOWLEDGEMENT and not re.search("[0-9]|変更|訂正|中止|延期", said)


class Selection:
    def __init__(
        self, wanted: int, per_file: int | None, quoted: Sequence[str], excluded: Sequence[str], words: Sequence[str]
    ) -> None:
        """`words` are the query's, respelled."""
        self.chosen: list[Choice] = []
        self.never_copies: set[str] = set()
        self._wanted, self._per_file = wanted, per_file
        self.quoted, self._excluded, self._words = quoted, excluded, words
        self._phrases = [phrases.comparable(phrase) for phrase in quoted]
        self._seen: list[str] = []
        self._has_quotes = False
        self._by_heading: dict[str, list[Choice]] = {}
        self._from_file: Counter[str] = Counter()

    @property
    def missing(self) -> int:
        return self._wanted - len(self.chosen)

    @property
    def looked_at(self) -> int:
        return len(self._seen)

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

    def take_unranked(self, scope: Scope, most: int) -> bool:
        """Read on for a phrase with no term, such as "の", or "ab" in a word. False if `most` were too few."""
        read = 0
        for read, found in enumerate(scope.narrowed(*self.what_is_left()).read(most), 1):  # noqa: B007
            self._consider(found, 0.0)
            if not self.missing:
                return True
        return read < most

    def what_is_left(self) -> list[Filter]:
        """Conditions that keep a further search clear of what has been looked at, and of files that have had enough."""
        full = [source for source, count in self._from_file.items() if count == self._per_file]
        tags = tuple(where.tag("source", source) for source in full)
        return [*([Not(HasId(tuple(self._seen)))] if self._seen else []), *([Not(Match("tags", tags))] if tags else [])]

    def name_all_copies(self, scope: Scope) -> None:
        """A copy under another name may rank too low to have been seen."""
        by_keyword: dict[str, list[Choice]] = {}
        for choice in self.chosen:
            if UNREAD not in choice.found.marks:
                by_keyword.setdefault(choice.found.copy_keyword, []).append(choice)
        seen = set(self._seen)
        for keyword, holders in scope.holders(by_keyword, _MOST_COPIES).items():
            for copy in holders:
                if copy.id not in seen:
                    any(choice.absorbs(copy.source, copy.doc_id) for choice in by_keyword[keyword])

    def _consider(self, found: Fetched, score: float) -> None:
        if self._phrases:
            text = phrases.comparable(found.passage)
            if not all(phrases.holds(text, phrase) for phrase in self._phrases):
                return
        if any(phrases.has_word(f"{found.source}\n{found.passage}", word) for word in self._excluded):
            return
        choice = Choice(found, score, {found.source: found.doc_id})
        if self._joins_a_thread(choice):
            return
        alike = self._by_heading.setdefault(passages.without_layout((found.own_title, *found.headings)[-1]), [])
        is_copy = any(choice.repeats(shown) and shown.absorbs(found.source, found.doc_id) for shown in alike)
        if is_copy and found.id not in self.never_copies:
            return
        file = found.source or found.doc_id
        if self._from_file[file] != self._per_file:
            self._from_file[file] += 1
            self.chosen.append(choice)
            alike.append(choice)

    def _joins_a_thread(self, choice: Choice) -> bool:
        """Take a reply that only quotes a hit for its copy. If the reply came first, the mail takes its place."""
        found = choice.found
        self._has_quotes = self._has_quotes or bool(_QUOTED_LINE.search(found.text))
        for shown in self.chosen if self._has_quotes else ():
            if choice.only_quotes(shown, self._words) and shown.absorbs(found.source, found.doc_id):
                return True
            if shown.only_quotes(choice, self._words) and shown.absorbs(found.source, found.doc_id):
                shown.found = found
                return True
        return False
