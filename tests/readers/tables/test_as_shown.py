"""A sheet says what a person sees on it: no more, no less, and each thing by itself."""

import pytest

from ragpipe.readers.office.number_formats import in_place_of, shown_number, shown_text
from readers.tables.test_evidence import LAST_OF_LIST, LIST, html, sheet


@pytest.mark.parametrize(
    ("number", "code", "instead"),
    [
        (0, "#,##0;-#,##0;", ""),
        (0, "#,###", ""),
        (5, "\\ ", ""),
        (5, ";;;", ""),
        (-5, "0;;0", ""),
        (0, '0;-0;"-"', "-"),
        (0, '_(* #,##0_);_(* (#,##0);_(* "-"??_);_(@_)', "-"),
        (0, "\\(0.00\\);\\(\\-0.00\\);\\ \\ \\(* \\ \\ \\-\\)", "(-)"),
        (2, '[=1]"男";[=2]"女";General', "女"),
        (3, '[=1]"男";[=2]"女";General', None),
        (0, "0;;0", None),
        (-5, "0;@", None),
        (5, "@", None),
        (5, "#,###", None),
        (0, "[h]", None),
        (0, "General", None),
        (0, '0"a;b"', None),
    ],
)
def test_a_section_without_digits_stands_in_for_the_number(number, code, instead):
    assert in_place_of(number, code) == instead


def test_zero_and_text_have_sections_of_their_own():
    assert shown_number(0, '+0.0"円";-0.0"円";±0"円"') == "±0円"
    assert [shown_text("山田", code) for code in ('@" 様"', "0;0;0;", "0;0;", "@")] == ["山田 様", "", "山田", "山田"]


def test_a_sheet_that_shows_no_zeros_gives_none(files):
    book = files.workbook([["品名", "入庫", "出庫", "残高"], ["机", 0, 0, 3], ["棚", 4, 2, 2]])
    assert "入庫: 0\n出庫: 0" in files.text("a.xlsx", book)
    book.active.sheet_view.showZeros = False
    book.active["C2"].number_format = '0;-0;"-"'
    assert files.read("a.xlsx", book)[0].text == "品名: 机\n出庫: -\n残高: 3"


def test_an_access_group_that_its_format_hides_still_holds(files):
    book = files.workbook([["text", "acl"], ["給与表", "hr"]])
    plain = files.one("a.xlsx", book)
    book.active["B2"].number_format = "0;0;0;"
    assert files.one("a.xlsx", book).metadata["acl"] == plain.metadata["acl"] != ""


@pytest.mark.parametrize(
    "beside",
    [
        ["", "F~色は紺にする", "F~ロゴは左に置く"],
        ["", "E~色は紺にする", "E~ロゴは左に置く", "E~写真は使わない"],
        ["F*区分 G*内容", "F=色 G=紺", "F=ロゴ G=左", "F=写真 G=なし"],
    ],
    ids=["notes", "notes that touch", "a longer table"],
)
def test_what_stands_beside_a_table_is_read_apart(files, beside):
    items = sheet(files, *(f"{left} {right}" for left, right in zip([*LIST, ""], beside, strict=False)))
    assert LAST_OF_LIST in [item.text for item in items]
    assert any("ロゴ" in item.text for item in items)


def test_notes_on_the_left_are_neither_values_nor_a_caption(files):
    rows = ["A~方針 D~ページ一覧", "D*項目 E*内容", "A~ロゴ D=会社 E=概要", "D=事業 E=実績", "A~配色 D=採用 E=応募"]
    notes, *records = sheet(files, *rows)
    assert notes.text == "方針\nロゴ\n配色\nページ一覧"
    assert (records[-1].text, records[-1].sections[0].headings) == ("項目: 採用\n内容: 応募", ("ページ一覧",))


def test_a_spacer_column_and_a_remark_stay_in_their_rows(files):
    rows = ["F*内部", LIST[0] + " F*型", LIST[1] + " F=整数", LIST[2] + " F=文字"]
    assert any("address" in item.text and "文字" in item.text for item in sheet(files, *rows))
    assert sheet(files, *LIST[:2], LIST[2] + " F~←要確認")[-1].text == LAST_OF_LIST + "\n←要確認"


def test_the_names_of_empty_columns_are_kept(files):
    schedule = sheet(files, "A*タスク B*9月 C*10月 D*11月", "A=設計", "A=製造")
    assert schedule[0].text == "タスク | 9月 | 10月 | 11月"
    first, second = sheet(files, LIST[0] + " E*判定", *LIST[1:])
    assert first.text.endswith("\n判定:") and second.text == LAST_OF_LIST


def test_columns_of_one_name_keep_their_places(files):
    rows = ["地域|票数|率|票数|率", "北町|10|1.5|20|2.5", "南町|||30|3.5", "西町|15|1.7|25|2.7"]
    assert "地域: 南町 | 票数: | 率: | 票数: 30 | 率: 3.5" in files.text("a.html", html(*rows))


def test_numbered_columns_may_go_on_from_an_earlier_page(files):
    rows = ["地域|6|7|8|9|10", "北町|100|250|130|420|150", "南町||310|220|180|90"]
    assert "南町 | 7: 310" in files.text("a.html", html(*rows).replace("<td>", "<th>", 6))


def test_a_subtotal_above_its_parts_keeps_its_group(files):
    rows = [("第三区", 700), (" 市部計", 500), ("  北市", 300), ("  南市", 200), (" 郡部計", 200), ("  西町", 200)]
    book = files.workbook([["地域", "票数"], *([name.replace(" ", "\u3000"), votes] for name, votes in rows)])
    assert [item.sections[0].headings for item in files.read("a.xlsx", book) if "部計" in item.text] == [
        ("第三区",)
    ] * 2


def test_a_line_with_blanks_to_fill_in_is_no_header(files):
    rows = ["A*薬の内容 B*外用薬（ C*）", "A=使用する時間 B=食前 C=食後", "A=保管 B=室温 C=冷蔵"]
    assert ": 食前" not in "".join(item.text for item in sheet(files, *rows))
