"""What a file really is. Its suffix decides only where its content does not."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from ragpipe.readers.formats import BY_SUFFIX, DRAWN_XLS, EXCEL_XML, PROTECTED_XLS, WORD_95, WORD_XML, Encrypted

OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
ZIP = b"PK\x03\x04"

_HEAD_BYTES = 4096
_STARTS = {b"%PDF-": ".pdf", b"{\\rtf": ".rtf", b"\x89PNG\r\n": ".png", b"\xff\xd8\xff": ".jpg"}
_TIFF = (b"II*\0", b"MM\0*")
_STREAMS = {
    "WordDocument": ".doc",
    "PowerPoint Document": ".ppt",
    "Workbook": ".xls",
    "Book": ".xls",
    "__properties_version1.0": ".msg",
}
# How a shape, chart, picture, embedded file or check box starts in an .xls. A comment does not count.
_DRAWING = re.compile(rb"\x15\x00\x12\x00[\x02\x03\x05\x06\x08\x0b\x0c\x1e]\x00")
# Excel encrypts a protected workbook with this, and opens it without asking. So does LibreOffice.
_EXCELS_OWN_PASSWORD = "VelvetSweatshop"
_FOLDERS = {"word/": ".docx", "ppt/": ".pptx", "xl/workbook.bin": ".xlsb", "xl/": ".xlsx"}
_OPEN_DOCUMENT = {b"text": ".odt", b"spreadsheet": ".ods", b"presentation": ".odp"}
_MARKUP = (
    (re.compile(rb"\s*(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?content-type: *multipart/related", re.I), ".mht"),
    (re.compile(rb"\s*(?=<).*?<(?:!doctype html|html|body|table)\b", re.I | re.S), ".html"),
)
_OFFICE_XML = re.compile(
    rb"<(?:\w+:)?(?:(?P<sheets>Workbook)|wordDocument)\s[^>]*(?:urn:schemas-microsoft-com|schemas\.microsoft\.com)"
)


def true_suffix(path: Path) -> str:
    """The suffix that the file should have. Raises `Encrypted` for an Office file with a password."""
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(OLE):
        return _by_streams(path) or suffix
    if head.startswith(ZIP):
        return _by_members(path, suffix)
    for start, found in _STARTS.items():
        if head.startswith(start):
            return found
    kind = BY_SUFFIX.get(suffix)
    # Cameras' raw files start like a TIFF.
    if kind and head.startswith(_TIFF):
        return ".tif"
    if kind and (suffix == ".xml" or kind.module.startswith(("office", "converted", "pdf"))):
        return _by_text(head, suffix)
    return suffix


def is_binary(head: bytes) -> bool:
    return head.startswith((OLE, ZIP, *_STARTS, *_TIFF))


def _by_streams(path: Path) -> str:
    import olefile

    # Whoever reads it next finds the same damage, and reports it.
    with suppress(OSError, ValueError, IndexError), olefile.OleFileIO(str(path)) as streams:
        if streams.exists("EncryptedPackage"):
            raise Encrypted
        if _is_encrypted(path):
            if not streams.exists("Workbook") or _is_encrypted(path, unless_opened_by=_EXCELS_OWN_PASSWORD):
                raise Encrypted
            return PROTECTED_XLS
        if streams.exists("Workbook") and _DRAWING.search(streams.openstream("Workbook").read()):
            return DRAWN_XLS
        if streams.exists("WordDocument") and not (streams.exists("0Table") or streams.exists("1Table")):
            return WORD_95
        return next((suffix for stream, suffix in _STREAMS.items() if streams.exists(stream)), "")
    return ""


def _is_encrypted(path: Path, unless_opened_by: str = "") -> bool:
    """Neither LibreOffice nor calamine tells a password from damage."""
    import msoffcrypto

    # On a damaged file it raises errors of every kind.
    with suppress(Exception), path.open("rb") as file:
        office = msoffcrypto.OfficeFile(file)
        if office.is_encrypted() and unless_opened_by:
            with suppress(Exception):
                office.load_key(password=unless_opened_by)
                return False
        return bool(office.is_encrypted())
    return False


def _by_members(path: Path, suffix: str) -> str:
    with suppress(zipfile.BadZipFile, UnicodeError, NotImplementedError), zipfile.ZipFile(path) as archive:
        names = [name.replace("\\", "/").lower() for name in archive.namelist()]
        if "[content_types].xml" in names:
            inner = (found for start, found in _FOLDERS.items() if any(name.startswith(start) for name in names))
            return next(inner, suffix)
        if "mimetype" in archive.namelist() and "content.xml" in names:
            with archive.open("mimetype") as file:
                return _OPEN_DOCUMENT.get(file.read(100).strip().rpartition(b".")[2].split(b"-")[0], suffix)
        # Many programs keep their own files as zips, whose members mean nothing to a person.
        return ".zip" if suffix in (*BY_SUFFIX, ".zi_", "") else suffix
    return suffix


def _by_text(head: bytes, suffix: str) -> str:
    wide = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    head = head[2:].replace(b"\0", b"") if wide else head.removeprefix(b"\xef\xbb\xbf")
    if match := _OFFICE_XML.search(head):
        return EXCEL_XML if match["sheets"] else WORD_XML
    if suffix == ".xml" or (not wide and re.search(rb"[\0-\x08]", head)):
        return suffix
    for pattern, found in _MARKUP:
        if pattern.match(head):
            return found
    # Office opens text under these suffixes, so many programs export it under them. One line is no table.
    if suffix == ".xls" and len(head.strip().splitlines()) > 1:
        return ".csv"
    return ".txt" if suffix in (".doc", ".rtf") and b"{\\rtf" not in head else suffix
