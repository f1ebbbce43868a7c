"""Checking an index, whatever state it is in, and building a damaged one again from its files."""

from dataclasses import replace

from ragpipe.errors import DamagedError, StoreError
from ragpipe.ingest import check
from ragpipe.ingest.adding import ADDED_NOTE
from ragpipe.ingest.files import paths
from ragpipe.ingest.files.remembered import Remembered
from ragpipe.ingest.files.sync import Sync
from ragpipe.ingest.report import Progress
from ragpipe.ingest.runs import Run
from ragpipe.ingest.writer import Writer
from ragpipe.live import LiveIndex
from ragpipe.records import Failure


def verify(live: LiveIndex) -> tuple[check.CheckReport, list[str]]:
    try:
        report, spoiled = check.check(live.store, live.existing().manifest)
    except DamagedError as error:
        report, spoiled = check.CheckReport(damage=[error.damage]), []
    except StoreError as error:
        if live.store.shared or not isinstance(error.__cause__, BaseException) or isinstance(error.__cause__, OSError):
            raise
        report, spoiled = check.CheckReport(damage=[f"the engine cannot read it ({error.__cause__})"]), []
    if report.damage:
        report.remedy = f"ragpipe check --repair {live.store.options}"
    return report, spoiled


def repair(live: LiveIndex, progress: Progress) -> check.CheckReport:
    """Read all remembered paths again, in one run, under their remembered options."""
    store = live.store
    found, spoiled = verify(live)
    if found.whole:
        return found
    run = Run(live, {}, progress)
    with live.writing():
        afresh = store.start_afresh()
        run.upgrade()
        check.forget_damage(store, spoiled)
        notes = store.notes()
        remembered = Remembered(notes, store.home).roots
        roots = [path for path, root in remembered.items() if not (root.missing or root.adopted)]
        there = [str(paths.on_disk(path)) for path in sorted(roots) if paths.on_disk(path).exists()]
        with Writer.run(store, live.existing(), progress) as writer:
            Sync(writer, there, {}, ocr=True).plan()
    report = writer.report
    lost = "it is not on this machine now, so what was damaged of it is missing. Ingest it when it is back"
    report.failed += [Failure(path, lost) for path in roots if not paths.on_disk(path).exists()]
    if notes.get(ADDED_NOTE):
        which = "they are gone" if afresh else "any that were damaged are gone"
        report.failed.append(Failure("Index.add", f"no file has its documents, so {which}. Add them again"))
    return replace(verify(live)[0], repair=report)
