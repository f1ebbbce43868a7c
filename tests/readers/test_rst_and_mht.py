import quopri

from ragpipe import Index

RULES = """\
:acl: hr

========
旅費規程
========

日当
====

.. 内緒のメモ

出張した日には日当を
支給する。申請は `こちら <https://example.com/form>`_ から。

3. 前日までに出す
4. 上長が承認する

.. list-table::
   :header-rows: 1

   * - 区分
     - 金額
   * - 課長
     - 3000円

.. versionadded:: 2
   深夜の加算がある。
"""


def test_restructured_text(files):
    document = files.one("a.rst", RULES)
    assert (document.title, document.metadata) == ("旅費規程", {"acl": "hr"})
    assert files.locate(document, "日当を支給する。申請は こちら (https://example.com/form)") == (
        ("旅費規程", "日当"),
        12,
    )
    for text in ("4. 上長が承認する", "区分: 課長 | 金額: 3000円", "深夜の加算がある。"):
        assert text in document.text
    assert "内緒" not in document.text and "hr" not in document.text


def test_restructured_text_includes_no_other_file(files):
    secret = files.write("secret.txt", "合言葉")
    directives = f".. include:: {secret}\n\n.. csv-table::\n   :file: {secret}\n\n.. raw:: html\n   :file: {secret}\n"
    text = files.text("a.rst", f"本文\n\n{directives}")
    assert "本文" in text and "合言葉" not in text


def test_a_web_archive_gives_its_frames_and_keeps_its_restriction(files):
    pages = '<meta name="acl" content="hr"><title>保養所</title><p>①予約は髙田へ。</p>', "<p>枠の中。</p>"
    parts = b"".join(
        b'--b\nContent-Type: text/html; charset="shift_jis"\nContent-Transfer-Encoding: quoted-printable\n\n%s\n'
        % quopri.encodestring(f"<html>{page}</html>".encode("cp932"))
        for page in pages
    )
    document = files.one("a.mht", b'Content-Type: multipart/related; boundary="b"\n\n' + parts + b"--b--\n")
    assert (document.title, document.text, document.metadata) == ("保養所", "①予約は髙田へ。\n枠の中。", {"acl": "hr"})
    saved = (files.folder / "a.mht").read_bytes().replace(b"<p>", b"<p=\n>")
    assert [files.text("a.mht", saved.replace(b"\n", end)) for end in (b"\r", b"  \r\n")] == [document.text] * 2
    assert "damaged" in files.refusal("a.mht", "Subject: a\n\nno page")


def test_a_file_that_is_cut_short_says_so(files, tmp_path):
    whole = 'Content-Type: multipart/related; boundary="b"\n\n--b\nContent-Type: text/html\n\n<p>Rules.</p>\n--b--\n'
    names = {"whole.mht": whole, "whole.eml": whole, "cut.mht": whole[:-7], "cut.eml": whole[:-7], "none.mht": "x: y"}
    with Index.open(tmp_path / "index") as index:
        index.ingest([files.write(name, text) for name, text in names.items()], model="none")
        unread = {file.source: file.unread for file in index.files() if file.unread}
    assert unread == {"cut.mht": ("cut-off ends",), "cut.eml": ("cut-off ends",), "none.mht": ("all of it",)}
