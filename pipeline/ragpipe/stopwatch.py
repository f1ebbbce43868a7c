"""Time spent, by stage."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


class Stopwatch:
    def __init__(self) -> None:
        self.ms: dict[str, float] = {}

    def stage(self, name: str) -> "_Stage":
        """A context whose time is added to `name`."""
        return _Stage(self.ms, name)

    def each(self, name: str, items: Iterable[T]) -> Iterator[T]:
        """Count the time that it takes to produce `items`, and not the time spent using them."""
        remaining = iter(items)
        while True:
            with self.stage(name):
                try:
                    item = next(remaining)
                except StopIteration:
                    return
            yield item


class _Stage:
    """A class, since a generator would take longer than some of what it times."""

    def __init__(self, ms: dict[str, float], name: str) -> None:
        self._ms, self._name = ms, name

    def __enter__(self) -> None:
        self._started = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self._ms[self._name] = self._ms.get(self._name, 0.0) + (time.perf_counter() - self._started) * 1000
