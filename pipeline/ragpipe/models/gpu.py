"""Finds a GPU without PyTorch. `run.py` reads this file before anything is installed, so it imports no package."""

import os
import platform
from pathlib import Path


def has_gpu() -> bool:
    """Whether there is an NVIDIA or Apple GPU that the user has not told ragpipe to leave alone."""
    if gpu_is_off():
        return False
    if platform.system() == "Darwin":
        return platform.machine() == "arm64"
    on_windows = Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "nvcuda.dll")
    in_wsl = Path("/usr/lib/wsl/lib/libcuda.so.1")
    return any(driver.exists() for driver in (Path("/dev/nvidiactl"), in_wsl, on_windows))


def gpu_is_off() -> bool:
    return os.environ.get("RAGPIPE_DEVICE") == "cpu" or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
