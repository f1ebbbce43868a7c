"""Files on a disk: what each account finds, against what the kernel lets it open."""

import json
import os
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from kit import COMMAND, MINILM, write
from ragpipe import Caller, readers
from ragpipe.cli import main
from ragpipe.permissions.accounts import UnknownAccountError
from samba_trees import UnixTree, found_by

AOKI, BABA, CHIBA, HR, STAFF = range(61_001, 61_006)
SEEDS = range(int(os.environ.get("RAGPIPE_TEST_SEEDS", 1)))
needs_setfacl = pytest.mark.skipif(not shutil.which("setfacl"), reason="setfacl is not installed")


@pytest.fixture
def docs(tmp_path, people):
    people.update(aoki=(AOKI, [HR, STAFF]), baba=(BABA, [STAFF]), chiba=(CHIBA, []))
    return put(tmp_path / "docs", 0o755)


def put(path, mode, owner=0, group=0):
    if path.suffix:
        write(path, f"report on {path.stem}")
    else:
        path.mkdir(parents=True, exist_ok=True)
    os.chown(path, owner, group)
    path.chmod(mode)
    return path


def readers_of(index, **caller):
    """For each file that anyone finds, the first letters of their names. A dash is a caller with no account."""
    found = {}
    for user in ("aoki", "baba", "chiba", None):
        for hit in index.search("report", k=50, caller=Caller(user=user, **caller), mode="bm25").hits:
            name = hit.source.rpartition("/")[2].partition(".")[0]
            found[name] = found.get(name, "") + (user or "-")[0]
    return found


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.output


def closed_folder(docs):
    put(docs / "notice.md", 0o644)
    put(put(docs / "hr", 0o750, group=HR) / "roster.md", 0o644)


@needs_setfacl
def test_modes_and_acls_of_files_and_folders(index, docs):
    closed_folder(docs)
    put(put(docs / "admin", 0o700) / "keys.md", 0o644)
    put(docs / "not-staff.md", 0o604, group=STAFF)
    put(docs / "own.md", 0o600, owner=BABA)
    put(put(docs / "drop", 0o711) / "known.md", 0o644)
    subprocess.run(["setfacl", "-m", f"u:{CHIBA}:r", put(docs / "granted.md", 0o600)], check=True)
    subprocess.run(["setfacl", "-m", f"u:{BABA}:-", put(docs / "barred.md", 0o644)], check=True)
    report = index.ingest(docs, model="none")
    assert (report.failed, report.limited) == ([], 6)
    expected = {"notice": "abc-", "known": "abc-", "roster": "a", "not-staff": "c", "own": "b", "granted": "c"}
    assert readers_of(index) == expected | {"barred": "ac"}
    assert index.status()["files"] == {"all": 2, "some": 6, "none": 0}
    assert index.document("docs/hr/roster.md") is None
    assert index.document("docs/hr/roster.md", Caller(user="aoki"))
    assert "hr" not in str(index.facets(Caller(user="baba")))
    with pytest.raises(UnknownAccountError):
        index.search("report", caller=Caller(user="nobody-at-all"))


def test_the_named_path_counts_and_those_above_it_do_not(new_index, docs):
    put(docs, 0o700, owner=CHIBA)
    put(put(docs / "hr", 0o750, owner=BABA, group=HR) / "roster.md", 0o644)
    index = new_index()
    index.ingest(docs / "hr", model="none")
    assert readers_of(index) == {"roster": "ab"}


def test_naming_ones_own_private_path_publishes_ones_own_files(new_index, docs):
    put(put(put(docs, 0o700) / "notes", 0o700) / "mine.md", 0o600)
    put(docs / "theirs.md", 0o600, owner=BABA)
    index = new_index()
    single = put(docs.parent / "single.md", 0o600)
    assert index.ingest([docs, single], model="none").published == [str(docs), str(single)]
    assert readers_of(index) == {"mine": "abc-", "single": "abc-", "theirs": "b"}
    assert index.ingest(docs, ignore_permissions=False).published == []
    assert readers_of(index) == {"single": "abc-"}


def test_nothing_else_publishes(new_index, docs):
    """Not naming a closed part of a shared folder, moving it out, or closing all of the folder."""
    put(docs / "notice.md", 0o644)
    roster = put(put(docs / "hr", 0o700) / "roster.md", 0o600)
    index = new_index()
    for named in (docs, docs / "hr", roster):
        index.ingest(named, model="none")
        assert readers_of(index) == {"notice": "abc-"}
    index.ingest([docs, (docs / "hr").rename(docs.parent / "archive")])
    assert readers_of(index) == {"notice": "abc-"}
    put(docs, 0o700)
    index.ingest(docs)
    assert readers_of(index) == {}
    index.export(export := docs.parent / "export.jsonl")
    restored = new_index()
    for named in (export, docs):
        restored.ingest(named, model="none")
        assert readers_of(restored) == {}


def test_a_change_of_permissions_parses_and_embeds_nothing(index, docs, monkeypatch):
    closed_folder(docs)
    index.ingest(docs, model=MINILM)
    monkeypatch.setattr(readers.Reader, "read", lambda *_: pytest.fail("a file was parsed"))
    put(docs / "hr", 0o755)
    (docs / "notice.md").chmod(0o640)
    os.chown(docs / "notice.md", CHIBA, HR)
    report = index.ingest(docs)
    assert (report.embedded, report.chunks, report.permissions_changed, report.failed) == (0, 0, 2, [])
    assert readers_of(index) == {"notice": "ac", "roster": "abc-"}
    assert [hit.doc_id for hit in index.search("notice", caller=Caller(user="baba"), mode="dense").hits] == [
        "docs/hr/roster.md"
    ]
    assert index.check().whole


def test_old_text_does_not_get_the_wider_permissions_of_a_new_version_that_cannot_be_read(new_index, docs):
    file = put(docs / "plan.json", 0o640, group=HR)
    file.write_text('{"text": "report on dismissals"}')
    index = new_index()
    index.ingest(docs, model="none")
    file.write_text('{"text": ')
    file.chmod(0o644)
    for _ in range(2):
        index.ingest(docs)
        assert not index.search("dismissals", caller=Caller(user="baba")).hits


def test_acl_and_permissions_both_apply_and_groups_open_no_file(index, docs):
    closed_folder(docs)
    index.ingest(docs, model="none", acl=["managers"])
    assert readers_of(index) == {}
    assert readers_of(index, groups=("managers", "hr", str(HR))) == {"notice": "abc-", "roster": "a"}


def test_the_same_permissions_open_nothing_of_another_tenant_or_under_an_acl(index, docs, tmp_path):
    closed_folder(docs)
    index.ingest(docs, model="none")
    for name, options in (("theirs", {"tenant": "other"}), ("managed", {"acl": ["managers"]})):
        assert readers_of(index) == {"notice": "abc-", "roster": "a"}
        put(put(put(tmp_path / name, 0o755) / "hr", 0o750, group=HR) / f"{name}.md", 0o644)
        index.ingest(tmp_path / name, **options)
        assert readers_of(index) == {"notice": "abc-", "roster": "a"}
        assert name in readers_of(index, tenant=options.get("tenant"), groups=("managers",))
        index.delete(sources=str(tmp_path / name), tenant=options.get("tenant"))


def test_permissions_alone_hold_no_copy_back(new_index, docs):
    text = "".join(f"The report says that employee number {n} is paid {n * 7919} yen a month.\n" for n in range(40))
    write(put(docs / "hr", 0o750, group=HR) / "pay.md", text)
    index = new_index()
    index.ingest(docs, model="none")
    put(docs / "copy.md", 0o644).write_text(text)
    report = index.ingest(docs)
    assert (report.held, report.failed) == ([], [])
    assert {hit.source for hit in index.search("employee", caller=Caller(user="baba")).hits} == {"docs/copy.md"}
    assert "hr/" not in str(index.search("employee", caller=Caller(user="baba")))


def test_ignoring_permissions_is_remembered_until_it_is_undone(new_index, docs):
    closed_folder(docs)
    index = new_index()
    for options, roster in [({"ignore_permissions": True}, "abc-"), ({}, "abc-"), ({"ignore_permissions": False}, "a")]:
        index.ingest(docs, model="none", **options)
        assert readers_of(index)["roster"] == roster


def test_ignoring_permissions_follows_a_rename_but_not_a_move_into_another_folder(index, docs):
    closed_folder(docs)
    put(put(docs / "manuals", 0o755) / "manual.md", 0o640)
    index.ingest(docs / "manuals", model="none", ignore_permissions=True)
    index.ingest(docs)
    (docs / "manuals").rename(docs / "guides")
    index.ingest(docs)
    index.ingest(docs := docs.rename(docs.with_name("renamed")))
    assert readers_of(index)["manual"] == "abc-"
    (docs / "guides").rename(docs / "hr/guides").joinpath("manual.md").chmod(0o644)
    index.ingest(docs)
    assert readers_of(index)["manual"] == "a"


def test_a_folder_that_is_closed_after_an_export_is_not_published(index, new_index, docs, tmp_path):
    closed_folder(docs)
    index.ingest(docs, model="none")
    index.export(export := tmp_path / "export.jsonl")
    docs.chmod(0o700)
    (restored := new_index()).ingest(export, model="none")
    assert restored.ingest(docs).published == []
    assert readers_of(restored) == {}


def test_an_emptied_folder_keeps_its_documents_only_for_those_whom_it_lets_in(index, docs, tmp_path):
    put(docs / "notice.md", 0o644)
    index.ingest(docs, model="none")
    away = (docs / "notice.md").rename(tmp_path / "notice.md")
    for mode, expected in ((0o755, {"notice": "abc-"}), (0o700, {})):
        docs.chmod(mode)
        assert index.ingest(docs).removed == 0
        assert readers_of(index) == expected
    away.rename(put(docs, 0o755) / "notice.md")
    index.ingest(docs)
    assert readers_of(index) == {"notice": "abc-"}


def test_exports_copies_and_reindex_keep_them(index, new_index, docs, tmp_path):
    closed_folder(docs)
    expected = {"notice": "abc-", "roster": "a"}
    index.ingest(docs, model="none")
    index.reindex(analyzer="bigram")
    assert readers_of(index) == expected
    index.export(export := tmp_path / "export.jsonl")
    restored, copied = new_index(), new_index()
    assert restored.ingest(export, model="none").published == []
    copied.add(index.documents(), model="none")
    assert readers_of(restored) == readers_of(copied) == expected
    put(docs / "hr", 0o755)
    restored.ingest(docs)
    assert readers_of(restored) == {"notice": "abc-", "roster": "abc-"}


def test_an_exports_own_permissions_apply_on_top(new_index, docs, tmp_path):
    closed_folder(docs)
    index, restored = new_index(), new_index()
    index.ingest(docs, model="none")
    index.export(export := tmp_path / "export.jsonl")
    os.chown(export, 0, STAFF)
    for mode, expected in [
        (0o640, {"notice": "ab", "roster": "a"}),
        (0o604, {"notice": "c"}),
        (0o644, {"notice": "abc-", "roster": "a"}),
    ]:
        export.chmod(mode)
        restored.ingest(export, model="none")
        assert readers_of(restored) == expected


def test_a_process_that_is_searching_sees_new_permissions_at_once(new_index, docs):
    closed_folder(docs)
    writer = new_index()
    writer.ingest(docs, model="none")
    with type(writer).open(writer.status()["index"]) as searcher:
        assert readers_of(searcher)["roster"] == "a"
        put(docs / "hr", 0o700, owner=BABA)
        writer.ingest(docs)
        assert readers_of(searcher)["roster"] == "b"


def test_why_says_that_a_file_is_held(new_index, docs):
    text = "".join(f"The report says that employee number {n} is paid {n * 7919} yen a month.\n" for n in range(40))
    index = new_index()
    index.ingest(write(docs / "hr/pay.md", text).parent, model="none", acl=["hr"])
    write(docs / "copy.md", text)
    assert index.ingest(docs).held == ["docs/copy.md"]
    why = index.why("docs/copy.md", Caller(user="aoki"))
    assert not why.visible
    assert "held back" in why.reason


def test_the_commands(docs, tmp_path):
    closed_folder(docs)
    put(docs / "private.md", 0o600, owner=BABA)
    put(docs / "roots.md", 0o600)
    at = "--index", tmp_path / "index"
    status, summary = run("ingest", docs, "--model", "none", *at)
    assert status == 0
    assert "3 files" in summary

    def sources(*options):
        return {hit["source"] for hit in json.loads(run("query", "report", "--json", *at, *options)[1])["hits"]}

    assert sources() == {"docs/notice.md", "docs/roots.md", "docs/hr/roster.md"}
    assert sources("--user", "baba") == {"docs/notice.md", "docs/private.md"}
    assert run("query", "report", "--user", "bab", *at)[0] == 2
    assert run("why", "docs/hr/roster.md", "--user", "baba", *at) == (
        0,
        f"baba cannot see docs/hr/roster.md: the folder hr: mode 0750 keeps out those outside the group gid {HR}.\n",
    )
    assert "root cannot see docs/private.md: the file: mode 0600" in run("why", "docs/private.md", *at)[1]
    assert "nothing restricts it" in run("why", "docs/notice.md", *at)[1]
    assert run("why", "docs/missing.md", *at)[0] == 1
    run("ingest", docs, "--acl", "managers", "--classification", 2, *at)
    why = json.loads(run("why", "docs/hr/roster.md", "--user", "aoki", "--clearance", 2, "--json", *at)[1])
    assert (why["visible"], why["reason"]) == (False, "acl: it needs --group managers")
    assert [check["passed"] for check in why["checks"]] == [False, True, True]


def test_groups_come_from_the_system(docs, tmp_path):
    """The accounts exist only in a private mount."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("this container allows no private mounts")
    closed_folder(docs)
    run("ingest", docs, "--model", "none", "--index", tmp_path / "index")
    write(tmp_path / "passwd", f"root:x:0:0::/root:/bin/sh\ndoi:x:{AOKI}:{STAFF}::/:/bin/false\n")
    write(tmp_path / "group", f"staff:x:{STAFF}:\njinji:x:{HR}:doi\n")
    script = 'mount --bind passwd /etc/passwd && mount --bind group /etc/group && exec "$@"'
    command = [*COMMAND, "why", "docs/hr/roster.md", "--user", "doi", "--index", "index"]
    done = subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", *command], cwd=tmp_path, capture_output=True)
    assert done.stdout == b"doi can see docs/hr/roster.md: the folder hr: mode 0750 lets in the group jinji.\n"


@needs_setfacl
@pytest.mark.parametrize("seed", SEEDS)
def test_random_trees_against_the_kernel(new_index, people, tmp_path, seed):
    index, tree = new_index(), UnixTree(tmp_path / "tree", seed, files=100, accounts=6)
    people.update(tree.accounts)
    for _ in ("as it was made", "after permissions have changed"):
        assert index.ingest(tree.source, model="none").failed == []
        opened = {user: tree.opened_by(user) for user in tree.accounts}
        assert {user: found_by(index, user, tree.files) for user in tree.accounts} == opened
        assert found_by(index, None, tree.files) <= set.intersection(*opened.values())
        assert 0 < sum(map(len, opened.values())) < len(tree.files) * len(opened)
        tree.shuffle(0.3)
