"""An index in a folder, run by Qdrant's embedded engine."""

import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ragpipe.errors import DamagedError, ReplacedError, StoreError, UsageError
from ragpipe.filters import AllOf, Filter, HasId
from ragpipe.records import FORMAT, Manifest
from ragpipe.store import copies, journal, packing, protocol, upkeep
from ragpipe.store.folder import Folder
from ragpipe.store.memory import Memory
from ragpipe.store.protocol import EngineFusion, Point, Retriever, Scored, Store, manifest_from_json, manifest_to_json
from ragpipe.store.shard import Shard
from ragpipe.store.state import SPARE_FILE, STATE_FILE, State, sizes_of

# The engine writes through memory maps, and a full disk would kill the process in the middle of a write.
_RESERVE = 64 << 20
# Changes since the last optimisation slow down opening, which a waiting query has to do.
_CHANGES_TO_OPTIMIZE = 4_000
_CHANGES_TO_OPTIMIZE_MIDWAY = 150_000
# Up to this much is made durable in the journal alone, which takes a hundredth of the time of a flush.
_MOST_UNFLUSHED_BYTES = 4 << 20
_MOST_JOURNAL_BYTES_AT_REST = 1 << 20
_SECONDS_TO_PUBLISH = 60.0
_SECONDS_TO_KEEP_DELETED_VECTORS = 7 * 24 * 3600.0


class EmbeddedStore:
    shared = False

    def __init__(self, path: Path) -> None:
        self._folder = folder = Folder(path)
        self.name, self.options = folder.name, folder.options
        self.location = folder.name
        self.home: Path | None = folder.path.parent
        self._described: Any = None
        self._changes = 0
        self._published = 0.0

    def describe(self) -> Manifest | None:
        with self._folder.errors():
            if not self._folder.exists:
                return None
            self._described = self._folder.read_state().manifest
        return manifest_from_json(self._described, self.name)

    def create(self, manifest: Manifest) -> None:
        if (manifest.layout.shards, manifest.layout.replicas) != (1, 1):
            raise UsageError("Shards and replicas need a Qdrant server: give its URL as --index.")
        with self._folder.errors():
            self._folder.path.chmod(0o700)
            self._begin_empty(State(manifest_to_json(manifest)))
        self.describe()

    def notes(self) -> dict[str, Any]:
        with self.together():
            return dict(self._folder.state.notes)

    def set_note(self, key: str, value: Any) -> None:
        with self._current():
            notes = {**self._folder.state.notes, key: value}
            self._folder.change(notes={name: note for name, note in notes.items() if note is not None})

    @contextmanager
    def writing(self, patience: float = 0) -> Iterator[None]:
        with self._folder.write_lock(patience):
            # Readers would take a run that broke off for this one, and wait for it to publish.
            with suppress(StoreError), self._folder.errors():
                if (state := self._folder.read_state()).points is None and state.manifest.get("format") == FORMAT:
                    with self._folder.hold():
                        self._folder.flush()
                        self._folder.new_revision(replace(self._folder.state, erased=False))
            try:
                yield
                if self._changes:
                    with self._open() as shard:
                        self._publish(shard, changes=self._folder.state.changes + self._changes, points=shard.count())
            finally:
                self._changes = 0

    def publish(self) -> None:
        with self._open() as shard:
            self._publish(shard)

    def verify(self) -> None:
        with self._open():
            self._folder.check_files(self._folder.state)

    def start_afresh(self) -> bool:
        folder = self._folder
        with folder.errors():
            try:
                folder.read_state()
            except DamagedError:
                self._restore_state()
            self.describe()
            try:
                self.verify()
                sum(1 for _ in self.scan())
                return False
            except StoreError:
                folder.close()
            with folder.hold():
                state, aside = folder.state, folder.path / "damaged"
                if folder.shard_path(state.shard).exists():
                    shutil.rmtree(aside, ignore_errors=True)
                    folder.shard_path(state.shard).rename(aside)
                self._begin_empty(State(state.manifest | {"format": FORMAT}, state.shard + 1, state.notes))
        self.describe()
        return True

    def together(self) -> AbstractContextManager[None]:
        return self._folder.hold()

    def upsert(self, points: Sequence[Point], *, replacing: Filter | None = None) -> None:
        with self.together():
            if replacing:
                allowed = set(self._ids(AllOf(HasId(tuple(point.id for point in points)), replacing)))
                points = [point for point in points if point.id in allowed]
            packed = [Point(point.id, packing.pack(point.payload), point.dense, point.sparse) for point in points]
            self._write(journal.Upsert(packed), [point.id for point in points])

    def set_vectors(self, vectors: Mapping[str, list[float]]) -> None:
        self._write(journal.SetVectors(dict(vectors)), list(vectors))

    def delete(self, ids: Sequence[str]) -> None:
        self._write(journal.Delete(list(ids)), ids)

    def set_fields(self, where: Filter, fields: Mapping[str, Any]) -> None:
        with self.together():
            ids = self._ids(where)
            self._write(journal.SetFields(ids, packing.with_policy_number(fields)), ids)

    def scan(
        self,
        where: Filter | None = None,
        fields: Sequence[str] | None = None,
        *,
        dense: bool = False,
        limit: int | None = None,
    ) -> Iterator[Point]:
        offset, left = None, sys.maxsize if limit is None else limit
        while left:
            with self._open() as shard:
                points, offset = shard.page(where, fields, dense, offset, min(left, protocol.PAGE))
            yield from points
            left = 0 if offset is None else left - len(points)

    def count(self, where: Filter) -> int:
        with self._open() as shard:
            return shard.count(where)

    def facet(self, where: Filter) -> dict[str, int]:
        with self._open() as shard:
            return shard.facet(where)

    def search(
        self, retrievers: Sequence[Retriever], fusion: EngineFusion | None = None, memory: Memory | None = None
    ) -> list[Scored]:
        """It leaves the fusion out, for which the engine would run every retriever a second time."""
        with self._open() as shard:
            state = self._folder.state
            on_disk = state.manifest["layout"]["on_disk"]
            return shard.search(retrievers, memory, idf_is_right=state.deleted_at is None, on_disk=on_disk)

    def memory(self, visible: Filter, so_far: Memory | None = None) -> Memory:
        with self._open() as shard:
            return shard.memory(visible)

    def optimize(self, *, midway: bool = False, quick: bool = False) -> None:
        if midway and self._changes < _CHANGES_TO_OPTIMIZE_MIDWAY:
            return
        folder, at_rest = self._folder, not (midway or quick)
        with self._open() as shard:
            points, state, logged = shard.count(), folder.state, shard.journal.position
            upkeep.remove_other_shards(folder, state.shard)
        # The count covers the changes of a run that was killed before it could record them.
        due = state.unmerged or max(state.changes + self._changes, points - state.optimized) >= _CHANGES_TO_OPTIMIZE
        with folder.errors():
            erased, whole = state.erased, False
            if at_rest:
                copies.remove_abandoned()
                erased = erased or self._erase()
                age = 0.0 if state.deleted_at is None else time.time() - state.deleted_at
                whole = not erased or age > _SECONDS_TO_KEEP_DELETED_VECTORS
            if (due or whole) and shutil.disk_usage(folder.path).free >= 4 * folder.size(state) + 4 * _RESERVE:
                optimized = upkeep.optimized_copy(folder, merge=not midway, whole=whole)
                upkeep.switch(folder, replace(optimized, erased=erased or whole))
                self._changes = 0
            elif at_rest and (not state.erased or logged > _MOST_JOURNAL_BYTES_AT_REST):
                with folder.hold():
                    folder.flush()
                    folder.new_revision(replace(folder.state, erased=erased))

    def size(self) -> int | None:
        return self._folder.size(self._folder.read_state())

    def successor(self, manifest: Manifest) -> Store:
        self._folder.require_writable()
        following = EmbeddedStore(self._folder.path / "next")
        following.home = self.home
        try:
            if following.describe() == manifest:
                following.verify()
                return following
        except StoreError:
            pass  # A run was killed while it made or promoted it.
        following.close()
        shutil.rmtree(following._folder.path, ignore_errors=True)
        with following.writing():
            following.create(manifest)
        return following

    @contextmanager
    def promote(self, successor: Store) -> Iterator[None]:
        assert isinstance(successor, EmbeddedStore)
        # No one else can have written since the copy began, so there is nothing to catch up on after the switch.
        yield
        with successor._open():
            successor._folder.flush()
        successor.close()
        with self._folder.errors():
            state, live = successor._folder.read_state(), self._folder.read_state().shard
            upkeep.remove_other_shards(self._folder, live)
            successor._folder.shard_path(state.shard).rename(self._folder.shard_path(live + 1))
            upkeep.switch(self._folder, replace(state, shard=live + 1))
            upkeep.remove_leftovers(self._folder)

    def confirm(self) -> None:
        """A writer has the folder to itself."""

    def destroy(self) -> None:
        self.close()
        with self._folder.errors():
            if self._folder.exists:
                shutil.rmtree(self._folder.path)

    def close(self) -> None:
        self._folder.close()

    @contextmanager
    def _current(self) -> Iterator[None]:
        with self._folder.hold(), self._folder.errors():
            if self._folder.state.manifest != self._described:
                raise ReplacedError(f"{self.name} was rebuilt while this command ran. Run it again.")
            yield

    @contextmanager
    def _open(self) -> Iterator[Shard]:
        with self._current():
            yield self._folder.shard

    def _ids(self, where: Filter) -> list[str]:
        return [point.id for point in self.scan(where, ())]

    def _write(self, change: journal.Change, ids: Sequence[str]) -> None:
        """The state says what a run is doing before it does so, in case it is killed."""
        if not ids:
            return
        folder, deleting = self._folder, isinstance(change, journal.Delete)
        with self._open() as shard:
            self._need_room(_RESERVE // 8 if deleting else _RESERVE)
            state = folder.state
            stored = bool(shard.existing([id for id in ids if not id.startswith(protocol.BOOKKEEPING_IDS)]))
            removes = deleting or (stored and isinstance(change, journal.Upsert))
            # Any change to a point of an optimised segment moves it, and leaves a deleted one there.
            if stored and (removes or state.optimized) and state.deleted_at is None:
                state = replace(state, deleted_at=time.time())
            if state.points is not None:
                self._published = time.monotonic()
            if (state := replace(state, points=None, erased=state.erased and not removes)) != folder.state:
                folder.change(points=None, deleted_at=state.deleted_at, erased=state.erased)
            if time.monotonic() - self._published > _SECONDS_TO_PUBLISH:
                self._publish(shard)
            self._changes += len(ids)
            shard.write(change)

    def _publish(self, shard: Shard, **changes: Any) -> None:
        shard.journal.sync()
        if shard.journal.position - self._folder.state.flushed > _MOST_UNFLUSHED_BYTES:
            self._folder.flush()
        self._folder.change(published=shard.journal.position, **changes)
        self._published = time.monotonic()

    def _erase(self) -> bool:
        """Overwrite deleted text, and remove the older shards that may have it. False if it takes a rebuild."""
        from ragpipe.store.erasing import erase_free_space

        upkeep.remove_leftovers(self._folder)
        with self._open() as shard:
            self._folder.flush()
            return erase_free_space(shard.path, shard.count())

    def _begin_empty(self, state: State) -> None:
        self._need_room(_RESERVE)
        path = self._folder.shard_path(state.shard)
        shutil.rmtree(path, ignore_errors=True)
        Shard.create(path, manifest_from_json(state.manifest, self.name))
        self._folder.new_revision(replace(state, deleted_at=None, erased=True, points=0, sizes=sizes_of(path)))

    def _restore_state(self) -> None:
        """The spare copy has the manifest and the notes, and may be out of date on all else."""
        try:
            spare = State.read(self._folder.path / SPARE_FILE)
        except (FileNotFoundError, ValueError, TypeError):
            raise StoreError(
                f"{self.name} cannot be repaired: {STATE_FILE} is damaged, and has no spare copy. Restore a backup, or "
                "remove the folder and ingest each path again with its access options."
            ) from None
        oldest = min(upkeep.shard_numbers(self._folder), default=spare.shard)
        logs = self._folder.shard_path(oldest).glob(f"*{journal.SUFFIX}")
        revision = max(logs, key=lambda log: log.stat().st_size, default=Path()).stem
        State(spare.manifest, oldest, spare.notes, revision=revision).write(self._folder.path / STATE_FILE)

    def _need_room(self, size: int) -> None:
        if shutil.disk_usage(self._folder.path).free < size:
            raise StoreError(
                f"The disk of {self.name} is nearly full (under {size >> 20} MB free). Nothing was lost: "
                "make room and run the command again."
            )


class TemporaryStore(EmbeddedStore):
    """An index in the temporary folder that stands in for another, and goes with this process."""

    def __init__(self, like: Store) -> None:
        self._private = copies.PrivateFolder()
        super().__init__(self._private.content)
        self.name, self.location, self.options, self.home = like.name, like.location, like.options, like.home

    def destroy(self) -> None:
        self.close()
        self._private.remove()
