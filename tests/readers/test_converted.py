"""The formats that LibreOffice converts, with the real program."""

import ctypes
import io
import re
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import mkdtemp

import docx
import pptx
import psutil
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.chart import BarChart, Reference
from PIL import Image

from ragpipe.errors import ReadError
from ragpipe.readers import Encrypted, Reader, ReadOptions, abilities, before_converting, libreoffice, limits, session
from ragpipe.readers.embedded import Embedded
from ragpipe.readers.formats import parse
from ragpipe.records import Document, Hidden, Unread

pytestmark = pytest.mark.skipif(not libreoffice.program(), reason="LibreOffice is not installed")

NAMESPACES = " ".join(
    [
        *(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "text", "table")),
        'xmlns:style="urn:oasis:names:tc:opendocument:xmlns:style:1.0"',
        'xmlns:draw="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"',
        'xmlns:svg="urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0"',
        'xmlns:script="urn:oasis:names:tc:opendocument:xmlns:script:1.0"',
        'xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:ooo="http://openoffice.org/2004/office"',
        'xmlns:dom="http://www.w3.org/2001/xml-events" xmlns:ooow="http://openoffice.org/2004/writer"',
    ]
)


def odt(body, before_body="", parts=(), in_manifest=""):
    kind = "application/vnd.oasis.opendocument.text"
    content = f'<office:document-content {NAMESPACES} office:version="1.2">{before_body}<office:body><office:text>'
    files = {"content.xml": f"{content}{body}</office:text></office:body></office:document-content>", **dict(parts)}
    listed = "".join(
        f'<manifest:file-entry manifest:full-path="{name}" manifest:media-type="text/xml"/>' for name in files
    )
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("mimetype", kind)
        archive.writestr(
            "META-INF/manifest.xml",
            '<manifest:manifest xmlns:manifest="urn:oasis:names:tc:opendocument:xmlns:manifest:1.0" '
            f'manifest:version="1.2"><manifest:file-entry manifest:full-path="/" manifest:media-type="{kind}"/>'
            f"{listed}{in_manifest}</manifest:manifest>",
        )
        for name, data in files.items():
            archive.writestr(name, data, zipfile.ZIP_DEFLATED)
    return out.getvalue()


@pytest.fixture(scope="module")
def saved_as():
    """Gives the bytes of a document that was saved in an older format."""
    filters = {"Document": "MS Word 2007 XML", "Presentation": "Impress MS PowerPoint 2007 XML"}

    def convert(document, suffix):
        source = Path(mkdtemp(dir=session.folder()), "source")
        document.save(str(source))
        return libreoffice.convert(
            source, filters.get(type(document).__name__, "Calc MS Excel 2007 XML"), suffix
        ).read_bytes()

    yield convert
    libreoffice.stop(session.folder())


def rules():
    document = docx.Document()
    document.part.numbering_part.element.insert(
        0,
        parse_xml(
            f'<w:abstractNum {nsdecls("w")} w:abstractNumId="90"><w:lvl w:ilvl="0"><w:start w:val="1"/>'
            '<w:numFmt w:val="decimal"/><w:lvlText w:val="第%1条"/></w:lvl></w:abstractNum>'
        ),
    )
    number = document.part.numbering_part.element.add_num(90).numId
    for runs in (
        "<w:r><w:t>担当は</w:t></w:r><w:r><w:ruby><w:rubyPr/><w:rt><w:r><w:t>やまだ</w:t></w:r></w:rt>"
        "<w:rubyBase><w:r><w:t>山田</w:t></w:r></w:rubyBase></w:ruby></w:r><w:r><w:t>とする。</w:t></w:r>",
        '<w:r><w:t>日当は</w:t></w:r><w:del w:id="1" w:author="a" w:date="2024-01-01T00:00:00Z"><w:r>'
        "<w:delText>二千円</w:delText></w:r></w:del><w:r><w:rPr><w:vanish/></w:rPr><w:t>内緒</w:t></w:r>"
        "<w:r><w:t>三千円とする。</w:t></w:r>",
    ):
        numbered = f'<w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="{number}"/></w:numPr></w:pPr>'
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {nsdecls('w')}>{numbered}{runs}</w:p>"))
    return document


def test_rtf_as_a_japanese_word_saves_it(files):
    def escaped(text):
        return "".join(rf"\'{byte:02x}" for byte in text.encode("cp932"))

    number = r"{\leveltext\'03" + escaped("第\0条") + r";}{\levelnumbers\'02;}"
    content = (
        r"{\rtf1\ansi\ansicpg932{\fonttbl{\f0\fcharset128 MS Mincho;}}{\*\listtable{\list{\listlevel\levelnfc0"
        rf"\levelstartat1{number}\f0}}\listid5}}}}{{\*\listoverridetable{{\listoverride\listid5\ls1}}}}"
        rf"\pard\ls1\f0 {escaped('①は髙田')}{{\v {escaped('内緒')}}}{{\deleted {escaped('旧')}}}"
        rf"{escaped('とする。')}\par}}"
    )
    assert files.text("a.rtf", content) == "第1条 ①は髙田とする。"


@pytest.mark.parametrize("suffix", [".doc", ".odt"])
def test_a_text_keeps_its_articles_and_the_word_under_ruby_and_not_what_is_hidden(files, saved_as, suffix):
    document, *rest = files.read(f"a{suffix}", saved_as(rules(), suffix))
    assert document.text == "第1条 担当は山田とする。\n第2条 日当は三千円とする。"
    assert rest == [Hidden("passages", 1)]


@pytest.mark.parametrize("suffix", [".doc", ".odt", ".rtf"])
def test_a_word_under_ruby_stays_out_if_it_is_hidden_struck_or_deleted(files, saved_as, suffix):
    def ruby(word, style="", kind="t"):
        start = f"<w:r><w:rPr>{style}</w:rPr>"
        reading, base = (f"{start}<w:{kind}>{text}</w:{kind}></w:r>" for text in ("よみ", word))
        return f"{start}<w:ruby><w:rubyPr/><w:rt>{reading}</w:rt><w:rubyBase>{base}</w:rubyBase></w:ruby></w:r>"

    deleted = f'<w:del w:id="1" w:author="a" w:date="2024-01-01T00:00:00Z">{ruby("削除", kind="delText")}</w:del>'
    words = (ruby("山田"), ruby("内緒", "<w:vanish/>"), ruby("取消", "<w:strike/>"), deleted, ruby("髙﨑"))
    runs = "".join(f"{word}<w:r><w:t>、</w:t></w:r>" for word in words)
    document = docx.Document()
    document.element.body.sectPr.addprevious(parse_xml(f"<w:p {nsdecls('w')}>{runs}</w:p>"))
    found, _ = files.read(f"a{suffix}", saved_as(document, suffix))
    assert found.text == "山田、、、、髙﨑、"


@pytest.mark.parametrize("suffix", [".doc", ".odt"])
def test_a_text_box_stays_out_if_its_anchor_is_in_hidden_or_deleted_text(files, saved_as, suffix):
    def run(text, style="", kind="t"):
        return f"<w:r><w:rPr>{style}</w:rPr><w:{kind}>{text}</w:{kind}></w:r>"

    def box(text):
        return (
            '<w:r><w:pict xmlns:v="urn:schemas-microsoft-com:vml">'
            '<v:rect style="position:absolute;width:99pt;height:50pt">'
            f"<v:textbox><w:txbxContent><w:p>{run(text)}</w:p></w:txbxContent></v:textbox></v:rect></w:pict></w:r>"
        )

    hidden, deleted = run("隠", "<w:vanish/>"), run("削", kind="delText")
    document = docx.Document()
    for runs in (
        run("一") + hidden + box("内緒") + hidden + run("二") + box("見える") + run("三"),
        "<w:pPr><w:rPr><w:vanish/></w:rPr></w:pPr>" + box("内緒") + hidden,
        f'{run("四")}<w:del w:id="1" w:author="a">{deleted}{box("削除")}{deleted}</w:del>{run("五")}',
    ):
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {nsdecls('w')}>{runs}</w:p>"))
    assert files.text(f"a{suffix}", saved_as(document, suffix)) == "一二三\n見える\n四五"
    everything = files.text(f"a{suffix}", include_hidden=True)
    assert everything.count("内緒") == 2 and "削" not in everything


def test_shapes_choices_and_check_boxes_of_rtf_stay_out_if_hidden_or_deleted(files):
    def shape(text, kind=202, more=""):
        place = r"\shpleft0\shptop0\shpright2000\shpbottom900"
        properties = rf"{{\sp{{\sn shapeType}}{{\sv {kind}}}}}{more}"
        return rf"{{\shp{{\*\shpinst{place}{properties}{{\shptxt\pard\plain {text}\par}}}}}}"

    def paragraph(word, switch):
        choice = r"{\field{\*\fldinst {%s eq \\o\\ac(\u9675?,%s)}}{\fldrslt}}"
        check_box = r"{\field{\*\fldinst {%s FORMCHECKBOX }{\*\formfield{\fftype1\ffres1}}}{\fldrslt}}"
        inside = f"{{{switch} {shape(f'box {word}')}{choice % ('', word)}}}"
        oval = shape(f"oval{{{switch}  {word}}}", 3)
        return rf"a{inside}{choice % (switch, word)}{check_box % switch}z\par b{oval}\par "

    switched_off = shape("off", more=r"{\sp{\sn fHidden}{\sv 1}}")
    paragraphs = paragraph("seen", r"\v0") + paragraph("secret", r"\v") + paragraph("gone", r"\deleted")
    text = files.text("a.rtf", rf"{{\rtf1 {paragraphs}c{switched_off}}}")
    assert text.splitlines() == ["a(○seen)(○seen)☑z", "box seen", "b", "oval seen", *["az", "b", "oval"] * 2, "c"]
    everything = files.text("a.rtf", include_hidden=True)
    assert everything.count("secret") == 4 and "gone" not in everything


@pytest.mark.parametrize(("kind", "code"), [(3, "REF gone"), (29, "FILENAME"), (31, "DATE"), (85, "DOCPROPERTY p")])
def test_a_field_of_a_doc_reads_as_it_was_saved_and_not_at_all_if_deleted(files, saved_as, kind, code):
    saved = "<w:r><w:t>保存時</w:t></w:r>"
    deleted = '<w:del w:id="1" w:author="a"><w:r><w:delText>削除</w:delText></w:r></w:del>'
    assert files.text("a.doc", doc_with_field(saved_as, kind, code, saved + deleted)) == "a:保存時/無"


def test_a_circled_choice_stays(files, saved_as):
    rtf = r"{\rtf1\ansi\ansicpg932 a:{\field{\*\fldinst{\f0 }{\f0 eq \\o\\ac(\u9675?,\u26377?)}}{\fldrslt}}/\u28961?}"
    assert "有" in (expected := files.text("a.rtf", rtf)) and expected.endswith("/無")
    assert files.text("a.doc", doc_with_field(saved_as, 49, r"eq \o\ac(○,有)")) == expected


def doc_with_field(saved_as, kind, code, result=""):
    """LibreOffice writes few fields as they are, so one of no known kind is saved, and then given its name and kind."""
    document, unknown = docx.Document(), "x" + code[1:]
    field = f'<w:r><w:fldChar w:fldCharType="begin"/></w:r><w:r><w:instrText>{unknown}</w:instrText></w:r>'
    field += result and f'<w:r><w:fldChar w:fldCharType="separate"/></w:r>{result}'
    runs = f'<w:r><w:t>a:</w:t></w:r>{field}<w:r><w:fldChar w:fldCharType="end"/></w:r><w:r><w:t>/無</w:t></w:r>'
    document.element.body.sectPr.addprevious(parse_xml(f"<w:p {nsdecls('w')}>{runs}</w:p>"))
    doc = saved_as(document, ".doc")
    assert doc.count(b"\x13\x01\x14") == doc.count(unknown.encode("utf-16-le")) == 1
    doc = doc.replace(unknown.encode("utf-16-le"), code.encode("utf-16-le"))
    return doc.replace(b"\x13\x01\x14", bytes([0x13, kind, 0x14]))


def test_rtf_keeps_ruby_links_and_the_stored_results_of_other_fields(files):
    fields = (
        (r"EQ \\* jc2 \\* hps10 \\o\\ad(\\s\\up 9(small),base)", ""),
        ('{ HYPERLINK "https://example.com/a" }', "here"),
        ("DATE", "1999"),
    )
    rtf = r"{\rtf1 " + "/".join(rf"{{\field{{\*\fldinst {code}}}{{\fldrslt {result}}}}}" for code, result in fields)
    assert files.text("a.rtf", rtf + "}") == "base/here (https://example.com/a)/1999"


@pytest.mark.parametrize("suffix", [".ppt", ".odp"])
def test_slides_keep_their_numbers_and_a_hidden_one_stays_out(files, saved_as, suffix):
    deck = pptx.Presentation()
    for title in ("表紙", "内緒", "日程"):
        deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = title
    deck.slides[1].element.set("show", "0")
    document, hidden = files.read(f"a{suffix}", saved_as(deck, suffix))
    assert files.locate(document, "日程") == (("日程",), "slide 3") and "内緒" not in document.text
    assert hidden == Hidden("slides", 1)


@pytest.mark.parametrize("suffix", [".emf", ".wmf"])
def test_the_text_of_a_pasted_drawing_is_read(saved_as, suffix):
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = "Gate 4 opens at nine"
    blocks = Embedded(ReadOptions()).picture(saved_as(deck, suffix))
    assert [block.text for block in blocks] == ["Gate 4 opens at nine"]


def test_a_spreadsheet_gives_rows_without_the_hidden_ones(files, saved_as):
    book = files.workbook([["品名", "数量"], ["机", 2], ["内緒", 3], ["棚", 4]])
    book.active.row_dimensions[3].hidden = True
    text = files.text("在庫.ods", saved_as(book, ".ods"))
    assert "品名: 棚\n数量: 4" in text and "内緒" not in text


def test_an_xls_gives_its_chart_and_without_libreoffice_its_cells(files, saved_as, monkeypatch):
    book = files.workbook([["品名", "数量"], ["机", 2], ["棚", 4]])
    chart = BarChart()
    chart.title = "在庫の推移"
    chart.add_data(Reference(book.active, 2, 1, 2, 3), titles_from_data=True)
    book.active.add_chart(chart, "D2")
    text = files.text("a.xls", saved_as(book, ".xls"))
    assert "在庫の推移" in text and "品名: 棚\n数量: 4" in text
    monkeypatch.setattr(libreoffice, "program", lambda: None)
    *_, row, unread = parse(files.folder / "a.xls", ReadOptions())
    assert row.text == "品名: 棚\n数量: 4" and "LibreOffice" in unread.kind


def test_what_only_open_document_can_hide_stays_out(files):
    body = (
        '<text:p>見える。</text:p><text:section text:name="s" text:display="none">'
        "<text:p>内緒の節</text:p></text:section>"
        '<text:p><text:hidden-paragraph text:condition="ooow:1" text:is-hidden="true"/>内緒の段落</text:p>'
        '<text:p>終わり。<text:hidden-text text:condition="ooow:1" text:string-value="内緒の語" text:is-hidden="true"/>'
        "</text:p>"
    )
    document, hidden = files.read("a.odt", odt(body))
    assert (document.text, hidden) == ("見える。\n終わり。", Hidden("passages", 2))
    assert "内緒の節" in files.text("a.odt", include_hidden=True)


def test_a_heading_that_has_no_number_gets_none(files, saved_as):
    document = docx.Document()
    document.add_heading("目的", 2)
    document.add_paragraph("本文。")
    assert files.one("a.odt", saved_as(document, ".odt")).text == "目的\n本文。"


def test_excel_2003_xml_named_xls(files):
    rows = (("品名", "数量"), ("机", "2"), ("棚", "4"))
    cells = ("".join(f'<Cell><Data ss:Type="String">{text}</Data></Cell>' for text in row) for row in rows)
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    content = (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<Workbook xmlns="{space}" xmlns:ss="{space}"><Worksheet ss:Name="表">'
        f"<Table><Row>{'</Row><Row>'.join(cells)}</Row></Table></Worksheet></Workbook>"
    )
    assert "品名: 棚\n数量: 4" in files.text("a.xls", content)


@pytest.fixture
def server():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def parse_request(self):
            asked.append(self.raw_requestline)
            return False

    with HTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{listening.server_port}", asked
        listening.shutdown()


def test_links_fetch_neither_a_web_page_nor_another_file(files, server, saved_as):
    """In this process, so that the settings are tested without the worker's ban on sockets."""
    address, asked = server
    secret = files.write("secret.txt", "password")
    picture = files.write("secret.png", Image.new("L", (300, 300)))
    body = "<text:p>本文</text:p>" + "".join(
        f'<text:section text:name="s{number}"><text:section-source xlink:href="{page}" text:filter-name="Text"/>'
        '<text:p/></text:section><text:p><draw:frame svg:width="5cm" svg:height="5cm" text:anchor-type="as-char">'
        f'<draw:image xlink:href="{image}" xlink:type="simple"/></draw:frame></text:p>'
        for number, (page, image) in enumerate([(address, f"{address}/a.png"), (secret.as_uri(), picture.as_uri())])
    )
    field = r'{\field{\*\fldinst INCLUDEPICTURE "%s" \\d}{\fldrslt}}'
    rtf = r"{\rtf1 text" + field % f"{address}/b.png" + field % picture.as_uri() + "}"
    cases = [("a.odt", odt(body), "本文"), ("a.rtf", rtf, "text"), ("a.rtf", rtf.replace("PICT", "{}PICT"), "text")]
    for kind, name, target in ((67, "INCLUDEPICTURE", picture), (68, "INCLUDETEXT", secret)):
        cases.append(("a.doc", doc_with_field(saved_as, kind, f'{name} "{target.as_uri()}" \\d'), "a:/無"))
    for name, content, text in cases:
        items = list(parse(files.write(name, content), ReadOptions(ocr=False)))
        assert [item.text if isinstance(item, Document) else item for item in items] == [text]
    assert asked == []


@pytest.mark.skipif(sys.platform != "linux", reason="the ban is Linux's")
@pytest.mark.parametrize(("ban", "requests"), [("pass", 1), ("subprocesses.forbid_network()", 0)])
def test_a_worker_cannot_open_a_connection(server, ban, requests):
    address, asked = server
    fetch = f"request.build_opener(request.ProxyHandler({{}})).open({address!r})"
    script = f"from ragpipe import subprocesses; from urllib import request; {ban}; {fetch}"
    subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert len(asked) == requests


def test_a_slide_does_not_take_in_a_linked_picture(files, monkeypatch):
    link = files.write("secret.png", Image.new("L", (300, 300))).as_uri()
    page = f'<draw:page><draw:frame svg:width="5cm" svg:height="5cm"><draw:image xlink:href="{link}"/></draw:frame>'
    path = files.folder / "a.odp"
    with zipfile.ZipFile(io.BytesIO(odt(f"{page}</draw:page>"))) as text, zipfile.ZipFile(path, "w") as slides:
        for name in text.namelist():
            slides.writestr(name, re.sub(rb"(office:|opendocument.)text", rb"\1presentation", text.read(name)))
    assert list(parse(path, ReadOptions(ocr=False))) == []
    has_landlock = sys.platform == "linux" and ctypes.CDLL(None).syscall(444, None, 0, 1) > 0
    monkeypatch.setattr(before_converting.open_document, "remove_linked_pictures", lambda path: None)
    assert list(parse(path, ReadOptions(ocr=False))) == (
        [] if has_landlock else [Unread("pictures", 1, needs_ocr=True)]
    )


def test_a_macro_is_not_run(files):
    trace = files.folder / "ran"
    library = 'xmlns:library="http://openoffice.org/2000/library"'
    parts = {
        "Basic/script-lc.xml": f'<library:libraries {library}><library:library library:name="Standard" '
        'library:link="false"/></library:libraries>',
        "Basic/Standard/script-lb.xml": f'<library:library {library} library:name="Standard">'
        '<library:element library:name="M"/></library:library>',
        "Basic/Standard/M.xml": '<script:module xmlns:script="http://openoffice.org/2000/script" script:name="M" '
        f'script:language="StarBasic">Sub Main\nMkDir "{trace}"\nEnd Sub</script:module>',
    }
    on_load = (
        '<office:scripts><office:event-listeners><script:event-listener script:language="ooo:script" '
        'script:event-name="dom:load" xlink:type="simple" xlink:href="vnd.sun.star.script:Standard.M.Main?'
        'language=Basic&amp;location=document"/></office:event-listeners></office:scripts>'
    )
    assert files.text("a.odt", odt("<text:p>本文</text:p>", on_load, parts)) == "本文"
    assert not trace.exists()


def test_damaged_locked_and_oversized_files_are_refused(files, saved_as):
    whole = saved_as(rules(), ".doc")
    assert "damaged" in files.refusal("a.doc", whole[: len(whole) // 2])
    assert "damaged" in files.refusal("a.odt", odt("<text:p>never closed"))
    assert "damaged" in files.refusal("a.rtf", "\ufeff{\\rtf1 {\\v secret}}")
    assert "unpacks to more" in files.refusal("a.odt", odt(" " * 40 * limits.MB))
    flags = whole.index(b"\xec\xa5") + 11
    for name, content in (
        ("a.doc", whole[:flags] + bytes([whole[flags] | 1]) + whole[flags + 1 :]),
        ("a.odt", odt("", in_manifest="<manifest:encryption-data/>")),
    ):
        with pytest.raises(Encrypted):
            files.read(name, content)
    assert "山田" in files.text("a.doc", whole)


def test_a_conversion_that_takes_too_long_or_crashes_costs_only_its_file(files, saved_as, monkeypatch):
    def read():
        return [item.text for item in parse(files.write("a.rtf", r"{\rtf1 a}"), ReadOptions())]

    with monkeypatch.context() as patch, pytest.raises(ReadError, match="converting it took longer"):
        patch.setattr(limits, "seconds", lambda size: 0.001)
        read()
    with monkeypatch.context() as patch, pytest.raises(ReadError, match=r"LibreOffice crashed.* memory"):
        # What the kernel does to it at the limit, in place of the conversion.
        patch.setattr(libreoffice.subprocess, "run", lambda *command, **options: libreoffice.stop(session.folder()))
        read()
    assert read() == ["a"]


def test_without_libreoffice_the_summary_names_it(files, monkeypatch):
    with_it = abilities()
    monkeypatch.setattr(libreoffice, "program", lambda: None)
    items = list(parse(files.write("a.rtf", r"{\rtf1 a}"), ReadOptions()))
    assert items == [Unread(".rtf files (install LibreOffice to read them)", 1)] and abilities() != with_it


def test_it_starts_once_is_replaced_after_a_crash_and_leaves_nothing(files):
    def offices():
        return {child for child in psutil.Process().children(recursive=True) if "soffice" in child.name()} - before

    def read(reader):
        return [item.text for item in reader.read(files.write("a.rtf", r"{\rtf1 a}"), ReadOptions())]

    before = set()
    before = offices()
    with Reader() as reader:
        assert read(reader) == ["a"]
        first = offices()
        assert read(reader) == ["a"] and offices() == first != set()
        folder = Path(next(iter(first)).environ()["TMPDIR"])
        libreoffice.stop(folder)
        assert read(reader) == ["a"] and offices() - first
    assert not offices() and not folder.exists() and list(files.folder.iterdir()) == [files.folder / "a.rtf"]
