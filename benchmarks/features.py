"""Time each command and each kind of query on a lexical index of 5,000 records and on one of 50,000.

    python benchmarks/features.py /usr/share [--earlier COMMAND] [--url URL] [--sizes N...]

The records are those of large_corpus.py. `--earlier` also times a first ingest by another ragpipe, and `--url` puts the
index on a server. Each result is a line of JSON.
"""

import argparse
import itertools
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path
from typing import Any

import large_corpus
from contenders import Figures, latency, seconds

from ragpipe import Caller, Index

RAGPIPE = [sys.executable, "-m", "ragpipe"]
ADD_ONE = """
import sys, uuid
from ragpipe import Index
with Index.open(*sys.argv[1:]) as index:
    index.add([{"id": uuid.uuid4().hex, "text": "有給休暇は前日までに申請する。"}])
"""


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def save(path: Path, texts: list[str], first: int = 0) -> Path:
    lines = (json.dumps({"_id": f"p{n}", "text": text}, ensure_ascii=False) for n, text in enumerate(texts, first))
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def commands(address: tuple[str, str], scratch: Path, texts: list[str]) -> Figures:
    """Seconds, as whole commands. A short one is the median of three."""
    corpus, numbers = save(scratch / "records.jsonl", texts), itertools.count()

    def ragpipe(*arguments: object) -> None:
        run(*RAGPIPE, *arguments, "--index", address[0], "--collection", address[1])

    def ingest_one_file() -> None:
        path = scratch / f"note{next(numbers)}.txt"
        path.write_text("経費は月末までに精算する。", encoding="utf-8")
        ragpipe("ingest", path)

    figures = {"first ingest": seconds(lambda: ragpipe("ingest", corpus, "--model", "none"))}
    short = {
        "second sync": lambda: ragpipe("ingest", corpus),
        "ingest one file": ingest_one_file,
        "add one": lambda: run(sys.executable, "-c", ADD_ONE, *address),
        "delete one": lambda: ragpipe("delete", f"p{next(numbers)}"),
        "status": lambda: ragpipe("status"),
        "list": lambda: ragpipe("list"),
        "query": lambda: ragpipe("query", "ファイルを開く"),
    }
    figures |= {name: seconds(action, 3) for name, action in short.items()}
    long = {
        "append a record": lambda: ragpipe("ingest", save(corpus, ["休暇"], len(texts))),
        "export": lambda: ragpipe("export", "--out", scratch / "backup.jsonl"),
        "check": lambda: ragpipe("check"),
    }
    return figures | {name: seconds(action) for name, action in long.items()}


def first_ingests_in_turns(corpus: Path, earlier: list[str]) -> Figures:
    """Into a folder, also with `--url`. The median of five each, since a shared machine's pace drifts."""
    commands = {"first ingest, in turns": RAGPIPE, "first ingest, earlier": earlier}
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _, (name, command) in itertools.product(range(5), commands.items()):
        with tempfile.TemporaryDirectory() as folder:
            times[name].append(seconds(partial(run, *command, "ingest", corpus, "--model", "none", "--index", folder)))
    return {name: statistics.median(taken) for name, taken in times.items()} | {"each first ingest": times}


def in_process(index: Index, texts: list[str]) -> Figures:
    """Milliseconds."""
    queries, numbers = large_corpus.queries(texts, 100), itertools.count()

    def timed(name: str, items: list[str] = queries, **options: Any) -> Figures:
        index.close()  # It would remember these queries.
        return latency(name, lambda query: index.search(query, **options), items)[0]

    figures = timed("search") | timed("folder", folder="records.jsonl") | timed("where", where="doc_id!=p9")
    figures |= timed("phrase", [f'"{query[:6].replace(chr(34), " ")}" {query[6:]}' for query in queries])
    figures["add_p50_ms"] = 1000 * seconds(lambda: index.add([{"id": f"a{next(numbers)}", "text": texts[0]}]), 21)
    index.add([{"id": f"hr{n}", "text": text[::-1], "acl": ["hr"]} for n, text in enumerate(texts[: len(texts) // 50])])
    copies = [{"id": f"copy{n}", "text": text[::-1]} for n, text in enumerate(texts[: len(texts) // 50])]
    figures["holding back copies, ms each"] = 1000 * seconds(lambda: index.add(copies)) / len(copies)
    figures |= timed("restricted", caller=Caller(groups=("hr",))) | timed("unprivileged")
    return {name: value for name, value in figures.items() if "p95" not in name}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("share", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[5_000, 50_000])
    for name in ("--earlier", "--url"):
        parser.add_argument(name)
    options = parser.parse_args()
    passages = large_corpus.passages(options.share)
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            scratch, texts = Path(folder), passages[:size]
            address = options.url or str(scratch / "index"), f"ragpipe-bench-{uuid.uuid4().hex[:12]}"
            with Index.open(*address) as index:
                try:
                    figures = commands(address, scratch, texts)
                    figures |= {"bytes": index.status()["bytes"]} | in_process(index, texts)
                finally:
                    index.destroy()
            if options.earlier:
                figures |= first_ingests_in_turns(scratch / "records.jsonl", shlex.split(options.earlier))
        print(json.dumps({"records": size, **figures}), flush=True)


if __name__ == "__main__":
    main()
