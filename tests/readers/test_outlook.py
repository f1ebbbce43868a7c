"""Outlook's .msg and embedded objects, which are compound files. No library that we use writes one, so this does."""

import io
import struct
from itertools import count

import compressed_rtf
import pytest
from PIL import Image

from ragpipe.readers import Encrypted, ReadOptions, libreoffice, ole
from ragpipe.readers.embedded import Embedded
from ragpipe.records import Unread

NONE, END, FAT = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD


def padded(data, size, filler=b"\0"):
    return data + filler * (-len(data) % size)


def chained(table, sectors):
    """Add a chain to a table of sectors, and give its start."""
    start = len(table)
    table += [*range(start + 1, start + sectors), END][:sectors]
    return start if sectors else END


def compound(tree):
    """A dict is a storage, and bytes are a stream of under 4,096 bytes."""
    entries, small, small_table = [], bytearray(), []

    def add(name, item, kind=1):
        entries.append(entry := {"name": name, "kind": kind, "next": NONE, "child": NONE, "start": 0, "size": 0})
        if isinstance(item, bytes):
            entry.update(kind=2, size=len(item), start=chained(small_table, -(-len(item) // 64)))
            small.extend(padded(item, 64))
            return entry
        before, link = entry, "child"
        for pair in item.items():
            before[link] = len(entries)
            before, link = add(*pair), "next"
        return entry

    root, table = add("Root Entry", tree, 5), [FAT]
    data = padded(bytes(small), 512)
    root.update(size=len(small), start=chained(table, len(data) // 512))
    links = padded(struct.pack(f"<{len(small_table)}I", *small_table), 512, b"\xff")
    directory = b"".join(
        struct.pack("<64sHBB", item["name"].encode("utf-16-le"), 2 * len(item["name"]) + 2, item["kind"], 1)
        + struct.pack("<III36xIQ", NONE, item["next"], item["child"], item["start"], item["size"])
        for item in entries
    )
    first_link, first_entry = chained(table, len(links) // 512), chained(table, -(-len(directory) // 512))
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<10I", 0, 1, first_entry, 0, 4096, first_link, len(links) // 512, END, 0, 0)
    sectors = struct.pack(f"<{len(table)}I", *table)
    return padded(header, 512, b"\xff") + padded(sectors, 512, b"\xff") + data + links + padded(directory, 512)


def stored(header, properties, *children):
    """A property's key is its number and type. Each child is a kind, "attach" or "recip", and what `stored` gave."""
    tree, listed, numbers = {}, bytes(header), count()
    for key, value in properties.items():
        listed += struct.pack("<IIQ", key, 0, value if isinstance(value, int) else 0)
        if not isinstance(value, int):
            tree[f"__substg1.0_{key:08X}"] = value.encode("utf-16-le") if isinstance(value, str) else value
    tree |= {f"__{kind}_version1.0_#{next(numbers):08X}": child for kind, child in children}
    return tree | {"__properties_version1.0": listed}


SUBJECT, BODY, HEADERS, CLASS = 0x0037001F, 0x1000001F, 0x007D001F, 0x001A001F


def recipient(name, kind):
    return "recip", stored(8, {0x3001001F: name, 0x39FE001F: f"{kind}@example.com", 0x0C150003: kind})


def test_a_mail_with_its_recipients_attachments_and_restriction(files):
    table = "attach", stored(8, {0x3707001F: "日程.csv", 0x37010102: "場所,時間\n本館,9時\n".encode("cp932")})
    inner = "attach", stored(8, {0x3001001F: "前便", 0x3701000D: stored(24, {SUBJECT: "前便", BODY: "延期します。"})})
    headers = "Date: Mon, 6 Apr 2026 09:00:00 +0900\r\nX-ACL: hr\r\nContent-Type: application/ms-tnef\r\n"
    people = recipient("髙田", 1), recipient("隠し宛先", 3)
    content = compound(stored(32, {SUBJECT: "停電", BODY: "土曜です。", HEADERS: headers}, *people, table, inner))
    letter, row, earlier = files.read("a.msg", content)
    assert letter.title == "停電" and "土曜です。" in letter.text and "隠し宛先" not in letter.text
    assert letter.metadata == {"to": "髙田 <1@example.com>", "date": "Mon, 6 Apr 2026 09:00:00 +0900", "acl": "hr"}
    assert (row.text, row.place, row.metadata["acl"]) == ("場所: 本館\n時間: 9時", "attachment 日程.csv, line 2", "hr")
    assert (earlier.title, earlier.text, earlier.metadata["acl"]) == ("前便", "延期します。", "hr")
    assert "damaged" in files.refusal("a.msg", content[:1000])


def test_a_mail_that_has_lost_a_part_is_refused(files):
    content = compound(stored(32, {SUBJECT: "停電", BODY: "土曜です。"}))
    size = content.index(f"__substg1.0_{BODY:08X}".encode("utf-16-le")) + 120
    assert "part of it is missing" in files.refusal("a.msg", content[:size] + b"\xff" + content[size + 1 :])


def test_a_mail_in_cp932_whose_body_is_only_html(files):
    text = "①は髙田".encode("cp932")
    properties = {0x0037001E: text, 0x10130102: b"<p>%s</p>" % text, 0x3FFD0003: 932, 0x3FDE0003: 50220}
    letter = files.one("a.msg", compound(stored(32, properties)))
    assert letter.title == letter.text == "①は髙田"


@pytest.mark.skipif(not libreoffice.program(), reason="LibreOffice is not installed")
def test_a_mail_whose_body_is_only_rtf(files):
    rtf = rb"{\rtf1\ansi\fromhtml1{\*\htmltag64 <p>}\u22303?\u26332?{\v secret}{\*\htmltag72 </p>}}"
    content = compound(stored(32, {SUBJECT: "停電", 0x10090102: compressed_rtf.compress(rtf)}))
    letter, hidden = files.read("a.msg", content)
    assert (letter.title, letter.text, hidden.count) == ("停電", "土曜", 1)


def test_an_appointment_gives_its_text_and_its_form_is_counted(files):
    letter, unread = files.read("a.msg", compound(stored(32, {CLASS: "IPM.Appointment", BODY: "本館"})))
    assert letter.text == "本館" and "appointments" in unread.kind


CURRENT_USER = struct.pack("<HHIIII16x", 0, 0x0FF6, 24, 20, 0xF3D1C4DF, 0)
# The record of the last edit is four bytes longer in an encrypted file.
ENCRYPTED_EDIT = struct.pack("<HHI32x", 0, 0x0FF5, 32)


@pytest.mark.parametrize(
    ("name", "tree"),
    [
        ("a.msg", stored(32, {CLASS: "IPM.Note.SMIME"})),
        ("a.xlsx", {"EncryptedPackage": b"x"}),
        (
            "a.xls",
            {"Workbook": b"\x09\x08\x10\x00" + bytes(16) + b"\x2f\x00\x36\x00\x01\x00\x01\x00\x01\x00" + bytes(48)},
        ),
        ("a.ppt", {"Current User": CURRENT_USER, "PowerPoint Document": ENCRYPTED_EDIT}),
    ],
    ids=["msg", "xlsx", "xls", "ppt"],
)
def test_a_password_is_told_from_damage(files, name, tree):
    with pytest.raises(Encrypted):
        files.read(name, compound(tree))


def test_the_files_in_an_xls_are_counted(files):
    tree = {"Workbook": b"x", "MBD01": {"Workbook": b"x", "\x01Ole": b"x"}, "MBD02": {"Package": b"x"}}
    assert ole.objects_of_xls(files.write("a.xls", compound(tree | {"_VBA_PROJECT_CUR": {"PROJECT": b"x"}}))) == 2


def test_a_file_that_was_dragged_into_a_document():
    text, path = "持ち物は印鑑。".encode(), "C:\\予定表.txt\0".encode("cp932")
    native = bytes(6) + "予定表.txt\0".encode("cp932") + path + struct.pack("<II", 0x30000, len(path)) + path
    embedded = Embedded(ReadOptions())
    embedded.file(
        "oleObject1.bin", compound({"\x01Ole10Native": native + struct.pack("<I", len(text)) + text + b"rest"})
    )
    assert [(item.place, item.text) for item in embedded.items()] == [("embedded 予定表.txt", "持ち物は印鑑。")]


def test_an_object_from_paint_is_a_picture_and_one_from_another_program_is_counted():
    bitmap = io.BytesIO()
    Image.new("1", (120, 40)).save(bitmap, "BMP")
    embedded = Embedded(ReadOptions(ocr=False))
    assert embedded.file("oleObject1.bin", compound({"\x01Ole10Native": bytes(4) + bitmap.getvalue()})) == []
    assert embedded.file("oleObject2.bin", compound({"VisioDocument": b"x"})) is None
    assert list(embedded.items()) == [Unread("pictures", 1, needs_ocr=True), Unread("embedded files", 1)]
