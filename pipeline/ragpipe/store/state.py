"""`ragpipe.json`: what a folder index is, which shard is live, and what that shard should hold."""

import json
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ragpipe.store.journal import SUFFIX

STATE_FILE = "ragpipe.json"
SPARE_FILE = f"{STATE_FILE}.spare"
"""A second copy, because the restrictions of paths cannot be worked out again from the files."""
INDEX_ENTRY = re.compile(
    r"ragpipe\.json.*|(?:open|turn|write|long)\.lock|shard-\d+|next|damaged|\.DS_Store|\.gitkeep|lost\+found"
)
# These are shortened or removed in normal use. Whatever reads one notices if it is damaged, or works it out again.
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
    """That optimisation left its segments for a later one to merge."""
    large: list[str] = field(default_factory=list)
    """The segments that came out of a merge too large to be merged again for a small change."""
    deleted_at: float | None = 0.0
    """Since when the segments have held deleted or replaced chunks, which the engine's own IDF counts. None: none."""
    erased: bool = False
    """The text of every deleted or replaced chunk has been overwritten."""
    revision: str = ""
    """Names the journal. A private copy of another revision cannot catch up."""
    flushed: int = 0
    """The engine's files hold the journal's changes up to this position."""
    published: int = 0
    """The journal is durable, and readers with a private copy follow it, up to this position."""
    points: int | None = None
    """None while a run is under way, and after one that was killed."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The least size of each of the shard's files."""

    @classmethod
    def read(cls, path: Path) -> "State":
        """Other formats have other keys. The manifest says which format this is."""
        stored = dict(json.loads(path.read_bytes()))
        return cls(**{key: value for key, value in stored.items() if key in cls.__dataclass_fields__})

    def journal(self, shard: Path) -> Path:
        return shard / f"{self.revision}{SUFFIX}"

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
    return "write.lock" in names and all(map(INDEX_ENTRY.fullmatch, names))


def sizes_of(shard: Path) -> dict[str, int]:
    files = {path.relative_to(shard).as_posix(): path for path in shard.rglob("*") if path.is_file()}
    return {name: 1 if _REWRITTEN.search(name) else path.stat().st_size for name, path in files.items() if _kept(name)}


def damage(shard: Path, sizes: dict[str, int]) -> str:
    """What is wrong with the shard's files, if anything. The engine would open a short file, and give fewer points."""
    try:
        shard.stat()
    except FileNotFoundError:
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
