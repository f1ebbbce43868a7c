"""Share something that only one process may have open, by handing it over whenever another process asks.

The holder keeps `open.lock`. Whoever wants it first takes `turn.lock` and keeps that while waiting. The holder watches
`turn.lock`, and after letting go has to queue there too, so neither side can starve the other.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ragpipe.errors import StoreError

_PATIENCE = 120.0
_POLL = 0.01


class Lease:
    """Use it only while holding `mutex`. The watcher takes the mutex too, so it lets go only between two uses."""

    def __init__(
        self, folder: Path, mutex: threading.RLock, on_request: Callable[[], None], on_release: Callable[[], None]
    ) -> None:
        """`on_request` runs without the mutex, so uses go on while the other process waits for it."""
        self.wanted = False
        """Another process is waiting, or the folder has been removed or replaced."""
        self._folder, self._mutex, self._on_request, self._on_release = folder, mutex, on_request, on_release
        self._lock: FileLock | None = None
        self._ended = threading.Event()
        # Held while the watcher touches the folder, which may be deleted as soon as the lease is released.
        self._probing = threading.Lock()

    @property
    def held(self) -> bool:
        return self._lock is not None

    def acquire(self, on_acquire: Callable[[], None]) -> None:
        self._lock = lock = FileLock(self._folder / "open.lock", thread_local=False)
        self._ended = threading.Event()
        try:
            with FileLock(self._folder / "turn.lock").acquire(_PATIENCE, poll_interval=_POLL):
                lock.acquire(_PATIENCE, poll_interval=_POLL)
            started, locked = time.monotonic(), Path(lock.lock_file).stat()
            on_acquire()
            # A turn is long enough that handing over does not take most of the time.
            turn = min(0.05 + 3 * (time.monotonic() - started), 1.0)
            threading.Thread(target=self._watch, args=(self._ended, turn, locked), daemon=True).start()
        except BaseException as error:
            self.release()
            if isinstance(error, Timeout):
                raise StoreError(
                    f"Another process has kept {self._folder} to itself for two minutes. Is a command suspended?"
                ) from None
            raise

    def release(self) -> None:
        if not self._lock:
            return
        try:
            with self._probing:
                self._ended.set()
            self._on_release()
        finally:
            self._lock.release(force=True)
            self._lock, self.wanted = None, False

    def _watch(self, ended: threading.Event, wait: float, locked: os.stat_result) -> None:
        while not ended.wait(wait):
            wait = 3 * _POLL
            with self._probing:
                if ended.is_set() or not self._is_wanted(locked):
                    continue
                self._on_request()
                self.wanted = True
            # A failure to flush here shows when the writer next opens the shard.
            with self._mutex, suppress(StoreError):
                if not ended.is_set():
                    self.release()

    def _is_wanted(self, locked: os.stat_result) -> bool:
        try:
            replaced = not os.path.samestat(locked, (self._folder / "open.lock").stat())
            return replaced or is_taken(self._folder / "turn.lock")
        except OSError:
            return True


def is_taken(lock: Path) -> bool:
    """Except on Windows, this needs no right to write, and two who ask at once do not see each other."""
    try:
        if sys.platform == "win32":
            FileLock(lock).acquire(blocking=False).lock.release()
        else:
            import fcntl

            with lock.open("rb", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except (Timeout, BlockingIOError, PermissionError):
        return True
    return False
