"""A JSON object or a table row as a document."""

from collections.abc import Collection
from typing import Any

from ragpipe.errors import AccessError, ReadError
from ragpipe.readers import limits
from ragpipe.readers.access_fields import access_name, fold, mentions_access
from ragpipe.readers.metadata import EXPORT_FIELD, encodable, gather, plain, shown
from ragpipe.readers.options import ReadOptions
from ragpipe.records import Document, Failure, Section


def find(names: Collection[str], chosen: str | None, *defaults: str) -> str | None:
    """The name among `names` that the user chose, or else the first default. An exact spelling wins."""
    for wanted in (chosen,) if chosen else defaults:
        if wanted in names:
            return wanted
        for name in names:
            if fold(name) == fold(wanted):
                return name
    return None


def require(names: Collection[str], *chosen: str | None, acl_field: str | None = None) -> None:
    """Check that the fields which options name are there. Without its `acl_field` a record would be public."""
    if acl_field and not any(access_name(name, acl_field) == "acl" for name in names):
        raise AccessError(f"there is no field {acl_field!r} to say who may see it; the fields are {_listed(names)}")
    for wanted in chosen:
        if wanted and find(names, wanted) is None:
            raise ReadError(f"there is no field {wanted!r}; the fields are {_listed(names)}")


def _listed(names: Collection[str]) -> str:
    return ", ".join(filter(None, list(names)[:20])) or "unnamed"


def record(
    value: Any, options: ReadOptions, place: str, headings: tuple[str, ...] = (), text: str | None = None
) -> Document | Failure:
    """`text` is how a table shows the row. It is used if no field holds the text."""
    try:
        if not isinstance(value, dict):
            raise ReadError('a record must be an object, such as {"text": "..."}')
        return _document(plain(value), options, place, headings, text)
    except ReadError as error:
        restricted = isinstance(error, AccessError) or _may_restrict(value, options)
        return Failure(place, str(error), restricted)


def _may_restrict(value: Any, options: ReadOptions) -> bool:
    names: list[str] = []
    # Without recursion, since the record may have been refused for its depth. Nor can it be taken for a tree.
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list) and id(item) not in seen:
            seen.add(id(item))
            names += map(str, item) if isinstance(item, dict) else ()
            pending += item.values() if isinstance(item, dict) else item
    return mentions_access(" ".join(names), options.acl_field)


def _document(
    fields: dict[str, Any], options: ReadOptions, place: str, headings: tuple[str, ...], shown_text: str | None
) -> Document:
    source = fields.pop("_source") if isinstance(fields.get("_source"), str) else ""
    stored = fields.pop("_sections", None)
    if (source and "text" in fields) or EXPORT_FIELD in fields:
        # An export has its own field names, whatever the files beside it use.
        options = ReadOptions()
    require(fields, options.id_field, options.text_field)
    id_name = find(fields, options.id_field, "_id", "id")
    title_name = find(fields, options.title_field, "title")
    text_name = find(fields, options.text_field, "text")
    taken = {name for name in (id_name, title_name, text_name) if name and not access_name(name, options.acl_field)}
    metadata = gather((pair for pair in fields.items() if pair[0] not in taken), options.acl_field)
    require(metadata, acl_field=options.acl_field)
    identifier = _scalar(fields, id_name)
    if text_name is not None:
        text = _scalar(fields, text_name)
    else:
        text = _spelled_out(fields, options) if shown_text is None else encodable(shown_text)
        # Each chunk stores all of the metadata, so a wide row would grow with the square of its width.
        beyond = {name for name in list(metadata)[limits.FILTERABLE_COLUMNS :] if not access_name(name)}
        metadata = {name: value for name, value in metadata.items() if name not in beyond}
    return Document(
        text=text,
        title=_scalar(fields, title_name),
        id=identifier if identifier.strip() else "",
        sections=(Section(0, headings, place),) if stored is None else _sections(stored, len(text)),
        metadata=metadata,
        place=place,
        source=source,
    )


def _scalar(fields: dict[str, Any], name: str | None) -> str:
    value = None if name is None else fields[name]
    if isinstance(value, dict | list):
        raise ReadError(f"the field {name!r} must be a string or a number, not a list or an object")
    return shown(value)


def _spelled_out(fields: dict[str, Any], options: ReadOptions) -> str:
    named = gather(fields.items(), options.acl_field).items()
    values = ((name, shown(value)) for name, value in named if not access_name(name) and name != EXPORT_FIELD)
    return "\n".join(f"{name}: {value}" for name, value in values if value.strip())


def _sections(stored: Any, length: int) -> tuple[Section, ...]:
    if not isinstance(stored, list):
        raise ReadError("_sections must be a list; remove it or export again")
    sections: list[Section] = []
    for item in stored:
        match {"headings": [], "location": "", "line": 0, "marks": [], **item} if isinstance(item, dict) else None:
            case {
                "start": int(start),
                "headings": list(headings),
                "location": str(location),
                "line": int(line),
                "marks": list(marks),
            } if (
                (sections[-1].start <= start <= length if sections else start == 0)
                and line >= 0
                and all(isinstance(name, str) for name in headings + marks)
            ):
                sections.append(Section(start, tuple(headings), location, line, tuple(marks)))
            case _:
                raise ReadError(f"entry {len(sections) + 1} of _sections does not fit the text; remove _sections")
    return tuple(sections)
