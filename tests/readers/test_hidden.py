"""What a person does not see is left out and counted."""

import docx
import pptx
from openpyxl.styles import Font

from ragpipe.records import Hidden


def counted(items):
    return {item.kind: item.count for item in items if isinstance(item, Hidden)}


def test_sheets_rows_and_columns(files):
    book = files.workbook([["品名", "原価", "価格"], ["机", 111, 900], ["廃番", 222, 800]], [["裏帳簿"]])
    book.active.column_dimensions["B"].hidden = book.active.row_dimensions[3].hidden = True
    book.worksheets[1].sheet_state = "veryHidden"
    record, *rest = files.read("a.xlsx", book)
    assert (record.text, record.metadata) == ("品名: 机\n価格: 900", {"品名": "机", "価格": 900})
    assert counted(rest) == {"sheets": 1, "rows": 1, "columns": 1}
    everything = files.text("a.xlsx", include_hidden=True)
    assert all(text in everything for text in ("原価: 111", "廃番", "裏帳簿"))


def test_slides(files):
    deck = pptx.Presentation()
    for title in ("表紙", "予備", "結論"):
        deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = title
    deck.slides[1].element.set("show", "0")
    document, hidden = files.read("a.pptx", deck)
    assert (document.text, hidden) == ("表紙\n結論", Hidden("slides", 1))
    assert files.locate(document, "結論")[1] == "slide 3"
    assert "予備" in files.one("a.pptx", include_hidden=True).text


def test_hidden_and_struck_text_in_word(files):
    document = docx.Document()
    paragraph = document.add_paragraph("日当は")
    paragraph.add_run("8,000").font.strike = True
    paragraph.add_run("9,500円。")
    paragraph.add_run("（交渉の余地あり）").font.hidden = True
    read, hidden = files.read("a.docx", document)
    assert (read.text, hidden) == ("日当は9,500円。", Hidden("passages", 1))
    assert files.one("a.docx", include_hidden=True).text == "日当は9,500円。（交渉の余地あり）"


def test_a_struck_cell(files):
    book = files.workbook([["品名", "価格"], ["机", 900], ["棚", 700]])
    book.active["B2"].font = Font(strike=True)
    assert files.text("a.xlsx", book) == "品名: 机\n品名: 棚\n価格: 700"
