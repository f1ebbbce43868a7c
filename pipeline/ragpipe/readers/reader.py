"""The entry point: checks a file, and has it parsed where a fault cannot stop the caller."""

import pickle
import stat
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from ragpipe.errors import AccessError, ReadError
from ragpipe.readers import limits
from ragpipe.readers.access_fields import mentions_access
from ragpipe.readers.formats import Item, format_of, parse, start
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.pool import Job, Pool, Progress
from ragpipe.readers.process import Task
from ragpipe.readers.signatures import is_binary
from ragpipe.records import Document, Hidden, Unread

# A file's size, its two times and its inode.
_Version = tuple[int, int, int, int]


class Reader:
    """Reads files. Use it in a `with` block, which ends its worker processes.

    `progress(stage, done, total)` is called while `read` waits for slow work, which is OCR. A `pool` that is
    given stays open.
    """

    def __init__(self, progress: Progress | None = None, pool: Pool | None = None) -> None:
        self._progress = progress
        self._pool, self._owns_pool = pool or Pool(), pool is None
        self._ahead: OrderedDict[tuple[Path, ReadOptions], tuple[Job, _Version]] = OrderedDict()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        while self._ahead:
            self._pool.drop(self._ahead.popitem()[1][0])
        if self._owns_pool:
            self._pool.close()
            self._pool = Pool()

    def read_ahead(self, files: Iterable[tuple[Path, ReadOptions]]) -> None:
        """Start on the files that `read` will be asked for, in that order. Any of them may be skipped."""
        for path, options in files:
            # `read` reports what is wrong with the file.
            with suppress(ReadError):
                version = _version(path)
                if version[0] and not _streams(path) and (path, options) not in self._ahead:
                    self._ahead[path, options] = self._submit(path, options, version, first=False), version

    def read(self, path: Path, options: ReadOptions) -> Iterator[Item]:
        """Yield the file's documents, a `Failure` for each bad record, and a `Hidden` or `Unread` for what is left out.

        Raises `ReadError`, possibly after yielding some, if the file as a whole cannot be read. That is an
        `AccessError` if the file may have access fields.
        """
        blank = True
        try:
            for item in self._items(path, options):
                if blank and not isinstance(item, Hidden):
                    blank = isinstance(item, Document) and not (item.text.strip() or item.title.strip())
                yield item
        except ReadError as error:
            if not isinstance(error, AccessError) and _may_have_access_fields(path, options):
                raise AccessError(str(error)) from error
            raise
        kind = format_of(path)
        # A text file that was emptied may have had access fields, which covered its name too.
        if blank and not (kind and kind.is_text):
            yield Unread("files with no text", 1)

    def _items(self, path: Path, options: ReadOptions) -> Iterator[Item]:
        version = _version(path)
        if not version[0]:
            return
        if _streams(path):
            yield from parse(path, options)
            return
        job = self._started(path, options, version) or self._submit(path, options, version, first=True)
        pool = self._pool
        try:
            for batch in pool.batches(job, self._progress):
                yield from pickle.loads(batch)
        finally:
            pool.drop(job)

    def _started(self, path: Path, options: ReadOptions, version: _Version) -> Job | None:
        """The job that read the file ahead, unless the file has changed since. Those before it were skipped."""
        while (path, options) in self._ahead:
            key, (job, announced) = self._ahead.popitem(last=False)
            if key == (path, options) and announced == version:
                return job
            self._pool.drop(job)
        return None

    def _submit(self, path: Path, options: ReadOptions, version: _Version, *, first: bool) -> Job:
        task, kind = Task(path, pickle.dumps(partial(start, path.absolute(), options))), format_of(path)
        converts = bool(kind and kind.module == "converted") or path.suffix.lower() == ".xls"
        job = Job(task, limits.seconds(version[0]), converts)
        self._pool.submit(job, first=first)
        return job


def _streams(path: Path) -> bool:
    kind = format_of(path)
    return kind is not None and kind.streams


def _version(path: Path) -> _Version:
    try:
        status = path.stat()
    except OSError as error:
        raise ReadError(f"it cannot be read: {error.strerror}") from error
    if not stat.S_ISREG(status.st_mode):
        raise ReadError("it is not a regular file")
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _may_have_access_fields(path: Path, options: ReadOptions) -> bool:
    """Of a text file that was refused. The names are ASCII, so they are found in any encoding."""
    with suppress(ReadError, OSError):
        if _version(path):
            with path.open("rb") as file:
                head = file.read(limits.MB)
            text = head.replace(b"\0", b"").decode("ascii", "replace")
            return not is_binary(head) and mentions_access(text, options.acl_field)
    return False
