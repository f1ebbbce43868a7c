"""The process that optimises a copy of a shard. Its arguments: the copy, the manifest, whether to merge, its parent."""

import json
import os
import sys
from pathlib import Path

from ragpipe import subprocesses
from ragpipe.store.protocol import manifest_from_json
from ragpipe.store.shard import Shard


def main(path: str, manifest: str, merge: str, parent: str) -> None:
    if sys.platform == "linux":
        subprocesses.end_with_parent()
        if os.getppid() != int(parent):
            return
    Shard.optimize(Path(path), manifest_from_json(json.loads(manifest), path), merge=merge == "True")
    for written in filter(Path.is_file, Path(path).rglob("*")):
        with written.open("rb+") as file:
            os.fsync(file.fileno())


if __name__ == "__main__":
    main(*sys.argv[1:])
