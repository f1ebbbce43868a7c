"""A table's rows as records, for CSV files and sheets alike."""

import re
from collections import Counter
from collections.abc import Sequence

from ragpipe.errors import AccessError
from ragpipe.readers.access_fields import access_name, fold
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.record import require
from ragpipe.readers.tables.kinds import LABEL_CHARS, names_a_column

CAPTION_CHARS = 200
"""Titles above a header become its rows' headings up to this length, and a document of their own beyond it."""
NOTES_LACK_ACCESS = "the notes above the header have no access fields of their own; move them into a row"

_NAME_CHARS = 24
_FIGURE = re.compile(r"[-+¥$]?\d[\d,./:T -]*%?")
_LISTS_NAMES = re.compile(
    r"物理|論理|カラム|フィールド|項目|属性|用語|略語|^列|パラメータ|column|field|attribute|term", re.I
)


def field_names(labels: Sequence[str], options: ReadOptions, place: str) -> list[str]:
    """A distinct name for each column that has a label. Checks that the columns which the options name exist."""
    seen: Counter[str] = Counter()
    names = []
    for label in labels:
        access = access_name(label, options.acl_field)
        seen[access or label] += 1
        if seen[access or label] > 1 and access:
            raise AccessError(f"the column {access} is given twice in {place}; keep one")
        names.append(f"{label} ({seen[label]})" if label and seen[label] > 1 else label)
    require(names, options.id_field, options.title_field, options.text_field, acl_field=options.acl_field)
    return names


def meaningful_fields(texts: Sequence[str], options: ReadOptions) -> int:
    """How many of a row's cells name a field that has a meaning."""
    known = {fold(name) for name in ("_id", "id", "text", options.id_field, options.text_field) if name}
    return sum(
        len(text) <= 2 * LABEL_CHARS and (fold(text) in known or bool(access_name(text, options.acl_field)))
        for text in set(texts)
    )


def is_label(text: str) -> bool:
    return len(text) <= LABEL_CHARS and text[-1] not in "。？?" and not _FIGURE.fullmatch(text)


def is_access_header(values: Sequence[tuple[str, str]], after_gap: bool, options: ReadOptions) -> bool:
    """Whether a row of (label, text) is a second header. Read as data, it would leave the rows below it public.

    A list of column names, or a glossary, only mentions an access field.
    """
    named = [label for label, text in values if access_name(text, options.acl_field)]
    texts = [text for _, text in values if text]
    if not named or not all(map(is_label, texts)):
        return False
    if after_gap or meaningful_fields(texts, options) > 1 + (len(named) > 1):
        return True
    if all(_LISTS_NAMES.search(label) for label in named):
        return False
    words = [text for text in texts if len(text) <= _NAME_CHARS] or texts
    return bool(access_name(words[-1], options.acl_field)) or sum(map(names_a_column, texts)) >= len(texts) - len(named)


def spelled_out(values: Sequence[tuple[str, str]]) -> str:
    """A record's text: a line for each value, after its label if it has one."""
    return "\n".join(f"{label}: {text}" if label else text for label, text in values if text)
