"""Copies of a shard: one to optimise while the original serves, and private ones for readers who cannot share it."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from io import FileIO
from pathlib import Path

from filelock import FileLock

from ragpipe import subprocesses
from ragpipe.errors import StoreError
from ragpipe.store.shard import Shard
from ragpipe.store.state import State

_PREFIX = "ragpipe-copy-"
_BLOCK = 1 << 18


class PrivateCopy:
    """A shard in the temporary folder that only this process opens, and the state that it was copied in."""

    def __init__(self, original: Path, state: State) -> None:
        _remove_abandoned()
        self.state = state
        self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._lock = FileLock(self._folder / "owner.lock", thread_local=False)
        self._shard: Shard | None = None
        try:
            self._lock.acquire()
            copy_shard(original, self._folder / "shard")
        except BaseException:
            self.close()
            raise

    @property
    def shard(self) -> Shard:
        self._shard = self._shard or Shard(self._folder / "shard")
        return self._shard

    def close(self) -> None:
        with suppress(Exception):  # Nothing in a copy needs saving.
            if self._shard:
                self._shard.engine.close()
        self._lock.release()
        shutil.rmtree(self._folder, ignore_errors=True)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if (folder / "shard").exists():
                with FileLock(folder / "owner.lock").acquire(blocking=False):
                    shutil.rmtree(folder / "shard")
                shutil.rmtree(folder)


def copy_shard(original: Path, copy: Path) -> None:
    for folder, _, names in os.walk(original):
        target = copy / Path(folder).relative_to(original)
        target.mkdir()
        for name in names:
            _copy_with_holes(Path(folder, name), target / name)


def _copy_with_holes(source: Path, target: Path) -> None:
    """The engine's files are mostly unwritten space, which a plain copy would turn into used disk."""
    empty, size = bytes(_BLOCK), source.stat().st_size
    with source.open("rb", buffering=0) as original, target.open("wb") as copy:
        while (start := _next_data(original, size)) < size and (block := original.read(_BLOCK)):
            if block != empty:
                copy.seek(start)
                copy.write(block)
        copy.truncate(size)


def _next_data(file: FileIO, size: int) -> int:
    """Move past a hole, where the system knows of one."""
    try:
        return file.seek(file.tell(), os.SEEK_DATA) if hasattr(os, "SEEK_DATA") else file.tell()
    except OSError as error:
        return size if error.errno == errno.ENXIO else file.tell()


def optimize(shard: Path, manifest: str, *, merge: bool) -> bool:
    """Index what is new, and say whether every segment was built anew, which leaves no deleted point behind.

    In a process of its own: the engine would keep Ctrl-C and every other thread waiting until it is done.
    """
    before = set((shard / "segments").iterdir())
    done = subprocess.run(
        [sys.executable, "-P", "-m", "ragpipe.store.optimizer", str(shard), manifest, str(merge), str(os.getpid())],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=subprocesses.environment(),
        start_new_session=True,
        check=False,
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise StoreError(f"Optimising the index failed ({cause}). Nothing was lost: run the command again.")
    return before.isdisjoint((shard / "segments").iterdir())
