"""What the processes that ragpipe starts have in common: readers, the optimiser, and a model's preparation."""

import os
import signal
import sys

_PR_SET_PDEATHSIG = 1


def environment() -> dict[str, str]:
    """This process's environment, with which a child imports the same ragpipe and libraries."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))}


def end_with_parent() -> None:
    """On Linux, have the kernel kill this process when the thread that started it ends."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
