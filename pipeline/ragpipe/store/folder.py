"""Reaching the shard of a folder index, which the engine lets only one process open, and only for writing.

A process normally opens the shard itself, under the lease. A reader who keeps having to hand it over, or who may not
write to the folder, reads a private copy instead. The copy follows the journal, for as long as the index's revision
stays the same and no run breaks off.
"""

import os
import shutil
import tempfile
import threading
import time
import uuid
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ragpipe import forks
from ragpipe.errors import DamagedError, StoreError
from ragpipe.store import failures, files, journal
from ragpipe.store.copies import PrivateCopy
from ragpipe.store.lease import Lease, is_taken
from ragpipe.store.protocol import ReadOnlyError
from ragpipe.store.shard import Shard
from ragpipe.store.state import INDEX_ENTRY, SPARE_FILE, STATE_FILE, State, damage, sizes_of

_LARGEST_COPY = 4 << 30
_WRITE_LOCK, _LONG_RUN_LOCK = "write.lock", "long.lock"
# A reader who looks whether a lock is taken holds it for a moment.
_LEAST_PATIENCE = 0.5
# A reader who has used the shard within this many seconds will probably need it again before an ingest ends.
_BUSY = 2.0
# An idle reader looks this often whether its private copy may hold text that the index has erased.
_SECONDS_BETWEEN_LOOKS = 1.0


class Folder:
    def __init__(self, path: Path) -> None:
        self.name, self.path = str(path), path.resolve()
        self.options = failures.index_options(self.name)
        self.state = State({})
        """Valid inside `hold`."""
        self.writing = False
        self._start()
        forks.owners.add(self)

    def _start(self) -> None:
        self._mutex = threading.RLock()
        self._lease = Lease(self.path, self._mutex, self._on_request, self._on_release)
        self._holding = threading.local()
        self._shard: Shard | None = None
        self._copy: PrivateCopy | None = None
        self._next_copy: PrivateCopy | None = None
        self._removal: threading.Thread | None = None
        self._last_used = 0.0
        self._handed_over: State | None = None
        self._last_read: tuple[object, State] | None = None

    @property
    def exists(self) -> bool:
        try:
            return not {STATE_FILE, SPARE_FILE}.isdisjoint(entry.name for entry in self.path.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return False

    def shard_path(self, number: int) -> Path:
        return self.path / f"shard-{number}"

    def read_state(self) -> State:
        try:
            status = (self.path / STATE_FILE).stat()
            signature = status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size
            if not (self._last_read and self._last_read[0] == signature) or self.writing:
                self._last_read = signature, State.read(self.path / STATE_FILE)
            return self._last_read[1]
        except FileNotFoundError:
            if not self.exists:
                raise StoreError(f"The index {self.name} has been removed.") from None
            raise self.damaged(f"{STATE_FILE} is missing") from None
        except (ValueError, TypeError):
            raise self.damaged(f"{STATE_FILE} cannot be read") from None

    def change(self, **changes: Any) -> None:
        """Replacing the state file is the one commit."""
        state = replace(self.state, **changes)
        state.write(self.path / STATE_FILE)
        self.state, self._last_read = state, None
        if changes.keys() & {"manifest", "notes"}:
            state.write(self.path / SPARE_FILE)

    def damaged(self, what: str) -> DamagedError:
        return DamagedError(self.name, what, self.options)

    def require_writable(self) -> None:
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise ReadOnlyError(f"Cannot write to the index {self.name}: it is read-only for this account.")

    @contextmanager
    def write_lock(self, patience: float) -> Iterator[None]:
        """A run with no patience is an ingest or a rebuild. It tells readers that it may take long."""
        lock, long_run = FileLock(self.path / _WRITE_LOCK), FileLock(self.path / _LONG_RUN_LOCK)
        try:
            with self.errors():
                self.require_writable()
                self.path.mkdir(0o700, parents=True, exist_ok=True)
                if not self.exists and not all(INDEX_ENTRY.fullmatch(entry.name) for entry in self.path.iterdir()):
                    raise StoreError(f"{self.name} holds other files and is not an index. Give --index a new folder.")
                try:
                    lock.acquire(max(patience, _LEAST_PATIENCE), poll_interval=0.01)
                except Timeout:
                    raise StoreError(
                        f"Another ingest is writing to {self.name}. Run this again when it ends."
                    ) from None
                if not patience:
                    with suppress(Timeout):
                        long_run.acquire(_LEAST_PATIENCE, poll_interval=0.01)
            self.writing = True
            try:
                yield
            finally:
                self.writing = False
        finally:
            long_run.release(force=True)
            lock.release(force=True)

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Inside, no other process or thread changes what this one sees."""
        with self._mutex:
            outermost = not getattr(self._holding, "now", False)
            try:
                self._holding.now = True
                if outermost:
                    with self.errors():
                        self._reach()
                    self._last_used = time.monotonic()
                yield
            finally:
                self._holding.now = not outermost

    @property
    def shard(self) -> Shard:
        """Loaded on first use inside `hold`, so that copying or switching shards does not pay for it."""
        if self._shard is None:
            state, path = self.state, self.shard_path(self.state.shard)
            if not self._copy:
                self.check_files(state)
            try:
                log = journal.Journal(state.journal(path), state.flushed)
                shard = self._copy.shard if self._copy else Shard(path, log)
            except BaseException as error:
                if not failures.from_engine(error) or isinstance(error, OSError):
                    raise
                raise failures.of_opening(self.name, path, error, is_copy=bool(self._copy)) from error
            self._shard = shard
            if shard.journal.position < state.published or state.points not in (None, shard.count()):
                self._close_engine()
                raise self.damaged("some of its points, or of the changes in its journal, are missing")
        return self._shard

    def check_files(self, state: State) -> None:
        path = self.shard_path(state.shard)
        log = {state.journal(path).name: state.published} if state.published else {}
        if what := damage(path, state.sizes | log):
            raise self.damaged(what)

    def flush(self) -> None:
        """Bring the engine's own files up to date with the journal."""
        shard = self.shard
        shard.journal.sync()
        shard.engine.flush()
        if shard.journal.position != self.state.flushed:
            self.change(flushed=shard.journal.position, sizes=sizes_of(shard.path))

    def new_revision(self, state: State) -> None:
        """Commit `state`, whose shard has been flushed, with an empty journal. Private copies are then given up."""
        state = replace(state, revision=uuid.uuid4().hex, flushed=0, published=0)
        path = self.shard_path(state.shard)
        log = state.journal(path)
        log.touch()
        try:
            self.change(**vars(state))
        except BaseException:
            self._close_engine()  # It would go on writing to the old journal.
            raise
        if self._shard:
            self._shard.journal = journal.Journal(log, 0)
        for spent in set(path.glob(f"*{journal.SUFFIX}")) - {log}:
            spent.unlink()

    def errors(self) -> AbstractContextManager[None]:
        return failures.explained(self.name, self.path)

    def size(self, state: State) -> int:
        return files.disk_used(self.shard_path(state.shard))

    def unload(self) -> None:
        with self.errors():
            try:
                state, log = self.state, self.state.journal(self.shard_path(self.state.shard))
                unflushed = self._shard and not self._copy and self._shard.journal.position != state.flushed
                # Unless the folder has been removed, or replaced by a backup, meanwhile.
                if unflushed and self.exists and log.exists() and self.read_state().published == state.published:
                    self.flush()
            finally:
                self._close_engine()

    def close(self) -> None:
        """Let go of everything. The next use takes it up again."""
        with self._mutex:
            # A Ctrl-C may have come at the very moment when `hold` was to reset this.
            self._holding.now = False
            try:
                self._lease.release()
            finally:
                self._drop_copy()
                self._handed_over = None
                if self._removal:
                    self._removal.join()

    def before_fork(self) -> forks.Resume:
        """The engine's threads and the locks would not survive a fork, so both sides open the shard anew."""

        def resume(child: bool) -> None:
            self._mutex.release()
            if child:
                self.writing = False
                self._start()

        self._mutex.acquire()
        if not getattr(self._holding, "now", False):
            with suppress(StoreError):
                self.close()
        return resume

    def _close_engine(self) -> None:
        shard, self._shard = self._shard, None
        if shard and not self._copy:
            shard.engine.close()

    def _reach(self) -> None:
        if self._lease.wanted:
            self._lease.release()
        if self._lease.held:
            return
        if self._copy and not self.writing and self._still_holds(self._copy, now := self.read_state()):
            self.state = replace(self._copy.state, notes=now.notes)
            return
        self._drop_copy(in_background=True)
        if self.writing or os.access(self.path, os.W_OK):
            self._lease.acquire(self._on_acquire)
            if self._copy:
                self._lease.release()
        else:
            self._copy_without_lease()

    def _still_holds(self, copy: PrivateCopy, now: State) -> bool:
        """A run that broke off has changed the index, and will never publish that."""
        return (copy.after_a_broken_run or not self._has_broken_off(now)) and copy.catch_up(now)

    def _has_broken_off(self, state: State) -> bool:
        return state.points is None and not is_taken(self.path / _WRITE_LOCK)

    def _make_copy(self) -> None:
        state = self.state
        self.check_files(state)
        self._use(PrivateCopy(self.shard_path(state.shard), state, after_a_broken_run=self._has_broken_off(state)))

    def _use(self, copy: PrivateCopy) -> None:
        self._copy = copy
        threading.Thread(target=_drop_when_outdated, args=(weakref.ref(self), weakref.ref(copy)), daemon=True).start()

    def _on_acquire(self) -> None:
        self._last_read = None
        self.state = now = self.read_state()
        before, self._handed_over = self._handed_over, None
        # Copy only for another reader, a running ingest or small changes. A new revision may be one of many.
        contended = before and (before.revision == now.revision or now.points is None) and now.revision
        if contended and not self.writing and self._room_for_a_copy():
            self._make_copy()

    def _on_request(self) -> None:
        """A busy reader makes its copy before it lets an ingest in, so that its searches go on meanwhile."""
        state = self.state
        if self.writing or state.points is None or time.monotonic() - self._last_used > _BUSY:
            return
        with suppress(OSError):
            if is_taken(self.path / _LONG_RUN_LOCK) and self._room_for_a_copy():
                self._next_copy = PrivateCopy(self.shard_path(state.shard), state)

    def _on_release(self) -> None:
        if self._lease.wanted:
            self._handed_over = self.state
        copy, self._next_copy = self._next_copy, None
        # Another thread may have written during the copying. It changes the state first.
        if copy and copy.state is not self.state:
            copy.close()
            copy = None
        try:
            self.unload()
        finally:
            if copy:
                self._use(copy)

    def _copy_without_lease(self) -> None:
        """A writer with another view of the folder cannot be kept out, but it changes the state file first."""
        for _ in range(3):
            self.state = self.read_state()
            self._make_copy()
            if self.read_state() == self.state:
                return
            self._drop_copy()
        raise StoreError(f"{self.name} is read-only here, and keeps changing. Try again when its ingest has ended.")

    def _room_for_a_copy(self) -> bool:
        return self.size(self.state) < min(_LARGEST_COPY, shutil.disk_usage(tempfile.gettempdir()).free // 4)

    def _drop_copy(self, *, in_background: bool = False) -> None:
        if copy := self._copy:
            self._shard = self._copy = None
            if not in_background:
                copy.close()
                return
            if self._removal:
                self._removal.join()
            removal = threading.Thread(target=copy.close, daemon=False)
            removal.start()
            self._removal = removal


def _drop_when_outdated(owner: weakref.ref[Folder], watched: weakref.ref[PrivateCopy]) -> None:
    while True:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        if not ((folder := owner()) and (copy := watched())):
            return
        with folder._mutex:
            if folder._copy is not copy:
                return
            with suppress(StoreError, OSError):
                if folder.read_state().revision == copy.state.revision:
                    del folder, copy
                    continue
            folder._drop_copy(in_background=True)
            return
