"""What counts in the default score beside the retrievers, and how a new signal joins."""

import pytest

from kit import MINILM, found
from ragpipe import Fusion, UsageError
from ragpipe.evaluation import replay, tuning
from ragpipe.lexical import bm25
from ragpipe.search import ranking, searcher, strategy
from ragpipe.search.signals import SIGNALS
from ragpipe.search.signals.signal import Signal
from ragpipe.store.protocol import Point


def report(company, sales):
    notes = "".join(f"## 注記{n}\n\n会計の方針その{n}。\n\n" for n in range(36))
    boasts = "".join(f"## 沿革{n}\n\n{company}は{company}として売上高を伸ばした。\n\n" for n in range(7))
    table = f"## 損益\n\n| 科目 | 2020年 |\n|---|---|\n| 売上高 | {sales} |\n| 売上原価 | 5 |\n"
    return f"# 年次報告書\n\n会社名: {company}\n\n{notes}{boasts}{table}"


def test_the_cover_chooses_the_document_and_the_rest_the_passage(folder):
    companies = {"株式会社青葉製作所": 111, "北斗ケミカル株式会社": 222, "株式会社みなと運輸": 333}
    index = folder({f"S{sales}X.md": report(name, sales) for name, sales in companies.items()})
    for name, sales in companies.items():
        hit = index.search(f"{name}の2020年の売上高", explain=True).hits[0]
        assert (str(sales) in hit.text, hit.explanation["signals"]["document"] > 0) == (True, True)
        assert hit.relevance > 0.8
    assert "111" not in index.search("株式会社青葉製作所の2020年の売上高", signal="document=0").hits[0].text


def test_a_query_that_names_a_file_gets_it_above_a_stray_row(folder):
    rows = "".join(f"## 作業{n}\n\n議事録のフォーマットとWBSのテンプレートを直す。\n\n" for n in range(5))
    files = {"計画.md": rows, "ひな形/WBS.txt": "工程、担当、期日", "ひな形/議事録.txt": "日時、場所、出席者"}
    index = folder(files | {"営業/議事録.txt": "議事録。価格を決めた。", "計画.txt": "未定"})
    asked = {"WBS テンプレート": "ひな形/WBS.txt", "議事録のフォーマット": "ひな形/議事録.txt", "計画.txt": "計画.txt"}
    assert {query: found(index, query)[0] for query in asked} == {q: f"docs/{name}" for q, name in asked.items()}
    assert found(index, "前回の議事録")[0] == "docs/営業/議事録.txt"
    about_more = index.search("議事録の価格と担当と期日", explain=True).hits
    assert about_more and not any("file" in hit.explanation["signals"] for hit in about_more)


def test_a_part_of_a_compound_does_not_name_a_file(folder):
    index = folder({"青葉/休暇届.txt": "種類を書く。", "青葉/規則.txt": "慶弔休暇は五日。", "慶弔.txt": "慶弔の電報。"})
    for query, is_named in (("青葉 休暇", True), ("青葉 慶弔休暇", False)):
        hits = {hit.source: hit for hit in index.search(query, explain=True).hits}
        assert ("file" in hits["docs/青葉/休暇届.txt"].explanation["signals"]) == is_named


def test_a_file_that_matches_only_by_its_path_does_not_fill_the_hits(folder):
    def sections(text):
        return "".join(f"## 項目{n}\n\n{text}その{n}。\n\n" for n in range(12))

    others = {f"総務/連絡{n}.txt": f"連絡その{n}。" + "予算。" * (n < 4) for n in range(40)}
    index = folder(others | {"新人研修制度.md": sections("教材"), "研修/計画.txt": "予算は百万円。"})
    query = "新人研修制度の予算"
    assert "docs/研修/計画.txt" not in found(index, query, signal="crowding=0")
    assert found(index, query)[:3] == ["docs/新人研修制度.md"] * 2 + ["docs/研修/計画.txt"]
    for answered in ("新人研修制度の教材", "新人研修制度"):
        assert not any("crowding" in hit.explanation["signals"] for hit in index.search(answered, explain=True).hits)


def test_a_signal_needs_only_its_place_in_the_list(new_index, monkeypatch):
    def brevity(pool):
        return {chunk.id: 1 / len(chunk.text) for chunk in pool.leaders()}

    extended = (*SIGNALS, Signal("brevity", brevity, weight=0.0, tried=(500.0,)))
    for module in (ranking, searcher, strategy, replay, tuning):
        monkeypatch.setattr(module, "SIGNALS", extended)
    index, query = new_index(), "休暇の申請の手順"
    index.add([{"_id": "long", "text": query}, {"_id": "short", "text": "休暇"}], model=MINILM)
    tuned = Fusion(weights=(0.5, 0.5), signals=(("brevity", 500.0),))
    assert tuned in tuning.grid()
    assert replay.Replay([Fusion(), tuned]).rankings(index.candidates(query, 50), 1) == [("long",), ("short",)]
    index.set_fusion(tuned)
    hit = index.search(query, explain=True).hits[0]
    assert (hit.doc_id, hit.explanation["signals"]["brevity"], index.fusion) == ("short", 250, tuned)
    with pytest.raises(UsageError, match="Did you mean version"):
        index.search(query, signal="versoin=1")


@pytest.mark.parametrize("fusion", ["rescore", "rrf", "linear"])
def test_a_chunk_with_no_vector_yet_competes_fairly(new_index, fusion):
    texts = {"best": "夏季休暇の申請の期限", "near": "休暇の申請", "far": "経費の申請", "other": "会議室の予約"}
    index, query = new_index(), texts["best"]
    index.add([{"_id": name, "text": text} for name, text in texts.items()], model=MINILM)
    store, analyzer = index._store, index._live.existing().analyzer
    for name in ("far", "best"):
        [point] = (point for point in store.scan() if point.payload.get("doc_id") == name)
        terms = bm25.count(analyzer, analyzer.document(texts[name]))
        [sparse] = bm25.document_vectors(analyzer, [terms], [[max(1, length) for length in terms.lengths]])
        with store.writing():
            store.delete([point.id])
            store.upsert([Point(point.id, point.payload, None, sparse)])
        assert name not in found(index, query, mode="dense")
        assert found(index, query, fusion=fusion)[:2] == ["best", "near"]


def test_a_name_finds_every_file_that_has_it_even_copies_and_beside_a_flood_of_rows(folder):
    rows = "項目,内容\n" + "".join(f"check_list {n},check_list の確認 {n}\n" for n in range(70))
    namesakes = {f"{place}/check_list.md": "# 点検\n\n出荷の前に見る。" for place in ("a", "b")}
    index = folder({"check_list_all.csv": rows, **namesakes})
    for query in ("check_list.md", "check_list"):
        assert {hit.source for hit in index.search(query).hits} >= {f"docs/{name}" for name in namesakes}, query
    assert [hit.copies for hit in index.search("出荷の前").hits] in (
        [("docs/a/check_list.md",)],
        [("docs/b/check_list.md",)],
    )
