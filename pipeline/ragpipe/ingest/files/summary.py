"""The report of a sync, which may commit several times and read a file twice."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ragpipe.ingest.commit import Written, reported
from ragpipe.ingest.files.reading import Reading, let_in
from ragpipe.ingest.files.survey import Survey
from ragpipe.ingest.plan import Plan
from ragpipe.ingest.report import IngestReport
from ragpipe.records import Failure
from ragpipe.schema.bookkeeping import FileEntry


class Summary:
    def __init__(self, report: IngestReport, index_options: str) -> None:
        self._report, self._index_options = report, index_options
        self._read: dict[str, Reading] = {}

    def add(self, plan: Plan, readings: Sequence[Reading], gone: Iterable[FileEntry], written: Written) -> None:
        """One commit. A file's documents count when it is first read."""
        report = self._report
        again = {file.old.path for file in readings if file.found.entry.path in self._read}
        reported(report, plan, written, again)
        for file in readings:
            self._read[file.found.entry.path] = file
            if narrowed := plan.outcomes[file.old.path].narrowed:
                report.warn(
                    f"{file.source} is only for callers who may also see its original: {narrowed.reason}. "
                    f"To free it from that: {let_in(file.found, self._index_options)}"
                )
        report.files.removed += sum(bool(entry.documents) for entry in gone)

    def finished(self, survey: Survey, entries: Mapping[str, FileEntry], *, may_be_gone: bool) -> IngestReport:
        report, hidden, unread = self._report, Counter[str](), Counter[str]()
        # An export's documents keep the permissions that they came with.
        report.published = [path for path in survey.published if not (path in entries and entries[path].imported)]
        for path, found in survey.obstacles.items():
            assert found.error
            name = path if found.entry.kind != "file" else next(found.names())
            if not (may_be_gone and found.error.cause == "gone"):
                self._tell(name, str(found.error), is_failure=found.error.cause != "locked")
        for path in survey.files:
            entry, old, file = entries[path], survey.entries.get(path), self._read.get(path)
            for warning in file.warnings if file else ():
                report.warn(warning)
            if file or entry.problems or entry.obstacle:
                # A password is told of once. It is no fault, and every drive has such files.
                news = [entry.password] * bool(entry.password and not (old and old.password))
                report.failed += [Failure(entry.source, why) for why in (*(file or entry).problems, *news)]
                self._tell(entry.source, entry.obstacle, is_failure=not (file and file.is_only_busy))
                report.held += [entry.source] * entry.held
                report.recognised += [entry.source] * bool(file and entry.recognised)
            if entry.hidden or entry.unread:
                hidden.update(entry.hidden)
                unread.update(entry.unread)
            report.limited += bool(entry.policy and entry.documents and entry.open_to == "some")
            report.unchanged += 0 if file else entry.documents
            report.permissions_changed += bool(old and not file and old.policy != entry.policy)
            if old and (not file or (old.documents and old.digest == entry.digest)):
                report.files.unchanged += bool(entry.documents or not entry.problems)
            elif old and old.documents:
                report.files.updated += 1
            else:
                report.files.added += bool(entry.documents or not entry.problems)
        report.hidden, report.unread = dict(hidden), dict(unread)
        report.skipped = dict(Counter(found.skipped for found in survey.skipped))
        if not (survey.files or survey.obstacles or survey.skipped or survey.gone):
            report.warn(f"{', '.join(survey.walked)} holds no files.")
        return report

    def _tell(self, name: str, obstacle: str, *, is_failure: bool) -> None:
        if obstacle and is_failure:
            self._report.failed.append(Failure(name, obstacle))
        elif obstacle:
            self._report.warn(f"{name} was not read this time: {obstacle}.")
