import io

import pytest
from PIL import Image
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas

pdfmetrics.registerFont(UnicodeCIDFont("HeiseiMin-W3"))
pdfmetrics.registerFont(UnicodeCIDFont("HeiseiKakuGo-W5", isVertical=True))
SCAN = None


def pdf(*pages, font="HeiseiMin-W3", **settings):
    """Each page is `SCAN`, or a list of (x, y, text) with an optional size."""
    out = io.BytesIO()
    canvas = Canvas(out, **settings)
    for page in pages:
        if page is SCAN:
            canvas.drawImage(ImageReader(Image.new("L", (4, 4))), 0, 0, 595, 842)
        for x, y, text, *size in page or ():
            canvas.setFont(font, *size or [10])
            canvas.drawString(x, y, text)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def column(*lines, x=50, leading=16):
    return [(x, 700 - leading * number, line) for number, line in enumerate(lines)]


@pytest.mark.parametrize("leading", [10, 14, 24])
def test_wrapped_japanese_is_joined(files, leading):
    page = column("年次有給休", "暇を申請する", "・別の項目", leading=leading)
    assert files.one("a.pdf", pdf(page)).text == "年次有給休暇を申請する\n・別の項目"


def test_wrapped_english_is_joined(files):
    page = column("Staff may take paid", "leave for inter-", "national model XR-", "200B.", "Next.")
    assert files.one("a.pdf", pdf(page, font="Helvetica")).text == (
        "Staff may take paid leave for international model XR-200B.\nNext."
    )


def test_vertical_writing(files):
    page = [(500, 700, "年次有給休"), (484, 700, "暇を申請す"), (468, 700, "る")]
    assert files.one("a.pdf", pdf(page, font="HeiseiKakuGo-W5")).text == "年次有給休暇を申請する"


@pytest.mark.parametrize("by_row", [False, True])
def test_two_columns(files, by_row):
    left = ["従業員は前日までに年次有給休", "暇を申請し、所属長はこれを承"]
    right = ["認しなければならず、経費は精", "算書を添えて月末までに出す。"]
    page = column(*left) + column(*right, x=300)
    page.sort(key=lambda line: -line[1] * by_row)
    assert files.one("a.pdf", pdf(page)).text == "".join(left + right)


def test_ruby_and_overprinted_bold(files):
    page = [(50, 700, "稟議"), (50, 710, "りんぎ", 5), (70, 700, "書。"), (50, 600, "重要"), (50.3, 600, "重要")]
    assert files.one("a.pdf", pdf(page)).text == "稟議書。\n重要"


def test_headings_pages_and_tables(files):
    table = sorted(column("品名", "机", "棚") + column("数量", "2", "3", x=200), key=lambda line: -line[1])
    document = files.one("a.pdf", pdf([(50, 750, "備品規程", 16), (50, 700, "一ページ目の本文")], [], table))
    assert document.title == "備品規程"
    assert files.locate(document, "一ページ目") == (("備品規程",), "page 1")
    assert files.locate(document, "品名: 机 | 数量: 2\n品名: 棚 | 数量: 3") == (("備品規程",), "page 3")


def test_a_sentence_that_crosses_pages_stays_whole(files):
    first = [*column("この規程の定めるところにより", "従業員は前日までに年次有給休"), (300, 30, "1")]
    document = files.one("a.pdf", pdf(first, column("暇を申請する。次の文。")))
    assert files.locate(document, "休暇を申請する。") == ((), "page 1")
    assert files.locate(document, "次の文。") == ((), "page 2")


def test_form_fields_are_read(files):
    canvas = Canvas(str(files.folder / "a.pdf"))
    canvas.acroForm.textfield(name="Name", value="Yamada")
    canvas.showPage()
    canvas.save()
    assert files.one("a.pdf").text == "Name: Yamada"


def test_passwords(files):
    page = column("本文")
    assert files.one("a.pdf", pdf(page, encrypt=StandardEncryption("", "owner", canCopy=0))).text == "本文"
    assert "needs a password" in files.refusal("a.pdf", pdf(page, encrypt="secret"))


def test_scanned_pages_are_reported(files):
    (failure,) = files.read("a.pdf", pdf(SCAN), ocr=False)
    assert "scanned" in failure.reason
    document, failure = files.read("a.pdf", pdf(SCAN, column("本文"), SCAN), ocr=False)
    assert (document.text, failure.source) == ("本文", "page 1, 3")
