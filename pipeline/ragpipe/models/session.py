"""Runs a prepared graph on ONNX Runtime. Each window runs alone, so its result cannot depend on the others."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ragpipe import forks
from ragpipe.models.hardware import cores
from ragpipe.models.windows import Window

# ONNX Runtime reports to its maker by default. It reads the variable when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

GRAPH = "graph.onnx"
TABLE = "embeddings.npy"

_LONG = 1024
"""Longer windows run one at a time on all cores, so that memory does not grow with the number of cores."""
_QUERY_THREADS = 8
_BLOCK = 64


class Session:
    """A graph and its table of token embeddings. Thread-safe."""

    def __init__(self, folder: Path, reach: int) -> None:
        self._graph = folder / GRAPH
        # The table is most of a multilingual model, and a query reads a few rows of it.
        self._table = np.load(folder / TABLE, mmap_mode="r").view(np.ndarray)
        self._reach = reach
        self._cores = cores()
        self._sessions: dict[int, Any] = {}
        self._loading = threading.Lock()
        self._long_run = threading.Lock()
        forks.owners.add(self)

    def run(self, windows: Sequence[Window]) -> NDArray[np.float32]:
        """A row for each window: its vector, or its one logit."""
        if len(windows) == 1:
            return self._run(min(self._cores, _QUERY_THREADS), windows[0])
        # A window for each core beats all cores on each window: no thread waits for another.
        order = sorted(range(len(windows)), key=lambda n: -len(windows[n].ids))
        with ThreadPoolExecutor(self._cores, "ragpipe-model") as pool:
            rows = np.concatenate(list(pool.map(partial(self._run, 1), [windows[n] for n in order])))
        return rows[np.argsort(order)]

    def before_fork(self) -> None:
        """Close the sessions that have threads, which a child would wait for for ever. The next run opens them."""
        with self._loading:
            self._sessions = {threads: session for threads, session in self._sessions.items() if threads == 1}

    def _run(self, threads: int, window: Window) -> NDArray[np.float32]:
        if len(window.ids) <= _LONG:
            return self._infer(self._session(threads), window, None)
        options = onnxruntime.RunOptions()
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        with self._long_run:
            return self._infer(self._session(min(self._cores, _QUERY_THREADS)), window, options)

    def evaluate(self, window: Window, names: list[str], extra: dict[str, Any]) -> list[NDArray[np.float32]]:
        """Named outputs of a graph that takes further inputs, as one that is being calibrated does."""
        return list(self._session(1).run(names, self._feed(self._session(1), window, extra)))

    def _infer(self, session: Any, window: Window, options: Any) -> NDArray[np.float32]:
        row: NDArray[np.float32] = session.run(None, self._feed(session, window, {}), options)[0]
        # The output lives in the session's arena, which could not shrink while it is held.
        return row.copy()

    def _feed(self, session: Any, window: Window, extra: dict[str, Any]) -> dict[str, Any]:
        feed = extra | {
            "embeddings": self._table[None, window.ids].astype(np.float32),
            "positions": np.arange(len(window.ids), dtype=np.int64)[None],
            "types": np.array([window.types], np.int64),
        }
        if self._reach:
            feed |= attention_blocks(len(window.ids), self._reach)
        return {x.name: feed[x.name] for x in session.get_inputs()}

    def _session(self, threads: int) -> Any:
        with self._loading:
            if threads not in self._sessions:
                self._sessions[threads] = open_graph(str(self._graph), threads)
            return self._sessions[threads]


def open_graph(graph: str | bytes, threads: int) -> Any:
    """An inference session, from a file's path or its content."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # The graph is written fused, and its shapes change with every text.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    # Threads that spin on after a run would take the cores from the search that follows it.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def attention_blocks(length: int, reach: int) -> dict[str, Any]:
    """For local attention: blocks of query positions, the key positions that cover each, and a mask for the rest."""
    span = _BLOCK + 2 * reach
    size, span = (length, length) if length <= span + _BLOCK else (_BLOCK, span)
    starts = np.arange(0, length, size, dtype=np.int64)[:, None]
    queries = np.minimum(starts + np.arange(size), length - 1)
    keys = np.clip(starts - reach, 0, length - span) + np.arange(span)
    far = np.abs(queries[:, None, :, None] - keys[:, None, None, :]) > reach
    return {"query_rows": queries, "key_rows": keys, "bias": far * np.float32(-1e9)}
