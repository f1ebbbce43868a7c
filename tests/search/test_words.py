"""Codes, names, spellings, phrases and synonyms."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import MINILM, found, write
from ragpipe import Document, Section
from ragpipe.lexical import synonyms
from ragpipe.lexical.folding import mended
from ragpipe.lexical.marking import marks
from ragpipe.lexical.spelling import respelled
from ragpipe.models import Embedder
from ragpipe.search.query import Query

SAME = [
    ("令和6年度", "2024年度", "令和六年度", "R6年度"),
    ("平成元年", "1989年"),
    ("2024/04/01", "2024-4-1", "令和6年4月1日", "R6.4.1"),
    ("3万円", "30,000円", "三万円", "30千円"),
    ("1.5万人", "1万5千人", "15000人"),
    ("四十五日", "45日"),
    ("3ヶ月", "3か月", "三箇月", "3カ月", "3ヵ月"),
    ("鎌ケ谷", "鎌ヶ谷"),
    ("渡邊", "渡邉", "渡辺"),
    ("齋藤", "斎藤", "斉藤"),
    ("就　業　規　則", "就業規則"),
]


@pytest.mark.parametrize("spellings", SAME, ids=lambda spellings: spellings[0])
def test_spellings_of_one_thing_are_one(spellings):
    assert len(set(map(respelled, spellings))) == 1


@pytest.mark.parametrize("text", ["統一日程", "十分な", "一部", "千葉", "数千人", "万一", "四条", "東京 大阪", "a+b++"])
def test_ordinary_words_stay(text):
    assert respelled(text) == text


@given(st.integers(1, 10**12 - 1))
def test_any_amount_in_kanji_is_its_number(number):
    def below_ten_thousand(n):
        digits = zip(f"{n:04}", ("千", "百", "十", ""), strict=True)
        return "".join("〇一二三四五六七八九"[int(digit)] + power for digit, power in digits if digit != "0")

    groups = ((number // 10**8, "億"), (number // 10**4 % 10**4, "万"), (number % 10**4, ""))
    assert respelled("".join(below_ten_thousand(n) + power for n, power in groups if n) + "円") == f"{number}円"


@given(st.text("0159.一十百千万億円年条令和元 rc+#/-ケ月"))
def test_any_text_can_be_respelled_and_marked(text):
    assert all(0 <= start < end <= len(text) for start, end in marks(respelled(text), text))


def test_each_spelling_finds_the_others(load):
    decoys = ["令和5年度", "3,000円", "十五日", "6か月", "渡部", "Cの開発", "C++の開発", "C#の開発"]
    index = load([f"{spellings[0]}、の件" for spellings in SAME] + decoys)
    for number, spellings in enumerate(SAME):
        assert {found(index, spelling)[0] for spelling in spellings} == {f"d{number}"}, spellings
    assert [index.search(name).hits[0].text for name in ("C", "C++", "C#")] == decoys[-3:]
    assert "d0" in found(index, "令和", mode="bm25")


def test_all_of_the_words_beat_a_short_passage_that_repeats_a_folders_name(folder):
    rules = (
        "# 就業規則\n\nヘルシーテック株式会社\n\n## 採用\n\n" + "新たに採用した者には、三か月の試用期間を設ける。" * 3
    )
    others = {f"{name}/{n}.txt": f"第{n}の規則の話。" for n in range(4) for name in ("港運輸", "ヘルシーテック")}
    assert (
        "三か月" in folder({"ヘルシーテック/規則.md": rules, **others}).search("ヘルシーテック 試用期間").hits[0].text
    )


def test_neighbouring_words_beat_the_same_words_apart(load):
    index = load(["期限の変更と申請", "変更の期限と申請"])
    assert [found(index, query)[0] for query in ("期限の変更", "変更の期限")] == ["d0", "d1"]


def test_a_quoted_number_is_found_beyond_the_candidates(load):
    index = load([*(f"休暇の申請 {n}" for n in range(30)), "備品は2,345円"])
    assert found(index, '"2345" 休暇の申請', k=2, candidates=2) == ["d30"]


def test_a_cited_article_is_marked_whole():
    text = "第三十九条　前条第三項の検査、第一号"
    assert [text[a:b] for a, b in marks("労働基準法第39条", text)] == ["第三十九条"]


def test_marks_are_on_the_other_spelling():
    text = "令和6年度は渡邊さんにC++で三万円"
    assert [text[a:b] for a, b in marks("2024年度 渡辺 C++ 30,000円", text)] == ["令和6年度", "渡邊", "C++", "三万円"]


@pytest.mark.parametrize(
    ("query", "deciding"),
    [
        ("A4用紙の発注", []),
        ("CO2の排出量", []),
        ("Windows10の更新でエラー", []),
        ("R6年度の予算と2024-04-01の会議", []),
        ("A4とは何ですか", ["a4"]),
        ("洗濯機にエラーE4が出る", ["e4"]),
        ("E03が出た", ["e03"]),
        ("Windows10でXR-200Bを使う", ["xr200b"]),
    ],
)
def test_a_word_with_a_digit_is_not_a_code(query, deciding):
    assert Query(query).deciding_codes == deciding


@pytest.mark.parametrize("model", ["none", MINILM])
def test_a4_does_not_outrank_all_else(load, model):
    topics = ["報告書", "議事録", "履歴書", "申請書", "図面", "ポスター"]
    index = load(["コピー用紙の発注方法", *(f"{topic}はA4で作成する。" for topic in topics)], model)
    assert found(index, "A4用紙の発注")[0] == "d0"


def test_a_code_above_a_table_names_its_rows_and_a_code_in_a_row_does_not(index):
    def cells(sheet, row, text, **fields):
        place = Section(0, location=f"sheet {sheet}, row {row}")
        return Document(text, id=f"{sheet}{row}", title=sheet, sections=(place,), metadata=fields)

    for sheet, table in (("企業", "COMPANY_MST"), ("部署", "SECTION_MST")):
        columns = {"名称": "NAME_FULL", "郵便番号の桁数": f"ZIP_{table[:3]}", "設立年月日": "SINCE_YMD"}
        rows = [cells(sheet, n, f"{name} {code}", name=name) for n, (name, code) in enumerate(columns.items(), 5)]
        index.add([cells(sheet, 1, f"物理テーブル名: {table}"), *rows], model="none")
    assert "COMPANY_MST" in index.search("COMPANY_MST").hits[0].text
    row = index.search("COMPANY_MST 企業の郵便番号の桁数", explain=True).hits[0]
    assert ("ZIP_COM" in row.text, row.explanation["first"]) == (True, "the query's code names its table")
    assert "NAME_FULL" in index.search("NAME_FULL 企業の郵便番号と設立年月日").hits[0].text


def test_names_of_files_and_folders_count_and_renaming_embeds_nothing(folder, tmp_path):
    index = folder(
        {
            "001018385.md": "# モデル就業規則\n\n始業は九時とする。",
            "正社員/休暇.txt": "夏季休暇は五日とする。",
            "契約社員/休暇.txt": "夏季休暇は二日とし、八月のうちに取るものとする。",
            "嘱託/休暇.txt": "夏季休暇は三日とする。",
        },
        MINILM,
    )
    assert found(index, "001018385")[0] == found(index, "001018385", mode="bm25")[0] == "docs/001018385.md"
    for name in ("正社員", "契約社員", "嘱託"):
        assert found(index, f"{name}の夏季休暇")[0] == f"docs/{name}/休暇.txt"
    (tmp_path / "docs/嘱託").rename(tmp_path / "docs/顧問")
    assert index.ingest(tmp_path / "docs").embedded == 0
    assert found(index, "顧問", mode="bm25") == ["docs/顧問/休暇.txt"]


def test_a_quoted_phrase_is_in_every_hit(load):
    index = load(
        ["当社の情報管理責任者は総務部長が務める。", "管理責任者は情報管理を行う。", "情報管理の責任者。"], MINILM
    )
    for mode in ("hybrid", "bm25", "dense"):
        assert found(index, '"情報管理責任者"', mode=mode) == found(index, "“情報管理責任者” 部長", mode=mode) == ["d0"]
    nothing = index.search('"責任者の情報"')
    assert nothing.hits == []
    assert "in quotes" in nothing.hints[0]
    assert len(found(index, "「情報管理責任者」")) == 3


def test_quoting_finds_exactly_the_passages_with_the_phrase(load):
    chance = random.Random(0)
    words = ["休暇", "申請", "サーバー", "する", "第六十六条", "三万円", " backup ", "の"]
    texts = ["".join(chance.choices(words, k=8)) for _ in range(400)]
    index = load(texts)
    for phrase in ["休暇申請休暇", "暇のサーバ", "するの", "申請第六十", "backup 休暇", "円休"]:
        holders = {f"d{n}" for n, text in enumerate(texts) if phrase.replace(" ", "") in text.replace(" ", "")}
        assert set(found(index, f'"{phrase}"', k=400)) == holders != set()
        assert len(found(index, f'"{phrase}"', k=2)) == min(2, len(holders))


def test_synonyms_take_effect_with_no_reindexing(folder, tmp_path):
    index = folder(
        {"a.txt": "育児休業は子が一歳になるまで取れる。", "b.txt": "教育は休日に行う。", "c.txt": "体育の日は休む。"}
    )
    assert found(index, "育休")[0] != "docs/a.txt"
    report = index.ingest(tmp_path / "docs", synonyms=write(tmp_path / "same.txt", "育休,育児休業\n"))
    assert (report.chunks, found(index, "育休")[0]) == (0, "docs/a.txt")


def test_a_synonym_is_a_whole_word():
    groups = [["PC", "パソコン"], ["パス", "経路"]]
    assert synonyms.of("ＰＣの購入", groups) == ["パソコン"]
    assert synonyms.of("PCR検査とパスポート", groups) == synonyms.of("PCやパソコン", groups) == []


def test_the_model_reads_mended_text(load, monkeypatch):
    assert mended("\u2f47本の部\u2ed1 ｶﾞｲﾄﾞ テ\u3099ータ") == "日本の部長 ガイド データ"
    assert mended("ＡＢＣ①（㈱）") == "ＡＢＣ①（㈱）"
    read, embed = [], Embedder._embed

    def recording(self, prefix, texts, **how):
        read.extend(texts)
        return embed(self, prefix, texts, **how)

    monkeypatch.setattr(Embedder, "_embed", recording)
    assert load(["\u2f47本のテ\u3099ータ"], MINILM).search("\u2f47本").hits[0].text == "\u2f47本のテ\u3099ータ"
    assert {"日本のデータ", "日本"} <= set(read)
