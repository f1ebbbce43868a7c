"""What only a server does. The first tests need only a stand-in; the rest need RAGPIPE_TEST_QDRANT_URL."""

import os
import socket
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from kit import MINILM, SERVER_URL, found, local_server, needs_server, ragpipe, texts, write, write_records
from ragpipe import Caller, Index, RagpipeError
from ragpipe.store import connection
from ragpipe.store.protocol import PAYLOAD_INDEXES

NODES = os.environ.get("RAGPIPE_TEST_QDRANT_NODES", "").split()


def test_an_older_server_is_refused_before_anything_else_is_sent():
    paths = []

    def old(request):
        paths.append(request.path)
        request.reply(200, {"title": "qdrant", "version": "1.18.2"})

    with (
        local_server(old) as url,
        Index.open(url) as index,
        pytest.raises(RagpipeError, match=r"1\.18\.2.*needs 1\.19"),
    ):
        index.status()
    assert paths == ["/"]


def test_replies_are_asked_for_uncompressed():
    encodings = []

    def refuse(request):
        encodings.append(request.headers["accept-encoding"])
        request.reply(401, {})

    with local_server(refuse) as url, Index.open(url) as index, pytest.raises(RagpipeError, match="refused"):
        index.status()
    assert encodings == ["identity"]


def test_the_key_is_sent_and_never_shown(monkeypatch):
    monkeypatch.setenv("QDRANT_API_KEY", "very-secret-key")
    with local_server(lambda request: request.reply(401, {"error": f"bad {request.headers['api-key']}"})) as url:
        done = ragpipe("status", "--index", url)
    assert (done.returncode, "bad ***" in done.stderr, "very-secret" in done.stderr) == (1, True, False)


@pytest.mark.parametrize(("status", "body"), [(200, b"<html>"), (200, b"{}"), (404, b"")])
def test_something_that_is_not_qdrant(status, body):
    with (
        local_server(lambda request: request.reply(status, body)) as url,
        Index.open(url) as index,
        pytest.raises(RagpipeError, match="does not answer as a Qdrant"),
    ):
        index.status()


def test_a_server_that_is_not_running():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with (
            Index.open(f"http://127.0.0.1:{reserved.getsockname()[1]}") as index,
            pytest.raises(RagpipeError, match="Cannot reach"),
        ):
            index.search("休暇")


@pytest.fixture
def api():
    with httpx.Client(base_url=SERVER_URL, headers={"api-key": os.environ.get("QDRANT_API_KEY", "none")}) as client:
        yield client


def forward(api, request):
    headers = {"content-type": "application/json"}
    return api.request(request.command, request.path, content=request.body, headers=headers, timeout=60)


@pytest.fixture
def name():
    name = f"test-{uuid.uuid4().hex[:12]}"
    yield name
    with Index.open(SERVER_URL, name) as index:
        index.destroy()


@needs_server
def test_someone_elses_collection_is_never_touched(api, name, tmp_path):
    api.put(f"/collections/{name}", json={"vectors": {"size": 2, "distance": "Dot"}}).raise_for_status()
    before = api.get(f"/collections/{name}").json()["result"]
    with Index.open(SERVER_URL, name) as index:
        for action in (
            lambda: index.ingest(write(tmp_path / "a.txt", "休暇"), model="none"),
            index.reindex,
            index.destroy,
        ):
            with pytest.raises(RagpipeError, match="did not make"):
                action()
    assert api.get(f"/collections/{name}").json()["result"] == before
    api.delete(f"/collections/{name}")


@needs_server
def test_a_second_client_needs_only_the_url_and_the_layout_is_as_asked(api, name, tmp_path):
    with Index.open(SERVER_URL, name) as index:
        path = write_records(tmp_path / "r.jsonl", ["休暇の申請", "経費の精算"])
        index.ingest(path, model=MINILM, tenant="t", shards=2, on_disk=True, quantize=True)
    with Index.open(SERVER_URL, name) as other:
        assert found(other, "休みを取る", caller=Caller("t"))[0] == "d0"
    info = api.get(f"/collections/{name}").json()["result"]
    assert set(info["payload_schema"]) == set(PAYLOAD_INDEXES)
    assert info["payload_schema"]["tenant_id"]["params"]["is_tenant"]
    assert info["config"]["params"]["shard_number"] == 2
    assert info["config"]["quantization_config"]["scalar"]["type"] == "int8"


@needs_server
def test_timeouts_429s_and_dropped_connections_lose_nothing(api, name, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_TIMEOUT", 2)
    faults, sizes = ["429", "drop", "503", "stall", "pass", "lost reply"], []

    def flaky(request):
        fault = faults.pop(0) if faults and "/points?" in request.path else "pass"
        sizes.append(len(request.body))
        if fault in ("429", "503"):
            request.reply(int(fault), {"status": {"error": "later"}}, retry_after="1")
        elif fault == "stall":
            time.sleep(2.5)
        elif fault != "drop":
            answer = forward(api, request)
            if fault == "pass":
                request.reply(answer.status_code, answer.content)

    records = [{"text": f"休暇{n}", "note": "長" * 30_000} for n in range(200)]
    with local_server(flaky) as url, Index.open(url, name) as index:
        assert index.ingest(write_records(tmp_path / "r.jsonl", records), model="none").added == 200
        assert (len(texts(index)), faults) == (200, [])
    assert max(sizes) < 5 << 20 < sum(sizes) / 3


@needs_server
def test_retries_end(api, name, tmp_path, monkeypatch):
    monkeypatch.setattr(connection.Connection, "write_patience", 1)

    def refuses_writes(request):
        if "/points?" in request.path:
            request.reply(503, {})
        else:
            answer = forward(api, request)
            request.reply(answer.status_code, answer.content)

    with local_server(refuses_writes) as url, Index.open(url, name) as index, pytest.raises(RagpipeError, match="503"):
        index.ingest(write(tmp_path / "a.txt", "休暇"), model="none")


@needs_server
def test_two_ingests_start_together(name, tmp_path):
    def ingest(folder):
        records = [{"_id": f"{folder}{n}", "text": f"休暇{n}"} for n in range(300)]
        with Index.open(SERVER_URL, name) as index:
            return index.ingest(write_records(tmp_path / folder / "r.jsonl", records), model="none", acl=[folder]).added

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(ingest, "ab")) == [300, 300]
    with Index.open(SERVER_URL, name) as index:
        status = index.status()
    assert (status["documents"], list(status["paths"].values())) == (600, [{"acl": ["a"]}, {"acl": ["b"]}])


@needs_server
def test_queries_and_ingests_go_on_through_a_reindex(api, name, tmp_path):
    done, answers = threading.Event(), []

    def keep_asking():
        with Index.open(SERVER_URL, name) as reader:
            while not done.is_set():
                answers.append(found(reader, "休暇")[0])
            return reader.search("休暇", explain=True).hits[0].explanation["retrievers"]

    def ingest_meanwhile(stage, *_):
        if stage == "Optimising":
            with Index.open(SERVER_URL, name) as writer:
                writer.ingest(write(tmp_path / "late.txt", "経費"))

    with Index.open(SERVER_URL, name) as index, ThreadPoolExecutor(1) as pool:
        index.ingest(write(tmp_path / "a.txt", "休暇"), model="none")
        asking = pool.submit(keep_asking)
        try:
            index.reindex(model=MINILM, progress=ingest_meanwhile)
        finally:
            done.set()
        assert "dense" in asking.result()
        assert (set(answers), set(texts(index))) == ({"a.txt"}, {"a.txt", "late.txt"})
    collections = [entry["name"] for entry in api.get("/collections").json()["result"]["collections"]]
    assert [entry for entry in collections if entry.startswith(name)] == [f"{name}__ragpipe_2"]


def test_a_loopback_server_is_never_reached_through_a_proxy(monkeypatch):
    proxied = []
    with (
        local_server(lambda request: proxied.append(request.reply(502, {}))) as proxy,
        local_server(lambda request: request.reply(200, {"title": "qdrant", "version": "1.18.2"})) as url,
    ):
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with Index.open(url) as index, pytest.raises(RagpipeError, match=r"1\.18\.2"):
            index.status()
    assert proxied == []


@needs_server
def test_strict_limits_below_what_ragpipe_sends_work_or_are_named(api, name, tmp_path):
    with Index.open(SERVER_URL, name) as index:
        index.ingest(write_records(tmp_path / "r.jsonl", ["休暇の申請", "経費の精算"]), model=MINILM)
    limits = {"search_max_hnsw_ef": 32, "search_max_oversampling": 1, "upsert_max_batchsize": 2, "max_query_limit": 300}
    strict = {"enabled": True, "search_allow_exact": False, **limits}
    api.patch(f"/collections/{name}__ragpipe_1", json={"strict_mode_config": strict}).raise_for_status()
    with Index.open(SERVER_URL, name) as index:
        assert index.add([{"id": n, "text": f"会議{n}"} for n in range(5)]).added == 5
        assert found(index, "休みを取る")[0] == "d0"
        assert index.check().whole
        with pytest.raises(RagpipeError, match="strict mode"):
            index.search("休暇", 1000)


@pytest.mark.skipif(not NODES, reason="RAGPIPE_TEST_QDRANT_NODES names no cluster")
def test_a_note_is_read_back_from_every_node_of_a_cluster():
    with ExitStack() as stack:
        name = f"test-{uuid.uuid4().hex[:12]}"
        indexes = [stack.enter_context(Index.open(url, name)) for url in NODES]
        stack.callback(indexes[0].destroy)
        indexes[0].add([{"id": "a", "text": "休暇"}], model="none")
        stores = [index._store for index in indexes]
        for number in range(12):
            stores[number % len(stores)].set_note("turn", number)
            with ThreadPoolExecutor(len(stores)) as pool:
                read = list(pool.map(lambda store: store.describe() and store.notes().get("turn"), stores))
            assert read == [number] * len(stores)
