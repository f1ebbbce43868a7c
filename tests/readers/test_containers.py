"""Zips, embedded files, and files whose suffix is wrong."""

import io
import zipfile
from email.message import EmailMessage

import docx
import pptx
import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from kit import texts
from ragpipe.errors import AccessError, ReadError
from ragpipe.readers import Encrypted, ReadOptions, limits
from ragpipe.readers.embedded import Embedded
from ragpipe.readers.formats import parse
from ragpipe.records import UNREAD, Document, Failure, Unread


def zipped(members, names="utf-8", locked=()):
    """Names are written as bytes in the encoding `names`, without the flag that says UTF-8."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        stand_ins = {name: f"{number:~<{len(name.encode(names))}}" for number, name in enumerate(members)}
        for name, content in members.items():
            archive.writestr(stand_ins[name], content)
            archive.getinfo(stand_ins[name]).flag_bits |= name in locked
    data = out.getvalue()
    for name, stand_in in stand_ins.items():
        data = data.replace(stand_in.encode(), name.encode(names))
    return data


def saved(document, *arguments):
    out = io.BytesIO()
    document.save(out, *arguments)
    return out.getvalue()


def word(text):
    document = docx.Document()
    document.add_paragraph(text)
    return saved(document)


def pdf(text):
    canvas = Canvas(None)
    canvas.drawString(60, 700, text)
    return canvas.getpdfdata()


@pytest.mark.parametrize("names", ["cp932", "utf-8"])
def test_members_are_read_under_their_names(files, names):
    # The second byte of 表 in CP932 is a backslash.
    members = {"総務/予定表①.docx": word("搬入は前日。"), "総務/~$予定表.docx": "lock", "__MACOSX/._a.txt": "fork"}
    document = files.one("a.zip", zipped(members, names))
    assert (document.text, document.place) == ("搬入は前日。", "総務/予定表①.docx")
    assert files.locate(document, "搬入") == (("総務/予定表①.docx",), "総務/予定表①.docx")


def test_a_member_that_cannot_be_read_has_an_entry_and_costs_no_other(files):
    members = {"図面.dwg": "AC1032", "壊れ.docx": "no", "鍵付き.txt": "secret", "案内.txt": "本文"}
    items = files.read("a.zip", zipped(members, locked=["鍵付き.txt"]))
    documents = [item for item in items if isinstance(item, Document)]
    assert [(item.text, item.sections[0].marks) for item in documents] == [
        *((name, (UNREAD,)) for name in list(members)[:3]),
        ("本文", ()),
    ]
    damaged, *unread = sorted((item for item in items if item not in documents), key=repr)
    assert damaged.source == "壊れ.docx" and "damaged" in damaged.reason
    assert unread == [Unread(".dwg files", 1), Unread("files with a password", 1)]


def test_a_member_keeps_its_own_restriction_and_cannot_take_an_id(files):
    members = {
        "one.md": "---\nacl: hr\n---\n給与",
        "two.jsonl": '{"_id": "rules", "text": "x"}',
        "bad.html": '<p data-acl="hr">給与</p>',
    }
    restricted, record, failure = files.read("a.zip", zipped(members))
    assert restricted.metadata == {"acl": "hr"} and record.id == "" and failure.restricted


def test_a_members_name_is_no_path(files):
    target = files.folder / "outside.txt"
    assert files.text("a.zip", zipped({str(target): "a", "../../outside.txt": "b"})) == "a\nb"
    assert not target.exists()


def test_a_zip_with_a_password_or_cut_short(files):
    with pytest.raises(Encrypted):
        files.read("a.zip", zipped({"one.txt": "a"}, locked=["one.txt"]))
    assert "damaged" in files.refusal("a.zip", zipped({"one.txt": "a"})[:-30])


def test_the_limit_of_depth(files):
    data = zipped({"one.txt": "芯"})
    for _ in range(limits.NESTED_FILES - 1):
        data = zipped({"inner.zip": data})
    assert files.text("a.zip", data) == "芯"
    items = files.read("a.zip", zipped({"inner.zip": data}))
    assert "more than 10 deep" in items[0].reason and "芯" not in str(items)


def test_the_limits_of_size_and_count_cover_inner_zips_together(files, monkeypatch):
    assert "unpacks to more" in files.refusal("a.zip", zipped({"one.txt": b"a" * 33 * limits.MB}))
    inner = zipped({"zeros.bin": bytes(20 * limits.MB)})
    failures = [
        item for item in files.read("a.zip", zipped({"one.zip": inner, "two.zip": inner})) if type(item) is Failure
    ]
    assert [(item.source, "unpacks to more" in item.reason) for item in failures] == [("two.zip", True)]
    monkeypatch.setattr(limits, "INNER_FILES", 2)
    assert len(list(parse(files.write("a.zip", zipped({"one.txt": "a", "two.txt": "b"})), ReadOptions()))) == 2
    with pytest.raises(ReadError, match="limit of 2 files"):
        list(parse(files.write("a.zip", zipped({"one.txt": "a", "two.txt": "b", "six.txt": "c"})), ReadOptions()))


def test_a_zip_in_a_mail_has_the_mails_restriction(files):
    message = EmailMessage()
    message["Subject"], message["X-ACL"] = "資料", "hr"
    message.add_attachment(zipped({"one.txt": "本文", "two.dwg": "x"}), "application", "zip", filename="資料.zip")
    documents = [item for item in files.read("a.eml", message.as_bytes()) if isinstance(item, Document)]
    assert [(item.place, item.metadata["acl"]) for item in documents] == [
        ("", "hr"),
        ("attachment 資料.zip, one.txt", "hr"),
        ("attachment 資料.zip, two.dwg", "hr"),
    ]


def test_an_embedded_file_that_cannot_be_read_is_counted():
    embedded = Embedded(ReadOptions())
    embedded.file("oleObject1.bin", word("中身"), "slide 2")
    embedded.file("broken.xlsx", b"PK\x03\x04")
    document, unread = embedded.items()
    assert (document.text, document.place) == ("中身", "slide 2, embedded oleObject1.bin")
    assert unread == Unread("embedded files", 1)


TABLE = "<table><tr><th>品名</th><th>数</th></tr><tr><td>机</td><td>2</td></tr></table>"
ARCHIVED = f'Content-Type: multipart/related; boundary="b"\n\n--b\nContent-Type: text/html\n\n{TABLE}\n--b--'


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.xls", TABLE.encode("cp932"), "品名: 机 | 数: 2"),
        ("a.xls", TABLE.encode("utf-16"), "品名: 机 | 数: 2"),
        ("a.doc", ARCHIVED, "品名: 机 | 数: 2"),
        ("a.xls", "品名\t数\r\n机\t2\r\n".encode("cp932"), "品名: 机\n数: 2"),
        ("a.doc", "一行だけ。".encode("cp932"), "一行だけ。"),
        ("a.doc", "一行目。\n二行目。", "一行目。\n二行目。"),
        *((name, word("本文"), "本文") for name in ("a.doc", "a.xlsx", "a.zip", "a.txt", "a.bak", "a")),
        *((name, pdf("Notice"), "Notice") for name in ("a.docx", "a.png", "a.dat")),
        ("a.pdf", zipped({"one.txt": "本文"}), "本文"),
        ("a.txt", "<html> is a tag.", "<html> is a tag."),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("a") else "",
)
def test_a_file_is_read_as_what_it_is(files, name, content, text):
    assert text in files.text(name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.jar", zipped({"one.txt": "a"})), ("a.pem", "key\ntext"), ("a.nef", saved(Image.new("L", (9, 9)), "TIFF"))],
    ids=["jar", "pem", "nef"],
)
def test_other_programs_files_are_only_counted(files, name, content):
    assert files.read(name, content) == [Unread(f"{name[1:]} files", 1)]


def test_a_refused_page_under_a_wrong_suffix_still_guards_its_access_field(files):
    with pytest.raises(AccessError):
        files.read("a.xls", b'<html><meta name="acl" content="hr">\x81\xff\x8d')


def test_a_member_that_is_removed_or_gets_a_password_is_no_longer_found(files, new_index):
    members = {"broken.docx": "no", "one.txt": "給与の表", "two.txt": "賞与の表", "図面一式.dwg": "x"}
    index, path = new_index(), files.write("docs.zip", zipped(members))
    index.ingest(path, model="none")
    assert {"給与の表", "賞与の表"} < set(texts(index).values())
    del members["two.txt"]
    index.ingest(files.write("docs.zip", zipped(members, locked=["one.txt"])))
    assert sorted(texts(index).values()) == sorted(members)
    assert index.search("図面一式").hits[0].unread


def test_a_file_with_no_text_is_found_by_its_name(files, new_index):
    index = new_index()
    blank = {"議事録.docx": docx.Document(), "台帳.xlsx": files.workbook([]), "提案.pptx": pptx.Presentation()}
    for name, content in blank.items():
        content.save(str(files.folder / name))
    files.write("新規.docx", "")
    files.write("控え.zip", zipped({}))
    index.ingest(files.folder, model="none")
    for name in (*blank, "新規.docx", "控え.zip"):
        hit = index.search(name).hits[0]
        assert hit.title == name and hit.unread


def test_jis_text_that_was_joined_from_pieces_keeps_its_words_whole(files):
    joined = b"\x1b$B|b\x1b(B" + "橋様".encode("iso2022_jp")
    assert files.text("a.txt", joined) == "髙橋様"
    assert files.text("a.eml", b"Content-Type: text/plain; charset=ISO-2022-JP\n\n" + joined) == "髙橋様"
