"""The contract for searching. Every test here runs on both stores."""

import random

import bm25s
import numpy as np
import pytest

from kit import CROSS_ENCODER, MINILM, assert_same_ranking, found, write_records
from ragpipe import Fusion, UsageError
from ragpipe.lexical.analyzers import ANALYZERS
from ragpipe.search.fusion import fuse

WORDS = [
    "休暇",
    "申請",
    "経費",
    "精算",
    "出張",
    "承認",
    "会議",
    "予約",
    "サーバー",
    "障害",
    "給与",
    "研修",
    "報告",
    "契約",
]


def sentences(seed, count):
    chance = random.Random(seed)
    return ["の".join(chance.choices(WORDS, k=chance.randint(2, 14))) + "。" for _ in range(count)]


CASES = {
    "leave": "有給休暇は前日までに申請する",
    "price": "価格改定を行う",
    "vpn": "VPN セキュリティ",
    "server": "サーバーを再起動した",
    "fee": "料\u2fa6",
    "chief": "部\u2ed1",
    "xr200": "XR-200B",
    "xr300": "XR-300B",
    "xr parts": "XR 200 と B",
    "error": "ERR-K204",
    "article 12": "第12条",
    "article 21": "第21条",
    "article 1-2": "第1条の2",
    "nul": "前半\0後半",
    "english": "Employees requested refunds",
}
FIRST = {
    "申請": "leave",
    "価格改定": "price",
    "ＶＰＮ ｾｷｭﾘﾃｨ": "vpn",
    "サーバ 再起動する": "server",
    "料金": "fee",
    "部長": "chief",
    "XR-200B": "xr200",
    "xr200b": "xr200",
    "ＸＲ－２００Ｂ": "xr200",
    "K204": "error",
    "第12条": "article 12",
    "第十二条": "article 12",
    "第一条の二": "article 1-2",
    "後半": "nul",
    "refund request": "english",
}


def test_every_way_of_writing_a_term_finds_it(load):
    index = load([{"_id": name, "text": text} for name, text in CASES.items()])
    assert {query: found(index, query, mode="bm25")[0] for query in FIRST} == FIRST
    for query, terms in (("ＶＰＮ ｾｷｭﾘﾃｨ", {"vpn", "セキュリティー"}), ("サーバ 再起動する", {"サーバー", "起動"})):
        assert terms <= set(index.search(query, mode="bm25", explain=True).hits[0].explanation["terms"])


@pytest.mark.parametrize("chunk_size", [0, None])
def test_the_end_of_a_text_that_crashes_the_tokenizer_is_found(load, chunk_size):
    index = load(["a1 " * 100_000 + "末尾", "別の文書"], chunk_size=chunk_size)
    assert found(index, "末尾", mode="bm25") == ["d0"]


@pytest.mark.parametrize("chunk_size", [0, None])
def test_an_answer_after_3000_characters_is_found(load, chunk_size):
    filler = "会議室の予約は総務部が受け付けます。" * 167
    index = load([filler, filler + "\nペンギンは南極に住む飛べない鳥です。"], MINILM, chunk_size=chunk_size)
    assert found(index, "ペンギン", mode="bm25")[0] == "d1"
    assert found(index, "南極にいる鳥は？", mode="dense")[0] == "d1"


def test_a_query_with_no_terms(load):
    index = load(["休暇の申請？？？", "経費の精算", "？？？"], MINILM)
    for query in ("の", "？？？"):
        assert found(index, query, mode="bm25") == []
        assert found(index, query) == found(index, query, mode="dense") != []


@pytest.mark.parametrize("query", ["", "  ", "\u3000\n", "あ" * 10_001, "\udcff"])
def test_an_unusable_query_is_a_usage_error(new_index, query):
    with pytest.raises(UsageError):
        new_index().search(query)


def test_linear_fusion_with_a_lone_match_or_only_ties(load):
    index = load(["稟議書", "同じ文書", "同じ文書", "同じ文書"], MINILM)
    for query, best in (("稟議", ["d0"]), ("同じ文書", ["d1", "d2", "d3"])):
        for mode in ("hybrid", "bm25"):
            hits = index.search(query, mode=mode, fusion="linear", weights=(0.3, 0.7)).hits
            assert all(0 <= hit.score <= 1 for hit in hits)
            assert sorted(hit.doc_id for hit in hits[: len(best)]) == best
            assert hits[0].score >= 0.7


@pytest.mark.parametrize("name", list(ANALYZERS))
def test_scores_equal_bm25s_also_after_overwrites_and_deletes(load, name):
    analyzer = ANALYZERS[name]
    records = [{"_id": f"d{n}", "title": WORDS[n % 3], "text": text} for n, text in enumerate(sentences(1, 40))]
    edited = [{**record, "text": text} for record, text in zip(records[:10], sentences(2, 10), strict=True)]
    # Reversed, the same points are only overwritten in place, with new line numbers.
    for state in (records, records[::-1], edited + records[10:25]):
        index = load(state, analyzer=name)
        terms = [analyzer.document(f"{r['title']}\n{r['text']}", r["title"], "records") for r in state]
        for query in ("休暇の申請", "サーバー障害の報告"):
            expected = np.zeros(len(state))
            for field, weight in analyzer.weights.items():
                if not any(document[field] for document in terms) or not weight:
                    continue
                reference = bm25s.BM25(k1=analyzer.k1, b=0.002 if field == "row" else analyzer.b, method="lucene")
                reference.index([document[field] for document in terms], show_progress=False)
                for term, say in analyzer.query(query).get(field, {}).items():
                    expected += weight * say * reference.get_scores([term])
            scores = {hit.doc_id: hit.score for hit in index.search(query, 100, mode="bm25").hits}
            assert scores == pytest.approx({r["_id"]: s for r, s in zip(state, expected, strict=True) if s}, rel=1e-4)


def test_fusion_equals_numpy_over_the_candidate_lists(load):
    index = load(sentences(3, 80) + sentences(3, 10), MINILM)
    for query in sentences(4, 8):
        for rrf_k, weights in ((10, (1, 1)), (60, (1, 1)), (10, (1, 3))):
            totals = {}
            for mode, weight in zip(("dense", "bm25"), weights, strict=True):
                ids = [hit.id for hit in index.search(query, 50, mode=mode).hits]
                for point, share in zip(ids, 1 / (rrf_k + np.arange(1, len(ids) + 1) / weight), strict=True):
                    totals[point] = totals.get(point, 0) + share
            expected = sorted(totals, key=lambda point: (-round(totals[point], 10), point))[:20]
            options = {"fusion": "rrf"} if (rrf_k, weights) == (10, (1, 1)) else {"rrf_k": rrf_k, "weights": weights}
            hits = index.search(query, 20, **options).hits
            assert [hit.id for hit in hits] == expected
            assert [hit.score for hit in hits] == pytest.approx([totals[point] for point in expected], rel=1e-5)


@pytest.mark.parametrize("method", ["rrf", "dbsf"])
def test_our_formulas_are_the_servers(new_index, tmp_path, method, monkeypatch):
    index = new_index("server")
    index.ingest(write_records(tmp_path / "r.jsonl", [f"休暇の申請{'は前日' * n}。" for n in range(12)]), model=MINILM)
    lists = [[(point, score) for point, _, score in index.candidates("休暇", 50)[name]] for name in ("dense", "bm25")]
    weights = (1, 2) if method == "rrf" else (1, 1)
    monkeypatch.delattr("ragpipe.search.scope.fuse")
    hits = index.search("休暇", 12, fusion=method, weights=weights).hits
    assert {hit.id: hit.score for hit in hits} == pytest.approx(dict(fuse(lists, weights, method)), rel=1e-4)


def test_one_order_with_ties_by_id_at_the_cut_off_too(load):
    index = load(["同じ文書です"] * 150, MINILM)
    everything = sorted(hit.id for hit in index.search("文書", 200, mode="bm25").hits)
    assert len(everything) == 150
    for mode in ("bm25", "dense", "hybrid"):
        assert [hit.id for hit in index.search("文書", 7, mode=mode).hits] == everything[:7]


def test_200_runs_give_one_order(load):
    index = load(sentences(5, 12), MINILM)
    query = index.prepare("休暇の申請")
    (order,) = {tuple(found(index, query)) for _ in range(200)}
    assert len(order) == 10


def test_both_stores_rank_alike(new_index, tmp_path):
    path = write_records(tmp_path / "r.jsonl", sentences(6, 70) + sentences(6, 5))
    embedded, server = new_index("embedded"), new_index("server")
    embedded.ingest(path, model=MINILM)
    server.ingest(path, model=MINILM)
    for query in sentences(7, 5):
        for options in ({}, {"mode": "bm25"}, {"mode": "dense"}, *({"fusion": m} for m in ("rrf", "linear", "dbsf"))):
            assert_same_ranking(embedded, server, query, **options)


def test_the_exact_code_is_first_among_200_near_twins(new_index, tmp_path):
    codes = [f"XR-{number}{suffix}" for number in range(200, 240) for suffix in ("", "A", "B", "-B2", "0")]
    features = sentences(8, 200)
    records = [{"_id": code, "text": f"{code} の仕様。{text}"} for code, text in zip(codes, features, strict=True)]
    index = new_index()
    index.ingest(write_records(tmp_path / "r.jsonl", records), model=MINILM)
    queries = [index.prepare(f"{code}の休暇と経費の仕様") for code in codes]
    assert [found(index, query)[0] for query in queries] == codes
    assert [found(index, query, exact=False)[0] for query in queries] != codes


def test_titles_and_codes_are_retrievers_of_their_own(load):
    index = load([{"title": "経費", "text": "休暇と休暇 E-42X"}, {"title": "休暇", "text": "経費と E-42"}], MINILM)
    assert found(index, "休暇", mode="title") == ["d1"]
    assert found(index, "e42", mode="exact") == ["d1"]
    explained = index.search("休暇 E-42", fusion="rrf", title_weight=1, explain=True)
    assert set(explained.hits[0].explanation["retrievers"]) == {"dense", "bm25", "title", "exact", "fusion"}
    assert {"analyse", "embed", "retrieve", "fuse", "total"} <= set(explained.timings_ms)


def test_a_stored_fusion_is_used_unless_another_is_named(load):
    index = load(sentences(9, 10), MINILM)
    classic, default = index.search("休暇", rrf_k=60).hits, index.search("休暇").hits
    index.set_fusion(Fusion("rrf", rrf_k=60))
    assert index.search("休暇").hits == classic != default
    assert index.search("休暇", fusion="rescore").hits == default


def test_the_reranker_reorders_and_can_return_nothing(load):
    index = load(["How tall is the tower? How tall? The tower!", "The Eiffel Tower stands 330 metres high."])
    question = "How tall is the Eiffel Tower?"
    result = index.search(question, rerank=CROSS_ENCODER, explain=True)
    assert found(index, question)[0] == "d0"
    assert result.hits[0].doc_id == "d1"
    assert result.hits[0].explanation["retrievers"]["rerank"]["rank"] == 1
    assert result.timings_ms["rerank"] > 0
    assert found(index, "Which bread has tall raisins?", rerank=CROSS_ENCODER, min_score=0.5) == []


def test_a_lexical_index_has_no_dense_mode(load):
    with pytest.raises(UsageError, match="reindex --model"):
        load(["休暇"]).search("休暇", mode="dense")
