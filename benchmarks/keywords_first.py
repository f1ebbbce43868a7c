"""How soon keywords find a folder's text while its OCR and embedding go on, and what that order costs in all.

    python benchmarks/keywords_first.py FOLDER --model NAME [--until-found]

Each ingest is a process of its own, into a new index. The one-pass ingest is the same code, made to recognise and embed
each file before it stores it. It exits 1 if a target is missed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ragpipe import Index
from ragpipe.models import DEFAULT_MODEL, load_embedder

FOUND = "keywords find it"
LATER_STAGES = ("Recognising", "Embedding")


def ingest(way: str, folder: str, location: str, model: str) -> None:
    if way == "one pass":
        from ragpipe.ingest import commit
        from ragpipe.ingest.files.sync import Sync

        committing, reading = commit.commit, Sync._reading
        commit.commit = lambda session, changes, embed: committing(session, changes, embed=True)
        Sync._reading = lambda self, path, source, ocr: reading(self, path, source, ocr=True)

    def progress(stage: str, done: int, total: int) -> None:
        """By the time that a later stage begins, the text has been published to every reader."""
        if stage in LATER_STAGES:
            print(FOUND, flush=True)

    with Index.open(location) as index:
        options = {"model": "none", "ocr": False} if way == "plain" else {"model": model}
        index.ingest(folder, progress=progress, **options)


def timed(way: str, options: argparse.Namespace, location: Path) -> tuple[float, float]:
    """Seconds until the text can be found, and until the process has ended."""
    command = [sys.executable, __file__, options.folder, "--model", options.model, "--run", way, location]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        found = time.perf_counter() - started
        if stopped := options.until_found and way != "plain":
            process.terminate()
        process.communicate()
    if process.returncode and not stopped:
        raise SystemExit(f"The ingest ({way}) failed.")
    return found, time.perf_counter() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--until-found", action="store_true", help="stop there, and leave out the one-pass ingest")
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        ingest(options.run[0], options.folder, options.run[1], options.model)
        return 0
    load_embedder(options.model)  # Its first use is no part of this.
    with tempfile.TemporaryDirectory() as scratch:
        _, plain = timed("plain", options, Path(scratch, "plain"))
        found, whole = timed("keywords first", options, Path(scratch, "first"))
        print(f"no model and no OCR: {plain:.1f} s")
        print(f"with {options.model}, until {FOUND}: {found:.1f} s, {found / plain:.2f} times that", flush=True)
        if options.until_found:
            return int(found > 1.5 * plain)
        _, one_pass = timed("one pass", options, Path(scratch, "one"))
        print(f"the whole of it: {whole:.1f} s, {whole / one_pass:.2f} times the {one_pass:.1f} s of one pass")
    return int(found > 1.5 * plain or whole > 1.1 * one_pass)


if __name__ == "__main__":
    sys.exit(main())
