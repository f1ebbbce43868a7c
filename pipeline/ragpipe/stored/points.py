"""How a chunk is stored as a point, and how documents are put together again from points."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from ragpipe.records import Chunk, Document, Section
from ragpipe.store.protocol import Point
from ragpipe.stored import access
from ragpipe.stored import where as metadata

Payload = Mapping[str, Any]

HIT_FIELDS = ("doc_id", "title", "text", "source", "headings", "location", "start", "metadata")
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def digest(*values: object) -> str:
    return hashlib.blake2b(_to_json(values).encode(), digest_size=16).hexdigest()


def document_key(tenant: str | None, doc_id: str) -> str:
    return digest(tenant or "", doc_id)[:18]


def point_id(key: str, number: int, version: str) -> str:
    """Document, then chunk number, then version.

    Versions have different ids, so the old one stays whole until the new one is. The version comes last, so the order
    of ids, which breaks ties, is the same however the index came to its state.
    """
    h = f"{key}{number:06x}{version[:8]}"
    return f"{h[:8]}-{h[8:12]}-{h[12:16]}-{h[16:20]}-{h[20:]}"


def key_of(point: str) -> str:
    return point[:21].replace("-", "")


def number_of(point: str) -> int:
    return int(point.replace("-", "")[18:24], 16)


def shown_title(title: str, doc_id: str, source: str) -> str:
    """A file with no title of its own goes by its name."""
    return title or (PurePosixPath(source).stem if doc_id == source else "")


def document_payload(document: Document) -> dict[str, Any]:
    """The fields that all of a document's chunks share."""
    title = shown_title(document.title, document.id, document.source)
    filterable = {**document.metadata, "doc_id": document.id, "source": document.source, "title": title}
    return {
        "doc_id": document.id,
        "title": document.title,
        "source": document.source,
        "place": document.place,
        # As text, which keeps the order of keys and the digits of large numbers.
        "metadata": _to_json(document.metadata),
        **metadata.to_payload(filterable),
        **access.to_payload(document.access),
    }


def chunk_payload(chunk: Chunk) -> dict[str, Any]:
    return {
        "text": chunk.text,
        "start": chunk.start,
        "headings": list(chunk.headings),
        "location": chunk.location,
        "before": chunk.before,
        "after": chunk.after,
        "sections": [[s.start, list(s.headings), s.location, s.line] for s in chunk.sections],
    }


def whole_versions(points: Iterable[Point]) -> Iterator[tuple[Payload, list[Payload]]]:
    """For each document among points in id order: one of its chunks, and all chunks of its newest whole version.

    The list is empty if an interrupted or running ingest has stored no version whole.
    """
    for _, group in itertools.groupby(points, key=lambda point: key_of(point.id)):
        versions: dict[str, list[Payload]] = {}
        for point in group:
            versions.setdefault(point.payload["sync"]["version"], []).append(point.payload)
        whole = (chunks for chunks in versions.values() if len(chunks) == chunks[0]["sync"]["chunks"])
        yield point.payload, max(whole, key=lambda chunks: chunks[0]["sync"]["written"], default=[])


def to_document(chunks: Sequence[Payload]) -> Document:
    first = chunks[0]
    sections = (section for chunk in chunks for section in chunk["sections"])
    return Document(
        text="".join(chunk["before"] + chunk["text"] + chunk["after"] for chunk in chunks),
        title=first["title"],
        id=first["doc_id"],
        sections=tuple(Section(start, tuple(headings), where, line) for start, headings, where, line in sections),
        metadata=json.loads(first["metadata"]),
        place=first["place"],
        source=first["source"],
        access=access.from_payload(first),
    )


def to_record(document: Document) -> dict[str, Any]:
    """A line of `ragpipe export`."""
    return {
        "_id": document.id,
        "title": document.title,
        "text": document.text,
        "metadata": dict(document.metadata),
        **access.as_fields(document.access),
        "_source": document.source,
        "_sections": [{name: getattr(section, name) for name in Section.__slots__} for section in document.sections],
    }
