"""What a row says besides its own cells, and what it must not be made to say."""

import pytest
from openpyxl.styles import Border, PatternFill, Side

from ragpipe.chunking import chunk

LINE = Side("thin")


def table(*rows):
    return "<table>" + "".join("<tr><td>" + row.replace("|", "<td>") for row in rows) + "</table>"


@pytest.mark.parametrize(
    ("rows", "last"),
    [
        (["稟議|○|○|○", "出張|○||", "採用|||○"], "採用 |  |  | ○"),
        (["会員ID|user_id", "氏名|name", "住所|address", "趣味|hobby"], "趣味 | hobby"),
        (
            ["区分|宿泊費|日当", "役員|実費精算|別途協議", "部長|9,000|3,000", "課長|8,000|2,000"],
            "区分: 課長 | 宿泊費: 8,000 | 日当: 2,000",
        ),
        (["|前期|当期", "|千円|千円", "売上|100|200", "|人|人", "社員|30|40"], "社員 | 前期 人: 30 | 当期 人: 40"),
        (["|前期|当期", "売上|100|200", "|国内|海外", "出荷|30|40", "返品|3|4"], "返品 | 国内: 3 | 海外: 4"),
        (["|2023年|2024年", "資産||", "\u3000現金|10|20", "\u3000土地|30|40"], "資産 > 土地 | 2023年: 30 | 2024年: 40"),
        (["|2023年|2024年", "資産||", "\u3000現金|10|20", "借入金|30|40"], "借入金 | 2023年: 30 | 2024年: 40"),
        (["|2023年|2024年", "現金|10|20", "預金||", "土地|30|40"], "土地 | 2023年: 30 | 2024年: 40"),
        (["|男|女", "平成22年|10|20", "\u3000\u300023|30|40"], "23 | 男: 30 | 女: 40"),
        (["|利益|増減", "|百万円|％", "前期|△80|―", "当期|△52|―"], "当期 | 利益 百万円: △52 | 増減 ％: ―"),
        (["|前期|当期", "年齢|58|59", "\u3000食料|700|710"], "食料 | 前期: 700 | 当期: 710"),
        (["|前期|当期", "利益|958|959", "\u3000配当|58|59", "\u3000消却|70|71"], "消却 | 前期: 70 | 当期: 71"),
        (
            ["|前期|当期", "支出|958|959", "\u3000住居|258|249", "\u3000食料|700|710"],
            "支出 > 食料 | 前期: 700 | 当期: 710",
        ),
        (["|前期|当期", "支出|958|959", "\u3000うち食料|700|710"], "支出 > うち食料 | 前期: 700 | 当期: 710"),
        (["品名|型式|色", "例|A-1|赤", "机|B-2|白"], "品名: 机 | 型式: B-2 | 色: 白"),
    ],
)
def test_the_last_row(files, rows, last):
    assert files.one("a.html", table(*rows)).text.split("\n")[-1] == last


def test_a_caption_heads_its_table_and_nothing_after_it(files):
    rows = (f"品目{number}|{number}00|{number}50" for number in range(1, 80))
    page = (
        f"<h1>概況</h1><p>好調だった。<p>表2 売上の内訳<p>（単位：千円）</p>{table('|前期|当期', *rows)}<p>来期も続く。"
    )
    first, *middle, last = chunk(files.one("a.html", page), 800)
    assert (first.headings, last.headings, last.text) == (("概況",), ("概況",), "来期も続く。")
    assert len(middle) > 1 and {item.headings for item in middle} == {("概況", "表2 売上の内訳", "（単位：千円）")}


def test_a_short_article_stays_in_one_chunk_with_its_table(files):
    page = "<p>第1条 日当は次のとおりとする。<p>（単位：円）</p>" + table("区分|金額", "部長|3,000", "課長|2,000")
    assert len(chunk(files.one("a.html", page), 800)) == 1


def rule_columns(sheet, last_row, width):
    """Lines between the columns and around the header, and none between the rows."""
    for row in sheet.iter_rows(1, last_row, 1, width):
        for cell in row:
            cell.border = Border(LINE, LINE, LINE if cell.row < 3 else None, LINE if cell.row == last_row else None)


def test_a_value_is_not_filled_down_into_the_empty_rows_of_a_form(files):
    book = files.workbook([["月", "件数", "備考"], ["1月", 120, "速報"], ["2月"], ["3月"]])
    rule_columns(book.active, 4, 3)
    assert [item.text for item in files.read("a.xlsx", book)] == [
        "月: 1月\n件数: 120\n備考: 速報",
        "月: 2月",
        "月: 3月",
    ]


def test_a_name_that_is_written_downwards_names_each_row_of_its_box(files):
    rows = [[None, "青森", 10, 1], ["東", "岩手", 20, 2], [None, "宮城", 30, 3], ["北", "秋田", 40, 4]]
    book = files.workbook([["地方", "県名", "件数", "死者"], *rows])
    rule_columns(book.active, 5, 4)
    assert [item.metadata["地方"] for item in files.read("a.xlsx", book)] == ["東北"] * 4


def test_the_first_row_of_a_form_is_no_header(files):
    book = files.workbook(
        [["種別", "入力", "相手先", "本社"], ["名称", "受注", "番号", "甲"], ["目的", "連携", "備考", "乙"]]
    )
    for cell in (*book.active["A"], *book.active["C"]):
        cell.fill = PatternFill("solid", fgColor="CCCCCC")
    assert files.text("a.xlsx", book).split("\n")[-1] == "目的: 連携 | 備考: 乙"


def test_the_same_row_on_two_sheets_is_kept_on_each(files):
    rows = [["品名", "価格"], ["机", 9000]]
    for book in (files.workbook(rows, rows), files.workbook(*[[["机", "東京"], [], *rows]] * 2)):
        for sheet in book:
            sheet["A1"].border = sheet["B1"].border = Border(LINE, LINE, LINE, LINE)
        text = files.text("a.xlsx", book)
        assert text.count("価格: 9000") == 2 and text.count("東京") in (0, 2)


@pytest.mark.parametrize(
    "line", ["(注) 包括利益 2025年3月期 12百万円 (5％)", "※金額は税込み", "●" + "各国の当局と協議を重ねている" * 3]
)
def test_a_note_or_a_point_above_a_table_is_no_caption(files, line):
    rows = (f"品目{number}|{number}00|{number}50" for number in range(1, 40))
    assert files.locate(files.one("a.html", f"<p>{line}</p>{table('|前期|当期', *rows)}"), "品目39")[0] == ()


def boxed(files, *boxes):
    """A sheet with a line around each range of cells."""
    book = files.workbook([])
    for place, value in boxes:
        first = book.active[place.partition(":")[0]]
        first.value, first.border = value, Border(LINE, LINE, LINE, LINE)
        if ":" in place:
            book.active.merge_cells(place)
    return book


def in_row(number, values, columns="ABCDEFGH"):
    return [(f"{column}{number}", value) for column, value in zip(columns, values, strict=False)]


@pytest.mark.parametrize(
    ("left", "right", "text"),
    [
        (("A2:D2", "申請者住所"), ("E2", "続柄"), "申請者氏名 | 電話番号\n申請者住所 | 続柄"),
        (("A2:C2", "山田"), ("D2:F2", "非公開"), "申請者氏名: 山田\n電話番号: 非公開"),
    ],
)
def test_a_row_heads_only_boxes_that_keep_to_its_lines(files, left, right, text):
    book = boxed(files, ("A1:C1", "申請者氏名"), ("D1:E1", "電話番号"), left, right)
    assert files.text("a.xlsx", book) == text


@pytest.mark.parametrize("day", [None, "2025-04-01"])
def test_a_tally_under_a_table_does_not_take_its_labels(files, day):
    boxes = in_row(1, ["機能", "番号", "操作", "確認内容", "結果", "確認日"])
    for number in range(2, 8):
        boxes += in_row(number, ["入力", 1 + number / 10, "押す", "警告が出る", "○", day])
    boxes += in_row(10, ["合格", 6], "EF") + in_row(11, ["未実施", 0], "EF")
    text = files.text("a.xlsx", boxed(files, *boxes))
    assert text.count("結果: ") == 6 and "合格 | 6\n未実施 | 0" in text


def test_a_total_under_a_gap_keeps_its_label(files):
    boxes = (
        in_row(1, ["品名", "単価", "数量", "金額"]) + in_row(2, ["机", 900, 2, 1800]) + in_row(3, ["棚", 500, 4, 2000])
    )
    assert files.read("a.xlsx", boxed(files, *boxes, ("A5", "合計"), ("D5", 3800)))[-1].text == "合計\n金額: 3800"


def test_a_schedule_has_days_and_weekdays_in_its_header(files):
    boxes = [("A1:A2", "内容"), ("B1:B2", "担当"), ("C1:D1", "予定日"), *in_row(2, ["開始", "終了"], "CD")]
    boxes += in_row(1, range(17, 24), "EFGHIJK") + in_row(2, "月火水木金土日", "EFGHIJK")
    boxes += in_row(3, ["設計", "佐藤", "4/17", "4/18"]) + in_row(4, ["製造", "鈴木", "4/19", "4/21"])
    last = files.read("a.xlsx", boxed(files, *boxes))[-1]
    assert last.text == "内容: 製造\n担当: 鈴木\n予定日 開始: 4/19\n予定日 終了: 4/21"


def test_a_label_keeps_the_order_of_the_header(files):
    page = table("|平成23年|平成24年", "|(2011)|(2012)", "昼|610|640", "夜|700|710")
    assert files.one("a.html", page).text.endswith("夜 | 平成23年 (2011): 700 | 平成24年 (2012): 710")


def test_the_number_of_an_item_names_no_group(files):
    page = table("|前期|当期", "1.||", "\u3000現金|10|20", "\u3000土地|30|40")
    assert files.one("a.html", page).text.split("\n")[-1] == "土地 | 前期: 30 | 当期: 40"


def test_the_first_row_of_a_half_filled_form_is_no_header(files):
    rows = [["システム名", None, "作成者", "user"], ["サブシステム名", None, "作成日", "2020/06/16"]]
    rows += [["スキーマ名", "public", "更新日"], ["論理テーブル名", None, "RDBMS", "PostgreSQL"]]
    book = boxed(files, *(box for number, row in enumerate(rows, 1) for box in in_row(number, row)))
    for cell in (*book.active["A"], *book.active["C"]):
        cell.fill = PatternFill("solid", fgColor="CCCCCC")
    assert files.text("a.xlsx", book).split("\n")[1] == "サブシステム名 |  | 作成日 | 2020/06/16"
