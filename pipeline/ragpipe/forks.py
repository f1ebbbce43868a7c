"""A forked process has none of its parent's threads, so whatever owns some must let go of them first."""

import os
import weakref
from collections.abc import Callable
from typing import Protocol

Resume = Callable[[bool], None]
"""Called after the fork on both sides of it, with whether this is the child."""


class Owner(Protocol):
    def before_fork(self) -> Resume | None: ...


owners: weakref.WeakSet[Owner] = weakref.WeakSet()
_to_resume: list[Resume] = []


def _before() -> None:
    for owner in list(owners):
        if resume := owner.before_fork():
            _to_resume.append(resume)


def _after(*, child: bool) -> None:
    while _to_resume:
        _to_resume.pop()(child)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before, after_in_parent=lambda: _after(child=False), after_in_child=lambda: _after(child=True)
    )
