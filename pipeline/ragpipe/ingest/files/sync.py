"""Make an index match some files and folders, and touch nothing that came from elsewhere.

In order: store the options, survey the drives, withdraw what may no longer be shown, store the text of the files that
have changed, recognise their pictures, and embed. Each of these is committed before the next begins.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ragpipe.ingest import commit, drafts
from ragpipe.ingest.batches import batches
from ragpipe.ingest.files import moves, naming, paths, reading, renamed, restored, summary, survey, withdrawing
from ragpipe.ingest.files.reading import Reading
from ragpipe.ingest.files.request import Request, register
from ragpipe.ingest.files.roots import Roots
from ragpipe.ingest.guard import holds
from ragpipe.ingest.guard.judge import Judge, Situation
from ragpipe.ingest.guard.verdicts import Circumstances
from ragpipe.ingest.ledger import Ledger
from ragpipe.ingest.plan import Bookkeeping, Plan
from ragpipe.ingest.report import IngestReport
from ragpipe.ingest.session import Session
from ragpipe.live import PERMISSIONS_UNREAD
from ragpipe.records import OPEN, Access
from ragpipe.schema import narrowing, policies
from ragpipe.schema.bookkeeping import WITHDRAWN, FileEntry, enclosing

_RECOGNISED_AT_ONCE = 50


class Sync:
    def __init__(self, session: Session, drives: paths.Drives, request: Request) -> None:
        self._session, self._store, self._drives, self._request = session, session.store, drives, request
        self._report, notes = IngestReport(), session.store.notes()
        self._roots = Roots(notes, self._store.home)
        self._holds = holds.from_note(notes.get(holds.NOTE, ()), self._store.home)
        self._named = {drives.real(typed): typed for typed in request.typed}
        self._entries: dict[str, FileEntry] = {}
        """By absolute path, as the index has them now."""
        self._summary = summary.Summary(self._report, self._store.options)

    def run(self) -> IngestReport:
        session, store, roots, began = self._session, self._store, self._roots, time.time()
        for path in self._named:
            if not any(other != path and paths.contains(other, path) for other in self._named):
                self._entries |= moves.entries_under(store, path)
        roots.follow_spellings(self._drives)
        filled = [path for path, entry in self._entries.items() if entry.documents]
        for path, typed in sorted(self._named.items()):
            for warning in register(self._request, path, typed, roots, self._drives, filled):
                self._report.warn(warning)
        if not session.dry_run:
            commit.set_notes(store, roots.unsaved().items())
        self._survey = seen = survey.take(session, self._drives, roots, list(self._named), self._entries)
        self._entries = dict(seen.entries)
        with Ledger.temporary(store) as ledger:
            changes, withdrawn = withdrawing.plan_changes(Plan(session, ledger), seen, roots)
            commit.commit(session, changes, embed=False)
        self._entries |= withdrawn
        self._exported = restored.copies(store, seen, roots)
        readings = self._to_read()
        to_judge = [*(file.found.entry.path for file in readings), *self._needing_ocr()]
        self._circumstances = self._circumstances_of(to_judge) if to_judge else {}
        self._write(readings, "Reading", 0, len(readings), first=True)
        waiting = self._needing_ocr() if self._request.ocr and not session.dry_run else []
        for number, some in enumerate(batches(waiting, _RECOGNISED_AT_ONCE)):
            store.publish()
            again = [self._reading(path, self._entries[path].source, ocr=True) for path in some]
            self._write(again, "Recognising", number * _RECOGNISED_AT_ONCE, len(waiting), first=False)
        self._report.refreshed += commit.recount(session)
        self._report.embedded += commit.embed_waiting(session)
        if not session.dry_run:
            if withdrawn or readings or seen.gone:
                policies.drop_unused(store, {entry.policy for entry in self._entries.values()})
            commit.set_notes(store, self._notes_at_the_end(began).items())
        return self._summary.finished(seen, self._entries, may_be_gone=self._request.lift_restriction)

    def _notes_at_the_end(self, began: float) -> dict[str, object]:
        seen, roots, home, stored = self._survey, self._roots, self._store.home, self._store.notes()
        done = [path for path in seen.walked if path not in seen.obstacles]
        notes: dict[str, object] = {roots.ingested_note(path): began for path in done if path in roots}
        if (pairs := naming.two_names(roots) or None) != stored.get(narrowing.TWO_NAMES):
            notes[narrowing.TWO_NAMES] = pairs
        if unread := stored.get(PERMISSIONS_UNREAD):
            absolute = {name: paths.absolute(name, home) for name in unread}
            left = [
                n for n, path in absolute.items() if path in roots and not any(paths.contains(d, path) for d in done)
            ]
            notes[PERMISSIONS_UNREAD] = left or None
        return notes

    def _to_read(self) -> list[Reading]:
        """The new and changed files. Restricted ones come first, so that the guard knows them when it meets a copy."""
        seen, roots, request = self._survey, self._roots, self._request
        names, changed = naming.names(self._store, seen, roots), []
        for path, found in seen.files.items():
            old, now = self._entries.get(path), (found.digest, names[path], roots.at(path).reading)
            if (
                not old
                or (old.digest, old.source, old.reading) != now
                or (request.allow_wider_access and path in self._named)
            ):
                changed.append(path)
        mixed = len({roots.at(path).access for path in changed}) > 1
        recognised = {entry.digest for entry in seen.entries.values() if entry.recognised}

        def ocr_at_once(path: str) -> bool:
            """If it cannot wait: the index would lose recognised text meanwhile, or the guard would lack it."""
            old = self._entries.get(path)
            had_text = bool(old and old.recognised) or seen.files[path].digest in recognised
            return had_text or self._session.dry_run or (mixed and roots.at(path).access != OPEN)

        def order(path: str) -> tuple[bool, float]:
            restricted = roots.at(path).access != Access(roots.at(path).access.tenant_id)
            return not restricted, seen.files[path].entry.modified if restricted else 0

        changed = sorted(changed, key=order) if mixed else changed
        readings = [self._reading(path, names[path], ocr=request.ocr and ocr_at_once(path)) for path in changed]
        moved = renamed.by_content(self._entries[path] for path in seen.gone)
        for file in readings if moved else ():
            file.was = moved.get((file.old.path.rpartition("/")[2], file.found.digest, file.settings.reading))
        return readings

    def _reading(self, path: str, source: str, *, ocr: bool) -> Reading:
        old = self._entries.get(path) or FileEntry(paths.portable(path, self._store.home), "")
        return Reading(self._survey.files[path], old, source, self._roots.at(path), ocr)

    def _needing_ocr(self) -> list[str]:
        """The newest first."""
        waiting = [path for path, entry in self._entries.items() if entry.needs_ocr and not entry.held]
        return sorted(filter(self._survey.files.__contains__, waiting), key=lambda path: -self._entries[path].modified)

    def _circumstances_of(self, read: Sequence[str]) -> dict[str, Circumstances]:
        allow, repairing, files = self._request.allow_wider_access, self._request.repairing, self._survey.files
        found = holds.circumstances(
            self._survey, holds.lasting(self._holds) if repairing else self._holds, read, self._exported
        )
        notes = self._store.notes()

        def was_let_in(path: str) -> bool:
            judged = max(notes.get(self._roots.ingested_note(folder), 0) for folder in enclosing(path))
            return path not in self._holds and files[path].entry.changed < judged

        return {
            path: replace(
                file,
                # A new option does not let in what is held.
                on_purpose=frozenset() if path in self._holds else self._roots.at(path).on_purpose,
                let_in=allow or (repairing and was_let_in(path)),
                named=allow and path in self._named,
            )
            for path, file in found.items()
        }

    def _write(self, readings: Sequence[Reading], stage: str, before: int, total: int, *, first: bool) -> None:
        """Read these files, and commit what comes of them. The `first` commit also removes the files that are gone."""
        session, store, roots = self._session, self._store, self._roots
        gone = {path: self._entries[path] for path in self._survey.gone} if first else {}
        released = {entry.path for entry in (*gone.values(), *(file.old for file in readings))}
        situation = Situation(
            {file.old.path: self._circumstances[file.found.entry.path] for file in readings},
            lambda stored: roots.at(paths.absolute(stored, store.home)).access,
            {entry.path for entry in gone.values()},
            mixed=len({file.settings.access for file in readings}) > 1,
        )
        with Ledger.temporary(store) as ledger:
            plan = Plan(session, ledger)
            ledger.load_files(entry.path for entry in (*gone.values(), *(f.old for f in readings)) if entry.source)
            offers = reading.offers(session, self._drives, readings, stage, before, total)
            drafted = drafts.drafted(offers, session.encoders, ledger, session.watch)
            verdicts = Judge(ledger, session.encoders.analyzer, situation).verdicts(drafted)
            plan.take(verdicts, partial(naming.id_conflict, self._drives, store.home, released))
            entries = {file.found.entry.path: file.conclude(plan) for file in readings}
            for entry in gone.values():
                for key in ledger.undecided(entry.path):
                    plan.remove(key)
            if first:
                self._remove_exported(plan, entries)
            books = self._books(plan, readings, entries, gone, first=first)
            written = commit.commit(session, plan.changes(books), embed=False)
        self._summary.add(plan, readings, gone.values(), written)
        self._entries = {path: entry for path, entry in self._entries.items() if path not in gone} | entries

    def _remove_exported(self, plan: Plan, read: Mapping[str, FileEntry]) -> None:
        """The exported copies that their files have not replaced, unless a file could not be read."""
        for path, heads in self._exported.items():
            unread = path in read and read[path].problems and not read[path].held
            around = [
                self._survey.obstacles[folder].error for folder in enclosing(path) if folder in self._survey.obstacles
            ]
            if not (unread or any(error and error.cause != "closed" for error in around)):
                plan.ledger.load_documents((head.access.tenant_id, head.doc_id) for head in heads)
                for head in heads:
                    plan.remove(head.key)

    def _books(
        self,
        plan: Plan,
        readings: Sequence[Reading],
        entries: dict[str, FileEntry],
        gone: Mapping[str, FileEntry],
        *,
        first: bool,
    ) -> Bookkeeping:
        """`entries` are those of the files that were read. In the `first` commit, it gains all others that change."""
        # If the run is killed, the next one reads these files again, also one that was gone and has come back.
        interim = [entry.but(reading="") for entry in gone.values()]
        for file in readings:
            new = entries[file.found.entry.path]
            start = file.old if file.old.source else new.but(documents=0, chunks=0)
            interim.append(
                start.but(reading="", policy=new.policy if start.policy == new.policy else withdrawing.UNKNOWN_POLICY)
            )
        # A file that has lost a record to another is read again, in case that gives it back.
        others = [e.but(reading="") for e in plan.diminished({entry.path for entry in interim})]
        unread = dict(self._unread_entries(entries)) if first else {}
        retimed = [e for path, e in unread.items() if e.documents and e.modified != self._entries[path].modified]
        entries |= unread
        # Held files are saved first, or a crash would release them.
        first_notes = self._hold(plan, readings) | self._roots_before(readings, any_held=bool(self._holds))
        in_use = {policy for file in readings for policy in file.policies}
        return Bookkeeping(
            first_notes,
            in_use | {WITHDRAWN for entry in entries.values() if entry.withdrawn},
            interim + others,
            [entry for entry in retimed if not (entry.time_in_entry or entry.imported)],
            [*entries.values(), *(entry for entry in others if entry.documents > 0)],
            dropped=[entry.id for entry in (*gone.values(), *(entry for entry in others if entry.documents <= 0))],
            last_notes=self._roots_after(),
        )

    def _unread_entries(self, read: Collection[str]) -> Iterable[tuple[str, FileEntry]]:
        """Those that change although their file is not read: a time, a stamp, or an obstacle that has come or gone."""
        seen = self._survey
        for path, found in seen.files.items():
            if path not in read:
                old, now = self._entries[path], (found.entry.modified, found.entry.stamp, found.policy.problem)
                if (old.modified, old.stamp, old.obstacle) != now:
                    yield (
                        path,
                        old.but(modified=now[0], stamp=now[1], obstacle=now[2], permissions_unknown=bool(now[2])),
                    )
        for path, found in seen.obstacles.items():
            old = self._entries.get(path) or FileEntry(paths.portable(path, self._store.home), next(found.names()))
            if found.error and found.error.cause != "gone" and old.obstacle != str(found.error):
                yield path, old.but(obstacle=str(found.error))

    def _hold(self, plan: Plan, readings: Sequence[Reading]) -> dict[str, object]:
        seen, before = self._survey, self._holds
        judged = {file.found.entry.path for file in readings}
        self._holds = {
            path: hold
            for path, hold in before.items()
            if path not in judged and (path in seen.files or path in seen.behind_obstacles or not seen.covers(path))
        }
        for file in readings:
            path, outcome = file.found.entry.path, plan.outcomes[file.old.path]
            if outcome.held:
                objections = (objection for _, _, objection in outcome.held)
                self._holds[path] = holds.hold(file.found.digest, objections, whole=len(outcome.held) == file.offered)
            elif path in before and not file.offered and not self._request.allow_wider_access:
                self._holds[path] = before[path]  # It could not be read, and so was not judged.
            for carried in file.carried:
                self._holds = holds.from_export(carried.held) | self._holds
        return {} if self._holds == before else {holds.NOTE: holds.to_note(self._holds, self._store.home)}

    def _roots_before(self, readings: Sequence[Reading], *, any_held: bool) -> dict[str, object]:
        for carried in (carried for file in readings for carried in file.carried):
            self._roots.adopt(carried.paths)
        for path in self._survey.vanished:
            if any_held or self._request.allow_wider_access or self._survey.covers(path):
                self._roots.change(path, missing=True)
        return self._roots.unsaved()

    def _roots_after(self) -> dict[str, object]:
        roots = self._roots
        for path in restored.pending(self._survey, roots):
            roots.change(path, restored=False)
        for path in filter(self._survey.covers, roots):
            if (old := roots[path].moved_from) and self._drives.is_gone(old):
                roots.forget(old, self._drives)
            if path in roots:
                is_there = roots[path].missing and not self._drives.is_gone(path)
                roots.change(path, moved_from="", on_purpose=(), missing=roots[path].missing and not is_there)
        return roots.unsaved()
