"""Run the commands in quality.json, and exit 1 if a published figure has drifted beyond its tolerance."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

import click

HERE = Path(__file__).resolve().parent


def run(command: str, places: Mapping[str, str]) -> str:
    """Run one command from the repository's root, and return what it printed. "> FILE" at its end saves that."""
    click.echo(f"$ {command}", err=True)
    words = [Template(word).substitute(places) for word in shlex.split(command)]
    words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    environment = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
    environment.pop("RAGPIPE_INDEX", None)
    done = subprocess.run(words, cwd=HERE.parent, env=environment, capture_output=True, encoding="utf-8", check=False)
    # An ingest exits 1 if one page of one file cannot be read. The figures then show what that cost.
    if done.returncode and not (words[1] == "ingest" and "Documents:" in done.stdout + done.stderr):
        raise click.ClickException(f"the command failed with status {done.returncode}:\n{done.stderr.strip()}")
    if target:
        Path(target).write_text(done.stdout, encoding="utf-8")
    return done.stdout


def look_up(result: Any, path: str) -> Any:
    """The value at a path such as "systems/bm25/ndcg@10" or "comparisons/0/verdict", or None."""
    for key in path.split("/"):
        if isinstance(result, list):
            result = {str(position): item for position, item in enumerate(result)}
        result = result.get(key) if isinstance(result, dict) else None
    return result


def holds(found: Any, published: Any, tolerance: float) -> bool:
    if isinstance(found, int | float) and isinstance(published, int | float):
        return abs(found - published) <= tolerance
    return found is not None and bool(found == published)


def measure(entry: Mapping[str, Any], data: Path, work: Path) -> dict[str, Any]:
    """The entry's figures as they are today. Its last command prints them, and its whole output is kept in `work`."""
    places = {"DATA": str(data.resolve()), "WORK": str(work.resolve()), "MODEL": entry["model"]}
    *_, printed = [run(command, places) for command in entry["commands"]]
    (work / f"{entry['name']}.json").write_text(printed, encoding="utf-8")
    found = {path: look_up(json.loads(printed), path) for path in entry["figures"]}
    return {path: round(value, 4) if isinstance(value, float) else value for path, value in found.items()}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--work", type=click.Path(file_okay=False, path_type=Path), help="Keep indexes and outputs here.")
@click.option("--figures", type=click.Path(path_type=Path), default=HERE / "quality.json", help="Another list.")
@click.option("--update", is_flag=True, help="Store today's figures, except in entries marked as a reference.")
def main(data: Path, names: tuple[str, ...], work: Path | None, figures: Path, update: bool) -> None:
    entries = json.loads(figures.read_bytes())
    if unknown := set(names) - {entry["name"] for entry in entries}:
        raise click.UsageError(f"no entry has the name {', '.join(sorted(unknown))}")
    drifted = 0
    with tempfile.TemporaryDirectory() as scratch:
        work = work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        for entry in entries:
            if entry["name"] not in names if names else entry.get("on_request"):
                continue
            found = measure(entry, data, work)
            replacing = update and not entry.get("reference") and None not in found.values()
            for path, published in entry["figures"].items():
                good = holds(found[path], published, entry["tolerance"])
                click.echo(
                    f"{'ok   ' if good else 'DRIFT'} {entry['name']} {path}: {found[path]} (published {published})"
                )
                drifted += not (good or replacing)
            if replacing:
                entry["figures"] = found
                figures.write_text(json.dumps(entries, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")
    if drifted:
        raise click.ClickException(f"figures that drifted: {drifted}")


if __name__ == "__main__":
    main()
