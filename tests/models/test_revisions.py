"""Models that cannot be had, what is downloaded, and which prefixes a model gets."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kit import MINILM
from ragpipe.errors import ModelError
from ragpipe.models import load_embedder
from ragpipe.models.prefixes import RURI_V3, find_prefixes

E5 = ("query: ", "passage: ")


def output(program, **environment):
    """The hub's client reads its settings on import, so each case needs a process."""
    env = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"} | environment
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True, timeout=120)
    assert done.stderr == ""
    return done.stdout


def failure(tmp_path, *arguments, **environment):
    program = f"""
import sys
from ragpipe.errors import ModelError
from ragpipe.models import load_embedder
try:
    load_embedder(*{arguments!r})
except ModelError as error:
    print(error)
assert "torch" not in sys.modules
"""
    return output(program, HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path), HF_TOKEN="", **environment)


@pytest.fixture
def hub(empty_cache):
    """A hub that gives every request the answer in `hub.answer`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            status, code = server.answer
            if status:
                self.send_response(status)
                self.send_header("X-Error-Code", code)
                self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [((403, ""), "HTTP 403"), ((404, "RepoNotFound"), "no public model"), ((0, ""), "cannot be reached")],
)
def test_a_refusal_comes_after_one_request_and_names_the_choices(hub, tmp_path, answer, cause):
    hub.answer = answer
    message = failure(tmp_path, "cl-nagoya/ruri-v3-130m", HF_ENDPOINT=hub.url, NO_PROXY="127.0.0.1")
    for part in (cause, "ruri-v3-30m", "sentence-transformers", "local folder", "--model none"):
        assert part in message
    assert hub.requests == 1


def test_a_revision_that_is_gone_names_reindex(hub, tmp_path):
    hub.answer = (404, "RevisionNotFound")
    message = failure(tmp_path, MINILM, "0" * 40, HF_ENDPOINT=hub.url, NO_PROXY="127.0.0.1")
    assert "no longer has that revision" in message
    assert "ragpipe reindex" in message


def test_offline_without_the_model(empty_cache, tmp_path):
    assert "HF_HUB_OFFLINE is set" in failure(tmp_path, MINILM, HF_HUB_OFFLINE="1")


def test_offline_finds_an_earlier_download(minilm, empty_cache):
    program = f"from ragpipe.models.revisions import locate; print(locate({MINILM!r}, None).files().name)"
    assert output(program, HF_HUB_OFFLINE="1").strip() == minilm.spec.revision


@pytest.mark.parametrize("name", ["", "./absent", "/absent/model", "~absent-user/model", "a b", "a/b/c", "長" * 300])
def test_neither_a_folder_nor_a_hub_name(name):
    with pytest.raises(ModelError, match="no such folder"):
        load_embedder(name)


def test_a_folder_without_a_model(tmp_path):
    with pytest.raises(ModelError, match="holds no model"):
        load_embedder(str(tmp_path))


def test_only_needed_files_are_downloaded():
    from ragpipe.models.hub import needed_files

    needed = ["config.json", "vocab.txt", "1_Pooling/config.json", "model.safetensors", "2_Dense/pytorch_model.bin"]
    needed += ["query_0_Dense/model.safetensors"]
    others = [
        "pytorch_model.bin",
        "tf_model.h5",
        "onnx/model.onnx",
        "onnx/config.json",
        "train.py",
        "training_args.bin",
    ]
    assert sorted(needed_files(others + needed, {".", "1_Pooling", "2_Dense"})) == sorted(needed)


@pytest.mark.parametrize(
    ("name", "prompts", "wanted"),
    [
        ("cl-nagoya/ruri-v3-130m", {}, RURI_V3),
        ("cl-nagoya/ruri-v3-30m", {"query": "", "document": ""}, RURI_V3),
        ("cl-nagoya/ruri-large-v2", {}, ("クエリ: ", "文章: ")),
        ("intfloat/multilingual-e5-base", {}, E5),
        ("intfloat/multilingual-e5-large-instruct", {}, ("", "")),
        ("someone/ruri-v3-tuned", {"query": "Q: "}, ("Q: ", "")),
        (MINILM, {}, ("", "")),
    ],
)
def test_prefixes_of_hub_models(name, prompts, wanted):
    assert find_prefixes(name, prompts, None) == wanted


@pytest.mark.parametrize(
    ("kind", "card", "wanted"),
    [
        ("modernbert", "", RURI_V3),
        ("modernbert", "# Ruri: Japanese General Text Embeddings", RURI_V3),
        ("modernbert", "# Another model on the same base", ("", "")),
        ("bert", 'Start with "query: " or "passage: ".', E5),
        ("bert", "", ("", "")),
    ],
)
def test_prefixes_of_renamed_copies(tmp_path, kind, card, wanted):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind, "vocab_size": 102_400}))
    (tmp_path / "README.md").write_text(card)
    assert find_prefixes(str(tmp_path), {}, None) == wanted
