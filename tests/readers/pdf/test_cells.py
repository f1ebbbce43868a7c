"""Where a cell ends when its lines say too little, or too much."""

from readers.pdf.pages import FEES, column, pdf, right, ruled, shaded


def lines(files, *pages):
    return files.one("a.pdf", pdf(*pages)).text.split("\n")


def strokes(*ends):
    return lambda canvas: canvas.lines(ends)


def cropped(frame, *texts):
    def draw(canvas):
        canvas.saveState()
        path = canvas.beginPath()
        path.rect(*frame)
        canvas.clipPath(path, stroke=0)
        canvas.setFont("HeiseiMin-W3", 10)
        for text in texts:
            canvas.drawString(*text)
        canvas.restoreState()

    return draw


def test_a_thick_border_parts_rows(files):
    frame = [lambda canvas: canvas.grid([50, 150, 250], [700, 680, 640]), shaded(50, 658, 200, 4.5, 0)]
    _, *cells = ruled([("名称", "内容"), ("机", "木製"), ("棚", "金属製")])
    assert lines(files, frame + cells)[1:] == ["名称: 机 | 内容: 木製", "名称: 棚 | 内容: 金属製"]


def test_a_line_of_single_dots_parts_rows(files):
    dots = [shaded(x, 660, 1, 1, 0) for x in range(50, 250, 2)]
    _, *cells = ruled([("名称", "内容"), ("机", "木製"), ("棚", "金属製")])
    page = [lambda canvas: canvas.grid([50, 150, 250], [700, 680, 640]), *dots, *cells]
    assert lines(files, page)[1:] == ["名称: 机 | 内容: 木製", "名称: 棚 | 内容: 金属製"]


def test_text_that_its_cell_crops_stays_in_that_cell(files):
    page = ruled([("名称", "内容", "結果"), ("机", "", "合格"), ("棚", "金属製", "不合格")])
    page.append(cropped((150, 660, 100, 20), (154, 666, "天板と脚は木製で引き出しがある"), (154, 654.5, "鍵つき")))
    assert lines(files, page)[1:] == [
        "名称: 机 | 内容: 天板と脚は木製で引き出しがある鍵つき | 結果: 合格",
        "名称: 棚 | 内容: 金属製 | 結果: 不合格",
    ]


def test_a_glyph_on_the_seam_of_two_tiles_is_read_once(files):
    page = [cropped((0, 0, 75, 842), (50, 700, "利用者")), cropped((75, 0, 500, 842), (70, 700, "者の人数"))]
    assert lines(files, page) == ["利用者の人数"]


def test_names_in_a_header_without_lines_between_them(files):
    page = [lambda canvas: canvas.grid([50, 150, 250, 350], [680, 660, 640, 620])]
    page += [strokes((50, 700, 350, 700), *((x, 680, x, 700) for x in (50, 150, 350)))]
    page += [(54, 686, "区分"), (190, 686, "日当"), (285, 686, "宿泊費"), *ruled(FEES[1:], top=680)[1:]]
    assert lines(files, page)[1] == "区分: 役員 | 日当: 4,000 | 宿泊費: 15,000"


def test_bars_of_two_colours_are_two_cells(files):
    _, *cells = ruled([("担当", "作業"), ("佐藤", "設計"), ("鈴木", "試験")])
    page = [shaded(150, 660, 100, 20, 0.5), shaded(150, 640, 100, 20, 0.7), strokes((50, 660, 150, 660)), *cells]
    page.append(lambda canvas: canvas.grid([50, 150, 250], [700, 680, 640]))
    assert [line.split(" | ")[-1].removeprefix("作業: ") for line in lines(files, page)[1:]] == ["設計", "試験"]


def test_a_centred_name_is_not_indented_under_the_one_above(files):
    rows = [("区分", "人数"), ("賛成する", "90"), ("無回答", "80"), ("", "70")]
    assert lines(files, [*ruled(rows, (50, 150, 250)), (80, 626, "回答者数")])[-1] == "区分: 回答者数 | 人数: 70"


def test_a_unit_over_the_first_figure_follows_it(files):
    page = [lambda canvas: canvas.grid([50, 150, 250], [700, 680, 650, 630]), (54, 686, "区分"), (154, 686, "頭数")]
    page += [(240, 671, "頭", 7), (54, 655, "北区"), right(247, 655, "862"), (54, 636, "西区"), right(247, 636, "579")]
    assert lines(files, page)[1] == "区分: 北区 | 頭数: 862 頭"


def test_tables_that_share_a_frame_keep_their_own_headers(files):
    second = ruled([("品名", "数量", "単価"), ("机", "3", "9,000"), ("棚", "2", "7,000")], (50, 110, 200, 350), 600)
    page = [*ruled(FEES), strokes((50, 620, 50, 600), (350, 620, 350, 600)), (54, 606, "備品の購入"), *second]
    assert lines(files, page)[-1] == "品名: 棚 | 数量: 2 | 単価: 7,000"


def test_a_boxed_header_names_the_figures_under_it_and_after_a_subtitle(files):
    xs = (50, 130, 210, 290, 370, 450, 530)
    page = ruled([("年次", "全市", "東区", "西区", "南区", "北区")], xs)
    for top, title, first in ((666, "自然動態", 1000), (596, "社会動態", 2000)):
        page.append((300, top, title))
        for row in range(3):
            y = top - 16 * (row + 1)
            page.append((54, y, f"令和{row + 2}年"))
            page += [right(x - 4, y, f"{first + 10 * row + n:,}") for n, x in enumerate(xs[2:])]
    assert lines(files, page)[-1].endswith("全市: 2,020 | 東区: 2,021 | 西区: 2,022 | 南区: 2,023 | 北区: 2,024")


def test_numbered_fields_keep_their_own_values(files):
    page = [(50, 700, "(1) 候補生の募集と説明会"), (250, 700, "令和2年7月から10月末日")]
    page += [(50, 684, "(2) 候補生の選考と面接試験"), (250, 684, "令和2年11月")]
    assert lines(files, page)[1].endswith("面接試験 | 令和2年11月")


def test_a_note_under_a_table_heads_none_on_the_next_page_and_each_keeps_its_unit(files):
    pages = [
        [(290, 790, "（単位：円）"), *ruled(FEES, (50, 150, 250, x), 780), (50, 688, "ｍ：件数")] for x in (350, 380)
    ]
    document = files.one("a.pdf", pdf(*pages))
    assert document.text.count("（単位：円）") == 2
    assert not any("件数" in heading for section in document.sections for heading in section.headings)


def test_a_group_s_name_with_its_letters_under_each_other(files):
    rows = [("", "地点", "濃度"), ("", "東部", "0.9"), ("", "西部", "1.6"), ("", "北部", "2.0")]
    _, *cells = ruled(rows, (50, 70, 150, 250))
    page = [lambda canvas: canvas.grid([50, 70, 150, 250], [700, 680, 620]), *cells]
    page += [(55, 666 - 20 * n, letter) for n, letter in enumerate("水域別")]
    assert lines(files, page)[-1] == "水域別 | 地点: 北部 | 濃度: 2.0"


def test_a_corner_with_two_names_on_either_side_of_an_unseen_diagonal(files):
    page = [
        lambda canvas: canvas.grid([50, 150, 250, 350], [720, 680, 660, 640]),
        (125, 706, "年度"),
        (54, 686, "科目"),
    ]
    page += ruled([("", "21", "22"), ("議会費", "1,981", "1,959"), ("総務費", "5,879", "5,893")])[1:]
    assert lines(files, page)[-1].endswith("総務費 | 21: 5,879 | 22: 5,893")


def test_wide_columns_whose_lines_stand_level_are_rows(files):
    events = ["北山市立中央小学校入学式典", "北山市立中央小学校卒業式典", "北山市立第一中学校入学式典"]
    dates = [f"{1956 + n}年（昭和{31 + n}年）４月１日" for n in range(3)]
    names = [f"総務部人事課給与厚生第{n}係" for n in "一二三"]
    by_column = [*column(*dates), *column(*events, x=220)]
    by_row = [cell for row in zip(column(*names), column(*events, x=220), strict=True) for cell in row]
    for left, page in ((dates, by_column), (names, by_row)):
        assert lines(files, page) == [f"{a} | {b}" for a, b in zip(left, events, strict=True)]
