"""`Index`: ragpipe's public face. Every command is one of its methods."""

import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ragpipe.encoders import Encoders
from ragpipe.errors import ReadError, ReplacedError, StoreError, UsageError
from ragpipe.filters import AllOf, Match
from ragpipe.ingest.options import changed_layout, path_options
from ragpipe.ingest.report import IngestReport, Progress
from ragpipe.models.language import LanguageModel
from ragpipe.records import Caller, Document, Layout, ModelSpec
from ragpipe.search import context, fusion
from ragpipe.search.answer import Answer
from ragpipe.search.fusion import Fusion
from ragpipe.search.hits import SearchResult
from ragpipe.search.query import Query, SearchOptions
from ragpipe.search.searcher import Search
from ragpipe.store import open_store
from ragpipe.store.protocol import Store, manifest_to_json
from ragpipe.stored import access, points
from ragpipe.stored import where as metadata

if TYPE_CHECKING:
    from ragpipe.ingest.roots import Roots
    from ragpipe.ingest.update import Update

T = TypeVar("T")
PathLike = str | os.PathLike[str]


def _quiet(stage: str, done: int, total: int) -> None:
    """Progress that nobody watches."""


class Index:
    """A folder or a server's collection. Searches may come from several threads and processes at once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._encoders: Encoders | None = None
        self._describing = threading.Lock()

    @classmethod
    def open(cls, location: PathLike = ".ragpipe", collection: str = "ragpipe") -> Self:
        """A folder, or an http(s) URL. The index is made by its first `ingest`."""
        return cls(open_store(location, collection))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def ingest(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        model: PathLike | None = None,
        analyzer: str | None = None,
        chunk_size: int | None = None,
        tenant: str | None = None,
        acl: Sequence[str] | None = None,
        classification: int | None = None,
        valid_from: date | str | None = None,
        valid_until: date | str | None = None,
        encoding: str | None = None,
        id_field: str | None = None,
        title_field: str | None = None,
        text_field: str | None = None,
        dry_run: bool = False,
        progress: Progress = _quiet,
        **layout: int | None,
    ) -> IngestReport:
        """Make the index match these files and folders. What cannot be read is listed in the report's `failed`.

        `layout` is any of shards, replicas, on_disk and quantize.
        """
        from ragpipe.ingest.sync import Sync

        given = path_options(
            tenant_id=tenant,
            acl=acl,
            classification=classification,
            valid_from=valid_from and str(valid_from),
            valid_until=valid_until and str(valid_until),
            encoding=encoding,
            id_field=id_field,
            title_field=title_field,
            text_field=text_field,
        )
        resolved = [Path(path).expanduser().resolve() for path in _many(paths)]
        if not resolved:
            raise UsageError("Give at least one file or folder to ingest.")
        name, arrangement = None if model is None else os.fspath(model), changed_layout(Layout(), layout)

        def run() -> IngestReport:
            encoders = self._describe()
            if encoders is None:
                if not any(path.exists() for path in resolved):
                    raise ReadError(f"There is no such file or folder: {', '.join(map(str, resolved))}")
                encoders = Encoders.chosen(name, analyzer, chunk_size, arrangement, None)
            encoders.check_current(self._store.name)
            with self._changing(encoders, progress, dry_run=dry_run) as (update, roots):
                encoders.check_same(self._store.name, model=name, analyzer=analyzer, chunk_size=chunk_size, **layout)
                Sync(update, roots).plan(resolved, given)
            return update.report

        return _again_if_replaced(run)

    def delete(
        self,
        ids: str | Iterable[str] = (),
        *,
        sources: PathLike | Iterable[PathLike] = (),
        tenant: str | None = None,
        dry_run: bool = False,
    ) -> IngestReport:
        """Remove documents by id, or all that came from a file or folder."""
        from ragpipe.ingest.maintenance import plan_deletion

        doc_ids, places = _many(ids), _many(sources)
        if not (doc_ids or places) or not all(places):
            raise UsageError("Name a document id, or a file or folder with --source.")

        def run() -> IngestReport:
            with self._changing(self._existing(), _quiet, dry_run=dry_run) as (update, roots):
                plan_deletion(update, roots, doc_ids, places, tenant)
            return update.report

        return _again_if_replaced(run)

    def reindex(
        self,
        *,
        model: PathLike | None = None,
        analyzer: str | None = None,
        chunk_size: int | None = None,
        progress: Progress = _quiet,
        **layout: int | None,
    ) -> IngestReport:
        """Rebuild from the stored text with other options. The old index serves until the new one is whole."""
        from ragpipe.ingest.maintenance import rebuild

        self._existing(current=False)
        with self._store.writing(), _spooling():
            old = self._existing(current=False)
            name = None if model is None else os.fspath(model)
            new = Encoders.chosen(name, analyzer, chunk_size, changed_layout(old.manifest.layout, layout), old)
            report = rebuild(self._store, old, new, progress)
            self._encoders = new
            self._describe()
        return report

    def prepare(self, text: str) -> Query:
        """A query that is analysed and embedded once, however many searches it is given to."""
        return Query(text)

    def search(self, query: str | Query, k: int = 10, **options: Any) -> SearchResult:
        """The best `k` chunks. `options` are the fields of `SearchOptions`."""
        chosen, prepared = SearchOptions(k=k, **options), query if isinstance(query, Query) else Query(query)
        return self._reading(lambda encoders: Search(self._store, encoders, prepared, chosen).run(self._fusion()))

    def candidates(self, query: str | Query, depth: int, **options: Any) -> dict[str, list[tuple[str, str, float]]]:
        """Each retriever's own list before fusion, as (chunk id, document id, score)."""
        chosen, prepared = SearchOptions(k=depth, **options), query if isinstance(query, Query) else Query(query)
        return self._reading(lambda encoders: Search(self._store, encoders, prepared, chosen).candidates(depth))

    def context(
        self, query: str | Query, k: int = 10, *, budget: int = context.DEFAULT_BUDGET, **options: Any
    ) -> context.Context:
        """The best passages within `budget` tokens, numbered and with their sources."""
        return context.build(self.search(query, k, **options), budget)

    def ask(
        self, query: str | Query, k: int = 10, *, language_model: LanguageModel | None = None, **options: Any
    ) -> Answer:
        """An answer from the context alone, with citations. Takes the options of `context`."""
        model = language_model or LanguageModel.configured()
        return Answer(model, self.context(query, k, language_model=model, **options))

    def document(self, doc_id: str, caller: Caller | None = None) -> Document | None:
        """One whole document. A hidden one is None, like one that does not exist."""
        where = AllOf(Match("tags", (metadata.tag("doc_id", doc_id),)), access.visible_to(caller or Caller()))

        def read(_: Encoders) -> Document | None:
            with self._store.together():
                found = [
                    points.to_document(whole) for _, whole in points.whole_versions(self._store.scan(where)) if whole
                ]
            return next((document for document in found if document.id == doc_id), None)

        return self._reading(read)

    def documents(self) -> Iterator[Document]:
        """Every document, hidden ones too: this is for whoever owns the index."""
        from ragpipe.ingest.maintenance import stored_documents

        self._existing(current=False)
        return (document for document, _ in stored_documents(self._store))

    def export(self) -> Iterator[dict[str, Any]]:
        """Every document as a JSON record that `ingest` reads back into the same index."""
        return map(points.to_record, self.documents())

    def status(self) -> dict[str, Any]:
        """What the index is and holds, hidden documents included."""
        manifest = self._existing(current=False).manifest
        counts: Counter[str] = Counter()
        for _, chunks in points.whole_versions(self._store.scan(fields=("sync",))):
            counts.update(documents=bool(chunks), chunks=len(chunks), unfinished=not chunks)
        roots = (note for name, note in self._store.notes().items() if name.startswith("root-"))
        return {
            "index": self._store.name,
            **{name: int(counts[name]) for name in ("documents", "chunks", "unfinished")},
            **manifest_to_json(manifest),
            "fusion": asdict(self._fusion()),
            "paths": {note["root"]: note["options"] for note in sorted(roots, key=lambda note: note["root"])},
            "bytes": self._store.size(),
        }

    @property
    def model(self) -> ModelSpec | None:
        """The embedding model, or None for a lexical index."""
        return self._existing().manifest.model

    @property
    def fusion(self) -> Fusion:
        """The fusion that a search uses unless it names another."""
        return self._reading(lambda _: self._fusion())

    def set_fusion(self, chosen: Fusion) -> None:
        self._existing()
        with self._store.writing():
            self._store.set_note("fusion", asdict(fusion.check(chosen)))

    def destroy(self) -> None:
        """Remove the whole index."""
        self._store.destroy()
        self._encoders = None

    def _fusion(self) -> Fusion:
        stored = self._store.notes().get("fusion")
        return Fusion(**{**stored, "weights": tuple(stored["weights"])}) if stored else Fusion()

    def _describe(self) -> Encoders | None:
        with self._describing:
            manifest = self._store.describe()
            if not (self._encoders and self._encoders.manifest == manifest):
                self._encoders = Encoders(manifest) if manifest else None
            return self._encoders

    def _existing(self, *, current: bool = True) -> Encoders:
        encoders = self._describe()
        if encoders is None:
            raise StoreError(f"There is no index at {self._store.name}. To make one: ragpipe ingest PATH")
        if current:
            encoders.check_current(self._store.name)
        return encoders

    def _reading(self, read: Callable[[Encoders], T]) -> T:
        def run() -> T:
            encoders = self._encoders or self._existing()
            encoders.check_current(self._store.name)
            try:
                result = read(encoders)
            except ReplacedError:
                self._existing()
                raise
            # Another thread may have noticed a rebuild first, and moved the store on to other vectors.
            with self._describing:
                replaced = self._encoders is not encoders
            if replaced:
                raise ReplacedError(f"{self._store.name} was rebuilt during the search. Try again.")
            return result

        return _again_if_replaced(run)

    @contextmanager
    def _changing(self, encoders: Encoders, progress: Progress, *, dry_run: bool) -> Iterator[tuple["Update", "Roots"]]:
        """Plan inside this context; leaving it carries the plan out."""
        from ragpipe.ingest.ledger import Ledger
        from ragpipe.ingest.roots import Roots
        from ragpipe.ingest.update import Update

        store = self._store
        with nullcontext() if dry_run else store.writing(), _spooling(), closing(Ledger()) as ledger:
            found = store.describe()
            if found not in (None, encoders.manifest):
                raise ReplacedError(f"{store.name} was rebuilt while this command ran. Run it again.")
            if found:
                ledger.load(store)
            update = Update(store, encoders, ledger, progress, dry_run=dry_run)
            roots = Roots(store, store.notes() if found else {}, ledger)
            yield update, roots
            if dry_run:
                update.commit()
                return
            if not found:
                store.create(encoders.manifest)
            self._encoders = encoders
            roots.save(finished=False)
            update.commit()
            roots.save(finished=True)
            store.confirm()


def _again_if_replaced(run: Callable[[], T]) -> T:
    try:
        return run()
    except ReplacedError:
        return run()


@contextmanager
def _spooling() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise StoreError(
            f"Cannot write a temporary file ({error}). Nothing was lost: make room, or set TMPDIR, and run this again."
        ) from error


def _many(values: PathLike | Iterable[PathLike]) -> list[str]:
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values)]
