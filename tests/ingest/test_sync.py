"""The contract for keeping an index in step with files, on both stores."""

import json
import os
import random
import shutil
import time

import pytest

from kit import MINILM, assert_same_ranking, counts, found, texts, write, write_records
from ragpipe import Caller, Document, Index, RagpipeError, Section
from ragpipe.errors import ModelError
from ragpipe.filters import HasVector
from ragpipe.ingest import analysis, averages, commit
from ragpipe.ingest.files import walking
from ragpipe.models import Embedder
from ragpipe.readers import Reader
from ragpipe.records import RECOGNISED, Unread

HR = Caller(groups=("hr",))

pytestmark = pytest.mark.usefixtures("parsed")


@pytest.fixture
def docs(tmp_path):
    write(tmp_path / "docs/expenses.md", "# 経費\n\n## 上限\n\n上限5万円\n\n## 期限\n\n月末に精算する。\n")
    write(tmp_path / "docs/sub/leave.txt", "休暇は前日までに申請する。\n")
    return tmp_path / "docs"


def test_a_second_run_writes_nothing(index, docs, monkeypatch):
    write_records(docs / "faq.jsonl", ["質問と回答"])
    assert counts(index.ingest(docs, model=MINILM)) == (3, 0, 0, 0)
    time.sleep(0.1)  # The stamps of files that have only just been saved are stored by a later run.
    index.ingest(docs)
    for method in ("upsert", "delete", "set_fields", "set_vectors"):
        monkeypatch.setattr(type(index._store), method, None)
    monkeypatch.setattr(walking, "digest", None)
    assert counts(index.ingest(docs)) == (0, 0, 3, 0)


def test_a_hit_says_where_it_came_from(index, docs):
    index.ingest(docs, model="none")
    hit = index.search("精算").hits[0]
    assert (hit.source, hit.title, hit.headings, hit.location) == (
        "docs/expenses.md",
        "経費",
        ("経費", "期限"),
        "line 7",
    )


def test_only_the_changed_chunk_is_embedded_and_only_the_new_text_is_found(index, docs):
    index.ingest(docs, model=MINILM)
    write(docs / "expenses.md", (docs / "expenses.md").read_text("utf-8").replace("5万", "3万"))
    report = index.ingest(docs)
    assert (counts(report), report.embedded) == ((0, 1, 1, 0), 1)
    shown = "".join(hit.text for hit in index.search("上限5万円").hits)
    assert "3万" in shown
    assert "5万" not in shown


@pytest.mark.parametrize("content", ["# 経費\n", "", None])
def test_a_shortened_emptied_or_deleted_file_leaves_no_old_chunk(index, docs, content):
    index.ingest(docs, model="none")
    (docs / "expenses.md").unlink() if content is None else write(docs / "expenses.md", content)
    assert index.ingest(docs).failed == []
    assert found(index, "上限 精算") == []
    assert index.status()["chunks"] == 1 + bool(content)


def test_a_renamed_file_or_folder_is_not_embedded_again_and_keeps_its_acl(index, docs):
    index.ingest(docs, model=MINILM, acl=["hr"])
    (docs / "sub/leave.txt").rename(docs / "holiday.txt")
    assert index.ingest(docs).embedded == 0
    moved = docs.rename(docs.with_name("manuals"))
    assert index.ingest(moved).embedded == 0
    assert set(texts(index)) == {"manuals/expenses.md", "manuals/holiday.txt"}
    assert (found(index, "休暇"), len(index.status()["paths"])) == ([], 2)


@pytest.mark.parametrize("place", [".ragpipe", "docs/.ragpipe", "var/index"])
def test_a_folder_that_moves_with_its_index(tmp_path, docs, place):
    shutil.copytree(docs, tmp_path / "old/docs")
    with Index.open(tmp_path / "old" / place) as index:
        index.ingest(tmp_path / "old/docs", model=MINILM)
    (tmp_path / "old").rename(tmp_path / "new")
    with Index.open(tmp_path / "new" / place) as index:
        report = index.ingest(tmp_path / "new/docs")
        assert (counts(report), report.embedded, len(texts(index))) == ((0, 0, 2, 0), 0, 2)


def test_a_folder_around_the_index_is_restricted_and_synced_throughout(tmp_path, docs):
    with Index.open(docs / "sub/.ragpipe") as index:
        index.ingest(docs, model="none", acl=["hr"])
        assert (found(index, "休暇"), found(index, "休暇", caller=HR)) == ([], ["docs/sub/leave.txt"])
        (docs / "sub/leave.txt").unlink()
        write(docs / "sub/new.txt", "追加")
        assert index.ingest(docs).removed == 1


def test_every_spelling_of_a_path_is_one_copy(index, docs, monkeypatch):
    monkeypatch.chdir(docs.parent)
    index.ingest(["docs", "./docs/", docs, "docs/sub"], model="none")
    for path in ("./docs/", docs, "docs/sub", "docs/sub/../expenses.md"):
        assert index.ingest(path).added == 0
    assert len(texts(index)) == 2


def test_two_folders_each_hold_a_readme(index, tmp_path):
    for name in ("a", "b"):
        index.ingest(write(tmp_path / name / "docs/README.md", "同じ説明").parent, model="none")
    (tmp_path / "b").rename(tmp_path / "unmounted")
    assert counts(index.ingest(tmp_path / "a/docs")) == (0, 0, 1, 0)
    assert set(texts(index)) == {"docs/README.md", "b/docs/README.md"}


def test_two_records_that_share_an_id_are_both_named(index, tmp_path):
    first = write_records(tmp_path / "a.jsonl", [{"_id": "x", "text": "一"}, {"_id": "x", "text": "二"}])
    (failure,) = index.ingest(first, model="none").failed
    assert "line 2" in failure.reason
    assert "a.jsonl, line 1" in failure.reason
    (failure,) = index.ingest(write_records(tmp_path / "b.jsonl", [{"_id": "x", "text": "三"}])).failed
    assert (failure.source, "a.jsonl, line 1" in failure.reason) == ("b.jsonl", True)
    assert texts(index) == {"x": "一"}


def test_a_record_that_only_moves_down_its_file_is_unchanged(load, tmp_path):
    index = load(["休暇"])
    report = index.ingest(
        write_records(tmp_path / "records.jsonl", [{"_id": "new", "text": "経費"}, {"_id": "d0", "text": "休暇"}])
    )
    assert (counts(report), report.chunks) == ((1, 0, 1, 0), 1)
    assert index.search("休暇").hits[0].location == "line 2"


@pytest.mark.parametrize("empty", [True, False])
def test_a_missing_or_suddenly_empty_folder_removes_nothing(index, docs, empty):
    index.ingest(docs, model="none")
    shutil.rmtree(docs)
    if empty:
        docs.mkdir()
    (failure,) = index.ingest(docs).failed
    assert "ragpipe delete --source" in failure.reason
    assert len(texts(index)) == 2
    assert index.delete(sources=docs).removed == 2
    assert texts(index) == {}


def test_a_file_that_breaks_keeps_its_old_version_under_any_new_restriction(index, docs):
    write_records(docs / "faq.jsonl", ["質問", "回答"])
    index.ingest(docs, model="none")
    before = texts(index)
    (docs / "expenses.md").write_bytes(bytes(range(256)))
    write(docs / "faq.jsonl", '{"_id": "d0", "text": "質問"}\n{"_id": "d1", "te')
    assert [failure.source for failure in index.ingest(docs).failed] == ["docs/expenses.md", "docs/faq.jsonl"]
    assert texts(index) == before
    index.ingest(docs, acl=["hr"])
    assert found(index, "精算 回答") == []
    assert set(found(index, "精算 回答", caller=HR)) == {"docs/expenses.md", "d1"}


def test_a_model_that_fails_loses_nothing_and_the_next_run_goes_on(index, tmp_path, monkeypatch):
    def version(word):
        return [f"{word}の一文目{n}。{word}の二文目{n}。{word}の三文目{n}。" for n in range(4)]

    path = write_records(tmp_path / "r.jsonl", version("旧版"))
    index.ingest(path, model=MINILM, chunk_size=10)
    write_records(path, version("新版"))
    real, calls = Embedder.embed_documents, []

    def failing(self, passages):
        calls.append(passages)
        if len(calls) == 2:
            raise ModelError("out of memory")
        return real(self, passages)

    monkeypatch.setattr(commit, "BATCH", 4)
    monkeypatch.setattr(Embedder, "embed_documents", failing)
    with pytest.raises(ModelError):
        index.ingest(path)
    assert (len(found(index, "新版", mode="bm25", k=20)), index.status()["waiting"]["vectors"]) == (12, 8)
    assert index.check().whole
    assert (index.ingest(path).embedded, index.status()["waiting"]["vectors"]) == (8, 0)
    assert sorted(texts(index).values()) == version("新版")
    assert found(index, "旧", mode="bm25") == []


@pytest.mark.parametrize(
    "option", [{"chunk_size": 100}, {"analyzer": "bigram"}, {"model": MINILM}, {"quantize": False}]
)
def test_other_options_are_refused_naming_reindex(index, docs, option):
    index.ingest(docs, model="none")
    with pytest.raises(RagpipeError, match="ragpipe reindex --"):
        index.ingest(docs, **option)


def test_one_short_file_then_thousands_of_long_ones(new_index, docs, tmp_path):
    chance = random.Random(0)
    words = ["休暇", "申請", "経費", "精算", "会議"]
    many = ["と".join(chance.choices(words, k=chance.randint(10, 40))) for _ in range(averages.EXACT_UP_TO + 100)]
    path = write_records(tmp_path / "many.jsonl", many)
    grown, fresh = new_index(), new_index()
    grown.ingest(docs, model="none")
    grown.ingest(path)
    fresh.ingest([docs, path], model="none")
    assert_same_ranking(grown, fresh, "前日までの申請")
    assert grown.ingest(write(tmp_path / "one.txt", "もう一つ")).refreshed == 0


def test_an_acl_is_remembered_and_changing_it_embeds_nothing(index, docs):
    index.ingest(docs, model=MINILM, acl=["hr"])
    write(docs / "new.txt", "休暇の追加")
    for path in (docs / "new.txt", docs, docs.parent):
        index.ingest(path)
        assert found(index, "休暇") == []
    report = index.ingest(docs, acl=["legal"])
    assert (report.updated, report.embedded) == (3, 0)
    assert found(index, "休暇", caller=HR) == []
    assert found(index, "休暇", caller=Caller(groups=("legal",)))


def test_what_is_not_a_document_is_left_out(tmp_path, docs):
    for name in (".git/notes.txt", ".env", "~$memo.docx"):
        write(docs / name, "秘密")
    (docs / "outside.txt").symlink_to(write(tmp_path / "secret.txt", "秘密"))
    (docs / "loop").symlink_to(tmp_path)
    with Index.open(docs / "index") as index:
        for _ in range(2):
            report = index.ingest(docs, model="none")
            assert (report.failed, report.skipped, len(texts(index))) == ([], {"link": 2}, 2)


def test_a_dry_run_shows_the_plan_and_changes_nothing(index, docs):
    assert index.ingest(docs, model="none", dry_run=True).added == 2
    with pytest.raises(RagpipeError, match="no index"):
        index.status()
    index.ingest(docs, model="none")
    before = texts(index)
    shutil.rmtree(docs / "sub")
    write(docs / "expenses.md", "変更")
    plan = index.ingest(docs, dry_run=True, acl=["hr"]).plan
    assert [(s["action"], s["doc_id"]) for s in plan] == [
        ("update", "docs/expenses.md"),
        ("remove", "docs/sub/leave.txt"),
    ]
    assert (texts(index), list(index.status()["paths"].values())) == (before, [{}])


def test_delete_refuses_what_is_not_there(index, docs):
    index.ingest(docs, model="none")
    with pytest.raises(RagpipeError, match="Nothing was deleted"):
        index.delete(["docs/expenses.md", "nothing"])
    assert index.delete(sources="docs/sub").removed == 1
    assert list(texts(index)) == ["docs/expenses.md"]


def test_export_then_ingest_gives_the_same_index(index, new_index, docs, tmp_path):
    record = {
        "text": " 休暇\0 ",
        "acl": ["hr"],
        "classification": 1,
        "valid_until": "2030-01-31",
        "n": 2**70,
        "version": 2,
    }
    write_records(
        docs / "r.jsonl", [record, {"text": "休暇", "tenant_id": "t", "valid_from": "2020-01-01T09:30:00+09:00"}]
    )
    source = new_index()
    source.ingest(docs, model="none", chunk_size=10)
    exported = list(source.export())
    backup = write(tmp_path / "backup.jsonl", "".join(json.dumps(line) + "\n" for line in exported))
    assert index.ingest(backup, model="none", chunk_size=10).failed == []
    assert list(index.export()) == exported
    for caller in (Caller(), Caller("t"), Caller(None, ("hr",), 1, "2030-01-31")):
        assert_same_ranking(index, source, "休暇の精算 leave", caller=caller)
    assert counts(index.ingest(docs)) == (0, 0, 4, 0)


def test_files_do_not_lift_the_restriction_of_their_exported_copies(index, new_index, docs, tmp_path):
    source = new_index()
    source.ingest(docs, model="none", acl=["hr"])
    index.ingest(
        write(tmp_path / "b.jsonl", "".join(json.dumps(line) + "\n" for line in source.export())), model="none"
    )
    copy = shutil.copytree(docs, tmp_path / "elsewhere/docs")
    assert len(index.ingest(copy).held) == 2
    assert found(index, "休暇") == []


def test_reindex_needs_no_files_and_the_old_index_serves_meanwhile(index, new_index, docs):
    index.ingest(docs, model="none", acl=["hr"])
    fresh = new_index()
    fresh.ingest(docs, model=MINILM, analyzer="bigram", chunk_size=12, acl=["hr"])
    hidden = docs.rename(docs.with_name("away"))

    def interrupt(stage, done, total):
        assert found(index, "精算", caller=HR) == ["docs/expenses.md"]
        if stage == "Optimising":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index.reindex(model=MINILM, analyzer="bigram", chunk_size=12, progress=interrupt)
    assert index.status()["model"] is None
    assert index.reindex(model=MINILM, analyzer="bigram", chunk_size=12).embedded == 0
    assert_same_ranking(index, fresh, "月末の精算", caller=HR)
    assert index.reindex(analyzer="ja").embedded == 0
    assert counts(index.ingest(hidden.rename(docs))) == (0, 0, 2, 0)


@pytest.mark.parametrize("seed", range(2))
def test_an_edited_index_ranks_like_a_fresh_one(index, new_index, tmp_path, seed):
    chance = random.Random(seed)
    words = ["休暇", "申請", "経費", "精算", "出張", "承認", "XR-200B", "会議"]
    folder = write(tmp_path / "docs/keep.txt", "休暇").parent

    def prose():
        return "".join("の".join(chance.choices(words, k=3)) + "。" for _ in range(chance.randint(0, 4)))

    for _ in range(10):
        for _ in range(3):
            others = sorted(set(folder.iterdir()) - {folder / "keep.txt"})
            action, number = chance.choice(["write", "write", "records", "rename", "delete"]), chance.randrange(6)
            if action == "write":
                write(folder / f"{number}.md", f"{prose()}\n\n# {chance.choice(words)}\n\n{prose()}")
            elif action == "records":
                write(folder / f"{number}.jsonl", "".join(f'{{"text": "{prose()}"}}\n' for _ in range(3)))
            elif others:
                victim = chance.choice(others)
                victim.unlink() if action == "delete" else victim.replace(victim.with_stem(str(number)))
        assert index.ingest(folder, model=MINILM, chunk_size=20).failed == []
    fresh = new_index()
    fresh.ingest(folder, model=MINILM, chunk_size=20)
    assert list(index.export()) == list(fresh.export())
    for query in words:
        for mode in ("bm25", "dense", "hybrid"):
            assert_same_ranking(index, fresh, query, mode=mode)


def test_analysis_in_worker_processes_gives_the_same_index(new_index, monkeypatch):
    records = [{"id": f"d{n}", "text": f"規程{n}の休暇{'と手当' * (n % 5)} XR-{n}"} for n in range(60)]
    here, spread = new_index("server"), new_index("server")
    here.add(records, model="none")
    monkeypatch.setattr(analysis, "_BATCH_CHARACTERS", 200)
    spread.add(records, model="none")
    assert_same_ranking(here, spread, "XR-50 の休暇と手当", k=60)


def test_a_folder_that_is_renamed_is_not_parsed_again_and_gives_the_same_index(new_index, docs, parsed):
    write(docs / "sub/faq.csv", "質問,回答,acl\n休暇は,前日まで,hr\n経費は,月末まで,hr")
    write_records(docs / "sub/own ids.jsonl", ["会議の予約"])
    write(docs / "sub/図面.xdw", "\0\1\2")
    moved, fresh = new_index("server"), new_index("server")
    before = moved.ingest(docs, model="none")
    parsed.clear()
    after = moved.ingest(docs := docs.rename(docs.with_name("共有")))
    assert (parsed, after.failed, after.unread) == ([], [], before.unread)
    fresh.ingest(docs, model="none")
    assert (list(moved.export()), moved.files()) == (list(fresh.export()), fresh.files())
    assert_same_ranking(moved, fresh, "共有の休暇 図面", caller=HR)


def test_keywords_come_first_then_ocr_and_vectors_with_the_newest_first(new_index, docs, parsed, monkeypatch):
    def read(self, path, options):
        if path.suffix != ".png":
            return plain(self, path, options)
        seen.append((path.name, options.ocr and bool(found(index, "精算", mode="bm25"))))
        text = Document(f"領収書{path.stem}", sections=(Section(0, marks=(RECOGNISED,)),))
        return iter([text if options.ocr else Unread("pictures", 1, needs_ocr=True)])

    def watch(stage, done, total):
        if stage == "Embedding" and done == 1:
            waiting.append(index.status()["waiting"])
            waiting.append({point.payload["doc_id"] for point in index._store.scan(HasVector("dense"))})

    plain, seen, waiting, index = Reader._items, [], [], new_index()
    monkeypatch.setattr(Reader, "_items", read)
    monkeypatch.setattr(commit, "BATCH", 1)
    for name, year in (("a.png", 2), ("b.png", 3)):
        os.utime(write(docs / name, name), (0, time.time() + year * 3e7))
    report = index.ingest(docs, model=MINILM, progress=watch)
    assert seen == [("a.png", False), ("b.png", False), ("b.png", True), ("a.png", True)]
    assert waiting[:2] == [{"vectors": 4, "ocr": 0}, {"docs/b.png"}]
    assert (counts(report), report.unread, report.recognised) == ((4, 0, 0, 0), {}, ["docs/a.png", "docs/b.png"])
    at_once = new_index()
    at_once.add(index.export(), model=MINILM)
    for mode in ("bm25", "dense", "hybrid"):
        assert_same_ranking(index, at_once, "領収書の精算", mode=mode)
    write(docs / "c.png", "c")
    assert index.ingest(docs, ocr=False).unread == {"pictures": 1}
    assert (index.status()["waiting"]["ocr"], found(index, "c.png", mode="bm25")[0]) == (1, "docs/c.png")
    assert (counts(index.ingest(docs)), len(found(index, "領収書", mode="bm25"))) == ((0, 1, 4, 0), 3)


@pytest.mark.parametrize("order", [("docs/hr", "docs"), ("docs", "docs/hr")])
def test_a_folder_that_has_two_names_is_searched_whole_under_either(index, tmp_path, order):
    def within(folder):
        return {name.rpartition("/")[2] for name in found(index, "給与", folder=folder)}

    def ingest(folder, *new):
        for name in new:
            write(tmp_path / name, f"給与の規程 {name}")
        index.ingest(tmp_path / folder, model="none", exclude=["*.bak"])

    ingest(order[0], "docs/top.txt", "docs/hr/a.txt", "docs/hr/pay/b.txt", "docs/hr2/c.txt")
    ingest(order[1], "docs/hr/new.txt", "docs/hr/pay/newer.txt")
    assert {name.partition("/")[0] for name in found(index, "給与")} == {"docs", "hr"}
    assert within("hr") == within("docs/hr/") == {"a.txt", "b.txt", "new.txt", "newer.txt"}
    assert within("hr/pay") == within("docs/hr/pay") == {"b.txt", "newer.txt"}
    assert within("docs") == within("hr") | {"top.txt", "c.txt"}
    assert within("docs/hr2") == {"c.txt"}
    ingest("elsewhere/hr", "elsewhere/hr/other.txt")
    assert "other.txt" not in within("docs")


def test_a_run_over_part_of_a_folder_names_new_files_as_a_run_over_all_of_it(new_index, tmp_path):
    index = new_index()
    index.ingest(write(tmp_path / "docs/hr/a.txt", "給与").parents[1], model="none")
    index.ingest([write(tmp_path / "docs/hr/b.txt", "賞与").parent, write(tmp_path / "docs/c.txt", "休暇")])
    assert texts(index).keys() == {"docs/hr/a.txt", "docs/hr/b.txt", "docs/c.txt"}


def test_a_dense_search_says_when_no_chunk_has_its_vector_yet(index, tmp_path):
    def stop(stage, *_):
        if stage == "Embedding":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index.ingest(write(tmp_path / "a.txt", "給与の規程"), model=MINILM, progress=stop)
    assert "not been embedded yet" in index.search("給与", mode="dense").hints[0]
