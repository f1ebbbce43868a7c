"""Copies of a shard: one to optimise while the original serves, and private ones for readers who cannot share it."""

import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ragpipe import subprocesses
from ragpipe.errors import StoreError
from ragpipe.store import files
from ragpipe.store.journal import Journal
from ragpipe.store.shard import Shard
from ragpipe.store.state import State

_PREFIX = "ragpipe-copy-"
_MOST_BYTES_TO_FOLLOW = 4 << 20


class PrivateFolder:
    """A temporary folder for stored text. If its process is killed, the next one to look removes it."""

    def __init__(self) -> None:
        remove_abandoned()
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        lock = FileLock(folder / "owner.lock", thread_local=False)
        self.content = folder / "shard"
        """Not made yet."""
        self.remove = weakref.finalize(self, _remove, folder, lock, os.getpid())
        lock.acquire()


class PrivateCopy:
    """A shard that only this process opens, and the state of the index that it stands for."""

    def __init__(self, original: Path, state: State, *, after_a_broken_run: bool = False) -> None:
        self.state, self.after_a_broken_run = state, after_a_broken_run
        self._original, self._folder = original, PrivateFolder()
        self._shard: Shard | None = None
        try:
            # In this process, each read and write would wait its turn behind the threads that are searching.
            if cause := _failure_of("-S", files.__file__, original, self._folder.content):
                raise OSError(cause)
        except BaseException:
            self.close()
            raise

    @property
    def shard(self) -> Shard:
        path = self._folder.content
        self._shard = self._shard or Shard(path, Journal(self.state.journal(path), self.state.flushed))
        return self._shard

    def catch_up(self, now: State) -> bool:
        """Make the changes that have been published since. False if a new copy is needed, or would be quicker."""
        behind = now.published - self.state.published
        if now.revision != self.state.revision or not 0 <= behind <= _MOST_BYTES_TO_FOLLOW:
            return False
        if behind:
            log = self.shard.journal
            log.path = now.journal(self._original)
            with suppress(FileNotFoundError):
                for change in log.unread(now.published):
                    self.shard.apply(change)
            if log.position < now.published:
                return False
            self.state = now
        return True

    def close(self) -> None:
        with suppress(Exception):  # Nothing in a copy needs saving.
            if self._shard:
                self._shard.engine.close()
        self._folder.remove()


def _remove(folder: Path, lock: FileLock, owner: int) -> None:
    if os.getpid() == owner:
        # While the lock is held, or another process would take this for abandoned and make its lock file again.
        shutil.rmtree(folder / "shard", ignore_errors=True)
        lock.release()
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if (folder / "shard").exists():
                with FileLock(folder / "owner.lock").acquire(blocking=False):
                    shutil.rmtree(folder / "shard", ignore_errors=True)
                shutil.rmtree(folder)


def optimize(shard: Path, manifest: str, *, merge: bool, is_large: bool) -> None:
    """In a process of its own: the engine would keep Ctrl-C and every other thread waiting until it is done."""
    if cause := _failure_of("-m", "ragpipe.store.optimizer", shard, manifest, merge, is_large, os.getpid()):
        raise StoreError(f"Optimising the index failed ({cause}). Nothing was lost: run the command again.")


def _failure_of(*arguments: object) -> str:
    """Run Python, and give the cause if that fails."""
    done = subprocess.run(
        [sys.executable, "-P", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=subprocesses.environment(),
        start_new_session=True,
        check=False,
    )
    if not done.returncode:
        return ""
    return done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {done.returncode}"
