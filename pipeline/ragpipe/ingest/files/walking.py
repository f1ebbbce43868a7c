"""Finding the files under a path, and naming them the same way from any working directory."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from ragpipe.ingest.files.paths import readable, text_of
from ragpipe.readers import supports
from ragpipe.store.state import is_index

_UNSEEN = re.compile(
    r"\.|~\$|(?i:__MACOSX|thumbs\.db|desktop\.ini"
    # What systems and file servers keep of deleted files and of earlier versions.
    r"|\$recycle\.bin|recycler|[#@]recycle|[#~]snapshot|@recently-snapshot|@eadir|system volume information)$"
)
_LARGEST_HASHED = 16 << 30


@dataclass(slots=True)
class Found:
    path: Path
    root: Path
    """The path that was given."""
    skipped: str = ""
    """Why it is left out: its suffix, "link" or "excluded"."""
    error: str = ""
    digest: str = ""
    size: int = 0
    modified: float = 0.0

    def examine(self) -> None:
        try:
            status = self.path.stat()
            self.size, self.modified = status.st_size, round(status.st_mtime, 3)
            # A larger file is past every reader's limit, and the reader says so at once.
            if self.size <= _LARGEST_HASHED:
                with self.path.open("rb") as file:
                    self.digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        except OSError as error:
            self.error = f"the file cannot be opened: {error.strerror}"

    def names(self) -> Iterator[str]:
        """What to call it, by preference: from the folder that was given, then with more and more of its path."""
        for first in range(len(self.root.parts) - 1, -1, -1):
            yield PurePath(*map(readable, self.path.parts[first:])).as_posix()


def unseen(path: Path, root: Path) -> bool:
    return any(map(_UNSEEN.match, path.relative_to(root).parts))


def matches(relative: str, patterns: Sequence[str]) -> bool:
    """A pattern with a slash inside is matched against the path from the folder, and any other against the name."""
    path = "/".join(map(readable, relative.split("/"))).casefold()
    for pattern in patterns:
        pattern = unicodedata.normalize("NFC", pattern).casefold().replace("\\", "/").removesuffix("/**").rstrip("/")
        pattern = pattern.removeprefix("**/") if pattern.count("/") == 1 else pattern
        subject = path if "/" in pattern else path.rpartition("/")[2]
        if fnmatchcase(subject, pattern.removeprefix("./").lstrip("/")):
            return True
    return False


def walk(root: Path, excluded: Callable[[str], bool]) -> Iterator[Found]:
    """Everything under `root` in a fixed order, without hidden files, Office's lock files, recycle bins and indexes."""
    if not root.is_dir():
        if os.path.lexists(root):
            regular = root.is_file() and supports(root)
            yield Found(root, root, error="" if regular else "this is not a type of file that ragpipe reads")
        return
    folders = [root]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield Found(folder, root, error=f"the folder cannot be listed: {error.strerror}")
            continue
        if is_index([entry.name for entry in entries]):
            continue
        inner = []
        for entry in entries:
            path = folder / entry.name
            if _UNSEEN.match(entry.name):
                continue
            if excluded(text_of(path)):
                yield Found(path, root, skipped="excluded")
            elif entry.is_symlink():
                yield Found(path, root, skipped="link")
            elif entry.is_dir():
                inner.append(path)
            else:
                known = entry.is_file() and supports(path)
                yield Found(path, root, skipped="" if known else readable(path.suffix.lower()) or "no suffix")
        folders += reversed(inner)
