"""A query may say which one of a kind it means: 第12回, 札幌支店. A passage about another one does not answer it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ragpipe.lexical import editions, words
from ragpipe.lexical.spelling import respelled
from ragpipe.lexical.words import Word
from ragpipe.search.query import Query
from ragpipe.search.scope import Fetched
from ragpipe.search.versions import Edition

_SITES = "支店|支社|支部|営業所|事業所|出張所|工場|倉庫"
_KIND = re.compile(f"(?<=[0-9])回|{_SITES}")


class Meant(NamedTuple):
    name: str
    """What tells it from the others: 札幌, or with a number the whole 第12回."""
    kind: str
    words: list[Word]

    def is_another(self, chunk: Fetched, edition: Edition | None) -> bool:
        """Its path or headings name one of this kind, and nothing in it or in its file's opening names this one."""
        about = respelled("\n".join([chunk.source, chunk.title, *chunk.headings]))
        if self.name in about or self.name in respelled(f"{chunk.text}\n{edition.opening if edition else ''}"):
            return False
        if self.kind != "回":
            return bool(re.search(rf"[^\W_ぁ-ゖ各全当]{self.kind}", about))
        numbers = {editions.numbers_in(issue) for issue in editions.ISSUE.finditer(about)}
        if edition and not numbers:
            numbers = {edition.name.counter} - {()}
        return bool(numbers) and editions.numbers_in(editions.ISSUE.search(self.name)) not in numbers


def meant_by(query: Query) -> Iterator[Meant]:
    for kind in _KIND.finditer(query.subject):
        before = [word for word in query.words if word.end <= kind.start()][-2:]
        own = [word for word in query.words if kind.start() <= word.start < kind.end()]
        if not (own and before and before[-1].is_noun and before[-1].end == kind.start()):
            continue
        if len(before) == 2 and before[0].written == "第":
            yield Meant(words.written(before) + kind[0], kind[0], before + own)
        elif kind[0] != "回" and len(before[-1].written) > 1:
            yield Meant(before[-1].written, kind[0], before[-1:] + own)
