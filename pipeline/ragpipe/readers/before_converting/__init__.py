"""Changes to a copy of a file, without which LibreOffice would convert it into a text that says something else."""

from pathlib import Path

from ragpipe.readers.before_converting import doc, open_document, rtf


def prepare(copy: Path, kind: str, *, include_hidden: bool) -> int:
    """Returns how many hidden parts were taken out."""
    hidden = 0
    if kind == ".odt":
        hidden = open_document.remove_unseen(copy, include_hidden=include_hidden)
    elif kind in (".odp", ".ods"):
        open_document.remove_linked_pictures(copy)
    elif kind == ".doc":
        doc.freeze_fields(copy)
    elif kind == ".rtf":
        hidden = rtf.remove_unseen(copy, include_hidden=include_hidden)
        rtf.rename_fields(copy)
    return hidden
