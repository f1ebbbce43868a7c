"""What is on the drives beside what the index has: which files are there, which are gone, and which out of reach."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from ragpipe.drives.policies import PolicyReader
from ragpipe.drives.protocol import DriveError, Entry
from ragpipe.ingest.batches import batches
from ragpipe.ingest.files import moves, paths, walking
from ragpipe.ingest.files.paths import Drives
from ragpipe.ingest.files.roots import Roots
from ragpipe.ingest.files.walking import Found
from ragpipe.ingest.session import Session
from ragpipe.permissions.policy import OPEN_TO_ALL, Policy
from ragpipe.records import Access
from ragpipe.schema.bookkeeping import FileEntry, enclosing

_THREADS = 4
_HASHED_AT_ONCE = 16


@dataclass(frozen=True)
class Survey:
    """Everything is by absolute path."""

    walked: Sequence[str]
    files: Mapping[str, Found]
    """Those that can be read, each with its digest and policy."""
    skipped: Sequence[Found]
    obstacles: Mapping[str, Found]
    """The files and folders that cannot be reached, each with its error."""
    entries: Mapping[str, FileEntry]
    gone: Mapping[str, FileEntry]
    behind_obstacles: Mapping[str, Found]
    """The entries whose files only seem to be gone, each with its obstacle."""
    vanished: Mapping[str, Access]
    """Restricted folders that are gone with no sign of where to."""
    published: Sequence[str]
    """The named paths that are private to the ingesting account, whose files there are open to all."""

    def covers(self, path: str) -> bool:
        return any(paths.contains(root, path) for root in self.walked)


def reaches(outer: str, inner: str, roots: Roots) -> bool:
    """Whether a walk of `outer` comes to `inner`."""
    if outer == inner or not paths.contains(outer, inner) or walking.unseen(inner, outer):
        return False
    return not any(map(roots.excluded, enclosing(inner)[len(enclosing(outer)) :]))


def take(
    session: Session, drives: Drives, roots: Roots, named: Sequence[str], stored: Mapping[str, FileEntry]
) -> Survey:
    """`stored`: the entries under the named paths. `roots` learns of moves and mounts."""
    walked = [path for path in named if not any(reaches(other, path, roots) for other in named)]
    found = _walk(session, drives, roots, walked, stored, {})
    moved = moves.follow(session.store, drives, roots, _files(found), stored, walked)
    if any("exclude" in roots.at(path).options for path in moved.targets):
        found = _walk(session, drives, roots, walked, stored, found)
    # What cannot be read for the moment may still have had its permissions changed.
    busy = [f for f in found.values() if f.error and f.error.cause in ("locked", "passing") and f.entry.modified]
    published = _read_policies(drives, roots, [*_files(found).values(), *busy], stored)
    files, entries = _files(found), {**stored, **moved.entries}
    obstacles = {path: f for path, f in found.items() if f.error and f.error.cause != "gone"}
    # A path that was named apart, and that this walk leaves out, is not this run's to remove.
    apart = [path for path in roots if not any(path == root or reaches(root, path, roots) for root in walked)]
    apart = [path for path in apart if any(paths.contains(root, path) for root in walked)]
    missing = {
        path: entry
        for path, entry in entries.items()
        if path not in files and (path in moved.entries or not any(paths.contains(root, path) for root in apart))
    }
    arrived = {f.digest for path, f in files.items() if path not in entries or not entries[path].documents}
    lost = [path for path, entry in missing.items() if entry.documents and entry.digest not in arrived]
    obstacles |= _unmounted(session, drives, roots, walked, found, [path for path in lost if path not in moved.entries])
    behind = {p: obstacles[f] for p in missing for f in reversed(enclosing(p)) if f in obstacles}
    gone = {path: entry for path, entry in missing.items() if path not in behind}
    for root in walked:
        if root not in obstacles and root in found and found[root].error:
            obstacles[root] = replace(found[root], error=DriveError("gone", "there is no such file or folder"))
    skipped = [f for f in found.values() if f.skipped]
    return Survey(walked, files, skipped, obstacles, entries, gone, behind, moved.vanished, published)


def _files(found: Mapping[str, Found]) -> dict[str, Found]:
    return {path: f for path, f in found.items() if f.entry.kind == "file" and not (f.skipped or f.error)}


def _walk(
    session: Session,
    drives: Drives,
    roots: Roots,
    walked: Sequence[str],
    stored: Mapping[str, FileEntry],
    earlier: Mapping[str, Found],
) -> dict[str, Found]:
    """Only a file whose stamp has changed is read for its digest."""

    def hash_all(some: Sequence[Found]) -> None:
        for file in some:
            try:
                file.digest = walking.digest(drives.of(file.root), file)
            except DriveError as error:
                file.error = error

    found = {f.entry.path: f for root in walked for f in walking.walk(drives.of(root), root, roots.excluded)}
    waiting = []
    for path, file in _files(found).items():
        if (old := stored.get(path)) and old.stamp and old.stamp == file.entry.stamp:
            file.digest = old.digest
        elif path in earlier and earlier[path].digest:
            found[path] = earlier[path]
        else:
            waiting.append(file)
    pool = ThreadPoolExecutor(_THREADS)
    try:
        for done, _ in enumerate(pool.map(hash_all, batches(waiting, _HASHED_AT_ONCE)), 1):
            session.progress("Checking", min(done * _HASHED_AT_ONCE, len(waiting)), len(waiting))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return found


def _read_policies(drives: Drives, roots: Roots, files: Iterable[Found], stored: Mapping[str, FileEntry]) -> list[str]:
    """Gives the paths that are published."""
    by_top, published = defaultdict(list), []
    for file in files:
        settings = roots.at(file.entry.path)
        if not settings.options.get("ignore_permissions"):
            by_top[settings.top, tuple(settings.options.get("share_readers", ()))].append(file)
    for (top, share_readers), some in by_top.items():
        drive = drives.of(top)
        private = isinstance(entry := drives.entry(top), Entry) and drive.is_private(entry)
        if isinstance(entry, Entry) and not private:
            roots.change(top, was_shared=True)
        elif private and (roots[top].was_shared or _was_closed_elsewhere(top, some, stored)):
            # As an option, so that it shows in `status` and goes with an export.
            roots.change(top, options={"ignore_permissions": False} | roots[top].options)
        if private and "ignore_permissions" not in roots[top].options:
            published.append(top)
        reader = PolicyReader(drive, top, published=top in published, share_readers=share_readers)
        for file, policy in zip(some, reader.of_files([file.entry for file in some]), strict=True):
            if isinstance(policy, DriveError):
                file.error = policy
            else:
                file.policy = policy
    return published


def _was_closed_elsewhere(top: str, files: Sequence[Found], stored: Mapping[str, FileEntry]) -> bool:
    """Whether a path that is new to the index has mostly files that the index knows as closed."""
    if any(paths.contains(top, path) for path in stored):
        return False
    closed = {entry.digest for entry in stored.values() if entry.policy and entry.digest}
    return 2 * sum(file.digest in closed for file in files) > len(files)


def _unmounted(
    session: Session,
    drives: Drives,
    roots: Roots,
    walked: Sequence[str],
    found: Mapping[str, Found],
    lost: Sequence[str],
) -> dict[str, Found]:
    """The named folders and mount points that have lost all their files at once. `roots` learns the mount points."""
    mounted = {path for path, f in found.items() if f.entry.kind == "folder" and not (f.skipped or f.error)}
    known = {top + tail for top in roots for tail in roots[top].mounts}
    emptied = {folder for path in lost for folder in enclosing(path)[:-1]}
    # A named file is just gone if its folder has other things.
    emptied |= {root for root in walked if root in lost and _is_bare(drives, root.rpartition("/")[0])}
    there = (path for path, f in found.items() if not (f.error and f.error.cause == "gone"))
    emptied -= {folder for path in there for folder in enclosing(path)} if emptied else set()
    unmounted = {}
    for root in walked:
        inside = {path for path in known | mounted if reaches(root, path, roots)}
        for folder in sorted(emptied & {root, *inside}):
            why = "it is missing or empty, like a drive that is not mounted, so nothing was removed"
            command = f"ragpipe delete --source {shlex.quote(folder)} {session.store.options}"
            error = DriveError("unmounted", f"{why}. To remove it on purpose: {command}")
            entry, policy = Entry(folder, folder.rpartition("/")[2], "folder"), _policy_now(drives, roots, folder)
            unmounted[folder] = Found(entry, root, error=error, policy=policy)
        if top := roots.at(root).top:
            # One that is away, or cannot be entered, is still a mount point.
            now = {top + tail for tail in roots[top].mounts} - inside | {
                p for p in inside if p in found or p in unmounted
            }
            roots.change(top, mounts=tuple(sorted(path[len(top) :] for path in now)))
    return unmounted


def _policy_now(drives: Drives, roots: Roots, folder: str) -> Policy:
    """Its files may have been moved away and the folder closed, which hides the documents that are kept."""
    settings = roots.at(folder)
    if not (settings.top and roots[settings.top].was_shared) or settings.options.get("ignore_permissions"):
        return OPEN_TO_ALL
    reader = PolicyReader(drives.of(folder), settings.top, share_readers=settings.options.get("share_readers", ()))
    for nearest in reversed(enclosing(folder)[len(enclosing(settings.top)) - 1 :]):
        with suppress(DriveError):
            return reader.of_folder(nearest)
    return OPEN_TO_ALL


def _is_bare(drives: Drives, folder: str) -> bool:
    try:
        return not drives.of(folder).entries(folder)
    except DriveError:
        return True
