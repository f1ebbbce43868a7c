"""What heads a sheet's rows, and which of its text boxes are worth a document."""

import pytest

from ragpipe.readers import ReadOptions
from ragpipe.readers.tables.sheet import Workbook
from ragpipe.readers.tables.sheet_records import Sheet

CODES = [
    ["No.", "名称", "コード", "内容"],
    [1, "性別", 10, "男性"],
    [2, None, 20, "女性"],
    [3, "有無", 30, "あり"],
    [4, None, 40, "なし"],
    [5, None, 50, "不明"],
]


def headings(documents, value):
    (row,) = (item for item in documents if item.metadata.get("内容") == value)
    return row.sections[0].headings


def test_a_group_that_is_named_once_heads_its_rows(files):
    documents = files.read("a.xlsx", files.workbook([*CODES, [None, None, "合計", "五件"]]))
    found = [headings(documents, value) for value in ("女性", "あり", "不明", "五件")]
    assert found == [("性別",), (), ("有無",), ()]


def test_a_hidden_row_does_not_name_its_group(files):
    book = files.workbook(CODES)
    book.active.row_dimensions[4].hidden = True
    assert headings(files.read("a.xlsx", book)[:-1], "不明") == ()


@pytest.mark.parametrize(
    ("above", "expected"),
    [
        ([["：共通の設定項目"], []], ()),
        ([["この一覧の使い方を説明する。" * 20], ["名称を返却"], []], ()),
        ([["この一覧の使い方を説明する。" * 20], [], ["基本の一覧"], []], ("基本の一覧",)),
    ],
)
def test_a_legend_or_the_end_of_a_note_is_no_caption(files, above, expected):
    assert headings(files.read("a.xlsx", files.workbook(above + CODES)), "男性") == expected


@pytest.mark.parametrize(("notes", "count"), [(["1", "2", "SAMPLE"], 0), (["社外秘"], 0), (["1", "毎月更新する"], 1)])
def test_stamps_alone_make_no_document(notes, count):
    assert len(list(Workbook(ReadOptions()).read(Sheet("表紙", notes=notes)))) == count
