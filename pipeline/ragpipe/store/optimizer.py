"""The process that optimises a copy of a shard. Its arguments: the copy, the manifest, whether to merge, its parent."""

import ctypes
import json
import os
import signal
import sys
from pathlib import Path

from ragpipe.store.protocol import manifest_from_json
from ragpipe.store.shard import Shard

_PR_SET_PDEATHSIG = 1


def main(path: str, manifest: str, merge: str, parent: str) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != int(parent):
            return
    Shard.optimize(Path(path), manifest_from_json(json.loads(manifest), path), merge=merge == "True")
    for written in filter(Path.is_file, Path(path).rglob("*")):
        with written.open("rb+") as file:
            os.fsync(file.fileno())


if __name__ == "__main__":
    main(*sys.argv[1:])
