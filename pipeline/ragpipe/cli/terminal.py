"""Printing. Users' text is never markup, and never moves the cursor."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = "\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_UNSAFE = re.compile(f"[\x00-\x08\x0b-\x1f{_CONTROLS}\ud800-\udfff]")
_UNSAFE_IN_JSON = re.compile(f"[{_CONTROLS}\u2028\u2029]")
_LOG_EVERY = 10.0
_ESTIMATE_AFTER = 5.0


def plain(text: str) -> str:
    """Control characters, apart from tab and newline, as visible escapes."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return re.sub(r"[ \t\n]+", " ", plain(text))


def print_json(value: object) -> None:
    """One line, with Japanese unescaped."""
    text = json.dumps(value, ensure_ascii=False)
    click.echo(_UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """On stderr: a bar with an estimate on a terminal, and elsewhere a line now and then."""
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich import progress as bars

    columns = (bars.TextColumn("{task.description}"), bars.BarColumn(), bars.MofNCompleteColumn())
    left = bars.TextColumn("{task.fields[left]}")
    with bars.Progress(*columns, left, console=console(stderr=True), transient=True) as display:
        tasks: dict[str, tuple[bars.TaskID, float]] = {}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage, total=None, left=""), time.monotonic()
            task, began = tasks[stage]
            estimate = _estimate(time.monotonic() - began, done, total)
            display.update(task, completed=done, total=total or None, left=estimate)

        yield show


def _estimate(elapsed: float, done: int, total: int, lead: str = "") -> str:
    """Nothing at first: the first units pay for loading a model, and files differ too much for a few to tell."""
    if elapsed < _ESTIMATE_AFTER or not max(10, total / 20) <= done < total:
        return ""
    seconds = elapsed / done * (total - done)
    return f"{lead}about {seconds:.0f} s left" if seconds < 120 else f"{lead}about {seconds / 60:.0f} min left"


def _log_lines() -> Callable[[str, int, int], None]:
    began: dict[str, float] = {}
    logged = time.monotonic()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal logged
        now = time.monotonic()
        elapsed = now - began.setdefault(stage, now)
        if now - logged >= _LOG_EVERY and 0 < done < total:
            logged = now
            click.echo(f"{stage}: {done:,} of {total:,}{_estimate(elapsed, done, total, ', ')}", err=True)

    return show
