"""A run's worker processes. Work is done in the order in which it will be wanted, and only so far ahead."""

import heapq
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ragpipe.errors import ReadError
from ragpipe.readers import libreoffice, limits
from ragpipe.readers.process import Parts, Process, Task

if TYPE_CHECKING:
    from ragpipe.store.copies import PrivateFolder

Progress = Callable[[str, int, int], None]

_MOST_WORKERS = 8


@dataclass(slots=True, eq=False)
class Job:
    """The reading of one file, or the analysis of some text."""

    task: Task
    seconds: float
    """The time allowed for each of its tasks."""
    converts: bool = False
    """It needs LibreOffice, which takes one file at a time."""
    order: int = 0
    wanted: bool = False
    """Its items are being asked for now."""
    batches: deque[bytes] = field(default_factory=deque)
    parts: Parts | None = None
    results: dict[int, list[bytes]] = field(default_factory=dict)
    """Of the `parts` that are done, by number."""
    processes: set[Process] = field(default_factory=set)
    ended: bool = False
    error: ReadError | None = None


_Queued = tuple[int, int, Job, Task, int | None]
"""The job's order, a serial number, the job, its task, and the task's number among the job's parts."""


class Pool:
    """Each thread owns one worker process. Both start only when there is a task that no other is free to take."""

    def __init__(self) -> None:
        # Workers import this module too, and should not load the models' package.
        from ragpipe.models.hardware import cores

        self._changed = threading.Condition()
        self._queues: tuple[list[_Queued], list[_Queued]] = [], []
        """Heaps, of the jobs that do not convert and of those that do."""
        self._converting: set[Job] = set()
        self._numbers = count(1)
        self._threads: list[threading.Thread] = []
        self._jobs: set[Job] = set()
        self.slots = min(cores(), _MOST_WORKERS)
        """How many tasks run at once."""
        self._folder: PrivateFolder | None = None
        self._busy = self._blocked = self._buffered = 0
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def has_workers(self) -> bool:
        return bool(self._threads)

    def submit(self, job: Job, *, first: bool = False) -> None:
        with self._changed:
            job.order = next(self._numbers) - (sys.maxsize if first else 0)
            self._jobs.add(job)
            self._push(job, job.task, None)

    def batches(self, job: Job, progress: Progress | None) -> Iterator[bytes]:
        """Yield the job's batches as they come, and then raise its error if it has one."""
        reported = None
        while True:
            with self._changed:
                job.wanted = True
                self._wake()
                while not job.batches and not job.ended and _progress_of(job) in (None, reported):
                    self._changed.wait()
                batch = job.batches.popleft() if job.batches else None
                self._buffered -= len(batch or b"")
                state, ended = _progress_of(job), job.ended
            if progress and state not in (None, reported):
                assert state
                progress(*state)
            reported = state
            if batch is not None:
                yield batch
            elif job.error:
                raise job.error
            elif ended:
                return

    def drop(self, job: Job) -> None:
        """Forget a job, whether or not it has ended."""
        with self._changed:
            self._end(job, job.error)
            self._buffered -= sum(map(len, job.batches))
            job.batches.clear()
            job.results.clear()
            self._jobs.discard(job)
            self._wake()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            # Before the worker that started it, so that it is still there to be tidied up after.
            if self._folder:
                libreoffice.stop(self._folder.content)
            for job in self._jobs:
                self._end(job, ReadError("reading was stopped"))
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
        if self._folder:
            # A worker that was converting may have started it again.
            libreoffice.stop(self._folder.content)
            self._folder.remove()

    def _temporary_folder(self) -> Path:
        """Where the workers unpack and convert. It goes with the pool, or after a kill with the next one."""
        from ragpipe.store.copies import PrivateFolder

        with self._changed:
            if not self._folder:
                self._folder = PrivateFolder()
                self._folder.content.mkdir()
            return self._folder.content

    def _push(self, job: Job, task: Task, part: int | None) -> None:
        heapq.heappush(self._queues[job.converts], (job.order, next(self._numbers), job, task, part))
        self._wake()

    def _end(self, job: Job, error: ReadError | None) -> None:
        if not job.ended:
            job.ended, job.error = True, error
            self._converting.discard(job)
            for process in job.processes:
                process.kill()

    def _is_full(self) -> bool:
        return self._buffered > limits.READ_AHEAD_BYTES

    def _may_start(self) -> bool:
        for queue in self._queues:
            while queue and queue[0][2].ended:
                heapq.heappop(queue)
        has_slot = any(self._queues) and self._busy - self._blocked < self.slots
        return has_slot and (not self._is_full() or self._earliest()[0][2].wanted)

    def _take(self) -> _Queued:
        """The next task. LibreOffice is kept busy from the start, by one worker, so that no other waits for it."""
        queue = self._queues[not self._converting]
        taken = heapq.heappop(queue if queue and not self._is_full() else self._earliest())
        if taken[2].converts:
            self._converting.add(taken[2])
        return taken

    def _earliest(self) -> list[_Queued]:
        """The queue whose first task will be wanted first."""
        return min(filter(None, self._queues), key=lambda queue: queue[0], default=[])

    def _wake(self) -> None:
        if not self._closed and self._busy == len(self._threads) and self._may_start():
            self._threads.append(threading.Thread(target=self._serve, name="ragpipe-reader", daemon=True))
            self._threads[-1].start()
        self._changed.notify_all()

    def _serve(self) -> None:
        process: Process | None = None
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._may_start())
                if self._closed:
                    break
                *_, job, task, part = self._take()
                self._busy += 1
                self._wake()
            try:
                if process and not process.ready:
                    process.close()
                process = process if process and process.ready else Process(self._temporary_folder())
                self._run(process, job, task, part)
            except Exception as error:
                with self._changed:
                    self._end(
                        job, error if isinstance(error, ReadError) else ReadError(f"it cannot be read: {error!r}")
                    )
                    self._busy -= 1
                    self._wake()
        if process:
            process.close()

    def _run(self, process: Process, job: Job, task: Task, part: int | None) -> None:
        collected: list[bytes] = []
        parts = None
        with self._changed:
            job.processes.add(process)
        try:
            for reply in () if job.ended else process.run(task, job.seconds):
                if isinstance(reply, Parts):
                    parts = reply
                elif part is None:
                    self._deliver(job, reply)
                else:
                    collected.append(reply)
        finally:
            with self._changed:
                job.processes.discard(process)
        with self._changed:
            # Free before the next task is pushed, so that this thread takes it and no other is started for it.
            self._busy -= 1
            if parts:
                job.parts, job.results = parts, {}
                for number, call in enumerate(parts.calls):
                    self._push(job, Task(task.path, call), number)
            elif part is None:
                self._end(job, None)
            elif job.parts:
                job.results[part] = collected
                if len(job.results) == len(job.parts.calls):
                    results = [batch for number in sorted(job.results) for batch in job.results[number]]
                    self._push(job, Task(task.path, job.parts.then, results), None)
            self._wake()

    def _deliver(self, job: Job, batch: bytes) -> None:
        def has_room() -> bool:
            return job.ended or not self._is_full() or (job.wanted and not job.batches)

        with self._changed:
            if not has_room():
                # The file that is wanted may need this slot.
                self._blocked += 1
                self._wake()
                self._changed.wait_for(has_room)
                self._blocked -= 1
            if not job.ended:
                job.batches.append(batch)
                self._buffered += len(batch)
                self._changed.notify_all()


def _progress_of(job: Job) -> tuple[str, int, int] | None:
    return (job.parts.stage, len(job.results), len(job.parts.calls)) if job.parts and job.parts.stage else None
