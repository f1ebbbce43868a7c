"""One function for each system in peers.py. Each runs in a process of its own and returns its figures."""

import itertools
import json
import os
import pickle
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ragpipe import Index
from ragpipe.evaluation.bench.measures import peak_memory
from ragpipe.evaluation.metrics import score
from ragpipe.models import Embedder, load_embedder

Figures = dict[str, Any]


@dataclass(frozen=True)
class Task:
    folder: Path
    """Holds corpus.jsonl, and vectors.npy and queries.npy once the baseline has run."""
    model: str
    queries: list[str]
    relevant: list[dict[str, int]]
    """For each query; empty for the large corpus, whose vectors are synthetic."""

    @property
    def large(self) -> bool:
        return not self.relevant

    def passages(self) -> dict[str, str]:
        with (self.folder / "corpus.jsonl").open(encoding="utf-8") as file:
            return {record["_id"]: f"{record['title']} {record['text']}".strip() for record in map(json.loads, file)}

    def ndcg(self, rankings: Iterable[Sequence[str]]) -> float | None:
        pairs = zip(rankings, self.relevant, strict=False)
        return statistics.fmean(score("ndcg@10", *pair) for pair in pairs) if self.relevant else None


def seconds(action: Callable[[], object], runs: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def latency(name: str, search: Callable[[Any], Any], items: Sequence[Any]) -> tuple[Figures, list[Any]]:
    """Each item is asked once, since ragpipe keeps what it has looked up. The first tenth warms up."""
    times, results = [], []
    for item in items:
        started = time.perf_counter()
        results.append(search(item))
        times.append((time.perf_counter() - started) * 1000)
    warm = times[len(times) // 10 :]
    return {f"{name}_p{level}_ms": float(np.percentile(warm, level)) for level in (50, 95)}, results


def with_vectors(index: Index, texts: Iterable[str]) -> list[Any]:
    """Queries that are embedded already. Closing the index makes it forget that it has met them."""
    prepared = [index.prepare(text) for text in texts]
    for query in prepared:
        index.search(query, mode="dense")
    index.close()
    return prepared


def cold(*arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), 3)


def overlap(found: Sequence[Sequence[Any]], exact: Sequence[Sequence[Any]]) -> float:
    return statistics.fmean(len(set(a) & set(b)) / len(b) for a, b in zip(found, exact, strict=True))


def baseline(task: Task) -> Figures:
    import baseline as script

    spec, passages = load_embedder(task.model).spec, task.passages()
    ids, texts = list(passages), list(passages.values())
    system = script.Baseline(task.model)
    system.query_prefix = spec.query_prefix
    np.save(task.folder / "queries.npy", system.embed(task.queries, spec.query_prefix))

    def build_bm25() -> None:
        system.bm25 = script.build_bm25(texts)

    def embed() -> None:
        system.vectors = system.embed(texts, spec.document_prefix)

    figures = {"lexical_ingest_s": seconds(build_bm25, 1 if task.large else 5)}
    if task.large:
        system.vectors = np.load(task.folder / "vectors.npy")
    else:
        figures["ingest_s"] = seconds(embed) + figures["lexical_ingest_s"]
        np.save(task.folder / "vectors.npy", system.vectors)
        system.save(task.folder / "baseline.pickle")
        figures["cold_s"] = cold(script.__file__, task.model, task.folder / "baseline.pickle", task.queries[0])
    times, rankings = latency("hybrid", system.search, task.queries[:: 5 if task.large else 1])
    return figures | times | {"hybrid_ndcg": task.ndcg([ids[row] for row in rows] for rows in rankings)}


def bm25s(task: Task) -> Figures:
    import bm25s as library
    from baseline import tokenize

    passages, index = task.passages(), library.BM25()
    ids = list(passages)

    def build() -> None:
        index.index([tokenize(text) for text in passages.values()], show_progress=False)
        index.save(str(task.folder / "bm25s"), show_progress=False)

    def search(text: str) -> list[str]:
        return [ids[row] for row in index.retrieve([tokenize(text)], k=10, show_progress=False)[0][0]]

    built = seconds(build, 1 if task.large else 5)
    times, rankings = latency("bm25", search, task.queries)
    return {"lexical_ingest_s": built, **times, "bm25_ndcg": task.ndcg(rankings)}


def lance_database(task: Task) -> Any:
    os.environ["LANCEDB_LOG"] = "error"  # It would otherwise spend time on two warnings for each query.
    import lancedb as library

    return library.connect(task.folder / "lancedb")


def lance_ids(query: Any, ef: int = 0, refine: int = 0) -> list[str]:
    query = query.ef(ef) if ef else query
    query = query.refine_factor(refine) if refine else query
    return query.select(["id", "text"]).limit(10).to_arrow()["id"].to_pylist()


def lance_hybrid(table: Any, text: str, vector: Any, setting: Sequence[int]) -> list[str]:
    return lance_ids(table.search(query_type="hybrid").text(text).vector(vector).distance_type("cosine"), *setting)


def lancedb(task: Task) -> Figures:
    """It is handed the baseline's vectors. For the large corpus, the fastest setting that reaches 0.98 recall."""
    database = lance_database(task)
    import pyarrow as pa
    from lancedb.index import FTS, HnswSq

    passages, vectors = task.passages(), np.load(task.folder / "vectors.npy")
    asked = list(zip(task.queries, np.load(task.folder / "queries.npy"), strict=True))
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    started = time.perf_counter()
    data = pa.table({"id": list(passages), "text": list(passages.values()), "vector": column})
    table = database.create_table("passages", data)
    table.create_index(
        "text", config=FTS(base_tokenizer="icu", stem=False, remove_stop_words=False, ascii_folding=False)
    )
    if task.large:
        table.create_index("vector", config=HnswSq(distance_type="cosine", num_partitions=1))
    figures = {"store_s": time.perf_counter() - started}

    setting = (0, 0)
    if task.large:
        ids = np.array(list(passages))
        exact = [ids[np.argsort(-(vectors @ vector))[:10]] for _, vector in asked]
        for setting in ((32, 0), (64, 0), (64, 2), (128, 2), (256, 2), (512, 2)):
            found = [lance_ids(table.search(vector).distance_type("cosine"), *setting) for _, vector in asked]
            figures["recall"] = overlap(found, exact)
            if figures["recall"] >= 0.98:
                break

    (task.folder / "lancedb-setting.json").write_text(json.dumps(setting))
    rankings = [lance_hybrid(table, *pair, setting) for pair in asked]
    keyword_times, keyword = latency("bm25", lambda text: lance_ids(table.search(text, query_type="fts")), task.queries)
    return figures | keyword_times | {"hybrid_ndcg": task.ndcg(rankings), "bm25_ndcg": task.ndcg(keyword)}


def ragpipe_ingest(task: Task) -> Figures:
    corpus, names = task.folder / "corpus.jsonl", itertools.count()

    def lexical() -> None:
        with Index.open(task.folder / f"lexical-{next(names)}") as index:
            index.ingest(corpus, model="none")

    figures = {} if task.large else {"lexical_ingest_s": seconds(lexical, 5)}
    if task.large:
        _hand_out_synthetic_vectors(task)
    with Index.open(task.folder / "index") as index, peak_memory() as peak:
        # Like the baseline's, the model is loaded and warm before the clock starts.
        warm_up = task.folder / "warm-up.txt"
        warm_up.write_text("準備。" * (1 if task.large else 2000), encoding="utf-8")
        index.ingest(warm_up, model=task.model, chunk_size=0 if task.large else None)
        figures["store_s" if task.large else "ingest_s"] = seconds(lambda: index.ingest(corpus))
    return figures | {"ingest_mb": peak.megabytes}


def ragpipe_query(task: Task) -> Figures:
    location = task.folder / "index"
    figures = {"cold_s": cold("-m", "ragpipe", "query", "--index", location, "--", task.queries[0])}
    with peak_memory() as peak, Index.open(location) as index:

        def documents(query: Any, **options: Any) -> list[str]:
            return list(dict.fromkeys(hit.doc_id for hit in index.search(query, **options).hits))

        times, rankings = latency("hybrid", documents, task.queries)
        index.close()
        keyword_times, keyword = latency("bm25", lambda text: documents(text, mode="bm25"), task.queries)
        prepared = [index.prepare(text) for text in task.queries]
        found = [documents(query, mode="dense") for query in prepared]
        figures |= times | keyword_times
        figures["recall"] = overlap(found, [documents(query, mode="dense", approximate=False) for query in prepared])
    return figures | {"query_mb": peak.megabytes, "hybrid_ndcg": task.ndcg(rankings), "bm25_ndcg": task.ndcg(keyword)}


def search(task: Task) -> Figures:
    """Hybrid search given the vector, in LanceDB and in ragpipe. They take turns, so that both see the same machine."""
    table, vectors = lance_database(task).open_table("passages"), np.load(task.folder / "queries.npy")
    setting = json.loads((task.folder / "lancedb-setting.json").read_text())
    with Index.open(task.folder / "index") as index:
        prepared = with_vectors(index, task.queries)

        def ours(number: int, **options: Any) -> None:
            prepared[number]._terms.clear()  # LanceDB tokenizes on every pass too.
            index.search(prepared[number], **options)

        ways = {
            "lancedb": lambda number: lance_hybrid(table, task.queries[number], vectors[number], setting),
            "default": ours,
            "rrf": partial(ours, fusion="rrf"),
        }
        figures = {"as built": in_turns(ways, len(prepared))}
        first = next(iter(task.passages()))
        table.delete(f"id = '{first}'")
        index.delete(first)
        figures["after a delete"] = in_turns(ways, len(prepared))
    return figures


def in_turns(ways: dict[str, Callable[[int], object]], count: int) -> Figures:
    """Each way's median in milliseconds. The questions are dealt out among them, so that none comes twice."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for start in range(0, count, 30):
        for offset, (name, way) in enumerate(ways.items()):
            numbers = range(start + offset, min(start + 30, count), len(ways))
            times[name] += [seconds(partial(way, number)) for number in numbers]
    return {name: 1000 * statistics.median(taken) for name, taken in times.items()}


def ragpipe_fidelity(task: Task) -> Figures:
    """ragpipe's vectors against the baseline's, on the passages that the baseline does not truncate."""
    embedder, passages = load_embedder(task.model), task.passages()
    rows = [row for row, text in enumerate(passages.values()) if embedder.fits(text)]
    ids, texts = np.array(list(passages))[rows], np.array(list(passages.values()), dtype=object)[rows]
    ours = embedder.embed_documents(list(texts)), np.array([embedder.embed_query(text) for text in task.queries])
    theirs = np.load(task.folder / "vectors.npy")[rows], np.load(task.folder / "queries.npy")
    answerable = [number for number, relevant in enumerate(task.relevant) if relevant.keys() & set(ids)]

    def ndcg(documents: Any, queries: Any) -> float:
        rankings = ids[np.argsort(-queries @ documents.T)[:, :10]]
        return statistics.fmean(score("ndcg@10", list(rankings[n]), task.relevant[n]) for n in answerable)

    cosine = min(float((a * b).sum(axis=1).min()) for a, b in zip(ours, theirs, strict=True))
    return {"runtime": embedder.runtime, "lowest_cosine": cosine, "ndcg_change": ndcg(*ours) - ndcg(*theirs)}


def _hand_out_synthetic_vectors(task: Task) -> None:
    """The real model still embeds the first batches, so that its memory is counted."""
    rows = {hash(text): row for row, text in enumerate(task.passages().values())}
    real, calls = Embedder.embed_documents, itertools.count()

    def embed_documents(self: Embedder, texts: Sequence[str]) -> Any:
        if next(calls) < 3:
            real(self, texts)
        return np.load(task.folder / "vectors.npy", mmap_mode="r")[[rows.get(hash(text), 0) for text in texts]]

    Embedder.embed_documents = embed_documents


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    figures = globals()[name](Task(folder, *pickle.loads((folder / "task.pickle").read_bytes())))
    (folder / "figures.json").write_text(json.dumps(figures))
