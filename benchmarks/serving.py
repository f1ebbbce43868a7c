"""Time `ragpipe serve` and `ragpipe mcp` on loopback: each route, several processes, and searches beside an ingest.

    python benchmarks/serving.py JSQUAD_BEIR_FOLDER --model NAME

It prints one line of JSON for each size, and exits 1 if any of them lists something under "missed".
"""

import argparse
import asyncio
import http.client
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
import psutil
from mcp import Client, StdioServerParameters

from ragpipe import Index
from ragpipe.evaluation.datasets import load_dataset

CLIENTS = 8
FOLDERS = 10
BESIDE = ("beside short ingests", "beside one long ingest")
BESIDE_ADDS = "two processes beside small adds"
CHANGING_RECORDS = 2_000
RAGPIPE = [sys.executable, "-m", "ragpipe"]


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    port: int

    def connect(self) -> closing[http.client.HTTPConnection]:
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))


@contextmanager
def serving(location: Path) -> Iterator[Server]:
    with psutil.Popen([*RAGPIPE, "serve", "--index", location, "--port", "0"], stderr=subprocess.PIPE) as process:
        try:
            announcement = next(line for line in process.stderr if line.startswith(b"Serving on"))
            # It logs each request, and would stop once the pipe is full.
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield Server(process, int(announcement.rsplit(b":", 1)[1].strip(b"/\r\n")))
        finally:
            process.terminate()


def send(connection: http.client.HTTPConnection, path: str, body: object = None) -> None:
    """Raises unless the reply is a good one, so that a quick failure is never timed as a search."""
    content = json.dumps(body).encode() if body else None
    connection.request("POST" if body else "GET", path, content, {"Content-Type": "application/json"})
    response = connection.getresponse()
    reply = json.loads(response.read())
    if response.status != 200 or reply.get("hits") == []:
        raise SystemExit(f"{path} answered {response.status}: {reply}")


def milliseconds(call: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    call(*arguments)
    return (time.perf_counter() - started) * 1000


def write_passages(path: Path, sentences: list[str], count: int, seed: int) -> Path:
    """Records of two sentences drawn at random, so that a corpus of any size has the words of a real one."""
    chance = random.Random(seed)
    records = ({"_id": f"{path.stem}-{n}", "text": "".join(chance.sample(sentences, 2))} for n in range(count))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    return path


def one_client(location: Path, server: Server, questions: Iterator[str]) -> dict[str, float]:
    """The median of each way to ask, taken in turns so that all of them see the same machine."""
    dify = {"knowledge_id": "all", "retrieval_setting": {"top_k": 10}}
    with Index.open(location) as index, server.connect() as connection:
        page = {"k": 20, "per_file": 5, "snippets": True}
        ways: dict[str, Callable[[str], object]] = {
            "in process": index.search,
            "/search": lambda text: send(connection, "/search", {"query": text}),
            "/search in a folder": lambda text: send(connection, "/search", {"query": text, "folder": "docs/0"}),
            "/search of the page": lambda text: send(connection, "/search", {"query": text, **page}),
            "/context": lambda text: send(connection, "/context", {"query": text}),
            "/retrieval": lambda text: send(connection, "/retrieval", {"query": text, **dify}),
            "/documents": lambda text: send(connection, f"/documents/0-0?{urlencode({'query': text})}"),
            "/facets": lambda _: send(connection, "/facets"),
            "/health": lambda _: send(connection, "/health"),
        }
        times: dict[str, list[float]] = {name: [] for name in ways}
        for name, way in [*ways.items()] * 4:
            times[name] += [milliseconds(way, text) for text in itertools.islice(questions, 50)]
    return {name: round(statistics.median(taken), 2) for name, taken in times.items()}


async def over_mcp(location: Path, questions: Iterator[str]) -> dict[str, float]:
    arguments = [*RAGPIPE[1:], "mcp", "--index", str(location)]
    calls = {"search": [{"query": next(questions)} for _ in range(200)], "read_document": [{"doc_id": "0-0"}] * 200}
    medians = {}
    async with Client(StdioServerParameters(command=RAGPIPE[0], args=arguments, env=dict(os.environ))) as client:
        for tool, inputs in calls.items():
            times = []
            for given in inputs:
                started = time.perf_counter()
                if (result := await client.call_tool(tool, given)).is_error:
                    raise SystemExit(f"{tool} failed: {result.content}")
                times.append((time.perf_counter() - started) * 1000)
            medians[f"MCP {tool}"] = round(statistics.median(times), 2)
    return medians


def under_load(
    servers: list[Server], questions: Iterator[str], seconds: float, done: Callable[[], bool] = lambda: True
) -> dict[str, float]:
    """The clients are shared out among the servers. Each asks again at once, for `seconds` and until `done`."""
    started = time.monotonic()

    def client(number: int) -> list[float]:
        times: list[float] = []
        with servers[number % len(servers)].connect() as connection:
            while time.monotonic() < started + seconds or not done():
                times.append(milliseconds(send, connection, "/search", {"query": next(questions)}))
        return times

    with ThreadPoolExecutor(CLIENTS) as pool:
        times = np.concatenate(list(pool.map(client, range(CLIENTS))))
    p50, p99 = np.percentile(times, [50, 99]).round(1).tolist()
    return {
        "per_second": round(len(times) / (time.monotonic() - started), 1),
        "p50_ms": p50,
        "p99_ms": p99,
        "server_mb": round(servers[0].process.memory_info().rss / 1e6),
    }


def measure(folder: Path, sentences: list[str], questions: Iterator[str], size: int, options: Any) -> dict[str, Any]:
    location = folder / "index"
    for number in range(FOLDERS):
        write_passages(folder / f"docs/{number}/{number}.jsonl", sentences, size // FOLDERS, number)
    with Index.open(location) as index:
        index.ingest(folder / "docs", model=options.model)
        result: dict[str, Any] = {"model": index.model and index.model.name, "chunks": index.status()["chunks"]}

    def ingest(name: str, records: int, seed: int) -> None:
        command = [*RAGPIPE, "ingest", write_passages(folder / name, sentences, records, seed), "--index", location]
        subprocess.run(command, check=True, capture_output=True, timeout=3600)

    def double_the_index() -> dict[str, float]:
        return {"ingests": 1, "seconds_each": round(milliseconds(ingest, "new.jsonl", size, -1000) / 1000, 1)}

    def keep_ingesting() -> dict[str, float]:
        """Whole runs, each of which replaces every record of a file."""
        started, runs = time.monotonic(), 0
        while runs < 2 or time.monotonic() < started + options.seconds:
            ingest("changing.jsonl", CHANGING_RECORDS, FOLDERS + runs)
            runs += 1
        return {"ingests": runs, "seconds_each": round((time.monotonic() - started) / runs, 1)}

    def keep_adding() -> dict[str, float]:
        """One small document a second, from a program that keeps the index open."""
        times = []
        with Index.open(location) as index:
            for number in range(round(options.seconds)):
                times.append(milliseconds(index.add, [{"id": f"added-{number}", "text": sentences[number]}]))
                time.sleep(max(0, 1 - times[-1] / 1000))
        return {"adds": len(times), "add_p50_ms": round(statistics.median(times), 1)}

    result["p50_ms"] = asyncio.run(over_mcp(location, questions))
    with serving(location) as server:
        result["p50_ms"] |= one_client(location, server, questions)
        result["one process"] = under_load([server], questions, options.seconds)
        with ExitStack() as stack:
            others = [stack.enter_context(serving(location)) for _ in range(2)]
            result["three processes"] = under_load([server, *others], questions, options.seconds)
        with serving(location) as second, ThreadPoolExecutor(1) as pool:
            result["two processes"] = under_load([server, second], questions, options.seconds)
            adds = pool.submit(keep_adding)
            result[BESIDE_ADDS] = under_load([server, second], questions, 0, adds.done) | adds.result()
        with ThreadPoolExecutor(1) as pool:
            for name, job in zip(BESIDE, (keep_ingesting, double_the_index), strict=True):
                ingests = pool.submit(job)
                result[name] = under_load([server], questions, 0, ingests.done) | ingests.result()
    return result


def missed(result: dict[str, Any]) -> list[str]:
    alone, three, beside = (result[name] for name in ("one process", "three processes", BESIDE[0]))
    in_process, over_http = result["p50_ms"]["in process"], result["p50_ms"]["/search"]
    targets = {
        "HTTP adds at most a third to a search with a model": not result["model"] or over_http <= in_process * 4 / 3,
        "three processes keep 80% of one's throughput": three["per_second"] >= 0.8 * alone["per_second"],
        **{
            f"P99 {name} is at most three times that without": result[name]["p99_ms"] <= 3 * alone["p99_ms"]
            for name in BESIDE
        },
        f"P99 of {BESIDE_ADDS} is at most three times that without": (
            result[BESIDE_ADDS]["p99_ms"] <= 3 * result["two processes"]["p99_ms"]
        ),
        "memory grows by at most a tenth beside short ingests": beside["server_mb"] <= 1.1 * alone["server_mb"],
    }
    return [target for target, met in targets.items() if not met]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--model")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 20_000], help="records in the index")
    parser.add_argument("--seconds", type=float, default=20, help="of each load")
    options = parser.parse_args()
    # All of them, since a server answers a question that it has met more quickly.
    texts = [question.text for question in load_dataset(options.dataset).questions]
    questions = itertools.cycle(random.Random(0).sample(texts, len(texts)))
    lines = Path(options.dataset, "corpus.jsonl").read_bytes().splitlines()
    sentences = sorted({sentence for line in lines for sentence in re.findall("[^。]+。", json.loads(line)["text"])})
    failed = False
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            result = measure(Path(scratch), sentences, questions, size, options)
        result["missed"] = missed(result)
        print(json.dumps(result), flush=True)
        failed |= bool(result["missed"])
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
