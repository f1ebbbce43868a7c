"""The text in a picture. One that recurs is recognised once in a run, by whichever worker meets it first."""

import io
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageOps, UnidentifiedImageError

from ragpipe.errors import ReadError
from ragpipe.readers import libreoffice, limits, session
from ragpipe.readers.formats import parse
from ragpipe.readers.options import ReadOptions
from ragpipe.records import Document, Unread

if TYPE_CHECKING:
    from ragpipe.readers.pdf.drawing import Drawing

Image.MAX_IMAGE_PIXELS = None  # `check_size` has the limit, with a message of its own.

# Naming them keeps out the rarely used decoders, one of which would run Ghostscript.
_KINDS = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "DIB", "WEBP")
_ICON_SIDE, _LOWEST_LINE = 100, 16
_DECODED_SIDE = 2340


def opened(source: Any) -> Image.Image:
    """From a path or an open file. The pixels are not decoded yet."""
    try:
        return Image.open(source, formats=_KINDS)
    except UnidentifiedImageError:
        raise ValueError("it does not start as a picture does") from None


def check_size(image: Image.Image) -> None:
    if image.width * image.height > limits.PICTURE_PIXELS:
        raise ReadError(f"it has more than the limit of {limits.PICTURE_PIXELS:,} pixels; save it smaller")


def is_icon(data: bytes) -> bool:
    """Whether it is too small for a line of text, as bullets, icons and rules are."""
    try:
        size = opened(io.BytesIO(data)).size
    except Exception:  # Each of Pillow's decoders has errors of its own.
        return False
    return max(size) < _ICON_SIDE or min(size) < _LOWEST_LINE


def lines_of(picture: bytes | Image.Image) -> list[str] | Unread:
    """The text of a picture in a document, or what to count it as."""
    from ragpipe.readers.pdf.document import outline_of
    from ragpipe.readers.pdf.page import page_of

    if isinstance(picture, bytes) and (import_filter := _metafile_filter(picture)):
        return session.once(picture, lambda: _metafile_lines(picture, import_filter)) or unread(None)
    try:
        image = opened(io.BytesIO(picture)) if isinstance(picture, bytes) else picture
        check_size(image)
        image = _grey(image)
    except Exception:
        return unread(None)
    drawing = _recognised_once(image)
    found = outline_of([page_of(1, drawing)]).finish() if drawing and drawing.glyphs else ()
    return [line for document in found for line in document.text.splitlines()] or unread(drawing)


def drawing_of(image: Image.Image) -> "Drawing | None":
    """It has no glyphs for a logo or a photograph. None if there is text that cannot be read well."""
    return _recognised_once(_grey(image))


def unread(drawing: "Drawing | None") -> Unread:
    return Unread("pictures" if drawing is None else "pictures with no text", 1)


def _metafile_filter(data: bytes) -> str:
    """LibreOffice's name for the format, if this is one of Windows' drawings, as a pasted table or diagram often is."""
    if data[40:44] == b" EMF":
        return "EMF - MS Windows Metafile"
    return "WMF - MS Windows Metafile" if data.startswith((b"\xd7\xcd\xc6\x9a", b"\x01\x00\x09\x00")) else ""


def _metafile_lines(data: bytes, import_filter: str) -> list[str]:
    """As a PDF it keeps its text, which is more exact than any recognition."""
    if libreoffice.program():
        with TemporaryDirectory(dir=session.folder()) as folder, suppress(ReadError):
            (source := Path(folder, "drawing")).write_bytes(data)
            if pdf := libreoffice.convert(source, import_filter, ".pdf"):
                documents = [item for item in parse(pdf, ReadOptions()) if isinstance(item, Document)]
                return [line for document in documents for line in document.text.splitlines()]
    return []


def _grey(image: Image.Image) -> Image.Image:
    """As it is shown: upright, on white paper, and with square pixels, which a fax does not have."""
    across, down = (float(dots) for dots in image.info.get("dpi", (1, 1)))
    image.draft("L", (_DECODED_SIDE // 2, _DECODED_SIDE // 2))
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        shades, alpha = image.convert("LA").split()
        image = Image.composite(shades, Image.new("L", image.size, "white"), alpha)
    elif image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda value: value / 256)
    image = image.convert("L")
    if down > 0 and 1.2 < across / down < 5:
        image = image.resize((image.width, round(image.height * across / down)), Image.Resampling.BICUBIC)
    image.thumbnail((_DECODED_SIDE, _DECODED_SIDE * (2 if image.height > 2 * image.width else 1)))
    return image


def _recognised_once(image: Image.Image) -> "Drawing | None":
    from ragpipe.readers.pdf import ocr

    return session.once(repr(image.size).encode() + image.tobytes(), lambda: ocr.drawing_of_picture(image))
