"""What searches have learned of an index, kept for as long as it stays true."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar, cast

from ragpipe.filters import AllOf, AnyOf, Filter, Range, Visible

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

# In kilobytes, roughly. A value counts as one, unless it is said to have another size.
_MOST_KEPT = 50_000
_MOST_AUDIENCES = 200
_DATED_FIELDS = ("valid_from", "valid_until")


class Memory:
    """Answers about one set of visible chunks, in one state of the index."""

    def __init__(self) -> None:
        self._kinds: dict[Hashable, dict[Any, Any]] = {}
        self.size = 0.0
        self.terms_to_come: Callable[[], Iterable[int]] = tuple
        """Those that the search under way will ask for, so that a store can count them along with the first ones."""

    def unknown(self, kind: Hashable, keys: Iterable[K]) -> list[K]:
        kept = self._kinds.get(kind, {})
        return [key for key in keys if key not in kept]

    def each(
        self, kind: Hashable, keys: Iterable[K], look_up: Callable[[list[K]], Mapping[K, V]], size: float = 1.0
    ) -> dict[K, V]:
        """The value of each key that has one. `look_up` is given those that are not yet known."""
        keys = dict.fromkeys(keys)
        if new := self.unknown(kind, keys):
            found = look_up(new)
            self._kinds.setdefault(kind, {}).update(found)
            self.size += size * len(found)
        kept = self._kinds.get(kind, {})
        return {key: kept[key] for key in keys if key in kept}

    def one(self, kind: Hashable, key: Hashable, look_up: Callable[[], V]) -> V:
        kept = self._kinds.setdefault(kind, {})
        if key not in kept:
            kept[key] = look_up()
            self.size += 1
        return cast(V, kept[key])


class Memories:
    """A memory for each audience: the callers whose access filters are the same apart from the time of asking."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[Memory, float]] = {}

    def of(self, visible: Filter, count: Callable[[Filter], int]) -> Memory:
        """`count` tells whether a chunk has come into force, or has expired, since the audience last asked."""
        audience, now = _without_time(visible), visible.at if isinstance(visible, Visible) else 0.0
        memory, then = self._kept.pop(audience, (None, now))
        if memory is None or memory.size > _MOST_KEPT or (then != now and count(_starts_or_ends(then, now))):
            memory = Memory()
        self._kept[audience] = memory, now
        while len(self._kept) > _MOST_AUDIENCES or sum([kept.size for kept, _ in self._kept.values()]) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]  # The one that was asked for longest ago.
        return memory


def _starts_or_ends(*between: float) -> Filter:
    return AnyOf(*(Range(key, gte=min(between), lte=max(between)) for key in _DATED_FIELDS))


def _without_time(where: Filter) -> Hashable:
    if isinstance(where, Visible):
        return where.open, _without_time(where.guarded)
    if isinstance(where, AllOf | AnyOf):
        return isinstance(where, AllOf), tuple(map(_without_time, where.conditions))
    return where.key if isinstance(where, Range) and where.key in _DATED_FIELDS else where
