"""What shards cost BM25 on a server, where each one counts IDF by itself.

python benchmarks/shards.py BEIR_FOLDER URL
"""

import argparse
import json
import statistics
import tempfile
import uuid
from pathlib import Path

from ragpipe import Index
from ragpipe.evaluation.datasets import Dataset, load_dataset
from ragpipe.evaluation.metrics import score


def rankings(url: str, dataset: Dataset, corpus: Path, shards: int) -> list[list[str]]:
    with Index.open(url, f"ragpipe-bench-{uuid.uuid4().hex[:12]}") as index:
        try:
            index.ingest(corpus, model="none", shards=shards)
            hits = (index.search(question.text).hits for question in dataset.questions)
            return [list(dict.fromkeys(hit.doc_id for hit in found)) for found in hits]
        finally:
            index.destroy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("url")
    options = parser.parse_args()
    dataset, with_one = load_dataset(options.dataset).sample(500), list[list[str]]()
    with tempfile.TemporaryDirectory() as scratch:
        for shards in (1, 2, 4, 8):
            found = rankings(options.url, dataset, dataset.corpus_file(Path(scratch)), shards)
            with_one = with_one or found
            gains = (score("ndcg@10", ranking, q.relevant) for ranking, q in zip(found, dataset.questions, strict=True))
            same = statistics.fmean(a[:1] == b[:1] for a, b in zip(found, with_one, strict=True))
            print(json.dumps({"shards": shards, "ndcg@10": statistics.fmean(gains), "same_first_hit": same}))


if __name__ == "__main__":
    main()
