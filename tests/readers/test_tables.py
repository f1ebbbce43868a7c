import csv
import io
import random
from datetime import date, datetime, timedelta

import pytest
from openpyxl import Workbook
from openpyxl.comments import Comment

from ragpipe.records import Failure

CLEAN = 'id,text,acl\n00123,"机, 椅子",hr\n2,髙橋①,\n'
RECORDS = [("00123", "机, 椅子", {"acl": "hr"}), ("2", "髙橋①", {"acl": ""})]


def summary(items):
    return [item if isinstance(item, Failure) else (item.id, item.text, item.metadata) for item in items]


def workbook(*rows):
    book = Workbook()
    book.active.title = "料金"
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("cp932"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "id\ttext\tacl\r\n00123\t机, 椅子\thr\r\n2\t髙橋①\t\r\n".encode("utf-16"),
        "id;text;acl\n00123;机, 椅子;hr\n2;髙橋①;\n",
        'sep=;\n ID ; Text ; ACL\n="00123"; 机, 椅子 ;hr\n;;\n2;髙橋①;\n',
        "備品一覧,,\n\n作成者,総務,\n,,\n" + CLEAN,
        "備品一覧,総務部,2026-04-01\n" + CLEAN,
        CLEAN.replace("2,髙", "id,text,acl\n2,髙"),
    ],
    ids=range(9),
)
def test_a_table_as_people_save_it(files, content):
    assert summary(files.read("a.csv", content)) == RECORDS


def test_cp932_after_kilobytes_of_ascii(files):
    content = "name,count\n" + "desk,1\n" * 800 + "机,2\n"
    last = files.read("a.csv", content.encode("cp932"))[-1]
    assert (last.text, last.place) == ("name: 机\ncount: 2", "line 802")


def test_without_a_text_column_each_row_carries_its_column_names(files):
    document = files.one("a.csv", 'よくある質問\n\n質問,回答,回答,acl\nいつ？,"明日\n以降",,hr\n')
    assert (document.text, document.metadata["acl"]) == ("質問: いつ？\n回答: 明日\n以降", "hr")
    assert files.locate(document, "質問") == (("よくある質問",), "line 4")


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("一覧\n\n品名,数量\n机,2\n", ["品名: 机\n数量: 2"]),
        (",品名,色\n0,机,白\n1,棚,黒\n", ["0\n品名: 机\n色: 白", "1\n品名: 棚\n色: 黒"]),
        (
            "いつ？,明日。\nどこ？,本社。\n",
            ["いつ？\n明日。", "どこ？\n本社。"],
        ),
        ("text\na; b\nc\nd\n", ["a; b", "c", "d"]),
        ("列,型\ntenant_id,text型\nid,整数\n", ["列: tenant_id\n型: text型", "列: id\n型: 整数"]),
        ("注" * 300 + "\n品名,数量\n机,2\n", ["注" * 300, "品名: 机\n数量: 2"]),
        ("ひとこと\n", ["ひとこと"]),
        ("id,text\n", []),
    ],
    ids=range(8),
)
def test_finding_the_header(files, content, texts):
    assert [document.text for document in files.read("a.csv", content)] == texts


@pytest.mark.parametrize("row", ["2,a,b,hr", "2,a,,", "2,hr", '2,"a"b,hr'])
def test_a_shifted_row_fails_alone(files, row):
    first, failure, last = files.read("a.csv", f"id,text,acl\n1,a,hr\n{row}\n3,c,hr\n")
    assert (first.id, failure.source, last.id) == ("1", "line 3", "3")


def test_an_unclosed_quote_swallows_nothing_in_silence(files):
    (failure,) = files.read("a.csv", 'acl,text\n,"public\nhr,secret\n')
    assert "not closed by line 3" in failure.reason


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("text,acl,ACL \na,hr,\n", "twice"),
        ("acl,hr\n\n質問,回答,備考\na,b,c\n", "header"),
        ("acl,hr,\n\n質問,回答,備考\na,b,c\n", "header"),
        ("作成者,総務\n質問,acl\nいつ,hr\n", "second header"),
        ("品名,数量,色\n机,2,白\n\nacl,質問,回答\nhr,いつ,明日\n", "second header"),
    ],
)
def test_an_access_column_is_never_overlooked(files, content, reason):
    assert reason in files.refusal("a.csv", content)


def test_a_column_that_an_option_names_must_exist(files):
    assert "the fields are id, text, acl" in files.refusal("a.csv", CLEAN, text_field="本文")


def test_any_written_table_reads_back(files):
    for seed in range(100):
        chance = random.Random(seed)
        texts = ["机" + "".join(chance.choices('あa ,;\t|"\n', k=8)) + "。" for _ in range(chance.randint(1, 5))]
        rows = [[f"{number:03}", text, chance.choice(["", "hr", "a,b"])] for number, text in enumerate(texts)]
        out = io.StringIO()
        csv.writer(out, delimiter=chance.choice(",;\t")).writerows([["id", "text", "acl"], *rows])
        content = out.getvalue().encode(chance.choice(["utf-8", "utf-16", "cp932"]))
        assert summary(files.read("a.csv", content)) == [(a, b, {"acl": c}) for a, b, c in rows], seed


def test_cells_read_as_a_person_sees_them(files):
    book = workbook(
        ["料金表"],
        [],
        ["id", "文字", "書式", "郵便", "日", "時刻", "率", "和", "長さ", "誤り"],
        [1200, "00123", 123, 600001, date(2026, 4, 1), datetime(2026, 4, 1, 9, 30), 0.125, 0.1 + 0.2],
    )
    book.active["I4"], book.active["J4"] = timedelta(hours=30), "#N/A"
    for cell, code in {"C4": "00000", "D4": "000\\-0000", "G4": "0.0%"}.items():
        book.active[cell].number_format = code
    document = files.one("a.xlsx", book)
    assert (document.id, document.place) == ("1200", "sheet 料金, row 4")
    assert [line.split(": ")[1] for line in document.text.split("\n")] == [
        *("1200", "00123", "00123", "060-0001", "2026-04-01", "2026-04-01T09:30:00", "12.5%", "0.3", "30:00:00", "#N/A")
    ]


def test_a_sheet_of_prose_is_one_document(files):
    book = workbook(["議事録"], ["日時", "4月1日"], ["場所", "本社"], [], *([f"議題{n}を話した。"] for n in range(60)))
    document = files.one("a.xlsx", book)
    assert document.text.startswith("議事録\n日時 | 4月1日\n場所 | 本社\n議題0を話した。")
    assert files.locate(document, "議題59") == ((), "sheet 料金, row 62")
    book.active.append(["質問", "acl"])
    assert "second header" in files.read("a.xlsx", book)[-1].reason


def test_a_merged_or_uncomputed_acl_is_not_blank(files):
    book = workbook(["一覧"], ["text", "acl"], ["a", "hr"], ["b"], ["c", "=B3"])
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("B3:B4")
    assert [document.metadata["acl"] for document in files.read("a.xlsx", book)] == ["hr", "hr", "=B3"]


def test_a_bad_sheet_fails_alone_and_comments_are_read(files):
    book = workbook(["text", "acl", "acl"], ["a", "hr", ""])
    other = book.create_sheet("備品")
    other["B3"], other["B4"] = "text", "机"
    other["B4"].comment = Comment("要確認", "総務")
    failure, row, notes = files.read("a.xlsx", book)
    assert (failure.source, row.text, row.place, notes.text) == ("sheet 料金", "机", "sheet 備品, row 4", "B4: 要確認")


def test_comments_on_a_restricted_sheet_do_not_become_public(files):
    book = workbook(["text", "acl"], ["a", "hr"])
    book.active["A2"].comment = Comment("秘密", "総務")
    assert files.read("a.xlsx", book)[1].source == "sheet 料金, notes"
    assert not any("秘密" in getattr(item, "text", "") for item in files.read("a.xlsx"))
