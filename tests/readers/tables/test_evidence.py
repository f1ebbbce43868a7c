"""Layouts that look like a header, a group or a caption and are none. Each stands for real files that read falsely."""

import re

import pytest
from openpyxl.styles import Border, Font, PatternFill, Side

from ragpipe.readers.tables.boxes import boxed_rows
from ragpipe.readers.tables.grid import Cell

LINE = Side("thin")
LIST = ["A*No B*論理名 C*物理名 D*備考", "A=1 B=会員 C=user D=主キー", "A=2 B=住所 C=address D=任意"]
LAST_OF_LIST = "No: 2\n論理名: 住所\n物理名: address\n備考: 任意"


def sheet(files, *rows):
    """Each cell is its columns, a sign and its text. = draws a box, * a shaded one, ~ none, and ! sets it in bold."""
    book = files.workbook([])
    for number, row in enumerate(rows, 1):
        for first, last, sign, text in re.findall(r"([A-Z])(?:-([A-Z]))?([=*~!])([^ ]+)", row):
            cell = book.active[f"{first}{number}"]
            cell.value, cell.font = int(text) if text.isdecimal() else text, Font(bold=sign == "!")
            cell.border = Border(*[LINE] * 4) if sign in "=*" else Border()
            cell.fill = PatternFill("solid", fgColor="CCCCCC") if sign == "*" else PatternFill()
            if last:
                book.active.merge_cells(f"{first}{number}:{last}{number}")
    return files.read("a.xlsx", book)


def html(*rows):
    return "<table>" + "".join("<tr><td>" + row.replace("|", "<td>") for row in rows) + "</table>"


@pytest.mark.parametrize(
    "rows",
    [
        ["B-D*備考", "", "A!カラム情報", *LIST],
        ["A*テーブル名 B-C*users", *LIST],
        ["A!令和6年版 D!総務部", *LIST],
        [LIST[0] + " F~create", LIST[1] + " F~user_id", LIST[2] + " F~address_1"],
    ],
    ids=["an empty box", "a field", "a line above the rules", "text beside the rules"],
)
def test_what_stands_around_a_header_is_no_part_of_it(files, rows):
    assert LAST_OF_LIST in [item.text for item in sheet(files, *rows)]


def test_a_title_block_is_not_the_top_of_a_header(files):
    rows = ["A-B*システム名 C-E*画面名", "A-B*受注 C-E*入力画面", "A*項目名 B-C*説明 D*桁数 E*備考"]
    rows += ["A=氏名 B-C=姓と名 D=20 E=必須", "A=住所 B-C=都道府県から D=80 E=任意"]
    assert sheet(files, *rows)[-1].text == "項目名: 住所\n説明: 都道府県から\n桁数: 80\n備考: 任意"


def test_the_boxes_of_a_diagram_label_nothing(files):
    rows = ["A*ホーム C*一覧画面 E*確定画面", "A=入口 C=検索する E=注文する", "A=出口 C=戻る E=終わる"]
    assert not any(": " in item.text for item in sheet(files, *rows))


def test_the_names_of_the_next_part_of_a_form_take_no_labels(files):
    rows = ["A*システム名 B*形式 C*作成者", "A=受注 B=新規 C=佐藤", "A*テーブル名 B-C*説明"]
    assert [item.text for item in sheet(files, *rows)] == [
        "テーブル名 | 説明",
        "システム名: 受注\n形式: 新規\n作成者: 佐藤",
    ]


def test_a_band_over_a_repeated_header_heads_the_next_table(files):
    last = sheet(files, "A-D*入力一覧", *LIST, "A-D*出力一覧", *LIST)[-1]
    assert last.sections[0].headings == ("出力一覧",)


@pytest.mark.parametrize(
    ("last", "groups"), [(["B=主任"], ()), (["B=主任", "A=不詳 B=係長", "B=係員", "B=嘱託"], ("不詳",))]
)
def test_a_column_that_only_ends_early_names_no_group(files, last, groups):
    rows = ["A*性別 B*役職", "A=男 B=部長", "A=女 B=課長", *last]
    assert sheet(files, *rows)[-1].sections[0].headings == groups


def test_a_heading_in_a_margin_does_not_reach_the_table_below(files):
    assert sheet(files, "F~5.入力欄", "F~" + "半角で入力する。" * 30, "", "", "", *LIST)[-1].sections[0].headings == ()


def test_a_code_that_looks_like_a_year_starts_no_table(files):
    rows = [f"A={code} B={name} C={code} D={name}" for code, name in [(1829, "紙"), (1911, "印刷"), (2011, "肥料")]]
    last = sheet(files, "A=旧コード B=旧名称 C=新コード D=新名称", *rows, "A=2121 B=石炭 C=2121 D=石炭")[-1]
    assert last.text == "旧コード: 2121\n旧名称: 石炭\n新コード: 2121\n新名称: 石炭"


def test_a_box_inside_a_larger_one_keeps_its_width():
    outer, inner = Cell("画面", 0, 0, 3, 1), Cell("ボタン", 1, 2, 2, 3)
    borders = {0: {0: 5, 1: 4, 2: 4, 3: 4, 4: 6}, 1: {0: 1, 4: 2}, 2: {0: 9, 4: 10}}
    boxed_rows([outer, inner], borders)
    assert inner.left <= 2 < inner.right


@pytest.mark.parametrize(
    ("rows", "last"),
    [
        (["<b>OS</b>|<b>Windows</b>", "言語|Java", "開発環境|Eclipse"], "開発環境 | Eclipse"),
        (["<b>機能名</b>|<b>検索機能</b>", "概要|商品を探す", "備考|会員のみ"], "備考 | 会員のみ"),
        (["氏名<td colspan=3>匿名", "所属|大学|部署名|工学部", "住所|東京|役職|学生"], "住所 | 東京 | 役職 | 学生"),
        (
            ["<b>案件名</b>|受注の刷新|<b>言語</b>|<b>役割</b>", "4月|設計|Java|主任", "5月|試験|Go|担当"],
            "5月 | 試験 | Go | 担当",
        ),
        (["番号|名称|内容", "ⅰ|入口|開く", "①|検索|探す", "②|注文|買う"], "番号: ② | 名称: 注文 | 内容: 買う"),
        (["|男|女", "平成22年 a)|30|50", "\u300023年 a)|30|50"], "23年 a) | 男: 30 | 女: 50"),
        (["|東|西", "（再掲）||", "子供|1|2", "大人|3|4", "||", "男|5|6"], "男 | 東: 5 | 西: 6"),
        (["|予想|実績", *["PC||", "一覧|4|8", "詳細|4|8"] * 2, "確認|5|6"], "確認 | 予想: 5 | 実績: 6"),
        (
            ["|予想|実績", "PC||", "一覧|4|8", "詳細|4|8", "携帯||", "一覧|2|3", "詳細|5|6"],
            "携帯 > 詳細 | 予想: 5 | 実績: 6",
        ),
        (["<b>区別</b>|<b>東灘</b>|<b>不明</b>", "狭い|120|9", "古い|115|5"], "古い | 東灘: 115 | 不明: 5"),
        (["科目<td colspan=2>金額", "会費|100|", "寄附|200|300"], "金額: 300"),
    ],
)
def test_the_last_line(files, rows, last):
    assert files.one("a.html", html(*rows)).text.split("\n")[-1] == last


def test_a_title_inside_a_table_ends_at_the_next_part(files):
    rows = [f"科目{number}|{number}00|{number}50" for number in range(1, 30)]
    page = html("負債の部", "科目|前期|当期", *rows, "純資産の部", "基本金|700|710").replace(
        "<td>負", "<td colspan=3>負"
    )
    document = files.one("a.html", page)
    assert (files.locate(document, "科目29")[0], files.locate(document, "基本金")[0]) == (("負債の部",), ())


@pytest.mark.parametrize(("line", "is_caption"), [("山田 太郎", False), ("・運営の効率化", False), ("機能一覧", True)])
def test_a_line_above_a_table_of_words_is_its_caption_only_if_it_says_so(files, line, is_caption):
    rows = (
        f"機能{letter}|画面を開いて内容を確かめる" for letter in "あいうえおかきくけこさしすせそたちつてとなにぬねの"
    )
    document = files.one("a.html", f"<p>{line}</p>{html('名称|内容', *rows)}")
    assert files.locate(document, "機能の")[0] == (line,) * is_caption


def test_the_contents_on_a_cover_are_no_headings(files):
    document = files.one("a.html", "<p><b>1. 研修の報告</b><p><b>2. 質問への回答</b><p>公開の可否を選ぶ。")
    assert files.locate(document, "公開")[0] == ()


def test_a_numbered_line_heads_a_list_only_up_to_the_next_number(files):
    document = files.one("a.html", "<p>1. 報告<p>・道路<p>・花火<p>2. 連絡<p>・回覧<p>作成 総務部")
    assert (files.locate(document, "花火")[0], files.locate(document, "総務部")[0]) == (("1. 報告",), ())


def test_the_last_of_a_list_of_sentences_is_no_caption(files):
    rows = (f"品目{number}|{number}00|{number}50" for number in range(1, 40))
    document = files.one("a.html", f"<p>(1) 出荷前に使う。<p>(2) 安全基準に準ずる</p>{html('|前期|当期', *rows)}")
    assert files.locate(document, "品目39")[0] == ()
