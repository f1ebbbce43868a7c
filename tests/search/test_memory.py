"""What one search leaves for the next changes no result."""

import random
from functools import partial

import pytest

from kit import write
from ragpipe import Caller, Index
from ragpipe.filters import Match
from ragpipe.records import Sparse
from ragpipe.search import searcher
from ragpipe.store import large, memory
from ragpipe.store.protocol import Retriever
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


def test_the_kept_idf_of_a_large_index_is_the_engines_and_is_counted_once(index, monkeypatch):
    chance = random.Random(1)
    texts = ["の".join(chance.choices([*WORDS, "上限", "承認"], k=chance.randint(1, 6))) for _ in range(60)]
    records = [{"id": str(n), "text": text, "acl": ["hr", "all"][: 1 + n % 2]} for n, text in enumerate(texts)]
    index.add([*records, {"id": "secret", "text": "極秘の稟議", "acl": ["legal"]}], model="none")
    index.delete(["0", "1", "2"])
    passes, factors = [], large._idf_factors
    monkeypatch.setattr(large, "_idf_factors", lambda *arguments: passes.append(1) or factors(*arguments))
    for group in ("hr", "all"):
        search = partial(index.search, "稟議の上限と極秘", 60, caller=Caller(groups=(group,)))
        with monkeypatch.context() as patch:
            patch.setattr(large, "MANY_POINTS", 0)
            first, again = search(), search()
        assert first.hits == again.hits
        expected = {hit.id: hit.score for hit in search().hits}
        assert {hit.id: hit.score for hit in first.hits} == pytest.approx(expected, rel=1e-5)
        assert first.missing == ("極秘",)
    # A folder counts once for each group, and a server once for each search.
    assert len(passes) == (4 if index._store.shared else 2)


def test_a_term_whose_holder_is_deleted_meanwhile_is_left_to_the_engine():
    def search(retrievers):
        """Term 1 scores 0.5 over nothing and 2 over the corpus. The point with term 2 goes after the first call."""
        real = retrievers[0].corpus is corpus
        scores = {1: [("a", 2.0)], 2: []} if real else {1: [("a", 0.5)], 2: [("b", 0.5)], 3: []}
        return [scores[retriever.vector.indices[0]] for retriever in retrievers]

    corpus = Match("gate", ("open:",))
    asked = [Retriever(Sparse(terms, [3.0, 1.0]), corpus, corpus, 10) for terms in ([1, 3], [1, 2])]
    weighted, untouched = large.with_idf(asked, memory.Memory(), search)
    assert weighted.vector.values == [3 * 2 / 0.5, 1.0]
    assert untouched == asked[1]
