"""Text to unit vectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ragpipe.errors import ModelError
from ragpipe.models.failures import UnavailableError
from ragpipe.models.model import Model
from ragpipe.models.sources import locate
from ragpipe.records import ModelSpec

DEFAULT_MODEL = "cl-nagoya/ruri-v3-130m"

_CHOICES = (
    "With --model, choose a ruri-v3 size (cl-nagoya/ruri-v3-30m, -70m, -130m, -310m), any sentence-transformers model\n"
    "or a local folder. --model none builds a lexical index and downloads nothing."
)


class Embedder:
    """An embedding model with its prefixes. Thread-safe."""

    def __init__(self, model: Model) -> None:
        self._model = model
        found = model.manifest
        self.spec = ModelSpec(
            name=model.source.name,
            revision=model.source.revision,
            dimension=found.dimension,
            window=found.window,
            query_prefix=found.query_prefix,
            document_prefix=found.document_prefix,
        )

    @property
    def runtime(self) -> str:
        """What embeds documents, such as "onnx int8" or "torch cuda"."""
        return self._model.runtime

    def fits(self, text: str) -> bool:
        """Whether the model reads this passage, with its prefix, in one window."""
        prefix = self.spec.document_prefix
        return len(self._model.tokenize(prefix, text.removeprefix(prefix)).ids) <= self.spec.window

    def embed_documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector for each text. One too long for the window gets the mean of its windows, by length."""
        return self._embed(texts, query=False)

    def embed_query(self, text: str) -> NDArray[np.float32]:
        """The unit vector of a query."""
        return self._embed([text], query=True).reshape(-1)

    def _embed(self, texts: Sequence[str], *, query: bool) -> NDArray[np.float32]:
        if not texts:
            return np.empty((0, self.spec.dimension), np.float32)
        prefix = self.spec.query_prefix if query else self.spec.document_prefix
        groups = [self._model.windows(prefix, text.removeprefix(prefix), query=query) for text in texts]
        windows = [window for group in groups for window in group]
        lengths = np.array([[len(window.ids)] for window in windows], np.float32)
        starts = np.cumsum([0, *map(len, groups[:-1])])
        return self._unit(np.add.reduceat(self._unit(self._model.run(windows, query=query)) * lengths, starts))

    def _unit(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        norms: NDArray[np.float32] = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not norms.all():
            raise ModelError(f"{self.spec.name} gave a vector of zeros. Choose another model.")
        return vectors / norms


def load_embedder(name: str, revision: str | None = None, probe: Sequence[float] = ()) -> Embedder:
    """Load a hub model or a local folder: exactly `revision`, if one is given."""
    try:
        return Embedder(Model(locate(name, revision), "embed"))
    except UnavailableError as error:
        if revision is None:
            raise ModelError(f"Cannot load the model {name}: {error}.\n{_CHOICES}") from error
        raise ModelError(
            f"Cannot load the index's model, {name} at revision {revision[:12]}: {error}.\n"
            "Make that revision available, or embed the documents again: ragpipe reindex --model NAME"
        ) from error
