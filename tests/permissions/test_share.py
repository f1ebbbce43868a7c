"""A share of a real Samba server: what each account finds, against what the server lets it open."""

import functools
import os
import socket
import tempfile
import uuid
from contextlib import ExitStack, closing

import pytest
from click.testing import CliRunner

from ragpipe import Caller, Index
from ragpipe.cli import main
from ragpipe.drives import open_drive
from ragpipe.drives.smb import rpc
from ragpipe.drives.smb.session import ShareSession
from ragpipe.errors import UsageError
from ragpipe.permissions import accounts
from samba_domain import (
    AUTHENTICATED_USERS,
    DOMAIN_USERS,
    EVERYONE,
    INHERIT_ONLY,
    INHERITABLE,
    PASSWORD,
    READ,
    WRITE,
    allow,
    deny,
)
from samba_trees import WindowsTree, found_by

USERS = ("endo", "fujii", "goto")
SEEDS = range(int(os.environ.get("RAGPIPE_TEST_SEEDS", 1)))


@functools.cache
def _sids(domain):
    """endo is in payroll, which is in office. fujii is in office and temps."""
    made = {name: domain.add_group(name) for name in ("office", "temps")}
    made["payroll"] = domain.add_group("payroll", ["office"])
    return made | {u: domain.add_user(u, g) for u, g in zip(USERS, (["payroll"], ["office", "temps"], []), strict=True)}


@pytest.fixture
def sids(domain):
    return _sids(domain)


@pytest.fixture
def share(domain, sids):
    return domain.add_share(f"Docs-{uuid.uuid4().hex[:6]}")


@pytest.fixture
def index(new_index):
    return new_index()


def put(share, path, dacl="inherited"):
    share.write(path, f"report on {path}", dacl)


def readers_of(index, **caller):
    """For each file that anyone finds, the first letters of their names. A dash is a caller with no account."""
    found = {}
    for user in (*USERS, None):
        for hit in index.search("report", k=50, caller=Caller(user=user, **caller)).hits:
            path = hit.source.partition("/")[2]
            found[path] = found.get(path, "") + (user or "-")[0]
    return found


def test_each_kind_of_entry(index, share, sids):
    office, temps, payroll = sids["office"], sids["temps"], sids["payroll"]
    share.make_folder("closed", [allow(payroll, READ, INHERITABLE)])
    share.make_folder("below", [allow(payroll, READ, INHERIT_ONLY), allow(DOMAIN_USERS)])
    share.make_folder("shut", [allow(DOMAIN_USERS, READ, INHERIT_ONLY), allow(payroll)])
    cases = {
        "all.md": ("inherited", "efg-"),
        "nested.md": ([allow(office)], "ef"),
        "domain.md": ([allow(DOMAIN_USERS)], "efg"),
        "signed-in.md": ([allow(AUTHENTICATED_USERS)], "efg"),
        "built-in.md": ([allow("S-1-5-32-545")], "efg"),
        "denied.md": ([deny(temps), allow(office)], "e"),
        "all-but.md": ([deny(temps), allow(EVERYONE)], "eg"),
        "no-writing.md": ([deny(temps, WRITE), allow(office)], "ef"),
        "write-only.md": ([allow(office, WRITE), allow(sids["goto"])], "g"),
        "own-entry.md": ([allow(sids["fujii"], WRITE), allow(office)], "e"),
        "empty.md": ([], ""),
        "null.md": (None, "efg-"),
        "closed/open.md": ([allow(EVERYONE)], "e"),
        "below/inherits.md": ("inherited", "e"),
        "shut/inherits.md": ("inherited", "e"),
    }
    for path, (dacl, _) in cases.items():
        put(share, path, dacl)
    assert index.ingest(share.url, model="none").failed == []
    assert readers_of(index) == {path: who for path, (_, who) in cases.items() if who}
    for path, (_, who) in cases.items():
        assert "".join(user[0] for user in USERS if share.can_read(user, path)) == who.rstrip("-"), path
    # A request's groups are for --acl. None of them is a way around an entry that denies.
    assert readers_of(index, groups=("office",))["denied.md"] == "e"
    assert index.why(f"{share.name}/denied.md", Caller(user="fujii")).reason == "the file: an entry denies temps"
    assert index.why(f"{share.name}/nested.md", Caller(user="endo")).reason == "the file: an entry allows office"


def test_a_mode_on_the_servers_disk_counts(index, share):
    put(share, "others.md")
    os.removexattr(share.folder / "others.md", "security.NTACL")
    os.removexattr(share.folder / "others.md", "system.posix_acl_access")
    (share.folder / "others.md").chmod(0o604)  # Its group is Domain Users.
    index.ingest(share.url, model="none")
    assert (readers_of(index), share.can_read("endo", "others.md")) == ({}, False)


def test_the_share_and_the_folders_above_the_named_one_count(index, share, sids):
    share.make_folder("outer", [deny(sids["payroll"]), allow(sids["office"], READ, INHERITABLE), allow(sids["goto"])])
    put(share, "outer/inner/a.md", [allow(EVERYONE)])
    share.set_dacl("outer/inner", [allow(EVERYONE)])
    url = f"{share.url}/OUTER/inner/".lower()
    index.ingest(url, model="none")
    assert readers_of(index) == {"a.md": "fg"}
    assert list(index.status()["paths"]) == [f"{share.url}/outer/inner"]
    share.set_share_permissions([allow(sids["office"])])
    report = index.ingest(url)
    assert (readers_of(index), report.chunks) == ({"a.md": "f"}, 0)
    assert [share.can_read(user, "outer/inner/a.md") for user in ("fujii", "goto")] == [True, False]
    assert index.why("inner/a.md", Caller(user="goto")).reason.startswith(f"the share {share.name}: no entry")


def test_share_permissions_that_cannot_be_read_are_stated_once(index, share, monkeypatch):
    def refuse(*_):
        raise rpc.RefusedError("the server denies access to them")  # As Windows does. Samba tells any account.

    monkeypatch.setattr(rpc, "share_descriptor", refuse)
    put(share, "a.md")
    (failure,) = index.ingest(share.url, model="none").failed
    assert "--share-readers" in failure.reason
    assert (readers_of(index), index.status()["files"]["none"]) == ({}, 1)
    assert "no account or group ofice" in index.ingest(share.url, share_readers=["ofice"]).failed[0].reason
    for options in ({"share_readers": ["office"]}, {}):
        assert index.ingest(share.url, **options).failed == []
        assert readers_of(index) == {"a.md": "ef"}


def test_a_member_servers_groups_are_read_from_it_and_its_readers_stated(index, share, monkeypatch):
    monkeypatch.setattr(rpc, "is_domain_controller", lambda _: False)
    put(share, "users.md", [deny("S-1-5-32-544"), allow("S-1-5-32-545")])
    # Such a server may have `valid users`, which no client can see.
    assert "--share-readers" in index.ingest(share.url, model="none").failed[0].reason
    assert readers_of(index) == {}
    index.ingest(share.url, share_readers=["Everyone"])
    assert readers_of(index) == {"users.md": "efg"}
    assert not index.search("report", caller=Caller(user="Administrator")).hits


def test_what_is_closed_to_the_ingesting_account_or_not_understood_is_hidden_and_reported(
    index, share, sids, monkeypatch
):
    monkeypatch.setenv("RAGPIPE_SMB_USER", "goto@corp.example")
    for path in ("a.md", "b.md", "c.md", "folder/d.md", "e.md"):
        put(share, path)
    assert index.ingest(share.url, model="none").failed == []
    share.set_dacl("a.md", [allow(sids["office"])])
    share.set_dacl("b.md", [deny(sids["goto"], 0x20000), allow(EVERYONE)])  # It may read the file, but not its DACL.
    share.set_dacl("c.md", [allow(sids["endo"]), deny(sids["office"]), allow(EVERYONE)])
    share.set_dacl("folder", [allow(sids["office"])])
    failed = {failure.source.rpartition("/")[2] for failure in index.ingest(share.url).failed}
    assert failed == {"a.md", "b.md", "c.md", "folder"}
    assert readers_of(index) == {"e.md": "efg-"}


def test_changes_deletes_renames_and_excludes(index, share, sids, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    long_name = "規程" * 40 + ".md"
    for path in ("a.md", "b.md", "hr/c.md", "old/d.md", "~$a.xlsx", f"100% 総務/{long_name}"):
        put(share, path)
    share.write("large.txt", "report\n" + " " * 2_500_000 + "\nfinale")
    index.ingest(f"{share.url}/hr", model="none", acl=["hr"])
    assert index.ingest(share.url, exclude=["old"]).failed == []
    assert set(readers_of(index)) == {"a.md", "b.md", "large.txt", f"100% 総務/{long_name}"}
    assert index.search("finale").hits

    with monkeypatch.context() as patch:
        patch.setattr(ShareSession, "download", lambda *_: pytest.fail("a quiet night fetched a file"))
        assert index.ingest(share.url).files.unchanged == 5
    share.write("a.md", "report, rewritten")
    (share.folder / "b.md").unlink()
    (share.folder / "hr").rename(share.folder / "jinji")
    report = index.ingest(share.url)
    assert (report.failed, report.files.updated) == ([], 1)
    assert set(readers_of(index)) == {"a.md", "large.txt", f"100% 総務/{long_name}"}
    assert "jinji/c.md" in readers_of(index, groups=("hr",))
    assert index.search("rewritten").hits
    assert list(scratch.glob("ragpipe-share-*")) == []
    index.delete(sources=share.url)
    assert index.status()["documents"] == 0


def test_a_link_that_the_server_follows_opens_no_more_than_its_target(index, share, sids):
    share.make_folder("hr", [allow(sids["payroll"], READ, INHERITABLE)])
    share.make_folder("hr/inner", [allow(EVERYONE, READ, INHERITABLE)])
    for path in ("hr/inner/pay.md", "open/own.md", "rules/leave.md"):
        put(share, path, [allow(EVERYONE)])
    links = {"file.md": "../hr/inner/pay.md", "closed": "../hr/inner", "rules": "../rules", "up": "..", "here": "."}
    for name, target in links.items():
        (share.folder / "open" / name).symlink_to(target)
    assert [share.can_read("goto", f"open/{path}") for path in ("file.md", "closed/pay.md")] == [False, False]

    assert index.ingest(share.url, model="none").failed == []
    closed = {"hr/inner/pay.md", "open/file.md", "open/closed/pay.md"}
    to_all = {"open/own.md", "rules/leave.md", "open/rules/leave.md"}
    assert index.status()["documents"] == 6
    for user, expected in (("endo", closed | to_all), ("goto", to_all)):
        shown = {p for p in closed | to_all if index.why(f"{share.name}/{p}", Caller(user=user)).visible}
        assert shown == expected == {path for path in closed | to_all if share.can_read(user, path)}
    index.delete(sources=share.url)
    index.ingest(f"{share.url}/open/closed")
    assert readers_of(index) == {"pay.md": "e"}


@pytest.mark.parametrize("size", [0, 1, 65_535, 65_536, 65_537])
def test_a_file_of_any_size_is_fetched_whole(share, size):
    share.write("a.bin", content := os.urandom(size))
    with closing(open_drive(share.url)) as drive, drive.open(f"{share.url}/a.bin") as file:
        assert file.read() == content


def test_a_file_that_another_program_has_open(index, share, sids):
    names = ("excel.md", "locked.md", "narrowed.md")
    for path in names:
        put(share, path)
    index.ingest(share.url, model="none")
    with ExitStack() as programs:
        for path in names:
            share.write(path, f"report on {path}, saved again")
            programs.enter_context(share.opened(path, rights=0x3, sharing=0x1 if path == "excel.md" else 0))
        share.set_dacl("narrowed.md", [allow(sids["payroll"])])
        assert index.ingest(share.url).failed == []
        assert [hit.source for hit in index.search("saved").hits] == [f"{share.name}/excel.md"]
        assert readers_of(index) == {"excel.md": "efg-", "locked.md": "efg-"}
    index.ingest(share.url)
    assert readers_of(index) == {"excel.md": "efg-", "locked.md": "efg-", "narrowed.md": "e"}


@pytest.mark.parametrize("during", ["listing", "ask", "download"])
def test_a_connection_that_drops_is_made_again(index, share, sids, monkeypatch, during):
    put(share, "a.md", [allow(sids["payroll"])])
    put(share, "folder/b.md")
    request, calls = getattr(ShareSession, during), []

    def dropping(session, *arguments):
        calls.append(session)
        if len(calls) % 2:
            session._connection.transport._sock.shutdown(socket.SHUT_RDWR)
        return request(session, *arguments)

    monkeypatch.setattr(ShareSession, during, dropping)
    assert index.ingest(share.url, model="none").failed == []
    assert len(set(calls)) > 1
    assert readers_of(index) == {"a.md": "e", "folder/b.md": "efg-"}


def test_with_the_domain_down_nothing_is_removed_and_an_account_is_refused(index, domain, share, sids):
    put(share, "a.md", [allow(sids["office"])])
    index.ingest(share.url, model="none")
    with domain.down():
        report = index.ingest(share.url)
        assert (report.removed, len(report.failed)) == (0, 1)
        accounts.forget()
        with pytest.raises(accounts.DirectoryError):
            index.search("report", caller=Caller(user="endo"))
    assert readers_of(index) == {"a.md": "ef"}


def test_a_password_is_neither_stored_nor_printed(share, tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(main, [*arguments, "--index", str(tmp_path / "index")], catch_exceptions=False)

    put(share, "a.md")
    assert run("ingest", share.url, "--model", "none").exit_code == 0
    typed = run("ingest", share.url.replace("//", f"//endo:{PASSWORD}@"))
    monkeypatch.setenv("RAGPIPE_SMB_PASSWORD", PASSWORD + "!")
    wrong = run("ingest", share.url)
    assert (typed.exit_code, wrong.exit_code) == (2, 1)
    assert "refused the name or password" in wrong.output
    assert PASSWORD not in typed.output + wrong.output
    assert not any(PASSWORD.encode() in file.read_bytes() for file in (tmp_path / "index").rglob("*") if file.is_file())
    with Index.open(tmp_path / "index") as index:
        assert index.status()["documents"] == 1


@pytest.mark.parametrize(
    "url", ["smb://", "smb://host", "smb://host:0/docs", "smb://a b/docs", "smb://u:p/w@host/docs"]
)
def test_what_is_no_share_is_refused(url):
    with pytest.raises(UsageError, match="smb://HOST/SHARE/FOLDER"):
        open_drive(url)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_trees_against_samba(index, domain, seed):
    tree = WindowsTree(domain, f"tree{seed}", seed, files=50, accounts=4, exceptions=0.3)
    for _ in ("as it was made", "after permissions have changed"):
        assert index.ingest(tree.source, model="none").failed == []
        shown = 0
        for user in tree.accounts:
            found, opened = found_by(index, user, tree.files), tree.opened_by(user)
            assert found <= opened
            for path in opened - found:
                reason = index.why(f"tree{seed}/{path}", Caller(user=user)).reason
                assert reason.startswith("the folder") or "on Samba" in reason
            shown += len(found)
        assert shown
        tree.shuffle(0.3)
