"""Choose fusion settings, and estimate the gain on questions that took no part in the choice."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ragpipe.errors import UsageError
from ragpipe.evaluation import corpus
from ragpipe.evaluation.comparing import Pair, Scores, compare
from ragpipe.evaluation.questions import Dataset
from ragpipe.evaluation.refusion import Refusion
from ragpipe.evaluation.results import Comparison, MissingLabel
from ragpipe.index import Index
from ragpipe.ingest.report import Progress
from ragpipe.records import Caller
from ragpipe.search.fusion import Fusion

METRIC = "ndcg@10"
NOTHING_TO_FUSE = "Without a dense model there is nothing to fuse. To add one: ragpipe reindex --model NAME"
_FOLDS = 5
_REPEATS = 10
_SINGLE = {"bm25": Fusion(weights=(0.0, 1.0)), "dense": Fusion(weights=(1.0, 0.0))}


@dataclass(frozen=True, slots=True)
class Tuning:
    """What `ragpipe tune` found."""

    dataset: str
    model: str
    default: Fusion
    best: Fusion
    """The highest scorer on all the questions."""
    chosen: Fusion
    """`best` if its gain is real, and otherwise `default`."""
    gain: Comparison
    single: dict[str, float]
    """Each retriever alone, with exact matches first as in every hybrid search."""
    settings_tried: int
    missing_labels: Sequence[MissingLabel]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"held_out": {"default": self.gain.baseline_score, "tuned": self.gain.score}}


def grid() -> list[Fusion]:
    """The settings to try. Of equal scorers the earlier wins, so the cheaper and more even ones come first."""
    shares = [(tenths / 10, (10 - tenths) / 10) for tenths in (5, 4, 6, 3, 7, 2, 8, 1, 9)]
    # In RRF a weight divides the rank, so the larger one stays 1 and k keeps its meaning.
    ratios = [(1.0, 1.0), *(pair for weight in (0.5, 0.25, 0.1) for pair in ((weight, 1.0), (1.0, weight)))]
    settings = []
    for depth in (50, 20, 100):
        settings += [Fusion(method, weights=pair, candidates=depth) for pair in shares for method in ("linear", "dbsf")]
        settings += [Fusion("rrf", k, pair, depth) for pair in ratios for k in (10, 2, 60)]
    return [*settings, *_SINGLE.values()]


def tune(index: Index, dataset: Dataset, default: Fusion, caller: Caller, progress: Progress) -> Tuning:
    """Searches once for each question, and changes nothing in the index."""
    survey = corpus.survey(index, dataset, caller)
    if survey.model == "none":
        raise UsageError(NOTHING_TO_FUSE)
    labelled = [pair for pair in zip(dataset.questions, survey.labels.relevant, strict=True) if pair[1]]
    if len(labelled) < _FOLDS:
        raise UsageError(f"Tuning needs at least {_FOLDS} labelled questions, and {dataset.name} has {len(labelled)}.")
    settings = list(dict.fromkeys([default, *grid()]))
    refusion = Refusion(settings)
    scores = np.empty((len(labelled), len(settings)))
    for number, (question, relevant) in enumerate(labelled):
        lists = index.candidates(question.text, refusion.depth, caller=caller)
        scores[number] = refusion.scores(METRIC, lists, relevant)
        progress("Searching", number + 1, len(labelled))
    gain = held_out_gain(scores, [frozenset(relevant) for _, relevant in labelled])
    best = settings[_best(scores.sum(axis=0))]
    return Tuning(
        dataset=dataset.name,
        model=survey.model,
        default=default,
        best=best,
        chosen=best if gain.verdict == "better" else default,
        gain=gain,
        single={name: float(scores[:, settings.index(setting)].mean()) for name, setting in _SINGLE.items()},
        settings_tried=len(settings),
        missing_labels=survey.labels.missing,
    )


def held_out_gain(scores: Scores, topics: Sequence[Hashable]) -> Comparison:
    """Repeated cross-validation of "take the best column" against the first column. Each row is a question.

    Questions of one topic stay in one fold, or a paraphrase would help to choose the setting that it is scored on.
    """
    numbers = {topic: number for number, topic in enumerate(dict.fromkeys(topics))}
    groups = np.array([numbers[topic] for topic in topics]) if len(numbers) >= _FOLDS else np.arange(len(topics))
    random, totals, tuned = np.random.default_rng(0), scores.sum(axis=0), np.zeros(len(scores))
    for _ in range(_REPEATS):
        folds = random.permutation(groups.max() + 1)[groups] % _FOLDS
        for fold in range(_FOLDS):
            held = scores[folds == fold]
            tuned[folds == fold] += held[:, _best(totals - held.sum(axis=0))] / _REPEATS
    return compare([Pair("tuned", "default", METRIC, tuned, scores[:, 0])])[0]


def _best(totals: Scores) -> int:
    return int(totals.round(9).argmax())
