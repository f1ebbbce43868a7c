"""One signed-in connection to a file server, and the few requests that a sync makes on it."""

import struct
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple

from smbprotocol.connection import Connection
from smbprotocol.exceptions import EndOfFile, NoMoreFiles, NoSuchFile, SMBException, SMBResponseException
from smbprotocol.header import Commands
from smbprotocol.open import Open, SMB2ReadRequest
from smbprotocol.session import Session
from smbprotocol.tree import TreeConnect

TIMEOUT = 60
"""Seconds to wait for any one answer."""

# Values of MS-SMB2 2.2.13.
_READ_DATA, _READ_ATTRIBUTES, _READ_CONTROL, _READ_AND_WRITE = 0x1, 0x80, 0x20000, 0x3
_IMPERSONATE, _OPEN_EXISTING = 2, 1
_SHARE_ALL = 0x7
"""Others may read, write, rename and delete the file meanwhile, and it can be read while Excel has it open."""
_FOLDER, _NOT_A_FOLDER = 0x1, 0x40
_AS_BACKUP = 0x4000
"""Lets an account in Backup Operators read what the file's own permissions keep from it."""

_LISTING_WITH_IDS = 38
_BLOCK = 65_536
_LARGEST_READ = 16 * _BLOCK
_FILES_IN_FLIGHT = 32
_SAME_FILE = b"\xff" * 16
_OPENED = struct.Struct("<24xQQ8xQI")


class _Connection(Connection):  # type: ignore[misc]
    def receive(
        self, request: Any, wait: bool = True, timeout: int | None = None, resolve_symlinks: bool = False
    ) -> Any:
        """smbprotocol would wait for ever, and follow links."""
        return super().receive(request, wait, timeout or TIMEOUT, resolve_symlinks)


class _Packed(bytes):
    """A request as bytes. smbprotocol takes longer to build one than the server takes to answer it."""

    COMMAND: int

    def pack(self) -> bytes:
        return bytes(self)


def _request(command: int, body: bytes) -> _Packed:
    packed = _Packed(body)
    packed.COMMAND = command
    return packed


def _query(kind: int, of_class: int, parts: int, room: int) -> _Packed:
    body = struct.pack("<HBBIHHIII16sx", 41, kind, of_class, room, 0, 0, 0, parts, 0, _SAME_FILE)
    return _request(Commands.SMB2_QUERY_INFO, body)


def _reading(length: int) -> Any:
    request = SMB2ReadRequest()
    request["length"], request["file_id"], request["padding"] = length, _SAME_FILE, 80
    return request


class Question(NamedTuple):
    """What to ask about a file while it is open, and the right that it takes."""

    right: int
    request: object
    optional: object = None
    """A further request, which the server may refuse."""


class Opened(NamedTuple):
    """What the server says of a file when it opens it."""

    written: int
    changed: int
    size: int
    attributes: int


class Answer(NamedTuple):
    opened: Opened
    content: bytes
    optional: bytes = b""


FILE_ID = Question(_READ_ATTRIBUTES, _query(1, 6, 0, 8))
DESCRIPTOR = Question(_READ_CONTROL, _query(3, 0, 0x7, _BLOCK))
"""It has the owner, the group and the DACL."""
DESCRIPTOR_AND_PATH = DESCRIPTOR._replace(optional=_query(1, 48, 0, _BLOCK))
"""Also FileNormalizedNameInformation, which Samba gives as the path that it reached after following links."""
_FIRST_BLOCK = Question(_READ_DATA | _READ_ATTRIBUTES, _reading(_BLOCK))
_CLOSE = _request(Commands.SMB2_CLOSE, struct.pack("<HHI16s", 24, 0, 0, _SAME_FILE))


class ShareSession:
    """Paths are from the top of the share, with backslashes. Methods raise smbprotocol's errors, and OSError."""

    def __init__(self, host: str, port: int, share: str, user: str, password: str) -> None:
        self._host, self._connection = host, _Connection(uuid.uuid4(), host, port)
        self._pipes: Any = None
        try:
            self._connection.connect(timeout=TIMEOUT)
            encrypt = bool(self._connection.supports_encryption)  # Otherwise it is signed.
            self._session = Session(self._connection, user, password, require_encryption=encrypt)
            self._session.connect()
            self._tree = self._connect(share)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with suppress(SMBException, OSError):
            self._connection.disconnect(close=False)

    def ask(self, paths: Sequence[str], question: Question) -> list[Answer | SMBResponseException]:
        """Many are asked before the first is awaited."""
        answers: list[Answer | SMBResponseException] = []
        asked = [request for request in (question.request, question.optional, _CLOSE) if request is not None]
        while len(answers) < len(paths):
            at_once = max(1, min(_FILES_IN_FLIGHT, self._credits() // (1 + len(asked))))
            sent = [
                self._send(_opening(p, question.right), *asked) for p in paths[len(answers) : len(answers) + at_once]
            ]
            for requests in sent:
                opened, answer, *optional, _ = map(self._reply, requests)
                if isinstance(opened, SMBResponseException) or isinstance(answer, SMBResponseException):
                    answers.append(opened if isinstance(opened, SMBResponseException) else answer)
                else:
                    given = (_buffer(reply) for reply in optional if isinstance(reply, bytes))
                    answers.append(Answer(Opened(*_OPENED.unpack_from(opened)), _buffer(answer), *given))
        return answers

    def listing(self, folder: str) -> list[bytes]:
        """Pages of FileIdFullDirectoryInformation."""
        pages: list[bytes] = []
        with self._opened(self._tree, folder, _READ_DATA, _FOLDER | _AS_BACKUP) as handle:
            while True:
                request, _ = handle.query_directory("*", _LISTING_WITH_IDS, max_output=_BLOCK, send=False)
                reply = self._reply(self._send(request)[0])
                if isinstance(reply, NoMoreFiles | NoSuchFile):
                    return pages
                if isinstance(reply, SMBResponseException):
                    raise reply
                pages.append(_buffer(reply))

    def download(self, path: str, into: BinaryIO) -> None:
        """A small file takes one exchange. A larger one is read anew under one handle, as it may be replaced."""
        (first,) = self.ask([path], _FIRST_BLOCK)
        if isinstance(first, Answer) and len(first.content) == first.opened.size:
            into.write(first.content)
            return
        if isinstance(first, SMBResponseException) and not isinstance(first, EndOfFile):
            raise first
        with self._opened(self._tree, path, _READ_DATA | _READ_ATTRIBUTES, _NOT_A_FOLDER | _AS_BACKUP) as handle:
            while into.tell() < handle.end_of_file:
                most = min(_LARGEST_READ, self._connection.max_read_size, self._credits() * _BLOCK)
                into.write(handle.read(into.tell(), min(most, handle.end_of_file - into.tell()), min_length=1))

    @contextmanager
    def pipe(self, name: str) -> Iterator[Any]:
        """A named pipe of the server, with `read` and `write`."""
        self._pipes = self._pipes or self._connect("IPC$")
        with self._opened(self._pipes, name, _READ_AND_WRITE, _NOT_A_FOLDER) as handle:
            yield handle

    def _connect(self, share: str) -> Any:
        tree = TreeConnect(self._session, f"\\\\{self._host}\\{share}")
        tree.connect()
        return tree

    @contextmanager
    def _opened(self, tree: Any, path: str, rights: int, options: int) -> Iterator[Any]:
        handle = Open(tree, path)
        handle.create(_IMPERSONATE, rights, 0, _SHARE_ALL, _OPEN_EXISTING, options)
        try:
            yield handle
        finally:
            with suppress(SMBException, OSError):
                handle.close()

    def _credits(self) -> int:
        """How many more requests the server allows before it has answered any."""
        window = self._connection.sequence_window
        return int(window["high"] - window["low"])

    def _send(self, *requests: object) -> Any:
        return self._connection.send_compound(requests, self._session.session_id, self._tree.tree_connect_id, True)

    def _reply(self, request: Any) -> Any:
        try:
            return self._connection.receive(request)["data"].get_value()
        except SMBResponseException as error:
            return error


def _opening(path: str, rights: int) -> _Packed:
    name = path.encode("utf-16-le", "surrogatepass")
    fields = 57, _IMPERSONATE, rights, _SHARE_ALL, _OPEN_EXISTING, _AS_BACKUP, 120, len(name)
    return _request(Commands.SMB2_CREATE, struct.pack("<H2xI16xI4xIIIHH8x", *fields) + (name or b"\0\0"))


def _buffer(reply: bytes) -> bytes:
    """The content of a reply to a query or a read. Its offset counts the 64 bytes of the header."""
    offset, length = struct.unpack_from("<HI", reply, 2)
    return reply[offset - 64 : offset - 64 + length]
