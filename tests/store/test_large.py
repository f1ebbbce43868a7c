"""What the stores do differently on a large index changes no result."""

import os
import random
from dataclasses import replace

import pytest

from ragpipe import Caller, Document
from ragpipe.filters import AllOf, Match, Visible
from ragpipe.permissions.accounts import THIS_PROCESS
from ragpipe.permissions.policy import Policy, Rule
from ragpipe.permissions.posix import Posix
from ragpipe.records import Access, Sparse
from ragpipe.store import large, server
from ragpipe.store.memory import Memory
from ragpipe.store.protocol import Retriever

WORDS = ["宿泊費", "日当", "交通費", "稟議", "上限", "承認"]
MINE, THEIRS = (Policy((Rule("file", Posix(61_000, group, 0o640)),)).text for group in (os.getegid(), 61_000))
ME = Caller(user=THIS_PROCESS)


@pytest.fixture
def compare(index, monkeypatch):
    """Searches as in a large index and then as in a small one, and gives the result that both agree on."""

    def search(caller):
        index._store.delete(["00000000-0000-0000-0000-000000000000"])  # A folder then forgets what it has looked up.
        return index.search("稟議の上限と極秘の日当", 100, caller=caller)

    def both(caller):
        with monkeypatch.context() as patch:
            patch.setattr(large, "MANY_POINTS", 0)
            patch.setattr(large, "_FIRST_HOLDERS", 2)
            patch.setattr(server, "_POINTS_TO_KEEP_IDF", 0)
            found = search(caller)
        expected = search(caller)
        assert found.missing == expected.missing
        for field, tolerance in (("score", 1e-6), ("relevance", 2e-4)):
            ours, theirs = ({hit.id: getattr(hit, field) for hit in each.hits} for each in (found, expected))
            assert ours == pytest.approx(theirs, abs=tolerance)
        return found

    return both


def fill(index):
    """Others' files have the best scores for 日当, and are alone in saying 極秘."""
    chance = random.Random(1)
    texts = ["の".join(chance.choices(WORDS, k=chance.randint(3, 7))) for _ in range(40)]
    documents = [Document(text, id=str(n), permissions=("", MINE, THEIRS)[n % 3]) for n, text in enumerate(texts)]
    hidden = [Document(f"{'日当、' * n}極秘", id=f"hidden{n}", permissions=THEIRS) for n in range(5, 9)]
    index.add([*documents, *hidden], model="none")
    index.delete(["0", "1", "2"])


def test_scores_and_missing_words_are_the_same_and_idf_is_counted_once(index, compare, monkeypatch):
    fill(index)
    passes, factors = [], large._idf_factors
    monkeypatch.setattr(large, "_idf_factors", lambda *arguments: passes.append(1) or factors(*arguments))
    mine, anyones = compare(ME), compare(Caller())
    assert len(mine.hits) > len(anyones.hits) > 0
    assert mine.missing == anyones.missing == ("極秘",)
    assert len(passes) == 2


def test_a_file_that_i_could_open_but_for_its_acl_counts_for_nothing(index, compare):
    fill(index)
    before = compare(ME)
    index.add([Document("極秘の稟議書の上限", id="both", permissions=MINE, access=Access(acl=("hr",)))])
    assert compare(ME).missing == before.missing
    assert compare(Caller(user=THIS_PROCESS, groups=("hr",))).hits[0].doc_id == "both"


@pytest.mark.parametrize(
    ("visible", "on_disk", "expected"),
    [
        (600_000, False, {"acorn": False}),
        (400_000, False, {}),
        (200_000, False, {"exact": True}),
        (200_000, True, {}),
    ],
)
def test_a_dense_search_of_a_million_chunks_runs_as_suits_the_number_of_visible_ones(visible, on_disk, expected):
    def count(where):
        return (visible if isinstance(where, AllOf) else 1_000_000) // large.ONE_IN

    allowed = Visible(Match("gate", ("open:",)), Match("gate", ("guarded:",)))
    asked = [Retriever(vector, allowed, allowed, 10) for vector in ([1.0], Sparse([1], [1.0]))]
    chosen = large.with_best_method(asked, Memory(), count, on_disk=on_disk)
    assert chosen == [replace(asked[0], **expected), asked[1]]


def test_a_term_whose_holder_is_deleted_meanwhile_is_left_to_the_engine():
    def search(retrievers):
        """Term 1 scores 0.5 over nothing and 2 over the corpus. The point with term 2 goes after the first call."""
        real = retrievers[0].corpus is corpus
        scores = {1: [("a", 2.0)], 2: []} if real else {1: [("a", 0.5)], 2: [("b", 0.5)], 3: []}
        return [scores[retriever.vector.indices[0]] for retriever in retrievers]

    corpus = Match("gate", ("open:",))
    asked = [Retriever(Sparse(terms, [3.0, 1.0]), corpus, corpus, 10) for terms in ([1, 3], [1, 2])]
    weighted, untouched = large.with_idf(asked, Memory(), search)
    assert weighted.vector.values == [3 * 2 / 0.5, 1.0]
    assert untouched == asked[1]
