"""ragpipe against the usual script, LanceDB and bm25s: one run, the same data, one system at a time.

    python benchmarks/peers.py JSQUAD_BEIR_FOLDER --model NAME [--large /usr/share]

It prints every figure as JSON, lists the targets on stderr, and exits 1 if one is missed.
"""

import argparse
import json
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import large_corpus
import numpy as np

from ragpipe.evaluation.bench.measures import machine
from ragpipe.evaluation.datasets import load_dataset
from ragpipe.models import DEFAULT_MODEL, load_embedder

Results = dict[str, dict[str, Any]]
SYSTEMS = ("baseline", "ragpipe_ingest", "lancedb", "ragpipe_query", "search", "bm25s")


def contest(folder: Path, systems: tuple[str, ...], *task: object) -> Results:
    (folder / "task.pickle").write_bytes(pickle.dumps(task))
    results: Results = {}
    for name in systems:
        command = [sys.executable, Path(__file__).with_name("contenders.py"), name, folder]
        subprocess.run(command, check=True, stdout=sys.stderr)
        figures = json.loads((folder / "figures.json").read_text())
        results.setdefault(name.partition("_")[0], {}).update(figures)
        print(folder.name, name, figures, file=sys.stderr)
    return results


def targets(result: dict[str, Any]) -> Iterator[tuple[str, float, str, float]]:
    """What is measured, its value, and its bound."""

    def faster(size: str, peer: str, figure: str) -> float:
        return result[size][peer][figure] / result[size]["ragpipe"][figure]

    ours = result["small"]["ragpipe"]
    yield "ingest, times faster than the baseline", faster("small", "baseline", "ingest_s"), ">=", 3.5
    yield "lexical ingest, times rank_bm25's time", 1 / faster("small", "baseline", "lexical_ingest_s"), "<=", 3
    yield "hybrid query, times faster than the baseline", faster("small", "baseline", "hybrid_p50_ms"), ">=", 4
    for size in {"small", "large"} & result.keys():
        for state, times in result[size]["search"].items():
            for fusion, bound in (("default", 2), ("rrf", 3)):
                ratio = times["lancedb"] / times[fusion]
                yield f"{size}, {state}: {fusion} search, times faster than LanceDB", ratio, ">=", bound
    yield "cold query, times faster than the baseline", faster("small", "baseline", "cold_s"), ">=", 6
    yield "lowest cosine to fp32", ours["lowest_cosine"], ">=", 0.999
    yield "change in nDCG@10 from fp32", abs(ours["ndcg_change"]), "<=", 0.002
    if "large" in result:
        ours = result["large"]["ragpipe"]
        yield "large: hybrid query, times faster", faster("large", "baseline", "hybrid_p50_ms"), ">=", 25
        yield "large: P95 over P50", ours["hybrid_p95_ms"] / ours["hybrid_p50_ms"], "<=", 2
        yield "large: storing, times LanceDB's time", 1 / faster("large", "lancedb", "store_s"), "<=", 2
        yield "large: approximate recall@10", ours["recall"], ">=", 0.98
        yield "large: peak MB of ingest", ours["ingest_mb"], "<=", 2500
        yield "large: peak MB of queries", ours["query_mb"], "<=", 1500


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--large", type=Path, metavar="SHARE", help="also 100,000 passages; see large_corpus.py")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build the indexes in this new folder, and leave them")
    options = parser.parse_args()

    dataset = load_dataset(options.dataset).sample(500)
    texts = [question.text for question in dataset.questions]
    result: dict[str, Any] = {"model": options.model, "machine": machine()}
    load_embedder(options.model)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.keep or temporary
        small, large = Path(scratch, "small"), Path(scratch, "large")
        small.mkdir(parents=True)
        shutil.copyfile(dataset.corpus_file(Path(scratch)), small / "corpus.jsonl")
        relevant = [dict(question.relevant) for question in dataset.questions]
        result["small"] = contest(small, (*SYSTEMS, "ragpipe_fidelity"), options.model, texts, relevant)
        if options.large:
            large.mkdir()
            passages = large_corpus.passages(options.large)
            records = (json.dumps({"_id": str(n), "title": "", "text": text}) for n, text in enumerate(passages))
            (large / "corpus.jsonl").write_text("\n".join(records))
            np.save(large / "vectors.npy", large_corpus.vectors(np.load(small / "vectors.npy")))
            asked = texts[::5] + large_corpus.queries(passages, 100)
            result["large"] = contest(large, SYSTEMS, options.model, asked, [])
    print(json.dumps(result, indent=1))
    missed = 0
    for name, value, relation, bound in targets(result):
        met = value >= bound if relation == ">=" else value <= bound
        missed += not met
        print(f"{'met   ' if met else 'MISSED'} {name}: {value:.4g} (target {relation} {bound})", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
