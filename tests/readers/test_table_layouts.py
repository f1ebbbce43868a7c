"""Tables as offices really lay them out."""

import pytest
from openpyxl.styles import Border, PatternFill, Side


def table(*rows):
    """Cells are parted by |. One that starts with * is shaded, and one that ends with > takes two columns."""

    def cell(text):
        return f"<td {'bgcolor=gray' * text.startswith('*')} colspan={1 + text.endswith('>')}>{text.strip('*>')}"

    return "<table>" + "".join("<tr>" + "".join(map(cell, row.split("|"))) for row in rows) + "</table>"


@pytest.mark.parametrize(
    ("rows", "last"),
    [
        (["初診|1,040点", "再診|600点"], "再診 | 600点"),
        (["基準内賃金|基本給", "基準外賃金|通勤手当"], "基準外賃金 | 通勤手当"),
        (["*日時|4月8日", "*場所|本社"], "場所: 本社"),
        (["*日時|*4月8日", "場所|本社", "担当者|山田"], "担当者 | 山田"),
        (["*品名|机|棚", "*価格|900円|700円"], "品名: 棚 | 価格: 700円"),
        (["区分|宿泊費>", "|国内|海外", "課長|12000|22000"], "区分: 課長 | 宿泊費 国内: 12000 | 宿泊費 海外: 22000"),
        (["年度|2023|2024", "売上|10億円|12億円"], "売上 | 2023: 10億円 | 2024: 12億円"),
        (["|1位|2位|3位", "男性|野球|水泳|柔道"], "男性 | 1位: 野球 | 2位: 水泳 | 3位: 柔道"),
        (["*原告|*SEC|*DOJ", "*被告|甲社|乙社"], "被告 | SEC: 甲社 | DOJ: 乙社"),
        (["*地域|*人口|*面積", "|千人|ha", "北部|12|340"], "地域: 北部 | 人口 千人: 12 | 面積 ha: 340"),
        (["*甲|*乙", "机|東京", "*棚|*大阪", "台|京都"], "台 | 京都"),
    ],
)
def test_a_label_is_given_only_where_it_is_evident(files, rows, last):
    assert files.one("a.html", table(*rows)).text.split("\n")[-1] == last


def test_several_tables_on_a_sheet(files):
    book = files.workbook([["手当", "金額"], ["通勤", 5000], ["住宅", 9000], [], ["事由", "日数"], ["結婚", 5]])
    book.active.title = "一覧"
    *_, last = files.read("規程.xlsx", book)
    assert (last.title, last.text, last.place) == ("規程 一覧", "事由: 結婚\n日数: 5", "sheet 一覧, row 6")


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [(4800, '#,##0"千円"', "4,800千円"), (4800000, '#,##0,"千円"', "4,800千円"), (-3, '0"日";"▲"0"日"', "▲3日")],
)
def test_a_number_keeps_its_unit(files, value, code, shown):
    book = files.workbook([["項目", "金額"], ["予算", value]])
    book.active["B2"].number_format = code
    record = files.one("a.xlsx", book)
    assert (record.text, record.metadata["金額"]) == (f"項目: 予算\n金額: {shown}", value)


def draw_box(sheet, row, first, last, text, *, shaded=False):
    """A cell of grid paper: borders around several squares, none of them merged."""
    line = Side("thin")
    for column in range(first, last + 1):
        cell = sheet.cell(row, column, text if column == first else None)
        cell.border = Border(line if column == first else None, line if column == last else None, line, line)
        cell.fill = PatternFill("solid", fgColor="CCCCCC") if shaded else PatternFill()


def test_grid_paper_with_a_title_block_on_each_sheet(files):
    book = files.workbook([], [])
    for sheet in book:
        draw_box(sheet, 1, 1, 4, "システム名", shaded=True)
        draw_box(sheet, 1, 5, 20, "受注管理")
        for row, texts in enumerate([("No.", "項目名", "桁数"), (1, "配送先", 8), (2, None, None)], 3):
            for (first, last), text in zip([(1, 2), (3, 14), (15, 20)], texts, strict=True):
                draw_box(sheet, row, first, last, text, shaded=row == 3)
    record = "No.: 1\n項目名: 配送先\n桁数: 8"
    assert [item.text for item in files.read("a.xlsx", book)] == ["システム名: 受注管理", record, record]


def test_a_note_above_an_access_header_is_no_label(files):
    book = files.workbook([["出典: 総務部"], ["品名", "価格", "acl"], ["机", 9000, "hr"], ["棚", 500, "hr"]])
    assert files.read("a.xlsx", book)[0].text == "品名: 机\n価格: 9000"
