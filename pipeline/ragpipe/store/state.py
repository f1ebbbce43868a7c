"""`ragpipe.json`: what a folder index is, which shard is live, and what that shard should hold."""

import json
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

STATE_FILE = "ragpipe.json"
SPARE_FILE = f"{STATE_FILE}.spare"
"""A second copy, because the restrictions of paths cannot be worked out again from the files."""
OURS = re.compile(
    r"ragpipe\.json.*|(?:open|turn|write|long)\.lock|shard-\d+|next|damaged|\.DS_Store|\.gitkeep|lost\+found"
)
# The engine itself shortens or removes these. It notices if one of them is damaged, or works it out again.
_REWRITTEN = re.compile(r"\.json$|journal|^wal/|\.tmp|\.atomicwrite")


@dataclass(frozen=True)
class State:
    manifest: dict[str, Any]
    shard: int = 1
    notes: dict[str, Any] = field(default_factory=dict)
    optimized: int = 0
    """The number of points at the last optimisation."""
    changes: int = 0
    """Points written or deleted since then."""
    unmerged: bool = False
    """That optimisation left several segments."""
    pristine: bool = True
    """No chunk has been deleted or overwritten since the shard was built, so the engine's own IDF is right."""
    revision: str = ""
    """Changes whenever readers have to look at the shard again."""
    points: int | None = None
    """None while a run is under way, and after one that was killed."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The least size of each of the shard's files."""

    @classmethod
    def read(cls, path: Path) -> "State":
        return cls(**json.loads(path.read_bytes()))

    def write(self, path: Path) -> None:
        draft = path.with_name(f"{STATE_FILE}.new")
        with draft.open("w", encoding="utf-8") as file:
            file.write(json.dumps(vars(self), ensure_ascii=False))
            file.flush()
            os.fsync(file.fileno())
        replace_file(draft, path)


def replace_file(draft: Path, path: Path) -> None:
    """Windows refuses to replace a file for as long as another process has it open."""
    deadline = time.monotonic() + 5
    while True:
        try:
            draft.replace(path)
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def is_index(names: Sequence[str]) -> bool:
    """Whether a folder with these entries is an index, or one that is being made."""
    if STATE_FILE in names or SPARE_FILE in names:
        return any(name.startswith("shard-") or name == "write.lock" for name in names)
    return "write.lock" in names and all(map(OURS.fullmatch, names))


def sizes_of(shard: Path) -> dict[str, int]:
    files = {path.relative_to(shard).as_posix(): path for path in shard.rglob("*") if path.is_file()}
    return {name: 1 if _REWRITTEN.search(name) else path.stat().st_size for name, path in files.items() if _kept(name)}


def damage(shard: Path, sizes: dict[str, int]) -> str:
    """What is wrong with the shard's files, if anything. The engine would open a short file, and give fewer points."""
    if not shard.is_dir():
        return f"its data, {shard.name}, is missing"
    for name, least in sizes.items():
        try:
            if os.stat(f"{shard}/{name}").st_size < least:  # noqa: PTH116 - Path would double the time.
                return f"{shard.name}/{name} is cut short"
        except FileNotFoundError:
            return f"{shard.name}/{name} is missing"
    return ""


def _kept(name: str) -> bool:
    return name.endswith(".json") or not _REWRITTEN.search(name)
