"""Times each kind of search, and `eval` and `tune`, on a small index and a large one. Prints JSON.

    python benchmarks/searching.py BEIR_FOLDER --model NAME

The large index repeats the folder's passages, so nothing more is embedded. Searches are given their vectors.
"""

import json
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
from contenders import latency, seconds, with_vectors

from ragpipe import Caller, Document, Index
from ragpipe.evaluation.datasets import load_dataset
from ragpipe.models import DEFAULT_MODEL

OPTIONS: dict[str, dict[str, Any]] = {
    "default": {},
    "rrf": {"fusion": "rrf"},
    "bm25": {"mode": "bm25"},
    "where_a_tenth": {"where": "shelf=3"},
    "where_nine_tenths": {"where": "shelf!=3"},
    "per_file": {"per_file": 1},
    "explain": {"explain": True},
}


def repeated(documents: Sequence[Document], copies: int) -> Iterator[dict[str, Any]]:
    for copy in range(copies):
        for number, document in enumerate(documents):
            name = f"{document.id}-{copy}" if copy else document.id
            yield {"id": name, "title": document.title, "text": document.text, "shelf": number % 10}


def with_a_phrase(text: str) -> str:
    return '"{}" {}'.format(max(re.findall(r"[^\Wぁ-ゖ]+", text), key=len, default=text), text)


def searches(index: Index, texts: Sequence[str], reranker: str | None) -> dict[str, float]:
    figures: dict[str, float] = {}
    plain, quoting = with_vectors(index, texts), with_vectors(index, map(with_a_phrase, texts))
    for name, options in OPTIONS.items():
        figures |= latency(name, partial(index.search, **options), plain)[0]
        index.close()
    figures |= latency("phrase", index.search, quoting)[0]
    if reranker:
        figures |= latency("rerank", partial(index.search, rerank=reranker), plain[:10])[0]
    index.add([{"id": "hidden", "text": "人事", "acl": ["hr"]}, {"id": "secret", "text": "法務", "acl": ["legal"]}])
    figures |= latency("restricted", partial(index.search, caller=Caller(groups=("hr",))), plain)[0]
    index.delete(["hidden", "secret"])
    return figures


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
@click.option("--reranker", help="Time this one too.")
@click.option("--times", default=10, show_default=True, help="How much larger the large index is.")
@click.option("--questions", default=100, show_default=True)
def main(folder: Path, model: str, reranker: str | None, times: int, questions: int) -> None:
    dataset = load_dataset(folder).sample(questions)
    documents, texts = list(dataset.documents()), [question.text for question in dataset.questions]
    result: dict[str, Any] = {"model": model}
    with tempfile.TemporaryDirectory() as scratch:
        for size, copies in (("small", 1), ("large", times)):
            with Index.open(Path(scratch, size)) as index:
                started = time.perf_counter()
                chunks = index.add(repeated(documents, copies), model=model).chunks
                result[size] = {
                    "chunks": chunks,
                    "add_s": time.perf_counter() - started,
                    "eval_s": seconds(partial(index.eval, folder, sample=questions)),
                    "tune_s": seconds(partial(index.tune, folder, sample=questions)),
                    **searches(index, texts, reranker),
                }
    click.echo(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
