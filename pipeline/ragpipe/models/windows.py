"""Cuts text into pieces that fit a model's window, losing none of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

from ragpipe.errors import ModelError

LONGEST_WINDOW = 8192

_SURROGATES = re.compile("[\ud800-\udfff]")
_BREAKS = (re.compile(r"[。！？\n]+|[.!?]+(?=\s)"), re.compile(r"[、，,]|(?<=\S)(?=\s)"))


@dataclass(frozen=True, slots=True)
class Window:
    """One input to a model: its head (a prefix, or a reranker's query), its text, and the tokens of both."""

    head: str
    text: str
    ids: list[int]
    types: list[int]


Tokenize = Callable[[str, str], Window]


def encodable(text: str) -> str:
    """Undecodable bytes in a command line arrive as lone surrogates, which no tokenizer or server takes."""
    return _SURROGATES.sub("\ufffd", text)


def split(tokenize: Tokenize, head: str, text: str, limit: int) -> list[Window]:
    """Windows of at most `limit` tokens and of similar length. Their texts, joined, are `text`."""
    whole = tokenize(head, text)
    if len(whole.ids) <= limit:
        return [whole]
    overhead = len(tokenize(head, "").ids)
    if overhead >= limit or len(text) < 2:
        raise ModelError(f"The model's window of {limit} tokens has no room for text. Choose another model.")
    # Tokens are spread unevenly over the characters, so aim below the limit. A part still too long is cut again.
    count = min(len(text), ceil((len(whole.ids) - overhead) / (0.9 * (limit - overhead))))
    reach = len(text) // count // 8
    cuts = [0, *(_nearest_break(text, len(text) * n // count, reach) for n in range(1, count)), len(text)]
    return [window for start, end in pairwise(cuts) for window in split(tokenize, head, text[start:end], limit)]


def _nearest_break(text: str, target: int, reach: int) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, target - reach, target + reach)]:
            return min(ends, key=lambda end: abs(end - target))
    return target
