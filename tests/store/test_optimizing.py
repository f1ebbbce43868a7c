"""When a folder index is optimised, and that its results stay the same."""

import json
import math
import os
import subprocess
import sys
from contextlib import closing

import pytest

from kit import found, texts, write, write_records
from ragpipe import Index, RagpipeError
from ragpipe.filters import Match, Visible
from ragpipe.records import Manifest, ModelSpec, Sparse
from ragpipe.schema.points import as_uuid
from ragpipe.store import copies, embedded, files, upkeep
from ragpipe.store.protocol import Point, Retriever

ALL = Visible(Match("gate", ("open:",)), Match("gate", ("guarded:",)))


@pytest.fixture
def store(tmp_path, optimised_early):
    with closing(embedded.EmbeddedStore(tmp_path / "index")) as store:
        with store.writing():
            store.create(Manifest(None, "ja", 2, "", 800))
        yield store


def keep(store, numbers):
    """Make the store hold these points, and check a score: every third has the term, with a weight of 1."""
    wanted = {as_uuid(f"{n:032x}"): Sparse([int(n % 3 == 0)], [1.0]) for n in numbers}
    with store.writing():
        stored = {point.id for point in store.scan()}
        store.delete(list(stored - wanted.keys()))
        store.upsert([Point(id, {"gate": "open:"}, None, terms) for id, terms in wanted.items() if id not in stored])
        store.optimize()
    holders = sum(n % 3 == 0 for n in numbers)
    idf = math.log(1 + (len(numbers) - holders + 0.5) / (holders + 0.5))
    [hits] = store.search([Retriever(Sparse([1], [1.0]), ALL, ALL, 10_000)])
    assert [score for _, score in hits] == pytest.approx([idf] * holders, rel=1e-5)


def test_the_engine_s_own_idf_is_taken_only_while_no_segment_holds_a_deleted_chunk(store):
    taken = []
    for count in (240, 250, 230, 120, 0, 10):
        keep(store, range(count))
        taken.append(store._folder.state.deleted_at is None)
    assert taken == [True, True, False, True, True, True]


def test_a_large_segment_is_left_alone_until_the_rest_has_grown(store, tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "_LARGE_SEGMENT_BYTES", 1 << 21)
    keep(store, range(16_000))
    large = max(tmp_path.glob("index/shard-*/segments/*"), key=files.disk_used).name
    for end, left_alone in ((16_000, True), (16_150, True), (24_000, False)):
        shard = store._folder.state.shard
        keep(store, range(150, end))
        assert (tmp_path / f"index/shard-{shard + 1}/segments").exists()
        assert (tmp_path / f"index/shard-{shard + 1}/segments/{large}").exists() == left_alone


def test_a_large_first_write_is_indexed(store, tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "_LARGE_SEGMENT_BYTES", 1 << 10)
    keep(store, range(500))
    largest = max(tmp_path.glob("index/shard-*/segments/*"), key=files.disk_used)
    assert list(largest.glob("vector_index-bm25/inverted_index.dat"))


def test_the_dense_graph_is_built_once_at_the_end_of_a_long_write(tmp_path, optimised_early, monkeypatch):
    def links():
        found = tmp_path.glob("index/shard-*/segments/*/vector_index-dense/hnsw_config.json")
        return [json.loads(config.read_bytes())["m"] for config in found]

    monkeypatch.setattr(embedded, "_CHANGES_TO_OPTIMIZE_MIDWAY", 200)
    with closing(embedded.EmbeddedStore(tmp_path / "index")) as store, store.writing():
        store.create(Manifest(ModelSpec("made-up", "1", 8, 512), "ja", 2, "", 800))
        store.upsert([Point(as_uuid(f"{n:032x}"), {"gate": "open:"}, [1.0, n, *[0.0] * 6]) for n in range(200)])
        store.optimize(midway=True)
        assert links() == [0]
        store.optimize()
        assert links() == [32]


def test_a_long_ingest_merges_its_segments_once_at_the_end(new_index, tmp_path, monkeypatch):
    monkeypatch.setattr(embedded, "_CHANGES_TO_OPTIMIZE", 100)
    monkeypatch.setattr(embedded, "_CHANGES_TO_OPTIMIZE_MIDWAY", 256)
    merges = []
    monkeypatch.setattr(copies, "optimize", lambda path, manifest, *, merge, **rest: merges.append(merge))
    index, path = new_index(), write_records(tmp_path / "r.jsonl", [f"休暇{n}" for n in range(512)])
    index.ingest(path, model="none")
    assert merges == [False, False, True]
    assert index.ingest(path).unchanged == 512
    assert len(merges) == 3


KILLED_AFTER_AN_ADD = """
import os, sys
from ragpipe import Index
index = Index.open(sys.argv[1])
index.add([{"id": "memo", "text": "旅費", "acl": ["hr"]}, {"id": "note", "text": "旅費の精算"}])
os._exit(9)
"""


@pytest.mark.parametrize("harm", [None, "a torn record follows", "a byte is wrong"])
def test_the_journal_restores_what_a_killed_process_had_not_flushed(tmp_path, harm):
    with Index.open(tmp_path / "index") as index:
        index.ingest(write(tmp_path / "a.txt", "休暇"), model="none")
    subprocess.run([sys.executable, "-c", KILLED_AFTER_AN_ADD, tmp_path / "index"], check=False)
    [journal] = tmp_path.glob("index/shard-*/*.journal")
    with journal.open("r+b") as file:
        file.seek(-20 if harm == "a byte is wrong" else 0, os.SEEK_END)
        file.write(b"\xff\x01\0\0\xff\xff\xff\xffpartial" if harm else b"")
    with Index.open(tmp_path / "index") as index:
        if harm == "a byte is wrong":
            with pytest.raises(RagpipeError, match="damaged"):
                index.search("旅費")
            return
        assert found(index, "旅費") == ["note"]
        index.add([{"id": "later", "text": "会議"}])
        index.close()
        assert (texts(index).keys(), index.check().whole) == ({"a.txt", "memo", "note", "later"}, True)
