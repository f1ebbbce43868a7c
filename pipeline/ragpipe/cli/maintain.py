"""The commands for an index's owner: `status`, `list`, `show`, `check`, `export` and `delete`."""

import time
from dataclasses import asdict
from typing import Any

import click

from ragpipe.api import Index
from ragpipe.chunking import heading_line
from ragpipe.cli import terminal
from ragpipe.cli.ingest import print_report
from ragpipe.cli.options import index_options, json_option
from ragpipe.errors import RagpipeError

_WAITING = {"vectors": "chunks for their vectors", "ocr": "files for OCR"}
_OPEN_TO = {"all": "open to all by their file permissions", "some": "open to some accounts", "none": "shown to no one"}


@click.command("status")
@index_options
@json_option
def status_command(location: str, collection: str, as_json: bool) -> None:
    """Show what the index is and holds.

    \b
    Example:
      ragpipe status --json
    """
    with Index.open(location, collection) as index:
        status = index.status()
    if as_json:
        terminal.print_json(status)
        return
    model = status["model"]
    files = {_OPEN_TO[who]: number for who, number in status["files"].items()}
    files |= {"failed": status["failed_files"], "held": status["held_files"]}
    rows = [
        ("index", f"{status['index']} (format {status['format']})"),
        ("documents", f"{status['documents']:,} in {status['chunks']:,} chunks"),
        ("unfinished", status["unfinished"] and f"{status['unfinished']:,} documents; run the same ingest again"),
        ("waiting", ", ".join(f"{n:,} {_WAITING[kind]}" for kind, n in status["waiting"].items() if n)),
        ("files", ", ".join(f"{n:,} {kind}" for kind, n in files.items() if n)),
        (
            "last ingest",
            time.strftime("%Y-%m-%d %H:%M", time.localtime(status["last_ingest"]))
            if status["last_ingest"]
            else status["paths"] and "none is known to have ended; run it again",
        ),
        ("model", f"{model['name']} at {model['revision'][:12]}, {model['dimension']} dimensions" if model else "none"),
        ("runtime", status["runtime"]),
        ("analyzer", f"{status['analyzer']} ({status['dictionary']})"),
        ("chunk size", status["chunk_size"] or "whole records"),
        ("fusion", _pairs(status["fusion"])),
        ("synonyms", status["synonyms"] and f"{status['synonyms']:,} groups"),
        ("layout", _pairs(status["layout"])),
        ("size", status["bytes"] and f"{status['bytes'] / 1e6:,.1f} MB"),
        *(("path", f"{path} {_pairs(options)}") for path, options in status["paths"].items()),
    ]
    for name, value in rows:
        if value:
            click.echo(f"{name:<12}{terminal.one_line(str(value)).strip()}")


@click.command("list")
@index_options
@click.option("--held", "state", flag_value="held", help="Only those held back for their access.")
@click.option("--failed", "state", flag_value="failed", help="Only those that could not be read whole.")
@click.option("--recognised", "state", flag_value="recognised", help="Only those read with OCR.")
@click.option("--unread", "state", flag_value="unread", help="Only those with content that was not read.")
@click.option("--skipped", "state", flag_value="skipped", help="The excluded files, links and special files.")
@json_option
def list_command(location: str, collection: str, state: str | None, as_json: bool) -> None:
    """List the files in the index, restricted ones too.

    \b
    Example:
      ragpipe list --failed
    """
    with Index.open(location, collection) as index:
        files = index.files(skipped=state == "skipped")
    if state:
        files = [file for file in files if file.state == state or getattr(file, state, False)]
    if as_json:
        terminal.print_json({"files": [asdict(file) for file in files]})
        return
    for file in files:
        notes = [f"{file.documents:,} records"] * (file.documents > 1)
        notes += [f"{file.chunks:,} chunk{'s' * (file.chunks > 1)}"] * bool(file.chunks)
        notes += ["recognised"] * file.recognised + [file.state] * (file.state not in ("indexed", "held"))
        notes += [f"not read: {', '.join(file.unread)}"] * bool(file.unread)
        described = ": ".join(filter(None, (", ".join(notes), *file.problems[:1]))) or "no text"
        click.echo(terminal.one_line(file.source) + "\t" + terminal.one_line(described))


@click.command("show")
@click.argument("doc_id")
@click.option("--tenant", metavar="NAME", help="The tenant whose document this is.")
@index_options
@json_option
def show_command(doc_id: str, tenant: str | None, location: str, collection: str, as_json: bool) -> None:
    """Show the chunks of a document, restricted or not, as they are searched.

    \b
    Example:
      ragpipe show handbook/leave.md
    """
    with Index.open(location, collection) as index:
        shown = index.show(doc_id, tenant=tenant)
    if not shown:
        raise RagpipeError(f"There is no document or file {doc_id}. `ragpipe list` names the files; see also --tenant.")
    if as_json:
        fields = ("text", "headings", "location", "start", "marks")
        chunks = [
            {"doc_id": name, "chunk": number} | {field: getattr(chunk, field) for field in fields}
            for name, found in shown.items()
            for number, chunk in enumerate(found)
        ]
        terminal.print_json({"doc_id": doc_id, "chunks": chunks})
        return
    for name, found in shown.items():
        for number, chunk in enumerate(found):
            about = filter(None, (chunk.location, *chunk.marks, heading_line("", chunk.headings)))
            click.secho(terminal.one_line(", ".join((f"-- {name}, chunk {number}", *about))), bold=True)
            click.echo(terminal.plain(chunk.text) + "\n")


@click.command("check")
@index_options
@click.option("--repair", is_flag=True, help="Build a damaged index again from its files.")
@json_option
def check_command(location: str, collection: str, repair: bool, as_json: bool) -> None:
    """Read all of the index, and exit 1 if it is damaged.

    \b
    Example:
      ragpipe check
    """
    with Index.open(location, collection) as index, terminal.progress() as progress:
        report = index.check(repair=repair, progress=progress)
    for damage in report.damage:
        click.echo(terminal.one_line(f"error: The index is damaged: {damage}."), err=True)
    if report.remedy:
        click.echo(terminal.one_line(f"To build it again from its files: {report.remedy}"), err=True)
    if as_json:
        terminal.print_json(report.to_json())
    elif report.repair:
        print_report(report.repair, as_json=False, dry_run=False)
    if report.whole and not as_json:
        click.echo(f"The index is whole: {report.documents:,} documents in {report.chunks:,} chunks.")
        if report.unfinished:
            click.echo(f"An ingest has not finished {report.unfinished:,} more. If it was interrupted, run it again.")
        if report.without_vector:
            click.echo(f"{report.without_vector:,} chunks have no vector yet. The next ingest embeds them.")
    if report.damage or (report.repair and report.repair.failed):
        raise click.exceptions.Exit(1)


@click.command("export")
@index_options
@click.option("--out", type=click.Path(dir_okay=False), help="Write this file, whole or not at all.  [default: stdout]")
@click.option("--json", is_flag=True, expose_value=False, help="The output is JSON with or without this.")
def export_command(location: str, collection: str, out: str | None) -> None:
    """Write every document as JSON Lines, restricted ones too. `ingest` reads it back.

    \b
    Example:
      ragpipe export --out backup.jsonl
    """
    with Index.open(location, collection) as index:
        for record in index.export(out):
            terminal.print_json(record)


@click.command("delete")
@click.argument("ids", metavar="[DOC_ID]...", nargs=-1)
@click.option("--source", "sources", metavar="PATH", multiple=True, help="All from this file or folder. Repeats.")
@click.option("--tenant", metavar="NAME", help="The tenant whose documents these are.")
@click.option("--dry-run", is_flag=True, help="Show the plan and change nothing.")
@index_options
@json_option
def delete_command(location: str, collection: str, as_json: bool, **options: Any) -> None:
    """Remove documents from the index. The files stay, and ingesting them again brings the documents back.

    \b
    Example:
      ragpipe delete --source handbook/old/
    """
    with Index.open(location, collection) as index:
        report = index.delete(**options)
    print_report(report, as_json=as_json, dry_run=options["dry_run"])


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {_plain(value)}" for name, value in values.items())


def _plain(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_plain, value)) or "none"
    return "none" if value is None else ("yes" if value else "no") if isinstance(value, bool) else str(value)
