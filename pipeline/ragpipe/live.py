"""An open index, which another process may rebuild at any moment with another analyzer or model."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ragpipe.encoders import Encoders
from ragpipe.errors import ReplacedError, StoreError
from ragpipe.store.protocol import Store

T = TypeVar("T")


class LiveIndex:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._encoders: Encoders | None = None
        self._describing = threading.Lock()
        self._writing = threading.Lock()

    def describe(self) -> Encoders | None:
        """Read the manifest anew. None if there is no index yet."""
        with self._describing:
            manifest = self.store.describe()
            if not (self._encoders and self._encoders.manifest == manifest):
                self._encoders = Encoders(manifest) if manifest else None
            return self._encoders

    def existing(self) -> Encoders:
        encoders = self.describe()
        if encoders is None:
            raise StoreError(f"There is no index at {self.store.name}. To make one: ragpipe ingest PATH")
        return encoders

    def adopt(self, encoders: Encoders) -> None:
        """Go on with the model that a run has already loaded."""
        if encoders is not self._encoders:
            with self._describing:
                self._encoders = encoders
            self.describe()

    def read(self, read: Callable[[Encoders], T]) -> T:
        """Call `read`, and once more if the index was rebuilt under it."""

        def attempt() -> T:
            encoders = self._encoders or self.existing()
            try:
                result = read(encoders)
            except ReplacedError:
                self.existing()
                raise
            # Another thread may have noticed a rebuild first, and moved the store on to other vectors.
            with self._describing:
                replaced = self._encoders is not encoders
            if replaced:
                raise ReplacedError(f"{self.store.name} was rebuilt during the search. Try again.")
            return result

        return again_if_replaced(attempt)

    @contextmanager
    def writing(self, patience: float = 0) -> Iterator[None]:
        """Threads that share the index write one after another."""
        with self._writing, self.store.writing(patience):
            yield


def again_if_replaced(run: Callable[[], T]) -> T:
    try:
        return run()
    except ReplacedError:
        return run()
