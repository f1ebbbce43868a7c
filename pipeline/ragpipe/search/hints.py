"""Say why a search found nothing, from what the caller may see and nothing else."""

import json
from collections.abc import Mapping, Sequence

from ragpipe.schema import narrowing, where
from ragpipe.search.options import SearchOptions
from ragpipe.search.scope import Scope
from ragpipe.store.protocol import WITHOUT_VECTOR

_CHUNKS_TO_LOOK_AT = 500
_MOST_FIELDS = 12


def for_no_hits(
    everything: Scope, options: SearchOptions, quoted: Sequence[str], excluded: Sequence[str]
) -> tuple[str, ...]:
    store, given = everything.store, options["where"]
    if isinstance(given, Mapping):
        clauses = [f"{key}={value}" for key, value in given.items()]
    else:
        clauses = [given] if isinstance(given, str) else list(given)
    hints = [
        f"No document that you may see meets {clause!r}. Check the field and the value. {_fields(everything)}"
        for clause, condition in zip(clauses, where.conditions(given), strict=True)
        if not store.count(everything.narrowed(condition).filter)
    ]
    for name, advice in (
        ("folder", "A folder is written as the start of a hit's source."),
        ("type", "A type is a file's suffix, such as pdf."),
        ("since", "Try an earlier date."),
    ):
        value = options.get(name)
        if value and not store.count(everything.narrowed(*narrowing.conditions(store, **{name: value})).filter):  # type: ignore[arg-type]
            shown = ", ".join(value) if isinstance(value, list | tuple) else value
            hints.append(f"No file that you may see fits {name} {shown}. {advice}")
            if name == "folder":
                hints[-1] += _folders_named(everything, str(shown))
    if options["mode"] == "dense" and not hints and everything.narrowed(WITHOUT_VECTOR).count():
        hints.append("Some passages have not been embedded yet. The default mode finds them by their words.")
    if quoted and not hints:
        hints.append("A hit must hold what is in quotes. Without them, the words may stand apart.")
    if excluded and not hints:
        hints.append("A hit must not hold a word that has a minus sign in front.")
    return tuple(hints)


def read_only(chunks: int) -> str:
    return f"Inside longer words, what is in quotes was looked for in only {chunks:,} passages. Narrow the search."


def _folders_named(everything: Scope, name: str) -> str:
    folders = narrowing.facets(everything.store, everything.visible).folders
    alike = [folder for folder in folders if folder.endswith("/" + name.strip("/"))]
    return f" Did you mean {' or '.join(alike[:3])}?" if alike else ""


def _fields(everything: Scope) -> str:
    stored = everything.store.scan(everything.filter, ("metadata",), limit=_CHUNKS_TO_LOOK_AT)
    names = sorted({name for point in stored for name in json.loads(point.payload["metadata"])})
    return f"Fields include: {', '.join(dict.fromkeys(['doc_id', 'source', 'title', *names[:_MOST_FIELDS]]))}."
