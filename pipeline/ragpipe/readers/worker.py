"""The process that runs the parsers. `ragpipe.readers.process` is the other end, and describes the messages."""

import gc
import os
import pickle
import sys
import threading
from contextlib import nullcontext
from queue import SimpleQueue
from typing import Any, BinaryIO

from ragpipe import subprocesses
from ragpipe.errors import ReadError
from ragpipe.readers.formats import Split, failures_named
from ragpipe.readers.process import Parts, Reply, Task

_BATCH = 256


def _confine(memory: int) -> None:
    if sys.platform == "linux":
        import resource

        # Native code that holds the GIL would keep `_listen` from noticing that the parent is gone.
        subprocesses.end_with_parent()
        inherited, _ = resource.getrlimit(resource.RLIMIT_AS)
        if inherited == resource.RLIM_INFINITY or inherited > memory:
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Old pages that never close their tags nest as deeply as the HTML parser allows.
    sys.setrecursionlimit(10_000)


def _listen(requests: SimpleQueue[Task]) -> None:
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _answer(task: Task, replies: BinaryIO) -> None:
    def send(reply: Reply) -> None:
        pickle.dump(reply, replies)
        replies.flush()

    batch: list[Any] = []
    ending: Parts | ReadError | None = None
    try:
        with failures_named(task.path) if task.path else nullcontext():
            call = pickle.loads(task.call)
            results = [item for packed in task.results or () for item in pickle.loads(packed)]
            for item in call() if task.results is None else call(results):
                if isinstance(item, Split):
                    ending = Parts([pickle.dumps(part) for part in item.parts], pickle.dumps(item.then), item.stage)
                    continue
                batch.append(item)
                if len(batch) == _BATCH:
                    send(pickle.dumps(batch))
                    batch = []
            last = pickle.dumps(batch)
    except ReadError as error:
        ending, last = type(error)(str(error)), pickle.dumps(batch)
    if batch:
        send(last)
    send(ending)


def main() -> None:
    _confine(int(sys.argv[1]))
    # A parser that prints must not write into the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Parsers make millions of objects and few cycles, and looking for those as often as Python does is slow.
    gc.set_threshold(50_000, 20, 20)
    requests: SimpleQueue[Task] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    while True:
        _answer(requests.get(), replies)


if __name__ == "__main__":
    main()
