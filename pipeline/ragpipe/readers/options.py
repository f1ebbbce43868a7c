"""What a user can say about how files are read."""

from dataclasses import dataclass

from ragpipe.errors import UsageError


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """The encoding of text files, and the fields of a record that hold its id, title and text."""

    encoding: str | None = None
    id_field: str | None = None
    title_field: str | None = None
    text_field: str | None = None
    acl_field: str | None = None
    """The column or field that lists a record's groups. It is delivered in the metadata as `acl`."""
    include_hidden: bool = False
    ocr: bool = True

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise UsageError(f"{self.encoding!r} is not a text encoding. Try utf-8, cp932, euc_jp or utf-16.") from None
