"""The entry point: checks a file, and has it parsed where a fault cannot stop the caller."""

import os
import pickle
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from ragpipe.errors import ReadError
from ragpipe.readers import limits
from ragpipe.readers.formats import format_of, parse
from ragpipe.readers.options import ReadOptions
from ragpipe.records import Document, Failure


class Reader:
    """Reads files one after another. Use it in a `with` block, which ends its worker process."""

    def __init__(self, progress: Callable[[str, int, int], None] | None = None) -> None:
        self._progress = progress
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for worker in (*self._idle, *self._busy):
            worker.stop()
        self._idle.clear()

    def read_ahead(self, files: Iterable[tuple[Path, ReadOptions]]) -> None:
        """Announce the files that `read` will be asked for, in that order."""

    def read(self, path: Path, options: ReadOptions) -> Iterator[Document | Failure]:
        """Yield the file's documents, and a `Failure` for each bad record.

        Raises `ReadError`, possibly after yielding some, if the file as a whole cannot be read.
        """
        kind = format_of(path)
        size = _size(path)
        if size == 0:
            return
        if kind.streams:
            yield from parse(path, options)
            return
        if size > kind.max_bytes:
            raise ReadError(f"it is over the limit of {kind.max_bytes // limits.MB} MB for {kind.name} files; split it")
        worker = self._take()
        try:
            yield from worker.read(path.absolute(), options, limits.seconds(size))
        finally:
            self._busy.discard(worker)
            # A worker left in the middle of a file would hand the rest of it to the next caller.
            if worker.ready:
                self._idle.append(worker)
            else:
                worker.stop()

    def _take(self) -> "_Worker":
        while self._idle and not self._idle[-1].ready:
            self._idle.pop().stop()
        worker = self._idle.pop() if self._idle else _Worker()
        self._busy.add(worker)
        return worker


def _size(path: Path) -> int:
    try:
        status = path.stat()
    except OSError as error:
        raise ReadError(f"it cannot be read: {error.strerror}") from error
    if not stat.S_ISREG(status.st_mode):
        raise ReadError("it is not a regular file")
    return status.st_size


class _Worker:
    """The parent's end of `ragpipe.readers.worker`."""

    def __init__(self) -> None:
        try:
            # -P keeps the current folder, which may be the documents', off the import path.
            # A session of its own keeps the terminal's Ctrl-C away from the worker.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "ragpipe.readers.worker", str(limits.MEMORY_BYTES)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
                start_new_session=True,
            )
        except OSError as error:
            raise ReadError(f"the process that reads files cannot be started: {error.strerror}") from error
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._reading = False

    @property
    def ready(self) -> bool:
        return not self._reading and self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._replies.close()
        with suppress(OSError):
            self._requests.close()

    def read(self, path: Path, options: ReadOptions, seconds: float) -> Iterator[Document | Failure]:
        self._reading = True
        # If the worker is gone, the missing reply reports it.
        with suppress(OSError):
            self._requests.write(pickle.dumps((path, options)))
            self._requests.flush()
        waited = 0.0
        reason = ""
        while self._reading:
            # Only the wait counts: the caller may spend hours on the documents in between.
            started = time.monotonic()
            timer = threading.Timer(seconds - waited, self._process.kill)
            try:
                timer.start()
                batch, self._reading, reason = pickle.load(self._replies)
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                if waited + time.monotonic() - started >= seconds:
                    raise ReadError(f"reading it took longer than the limit of {seconds:.0f} s; split it") from None
                raise ReadError(
                    f"the parser crashed: the file is damaged, or needs more than "
                    f"{limits.MEMORY_BYTES // limits.MB} MB of memory"
                ) from None
            finally:
                timer.cancel()
            waited += time.monotonic() - started
            yield from batch
        if reason:
            raise ReadError(reason)
