"""What this machine offers, found without importing an inference library."""

import os
import platform
import re
import sys
from contextlib import suppress
from math import ceil
from pathlib import Path


def cores() -> int:
    """How many threads can run at once, within a container's limits."""
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text(encoding="ascii").split()
        count = min(count, ceil(int(quota) / int(period)))
    return count


def instruction_set() -> list[str]:
    """What decides which integer kernels run. They differ in their results: some saturate."""
    with suppress(OSError), Path("/proc/cpuinfo").open(encoding="ascii", errors="replace") as lines:
        flags = next((line for line in lines if line.startswith(("flags", "Features"))), "")
        return [platform.machine(), *sorted(re.findall(r"\b(?:avx\w*|amx\w*|asimddp|i8mm|sve\w*|sme\w*)", flags))]
    return [platform.machine(), platform.processor()]
