"""A JSON object or a table row as a document."""

from collections.abc import Collection
from typing import Any

from ragpipe.errors import ReadError
from ragpipe.readers.metadata import access_name, fold, gather, plain, shown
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


def require(names: Collection[str], *chosen: str | None) -> None:
    for wanted in chosen:
        if wanted and find(names, wanted) is None:
            raise ReadError(f"there is no field {wanted!r}; the fields are {', '.join(list(names)[:20])}")


def record(value: Any, options: ReadOptions, place: str, headings: tuple[str, ...] = ()) -> Document | Failure:
    try:
        if not isinstance(value, dict):
            raise ReadError('a record must be an object, such as {"text": "..."}')
        return _document(plain(value), options, place, headings)
    except ReadError as error:
        return Failure(place, str(error))


def _document(fields: dict[str, Any], options: ReadOptions, place: str, headings: tuple[str, ...]) -> Document:
    source = fields.pop("_source") if isinstance(fields.get("_source"), str) else ""
    stored = fields.pop("_sections", None)
    if source and "text" in fields:
        # An export has its own field names, whatever the files beside it use.
        options = ReadOptions()
    require(fields, options.id_field, options.text_field)
    id_name = find(fields, options.id_field, "_id", "id")
    title_name = find(fields, options.title_field, "title")
    text_name = find(fields, options.text_field, "text")
    identifier = _scalar(fields, id_name)
    text = _spelled_out(fields) if text_name is None else _scalar(fields, text_name)
    taken = (id_name, title_name, text_name)
    return Document(
        text=text,
        title=_scalar(fields, title_name),
        id=identifier if identifier.strip() else "",
        sections=(Section(0, headings, place),) if stored is None else _sections(stored, len(text)),
        metadata=gather(pair for pair in fields.items() if pair[0] not in taken or access_name(pair[0])),
        place=place,
        source=source,
    )


def _scalar(fields: dict[str, Any], name: str | None) -> str:
    value = None if name is None else fields[name]
    if isinstance(value, dict | list):
        raise ReadError(f"the field {name!r} must be a string or a number, not a list or an object")
    return shown(value)


def _spelled_out(fields: dict[str, Any]) -> str:
    values = ((name, shown(value)) for name, value in gather(fields.items()).items() if not access_name(name))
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
