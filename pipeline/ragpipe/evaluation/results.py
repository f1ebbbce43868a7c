"""What an evaluation found. The terminal, the JSON and the report all show these records."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ragpipe.evaluation.metrics import parse_metric

FORMAT = 1
EARLIER = " (before)"
"""Added to a system's name for its figures in the run or index that today's is compared with."""

FLATTERING = (
    "These figures flatter: most labels name only a long file, so any passage of that file counts as right. "
    "Add a page, an article or a phrase to each label."
)

Figures = dict[str, float]


@dataclass(frozen=True, slots=True)
class Outcome:
    """How every system did on one question."""

    id: str
    text: str
    type: str
    critical: bool
    labels: Mapping[str, Mapping[str, int]]
    """As the user wrote them."""
    relevant: Mapping[str, int]
    """The documents, files or places that they stand for in this index. Empty for an unanswerable question."""
    ranks: dict[str, int | None]
    """The rank of the first relevant document in each system; None if it is beyond the evaluation's depth."""
    rankings: Mapping[str, Sequence[str]]


@dataclass(frozen=True, slots=True)
class Comparison:
    """One system against a baseline, on one metric and the same questions."""

    system: str
    baseline: str
    metric: str
    queries: int
    score: float
    baseline_score: float
    difference: float
    interval: tuple[float, float]
    p: float
    p_holm: float
    verdict: str


@dataclass(frozen=True, slots=True)
class Moves:
    """The questions whose answer rose or fell against a baseline, by id, largest move first."""

    system: str
    baseline: str
    rescued: Sequence[str]
    dragged: Sequence[str]


@dataclass(frozen=True, slots=True)
class Group:
    """The figures for the questions of one type."""

    queries: int
    systems: dict[str, Figures]
    comparisons: Sequence[Comparison]


@dataclass(frozen=True, slots=True)
class Unanswerable:
    """The questions with no label, and the share of them for which each system returned nothing."""

    queries: int
    returned_nothing: Figures


@dataclass(frozen=True, slots=True)
class MissingLabel:
    """A label that points to nothing that the caller can find. It counts as a relevant document that was missed."""

    query: str
    label: str
    reason: str


@dataclass(frozen=True, slots=True)
class Setting:
    """What was measured."""

    dataset: str
    split: str
    credit: str
    model: str
    documents: int
    index: Mapping[str, Any]
    in_use: str
    """The system that stands for a plain `ragpipe query`."""
    metrics: Sequence[str]
    """Those that are tested. The first decides the charts, and its k is the "top k" for critical questions."""
    depth: int
    flattering: bool = False
    """Most labels name only a long file, so any passage of it counts as right, and the figures are too high."""

    @property
    def k(self) -> int:
        return parse_metric(self.metrics[0])[1]


@dataclass(frozen=True, slots=True)
class Evaluation:
    """Everything that `ragpipe eval` reports."""

    setting: Setting
    queries: int
    """The answerable questions, which are the ones in every mean."""
    systems: dict[str, Figures]
    comparisons: Sequence[Comparison]
    moves: Sequence[Moves]
    types: dict[str, Group]
    unanswerable: Unanswerable
    missing_labels: Sequence[MissingLabel]
    questions: Sequence[Outcome]
    against: str = ""
    gate: Sequence[str] | None = None
    """The reasons to fail the gate. None if there is no gate."""

    @property
    def cautions(self) -> list[str]:
        """What a reader of the figures should know."""
        return [FLATTERING] * self.setting.flattering

    def to_json(self, *, rankings: bool = True) -> dict[str, Any]:
        """The content of results.json; `--json` leaves out the rankings."""
        # asdict would copy every ranking, id by id.
        summary = asdict(replace(self, questions=()))
        wanted = [name for name in Outcome.__slots__ if rankings or name != "rankings"]
        questions = [{name: getattr(outcome, name) for name in wanted} for outcome in self.questions]
        return {"format": FORMAT, **summary, "cautions": self.cautions, "questions": questions}
