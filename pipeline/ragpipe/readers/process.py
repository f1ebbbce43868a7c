"""The parent's end of one worker process. Work and results pass as pickled bytes, so the parent loads no parser."""

import math
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ragpipe import subprocesses
from ragpipe.errors import ReadError
from ragpipe.readers import limits

# There is a worker for each core, and every further thread would reserve memory against its limit.
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MALLOC_ARENA_MAX"), "1")


@dataclass(frozen=True, slots=True)
class Task:
    """A function for a worker to call. It yields items."""

    path: Path | None
    """The file that it reads, if any, whose format an error then names."""
    call: bytes
    results: list[bytes] | None = None
    """Batches from earlier tasks, if the function takes their items as its argument."""


@dataclass(frozen=True, slots=True)
class Parts:
    """A `formats.Split`, pickled."""

    calls: list[bytes]
    then: bytes
    stage: str


RESTART_CLOCK = b""
Reply = bytes | Parts | ReadError | None
"""A batch of items, or `RESTART_CLOCK`. Anything else is the end of the task."""


class Process:
    """A running `ragpipe.readers.worker`. On Linux it ends with the thread that started it."""

    def __init__(self, folder: Path) -> None:
        try:
            # -P keeps the current folder, which may be the documents', off the import path.
            # A session of its own keeps the terminal's Ctrl-C away from the worker.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "ragpipe.readers.worker", str(limits.MEMORY_BYTES)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=subprocesses.environment() | _ONE_THREAD | {"TMPDIR": str(folder)},
                start_new_session=True,
            )
        except OSError as error:
            raise ReadError(f"the process that reads files cannot be started: {error.strerror}") from error
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._working = self._killed = False
        self._deadline = math.inf
        threading.Thread(target=self._watch, name="ragpipe-clock", daemon=True).start()

    @property
    def ready(self) -> bool:
        """A worker that was left in the middle of a task would hand the rest of it to the next one."""
        return not self._working and not self._killed and self._process.poll() is None

    def kill(self) -> None:
        """Any thread may call this."""
        self._killed = True
        self._process.kill()

    def _watch(self) -> None:
        """One thread for all its tasks. A timer for each would cost more than reading a small file does."""
        while not self._killed:
            time.sleep(0.1)
            if time.monotonic() > self._deadline:
                self.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._replies.close()
        with suppress(OSError):
            self._requests.close()

    def run(self, task: Task, seconds: float) -> Iterator[bytes | Parts]:
        self._working = True
        # If the worker is gone, the missing reply reports it.
        with suppress(OSError):
            self._requests.write(pickle.dumps(task))
            self._requests.flush()
        waited = 0.0
        while self._working:
            # Only the wait counts: the caller may spend hours on the documents in between.
            started = time.monotonic()
            self._deadline = started + seconds - waited
            try:
                reply: Reply = pickle.load(self._replies)
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                if waited + time.monotonic() - started >= seconds:
                    raise ReadError(f"reading it took longer than the limit of {seconds:.0f} s; split it") from None
                raise ReadError(limits.crash_of("the parser")) from None
            finally:
                self._deadline = math.inf
            waited += time.monotonic() - started
            self._working = isinstance(reply, bytes)
            if isinstance(reply, ReadError):
                raise reply
            if reply == RESTART_CLOCK:
                waited = 0.0
            elif reply is not None:
                yield reply
