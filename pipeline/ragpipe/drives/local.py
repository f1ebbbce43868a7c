"""The files of this machine, and of what is mounted on it."""

import errno
import functools
import os
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from ragpipe.drives import attributes, names, shares
from ragpipe.drives.protocol import Cause, DriveError, Entry
from ragpipe.permissions import accounts
from ragpipe.permissions.policy import Permissions, Rule, Unknown
from ragpipe.permissions.windows import ADMINISTRATORS, Windows

_KINDS: dict[int, Any] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
_CAUSES: dict[int | None, Cause] = {
    **dict.fromkeys((errno.ENOENT, errno.ENOTDIR, errno.ELOOP), "gone"),
    **dict.fromkeys((errno.EACCES, errno.EPERM), "closed"),
    **dict.fromkeys((errno.EBUSY, errno.ETXTBSY), "locked"),
    **dict.fromkeys((errno.ENOTCONN, errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENODEV, errno.ESTALE), "unmounted"),
}
_WINDOWS_CAUSES: dict[int | None, Cause] = {
    32: "locked",
    33: "locked",
    21: "unmounted",
    53: "unmounted",
    67: "unmounted",
}


class LocalDrive:
    def __init__(self) -> None:
        self._mounts: dict[int, attributes.Mount] = {}

    def real(self, typed: str) -> str:
        """Without links, and spelled as on the disk: macOS and Windows take another case, and macOS NFC for NFD."""
        anchor, *parts = Path(typed).expanduser().resolve().parts
        spelled = Path(anchor)
        for name in parts:
            with suppress(OSError):
                listed = os.listdir(spelled)  # noqa: PTH208 - only the names are needed.
                if name not in listed and (spelled / name).exists():
                    name = next((other for other in listed if names.folded(other) == names.folded(name)), name)
            spelled /= name
        return names.storable(spelled.as_posix())

    def entry(self, path: str) -> Entry:
        place = names.on_disk(path)
        with _failing("it cannot be reached"):
            return _entry(path, place.rpartition("/")[2], os.lstat(place), time.time_ns())

    def entries(self, folder: str) -> list[Entry]:
        found, prefix, now = [], folder.rstrip("/") + "/", time.time_ns()
        with _failing("the folder cannot be listed"), os.scandir(names.on_disk(folder)) as listing:
            for item in listing:
                try:
                    status = os.lstat(item.path)  # On Windows, the listing's own status has no file id or device.
                except OSError as error:
                    # A mount point whose server is down is listed, and fails by itself when it is entered.
                    if _cause(error) == "closed":
                        raise
                    if _cause(error) != "gone":
                        kind: Any = "folder" if item.is_dir(follow_symlinks=False) else "file"
                        found.append(Entry(prefix + names.storable(item.name), item.name, kind))
                else:
                    found.append(_entry(prefix + names.storable(item.name), item.name, status, now))
        return sorted(found, key=lambda entry: entry.name)

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        with _failing("the file cannot be opened"), open(names.on_disk(path), "rb") as file:  # noqa: PTH123
            yield file

    @contextmanager
    def local_copy(self, path: str) -> Iterator[Path]:
        yield Path(names.on_disk(path))

    def permissions(self, entries: Sequence[Entry]) -> list[Permissions | DriveError]:
        return [self._permissions(entry) for entry in entries]

    def other_paths(self, files: Sequence[Entry]) -> dict[str, list[str]]:
        return {}

    def above(self, top: Entry, share_readers: Sequence[str]) -> list[Rule]:
        mount = self._mount(top)
        if mount.kind != "share":
            return []
        share = shares.stated(mount.name, share_readers) if share_readers else None
        rules = [share or shares.unread(mount.name, "a mounted share does not show them")]
        inner = top.path[len(mount.top) :].split("/")
        for depth in range(1, len(inner)):
            folder = self.entry(mount.top + "/".join(inner[:depth]))
            if isinstance(own := self._permissions(folder), DriveError):
                raise own
            rules.append(Rule("folder", own, names.readable(folder.name)))
        return rules

    def is_private(self, top: Entry) -> bool:
        if self._mount(top).kind == "windows":
            return self.is_own(top) and len(self._windows_readers(top)) == 1
        return self.is_own(top) and not top.mode & 0o077

    def is_own(self, entry: Entry) -> bool:
        if sys.platform == "win32":
            return self._mount(entry).kind == "windows" and self._windows_account in self._windows_readers(entry)
        return self._mount(entry).kind in ("posix", "nfs4") and entry.owner == os.geteuid()

    def close(self) -> None:
        pass

    def _mount(self, entry: Entry) -> attributes.Mount:
        if entry.device not in self._mounts:
            self._mounts[entry.device] = attributes.mount_of(entry.path)
        return self._mounts[entry.device]

    def _permissions(self, entry: Entry) -> Permissions | DriveError:
        try:
            # One whose status could not be had when it was listed has no owner and no device.
            entry = entry if entry.owner >= 0 else self.entry(entry.path)
            return attributes.read(entry, self._mount(entry))
        except DriveError as error:
            return error
        except OSError as error:
            failure = DriveError(_cause(error), f"its permissions cannot be read: {error.strerror}")
            return failure if failure.cause in ("gone", "unmounted") else Unknown(str(error.strerror))
        except ValueError as error:
            return Unknown(str(error))

    @functools.cached_property
    def _windows_account(self) -> str | None:
        return accounts.windows_logon().sid

    def _windows_readers(self, entry: Entry) -> set[str]:
        """Without the administrators, who may open every private folder."""
        own = self._permissions(entry)
        allowed = [sid for allows, sid, _ in own.entries if allows] if isinstance(own, Windows) else []
        return {sid for sid in allowed if not sid.endswith(ADMINISTRATORS)}


def _entry(path: str, name: str, status: os.stat_result, now: int) -> Entry:
    changed = max(status.st_ctime_ns, status.st_mtime_ns) if sys.platform == "win32" else status.st_ctime_ns
    # A second write within one step of the file system's clock would not move the stamp. Some step by two seconds.
    settled = now - changed > (50_000_000 if changed % 1_000_000_000 else 2_000_000_000)
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}" if settled else ""
    kind = _KINDS.get(stat.S_IFMT(status.st_mode), "other")
    described = status.st_size, round(status.st_mtime, 3), changed / 1e9, stamp
    return Entry(path, name, kind, *described, status.st_uid, status.st_gid, status.st_mode & 0o777, status.st_dev)


def _cause(error: OSError) -> Cause:
    return _WINDOWS_CAUSES.get(getattr(error, "winerror", None)) or _CAUSES.get(error.errno, "passing")


@contextmanager
def _failing(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DriveError(_cause(error), f"{what}: {error.strerror}") from error
