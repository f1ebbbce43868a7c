"""Turns a model's name into one exact version of its files."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ragpipe.models.cache import fingerprint, model_folder, recall, remember
from ragpipe.models.failures import UnavailableError

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")
_OTHER_RUNTIMES = {"onnx", "openvino"}


@dataclass(frozen=True, slots=True)
class Revision:
    """A hub model at a commit, or a folder with the digest of its content."""

    name: str
    id: str
    is_newest: bool = False

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()

    def files(self) -> Path:
        """The folder that holds the model, after a download if need be."""
        if self.is_folder:
            return Path(self.name)
        record = model_folder(self.name) / f"files-{self.id}"
        if (known := recall(record)) and Path(known).is_dir():
            return Path(known)
        from ragpipe.models.hub import download

        folder = download(self.name, self.id)
        remember(record, str(folder))
        return folder

    def pin(self) -> None:
        """Once the hub's newest commit has loaded, its name means that commit here, and the hub is not asked again."""
        if self.is_newest:
            remember(model_folder(self.name) / "revision", self.id)


def locate(name: str, revision: str | None) -> Revision:
    """Asks the hub only about a model that has no given revision and was never used here."""
    is_hub_name = _HUB_NAME.fullmatch(name)
    # A commit marks a hub model even if a folder nearby has the same name.
    if is_hub_name and revision and _COMMIT.fullmatch(revision):
        return Revision(name, revision)
    folder = os.path.expanduser(name)  # noqa: PTH111 (Path raises on an unknown user)
    if os.path.isdir(folder):  # noqa: PTH112 (Path raises on a name that is too long)
        found = Revision(str(Path(folder).resolve()), _digest(Path(folder).resolve()))
        if revision not in (None, found.id):
            raise UnavailableError("the folder's files have changed")
        return found
    if not is_hub_name:
        raise UnavailableError("there is no such folder, and it is not a hub name")
    if revision is not None:
        raise UnavailableError("there is no such folder, and the revision is not a hub commit")
    if known := recall(model_folder(name) / "revision"):
        return Revision(name, known)
    from ragpipe.models.hub import newest_commit

    return Revision(name, newest_commit(name), is_newest=True)


def _digest(folder: Path) -> str:
    if not any((folder / name).is_file() for name in ("modules.json", "config.json")):
        raise UnavailableError("the folder holds no model (it has neither modules.json nor config.json)")
    try:
        files = {path.relative_to(folder).as_posix(): path.stat() for path in _model_files(folder)}
        state = fingerprint([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in files.items()])
        record = model_folder(str(folder)) / f"digest-{state}"
        if known := recall(record):
            return known
        digest = hashlib.sha256()
        for name in files:
            with (folder / name).open("rb") as file:
                digest.update(os.fsencode(name) + b"\0" + hashlib.file_digest(file, "sha256").digest())
    except OSError as error:
        raise UnavailableError(f"{error.filename} cannot be read ({error.strerror})") from error
    remember(record, digest.hexdigest())
    return digest.hexdigest()


def _model_files(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _OTHER_RUNTIMES]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found, key=Path.as_posix)
