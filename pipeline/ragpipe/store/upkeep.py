"""Replacing a folder's live shard with an optimised or a rebuilt one, and removing those that are not live."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

from ragpipe.store import copies, files
from ragpipe.store.folder import Folder
from ragpipe.store.state import State, sizes_of

# Merging takes memory and time for all that is merged, so a segment this large waits until the rest is half its size.
_LARGE_SEGMENT_BYTES = 256 << 20
# About the most that one segment takes on disk. A larger shard has several of them.
_FULL_SEGMENT_BYTES = 2 << 30


def optimized_copy(folder: Folder, *, merge: bool, whole: bool) -> State:
    """Optimise a copy, so that meanwhile other processes can use the original. `whole`: large segments too."""
    with folder.hold():
        folder.flush()
        state, points = folder.state, folder.shard.count()
        folder.unload()
        live, copy = folder.shard_path(state.shard), folder.shard_path(state.shard + 1)
        files.copy_shard(live, copy, without=state.journal(live).name)
    left_out = [] if whole else _left_alone(copy, state.large) if merge else state.large
    for name in left_out:
        (copy / "segments" / name).rename(copy / name)
    copies.optimize(copy, json.dumps(state.manifest), merge=merge, is_large=folder.size(state) > _FULL_SEGMENT_BYTES)
    for name in left_out:
        (copy / name).rename(copy / "segments" / name)
    deleted_at = state.deleted_at if left_out or not merge else None
    large = [name for name, size in _sizes(copy).items() if size >= _LARGE_SEGMENT_BYTES] if merge else left_out
    state = replace(state, optimized=points, changes=0, unmerged=not merge, deleted_at=deleted_at, large=large)
    return replace(state, shard=state.shard + 1, points=points, sizes=sizes_of(copy))


def switch(folder: Folder, state: State) -> None:
    with folder.hold():
        folder.unload()
        folder.new_revision(state)
    remove_other_shards(folder, state.shard)


def shard_numbers(folder: Folder) -> list[int]:
    names = (re.fullmatch(r"shard-(\d+)", entry.name) for entry in folder.path.iterdir())
    return [int(name[1]) for name in names if name]


def remove_other_shards(folder: Folder, live: int) -> None:
    for spare in set(shard_numbers(folder)) - {live}:
        shutil.rmtree(folder.shard_path(spare))


def remove_leftovers(folder: Folder) -> None:
    """What an unfinished `reindex` has built, and what a repair has set aside."""
    for name in ("next", "damaged"):
        shutil.rmtree(folder.path / name, ignore_errors=True)


def _left_alone(shard: Path, large: list[str]) -> list[str]:
    """The large segments from the first that is twice the size of all smaller ones together."""
    sizes = _sizes(shard)
    alone, rest = sorted(large, key=sizes.__getitem__), sum(sizes[name] for name in sizes.keys() - large)
    while alone and sizes[alone[0]] < 2 * rest:
        rest += sizes[alone.pop(0)]
    return alone


def _sizes(shard: Path) -> dict[str, int]:
    return {segment.name: files.disk_used(segment) for segment in (shard / "segments").iterdir()}
