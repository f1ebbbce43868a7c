"""`ragpipe ingest` and `ragpipe reindex`."""

import re
from collections.abc import Iterator
from typing import Any

import click

from ragpipe.api import Index
from ragpipe.cli import schedule, terminal
from ragpipe.cli.options import build_options, index_options, json_option
from ragpipe.ingest.report import Counts, IngestReport


@click.command("ingest")
@click.argument("paths", metavar="PATH...", nargs=-1, type=click.Path(readable=False))
@index_options
@build_options
@click.option("--tenant", metavar="NAME", help="Only this tenant's callers may see these documents.")
@click.option("--acl", metavar="GROUP", multiple=True, help="Only these groups may see them. Repeats.")
@click.option("--classification", type=click.IntRange(0), help="The clearance that it takes to see them.")
@click.option("--valid-from", metavar="DATE", help="Their first valid day.")
@click.option("--valid-until", metavar="DATE", help="Their last valid day.")
@click.option("--acl-field", metavar="NAME", help="The column with the groups who may see a record.")
@click.option("--allow-wider-access", is_flag=True, help="Let in the files that are held back under these paths.")
@click.option("--lift-restriction", is_flag=True, help="Take off these paths' own --acl, --tenant and the like.")
@click.option(
    "--ignore-permissions/--respect-permissions", default=None, help="Whether the files' own permissions do not count."
)
@click.option("--share-readers", metavar="NAME", multiple=True, help="Who may read a share that does not say. Repeats.")
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Leave out such files and folders. Repeats.")
@click.option("--include-hidden/--no-include-hidden", default=None, help="Read hidden sheets, rows, slides and text.")
@click.option("--ocr/--no-ocr", default=True, help="Recognise scanned pages.  [default: ocr]")
@click.option("--synonyms", type=click.Path(exists=True, dir_okay=False), help="Lines of words that mean the same.")
@click.option("--encoding", metavar="NAME", help="Of text files.  [default: recognised from each file]")
@click.option("--id-field", metavar="NAME", help="The column with a record's id.")
@click.option("--title-field", metavar="NAME", help="The column with a record's title.")
@click.option("--text-field", metavar="NAME", help="The column with a record's text.")
@click.option("--dry-run", is_flag=True, help="Show the plan and change nothing.")
@json_option
@schedule.every_option
def ingest_command(location: str, collection: str, as_json: bool, **options: Any) -> None:
    """Make the index match these files and folders: add, update and remove.

    The index remembers its model, analyzer and chunk size, and the other options for each path.

    \b
    Example:
      ragpipe ingest handbook/ faq.csv
    """
    with Index.open(location, collection) as index, terminal.progress() as progress:
        options |= {name: None for name in ("acl", "exclude", "share_readers") if not options[name]}
        report = index.ingest(progress=progress, **options)
        if options["synonyms"] and not options["dry_run"]:
            click.echo(f"Stored {index.status()['synonyms']:,} groups of synonyms.", err=True)
    print_report(report, as_json=as_json, dry_run=options["dry_run"])


@click.command("reindex")
@index_options
@build_options
@json_option
def reindex_command(location: str, collection: str, as_json: bool, **options: Any) -> None:
    """Rebuild the index from its stored text. The old one serves until the new one is whole.

    \b
    Example:
      ragpipe reindex --model cl-nagoya/ruri-v3-310m
    """
    with Index.open(location, collection) as index, terminal.progress() as progress:
        report = index.reindex(progress=progress, **options)
    if as_json:
        terminal.print_json(report.to_json())
    else:
        documents = report.added + report.updated + report.unchanged
        click.echo(f"Rebuilt {documents:,} documents: {report.chunks:,} chunks written, {report.embedded:,} embedded.")


def print_report(report: IngestReport, *, as_json: bool, dry_run: bool) -> None:
    for warning in report.warnings:
        click.echo(f"warning: {terminal.one_line(warning)}", err=True)
    for failure in report.failed:
        click.echo(terminal.one_line(f"failed: {failure.source}: {failure.reason}"), err=True)
    if as_json:
        terminal.print_json(report.to_json())
    else:
        for step in report.plan:
            source = "" if step["source"] == step["doc_id"] else f"  ({step['source']})"
            click.echo(f"{step['action']:<7}" + terminal.one_line(step["doc_id"] + source))
        for line in _summary(report, dry_run=dry_run):
            click.echo(terminal.one_line(line))
    if report.failed:
        raise click.exceptions.Exit(1)


def _summary(report: IngestReport, *, dry_run: bool) -> Iterator[str]:
    if dry_run:
        yield "Dry run, nothing changed."
    if report.files != Counts():
        yield f"Files: {_counted(report.files)}."
    failed = f", {len(report.failed):,} failed" if report.failed else ""
    yield f"Documents: {_counted(report)}{failed}. Chunks: {report.chunks:,} written, {report.embedded:,} embedded."
    if report.limited:
        yield f"{_kinds({'files': report.limited})} can be opened, and found, only by some accounts. See: ragpipe why"
    if report.permissions_changed:
        yield f"The permissions of {_kinds({'files': report.permissions_changed})} have changed."
    if report.published:
        remedy = "To keep them closed: --respect-permissions"
        yield f"Private paths that naming makes searchable by everyone: {_first(report.published)}. {remedy}"
    if report.held:
        yield f"Held back: {_first(report.held)}. To list them: ragpipe list --held"
    if report.recognised:
        yield f"Read with OCR: {_first(report.recognised)}. To list them: ragpipe list --recognised"
    if report.hidden:
        yield f"Left out because hidden: {_kinds(report.hidden)}. To read them too: --include-hidden"
    if report.unread:
        yield f"Not read: {_kinds(report.unread)}. Such files are found by name. To list them: ragpipe list --unread"
    if report.skipped:
        yield f"Skipped files: {_kinds(report.skipped)}. To list them: ragpipe list --skipped"


def _counted(counts: Counts) -> str:
    return ", ".join(f"{getattr(counts, name):,} {name}" for name in ("added", "updated", "unchanged", "removed"))


def _kinds(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {_singular(kind) if count == 1 else kind}" for kind, count in sorted(counts.items()))


def _singular(kind: str) -> str:
    """A kind's noun is its first plural, as in ".xls files" and "files with a password"."""
    return re.sub(r"(?<![.\w])([a-z]+)s\b", r"\1", kind, count=1)


def _first(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
