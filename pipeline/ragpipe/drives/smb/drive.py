"""A share as a drive. A connection that drops is made again, and the request is repeated."""

import functools
import os
import struct
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from smbprotocol.exceptions import SMBException, SMBResponseException

from ragpipe.drives import names, shares
from ragpipe.drives.protocol import Cause, DriveError, Entry
from ragpipe.drives.smb import copies, rpc
from ragpipe.drives.smb.address import Address
from ragpipe.drives.smb.session import DESCRIPTOR, DESCRIPTOR_AND_PATH, FILE_ID, ShareSession
from ragpipe.permissions import windows
from ragpipe.permissions.policy import Permissions, Rule, Unknown
from ragpipe.permissions.windows import Windows

T = TypeVar("T")

# By NTSTATUS.
_MEANINGS: dict[int, tuple[Cause, str]] = {
    **dict.fromkeys((0xC000000F, 0xC0000034, 0xC000003A, 0xC0000056, 0xC0000103), ("gone", "it does not exist")),
    **dict.fromkeys((0xC0000022, 0xC0000061), ("closed", "the server denies access")),
    **dict.fromkeys((0xC0000043, 0xC0000054), ("locked", "another program has it open")),
    0xC0000906: ("closed", "the server's virus scanner blocks it"),
    0x8000002D: ("gone", "it is a link"),
    0xC00000CC: ("unmounted", "the server has no such share"),
    0xC000006D: ("unmounted", "the server refused the name or password in RAGPIPE_SMB_USER and RAGPIPE_SMB_PASSWORD"),
    0xC0000071: ("unmounted", "the password of RAGPIPE_SMB_USER has expired"),
    0xC0000072: ("unmounted", "the account RAGPIPE_SMB_USER is disabled"),
    0xC0000234: ("unmounted", "the account RAGPIPE_SMB_USER is locked out"),
    0xC0000257: ("unmounted", "it is a DFS link. Name the server and share that it points to"),
}
_SESSION_ENDED = frozenset((0xC00000C9, 0xC0000203, 0xC000035C))
_ATTEMPTS = 3

_IS_FOLDER, _IS_REPARSE_POINT = 0x10, 0x400
_NAMES_ANOTHER_FILE, _DFS_LINK = 0x20000000, 0x8000000A
_LISTED = struct.Struct("<I20xQQQ8xIII4xQ")


class ShareDrive:
    def __init__(self, path: str) -> None:
        self._address = Address.parse(path)._replace(names=())
        self._lock = threading.RLock()
        self._session: ShareSession | None = None
        self._unreachable = ""
        """Why signing in failed. It is not tried again for every file, which could lock the account out."""
        self._refusal: Cause = "unmounted"
        self._parsed = functools.cache(self._parse)
        self._members = functools.cache(self._ask_members)
        self._reached: dict[str, str] = {}
        """By path, where the server has ended up in another folder when it read that path's permissions."""
        copies.sweep()

    def real(self, typed: str) -> str:
        """Spelled as on the server, which takes any case."""
        typed_as = Address.parse(typed)
        spelled = typed_as._replace(names=())
        with suppress(DriveError):
            spelled = spelled._replace(share=self._call("", lambda session: rpc.share_name(session, typed_as.share)))
        for name in typed_as.names:
            with suppress(DriveError):
                listed = [entry.name for entry in self.entries(str(spelled))]
                if name not in listed:
                    name = next((other for other in listed if names.folded(other) == names.folded(name)), name)
            spelled = spelled._replace(names=(*spelled.names, name))
        return str(spelled)

    def entry(self, path: str) -> Entry:
        def ask(session: ShareSession) -> Entry:
            (answer,) = session.ask([_inner(path)], FILE_ID)
            if isinstance(answer, SMBResponseException):
                raise answer
            written, changed, size, attributes = answer.opened
            kind, file_id = "folder" if attributes & _IS_FOLDER else "file", int.from_bytes(answer.content, "little")
            return _entry(path, kind, size, written, changed, file_id)

        return self._call("it cannot be reached", ask)

    def entries(self, folder: str) -> list[Entry]:
        pages = self._call("the folder cannot be listed", lambda session: session.listing(_inner(folder)))
        return sorted((entry for page in pages for entry in _listed(folder, page)), key=lambda entry: entry.name)

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        with self.local_copy(path) as copy, copy.open("rb") as file:
            yield file

    @contextmanager
    def local_copy(self, path: str) -> Iterator[Path]:
        def download(session: ShareSession) -> None:
            with copy.open("wb") as file:
                session.download(_inner(path), file)

        with copies.place_for(path.rpartition("/")[2]) as copy:
            self._call("the file cannot be opened", download)
            yield copy

    def permissions(self, entries: Sequence[Entry]) -> list[Permissions | DriveError]:
        return self._permissions([entry.path for entry in entries])

    def other_paths(self, files: Sequence[Entry]) -> dict[str, list[str]]:
        """Samba follows links, and shows each as its target. Of a file with two names, either may be the link."""
        if self._is_windows:
            return {}
        by_stamp = defaultdict(list)
        for file in files:
            by_stamp[file.stamp if file.number else file.path].append(self._reached.get(file.path, file.path))
        same = {file.path: by_stamp[file.stamp if file.number else file.path] for file in files}
        return {path: others for path, others in same.items() if others != [path]}

    def above(self, top: Entry, share_readers: Sequence[str]) -> list[Rule]:
        address = Address.parse(top.path)
        share = address.share
        rules = [shares.stated(share, share_readers)] if share_readers else []
        # A NAS keeps them in `valid users`. A domain controller's shares are managed with Windows permissions.
        if not (rules or self._is_windows or self._is_domain_controller):
            rules = [shares.unread(share, "a Samba server does not show whom its own settings let in")]
        try:
            if descriptor := self._call("", lambda session: rpc.share_descriptor(session, share)):
                rules.append(Rule("share", self._parsed(descriptor, False), share))
        except DriveError as error:
            if error.cause == "unmounted":
                raise
            rules = rules or [shares.unread(share, str(error))]
        folders = [str(address._replace(names=address.names[:depth])) for depth in range(len(address.names))]
        for folder, own in zip(folders, self._permissions(folders), strict=True):
            if isinstance(own, DriveError):
                raise own
            rules.append(Rule("folder", own, folder.rpartition("/")[2]))
        return rules

    def is_private(self, top: Entry) -> bool:
        return False

    def is_own(self, entry: Entry) -> bool:
        return False

    def close(self) -> None:
        with self._lock:
            if self._session:
                self._session.close()
            self._session = None

    def _permissions(self, paths: Sequence[str]) -> list[Permissions | DriveError]:
        found: list[Permissions | DriveError] = []

        def ask(session: ShareSession) -> None:
            # In steps, so that little is repeated after a drop.
            while some := paths[len(found) : len(found) + 256]:
                question = DESCRIPTOR if self._is_windows else DESCRIPTOR_AND_PATH
                for path, answer in zip(some, session.ask(list(map(_inner, some)), question), strict=True):
                    if not isinstance(answer, SMBResponseException):
                        found.append(self._parsed(answer.content, not self._is_windows))
                        reached = answer.optional[4:].decode("utf-16-le", "replace")
                        if reached and _folder_of(reached) != _folder_of(_inner(path)):
                            self._reached[path] = "/".join((*path.split("/")[:4], *reached.split("\\")))
                    elif answer.status in _SESSION_ENDED:
                        raise answer
                    else:
                        error = _error("", answer)
                        found.append(error if error.cause == "gone" else Unknown(str(error)))

        try:
            self._call("its permissions cannot be read", ask)
        except DriveError as error:
            found += [error] * (len(paths) - len(found))
        return found

    def _parse(self, descriptor: bytes, on_unix: bool) -> Permissions:
        try:
            parsed = Windows.parse(descriptor, on_unix=on_unix)
        except ValueError as error:
            return Unknown(str(error))
        return parsed if self._is_domain_controller else parsed.on_member_server(self._members)

    @functools.cached_property
    def _is_domain_controller(self) -> bool:
        """Then its groups are the directory's."""
        return bool(self._unless_refused(rpc.is_domain_controller))

    @functools.cached_property
    def _is_windows(self) -> bool:
        return bool(self._unless_refused(rpc.is_windows))

    def _ask_members(self, sid: str) -> list[str] | None:
        may_be_local = sid.startswith((f"{windows.BUILT_IN}-", "S-1-5-21-"))
        return self._unless_refused(lambda session: rpc.members(session, sid)) if may_be_local else None

    def _unless_refused(self, request: Callable[[ShareSession], T]) -> T | None:
        try:
            return self._call("", request)
        except DriveError as error:
            if error.cause == "unmounted":
                raise
            return None

    def _call(self, what: str, request: Callable[[ShareSession], T]) -> T:
        with self._lock:
            for _ in range(_ATTEMPTS):
                try:
                    return request(self._session or self._sign_in())
                except rpc.RefusedError as error:
                    raise DriveError("closed", str(error)) from error
                except (SMBException, OSError) as error:
                    failure = _error(what, error)
                    if isinstance(error, SMBResponseException) and error.status not in _SESSION_ENDED:
                        break
                    self.close()
            raise failure

    def _sign_in(self) -> ShareSession:
        host, port, share, _ = self._address
        user, password = os.environ.get("RAGPIPE_SMB_USER"), os.environ.get("RAGPIPE_SMB_PASSWORD")
        if not (user and password):
            self._unreachable = "set RAGPIPE_SMB_USER and RAGPIPE_SMB_PASSWORD to an account that may read it"
        if user and password and not self._unreachable:
            try:
                self._session = ShareSession(host.strip("[]"), port, share, user, password)
                return self._session
            except (SMBException, OSError, ValueError) as error:
                failure = _error("", error.__cause__ if isinstance(error.__cause__, OSError) else error)
                self._unreachable = str(failure)
                self._refusal = "closed" if failure.cause == "closed" else "unmounted"
        raise DriveError(self._refusal, f"{self._address} cannot be reached: {self._unreachable}")


def _inner(path: str) -> str:
    return "\\".join(path.split("/")[4:])


def _folder_of(inner: str) -> str:
    return names.folded(inner.rpartition("\\")[0])


def _entry(path: str, kind: Any, size: int, written: int, changed: int, file_id: int) -> Entry:
    times = round(windows.seconds(written), 3), windows.seconds(changed)
    stamp = f"{size}:{written}:{changed}:{file_id}"
    return Entry(path, path.rpartition("/")[2], kind, size, *times, stamp, number=file_id)


def _listed(folder: str, page: bytes) -> Iterator[Entry]:
    offset, following = 0, len(page)
    while following:
        following, written, changed, size, attributes, length, tag, file_id = _LISTED.unpack_from(page, offset)
        name = page[offset + _LISTED.size : offset + _LISTED.size + length].decode("utf-16-le", "replace")
        offset += following
        if name in ("", ".", "..") or "/" in name or "\\" in name:
            continue
        # Deduplicated and archived files are reparse points too, and are read like any other.
        is_link = attributes & _IS_REPARSE_POINT and (tag & _NAMES_ANOTHER_FILE or tag == _DFS_LINK)
        kind = "link" if is_link else "folder" if attributes & _IS_FOLDER else "file"
        yield _entry(f"{folder}/{name}", kind, size, written, changed, file_id)


def _error(what: str, error: BaseException) -> DriveError:
    cause: Cause = "passing"
    if isinstance(error, SMBResponseException):
        cause, reason = _MEANINGS.get(error.status, (cause, f"the server answered {error.status:#010x}"))
    else:
        reason = getattr(error, "strerror", None) or str(error)
    return DriveError(cause, f"{what}: {reason}" if what else reason)
