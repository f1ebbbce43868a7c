"""An embedding model on a server, named as `server:NAME`.

The protocol says neither which model answers nor how much of a text it reads, so both are found out from vectors:

- every request carries one fixed probe text, whose vector has to match the one in the index;
- a server has cut a text off if the same text with more appended gets the same vector.
"""

import functools
import unicodedata
from collections.abc import Sequence
from itertools import chain
from math import ceil
from multiprocessing.pool import ThreadPool
from urllib.parse import parse_qsl

import numpy as np
from numpy.typing import NDArray

from ragpipe.errors import ModelError, UsageError
from ragpipe.models.cache import fingerprint
from ragpipe.models.embedder import ON_A_SERVER, Embedder
from ragpipe.models.endpoint import Endpoint, RefusedError
from ragpipe.models.prefixes import served_prefixes
from ragpipe.models.windows import LONGEST_WINDOW, Window, encodable, split
from ragpipe.records import ModelSpec

_PROBE = "有給休暇の申請 paid leave 2024"
_SAME_MODEL = 0.995
"""The cosine of two probe vectors. It allows for 16-bit and 8-bit weights."""
_SAME_TEXT = 0.9999
_APPENDED = " Quite another subject: 火山と氷河."
_BATCH = 15
"""With a longer twin for each text, and the probe, a request stays within TEI's usual limit of 32 texts."""
_PARALLEL_REQUESTS = 4
_SHORTEST_WINDOW = 64

Pieces = list[tuple[int, NDArray[np.float32]]]
"""The windows of one text: the length and the vector of each."""


class ServedEmbedder(Embedder):
    def __init__(self, name: str, revision: str | None, probe: Sequence[float]) -> None:
        model, _, options = name.removeprefix(ON_A_SERVER).partition("?")
        stated = dict(parse_qsl(options, keep_blank_values=True))
        if not model or set(stated) - {"query", "document"}:
            raise UsageError("A model on a server is server:NAME, or server:NAME?query=PREFIX&document=PREFIX.")
        prefixes = (stated.get("query", ""), stated.get("document", "")) if stated else served_prefixes(model)
        self._endpoint = Endpoint(model)
        self._cuts_off = functools.cache(self._try_length)
        probe = tuple(probe) or tuple(round(value, 6) for value in self._endpoint.embed([_PROBE])[0].tolist())
        # The revision tells two models of one name apart, so that `reindex` keeps no vector of the other.
        self.spec = ModelSpec(name, revision or fingerprint(probe), len(probe), LONGEST_WINDOW, *prefixes, probe=probe)

    @property
    def runtime(self) -> str:
        return "server"

    def fits(self, text: str) -> bool:
        """Only the server can count tokens. A passage that proves too long for it is embedded in parts."""
        return len(text) <= LONGEST_WINDOW

    def _embed_windows(self, prefix: str, texts: list[str], query: bool) -> tuple[list[list[int]], NDArray[np.float32]]:
        found = self._embed_parts(prefix, [_cut(encodable(text), LONGEST_WINDOW) for text in texts], _PARALLEL_REQUESTS)
        return [[length for length, _ in pieces] for pieces in found], np.array([row for _, row in chain(*found)])

    def _embed_parts(self, prefix: str, texts: list[list[str]], requests: int) -> list[Pieces]:
        """Each text comes in one or more parts, and gets the windows of all of them."""
        parts = list(chain(*texts))
        batches = [parts[start : start + _BATCH] for start in range(0, len(parts), _BATCH)]
        embed = functools.partial(self._embed_batch, prefix)
        if min(requests, len(batches)) == 1:
            results = list(map(embed, batches))
        else:
            # Unlike an executor, this pool lets Ctrl-C or an error end the run while a request still hangs.
            with ThreadPool(requests) as pool:
                results = list(pool.imap(embed, batches))
        found = chain.from_iterable(results)
        return [[piece for _ in text for piece in next(found)] for text in texts]

    def _embed_batch(self, prefix: str, texts: list[str]) -> list[Pieces]:
        """What the server refuses or cuts off is halved, until it has read all of it."""
        try:
            # Servers refuse an empty text.
            rows = self._read_whole([prefix + text or " " for text in texts])
        except RefusedError:
            if len(texts) > 1:
                half = len(texts) // 2
                return self._embed_batch(prefix, texts[:half]) + self._embed_batch(prefix, texts[half:])
            if _most_tokens(texts[0]) <= _SHORTEST_WINDOW // 2:
                raise
            rows = [None]
        return [
            self._embed_halves(prefix, text) if row is None else [(len(text) or 1, row)]
            for text, row in zip(texts, rows, strict=True)
        ]

    def _embed_halves(self, prefix: str, text: str) -> Pieces:
        if len(text) < 2:
            raise ModelError(self._endpoint.describe("has no room for text after the prefix"))
        return self._embed_parts(prefix, [_cut(text, min(len(text) - 1, ceil(0.6 * len(text))))], 1)[0]

    def _read_whole(self, texts: list[str]) -> list[NDArray[np.float32] | None]:
        """Each text's vector, or None where the server did not read to its end."""
        doubtful = [n for n, text in enumerate(texts) if self._may_cut_off(_most_tokens(text))]
        rows = self._request(texts + [_lengthened(texts[n]) for n in doubtful])
        twins = zip(doubtful, rows[len(texts) :], strict=True)
        cut_off = {n for n, twin in twins if _cosine(rows[n], twin) >= _SAME_TEXT}
        return [None if n in cut_off else rows[n] for n in range(len(texts))]

    def _may_cut_off(self, tokens: int) -> bool:
        """Tried at lengths that double, once for each, so that a server with a wide window gets no twins."""
        length = _SHORTEST_WINDOW
        while length < tokens:
            length *= 2
            if self._cuts_off(length):
                return True
        return False

    def _try_length(self, tokens: int) -> bool:
        text = "a " * tokens
        try:
            return _cosine(*self._request([text, _lengthened(text)])) >= _SAME_TEXT
        except RefusedError:
            return False

    def _request(self, texts: list[str]) -> NDArray[np.float32]:
        rows = self._endpoint.embed([*texts, _PROBE])
        if rows.shape[1] != self.spec.dimension or _cosine(rows[-1], np.array(self.spec.probe)) < _SAME_MODEL:
            raise ModelError(
                self._endpoint.describe("is not the model that the index was built with")
                + f'\nServe that model again, or embed the documents anew: ragpipe reindex --model "{self.spec.name}"'
            )
        return rows[:-1]


def _cut(text: str, characters: int) -> list[str]:
    def by_character(head: str, part: str) -> Window:
        return Window(head, part, [0] * len(part), [])

    return [window.text for window in split(by_character, "", text, characters)]


def _most_tokens(text: str) -> int:
    """No tokenizer makes more than a token of each byte, before or after it normalises the text."""
    return max(len(text.encode()), len(unicodedata.normalize("NFKD", text).encode()))


def _lengthened(text: str) -> str:
    """Enough is appended to move the vector of a text that was read to its end."""
    return text + _APPENDED * (1 + len(text) // 100)


def _cosine(left: NDArray[np.floating], right: NDArray[np.floating]) -> float:
    return float(left @ right / np.linalg.norm(left) / np.linalg.norm(right))
