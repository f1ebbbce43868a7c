import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kit import SHARED, needs_shared
from ragpipe.errors import RagpipeError, UsageError
from ragpipe.evaluation.datasets import Question, download, load_dataset
from ragpipe.records import Document

SQUAD = {
    "data": [
        {
            "title": "梅雨",
            "paragraphs": [
                {
                    "context": "梅雨 [SEP] 雨季の一種である。",
                    "qas": [
                        {"id": "a", "question": "梅雨とは？", "answers": [{"text": "雨季"}, {"text": "雨季"}]},
                        {"id": "b", "question": "雪は？", "answers": [], "is_impossible": True},
                    ],
                },
                {"context": "北海道にはない。", "qas": []},
            ],
        }
    ]
}


@pytest.fixture
def beir(tmp_path):
    (tmp_path / "qrels").mkdir()
    (tmp_path / "corpus.jsonl").write_text('{"_id": "d1", "text": "x"}\n')
    (tmp_path / "queries.jsonl").write_text("".join(f'{{"_id": "q{n}", "text": "t{n}"}}\n' for n in (1, 2, 3)))
    return tmp_path


@pytest.mark.parametrize(
    "qrels",
    [
        "query-id\tcorpus-id\tscore\nq1\td1\t2\nq1\td2\t0\nq2\td1\t0\n",
        "\ufeffq1\td1\t2\r\nq2\td1\t0\r\n\r\n",
        "q1 0 d1 2\nq2 0 d1 -1\n",
    ],
    ids=["header", "no header", "trec"],
)
def test_beir_keeps_the_judged_queries(beir, qrels):
    (beir / "qrels/dev.tsv").write_bytes(qrels.encode())
    assert load_dataset(beir).questions == [Question("q1", "t1", {"d1": 2}), Question("q2", "t2")]


@pytest.mark.parametrize(
    ("qrels", "message"),
    [("q1\td1\t1\nq2\td1\n", "line 2"), ("q1\td1\t0.5\n", "line 1"), ("q9\td1\t1\n", "queries.jsonl lacks: q9")],
)
def test_faulty_qrels_are_refused(beir, qrels, message):
    (beir / "qrels/test.tsv").write_text(qrels)
    with pytest.raises(RagpipeError, match=message):
        load_dataset(beir)


def test_the_split_is_chosen_by_name(beir):
    (beir / "qrels/dev.tsv").write_text("q1\td1\t1\n")
    (beir / "qrels/test.tsv").write_text("q2\td1\t1\n")
    assert [load_dataset(beir, split).questions[0].id for split in (None, "dev")] == ["q2", "q1"]
    with pytest.raises(UsageError, match="dev, test"):
        load_dataset(beir, "train")


def test_squad(tmp_path):
    (tmp_path / "set.json").write_text(json.dumps(SQUAD))
    dataset = load_dataset(tmp_path / "set.json")
    assert dataset.corpus == [
        Document("雨季の一種である。", "梅雨", "p0000"),
        Document("北海道にはない。", "梅雨", "p0001"),
    ]
    assert dataset.questions == [Question("a", "梅雨とは？", {"p0000": 1}, answers=("雨季",)), Question("b", "雪は？")]


@needs_shared
def test_the_publishers_jsquad_has_the_checksum_and_equals_its_beir_form():
    original = SHARED / "data/jsquad-valid/squad-format.json"
    assert hashlib.sha256(original.read_bytes()).hexdigest() == download.PUBLISHED["jsquad"].sha256
    beir = load_dataset(SHARED / "data/jsquad-valid")
    assert load_dataset(original).questions == beir.questions
    assert "Kurihara" in beir.credit
    assert "CC BY-SA 4.0" in beir.credit


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A local server in the publisher's place. Each request takes the next (status, body) from the list."""
    replies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = replies.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        checksum = hashlib.sha256(json.dumps(SQUAD).encode()).hexdigest()
        publication = download.Publication(f"http://127.0.0.1:{server.server_port}/set.json", checksum, "By them.")
        monkeypatch.setitem(download.PUBLISHED, "jsquad", publication)
        monkeypatch.setenv("RAGPIPE_CACHE", str(tmp_path / "ragpipe"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield replies
        server.shutdown()


def test_a_published_set_is_downloaded_once_and_again_if_its_copy_is_damaged(publisher, tmp_path):
    publisher += [(200, json.dumps(SQUAD).encode())] * 2
    dataset = load_dataset("jsquad")
    assert (dataset.name, dataset.credit, len(dataset.questions)) == ("jsquad", "By them.", 2)
    assert load_dataset("jsquad") == dataset
    assert len(publisher) == 1
    (tmp_path / "ragpipe/datasets/jsquad.json").write_text("{")
    assert load_dataset("jsquad") == dataset
    assert not publisher


def test_eval_runs_a_published_set_by_name(publisher, results):
    publisher.append((200, json.dumps(SQUAD).encode()))
    found = results("eval", "jsquad", "--model", "none")
    assert (found["queries"], found["unanswerable"]["queries"], found["systems"]["bm25"]["hit@3"]) == (1, 1, 1)
    assert found["setting"]["credit"] == "By them."


@pytest.mark.parametrize(("reply", "message"), [((200, b"<html>"), "wrong checksum"), ((404, b""), "404")])
def test_a_bad_download_is_not_kept(publisher, tmp_path, reply, message):
    publisher.append(reply)
    with pytest.raises(RagpipeError, match=message):
        load_dataset("jsquad")
    assert not list(tmp_path.iterdir())


def test_data_sets_and_metrics_import_no_heavy_library():
    code = "import sys, ragpipe.evaluation.datasets, ragpipe.evaluation.metrics; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "torch", "jinja2", "onnxruntime", "qdrant_client", "fugashi"}.intersection(loaded)
