"""Outlook's .msg, turned into the MIME mail that `mail` reads."""

from collections.abc import Iterator
from email import message_from_bytes
from email.message import Message
from email.mime.application import MIMEApplication
from email.mime.message import MIMEMessage
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.parser import HeaderParser
from email.utils import format_datetime
from pathlib import Path
from typing import Any

import compressed_rtf
import olefile
from oxmsg.domain import constants as ids
from oxmsg.properties import Properties
from oxmsg.storage import Storage

from ragpipe.readers import mail
from ragpipe.readers.formats import Encrypted, Item, damaged
from ragpipe.readers.options import ReadOptions
from ragpipe.records import Unread

# The length of the header before the properties of each kind of object.
_MAIL, _ATTACHED_MAIL, _PART = 32, 24, 8
_UTF16, _BYTES_OF_TEXT, _BYTES, _OBJECT = 0x1F, 0x1E, 0x102, 0x0D
_RECIPIENT_TYPE, _RTF_BODY, _SHORT_FILE_NAME = 0x0C15, 0x1009, 0x3704
_FORMS = ("ipm.appointment", "ipm.schedule", "ipm.contact", "ipm.task")
_RECIPIENTS = {1: "To", 2: "Cc"}
_CHARSETS = {65001: "utf-8", 50220: "iso-2022-jp", 50221: "iso-2022-jp", 50222: "iso-2022-jp", 51932: "euc-jp"}


def read(path: Path, options: ReadOptions) -> Iterator[Item]:
    with olefile.OleFileIO(str(path)) as streams:
        stored = _Object(Storage.from_ole(streams), _MAIL)
        # olefile reads on past a missing end. The other faults that it lists are common in sound files.
        if any("less than declared" in issue for _, issue in streams.parsing_issues):
            raise damaged(path, "a part of it is missing")
    yield from mail.items(_as_mime(stored), options, path.stat().st_size)
    if stored.text(ids.PID_MESSAGE_CLASS).lower().startswith(_FORMS):
        yield Unread("forms of appointments, contacts or tasks", 1)


class _Object:
    """A mail, a recipient or an attachment. Its text is decoded here, since oxmsg's codecs reject ① and 髙."""

    def __init__(self, storage: Any, header: int, charset: str | None = None) -> None:
        self.storage, self.properties = storage, Properties(storage, header)
        self._streams = {stream.name: stream.bytes_ for stream in storage.streams}
        self.charset = self._charset(ids.PID_MESSAGE_CODEPAGE) or charset or self._charset(ids.PID_INTERNET_CODEPAGE)

    def raw(self, number: int, kind: int = _BYTES) -> bytes:
        return bytes(self._streams.get(_stream_name(number, kind), b""))

    def text(self, number: int) -> str:
        if wide := self.raw(number, _UTF16):
            return wide.decode("utf-16-le", "replace").rstrip("\0")
        data = self.raw(number, _BYTES_OF_TEXT) or self.raw(number)
        charset = self._charset(ids.PID_INTERNET_CODEPAGE) if number == ids.PID_HTML else self.charset
        # Outlook keeps a mail that came as JIS in CP932, which `text_of` then finds by itself.
        return mail.text_of(data.rstrip(b"\0"), None if charset == "iso-2022-jp" else charset)

    def person(self, name: int, *addresses: int) -> str:
        """Exchange's own addresses, which have no @, say nothing to a reader."""
        address = next((text for text in map(self.text, addresses) if "@" in text), "")
        return f"{self.text(name)} <{address}>".strip() if address not in ("", self.text(name)) else self.text(name)

    def _charset(self, number: int) -> str | None:
        page = self.properties.int_prop_value(number)
        return _CHARSETS.get(page, f"cp{page}") if page else None


def _stream_name(number: int, kind: int) -> str:
    return f"__substg1.0_{number:04X}{kind:04X}"


def _as_mime(stored: _Object) -> Message:
    if stored.text(ids.PID_MESSAGE_CLASS).lower() == "ipm.note.smime":
        raise Encrypted(mail.SEALED)
    message = MIMEMultipart()
    for name, value in _headers(stored).items():
        if value:
            message[name] = " ".join(value.split())
    attached = [_Object(storage, _PART, stored.charset) for storage in stored.storage.iter_attachment_storages()]
    # A signed mail is kept whole, as it arrived, in its only attachment.
    if [item.text(ids.PID_ATTACH_MIME_TAG) for item in attached] == ["multipart/signed"]:
        parts = [message_from_bytes(attached[0].raw(ids.PID_ATTACH_DATA_BINARY))]
    else:
        parts = [_body(stored), *map(_attachment, attached)]
    for part in parts:
        message.attach(part)
    return message


def _body(stored: _Object) -> Message:
    plain, html = stored.text(ids.PID_BODY).strip(), stored.text(ids.PID_HTML)
    if plain or html or not stored.raw(_RTF_BODY):
        return MIMEText(plain or html, "plain" if plain else "html", "utf-8")
    body = MIMEApplication(compressed_rtf.decompress(stored.raw(_RTF_BODY)))
    body.set_type("text/rtf")
    return body


def _headers(stored: _Object) -> dict[str, str]:
    # Those that it arrived with may hold an access field, and give the date in the sender's time zone.
    received = HeaderParser().parsestr(stored.text(ids.PID_TRANSPORT_MESSAGE_HEADERS).lstrip())
    headers = {
        name.title(): str(value)
        for name, value in received.items()
        if not name.lower().startswith(("content-", "mime-"))
    }
    sent = stored.properties.date_prop_value(ids.PID_CLIENT_SUBMIT_TIME)
    own = {
        "Subject": stored.text(ids.PID_SUBJECT),
        "From": stored.person(ids.PID_SENDER_NAME, ids.PID_SENDER_SMTP_ADDRESS, ids.PID_SENDER_EMAIL_ADDRESS),
        "Date": headers.get("Date") or (format_datetime(sent.astimezone()) if sent else ""),
    }
    recipients = [_Object(storage, _PART, stored.charset) for storage in stored.storage.iter_recipient_storages()]
    for kind, name in _RECIPIENTS.items():
        own[name] = ", ".join(
            recipient.person(ids.PID_DISPLAY_NAME, ids.PID_SMTP_ADDRESS, ids.PID_EMAIL_ADDRESS)
            for recipient in recipients
            if recipient.properties.int_prop_value(_RECIPIENT_TYPE) == kind
        )
    return headers | {name: value for name, value in own.items() if value}


def _attachment(stored: _Object) -> Message:
    names = map(stored.text, (ids.PID_ATTACH_LONG_FILENAME, _SHORT_FILE_NAME, ids.PID_DISPLAY_NAME))
    name = next(filter(None, names), "attachment")
    inner = (item for item in stored.storage.storages if item.name == _stream_name(ids.PID_ATTACH_DATA_BINARY, _OBJECT))
    part: Message = MIMEApplication(stored.raw(ids.PID_ATTACH_DATA_BINARY))
    for storage in inner:
        if any(stream.name == "__properties_version1.0" for stream in storage.streams):
            part = MIMEMessage(_as_mime(_Object(storage, _ATTACHED_MAIL, stored.charset)))
    part.add_header("Content-Disposition", "attachment", filename=name)
    return part
