"""Saying why a folder index cannot be used. The engine's own errors have no types."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ragpipe.errors import DamagedError, RagpipeError, StoreError


def index_options(name: str) -> str:
    return shlex.join(["--index", name])


@contextmanager
def explained(name: str, path: Path) -> Iterator[None]:
    """Turns the system's and the engine's errors into a `StoreError` about the index of this name and path."""
    try:
        yield
    except BaseException as error:
        # Ctrl-C in the middle of taking a lock can make the clean-up fail too.
        if isinstance(error.__context__, KeyboardInterrupt):
            raise error.__context__ from None
        if isinstance(error, PermissionError):
            raise _not_allowed(name, error.filename or path) from error
        if isinstance(error, OSError):
            raise StoreError(f"Cannot use the index {name}: {error}") from error
        if not from_engine(error):
            raise
        advice = f"To see whether it is damaged: ragpipe check {index_options(name)}"
        raise StoreError(f"Cannot use the index {name}: {error}\n{advice}") from error


def from_engine(error: BaseException) -> bool:
    """The engine raises bare `Exception`, or a panic that is not even that."""
    return not isinstance(error, RagpipeError | KeyboardInterrupt | SystemExit | GeneratorExit | MemoryError)


def of_opening(name: str, shard: Path, error: BaseException, *, is_copy: bool) -> StoreError:
    """It is called damage only when no other cause is found."""
    for path in () if is_copy else (shard, *shard.rglob("*")):
        if not os.access(path, os.R_OK | os.W_OK):
            return _not_allowed(name, path)
    if shutil.disk_usage(tempfile.gettempdir() if is_copy else shard).free < 1 << 20:
        return StoreError(f"Cannot open the index {name}: the disk is full.")
    return DamagedError(name, f"the engine cannot open it ({str(error)[:200]})", index_options(name))


def _not_allowed(name: str, path: Path | str) -> StoreError:
    return StoreError(
        f"This account has no permission to use the index {name} (refused at {path}). "
        "Run the command as the index's owner, or search it through `ragpipe serve`."
    )
