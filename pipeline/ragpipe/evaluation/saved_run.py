"""Today's evaluation against a saved one, or against the same questions on another index."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ragpipe.errors import RagpipeError, UsageError
from ragpipe.evaluation.comparing import Pair, compare, moves
from ragpipe.evaluation.metrics import answer_rank, parse_metric, score
from ragpipe.evaluation.results import EARLIER, FORMAT, Evaluation, Outcome


@dataclass(frozen=True, slots=True)
class SavedRun:
    """The rankings to compare with, by question text, so that a sheet's rows may be reordered or added to."""

    source: str
    depth: int
    systems: Sequence[str]
    in_use: str
    outcomes: Mapping[str, Outcome]

    @classmethod
    def of(cls, evaluation: Evaluation, source: str) -> Self:
        outcomes = {outcome.text: outcome for outcome in evaluation.questions}
        return cls(source, evaluation.setting.depth, list(evaluation.systems), evaluation.setting.in_use, outcomes)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the results.json of `eval --out`, given the file or its folder."""
        file = path / "results.json" if path.is_dir() else path
        remedy = "Give the folder that `ragpipe eval --out` wrote; for an index, use --against-index."
        try:
            saved = json.loads(file.read_bytes())
            if saved["format"] != FORMAT:
                raise RagpipeError(f"{file} was written by another version of ragpipe. Save a new run with --out.")
            outcomes = {question["text"]: Outcome(**question) for question in saved["questions"]}
            setting = saved["setting"]
            return cls(str(path), int(setting["depth"]), list(saved["systems"]), setting["in_use"], outcomes)
        except OSError as error:
            raise RagpipeError(f"{file} cannot be read: {error.strerror}. {remedy}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise RagpipeError(f"{file} is not a saved evaluation. {remedy}") from error

    def relevant(self, today: Outcome) -> Mapping[str, int]:
        """What counts as right in the earlier ranking.

        A phrase stands for other documents once the corpus changes, so unchanged labels keep the meaning that they
        had then. Corrected labels apply to both runs, or the correction would look like a change in the system.
        """
        then = self.outcomes[today.text]
        return then.relevant if then.labels == today.labels else today.relevant


def against(evaluation: Evaluation, earlier: SavedRun) -> Evaluation:
    """Add each system's comparison with its earlier self, over the questions that both runs asked."""
    setting = evaluation.setting
    # What a plain query does comes first. Tuning, or adding a model, makes that another system than it was.
    same = [(name, name) for name in evaluation.systems if name in earlier.systems]
    rivals = list(dict.fromkeys([(setting.in_use, earlier.in_use), *same]))
    shared = [outcome for outcome in evaluation.questions if outcome.relevant and outcome.text in earlier.outcomes]
    if not same:
        raise UsageError(f"{earlier.source} has none of today's systems. Use --systems {','.join(earlier.systems)}")
    if not shared:
        raise UsageError(f"{earlier.source} has none of today's questions. Compare runs of the same data set.")
    if max(parse_metric(metric)[1] for metric in setting.metrics) > earlier.depth:
        raise UsageError(f"{earlier.source} holds only the top {earlier.depth}. Test a metric with a smaller k.")

    def then(outcome: Outcome, system: str) -> tuple[Sequence[str], Mapping[str, int]]:
        return earlier.outcomes[outcome.text].rankings[system][: setting.depth], earlier.relevant(outcome)

    pairs = [
        Pair(
            system,
            rival + EARLIER,
            metric,
            np.array([score(metric, outcome.rankings[system], outcome.relevant) for outcome in shared]),
            np.array([score(metric, *then(outcome, rival)) for outcome in shared]),
        )
        for metric in setting.metrics
        for system, rival in rivals
    ]
    ranks = {
        outcome.id: {name + EARLIER: answer_rank(*then(outcome, name)) for _, name in rivals} for outcome in shared
    }
    questions = [replace(outcome, ranks=outcome.ranks | ranks.get(outcome.id, {})) for outcome in evaluation.questions]
    return replace(
        evaluation,
        against=earlier.source,
        comparisons=[*compare(pairs), *evaluation.comparisons],
        moves=[*(moves(questions, name, rival + EARLIER, setting.k) for name, rival in rivals), *evaluation.moves],
        questions=questions,
    )
