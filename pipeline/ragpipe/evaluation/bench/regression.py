"""Compare two benchmark results. A slowdown counts only if it is well beyond what both runs show to be noise."""

import json
import statistics
from pathlib import Path
from typing import Any

from ragpipe.errors import RagpipeError

Result = dict[str, Any]

_SAME = ("dataset", "split", "queries", "store", "model", "reranker")
_SLOWER = 1.3
_SLOWER_SINGLE_RUN = 1.5
_LEAST_MS = 1.0
_LEAST_SINGLE_RUN_MS = 500.0
_MORE_MEMORY = 1.3
_LEAST_MB = 100.0
_NDCG_FALL = 0.005
_RECALL_FALL = 0.02


def load(path: Path) -> Result:
    try:
        result: Result = json.loads(path.read_bytes())
        regressions(result, result)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise RagpipeError(
            f"{path} is not a result of `ragpipe bench`. Give the bench.json of an earlier --out."
        ) from None
    return result


def regressions(now: Result, before: Result) -> list[str]:
    for name in _SAME:
        if now["setup"][name] != before["setup"][name]:
            raise RagpipeError(
                f"The runs cannot be compared: {name} was {before['setup'][name]}, and is now {now['setup'][name]}."
            )
    # A slower machine is allowed for. A faster one is not held against the program: not every stage gains alike.
    pace = max(1.0, now["machine"]["reference_ms"] / before["machine"]["reference_ms"])
    found = []

    def grew(what: str, new: float, old: float, limit: float, least: float, unit: str) -> None:
        if new > limit and new - old > least:
            found.append(f"{what} rose from {old:,.1f} to {new:,.1f} {unit}")

    for stage, old in before["query"]["stages"].items():
        if new := now["query"]["stages"].get(stage):
            # Even the best round is slower than the usual round was, by a margin, and than the worst round was.
            limit = pace * max(_SLOWER * statistics.median(old["rounds_ms"]), *old["rounds_ms"])
            if min(new["rounds_ms"]) > limit:
                grew(f"query {stage} P50", new["p50_ms"], old["p50_ms"], limit, _LEAST_MS, "ms")
    for what, new_ms, old_ms in (
        ("ingest", now["ingest"]["seconds"] * 1000, before["ingest"]["seconds"] * 1000),
        ("cold start", now["query"]["cold_start_ms"], before["query"]["cold_start_ms"]),
    ):
        grew(what, new_ms, old_ms, old_ms * pace * _SLOWER_SINGLE_RUN, _LEAST_SINGLE_RUN_MS, "ms")
    for part in ("ingest", "query"):
        new_mb, old_mb = now[part]["peak_memory_mb"], before[part]["peak_memory_mb"]
        grew(f"{part} memory", new_mb, old_mb, old_mb * _MORE_MEMORY, _LEAST_MB, "MB")

    new, old = now["quality"], before["quality"]
    scores = [(f"{name} nDCG@10", new["ndcg@10"][name], value, _NDCG_FALL) for name, value in old["ndcg@10"].items()]
    if old["approximate_recall@10"] is not None:
        scores.append(
            ("approximate recall@10", new["approximate_recall@10"], old["approximate_recall@10"], _RECALL_FALL)
        )
    return found + [
        f"{what} fell from {was:.4f} to {value:.4f}" for what, value, was, most in scores if was - value > most
    ]
