"""What one search leaves for the next changes no result."""

import random

from kit import write
from ragpipe import Caller, Index
from ragpipe.search import searcher
from ragpipe.store import memory
from ragpipe.store.shard import Shard

ACCESS = ["", "acl: [hr]", "acl: [legal]", "valid_until: 2030-06-30", "valid_from: 2030-07-01", "classification: 2"]
CALLERS = [
    Caller(groups=groups, clearance=clearance, as_of=day)
    for groups, clearance in (((), 0), (("hr",), 0), (("hr",), 2), (("legal",), 0))
    for day in ("2030-06-01", "2030-06-30", "2030-07-01")
]
WORDS = ["宿泊費", "日当", "交通費", "稟議"]


def answer(index, query, **options):
    return index.search(query, **options).to_json() | {"timings_ms": None}


def test_each_caller_gets_what_a_first_search_would_give_also_after_writes(new_index, tmp_path, monkeypatch):
    chance, index = random.Random(0), new_index()
    with Index.open(index._store.location) as another:
        for writer in (index, index, another, index):
            for name in chance.sample(["規程_v1", "規程_v2", "規程_v3", "案内", "old/案内", "写し"], 4):
                text = f"---\n{chance.choice(ACCESS)}\n---\n# 旅費\n\n{chance.choice(WORDS)}の上限を定める。"
                write(tmp_path / "docs" / f"{name}.md", text)
            writer.ingest(tmp_path / "docs", model="none", allow_wider_access=True)
            for _ in range(30):
                query = f"{chance.choice(WORDS)}の上限"
                options = {"caller": chance.choice(CALLERS), "folder": chance.choice([None, None, "docs/old"])}
                with monkeypatch.context() as patch:
                    patch.setattr(Shard, "memory", lambda *_: memory.Memory())
                    expected = answer(index, query, **options)
                assert answer(index, query, **options) == expected


def test_a_copy_that_is_withdrawn_while_the_query_is_embedded_is_not_named(new_index, tmp_path, monkeypatch):
    index, ranker = new_index(), searcher._Search.ranker
    for name in ("a", "b", "c"):
        write(tmp_path / "docs" / f"{name}.md", "# 旅費\n\n宿泊費の上限を定める。")
    index.ingest(tmp_path / "docs", model="none")
    gone, kept = index.search("宿泊費", 1).hits[0].copies
    monkeypatch.setattr(searcher._Search, "ranker", lambda *arguments: (index.delete(gone), ranker(*arguments))[1])
    assert index.search("宿泊費", 1).hits[0].copies == (kept,)


def test_a_passage_is_read_once_until_too_much_is_kept(new_index, monkeypatch):
    index = new_index()
    index.add(
        [{"id": "open", "text": "宿泊費"}, {"id": "dated", "text": "日当", "valid_until": "2999-01-01"}], model="none"
    )
    pages, page = [], Shard.page
    monkeypatch.setattr(Shard, "page", lambda *arguments: pages.append(1) or page(*arguments))

    def reads():
        pages.clear()
        assert index.search("宿泊費").hits
        return bool(pages)

    assert [reads(), reads()] == [True, False]
    monkeypatch.setattr(memory, "_MOST_KEPT", 1)
    assert reads()
