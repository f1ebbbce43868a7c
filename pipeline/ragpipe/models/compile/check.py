"""Holds a graph to the results of a more exact run of the same model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ragpipe.models.cache import Task
from ragpipe.models.compile.checkpoint import Array
from ragpipe.models.session import Session
from ragpipe.models.windows import Window

LONGEST_PROBE = 640
# A corpus holds texts that fare worse than any probe, hence the margin above the promised 0.999.
_LOWEST_COSINE = 0.9994
_LOGIT_TOLERANCE = 0.15


@dataclass(frozen=True, slots=True)
class Verdict:
    agrees: bool
    """Whether even the worst probe is close enough."""
    mean_squared_error: float
    """Of the unit vector, or of the logit."""
    worst: str


@dataclass(frozen=True, slots=True)
class Check:
    """Probes that no graph was tuned on, and the row that is expected for each."""

    task: Task
    windows: Sequence[Window]
    expected: Array

    def judge(self, folder: Path, reach: int) -> Verdict:
        """Run the graph in this folder. Values that are not finite never agree."""
        found = Session(folder, reach).run(self.windows)
        if self.task == "rerank":
            errors = np.abs(found - self.expected)
            worst = errors.max()
            return Verdict(worst <= _LOGIT_TOLERANCE, np.square(errors).mean(), f"logit off by {worst:.4f}")
        cosines = (unit(found) * unit(self.expected)).sum(axis=1)
        return Verdict(cosines.min() >= _LOWEST_COSINE, 2 - 2 * cosines.mean(), f"lowest cosine {cosines.min():.6f}")


def unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled
