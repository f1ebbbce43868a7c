"""The paths that have been given to `ingest`, and their options. A restriction goes only when it is lifted."""

import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

import msgspec

from ragpipe import readers
from ragpipe.drives import is_share, names
from ragpipe.errors import RagpipeError
from ragpipe.ingest import options as checked
from ragpipe.ingest.files import paths, walking
from ragpipe.records import Access
from ragpipe.schema import access, points
from ragpipe.schema.bookkeeping import enclosing

Options = dict[str, Any]

RESTRICTING = (*access.FIELDS, "acl_field")
_READING = {option.name for option in fields(readers.ReadOptions)}
_NOTE = "root-"
INGESTED = "ingested-"
"""How the notes begin that say when the last ingest of a root began, of those that ran to their end."""


@dataclass(frozen=True)
class Root:
    options: Options = field(default_factory=dict)
    spellings: tuple[str, ...] = ()
    """Its absolute path, and the links by which it was named. Wherever one of them leads, the options apply."""
    host: str = ""
    missing: bool = False
    """A run has already seen that it is gone."""
    moved_from: str = ""
    on_purpose: tuple[str, ...] = ()
    """The respects of access that its options have changed. Both of these are set until a run has applied them."""
    adopted: bool = False
    """It came with an export, and has not been given to `ingest` here."""
    restored: bool = False
    """It came with an export, whose copies of its files no run has compared with the drive yet."""
    mounts: tuple[str, ...] = ()
    """The folders in it on which another drive has been seen, by their path from it."""
    was_shared: bool = False
    """It has been seen open to others, so closing it later does not publish it."""


@dataclass(frozen=True)
class Settings:
    """What the roots around a path say. Where they differ, the nearest wins."""

    options: Options
    on_purpose: frozenset[str]
    top: str
    """The outermost of them. File permissions count from there."""

    @cached_property
    def access(self) -> Access:
        return access.parse(self.options)

    @cached_property
    def read_options(self) -> readers.ReadOptions:
        return readers.ReadOptions(**{name: value for name, value in self.options.items() if name in _READING})

    @cached_property
    def reading(self) -> str:
        """A digest of all that decides a file's documents, apart from its bytes."""
        return points.digest(readers.abilities(), access.to_text(self.access), repr(self.read_options))


class Roots(Mapping[str, Root]):
    """By absolute path."""

    def __init__(self, notes: Mapping[str, Any], home: Path | None) -> None:
        self._home, self._settings = home, dict[str, Settings]()
        self._stored_names, self._saved = dict[str, str](), dict[str, Root]()
        for note in (note for name, note in notes.items() if name.startswith(_NOTE)):
            path = paths.absolute(note["root"], home)
            self._stored_names[path], self._saved[path] = note["root"], msgspec.convert(note, Root)
        self._roots = dict(self._saved)

    def __getitem__(self, path: str) -> Root:
        return self._roots[path]

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._roots))

    def __len__(self) -> int:
        return len(self._roots)

    def at(self, path: str) -> Settings:
        place = path if path in self._roots else path.rpartition("/")[0]
        if place not in self._settings:
            around = [folder for folder in enclosing(place) if folder in self._roots]
            options = {name: value for folder in around for name, value in self[folder].options.items()}
            on_purpose = frozenset(respect for folder in around for respect in self[folder].on_purpose)
            top = next((folder for folder in around if not self[folder].adopted), "")
            self._settings[place] = Settings(options, on_purpose, top)
        return self._settings[place]

    def within(self, folder: str) -> list[str]:
        return [path for path in self._roots if paths.contains(folder, path)]

    def excluded(self, path: str) -> bool:
        for folder in enclosing(path)[:-1] if "exclude" in self.at(path).options else ():
            patterns = self[folder].options.get("exclude") if folder in self._roots else None
            if patterns and walking.matches(names.on_disk(path[len(folder) :].lstrip("/")), patterns):
                return True
        return False

    def listed(self, *, as_stored: bool) -> dict[str, Options]:
        return dict(sorted((self._stored_name(path) if as_stored else path, self[path].options) for path in self))

    def ingested_note(self, path: str) -> str:
        """It is apart from the root's own note, so that a quiet night cannot undo another machine's new options."""
        return INGESTED + points.digest(self._stored_name(path))[:16]

    def change(self, path: str, **changes: Any) -> None:
        self._set(path, replace(self[path], **changes))

    def follow_spellings(self, drives: paths.Drives) -> None:
        """A link may point at a new release, and the index may have moved away from its folders."""
        for path, root in self.items():
            for spelling in dict.fromkeys((path, *root.spellings)) if root.options and not is_share(path) else ():
                now = drives.real(names.on_disk(spelling))
                if now != path and not drives.is_gone(now) and not self.get(now, Root()).options:
                    self._set(now, replace(root, spellings=(now, spelling), missing=False))
                    self.change(path, spellings=tuple(sorted(set(root.spellings) - {spelling})))

    def register(self, path: str, typed: str, given: Options, *, lift: bool) -> None:
        """Remember the options of a run."""
        before, old = access.stated(self.at(path).access), self.get(path, Root())
        kept = {name: value for name, value in old.options.items() if not (lift and name in RESTRICTING)}
        spellings = tuple(dict.fromkeys((*old.spellings, path, typed)))
        host = old.host or socket.gethostname()
        self._set(
            path, replace(old, options=kept | given, spellings=spellings, host=host, missing=False, adopted=False)
        )
        now = access.stated(self.at(path).access)
        new = {respect for respect in access.stated(access.parse(given)) if now.get(respect) != before.get(respect)}
        self.change(path, on_purpose=tuple(sorted(new.union(old.on_purpose))))

    def adopt(self, exported: Mapping[str, Any]) -> None:
        """Take the options that came with an export. Anyone may have written that file, so they can only restrict."""
        for path, options in exported.items():
            is_absolute = is_share(path) or PurePath(path).is_absolute()
            if self.get(path, Root()).options or not (isinstance(options, dict) and is_absolute):
                continue
            try:
                typed = {"tenant" if name == "tenant_id" else name: value for name, value in options.items()}
                options = checked.split(typed, checked.IngestOptions)[1]
                before = self.at(path)
                after = replace(before, options=before.options | options)
                same_column = before.read_options.acl_field in (None, after.read_options.acl_field)
            except RagpipeError:
                continue
            if same_column and not access.wider(after.access, before.access):
                widening = ("include_hidden", "ignore_permissions", "share_readers")
                options = {name: value for name, value in options.items() if not (name in widening and value)}
                root = self.get(path, Root({}, (path,), socket.gethostname(), adopted=True, restored=True))
                self._set(path, replace(root, options=options))

    def move(self, old: str, new: str) -> None:
        """The options of `old`, and of all within it, now apply at `new` too.

        In another folder it is under that folder's permissions, which no one has asked to ignore.
        """
        stays = old.rpartition("/")[0] == new.rpartition("/")[0]
        enters_a_root = not stays and any(folder in self._roots for folder in enclosing(new)[:-1])
        inherited = self.at(new).options
        needed = {name: value for name, value in self.at(old).options.items() if inherited.get(name) != value}
        for path in self.within(old):
            target = new + path[len(old) :]
            there = self.get(target, Root())
            options = self[path].options | (needed if path == old else {})
            if enters_a_root and options.get("ignore_permissions"):
                del options["ignore_permissions"]
            moved = replace(
                self[path], options=options | there.options, spellings=(target,), on_purpose=there.on_purpose
            )
            self._set(target, replace(moved, missing=False, moved_from=old if path == old else ""))

    def forget(self, under: str, drives: paths.Drives) -> None:
        """All but the restrictions, which files need if they come there again."""
        for path in self.within(under):
            kept = {name: value for name, value in self[path].options.items() if name in RESTRICTING}
            missing = not is_share(path) and drives.is_gone(path)
            self._set(path, replace(self[path], options=kept, missing=missing, mounts=()) if kept else None)

    def unsaved(self) -> dict[str, object]:
        """The notes that record what has changed since the last call."""
        notes: dict[str, object] = {}
        for path in self._roots | self._saved:
            if (root := self.get(path)) != self._saved.get(path):
                name = self._stored_name(path)
                notes[_NOTE + points.digest(name)[:16]] = root and {**vars(root), "root": name}
        self._saved = dict(self._roots)
        return notes

    def _set(self, path: str, root: Root | None) -> None:
        self._settings.clear()
        if root:
            self._roots[path] = root
        else:
            del self._roots[path]

    def _stored_name(self, path: str) -> str:
        return self._stored_names.get(path) or paths.portable(path, self._home)
