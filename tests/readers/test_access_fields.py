"""A field that plainly means access is honoured or refused. It never leaves a text public."""

import json

import docx
import pytest

from ragpipe.errors import AccessError
from ragpipe.records import Document, Failure, Hidden

SECRET = "役員報酬は非公開"


def outcome(files, name, content, **options):
    """ "restricted" if the secret comes with an acl, "refused" if it is held back as restricted, or else "public"."""
    try:
        items = files.read(name, content, **options)
    except AccessError:
        return "refused"
    holders = [item for item in items if isinstance(item, Document) and SECRET in item.text + str(item.metadata)]
    if holders:
        return "restricted" if all(item.metadata.get("acl") in ("hr", ["hr"]) for item in holders) else "public"
    assert any(isinstance(item, Failure) and item.restricted for item in items), items
    return "refused"


@pytest.mark.parametrize(
    "column", ["acl", "metadata.acl", "ACL*", "acls", "acl（閲覧グループ）", "ＡＣＬ ", "acl ※必須", "properties.acl"]
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_spellings_of_a_column_are_honoured(files, column, suffix):
    content = {
        "csv": f"内容,{column}\n{SECRET},hr\n",
        "xlsx": files.workbook([["内容", column], [SECRET, "hr"]]),
        "jsonl": json.dumps({"text": SECRET, column: "hr"}),
    }
    assert outcome(files, f"a.{suffix}", content[suffix]) == "restricted"


RECORD = {"text": SECRET, "acl": ["hr"]}


@pytest.mark.parametrize(
    "value",
    [
        {"text": SECRET, "attributes": {"acl": ["hr"]}},
        {"text": SECRET, "properties": {"security": {"ACL": "hr"}}},
        {"text": SECRET, "attributes": [{"name": "acl", "value": "hr"}]},
        {"text": SECRET, "metadata": json.dumps({"acl": ["hr"]})},
        {"text": SECRET, "acl_deny": ["guest"]},
        {"text": SECRET, "payload": {"tenant_id": "a"}},
        {"data": {"items": [RECORD]}},
        {"items": [RECORD], "links": [{"href": "next"}]},
        {"doc-1": RECORD, "doc-2": {"text": "公開"}},
        [[RECORD]],
    ],
)
def test_a_field_deep_inside_json(files, value):
    assert outcome(files, "a.json", json.dumps(value)) != "public"


@pytest.mark.parametrize(
    "head",
    [
        '+++\ntitle = "a"\n[params]\nacl = ["hr"]\n+++\n',
        "---\nproperties:\n  acl: [hr]\n---\n",
        "<!-- draft -->\n---\nacl: hr\n---\n",
        "# 規程\n\n---\nacl: hr\n---\n",
        "acl: hr\n\n",
        "---\nacl: [hr\n---\n",
    ],
)
@pytest.mark.parametrize("suffix", ["md", "txt", "html"])
def test_front_matter_out_of_place(files, head, suffix):
    assert outcome(files, f"a.{suffix}", head + SECRET) != "public"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"<doc><acl>hr</acl><p>{SECRET}</p></doc>", "restricted"),
        (f'<doc acl="hr"><p>{SECRET}</p></doc>', "restricted"),
        (f"<list><item><acl>hr</acl><p>{SECRET}</p></item><item><p>公開</p></item></list>", "refused"),
        (f'<list><item acl="hr">{SECRET}</item></list>', "refused"),
    ],
)
def test_xml(files, content, expected):
    assert outcome(files, "a.xml", content) == expected


def test_a_sheet_without_a_header_after_a_restricted_one(files):
    book = files.workbook([["内容", "acl"], ["給与", "hr"]], [[SECRET, "hr"], ["賞与", "hr"]])
    assert outcome(files, "a.xlsx", book) == "refused"


@pytest.mark.parametrize(
    "rows",
    [
        [["一覧"], [], ["区分", "内容", "acl"], ["給与", SECRET, "hr"]],
        [["区分", "内容", "acl"], ["給与", "月給", "hr"], [], [], ["賞与", SECRET, "hr"]],
        [["品名", "数量"], ["机", 2], [], ["内容", "acl"], [SECRET, "hr"]],
        [["区分", "内容", "権限", None], [None, None, "acl", "備考"], ["給与", SECRET, "hr", "なし"]],
        [["acl", "hr"], [], ["区分", "内容", "金額"], ["給与", SECRET, 100]],
    ],
)
def test_no_layout_of_a_sheet_lets_a_row_through(files, rows):
    assert outcome(files, "a.xlsx", files.workbook(rows)) != "public"


def test_a_table_in_a_document_cannot_restrict_its_rows(files):
    document = docx.Document()
    for cell, text in zip(document.add_table(2, 2)._cells, ["内容", "acl", SECRET, "hr"], strict=True):
        cell.text = text
    assert outcome(files, "a.docx", document) == "refused"
    assert outcome(files, "a.html", f"<table><tr><th>内容<th>acl<tr><td>{SECRET}<td>hr</table>") == "refused"


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_japanese_name_counts_only_when_it_is_named(files, suffix):
    rows = [["内容", "閲覧権限"], [SECRET, "hr"]]
    content = files.workbook(rows) if suffix == "xlsx" else "\n".join(map(",".join, rows))
    assert files.one(f"a.{suffix}", content).metadata["閲覧権限"] == "hr"
    assert outcome(files, f"a.{suffix}", content, acl_field="閲覧権限") == "restricted"
    assert outcome(files, f"a.{suffix}", content, acl_field="公開範囲") == "refused"


def test_a_hidden_access_column_still_restricts(files):
    book = files.workbook([["内容", "acl"], [SECRET, "hr"]])
    book.active.column_dimensions["B"].hidden = True
    record, hidden = files.read("a.xlsx", book)
    assert (record.metadata["acl"], record.text, hidden) == ("hr", f"内容: {SECRET}", Hidden("columns", 1))


def test_the_last_column_of_a_very_wide_row_still_restricts(files):
    names = [f"項目{number}" for number in range(300)]
    record = files.one("a.csv", f"{','.join(names)},acl\n{'値,' * 300}hr")
    assert (len(record.metadata), record.metadata["acl"]) == (257, "hr") and "項目299: 値" in record.text


def test_a_refused_record_says_whether_it_may_be_restricted(files):
    assert [item.restricted for item in files.read("a.jsonl", '{"acl": "hr", "text": }\n{"text": }')] == [True, False]
    assert files.read("a.csv", "id,text,acl\n1,a,b,hr\n")[0].restricted


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "# 用語\n\nACL: アクセス制御の一覧のこと。\n"),
        ("a.json", '{"text": "特許", "patent": {"classification": "G06F"}}'),
        ("a.csv", "項目名,説明\nacl,閲覧できるグループ\ntitle,表題\n"),
        ("a.csv", "oracle,miracle\n1,2\n"),
    ],
)
def test_a_mere_mention_is_not_refused(files, name, content):
    assert all(isinstance(item, Document) and "acl" not in item.metadata for item in files.read(name, content))
