"""The optional extra `torch`: whether it is there, how to get it, and which device it would use."""

import logging
import os
import platform
from importlib.util import find_spec
from pathlib import Path

from ragpipe.errors import UsageError
from ragpipe.models.cache import cache_root, recall, remember
from ragpipe.models.failures import UnavailableError
from ragpipe.models.gpu import gpu_is_off, has_gpu

_INSTALL = 'pip install ".[torch]"'
# PyPI's PyTorch has no CUDA on Windows. uv takes the build that suits the driver from PyTorch's own index.
_INSTALL_ON_WINDOWS = 'pip install uv; uv pip install --torch-backend=auto --reinstall-package torch ".[torch]"'
# The GPUs of WSL and of ROCm, which only some builds of PyTorch can use.
_OTHER_GPUS = (Path("/dev/dxg"), Path("/dev/kfd"))


def is_installed() -> bool:
    return all(find_spec(name) for name in ("torch", "sentence_transformers"))


def require_extra(reason: str) -> None:
    if not is_installed():
        raise UnavailableError(f"{reason}. PyTorch may run it: in ragpipe's folder, run `{_command()}`")


def may_use_gpu() -> bool:
    """False where there is plainly no GPU that PyTorch could use. It does not import PyTorch."""
    if (choice := os.environ.get("RAGPIPE_DEVICE") or "auto") not in ("auto", "cpu"):
        raise UsageError(f"RAGPIPE_DEVICE is {choice!r}. Set it to auto or cpu.")
    return not gpu_is_off() and (has_gpu() or any(map(Path.exists, _OTHER_GPUS))) and is_installed()


def best_device() -> str:
    """The device for documents and reranking. A GPU that goes unused is mentioned once on each machine."""
    device = "cpu"
    if may_use_gpu():
        from ragpipe.models.pytorch import usable_device

        device = usable_device()
    told = cache_root() / "told-about-gpu"
    if device == "cpu" and has_gpu() and not recall(told):
        remember(told, "yes")
        logging.getLogger("ragpipe").warning(
            "This machine has a GPU that ragpipe cannot use yet. It would speed up large ingests and reranking, "
            "though not a plain query. To use it, run this in ragpipe's folder: %s",
            _command(),
        )
    return device


def _command() -> str:
    return _INSTALL_ON_WINDOWS if platform.system() == "Windows" and has_gpu() else _INSTALL
