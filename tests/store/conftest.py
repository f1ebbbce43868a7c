import functools
import json

import pytest

from ragpipe.store import copies, embedded, shard
from ragpipe.store.protocol import manifest_from_json


@pytest.fixture
def optimised_early(monkeypatch):
    """A hundred changes give an indexed, immutable segment, as otherwise thousands do."""
    monkeypatch.setattr(embedded, "_CHANGES_TO_OPTIMIZE", 100)
    eager = functools.partial(shard.edge.EdgeOptimizersConfig, indexing_threshold=1)
    monkeypatch.setattr(shard.edge, "EdgeOptimizersConfig", eager)

    def in_this_process(path, manifest, **options):
        shard.Shard.optimize(path, manifest_from_json(json.loads(manifest), ""), **options)

    monkeypatch.setattr(copies, "optimize", in_this_process)
