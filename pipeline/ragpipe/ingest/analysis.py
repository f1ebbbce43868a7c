"""Finding the BM25 terms of planned chunks. A large run does that on all cores, while it goes on reading."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from ragpipe.errors import ReadError, StoreError
from ragpipe.lexical import analyzers, bm25
from ragpipe.readers.pool import Job, Pool
from ragpipe.readers.process import Task
from ragpipe.schema import passages
from ragpipe.schema.passages import Passage
from ragpipe.schema.points import KEYWORDS

if TYPE_CHECKING:
    from ragpipe.ingest.drafts import Planned

Terms = tuple[bm25.Counts, list[str]]

_BATCH_CHARACTERS = 100_000
# Analysing this many batches takes about as long as starting a worker.
_BATCHES_BEFORE_WORKERS = 1
# The planning process keeps no more than this many busy.
_MOST_WORKERS = 4
_SECONDS_A_BATCH = 600.0


class Analysis:
    def __init__(self, analyzer: analyzers.Analyzer, deliver: Callable[[list["Planned"]], None], pool: Pool) -> None:
        """`deliver` gets the points with their terms, in the order in which they were added."""
        self._name, self._deliver, self._pool = analyzer.name, deliver, pool
        self._points: list[Planned] = []
        self._passages: list[Passage] = []
        self._characters = self._batches = 0
        self._under_way: deque[tuple[list[Planned], Job]] = deque()
        self._most = min(self._pool.slots, _MOST_WORKERS) if self._pool.slots > 1 else 0

    def add(self, point: "Planned", passage: Passage) -> None:
        self._points.append(point)
        self._passages.append(passage)
        self._characters += len(passage.text) + 20
        if self._characters >= _BATCH_CHARACTERS:
            self._batches += 1
            self._send(to_worker=self._most > 0 and (self._batches > _BATCHES_BEFORE_WORKERS or self._pool.has_workers))
            self._collect(leaving=2 * self._most)

    def finish(self) -> None:
        self._send(to_worker=bool(self._under_way))
        self._collect(leaving=0)

    def _send(self, *, to_worker: bool) -> None:
        points, texts = self._points, self._passages
        self._points, self._passages, self._characters = [], [], 0
        if not to_worker:
            self._complete(points, _analysed(self._name, texts))
            return
        task = Task(None, pickle.dumps(partial(_analysed_in_a_worker, self._name, msgspec.msgpack.encode(texts))))
        job = Job(task, _SECONDS_A_BATCH, wanted=True)
        # Before the files that are being read ahead, which could otherwise keep it waiting until the end.
        self._pool.submit(job, first=True)
        self._under_way.append((points, job))

    def _collect(self, *, leaving: int) -> None:
        while len(self._under_way) > leaving:
            points, job = self._under_way.popleft()
            try:
                [reply] = self._pool.batches(job, None)
            except ReadError as error:
                raise StoreError(f"A process that analyses text has failed ({error}). Nothing was changed.") from error
            finally:
                self._pool.drop(job)
            self._complete(points, msgspec.msgpack.decode(pickle.loads(reply)[0], type=list[Terms]))

    def _complete(self, points: Sequence["Planned"], terms: Sequence[Terms]) -> None:
        for point, (counts, keywords) in zip(points, terms, strict=True):
            point.counts, point.payload[KEYWORDS] = counts, keywords
        if points:
            self._deliver(list(points))


def _analysed(analyzer_name: str, texts: Sequence[Passage]) -> list[Terms]:
    analyzer = analyzers.analyzer_named(analyzer_name)
    return [passages.analyse(analyzer, passage) for passage in texts]


def _analysed_in_a_worker(analyzer_name: str, texts: bytes) -> Iterator[bytes]:
    """Pickling each passage and its terms would take a tenth of the time."""
    yield msgspec.msgpack.encode(_analysed(analyzer_name, msgspec.msgpack.decode(texts, type=list[Passage])))
