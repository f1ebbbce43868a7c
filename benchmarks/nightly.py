"""The nightly job: ingest, evaluate and time against a Qdrant server, and compare with the last night that passed.

Under --out it keeps latest/, reference/, history.jsonl and trend.svg. It exits 1 on a regression.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

from ragpipe import Index, RagpipeError
from ragpipe.evaluation.datasets import load_dataset

COMPOSE_FILE = Path(__file__).resolve().parent.parent / "compose.yaml"
COMPOSE_URL = "http://127.0.0.1:6333"
NIGHTS_DRAWN = 90


def ragpipe(*arguments: object) -> int:
    return subprocess.call([sys.executable, "-m", "ragpipe", *map(str, arguments)])


def start_container() -> str:
    up = ["docker", "compose", "--file", str(COMPOSE_FILE), "up", "--detach", "--wait", "qdrant"]
    if not shutil.which("docker") or subprocess.call(up):
        raise RagpipeError("Docker cannot start Qdrant here. Give a running server's address with --url.")
    return COMPOSE_URL


def measure(options: argparse.Namespace, latest: Path, reference: Path) -> bool:
    """Run `eval` and `bench` into `latest`, and say whether both passed."""
    url = options.url or start_container()
    compare = reference.exists() and not options.accept
    data = [options.dataset, "--index", url, *(["--split", options.split] if options.split else [])]
    build = {"model": options.model, "analyzer": options.analyzer}
    collection = f"ragpipe-nightly-{uuid.uuid4().hex[:12]}"
    with tempfile.TemporaryDirectory() as scratch, Index.open(url, collection) as index:
        try:
            index.ingest(load_dataset(options.dataset, options.split).corpus_file(Path(scratch)), **build)
            gate = ["--against", reference, "--gate"] if compare else []
            quality = ragpipe("eval", *data, "--collection", collection, "--out", latest, *gate)
        finally:
            index.destroy()
    flags = [word for name, value in build.items() if value for word in (f"--{name}", value)]
    against = ["--against", reference / "bench.json"] if compare else []
    speed = ragpipe("bench", *data, *flags, "--out", latest, *against)
    return not (quality or speed)


def night(latest: Path, passed: bool) -> dict[str, Any]:
    if not ((latest / "bench.json").exists() and (latest / "results.json").exists()):
        raise RagpipeError("eval or bench did not finish, for the reason above.")
    bench = json.loads((latest / "bench.json").read_bytes())
    systems = json.loads((latest / "results.json").read_bytes())["systems"]
    figures = {f"nDCG@10, {name}": systems[name]["ndcg@10"] for name in ("bm25", "hybrid") if name in systems} | {
        "query P50, ms": bench["query"]["stages"]["total"]["p50_ms"],
        "query P95, ms": bench["query"]["stages"]["total"]["p95_ms"],
        "ingest, chunks a second": bench["ingest"]["chunks_per_s"],
    }
    return {"date": bench["date"], "model": bench["setup"]["model"], "passed": passed, "figures": figures}


def trend(nights: list[dict[str, Any]]) -> str:
    """One line chart a figure. A night that failed is red."""
    shapes = []
    for row, name in enumerate(nights[-1]["figures"]):
        known = [(number, entry) for number, entry in enumerate(nights) if name in entry["figures"]]
        values = [entry["figures"][name] for _, entry in known]
        low, high, top = min(values) * 0.98, max(values) * 1.02, 40 + row * 120
        places = [
            (70 + 620 * number / max(1, len(nights) - 1), top + 70 - 70 * (value - low) / (high - low or 1))
            for (number, _), value in zip(known, values, strict=True)
        ]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
        shapes += [
            f'<text x="12" y="{top - 14}" font-weight="bold">{name}: {values[-1]:.4g}</text>',
            f'<text x="12" y="{top + 8}" fill="#555">{high:.4g}</text>',
            f'<text x="12" y="{top + 72}" fill="#555">{low:.4g}</text>',
            f'<polyline points="{line}" fill="none" stroke="#1f5fbf"/>',
        ]
        for (x, y), (_, entry) in zip(places, known, strict=True):
            shapes.append(
                f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{"#1f5fbf" if entry["passed"] else "#c62828"}"/>'
            )
    bottom = 30 + 120 * len(nights[-1]["figures"])
    shapes.append(f'<text x="70" y="{bottom - 12}">{nights[0]["date"][:10]}</text>')
    shapes.append(f'<text x="690" y="{bottom - 12}" text-anchor="end">{nights[-1]["date"][:10]}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{bottom}" font-family="sans-serif" '
        f'font-size="13"><rect width="100%" height="100%" fill="#fff"/>{"".join(shapes)}</svg>\n'
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", default="jsquad", help="as for ragpipe bench (default: jsquad)")
    parser.add_argument("--url", help="a Qdrant server (default: start the one of compose.yaml)")
    parser.add_argument("--out", type=Path, default=Path("nightly"))
    parser.add_argument("--accept", action="store_true", help="take this run as the reference without comparing")
    for name in ("split", "model", "analyzer"):
        parser.add_argument(f"--{name}")
    options = parser.parse_args()

    latest, reference, history = (options.out / name for name in ("latest", "reference", "history.jsonl"))
    shutil.rmtree(latest, ignore_errors=True)
    try:
        passed = measure(options, latest, reference)
        entry = night(latest, passed)
    except RagpipeError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    with history.open("a", encoding="utf-8") as file:
        print(json.dumps(entry), file=file)
    nights = [json.loads(line) for line in history.read_text(encoding="utf-8").splitlines()]
    (options.out / "trend.svg").write_text(trend(nights[-NIGHTS_DRAWN:]), encoding="utf-8")
    # A night that failed is no reference: the next one would pass with the same fault.
    if passed:
        shutil.copytree(latest, reference, dirs_exist_ok=True)
    print("Passed." if passed else "Failed. If the change is meant, run this once with --accept.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
