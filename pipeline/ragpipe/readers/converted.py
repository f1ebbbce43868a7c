"""Word and PowerPoint 97-2003, RTF and OpenDocument: LibreOffice converts them to what the Office readers read."""

import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from ragpipe.errors import ReadError
from ragpipe.readers import before_converting, libreoffice, limits, ole, session
from ragpipe.readers.formats import (
    DRAWN_XLS,
    EXCEL_XML,
    PROTECTED_XLS,
    WORD_95,
    WORD_XML,
    Encrypted,
    Item,
    damaged,
    parse,
)
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.signatures import OLE, ZIP, true_suffix
from ragpipe.records import Hidden, Unread

# How each format starts, LibreOffice's name for it, and what it becomes.
_CONVERSIONS = {
    ".doc": (OLE, "MS Word 97", ".docx"),
    ".ppt": (OLE, "MS PowerPoint 97", ".pptx"),
    ".rtf": (b"{\\rtf", "Rich Text Format", ".docx"),
    ".odt": (ZIP, "writer8", ".docx"),
    ".odp": (ZIP, "impress8", ".pptx"),
    ".ods": (ZIP, "calc8", ".xlsx"),
    ".xlsb": (ZIP, "Calc MS Excel 2007 Binary", ".xlsx"),
    DRAWN_XLS: (OLE, "MS Excel 97", ".xlsx"),
    PROTECTED_XLS: (OLE, "MS Excel 97", ".xlsx"),
    WORD_95: (OLE, "MS Word 95", ".docx"),
    WORD_XML: (b"", "MS Word 2003 XML", ".docx"),
    EXCEL_XML: (b"", "MS Excel 2003 XML Orcus", ".xlsx"),
}
_REMEDY = "(install LibreOffice to read them)"


def read(path: Path, options: ReadOptions) -> Iterator[Item]:
    kind = true_suffix(path)
    start, import_filter, _ = _CONVERSIONS.get(kind, (OLE, "", ""))
    with path.open("rb") as file:
        if file.read(len(start)) != start or not import_filter:
            raise damaged(path, "it does not start as such a file does")
    if start == ZIP:
        _check_members(path)
    if libreoffice.program():
        yield from _converted(path, kind, options)
        if kind in (DRAWN_XLS, PROTECTED_XLS) and (lost := ole.objects_of_xls(path)):
            yield Unread("embedded files", lost)
    elif kind == DRAWN_XLS:
        from ragpipe.readers.office import spreadsheet

        yield from spreadsheet.read(path, options)
        yield Unread(f"sets of drawings in .xls files {_REMEDY}", 1)
    else:
        yield Unread(f"{kind} files {_REMEDY}", 1)


def _converted(path: Path, kind: str, options: ReadOptions) -> Iterator[Item]:
    def convert(source: Path, kind: str, suffix: str = "") -> Path:
        _, import_filter, usual = _CONVERSIONS[kind]
        if result := libreoffice.convert(source, import_filter, suffix or usual):
            return result
        raise damaged(path, "LibreOffice cannot open it")

    with TemporaryDirectory(dir=session.folder()) as folder:
        # LibreOffice would put a lock file beside the original.
        copy = Path(shutil.copyfile(path, Path(folder, "original")))
        hidden = before_converting.prepare(copy, kind, include_hidden=options.include_hidden)
        result = convert(copy, kind)
        if kind in (".doc", WORD_95) and not options.include_hidden and _has_drawings_beside_hidden_text(result):
            # The .docx has each text box at the end of its paragraph. An .odt still says where it is anchored.
            result.unlink()
            copy = convert(copy, kind, ".odt")
            hidden = before_converting.prepare(copy, ".odt", include_hidden=False)
            result = convert(copy, ".odt")
        # The readers take a title from the file's name.
        yield from parse(result.rename(result.with_stem(path.stem[:80])), options)
    if hidden:
        yield Hidden("passages", hidden)


def _has_drawings_beside_hidden_text(docx: Path) -> bool:
    from ragpipe.readers.office.package import Package
    from ragpipe.readers.office.word_styles import Styles

    with Package.checked(docx) as package:
        main, body = package.main("document", "Word")
        styles = Styles(package, main)
        for part in (body, *map(package.xml, package.related(main, "header", "footer"))):
            for paragraph in {next(drawing.iterancestors("{*}p")) for drawing in part.iter("{*}drawing")}:
                font = styles.of_paragraph(paragraph).font
                if any(styles.of_run(run, font).hidden for run in paragraph.iter("{*}r")):
                    return True
    return False


def _check_members(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        # A spreadsheet's XML is so repetitive that it shrinks several times as much as whole documents do.
        most = limits.unpacked(4 * path.stat().st_size)
        if sum(member.file_size for member in archive.infolist()) > most:
            raise ReadError(f"it unpacks to more than its limit of {most // limits.MB} MB; split it")
        if "META-INF/manifest.xml" in archive.namelist() and b"encryption-data" in archive.read(
            "META-INF/manifest.xml"
        ):
            raise Encrypted
