"""Instruments: percentiles, peak memory, and a description of the machine."""

import os
import platform
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import psutil

_PACKAGES = ("ragpipe", "qdrant-edge-py", "qdrant-client", "onnxruntime", "fugashi", "numpy")
_FEATURES = ("avx2", "avx512f", "avx512_vnni", "avx_vnni", "avx512_bf16", "amx_bf16")


def percentiles(rounds: Sequence[Sequence[float]]) -> dict[str, Any]:
    """Over all rounds. Each round's own median is kept, as the measure of this machine's noise."""
    p50, p95, p99 = np.percentile(np.concatenate(rounds), [50, 95, 99]).round(3).tolist()
    medians = [round(float(np.median(samples)), 3) for samples in rounds if len(samples)]
    return {"p50_ms": p50, "p95_ms": p95, "p99_ms": p99, "rounds_ms": medians}


@dataclass
class Peak:
    megabytes: float = 0.0


@contextmanager
def peak_memory(pid: int | None = None) -> Iterator[Peak]:
    """The highest resident size of a process, sampled every 20 ms."""
    peak, stop = Peak(), threading.Event()

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            while True:
                peak.megabytes = max(peak.megabytes, round(process.memory_info().rss / 1e6, 1))
                if stop.wait(0.02):
                    return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield peak
    finally:
        stop.set()
        watcher.join()


def reference_ms() -> float:
    """The time of a fixed task that uses none of ragpipe. It tells a slower machine from a slower program."""
    times = []
    for _ in range(5):
        started = time.perf_counter()
        sorted(str(number * 7919 % 100_003) for number in range(150_000))
        times.append((time.perf_counter() - started) * 1000)
    return round(float(np.median(times)), 2)


def machine() -> dict[str, Any]:
    details = Path("/proc/cpuinfo")
    text = details.read_text() if details.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    return {
        "cpu": name[1] if name else platform.processor() or platform.machine(),
        "features": [feature for feature in _FEATURES if feature in text],
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "system": platform.system(),
        "versions": {"python": platform.python_version()} | {package: version(package) for package in _PACKAGES},
    }
