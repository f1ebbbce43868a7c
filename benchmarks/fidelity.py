"""Hold a model's fast path and its float graph to sentence-transformers. It needs the extra `torch`.

    python benchmarks/fidelity.py jsquad [--model NAME] [--reranker NAME]

It prints the figures as JSON, and exits 1 if one is out of bounds.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ragpipe import RagpipeError
from ragpipe.evaluation.datasets import Dataset, load_dataset
from ragpipe.evaluation.metrics import score
from ragpipe.models import DEFAULT_MODEL
from ragpipe.models.cache import Task
from ragpipe.models.compile.blueprint import Blueprint
from ragpipe.models.compile.check import unit
from ragpipe.models.compile.checkpoint import Array
from ragpipe.models.compile.selection import write_graph
from ragpipe.models.model import Model
from ragpipe.models.pytorch import TorchModel
from ragpipe.models.revisions import locate
from ragpipe.models.session import Session
from ragpipe.models.windows import Window

BOUNDS = {
    "float graph: lowest cosine": (0.99999, 2),
    "share of passages with a cosine of 0.999": (0.99, 1),
    "share of questions with a cosine of 0.999": (0.99, 1),
    "change in nDCG@10": (-0.002, 0.002),
    "float graph: largest error of a logit": (0, 0.01),
    "error of a logit, P99": (0, 0.3),
}
FLOAT_SAMPLE = 40
RERANKED_QUESTIONS = 100

Figures = dict[str, float | str]


def passages(data: Dataset) -> dict[str, str]:
    return {document.id: f"{document.title}\n{document.text}".strip() for document in data.documents()}


def float_graph(model: Model, task: Task, windows: Sequence[Window]) -> Array:
    """What the graph gives with no product in 8 bits. On the user's machine, the fast path is checked against it."""
    blueprint = Blueprint(model.revision.files(), task)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        write_graph(blueprint, Path(folder))
        return Session(Path(folder), blueprint.encoder.reach).run(windows)


def compare_embedder(name: str, data: Dataset) -> Figures:
    """Both sides read each passage's first window, because sentence-transformers reads no further."""
    model, texts = Model(locate(name, None), "embed"), passages(data)
    reference, prepared = TorchModel(model.revision.files(), "embed", "cpu"), model.prepared
    documents = [model.windows(prepared.document_prefix, text)[0] for text in texts.values()]
    questions = [model.windows(prepared.query_prefix, question.text)[0] for question in data.questions]
    ours = unit(model.run(documents)), unit(model.run(questions, query=True))
    theirs = unit(reference.run(documents)), unit(reference.run(questions, query=True))

    def ndcg(document_vectors: Array, question_vectors: Array) -> float:
        rankings = np.array(list(texts))[np.argsort(-question_vectors @ document_vectors.T)[:, :10]]
        pairs = zip(rankings.tolist(), data.questions, strict=True)
        return float(np.mean([score("ndcg@10", ranking, question.relevant) for ranking, question in pairs]))

    # The last one is long enough to tell local attention from global.
    sample = [*documents[:FLOAT_SAMPLE], model.windows(prepared.document_prefix, "\n".join([*texts.values()][:12]))[0]]
    exact = (unit(float_graph(model, "embed", sample)) * unit(reference.run(sample))).sum(axis=1)
    cosines = [(left * right).sum(axis=1) for left, right in zip(ours, theirs, strict=True)]
    return {
        "runtime": f"{prepared.runtime} ({prepared.checks[-1]})",
        "float graph: lowest cosine": float(exact.min()),
        "share of passages with a cosine of 0.999": float(np.mean(cosines[0] >= 0.999)),
        "share of questions with a cosine of 0.999": float(np.mean(cosines[1] >= 0.999)),
        "lowest cosine": float(np.concatenate(cosines).min()),
        "nDCG@10": ndcg(*ours),
        "change in nDCG@10": ndcg(*ours) - ndcg(*theirs),
    }


def compare_reranker(name: str, data: Dataset) -> Figures:
    """Each question is scored with its own passage and with those of the three questions before it."""
    model, texts = Model(locate(name, None), "rerank"), passages(data)
    questions = [question for question in data.sample(RERANKED_QUESTIONS).questions if question.relevant]
    pairs = [
        model.windows(question.text, texts[next(iter(questions[n - back].relevant))])[0]
        for n, question in enumerate(questions)
        for back in range(min(4, len(questions)))
    ]
    theirs = TorchModel(model.revision.files(), "rerank", "cpu").run(pairs)
    exact = float_graph(model, "rerank", pairs[:FLOAT_SAMPLE])
    return {
        "runtime": f"{model.prepared.runtime} ({model.prepared.checks[-1]})",
        "float graph: largest error of a logit": float(np.abs(exact - theirs[:FLOAT_SAMPLE]).max()),
        "error of a logit, P99": float(np.quantile(np.abs(model.run(pairs) - theirs), 0.99)),
    }


def out_of_bounds(figures: Figures) -> list[str]:
    return [
        f"{name} is {figures[name]}, outside {low} to {high}"
        for name, (low, high) in BOUNDS.items()
        if name in figures and not low <= float(figures[name]) <= high
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", help="as for ragpipe eval, with its own documents")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="or none, to compare only the reranker")
    parser.add_argument("--reranker")
    options = parser.parse_args()
    results: dict[str, Figures] = {}
    try:
        data = load_dataset(options.dataset)
        if options.model != "none":
            results[options.model] = compare_embedder(options.model, data)
        if options.reranker:
            results[options.reranker] = compare_reranker(options.reranker, data)
    except RagpipeError as error:
        sys.exit(f"error: {error}")
    print(json.dumps(results, indent=2, ensure_ascii=False))
    faults = [f"{name}: {fault}" for name, figures in results.items() for fault in out_of_bounds(figures)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
