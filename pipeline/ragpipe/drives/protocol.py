"""What a sync needs of a disk or a share.

A path is text with forward slashes, as an index records it: `/srv/docs/a.md`, or `smb://host/share/docs/a.md`.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Literal, Protocol

import msgspec

from ragpipe.errors import ReadError
from ragpipe.permissions.policy import Permissions, Rule

Cause = Literal["gone", "closed", "locked", "passing", "unmounted"]


class DriveError(ReadError):
    """Its `cause` is one of these.

    gone: there is no such file. closed: the ingesting account may not open it. locked: another program has it open and
    shares it with no one. passing: a fault that the next run may not have. unmounted: the whole drive is out of reach.
    """

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Entry(msgspec.Struct, gc=False):
    path: str
    name: str
    """As the system gives it, so perhaps with surrogates for bytes that are not UTF-8."""
    kind: Literal["file", "folder", "link", "other"]
    size: int = 0
    modified: float = 0.0
    changed: float = 0.0
    """When the file system last saw it change. A copy can keep `modified`, but not this."""
    stamp: str = ""
    """Changes whenever the file is written or replaced. Empty if that cannot be relied on: then compare its bytes."""
    owner: int = -1
    group: int = -1
    mode: int = 0
    device: int = 0
    """Of the file system that it is on. One that differs from its folder's marks a mount point."""
    number: int = 0
    """A file server's own number for it, if it gives one. A link that the server follows has that of its target."""


class Drive(Protocol):
    """Methods raise `DriveError`. Threads may share a drive."""

    def real(self, typed: str) -> str:
        """The path that an index records for what a user typed. It need not exist."""

    def entry(self, path: str) -> Entry:
        """A link is not followed."""

    def entries(self, folder: str) -> list[Entry]:
        """What is in a folder, by name."""

    def open(self, path: str) -> AbstractContextManager[BinaryIO]: ...

    def local_copy(self, path: str) -> AbstractContextManager[Path]:
        """A file with the same name and bytes that another process can read. On a disk, it is the file itself."""

    def permissions(self, entries: Sequence[Entry]) -> list[Permissions | DriveError]:
        """Each one's own. An error only if it is gone or the drive is out of reach; any other failure is `Unknown`."""

    def other_paths(self, files: Sequence[Entry]) -> dict[str, list[str]]:
        """For those that may be reached through a link, where they may really be. Ask after `permissions`."""

    def above(self, top: Entry, share_readers: Sequence[str]) -> list[Rule]:
        """The rules that apply before the named path is reached: on a share, the share's own and its folders'."""

    def is_private(self, top: Entry) -> bool:
        """Whether it is the ingesting account's own, and closed to all others."""

    def is_own(self, entry: Entry) -> bool:
        """Whether the ingesting account owns it."""

    def close(self) -> None: ...
