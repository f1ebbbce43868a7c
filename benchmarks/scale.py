"""Ingest synthetic chunks with permissions into a folder or a server, and print time, memory, disk, latency and recall.

    python benchmarks/scale.py 100000 1000000 [--url URL] [--keep NAME] [--add 50000] [--no-vectors]

A chunk is about 100 characters of made-up Japanese words with Zipf's frequencies. Its vector is made up too: a mixture
of three of 2,000 topics, with noise. A fifth of the chunks are open, and the rest have one of 2,000 sets of
permissions. The "wide" caller passes half of those, and the "narrow" one none. Memory is the highest resident size of
the process and its children together, mapped files included. A server reports its own.

It exits 1 if a search of the last size takes more than twice as long as one of the first, or its recall is below 0.98.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import random
import statistics
import sys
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

import httpx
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
CALLERS = {"wide": Caller(user=THIS_PROCESS), "narrow": Caller()}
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
        while options.url and ask_server(options, "")["status"] == "yellow":
            time.sleep(1)
    if report.added != count:
        raise SystemExit(f"Only {report.added:,} of {count:,} were added: {report.failed[:3]}")
    return figures


def search(index: Index, options: argparse.Namespace) -> Figures:
    """Each query is timed once, since a folder keeps what it has looked up."""
    new_queries = map(index.prepare, texts(-1, 5))

    def timed(caller: Caller) -> float:
        query, started = next(new_queries), time.perf_counter()
        if not index.search(query, caller=caller).hits:
            raise SystemExit(f"Nothing was found for {query.text}")
        return 1000 * (time.perf_counter() - started)

    def latency(caller: Caller) -> list[float]:
        times = [timed(caller) for _ in range(5 + options.queries)][5:]
        return np.percentile(times, [50, 99]).round(1).tolist()

    def recall(caller: Caller) -> float:
        query = next(new_queries)
        found, exact = (index.search(query, caller=caller, mode="dense", approximate=a).hits for a in (True, False))
        return len({hit.id for hit in found} & {hit.id for hit in exact}) / len(exact)

    with measured() as memory:
        figures: Figures = {"first_ms": round(timed(CALLERS["wide"]))}
        figures |= {f"{name}_p50_p99_ms": latency(caller) for name, caller in CALLERS.items()}
    for name, caller in CALLERS.items() if options.vectors else ():
        figures[f"{name}_recall"] = round(statistics.fmean(recall(caller) for _ in range(options.queries)), 3)
    sizes = ask_server(options, "/memory")["total"] if options.url else {"disk_bytes": index.status()["bytes"]}
    return figures | {"peak_mb": memory["peak_mb"]} | {k.replace("bytes", "mb"): v // 10**6 for k, v in sizes.items()}


def ask_server(options: argparse.Namespace, path: str) -> Any:
    key = {"api-key": os.environ["QDRANT_API_KEY"]} if "QDRANT_API_KEY" in os.environ else {}
    reply = httpx.get(f"{options.url}/collections/{options.collection}{path}", headers=key, timeout=60)
    return reply.raise_for_status().json()["result"]


def _on_index(step: Callable[..., Figures], name: str, options: argparse.Namespace, *arguments: int) -> Figures:
    encoders.load_embedder = lambda *_: MadeUpVectors()
    options.collection = name
    with _opened(name, options) as index:
        return step(index, options, *arguments)


def _opened(name: str, options: argparse.Namespace) -> Index:
    return Index.open(options.url, name) if options.url else Index.open(name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", type=int, nargs="+", help="chunks")
    parser.add_argument("--url", help="a Qdrant server, on which scratch collections are made and removed")
    parser.add_argument("--keep", metavar="NAME", help="keep each index as NAME and its size, or use the one there")
    parser.add_argument("--add", type=int, default=0, help="then add this many to the last, and to an empty index")
    parser.add_argument("--no-vectors", dest="vectors", action="store_false")
    parser.add_argument("--queries", type=int, default=100)
    options = parser.parse_args()

    def run(title: str, step: Callable[..., Figures], name: str, *arguments: int) -> Figures:
        """Each step has a new process, so that its memory is its own."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            figures = pool.submit(_on_index, step, name, options, *arguments).result()
        print(json.dumps({"step": title, **figures}), flush=True)
        return figures

    scratch = f"ragpipe-scale-{uuid.uuid4().hex[:12]}-"
    scratch = scratch if options.url else str(Path(tempfile.gettempdir(), scratch))
    names, largest = {size: f"{options.keep or scratch}{size}" for size in options.sizes}, options.sizes[-1]
    try:
        for size, name in names.items():
            with _opened(name, options) as index:
                is_there = index.exists
            if not is_there:
                run(f"ingest {size:,}", ingest, name, 0, size)
        searches = [run(f"search {size:,}", search, name) for size, name in names.items()]
        if more := options.add:
            run(f"add {more:,}", ingest, names[largest], largest, more)
            run("search after that", search, names[largest])
            run(f"add {more:,} to an empty index", ingest, f"{scratch}0", largest, more)
    finally:
        for size in (0, *names):
            with _opened(f"{scratch}{size}", options) as index:
                index.destroy()
    first, last = (figures["wide_p50_p99_ms"][0] for figures in (searches[0], searches[-1]))
    return int(last > 2 * first or min(searches[-1].get(f"{name}_recall", 1) for name in CALLERS) < 0.98)


if __name__ == "__main__":
    sys.exit(main())
