"""No place among the hits is wasted, and narrowing happens inside the retrievers."""

import os

import docx
import pytest

from kit import MINILM, found, write
from ragpipe import Caller

EXPENSES = "# 経費精算\n\n経費精算の締切は毎月五日です。\n"
CLAUSES = {"第1条（目的）": "甲は乙に保守を委託する。", "第2条（報酬）": "保守の報酬は月額で支払う。"}


def test_copies_are_one_hit_that_names_the_files_that_the_caller_may_see(folder, tmp_path):
    copies = {f"経費{n:02}.md": EXPENSES for n in range(70)}
    index = folder({**copies, "note.md": "十二月に限り、締切は二十日です。", "old.md": EXPENSES.replace("五", "十")})
    index.ingest(write(tmp_path / "hr/経費.md", EXPENSES).parent, acl=["hr"])
    for options in ({}, {"mode": "bm25"}):
        hits = index.search("経費精算の締切", 3, **options).hits
        assert sorted(len(hit.copies) for hit in hits) == [0, 0, 69]
        shown = max(hits, key=lambda hit: len(hit.copies))
        assert {shown.source, *shown.copies} == {f"docs/{name}" for name in copies}
    (only,) = index.search("五日", 1, caller=Caller(groups=("hr",))).hits
    assert "hr/経費.md" in (only.source, *only.copies)


def test_one_contract_in_two_formats(folder, tmp_path):
    document = docx.Document()
    document.add_heading("保守契約書", 0)
    for heading, text in CLAUSES.items():
        document.add_heading(heading, 1)
        document.add_paragraph(text)
    (tmp_path / "docs").mkdir()
    document.save(tmp_path / "docs/契約.docx")
    index = folder(
        {"契約.md": "# 保守契約書\n\n" + "".join(f"## {h}\n\n**{t}**\n\n" for h, t in CLAUSES.items())}, MINILM
    )
    hits = index.search("保守の報酬").hits
    assert [hit.headings[-1] for hit in hits] == ["第2条（報酬）", "第1条（目的）"]
    assert all({hit.source, *hit.copies} == {"docs/契約.md", "docs/契約.docx"} for hit in hits)


def test_the_same_words_under_another_heading_or_in_another_record_are_no_copy(folder):
    files = {
        "a.md": "# 通勤手当\n\n月額一万円。",
        "b.md": "# 住宅手当\n\n月額一万円。",
        "c.jsonl": '{"text": "月額"}\n' * 2,
    }
    assert [hit.copies for hit in folder(files).search("月額").hits] == [()] * 4


@pytest.mark.parametrize("options", [{}, {"mode": "bm25"}, {"mode": "dense"}, {"fusion": "rrf"}], ids=str)
def test_per_file_still_gives_k_hits(folder, options):
    flood = "".join(f"## 在宅勤務 {n}\n\n在宅勤務は在宅勤務である。\n\n" for n in range(60))
    others = {f"{n}.txt": f"通信費の補助{n}は、在宅勤務をした月に、給与と合わせて支払う。" for n in range(3)}
    hits = folder({"long.md": flood, **others}, MINILM).search("在宅勤務", 6, per_file=2, **options).hits
    assert sorted(hit.source for hit in hits) == [*(f"docs/{name}" for name in others), *["docs/long.md"] * 2]
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_narrowing_reaches_what_lies_beyond_the_candidates(folder, tmp_path):
    old = write(tmp_path / "docs/総務部/old.txt", "休暇の古い話と、そのほかのこと。")
    os.utime(old, (1e9, 1e9))
    many = "".join(f"## 休暇 {n}\n\n休暇の申請。\n\n" for n in range(12))
    index = folder({"人事/many.md": many, "総務/new.txt": "休暇のほか、備品の話。"}, MINILM)
    for mode in ("hybrid", "bm25", "dense"):
        options = {"mode": mode, "k": 3, "candidates": 3}
        assert found(index, "休暇の申請", folder="docs/総務", **options) == ["docs/総務/new.txt"]
        assert sorted(found(index, "休暇の申請", type="txt", **options)) == ["docs/総務/new.txt", "docs/総務部/old.txt"]
        assert found(index, "休暇の申請", type=["txt", "pdf"], since="2020-01-01", **options) == ["docs/総務/new.txt"]
    assert "start of a hit's source" in index.search("休暇", folder="経理").hints[0]
    assert index.search("休暇", folder="総務").hints[0].endswith("Did you mean docs/総務?")


def test_a_records_own_source_can_be_filtered_and_an_unknown_field_gets_a_hint(load):
    index = load(
        [
            {"text": "休暇", "source": "wikipedia", "dept": "人事"},
            {"text": "休暇の話", "source": "news"},
            {"text": "休暇の秘密", "salary_band": "A", "acl": ["hr"]},
        ]
    )
    assert found(index, "休暇", where="source=wikipedia") == ["d0"]
    (hint,) = index.search("休暇", where="department=人事").hints
    assert "'department=人事'" in hint
    assert ("dept" in hint.partition("Fields")[2], "salary_band" in hint) == (True, False)
    assert index.search("休暇", where="salary_band=A").hints == (hint.replace("department=人事", "salary_band=A"),)
    assert index.search("出張", where="dept=人事").hints == ()
