"""The rows of a CSV file as records. Its first row is the header, unless that is only a title."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from statistics import median_high

from ragpipe.errors import AccessError, ReadError
from ragpipe.readers.access_fields import access_name
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.readers.record import record
from ragpipe.readers.tables import fields
from ragpipe.readers.tables.lines import ROWS_PER_LOCATION
from ragpipe.readers.wrapping import on_one_line
from ragpipe.records import Document, Failure

SAMPLE_ROWS = 50


@dataclass(frozen=True, slots=True)
class Line:
    """A row's values, with "" for a blank cell."""

    place: str
    cells: Sequence[str]
    after_gap: bool = False

    @property
    def values(self) -> list[str]:
        """The distinct values."""
        return list(dict.fromkeys(filter(None, self.cells)))

    @property
    def text(self) -> str:
        return " | ".join(map(on_one_line, filter(None, self.cells)))


def records(lines: Iterable[Line | Failure], options: ReadOptions) -> Iterator[Document | Failure]:
    """Find the header, and yield a record for each row below it."""
    filled = _filled(lines)
    opening = list(islice(filled, SAMPLE_ROWS))
    sample = [row for row in opening if isinstance(row, Line)]
    header = _header(sample, options) if sample else None
    above = opening[: opening.index(header)] if header else opening
    for row in above:
        # It may have been the header, and then the access columns are unknown.
        if isinstance(row, Failure):
            raise ReadError(f"{row.source}: {row.reason}")
    if header is None:
        return
    captions = [row for row in above if isinstance(row, Line)]
    below = opening[len(above) + 1 :]
    meaningful = fields.meaningful_fields(header.cells, options)
    if not meaningful and not options.acl_field and _is_prose(header, below):
        everything = [*opening, *filled]
        text = [row for row in everything if isinstance(row, Line) and not _names_access(row, options)]
        if len(text) == len(everything):
            yield _loose_text(text)
            return
        filled = iter(everything[len(opening) :])
    if any(_names_access(row, options) for row in captions):
        raise AccessError(f"an access field stands above the header in {header.place}; make it a column")
    headings = tuple(row.text for row in captions)
    if sum(map(len, headings)) > fields.CAPTION_CHARS:
        restricted = _names_access(header, options)
        yield Failure(captions[0].place, fields.NOTES_LACK_ACCESS, True) if restricted else _loose_text(captions)
        headings = ()
    if not meaningful and not any(map(fields.is_label, header.values)):
        below, header = [header, *below], replace(header, cells=[""] * len(header.cells))
    yield from _body(chain(below, filled), header, headings, options)


def _names_access(row: Line, options: ReadOptions) -> bool:
    return any(access_name(cell, options.acl_field) for cell in row.cells)


def _filled(rows: Iterable[Line | Failure]) -> Iterator[Line | Failure]:
    gap = False
    for row in rows:
        if isinstance(row, Failure):
            yield row
        elif count := len(row.cells) - row.cells.count(""):
            yield replace(row, after_gap=True) if gap else row
            gap = count == 1 < len(row.cells)
        else:
            gap = True


def _body(
    rows: Iterable[Line | Failure], header: Line, headings: tuple[str, ...], options: ReadOptions
) -> Iterator[Document | Failure]:
    labels = list(map(on_one_line, header.cells))
    names = fields.field_names(labels, options, header.place)
    distinct = set(header.values)
    access = {label for label in labels if access_name(label, options.acl_field)}
    for row in rows:
        if isinstance(row, Failure):
            yield replace(row, restricted=bool(access))
            continue
        values = list(zip_longest(labels, row.cells, fillvalue=""))
        if len(distinct) > 1 and distinct == set(row.cells) - {""}:
            # Printed reports and joined exports repeat the header.
            labels = list(map(on_one_line, row.cells))
            names = fields.field_names(labels, options, row.place)
        elif fields.is_access_header(values, row.after_gap, options):
            raise AccessError(
                f"{row.place} looks like a second header, with an access column; remove the rows above it"
            )
        elif len(row.cells) != len(names) and (access or any(row.cells[len(names) :])):
            # A stray separator shifts the cells after it.
            reason = f"it has {len(row.cells)} cells and the header has {len(names)}"
            yield Failure(row.place, f"{reason}; put quotes around any value that holds the separator", bool(access))
        else:
            named = enumerate(zip_longest(names, row.cells, fillvalue=""), 1)
            found = {name or f"column {number}": cell for number, (name, cell) in named if name or cell}
            text = fields.spelled_out([value for value in values if value[0] not in access])
            yield record(found, options, row.place, headings, text)


def _is_prose(header: Line, below: list[Line | Failure]) -> bool:
    """Minutes and forms are saved as CSV too. Their rows mostly hold one value, and have no columns to speak of."""
    single = sum(isinstance(row, Line) and len(row.values) == 1 for row in below)
    return not below or (len(header.values) > 1 and single * 2 > len(below))


def _header(sample: list[Line], options: ReadOptions) -> Line:
    """The first row that names a field or is as full as the rows usually are. Titles above it are narrower."""
    sizes = [len(row.values) for row in sample]
    for index, (row, following) in enumerate(zip_longest(sample, sample[1:])):
        size, widest, named = sizes[index], max(sizes[:index], default=0), fields.meaningful_fields(row.cells, options)
        set_apart = following and following.after_gap and sizes[index + 1] > size
        if named and not set_apart and (size > widest or max(sizes) == 1 or (named > 1 and size == widest)):
            return sample[index]
    usual = median_high([size for size in sizes if size > 1] or [1])
    index = next(index for index, size in enumerate(sizes) if size >= usual)
    # A header that leaves a column unnamed is narrower than the data below it.
    if index and not sample[index].after_gap and sizes[index - 1] * 2 > usual:
        upper, lower = (all(map(fields.is_label, row.values)) for row in sample[index - 1 : index + 1])
        index -= upper and not lower
    return sample[index]


def _loose_text(rows: list[Line]) -> Document:
    outline = Outline()
    for index, row in enumerate(rows):
        if index % ROWS_PER_LOCATION == 0:
            outline.location = row.place
        outline.add(row.text)
    return replace(next(outline.finish()), place=rows[0].place)
