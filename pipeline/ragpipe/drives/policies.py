"""The policy of each file under a named path: the rules of its share, of the folders on the way, and its own."""

from collections.abc import Sequence

from msgspec.structs import replace

from ragpipe.drives import names
from ragpipe.drives.protocol import Drive, DriveError, Entry
from ragpipe.permissions.policy import OPEN_TO_ALL, Permissions, Policy, Rule, Unknown


class PolicyReader:
    """It reads each folder once, so it serves one run."""

    def __init__(self, drive: Drive, top: str, *, published: bool = False, share_readers: Sequence[str] = ()) -> None:
        """`top` is the named path. If it is `published`, what the ingesting account owns there counts as open."""
        self._drive, self._top, self._published, self._share_readers = drive, top, published, share_readers
        self._folders: dict[str, Policy] = {}
        self._around_targets: dict[str, list[Rule]] = {}
        self._devices: dict[str, int] = {}

    def of_files(self, files: Sequence[Entry]) -> list[Policy | DriveError]:
        """Give many at once, since a share is asked for them together. An error: it is gone, or out of reach."""
        found: list[Policy | DriveError] = []
        permissions = self._drive.permissions(files)
        targets = self._drive.other_paths(files)
        for file, own in zip(files, permissions, strict=True):
            try:
                on_the_way = (rule for target in targets.get(file.path, ()) for rule in self._above_target(target))
                found.append(self._policy(file, own).and_(*on_the_way))
            except DriveError as error:
                found.append(error)
        return found

    def of_folder(self, path: str) -> Policy:
        """The rules that everything in the folder is under. Raises `DriveError`."""
        if path not in self._folders:
            folder = self._drive.entry(path)
            self._devices[path] = folder.device
            self._folders[path] = self._policy(folder, self._drive.permissions([folder])[0])
        return self._folders[path]

    def _above_target(self, path: str) -> list[Rule]:
        """A server that follows a link also checks the folders around its target."""
        folder, _, name = path.rpartition("/")
        if folder not in self._around_targets:
            try:
                rules = self._drive.above(Entry(path, name, "file"), self._share_readers)
            except DriveError as error:
                if error.cause == "unmounted":
                    raise
                rules = [Rule("folder", Unknown(f"a link leads there, and {error}"), folder.rpartition("/")[2])]
            self._around_targets[folder] = [replace(rule, name=f"{rule.name}, through a link") for rule in rules]
        return self._around_targets[folder]

    def _policy(self, entry: Entry, own: Permissions | DriveError) -> Policy:
        if isinstance(own, DriveError):
            raise own
        around, parent = OPEN_TO_ALL, None
        if len(entry.path) > len(self._top):
            parent = max(entry.path.rpartition("/")[0], self._top, key=len)
            around = self.of_folder(parent)
        # A share may also be mounted below the named path.
        if parent is None or entry.device != self._devices[parent]:
            around = around.and_(*self._drive.above(entry, self._share_readers))
        if self._published and not isinstance(own, Unknown) and self._drive.is_own(entry):
            return around
        return around.and_(
            Rule("folder", own, names.readable(entry.name)) if entry.kind == "folder" else Rule("file", own)
        )
