"""The process that optimises a copy of a shard. It takes the arguments of `Shard.optimize`, and its parent."""

import json
import os
import sys
from pathlib import Path

from ragpipe import subprocesses
from ragpipe.store.protocol import manifest_from_json
from ragpipe.store.shard import Shard


def main(path: str, manifest: str, merge: str, is_large: str, parent: str) -> None:
    if sys.platform == "linux":
        subprocesses.end_with_parent()
        if os.getppid() != int(parent):
            return
    described = manifest_from_json(json.loads(manifest), path)
    Shard.optimize(Path(path), described, merge=merge == "True", is_large=is_large == "True")
    for written in filter(Path.is_file, Path(path).rglob("*")):
        with written.open("rb+") as file:
            os.fsync(file.fileno())


if __name__ == "__main__":
    main(*sys.argv[1:])
