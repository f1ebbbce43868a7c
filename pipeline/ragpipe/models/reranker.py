"""Scores passages against a query with a cross-encoder."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ragpipe.errors import ModelError
from ragpipe.models.failures import UnavailableError
from ragpipe.models.model import Model
from ragpipe.models.revisions import locate
from ragpipe.models.windows import split

DEFAULT_RERANKER = "hotchpotch/japanese-reranker-xsmall-v2"

_CHOICES = (
    "Choose another cross-encoder (cl-nagoya/ruri-v3-reranker-310m, or cross-encoder/ms-marco-MiniLM-L6-v2\n"
    "for English) or a local folder, or search without --rerank."
)


class Reranker:
    """A cross-encoder. Thread-safe."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.name = model.revision.name

    @property
    def runtime(self) -> str:
        """What scores passages, such as "onnx int8" or "torch cuda"."""
        return self._model.runtime

    def score(self, query: str, passages: Sequence[str]) -> NDArray[np.float64]:
        """Each passage's relevance from 0 to 1. One too long for the window gets the score of its best window."""
        if not passages:
            return np.empty(0)
        model = self._model
        # A query may take half of the window. A longer one is read in parts, like a long passage.
        parts = [window.text for window in split(model.tokenize, "", query, model.prepared.window // 2)]
        groups = [[window for part in parts for window in model.windows(part, text)] for text in passages]
        logits = model.run([window for group in groups for window in group])[:, 0]
        best = np.maximum.reduceat(logits, np.cumsum([0, *map(len, groups[:-1])]))
        # In 32 bits, the scores of all very relevant passages would round to the same 1.
        scores: NDArray[np.float64] = np.exp(-np.logaddexp(0, -best.astype(np.float64)))
        return scores


def load_reranker(name: str) -> Reranker:
    """Load a cross-encoder from the hub or a local folder."""
    try:
        return Reranker(Model(locate(name, None), "rerank"))
    except UnavailableError as error:
        raise ModelError(f"Cannot load the reranker {name}: {error}.\n{_CHOICES}") from error
