"""What a page shows by a control, a font, a position or a link, in each format that can show it."""

import io
import zipfile

import docx
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Pt

from ragpipe.records import Hidden, Unread

NAMESPACES = (
    f'{nsdecls("w", "m", "r", "a")} xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
    'xmlns:new="urn:example:new" xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"'
)


def word(paragraph):
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {NAMESPACES}>{paragraph}</w:p>"))
    return document


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(code, stored="", form=""):
    begin = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{form}</w:ffData></w:fldChar></w:r>'
    return (
        f'{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{run(stored)}<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def math(name, **parts):
    return f"<m:{name}>" + "".join(f"<m:{key}>{term(text)}</m:{key}>" for key, text in parts.items()) + f"</m:{name}>"


def term(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def old_shape(style, content):
    shape = f'<v:rect xmlns:v="urn:schemas-microsoft-com:vml" style="{style}">{content}</v:rect>'
    return f"<w:r><w:pict>{shape}</w:pict></w:r>"


TEXT_BOX = f"<v:textbox><w:txbxContent><w:p>{run('控え')}</w:p></w:txbxContent></v:textbox>"
RAISED = '<w:vertAlign w:val="superscript"/>'
CHOICES = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="本社"/><w:listEntry w:val="工場"/></w:ddList>'


@pytest.mark.parametrize(
    ("paragraph", "text"),
    [
        (field("FORMCHECKBOX", form='<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'), "☐"),
        (field("FORMCHECKBOX", form='<w:checkBox><w:default w:val="1"/></w:checkBox>'), "☑"),
        (field("FORMDROPDOWN", form=CHOICES), "工場"),
        (run("50") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("m"), "50μm"),
        (run("1") + '<w:r><w:sym w:font="Marlett" w:char="F061"/></w:r>' + run("2"), "1\ufffd2"),
        (run("10k") + run("W", '<w:rFonts w:ascii="Symbol"/>'), "10kΩ"),
        (run("10") + run("-", RAISED) + run("12", RAISED), "10⁻¹²"),
        (run("※1", RAISED) + run("570"), "※1 570"),
        (run("CO") + run("2", '<w:vertAlign w:val="subscript"/>'), "CO2"),
        (field(r"eq \o\ac(○,有)") + run("・無"), "(○有)・無"),
        (field(r'EQ \* jc2 \* "Font:ＭＳ 明朝" \* hps10 \o\ad(\s\up 9(やまだ),山田)'), "山田"),
        (run("1") + field(r"EQ \f(a+1,2)"), "1(a+1)/2"),
        (field('HYPERLINK "https://example.com/a"', "こちら"), "こちら (https://example.com/a)"),
        (old_shape("", '<v:textpath string="夏祭り"/>'), "夏祭り"),
        (run("本文") + old_shape("visibility:hidden", TEXT_BOX), "本文"),
        (run("本文") + old_shape("visibility:visible", TEXT_BOX), "本文\n控え"),
        (field(r'HYPERLINK \l "_Toc1"', "概要"), "概要"),
        (f"<m:oMath>{term('2')}{math('f', num='1', den='3')}</m:oMath>", "2(1/3)"),
        (f"<m:oMath>{math('sSup', e='x+1', sup='2')}{term('+')}{math('rad', deg='', e='y')}</m:oMath>", "(x+1)²+√y"),
        (
            f'<mc:AlternateContent><mc:Choice Requires="new"><new:text/></mc:Choice><mc:Fallback>{run("代替")}'
            "</mc:Fallback></mc:AlternateContent>",
            "代替",
        ),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_word(files, paragraph, text):
    assert files.text("a.docx", word(paragraph)) == text


def test_an_arrow_on_a_canvas_in_word(files):
    def box(number, text):
        content = f"<wps:txbx><w:txbxContent><w:p>{run(text)}</w:p></w:txbxContent></wps:txbx>"
        return f'<wps:wsp><wps:cNvPr id="{number}"/>{content}</wps:wsp>'

    arrow = (
        '<wps:wsp><wps:cNvCnPr><a:stCxn id="2"/><a:endCxn id="1"/></wps:cNvCnPr><wps:spPr><a:prstGeom prst="line"/>'
        '<a:ln><a:tailEnd type="arrow"/></a:ln></wps:spPr></wps:wsp>'
    )
    assert files.text("a.docx", word(f"<new:wpc>{box(1, '承認')}{box(2, '申請')}{arrow}</new:wpc>")) == "申請 → 承認"


def test_a_table_whose_widths_have_units(files):
    document = docx.Document()
    table = document.add_table(1, 2)
    for cell, column, text in zip(table.rows[0].cells, table._tbl.tblGrid, ("机", "棚"), strict=True):
        cell.text = text
        column.set(next(iter(column.keys())), "212.35pt")
    assert files.text("a.docx", document) == "机 | 棚"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<input type=checkbox>電車 <input type=radio checked>自転車", "☐電車 ☑自転車"),
        ("勤務地：<select><option>本社<option selected>工場</select>", "勤務地：工場"),
        ("<input type=password value=秘密><input type=hidden value=鍵>氏名<input value=山田>", "氏名 山田"),
        ("50<font face=Symbol>m</font>m、10<sup>5</sup>個", "50μm、10⁵個"),
        ("<math><mi>a</mi><mo>×</mo><mfrac><mn>7</mn><mn>30</mn></mfrac></math>", "a×7/30"),
        ("<a href=https://example.com/a>こちら</a>と<a href=b.html>次</a>", "こちら (https://example.com/a)と次"),
        ("<a href=https://example.com/>example.com</a>", "example.com"),
    ],
)
def test_html(files, body, text):
    assert files.text("a.html", f"<p>{body}") == text


def slide_with(*boxes):
    """Each box is its text, left, top and size of type, in points."""
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    for text, left, top, size in boxes:
        shape = slide.shapes.add_textbox(Pt(left), Pt(top), Pt(200), Pt(40))
        shape.text = text
        shape.text_frame.paragraphs[0].runs[0].font.size = Pt(size)
    return deck, slide


def test_a_slide_is_read_down_each_of_its_headed_columns(files):
    boxes = [
        ("安くなる。", 400, 200, 14),
        ("変更後", 400, 140, 14),
        ("高かった。", 50, 200, 14),
        ("変更前", 50, 140, 14),
    ]
    document = files.one("a.pptx", slide_with(*boxes, ("料金の改定", 50, 20, 14))[0])
    assert document.text.split("\n") == ["料金の改定", "変更前", "高かった。", "変更後", "安くなる。"]
    assert files.locate(document, "安くなる")[0] == ("料金の改定",)


def test_a_slide_is_read_along_its_rows(files):
    boxes = [
        ("二日で届く。", 300, 260, 14),
        ("配送", 50, 260, 14),
        ("前払いとする。", 300, 200, 14),
        ("支払", 50, 200, 14),
    ]
    assert files.text("a.pptx", slide_with(*boxes)[0]).split("\n") == ["支払", "前払いとする。", "配送", "二日で届く。"]


def test_runs_on_a_slide(files):
    deck, slide = slide_with(("菌は10", 50, 200, 14))
    raised, symbol, link = (slide.shapes[0].text_frame.paragraphs[0].add_run() for _ in range(3))
    raised.text, symbol.text, link.text = "5", "m", "。詳細"
    raised.font._element.set("baseline", "30000")
    symbol.font.name, link.hyperlink.address = "Symbol", "https://example.com/a"
    assert files.text("a.pptx", deck) == "菌は10⁵μ。詳細 (https://example.com/a)"


@pytest.mark.parametrize(("glued", "away"), [(True, 0), (False, 0), (True, 45)])
def test_a_flow_chart_says_where_each_branch_leads(files, glued, away):
    deck, slide = slide_with(("いいえ", 400 + away, 265, 12), ("はい", 20 - away, 265, 12))
    boxes = [
        slide.shapes.add_shape(1, Pt(left), Pt(top), Pt(100), Pt(40))
        for left, top in ((260, 150), (20, 380), (500, 380))
    ]
    for box, text in zip(boxes, ("高額か", "部長", "課長"), strict=True):
        box.text = text
    for end in boxes[1:]:
        arrow = slide.shapes.add_connector(1, Pt(310), Pt(190), end.left + Pt(50), end.top)
        if glued:
            arrow.begin_connect(boxes[0], 2)
            arrow.end_connect(end, 0)
        arrow.line._get_or_add_ln().append(parse_xml(f'<a:tailEnd {nsdecls("a")} type="triangle"/>'))
    assert files.text("a.pptx", deck) == "高額か →（はい）→ 部長\n高額か →（いいえ）→ 課長"


def test_a_gap_in_a_chart_does_not_shift_its_figures(files):
    deck, slide = slide_with()
    data = CategoryChartData(number_format="0.0%")
    data.categories = ["札幌", "高松"]
    data.add_series("前期", [None, 0.25])
    data.add_series("当期", [0.5, 0.75])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, Pt(300), Pt(300), data)
    assert sorted(files.text("a.pptx", deck).split("\n")) == ["札幌 | 当期: 50.0%", "高松 | 前期: 25.0% | 当期: 75.0%"]


def test_cells(files):
    book = files.workbook([["項目", "基準"], ["菌数"], ["申請", "こちら"], ["割合", 1 / 3]])
    book.active["B2"] = CellRichText(
        "10", TextBlock(InlineFont(vertAlign="superscript"), "5"), TextBlock(InlineFont(rFont="Symbol"), "m")
    )
    book.active["B3"].hyperlink, book.active["B4"].number_format = "https://example.com/a", "0.00"
    records = files.read("a.xlsx", book)
    assert [item.text.split("基準: ")[1] for item in records] == ["10⁵μ", "こちら (https://example.com/a)", "0.33"]
    assert [item.metadata["基準"] for item in records[1:]] == ["こちら", pytest.approx(1 / 3)]


def test_check_boxes_on_a_sheet(files):
    def box(column, words, state):
        data = f'<x:ClientData ObjectType="Checkbox"><x:Anchor>{column},0,0,0,3,0,0,18</x:Anchor>{state}</x:ClientData>'
        return f"<v:shape><v:textbox><div>{words}<br></br></div></v:textbox>{data}</v:shape>"

    drawing = f'<xml xmlns:v="v" xmlns:x="x">{box(2, "自転車", "<x:Checked>1</x:Checked>")}{box(1, "電車", "")}</xml>'
    with zipfile.ZipFile(files.write("a.xlsx", files.workbook([["通勤"]])), "a") as package:
        package.writestr("xl/boxes.vml", drawing)
        link = '<Relationship Id="a" Type="a/vmlDrawing" Target="../boxes.vml"/>'
        package.writestr("xl/worksheets/_rels/sheet1.xml.rels", f"<Relationships>{link}</Relationships>")
    assert files.text("a.xlsx") == "通勤 | ☐電車 | ☑自転車"


def charted(header, *, hide=False, beside=False):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        front, data = book.add_worksheet("図"), book.add_worksheet("元")
        data.write_row(0, 0, header)
        data.write_row(1, 0, ["高松", 935, "hr"][: len(header)])
        chart = book.add_chart({"type": "column"})
        chart.add_series({"name": "売上", "categories": "=元!$A$2:$A$2", "values": "=元!$B$2:$B$2"})
        chart.set_title({"name": "支店別"})
        (data if beside else front).insert_chart("E1", chart)
        if hide:
            data.hide()
    return out.getvalue()


def test_a_chart_gives_the_figures_that_no_visible_cell_does(files):
    assert files.text("a.xlsx", charted(["支店", "売上"], hide=True)) == "支店別\n高松 | 売上: 935"
    assert files.text("a.xlsx", charted(["支店", "売上"])).count("935") == 1


def test_a_chart_does_not_publish_restricted_rows(files):
    title, row = files.read("a.xlsx", charted(["支店", "売上", "acl"]))
    assert (title.text, row.metadata["acl"]) == ("支店別", "hr")
    row, unread = files.read("a.xlsx", charted(["支店", "売上", "acl"], beside=True))
    assert (row.metadata["acl"], unread) == ("hr", Unread("figures beside access columns", 1))


def test_rows_that_a_filter_hides_are_read_and_those_hidden_by_hand_are_not(files):
    book = files.workbook([["地域", "品名"], ["東京", "机"], ["大阪", "棚"], ["東京", "金庫"], ["京都", "台"]])
    book.active.auto_filter.ref = "A1:B4"
    book.active.auto_filter.add_filter_column(0, ["東京"])
    for row in (3, 4, 5):
        book.active.row_dimensions[row].hidden = True
    *records, hidden = files.read("a.xlsx", book)
    assert ([item.metadata["品名"] for item in records], hidden) == (["机", "棚"], Hidden("rows", 2))


def test_cells_that_lie_ninety_million_apart(files):
    book = files.workbook([["品名", "数量"], ["机", 2]])
    book.active.cell(90_000, 1_000, "遠くの注記")
    assert {(item.place, item.text) for item in files.read("a.xlsx", book)} == {
        ("sheet Sheet, row 2", "品名: 机\n数量: 2"),
        ("sheet Sheet, row 90000", "遠くの注記"),
    }


def test_a_number_that_its_format_puts_in_brackets_has_no_minus_sign(files):
    book = files.workbook([[-1, "写しを添える。"]])
    book.active["A1"].number_format = r"0_);\(0\)"
    assert files.text("a.xlsx", book) == "(1) 写しを添える。"


def test_the_first_step_of_a_flow_chart_is_no_title(files):
    deck, slide = slide_with(("申請する", 20, 10, 18), ("承認する", 20, 200, 18))
    start, end = slide.shapes
    line = slide.shapes.add_connector(1, 0, 0, 0, 0)
    line.begin_connect(start, 2)
    line.end_connect(end, 0)
    assert files.locate(files.one("a.pptx", deck), "申請する ― 承認する")[0] == ()


def test_an_agenda_does_not_stand_under_the_slide_before_it(files):
    deck = pptx.Presentation()
    for title, body in (("成果の報告", "開発部"), ("目次", "動機と感想")):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, body
    assert files.locate(files.one("a.pptx", deck), "動機と感想")[0] == ()


def test_a_line_numbered_in_two_parts_heads_a_list(files):
    document = docx.Document()
    for text in ("1.1 課題", "記入漏れ", "承認の遅れ", "1.2 効果", "集計の自動化", "紙の削減"):
        document.add_paragraph(text)
    assert files.locate(files.one("a.docx", document), "紙の削減")[0] == ("1.2 効果",)


def test_a_text_box_over_a_table_stands_after_it(files):
    document = docx.Document()
    table = document.add_table(2, 2)
    for cell, text in zip((*table.rows[0].cells, *table.rows[1].cells), ("品名", "数量", "机", "2"), strict=True):
        cell.text = text
    table.cell(0, 0)._tc.append(parse_xml(f"<w:p {NAMESPACES}>{old_shape('', TEXT_BOX)}</w:p>"))
    assert files.text("a.docx", document) == "品名 | 数量\n品名: 机 | 数量: 2\n控え"


def test_the_number_of_a_slide_is_no_text(files):
    deck, slide = slide_with(("概要", 20, 20, 32))
    number = f'<a:fld {nsdecls("a")} id="1" type="slidenum"><a:t>&lt;number&gt;</a:t></a:fld>'
    slide.shapes[0].text_frame.paragraphs[0]._p.append(parse_xml(number))
    assert files.text("a.pptx", deck) == "概要"


@pytest.mark.parametrize(("number", "text"), [(1234, "001234.00"), (-1.5, "-000001.50"), (1234567.891, "1234567.89")])
def test_a_number_with_decimals_is_padded_as_its_format_says(files, number, text):
    book = files.workbook([[number]])
    book.active["A1"].number_format = "000000.00"
    assert files.text("a.xlsx", book) == text
