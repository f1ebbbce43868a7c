import pytest

from ragpipe.evaluation.datasets import Question
from ragpipe.evaluation.labels import resolve
from ragpipe.records import Document

DOCUMENTS = [
    Document("年次有給休\n暇は VPN から申請する", id="handbook/leave.md"),
    Document("上限は3万円", id="handbook/a, b.md"),
    Document("上限は3万円です", id="hr/README.md"),
    Document("はじめに", id="it/README.md"),
]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("handbook/leave.md", {"handbook/leave.md": 1}),
        ("leave.md", {"handbook/leave.md": 1}),
        ("hr\\README.md", {"hr/README.md": 1}),
        ("a, b.md", {"handbook/a, b.md": 1}),
        ("leave.md、it/README.md", {"handbook/leave.md": 1, "it/README.md": 1}),
        ("['leave.md', 'it/README.md']", {"handbook/leave.md": 1, "it/README.md": 1}),
        ("leave.md:3; it/README.md:0", {"handbook/leave.md": 3}),
    ],
)
def test_ids_as_people_write_them(cell, expected):
    found = resolve([Question("q", "?", {cell: 1})], DOCUMENTS)
    assert (found.relevant, found.missing) == ([expected], [])


def test_a_phrase_marks_every_document_that_holds_it_whatever_its_width_and_line_breaks():
    questions = [Question("1", "?", phrases={"有給休暇はｖｐｎから": 2}), Question("2", "?", phrases={"３万円": 1})]
    assert resolve(questions, DOCUMENTS).relevant == [
        {"handbook/leave.md": 2},
        {"handbook/a, b.md": 1, "hr/README.md": 1},
    ]


def test_a_label_that_finds_nothing_or_too_much_is_reported_and_still_counts():
    found = resolve([Question("q", "?", {"eave.md": 1, "README.md": 1}, {"5万円": 1})], DOCUMENTS)
    assert found.relevant == [{"eave.md": 1, "README.md": 1, "5万円": 1}]
    assert [missing.label for missing in found.missing] == ["eave.md", "README.md", "5万円"]
    assert "hr/README.md or it/README.md" in found.missing[1].reason


def test_a_phrase_may_end_inside_a_numeral():
    documents = [Document("国庫は、第六十六条の規定により負担する。", id="act")]
    questions = [
        Question("q", "?", phrases={phrase: 1}) for phrase in ("国庫は、第六十", "十六条の規定", "第66条の規定")
    ]
    assert resolve(questions, documents).relevant == [{"act": 1}] * 3
