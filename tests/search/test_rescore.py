import random

import numpy as np
import pytest
from scipy.stats import zscore

from kit import MINILM, found
from ragpipe import Caller, Fusion
from ragpipe.filters import Range
from ragpipe.lexical import bm25
from ragpipe.lexical.analyzers import ANALYZERS
from ragpipe.schema.access import visible_to
from ragpipe.search.rescore import spread
from ragpipe.search.scope import Scope
from ragpipe.stopwatch import Stopwatch

WORDS = ["休暇", "申請", "経費", "精算", "出張", "承認", "会議", "予約", "障害", "給与", "研修", "報告", "契約"]


def sentences(seed, count):
    chance = random.Random(seed)
    return ["の".join(chance.choices(WORDS, k=chance.randint(2, 6))) + "。" for _ in range(count)]


def test_the_default_is_the_documented_formula(load):
    index, query = load(sentences(1, 60), MINILM), "休暇の申請"
    dense, sparse = ({h.doc_id: h.score for h in index.search(query, 60, mode=m).hits} for m in ("dense", "bm25"))
    d, b = np.array(list(dense.values())), np.array([sparse.get(doc_id, 0) for doc_id in dense])
    weights = bm25.mass(ANALYZERS["ja"].query(query), ANALYZERS["ja"].weights)
    trust = min(1, b.max() / (weights * np.log(2 * 60 + 2)) / 0.11) ** 2
    total = 0.6 * np.logaddexp(0, 2 * zscore(d)) / 2 + 0.4 * trust * np.logaddexp(0, 2 * zscore(b)) / 2
    expected = dict(zip(dense, total / (total + 2), strict=True))
    # With ten candidates from each, some have a score in one list only.
    hits = index.search(query, candidates=10, explain=True).hits
    assert {hit.doc_id for hit in hits} == set(found(index, query, fusion="rrf", candidates=10))
    assert [hit.score for hit in hits] == pytest.approx(sorted((expected[h.doc_id] for h in hits), reverse=True), 1e-4)
    assert sum(hits[0].explanation["signals"].values()) == pytest.approx(total.max(), 1e-4)


def test_the_top_and_a_sample_estimate_the_whole():
    scores = np.sort(np.random.default_rng(0).lognormal(size=20_000))[::-1]
    samples = (np.random.default_rng(seed).choice(scores[50:], 64) for seed in range(200))
    estimates = [spread(scores[:50], list(sample), len(scores)) for sample in samples]
    assert np.mean(estimates, axis=0) == pytest.approx([scores.mean(), scores.std()], rel=0.05)


def test_a_large_corpus_is_sized_from_a_part_of_what_the_caller_may_see(load, monkeypatch):
    monkeypatch.setattr("ragpipe.store.large.ONE_IN", 4)
    monkeypatch.setattr("ragpipe.store.large._SAMPLE", Range("sample", lt=1 / 4))
    texts = [f"休暇 {n}" for n in range(400)]
    index = load(texts + [{"text": text, "acl": ["hr"]} for text in texts])
    sizes = [
        Scope(index._store, visible_to(Caller(groups=g), index._store), (), Stopwatch()).size for g in ((), ("hr",))
    ]
    assert sizes == pytest.approx([400, 800], rel=0.25)
    assert sizes != [400, 800]


def test_hidden_documents_change_no_score(load):
    def ranking(records):
        return [(hit.doc_id, hit.score) for hit in load(records, MINILM).search("休暇の申請").hits]

    # The same texts, so that BM25's average lengths, which are the tenant's, stay as they are.
    texts = sentences(2, 90)
    ids, scores = zip(*ranking(texts), strict=True)
    hidden = [{"text": text, "acl": ["hr"]} for text in texts]
    other_tenant = [{"text": "休暇の申請", "tenant_id": "b"}] * 30
    assert ranking(texts + hidden + other_tenant) == list(zip(ids, map(pytest.approx, scores), strict=True))


@pytest.mark.parametrize("model", ["none", MINILM])
def test_scores_run_from_0_to_1(load, model):
    index = load([*sentences(3, 10), "XR-200B の休暇"], model)
    for query in ("休暇", "XR-200B 申請", "報告" * 300, "?"):
        for options in ({}, {"title_weight": 1e6, "exact_weight": 1e6}):
            scores = [hit.score for hit in index.search(query, **options).hits]
            assert scores == sorted(scores, reverse=True)
            assert all(0 <= score <= 1 for score in scores)


def test_the_weights_of_titles_and_codes_move_a_hit(load):
    records = ["休暇の申請の手順と用紙", {"title": "申請", "text": "経費のこと。ほかにも会議と研修がある。"}, "A4の紙"]
    index = load(records, MINILM)
    query = "休暇の申請の手順と用紙 A4"
    assert found(index, query)[0] == "d0"
    assert found(index, query, title_weight=20)[0] == "d1"
    index.set_fusion(Fusion(exact_weight=20))
    assert found(index, query)[0] == "d2"
    assert index.search(query, fusion=index.fusion).hits == index.search(query).hits
