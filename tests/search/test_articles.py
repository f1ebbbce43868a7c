import pytest

from kit import MINILM, found
from ragpipe.lexical import articles

ACT = """労働基準法

目次
第一章　総則（第一条―第五条）
第四章　休暇（第三十九条）

第一章　総則

（目的）
第一条　この法律は、労働条件の最低の基準を定める。

（届出）
第五条　使用者は、事業を始めたときは届け出なければならない。{filler}
２　届出は書面で行う。{filler}
３　届出には図面を添える。{filler}
４　届出を変えるときも同じとする。{filler}
５　届出の控えは三年間保存する。{filler}
６　虚偽があれば取り消すことができる。{filler}
７　細目は省令で定める。

第四章　休暇

（年次有給休暇）
第三十九条　使用者は、六箇月間継続勤務した労働者に十労働日の休みを与えなければならない。

（時季）
第三十九条の二　休みは請求された時季に与える。

（罰則）
第百十九条　労働基準法第三十九条、第三十九条の二に違反した者は、第三十九条の例により罰する。

附　則

（経過措置）
第一条　この法律は公布の日から施行する。
""".format(filler="この手続は所轄の行政官庁が定める様式によるものとする。" * 20)
RULES = (
    "# 就業規則\n\n## 第1条（目的）\n\n{0}の服務を定める。\n\n## 第39条（駐車場）\n\n{0}の駐車場は許可を得て使う。\n"
)
LEAVE = "# 休暇の案内\n\n年次有給休暇の付与日数は勤続年数で決まる。\n"
COMPANIES = {"青葉商事/規則.md": RULES.format("甲"), "港運輸/規則.md": RULES.format("乙"), "休暇.md": LEAVE}

FIRST = {
    "労働基準法第39条": "六箇月間",
    "第三十九条 労働基準法": "六箇月間",
    "労基法39条には何が書いてある？": "六箇月間",
    "労働基準法三十九条": "六箇月間",
    "駐車場の許可について調べていますが、改正労働基準法の第３９条はどう定めていますか": "六箇月間",
    "労働基準法第39条の2": "請求された時季",
    "労働基準法第1条": "最低の基準",
    "労働基準法附則第1条": "公布の日",
    "労働基準法第5条": "事業を始めた",
    "労働基準法第5条 図面": "図面を添える",
    "事業を始めたときの届出を書面で行いましたが、労働基準法第5条第6項ではどうなるのか教えてください": "虚偽があれば",
    "港運輸 就業規則 第39条": "乙の駐車場",
    "青葉商事の就業規則第39条": "甲の駐車場",
}


@pytest.mark.parametrize("model", ["none", MINILM])
def test_the_cited_article_is_first(folder, model):
    index = folder({"労働基準法.txt": ACT, **COMPANIES}, model)
    for query, words in FIRST.items():
        for options in ({}, {"fusion": "rrf"}):
            hits = index.search(query, **options).hits
            assert words in hits[0].text, query
            assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    hits = index.search("労働基準法第39条", explain=True).hits
    assert hits[0].explanation["first"] == "it is the cited article"
    assert all(0 <= hit.score <= 1 for hit in hits)


def test_with_no_name_every_such_article_comes_before_what_cites_it(folder):
    hits = folder({"労働基準法.txt": ACT, **COMPANIES}).search("第39条").hits
    assert [articles.articles_of(hit.headings, "") for hit in hits[:3]] == [["第39条"]] * 3
    assert "罰する" in hits[3].text


@pytest.mark.parametrize("model", ["none", MINILM])
def test_another_documents_article_does_not_stand_in_for_an_absent_act(folder, model):
    assert found(folder(COMPANIES, model), "労働基準法第39条 年次有給休暇の付与日数")[0] == "docs/休暇.md"


def test_the_rest_of_the_question_chooses_among_articles_of_one_number(folder):
    index = folder(
        {
            "a.md": "# 就業規則\n\n## 第8条（駐車場）\n\n許可を得て使う。\n",
            "b.md": "# モデル就業規則\n\n## 第8条（賃金の支払日）\n\n毎月末に支払う。\n",
            "c.md": "# 労働基準法\n\n## 第八条\n\n削除\n",
            "d.md": "# 株式\n\n会社法に従う。\n\n## 別表第一\n\n単元の一覧。\n\n## 別表第十一\n\n別表の第1の備考。\n",
        }
    )
    assert [found(index, query)[0] for query in ("就業規則第8条", "就業規則第8条 賃金の支払日")] == [
        "docs/a.md",
        "docs/b.md",
    ]
    assert found(index, "パートの第8条")[0] != "docs/c.md"
    absent = index.search("会社法第8条")
    assert (absent.hits[0].source, "会社法" in absent.hints[0]) == ("docs/d.md", True)
    assert index.search("株式の別表第1").hits[0].headings[-1] == "別表第一"


def test_records_without_headings_are_articles_too(load):
    index = load(["第3条 第7条の届出を怠った者は、第7条により戒告とする。", "第7条 住所が変わったら届け出る。"])
    assert found(index, "第7条") == ["d1", "d0"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("労働基準法第36条と第37条2項", [("労働基準法", "第36条", None), ("労働基準法", "第37条", 2)]),
        ("「個人情報の保護に関する法律」第二十七条", [("個人情報の保護に関する法律", "第27条", None)]),
        ("ライセンス契約書（新素材編）の5条", [("ライセンス契約書", "第5条", None)]),
        ("申請の方法は本規程第3条の2項", [("", "第3条", 2)]),
        ("北1条西2丁目、四条の店、3条件", []),
    ],
)
def test_citations(query, expected):
    assert [(c.rule, c.article, c.paragraph) for c in articles.citations(query)] == expected


@pytest.mark.parametrize(
    ("asked", "name", "expected"),
    [
        ("個人情報保護法", "個人情報の保護に関する法律", 2),
        ("賃金規定", "賃金規程", 2),
        ("憲法", "日本国憲法", 2),
        ("安衛法", "労働安全衛生法", 1),
        ("港運輸就業規則", "就業規則", 1),
        ("民法", "民事訴訟法", 0),
        ("会社法", "会社更生法", 0),
        ("健康保険法", "国民健康保険法", 0),
        ("労働基準法", "労働基準法施行規則", 0),
    ],
)
def test_names_of_rules(asked, name, expected):
    assert articles.likeness(asked, name) == expected


def test_what_a_heading_is():
    assert articles.articles_of(["5条（監査）", "＜解説＞"], "第9条 を見る。") == ["第5条"]
    assert articles.articles_of(["第二十九条から第三十一条まで 削除"], "") == ["第29条", "第30条", "第31条"]
    assert articles.articles_of(["【第4条1項変更オプション】", "第12条の2の適用", "第5条に関する注意"], "") == []
    assert articles.articles_of([], "第1条 目的\n第2条 定義\n") == []


def test_paragraphs_that_have_no_numbers_are_counted():
    passages = ["第九条　一つ目。\n二つ目は次のとおり。\n　一　号である。", "三つ目。\n表\t値", "四つ目。"]
    assert [articles.passage_with_paragraph(passages, n) for n in range(1, 6)] == [0, 0, 1, 2, None]
