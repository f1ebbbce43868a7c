import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from ragpipe.errors import ReadError
from ragpipe.readers import Reader, ReadOptions, limits, supports
from ragpipe.readers.formats import BY_SUFFIX, FORMATS
from ragpipe.records import Unread

SUFFIXES = [kind.suffixes[0] for kind in FORMATS]
# More than a pipe holds, so the worker is still writing when the first record arrives.
LONG_TABLE = "id,text\n" + "".join(f"{number},{'a' * 100}\n" for number in range(3000))
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap and the signals are Linux's")


def texts(reader, path):
    return [document.text for document in reader.read(path, ReadOptions())]


def test_supports_goes_by_suffix(files):
    assert supports(Path("A.PDF")) and not supports(Path("a.xdw")) and not supports(Path("md"))
    assert files.read("a.XDW", "a") == [Unread(".xdw files", 1)]


def test_the_manual_lists_every_suffix():
    manual = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
    assert [suffix for kind in FORMATS for suffix in kind.suffixes if f"`{suffix}`" not in manual] == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_empty_and_missing_files(files, suffix):
    assert files.read(f"a{suffix}", "") == ([] if BY_SUFFIX[suffix].is_text else [Unread("files with no text", 1)])
    assert "No such file" in files.refusal(f"missing{suffix}")


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".txt", ".md", ".html", ".csv"])
@pytest.mark.parametrize("content", ["\ufeff", " \r\n\n"])
def test_blank_files(files, suffix, content):
    assert files.read(f"a{suffix}", content) == []


@pytest.mark.parametrize("suffix", [".pdf", ".docx", ".xlsx", ".xls", ".pptx"])
def test_damaged_files(files, suffix):
    assert "damaged" in files.refusal(f"a{suffix}", "not what the name says")


def test_a_file_of_zeros_is_refused_in_every_binary_format(files):
    for suffix in (suffix for kind in FORMATS if not kind.is_text for suffix in kind.suffixes):
        assert "damaged" in files.refusal(f"a{suffix}", bytes(4096)), suffix


@linux_only
def test_a_pipe_is_not_waited_for(files):
    os.mkfifo(files.folder / "a.jsonl")
    assert "not a regular file" in files.refusal("a.jsonl")


def test_a_file_over_the_size_limit(files):
    os.truncate(files.write("a.txt", "a"), limits.TEXT_BYTES + 1)
    assert "limit of 100 MB" in files.refusal("a.txt")
    for kind in (kind for kind in FORMATS if not kind.streams):
        os.truncate(path := files.write(f"a{kind.suffixes[0]}", "a"), kind.max_bytes + 1)
        assert f"limit of {kind.max_bytes // limits.MB} MB for {kind.name} files" in files.refusal(path.name)
        path.unlink()


def test_the_time_limit_ends_one_file_only(files, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "seconds", lambda size: 0.01)
        assert "took longer" in files.refusal("a.md", "- a\n" * 500_000)
    assert files.one("b.md", "b").text == "b"


@linux_only
def test_the_memory_limit_ends_one_file_only(files, monkeypatch):
    monkeypatch.setattr(limits, "MEMORY_BYTES", 250 * limits.MB)
    with Reader() as reader:
        with pytest.raises(ReadError, match="memory"):
            texts(reader, files.write("a.json", "[" + "[]," * 6_000_000 + "[]]"))
        assert texts(reader, files.write("b.md", "b")) == ["b"]


def test_the_worker_starts_late_is_reused_and_is_replaced_after_a_crash(files):
    before = set(psutil.Process().children())

    def workers():
        return set(psutil.Process().children()) - before

    with Reader() as reader:
        assert texts(reader, files.write("a.jsonl", '{"text": "a"}')) == ["a"] and not workers()
        assert texts(reader, files.write("b.txt", "b")) == ["b"]
        (worker,) = workers()
        rows = reader.read(files.write("c.csv", LONG_TABLE), ReadOptions())
        next(rows)
        assert workers() == {worker}
        worker.kill()
        with pytest.raises(ReadError, match="crashed"):
            list(rows)
        assert texts(reader, files.folder / "b.txt") == ["b"]
    assert not workers()


def test_an_unfinished_read_does_not_leak_into_the_next(files):
    rows = files.reader.read(files.write("a.csv", LONG_TABLE), ReadOptions())
    assert next(rows).id == "0"
    assert files.one("b.txt", "b").text == "b"
    rows.close()
    assert files.one("c.txt", "c").text == "c"


SCRIPT = """
import sys, time
from pathlib import Path
from ragpipe.readers import Reader, ReadOptions
try:
    with Reader() as reader:
        (document,) = reader.read(Path("data/a.md"), ReadOptions())
        print(document.text, {"bs4", "lxml", "yaml", "pypdfium2"} & set(sys.modules), flush=True)
        time.sleep(60)
except KeyboardInterrupt:
    pass
"""


@linux_only
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_the_worker_ends_quietly_with_an_unguarded_script(files, name):
    (files.folder / "data").mkdir()
    files.write("data/a.md", "a")
    files.write("yaml.py", "raise SystemExit")
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + SCRIPT
    command = [sys.executable, files.write("data/script.py", script)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=files.folder, text=True, start_new_session=True, **pipes) as parent:
        assert parent.stdout.readline() == "a set()\n"
        (worker,) = psutil.Process(parent.pid).children()
        os.killpg(parent.pid, getattr(signal, name))
        assert parent.stdout.read() == ""
    for _ in range(300):
        try:
            if not psutil.wait_procs([worker], 0.1)[1] or worker.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
    pytest.fail("the worker outlived its parent")


def test_files_that_are_read_ahead_may_be_skipped_changed_or_broken(files):
    paths = [files.write(name, name) for name in ("a.txt", "b.txt", "c.docx", "d.txt", "e.txt")]
    with Reader() as reader:
        reader.read_ahead((path, ReadOptions()) for path in paths)
        assert texts(reader, paths[1]) == ["b.txt"]
        with pytest.raises(ReadError, match="damaged"):
            texts(reader, paths[2])
        assert texts(reader, files.write("d.txt", "changed since")) == ["changed since"]
        assert texts(reader, paths[4]) + texts(reader, paths[0]) == ["e.txt", "a.txt"]
