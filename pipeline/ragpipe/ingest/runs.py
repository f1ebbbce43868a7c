"""Each command that writes, from taking the index's lock to its report."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ragpipe.encoders import Encoders
from ragpipe.ingest import adding, delete, options, rebuild
from ragpipe.ingest.files.sync import Sync
from ragpipe.ingest.report import IngestReport, Progress
from ragpipe.ingest.writer import Writer
from ragpipe.live import LiveIndex
from ragpipe.records import Document, Layout
from ragpipe.store.embedded import EmbeddedStore
from ragpipe.store.protocol import Store

# An application's workers add and delete side by side, so they wait for each other. A second ingest is a mistake.
_PATIENCE = 30.0


@dataclass(frozen=True)
class Run:
    live: LiveIndex
    build: Mapping[str, Any]
    """The `BuildOptions` that were given."""
    progress: Progress
    dry_run: bool = False
    allow_wider_access: bool = False

    def ingest(
        self, paths: Sequence[str], given: dict[str, Any], synonyms: list[list[str]] | None, *, ocr: bool
    ) -> IngestReport:
        def fill(writer: Writer) -> None:
            if paths:
                Sync(writer, paths, given, ocr=ocr).plan()
            if synonyms is not None:
                writer.notes_before["synonyms"] = synonyms or None

        return self._write(fill, 0)

    def add(self, documents: Iterable[Document | Mapping[str, Any]], given: dict[str, Any]) -> IngestReport:
        return self._write(lambda writer: adding.add(writer, documents, given), _PATIENCE)

    def delete(self, doc_ids: Sequence[str], sources: Sequence[str], tenant: str | None) -> IngestReport:
        self.live.existing()
        return self._write(lambda writer: delete.delete(writer, doc_ids, sources, tenant), _PATIENCE)

    def reindex(self) -> IngestReport:
        self.live.existing()
        with self.live.writing():
            return self._rebuild(self.build)

    def upgrade(self) -> IngestReport:
        """Bring an index that an earlier ragpipe wrote up to date. The caller is writing."""
        return self._rebuild({}) if self.live.existing().outdated else IngestReport()

    def _write(self, fill: Callable[[Writer], None], patience: float) -> IngestReport:
        live = self.live
        # Before the lock, which makes the folder: a model that cannot be had leaves nothing behind.
        first = live.describe() or _chosen(self.build, None)
        if self.dry_run:
            first.check_same(live.store.name, **self.build)
            with self._as_if_upgraded(first) as (store, encoders):
                return self._filled(store, encoders, fill, exists=store.describe() is not None)
        with live.writing(patience):
            found = live.describe()
            (found or first).check_same(live.store.name, **self.build)
            embedded = self.upgrade().embedded if found else 0
            encoders = live.existing() if found else first
            report = self._filled(live.store, encoders, fill, exists=found is not None)
            live.adopt(encoders)
        report.embedded += embedded
        return report

    def _filled(
        self, store: Store, encoders: Encoders, fill: Callable[[Writer], None], *, exists: bool
    ) -> IngestReport:
        with Writer.run(store, encoders, self.progress, exists=exists, dry_run=self.dry_run) as writer:
            writer.allow_wider_access = self.allow_wider_access
            fill(writer)
        return writer.report

    def _rebuild(self, build: Mapping[str, Any]) -> IngestReport:
        old = self.live.existing()
        new = _chosen(build, old)
        report = rebuild.rebuild(self.live.store, old, new, self.progress)
        self.live.adopt(new)
        return report

    @contextmanager
    def _as_if_upgraded(self, encoders: Encoders) -> Iterator[tuple[Store, Encoders]]:
        """A dry run changes nothing, so it plans against an upgraded copy of an older index."""
        store = self.live.store
        if not encoders.outdated:
            yield store, encoders
            return
        new = _chosen({"shards": 1, "replicas": 1}, encoders)
        with tempfile.TemporaryDirectory(prefix="ragpipe-") as folder, closing(EmbeddedStore(Path(folder))) as copy:
            copy.home, copy.options = store.home, store.options
            with copy.writing():
                copy.create(new.manifest)
            rebuild.copy(store, copy, encoders, new, self.progress)
            yield copy, new


def _chosen(build: Mapping[str, Any], base: Encoders | None) -> Encoders:
    layout = options.layout(base.manifest.layout if base else Layout(), build)
    return Encoders.chosen(build.get("model"), build.get("analyzer"), build.get("chunk_size"), layout, base)
