"""The edition in force goes first, and nothing is taken for an edition that is none."""

import os

import pytest

from kit import CROSS_ENCODER, found, write
from ragpipe import Caller
from ragpipe.lexical.editions import name_of


def rule(price, opening="", end=""):
    # The cheaper and older rule is the shorter, so BM25 alone prefers it.
    more = "繁忙期は部長の承認を得る。" * (price > 8000)
    return f"# 出張旅費規程\n\n{opening}\n\n## 第3条（宿泊費）\n\n宿泊費の上限は{price}円とする。{more}\n\n{end}"


PAIRS = {
    "a": ("旧版/規程.md", "規程.md"),
    "b": ("規程_v2.md", "規程_v10.md"),
    "c": ("規程.md", "規程 第2版.md"),
    "d": ("FY2023/規程.md", "FY2024/規程.md"),
    "e": ("規程_H30.md", "規程_R2.md"),
    "f": ("規程_改定案.md", "規程.md"),
    "g": ("規程.md", "【最新】規程.md"),
    "h": ("old/規程_20240401.md", "規程.md"),
}


def test_the_one_in_force_is_first_whatever_the_files_times_say(folder, tmp_path):
    files = {f"{key}/{name}": rule(price) for key, pair in PAIRS.items() for name, price in zip(pair, (8000, 12000))}  # noqa: B905
    files |= {"i/scan1.md": rule(8000, "2019年4月1日施行"), "i/kitei.md": rule(12000, "令和7年4月1日改定")}
    files |= {
        "j/規程_修正.md": rule(8000, end="説明。" * 120 + "\n\n## 附則\n\n2019年4月1日から施行する。"),
        "j/規程.md": rule(12000, end="説明。" * 120 + "\n\n## 附則\n\n2025年4月1日から施行する。"),
        "l/規程.md": rule(8000, "1985年に創業し、2012年には社員が百名になった。"),
        "l/規程2018.md": rule(12000, "1985年に創業した。"),
        "k/規程_2099.md": rule(8000, "2099年4月1日施行"),
        "k/規程_2020.md": rule(12000, "2020年4月1日施行"),
    }
    for name, text in files.items():
        os.utime(write(tmp_path / "docs" / name, text), (1e9, 1e9 if "12000" in text else 1.7e9))
    index = folder({})
    for key in "abcdefghijkl":
        for query in ("宿泊費の上限", "出張旅費規程 第3条"):
            new, old = (hit for hit in index.search(query, folder=f"docs/{key}").hits if "上限" in hit.text)
            assert ("12000" in new.text, new.versions, new.superseded) == (True, (old.source,), False), (key, query)
            assert (old.versions, old.superseded) == ((new.source,), True)
    for key, query in {"a": "旧規程の", "b": "v2の", "d": "2023年度の", "e": "2019年の", "i": "平成31年の"}.items():
        assert index.search(f"{query}宿泊費の上限", folder=f"docs/{key}").hits[0].superseded, key
    assert not index.search("古い宿の宿泊費の上限", folder="docs/a").hits[0].superseded
    hit = index.search("宿泊費の上限", folder="docs/i").hits[0]
    assert (hit.date, hit.modified[:7]) == ("2025-04-01", "2001-09")
    assert ", 2019-04-01, superseded)" in index.context("宿泊費の上限", folder="docs/i").text


def test_a_series_gives_its_latest_unless_only_an_earlier_one_has_the_answer(folder):
    def minutes(n):
        special = "駐輪場を移すことを決めた。" * (n == 2)
        status = f"## 採用の状況\n\n応募は{n}名。{'なお続く。' * (n // 4)}"
        return f"# 定例会 {n}\n\n日時: 2024年{n}月5日\n\n{status}\n\n## ほか\n\n{special}"

    index = folder({f"minutes{n}.md": minutes(n) for n in range(1, 13)})
    asked = {"採用の状況": 12, "前回の採用の状況": 12, "2024年3月の採用の状況": 3, "第5回の採用の状況": 5, "駐輪場": 2}
    assert {query: found(index, query)[0] for query in asked} == {q: f"docs/minutes{n}.md" for q, n in asked.items()}
    assert index.search("採用の状況").hits[0].versions == tuple(f"docs/minutes{n}.md" for n in range(11, 0, -1))


def test_a_fiscal_year_ends_in_march(folder):
    index = folder({f"2025年度/{month}月_議事録.md": f"議題は予算その{month}。" for month in (4, 12, 1, 3)})
    for query in ("最新の議題", "2025年度の議題"):
        assert found(index, query) == [f"docs/2025年度/{month}月_議事録.md" for month in (3, 1, 12, 4)]


def test_files_that_only_look_alike_are_no_versions(folder):
    files = {
        "大阪/規程_2023.md": rule(1),
        "東京/規程_2024.md": rule(2),
        "手順1.md": rule(3),
        "手順2.md": rule(4),
        "規程(正社員).md": rule(5, "2019年4月1日施行"),
        "規程(パート).md": rule(6, "2025年4月1日施行"),
        "別紙1.md": rule(9, "2025年4月1日"),
        "別紙2.md": rule(10, "2025年4月5日"),
        "scan_20250601.md": "# 契約書\n\n宿泊費の上限。",
        "scan_20250702.md": "# 保険の通知\n\n宿泊費の上限は別。",
        "契約.md": rule(7),
        "契約.txt": rule(8),
    }
    hits = folder(files).search("宿泊費の上限", 20).hits
    assert {hit.source for hit in hits} == {f"docs/{name}" for name in files}
    assert not any(hit.versions or hit.superseded for hit in hits)


def test_a_hidden_version_does_not_count(folder):
    index = folder({"規程_v1.md": rule(8000), "規程_v2.md": "---\nacl: [hr]\n---\n" + rule(12000)})
    for _ in range(2):
        insider = index.search("宿泊費の上限", caller=Caller(groups=("hr",))).hits[0]
        assert (insider.source, insider.versions) == ("docs/規程_v2.md", ("docs/規程_v1.md",))
        outsider = index.search("宿泊費の上限").hits[0]
        assert (outsider.source, outsider.versions, outsider.superseded) == ("docs/規程_v1.md", (), False)


def test_files_of_rows_have_versions_and_a_time(folder):
    index = folder({"価格表_2023.csv": "品名,価格\n机,100\n椅子,50\n", "価格表_2024.csv": "品名,価格\n机,120\n棚,70\n"})
    hit = index.search("机の価格").hits[0]
    assert (hit.source, hit.versions, bool(hit.modified)) == ("docs/価格表_2024.csv", ("docs/価格表_2023.csv",), True)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("旧本社/地図.md", "新本社/地図.md"),
        ("設計書_WA10101.xlsx", "設計書_WA10102.xlsx"),
        ("提案書.md", "提書.md"),
        ("画面_0101.xlsx", "画面_0102.xlsx"),
    ],
)
def test_names_of_different_things_stay_different(one, other):
    assert (name_of(one).folder, name_of(one).stem) != (name_of(other).folder, name_of(other).stem)


@pytest.mark.parametrize(
    ("earlier", "later", "day"),
    [
        ("名簿R51212", "名簿R070626", "12月12日"),
        ("D1_0613議事録", "D1_0628議事録", "6月13日"),
        ("日報 5月9日", "5月18日 日報", "5月9日"),
    ],
)
def test_a_day_in_a_name_orders_a_series_and_can_be_asked_for(folder, earlier, later, day):
    index = folder({f"{later}.txt": "担当は佐藤とする。", f"{earlier}.txt": "担当は鈴木。担当の任期\n令和9年6月まで"})
    hit = index.search("担当").hits[0]
    assert (hit.source, list(hit.versions)) == (f"docs/{later}.txt", [f"docs/{earlier}.txt"])
    assert index.search(f"{day}の担当").hits[0].source == f"docs/{earlier}.txt"


def test_neither_a_suffix_nor_the_end_of_an_unknown_word_is_taken_for_a_word(folder):
    index = folder({"一覧.txt": "次の行に書く。行と列。"})
    assert (index.search("一覧.txt").missing, index.search("一覧 txt").missing) == ((), ("txt",))
    assert (index.search("ぎょう").corrected, index.search("ざんぎょう").corrected) == ({"ぎょう": "行"}, {})


def test_a_reply_that_only_quotes_is_a_copy_and_one_that_adds_is_not(folder):
    said = "式典の駐車場は、第二工場の東側を使ってください。"
    replies = {"thanks.txt": f"承知しました。\n\n> {said}", "adds.txt": f"西側に変更します。\n\n> {said}"}
    hits = (
        folder({"first.txt": f"皆さま\n\n{said}\n\n" + "よろしくお願いします。" * 9, **replies})
        .search("式典の駐車場")
        .hits
    )
    assert {hit.source for hit in hits} == {"docs/first.txt", "docs/adds.txt"}
    assert [copy for hit in hits for copy in hit.copies] == ["docs/thanks.txt"]


def test_a_reranker_does_not_put_the_old_version_back(new_index, tmp_path):
    said = "# Travel\n\n## Hotels\n\nThe hotel limit is {} yen a night.{}"
    write(tmp_path / "docs/old/travel.md", said.format(8000, ""))
    write(tmp_path / "docs/travel.md", said.format(12000, " Ask a manager before booking in the busy season."))
    index = new_index()
    index.ingest(tmp_path / "docs", model="none")
    hits = index.search("What is the hotel limit a night?", rerank=CROSS_ENCODER, explain=True).hits
    assert [(hit.superseded, hit.explanation["retrievers"]["rerank"]["rank"]) for hit in hits] == [
        (False, 2),
        (True, 1),
    ]


def test_numbered_things_are_no_versions_and_numbered_minutes_are(folder):
    def page(title, number):
        return f"# {title}\n\n2025年{number}月1日 更新\n\n定員は{number}0名。"

    titles = {
        "a/会議室{}": "会議室{} 利用案内",
        "b/会議室{}": "利用案内",
        "c/room{}": "Room {}",
        "d/会議室{0}_202{0}": "案内",
    }
    titles |= {"e/議事録{}": "定例会", "f/規程{}": "会場規程"}
    files = {f"{name.format(n)}.md": page(title.format(n), n) for name, title in titles.items() for n in range(1, 5)}
    hits = folder(files).search("定員", 30).hits
    assert {hit.source[5] for hit in hits if hit.versions} == {"e", "f"}
    assert {hit.source[5] for hit in hits} == set("abcdef")


def test_a_mail_thread_is_a_series(folder):
    def mail(subject, hour, text):
        head = f"From: a@example.com\nSubject: {subject}\nDate: Tue, 1 Apr 2025 {hour}:00:00 +0900\n"
        return f"{head}Content-Type: text/plain; charset=utf-8\n\n{text}\n"

    mails = {
        "c.eml": mail("Party 1", 10, "懇親会の会場は本館です。"),
        "a.eml": mail("Re: Party 1", 11, "懇親会の会場は別館にします。"),
        "b.eml": mail("RE: Re: Party 1", 12, "懇親会の会場は、やはり新館になりました。"),
        "other.eml": mail(
            "Re: Party 2", 13, "こちらの懇親会について、会場は来月にあらためて皆さんと決めたいと思います。"
        ),
    }
    index = folder(mails)
    assert sorted(found(index, "会場", where="date>=2025-04-01T11:30+09:00")) == ["docs/b.eml", "docs/other.eml"]
    hits = index.search("懇親会の会場").hits
    assert (hits[0].source, hits[0].versions) == ("docs/b.eml", ("docs/a.eml", "docs/c.eml"))
    assert [hit.versions for hit in hits if hit.source == "docs/other.eml"] == [()]


def test_a_meeting_or_branch_that_is_not_there_is_flagged(folder):
    files = {f"第{n}回_議事録.md": f"# 定例会\n\n議題は予算。参加者は12名、札幌から{n}名。" for n in (1, 2, 3)}
    files |= {
        f"{city}支店/避難.md": f"# 避難経路\n\n避難経路は{way}の階段。"
        for city, way in (("大阪", "東"), ("福岡", "西"))
    }
    index = folder(files | {"休暇.md": "# 有給休暇\n\n有給休暇の日数は、どの支店でも20日。札幌も同じ。"})
    for query, missing in {"第12回の議題": ("第12回",), "札幌支店の避難経路": ("札幌支店",)}.items():
        result = index.search(query)
        assert (result.doubtful, result.missing, bool(result.hits)) == (True, missing, True)
    for query in ("第2回の議題", "大阪支店の避難経路", "支店の避難経路", "札幌支店の有給休暇の日数"):
        result = index.search(query)
        assert (result.doubtful, result.missing) == (False, ()), query
