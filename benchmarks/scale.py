"""Ingest synthetic chunks with permissions into a folder or a server, and print time, memory, disk, latency and recall.

    python benchmarks/scale.py 100000 [--url URL | --keep FOLDER] [--add 50000] [--no-vectors]

A chunk is about 100 characters of made-up Japanese words with Zipf's frequencies. Its vector is made up too: a mixture
of three of 2,000 topics, with noise. A fifth of the chunks are open, and the rest have one of 2,000 sets of
permissions, of which the searching account passes half. Memory is the highest resident size of the process and its
children together, mapped files included. A server's own memory and disk are not measured.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import random
import statistics
import tempfile
import threading
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from ragpipe import Caller, Document, Index, encoders
from ragpipe.models import Embedder
from ragpipe.permissions.accounts import THIS_PROCESS
from ragpipe.permissions.policy import Policy, Rule
from ragpipe.permissions.posix import Posix
from ragpipe.records import ModelSpec

DIMENSION, TOPICS, POLICIES, WORDS, CHUNKS_A_FILE = 384, 2_000, 2_000, 50_000, 20
NOBODY = 61_000
CALLER = Caller(user=THIS_PROCESS)
Figures = dict[str, Any]


class MadeUpVectors(Embedder):
    spec = ModelSpec("made-up", "1", DIMENSION, 8192)
    runtime = "made up"
    _topics = np.random.default_rng(0).standard_normal((TOPICS, DIMENSION), np.float32)

    def fits(self, text: str) -> bool:
        return True

    def _embed_windows(self, prefix: str, texts: list[str], query: bool) -> tuple[list[list[int]], NDArray[np.float32]]:
        return [[1]] * len(texts), np.stack([self._vector(text) for text in texts])

    def _vector(self, text: str) -> NDArray[np.float32]:
        chance = np.random.default_rng(zlib.crc32(text.encode()))
        mixture = np.array([1, 0.5, 0.3], np.float32) @ self._topics[chance.integers(TOPICS, size=3)]
        return mixture + 0.4 * chance.standard_normal(DIMENSION, np.float32)


def texts(seed: int, length: int) -> Iterator[str]:
    same = random.Random(0)
    kanji = [bytes([row, cell]).decode("euc_jp") for row in range(0xB0, 0xC0) for cell in range(0xA1, 0xFF)]
    words = ["".join(same.choices(kanji, k=2)) + same.choice("のをにはがと") for _ in range(WORDS)]
    weights, chance = list(itertools.accumulate(1 / rank for rank in range(1, WORDS + 1))), random.Random(seed)
    while True:
        yield "".join(chance.choices(words, cum_weights=weights, k=length)) + "。"


def documents(first: int, count: int) -> Iterator[Document]:
    groups = (os.getegid(), NOBODY)
    policies = [Policy((Rule("file", Posix(NOBODY + n, groups[n % 2], 0o640)),)).text for n in range(POLICIES)]
    policies += [""] * (POLICIES // 4)
    for number, text in zip(range(first, first + count), texts(first, 33), strict=False):
        yield Document(text, id=str(number), permissions=random.Random(number // CHUNKS_A_FILE).choice(policies))


@contextmanager
def measured() -> Iterator[Figures]:
    figures, stop, us = {"peak_mb": 0}, threading.Event(), psutil.Process()

    def watch() -> None:
        while not stop.wait(0.1):
            with suppress(psutil.Error):
                resident = sum(process.memory_info().rss for process in (us, *us.children(recursive=True)))
                figures["peak_mb"] = max(figures["peak_mb"], resident // 10**6)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    yield figures
    stop.set()
    figures |= {"seconds": round(time.perf_counter() - started), "cpu_seconds": round(sum(os.times()[:4]))}


def ingest(index: Index, options: argparse.Namespace, first: int, count: int) -> Figures:
    with measured() as figures:
        report = index.add(documents(first, count), model="made-up" if options.vectors else "none")
    if report.added != count:
        raise SystemExit(f"Only {report.added:,} of {count:,} were added: {report.failed[:3]}")
    size = index.status()["bytes"]
    return figures | {"disk_mb": size and size // 10**6}


def search(index: Index, options: argparse.Namespace) -> Figures:
    if options.url:
        _wait_until_indexed(options.url, options.collection)
    queries = [index.prepare(text) for text in itertools.islice(texts(-1, 5), options.queries)]

    def latency(**how: Any) -> Figures:
        times = []
        for query in queries[:5] + queries:
            started = time.perf_counter()
            if not index.search(query, caller=CALLER, **how).hits:
                raise SystemExit(f"Nothing was found for {query.text}")
            times.append(1000 * (time.perf_counter() - started))
        return {f"p{level}_ms": round(float(np.percentile(times[5:], level)), 1) for level in (50, 99)}

    def nearest(query: Any, *, approximate: bool) -> set[str]:
        return {hit.id for hit in index.search(query, caller=CALLER, mode="dense", approximate=approximate).hits}

    with measured() as memory:
        figures: Figures = {"default": latency()}
        if options.vectors:
            figures |= {"keywords": latency(mode="bm25"), "dense": latency(mode="dense")}
    if options.vectors:
        shared = (nearest(query, approximate=True) & nearest(query, approximate=False) for query in queries)
        figures["dense_recall_at_10"] = round(statistics.fmean(map(len, shared)) / 10, 3)
    return figures | {"peak_mb": memory["peak_mb"]}


def _wait_until_indexed(url: str, collection: str) -> None:
    from ragpipe.store.connection import Connection

    connection = Connection.to(url)
    while connection.call(lambda client: client.get_collection(collection)).status == "yellow":
        time.sleep(1)


def _on_index(step: Callable[..., Figures], location: str, options: argparse.Namespace, *arguments: int) -> Figures:
    encoders.load_embedder = lambda *_: MadeUpVectors()
    with Index.open(location, options.collection) as index:
        return step(index, options, *arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("size", type=int, help="chunks")
    parser.add_argument("--url", help="a Qdrant server, on which a scratch collection is made and removed")
    parser.add_argument("--keep", metavar="FOLDER", help="keep the index here; if it is there, only search it")
    parser.add_argument("--add", type=int, default=0, help="then add this many, and the same to an empty folder")
    parser.add_argument("--no-vectors", dest="vectors", action="store_false")
    parser.add_argument("--queries", type=int, default=100)
    options = parser.parse_args()
    options.collection = f"scale-{uuid.uuid4().hex[:12]}" if options.url else "ragpipe"

    def run(name: str, step: Callable[..., Figures], location: str, *arguments: int) -> None:
        """Each step has a new process, so that its memory is its own."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            figures = pool.submit(_on_index, step, location, options, *arguments).result()
        print(json.dumps({"step": name, **figures}), flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        location = options.url or options.keep or str(Path(scratch, "index"))
        try:
            if not (options.keep and Path(options.keep).exists()):
                run(f"ingest {options.size:,}", ingest, location, 0, options.size)
            run("search", search, location)
            if more := options.add:
                run(f"add {more:,}", ingest, location, options.size, more)
                run("search after that", search, location)
                run(f"add {more:,} to an empty folder", ingest, str(Path(scratch, "empty")), options.size, more)
        finally:
            if options.url:
                with Index.open(location, options.collection) as index:
                    index.destroy()


if __name__ == "__main__":
    main()
