"""Finding the files under a path, and naming them the same way from any working directory."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ragpipe.drives import names
from ragpipe.drives.protocol import Drive, DriveError, Entry
from ragpipe.permissions.policy import OPEN_TO_ALL, Policy
from ragpipe.readers import supports
from ragpipe.store.state import is_index

_UNSEEN = re.compile(
    r"\.|~\$|(?i:__MACOSX|thumbs\.db|desktop\.ini"
    # What systems and file servers keep of deleted files and of earlier versions.
    r"|\$recycle\.bin|recycler|[#@]recycle|[#~]snapshot|@recently-snapshot|@eadir|system volume information)$"
)
# A larger file is past every reader's limit. So is one of an unknown type, such as a video, past the second size.
_LARGEST_READ, _LARGEST_UNKNOWN = 16 << 30, 64 << 20


@dataclass(slots=True)
class Found:
    """A file, something that is left out, a mount point, or what could not be reached."""

    entry: Entry
    root: str
    """The path that was given."""
    skipped: str = ""
    """Why it is left out: "link", "excluded" or "special file"."""
    error: DriveError | None = None
    digest: str = ""
    policy: Policy = OPEN_TO_ALL

    @property
    def is_too_large(self) -> bool:
        size = self.entry.size
        return size > _LARGEST_READ or (size > _LARGEST_UNKNOWN and not supports(Path(self.entry.name)))

    def names(self) -> Iterator[str]:
        """What to call it, by preference: from the folder that was given, then with more and more of its path."""
        parts = [names.readable(names.on_disk(part)) for part in self.entry.path.split("/")]
        for first in range(self.root.count("/"), -1, -1):
            yield "/".join(parts[first:])


def digest(drive: Drive, found: Found) -> str:
    """Of the file's bytes as they are now."""
    with drive.open(found.entry.path) as file:
        if found.is_too_large:
            return f"{found.entry.size}:{found.entry.modified}"
        hashed = hashlib.sha256()
        while block := file.read(1 << 20):
            hashed.update(block)
        return hashed.hexdigest()[:32]


def unseen(path: str, root: str) -> bool:
    return any(map(_UNSEEN.match, path[len(root) :].split("/")))


def matches(relative: str, patterns: Sequence[str]) -> bool:
    """A pattern with a slash inside is matched against the path from the folder, and any other against the name."""
    path = "/".join(map(names.readable, relative.split("/"))).casefold()
    for pattern in patterns:
        pattern = unicodedata.normalize("NFC", pattern).casefold().replace("\\", "/").removesuffix("/**").rstrip("/")
        pattern = pattern.removeprefix("**/") if pattern.count("/") == 1 else pattern
        subject = path if "/" in pattern else path.rpartition("/")[2]
        if fnmatchcase(subject, pattern.removeprefix("./").lstrip("/")):
            return True
    return False


def walk(drive: Drive, root: str, excluded: Callable[[str], bool]) -> Iterator[Found]:
    """Everything under `root` in a fixed order, without hidden files, Office's lock files, recycle bins and indexes."""
    try:
        waiting = [top := drive.entry(root)]
    except DriveError as error:
        yield Found(Entry(root, root.rpartition("/")[2], "other"), root, error=error)
        return
    if top.kind != "folder":
        yield Found(top, root, error=None if top.kind == "file" else DriveError("closed", "it is not a regular file"))
        return
    entered: dict[str, str] = {}
    while waiting:
        folder, inner = waiting.pop(), []
        # A file server may show a link to a folder above as a folder, which would have no end.
        if folder.number and folder.path.startswith(entered.get(folder.stamp, folder.path) + "/"):
            yield Found(folder, root, skipped="link")
            continue
        entered[folder.stamp] = folder.path
        try:
            entries = drive.entries(folder.path)
        except DriveError as error:
            yield Found(folder, root, error=error)
            continue
        for entry in () if is_index([entry.name for entry in entries]) else entries:
            if _UNSEEN.match(entry.name):
                continue
            if excluded(entry.path):
                yield Found(entry, root, skipped="excluded")
            elif entry.kind == "folder":
                inner.append(entry)
                if entry.device != folder.device:
                    yield Found(entry, root)
            else:
                yield Found(entry, root, {"file": "", "link": "link"}.get(entry.kind, "special file"))
        waiting += reversed(inner)
