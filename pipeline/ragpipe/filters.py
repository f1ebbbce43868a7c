"""Conditions on points, as values. Each store translates them for its engine, so user text is never parsed there."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Match:
    """The field holds at least one of the values."""

    key: str
    values: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Range:
    key: str
    gt: float | None = None
    gte: float | None = None
    lt: float | None = None
    lte: float | None = None


@dataclass(frozen=True, slots=True)
class HasId:
    ids: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class HasVector:
    name: str


@dataclass(frozen=True, slots=True)
class Nested:
    """One element of the list in the field meets the whole condition."""

    key: str
    condition: "Filter"


@dataclass(frozen=True, slots=True)
class Not:
    condition: "Filter"


class AllOf:
    def __init__(self, *conditions: "Filter") -> None:
        self.conditions = conditions


class AnyOf:
    def __init__(self, first: "Filter", *others: "Filter") -> None:
        self.conditions = (first, *others)


@dataclass(frozen=True, slots=True)
class Visible:
    """The chunks that a caller may see: those that meet either condition.

    `open` is the same for all of a tenant's callers, so a store can tell once whether every chunk meets it.
    """

    open: Match
    guarded: "Filter"
    at: float = 0.0
    """The moment at which `guarded` wants a chunk to be valid."""
    shortcut: "Shortcut | None" = None


@dataclass(frozen=True, slots=True)
class Shortcut:
    """A simpler condition that admits the same chunks, in an index where every chunk meets `premise`."""

    premise: Match
    condition: AnyOf


Filter = Match | Range | HasId | HasVector | Nested | Not | AllOf | AnyOf | Visible
