"""An e-mail as one document, and each attachment as its own reader gives it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from email import errors, message_from_bytes, policy
from email.header import decode_header
from email.message import Message
from pathlib import Path
from typing import Any

from ragpipe.readers import html, limits
from ragpipe.readers.access_fields import access_name
from ragpipe.readers.decoding import as_on_the_web, decode, from_jis, is_jis
from ragpipe.readers.embedded import Embedded, located
from ragpipe.readers.formats import Encrypted, Item, damaged
from ragpipe.readers.metadata import gather
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.readers.text import add_text
from ragpipe.records import Document, Unread

SEALED = "it is encrypted or sealed; save a readable copy from your mail program"

_SHOWN = ("From", "To", "Cc", "Date")
_TRANSFER = "Content-Transfer-Encoding"
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
# Outlook quotes a mail under this line, or under a block of its headers, and does not mark the lines.
_QUOTATION = re.compile(
    r"^-{3,} ?(?:Original Message|元のメッセージ) ?-{3,}$|^(?:From|差出人): .*\n(?:Sent|送信日時): ", re.M | re.I
)
_REPLY = re.compile(r"\s*(?:re|返信)\s*[:：]", re.I)


def read(path: Path, options: ReadOptions) -> Iterator[Item]:
    yield from items(message := load(path), options, path.stat().st_size)
    yield from missing_end(message)


def missing_end(message: Message) -> Iterator[Unread]:
    """A mail program shows what there is of a mail that was cut short, so that is read too."""
    if any(isinstance(defect, errors.CloseBoundaryNotFoundDefect) for defect in message.defects):
        yield Unread("cut-off ends", 1)


def load(path: Path) -> Message:
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip()
    message = message_from_bytes(data if b"\n" in data else data.replace(b"\r", b"\n"), policy=policy.compat32)
    if data and not any(name in message for name in (*_SHOWN, "Subject", "Content-Type")):
        raise damaged(path, "it has no headers")
    # Gateways may pad lines with spaces, and the standard library then leaves a part undecoded.
    for part in message.walk():
        if transfer := str(part.get(_TRANSFER, "")).strip().lower():
            part.replace_header(_TRANSFER, transfer)
        if transfer == "quoted-printable" and isinstance(text := part.get_payload(), str) and text.isascii():
            part.set_payload(re.sub(r"=[ \t]+(?=\r?\n)", "=", text))
    return message


def items(message: Message, options: ReadOptions, size: int) -> Iterator[Item]:
    """Those of a mail whose file has `size` bytes."""
    if message.get_content_type() in ("application/pkcs7-mime", "application/x-pkcs7-mime", "multipart/encrypted"):
        raise Encrypted(SEALED)
    named = ((name, _header(value)) for name, value in message.items() if access_name(name, options.acl_field))
    access = gather(named, options.acl_field)
    headers = {name: _header(message[name]) for name in _SHOWN if message[name]}
    subject = _header(message["Subject"] or "")
    outline = Outline()
    for name, value in headers.items():
        outline.add(f"{name}: {value}", literal=True)
    embedded, attachments, beside_body = Embedded(options, limits.unpacked(size)), [], []
    for part in _parts(message):
        name = _file_name(part)
        if part.get_content_type() in _SIGNATURES:
            continue
        if name or part.get_content_maintype() != "text":
            attachments.append((name or part.get_content_type().replace("/", "."), _content(part)))
            outline.add(name and f"Attachment: {name}", literal=True)
            continue
        if part.get_content_subtype() == "rtf":
            found = embedded.read("body.rtf", _content(part))
            text = next((item.text for item in found if isinstance(item, Document) and not item.place), "")
            beside_body += [item for item in found if not isinstance(item, Document) or item.place]
        else:
            text = text_of(_content(part), part.get_content_charset() or options.encoding)
        if part.get_content_subtype() == "html":
            pages = list(html.document(text, options, ""))
            access = gather([*access.items(), *(pair for page in pages for pair in page.metadata.items())])
            text = "\n".join(page.text for page in pages)
        add_text(outline, _with_quotation_marked(text) if _REPLY.match(subject) else text, 0)
    yield from outline.finish(subject, {name.lower(): value for name, value in headers.items()} | access)
    yield from located(beside_body, "body", subject, access)
    for name, content in attachments:
        yield from located(embedded.read(name, content), f"attachment {name}", name, access)


def text_of(data: bytes, charset: str | None) -> str:
    """A few bad bytes cost only their own characters, as in a mail program. With more, the label is wrong."""
    if is_jis(data):
        return from_jis(data).replace("\r\n", "\n")
    for label in () if data.isascii() else ("utf-8", charset):
        with suppress(LookupError):
            text = data.decode(as_on_the_web(str(label)))
            if not (bad := text.count("\ufffd")):
                break
            if 5 * bad <= sum(not char.isascii() for char in text):
                return text.replace("\r\n", "\n")
    return decode(data, None, charset)


def _with_quotation_marked(text: str) -> str:
    start = found.start() if (found := _QUOTATION.search(text)) else len(text)
    return text[:start] + re.sub(r"(?m)^(?=.)", "> ", text[start:])


def _parts(message: Message) -> Iterator[Message]:
    """The parts that a mail program shows. Of several forms of one text, that is the plain one if it says anything."""
    if message.get_content_maintype() != "multipart" or not message.is_multipart():
        yield message
        return
    parts = [part for part in message.get_payload() if isinstance(part, Message)]
    if message.get_content_subtype() == "alternative":
        plain = [part for part in parts if part.get_content_type() == "text/plain" and _content(part).strip()]
        others = (inner for part in parts for inner in _parts(part) if _file_name(inner))
        parts = [plain[0], *others] if plain else parts[-1:]
    for part in parts:
        yield from _parts(part)


def _content(part: Message) -> bytes:
    if part.get_content_type() == "message/rfc822":
        return b"".join(inner.as_bytes() for inner in part.get_payload() if isinstance(inner, Message))
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _header(value: Any) -> str:
    """Decoded here, since Japanese mail programs write ① and 髙 under character sets that lack them."""
    pieces = []
    for piece, charset in decode_header(value):
        if isinstance(piece, str) and "\x1b" not in piece:
            pieces.append(piece)
            continue
        # Old programs write JIS as it is.
        data = piece.encode() if isinstance(piece, str) else piece
        pieces.append(text_of(data, None if charset == "unknown-8bit" else charset))
    return " ".join("".join(pieces).split())


def _file_name(part: Message) -> str:
    name = part.get_param("filename", header="content-disposition") or part.get_param("name") or ""
    if isinstance(name, tuple):
        name = text_of(name[2].encode("latin-1", "replace"), name[0])
    name = _header(name)
    is_mail = part.get_content_type() == "message/rfc822" and not name.lower().endswith(".eml")
    return f"{name or 'message'}.eml" if is_mail else name
