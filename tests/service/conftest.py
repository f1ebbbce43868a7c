import json
import os
import socket
import subprocess
import threading
from contextlib import ExitStack

import httpx
import pytest
import uvicorn
from fastapi.testclient import TestClient

from kit import COMMAND, MINILM, chat_stream, local_server, write, write_records
from ragpipe import Index
from ragpipe.cli.demo import HANDBOOK
from ragpipe.service.backend import Backend
from ragpipe.service.http import create_app
from ragpipe.service.keys import Keys

RECORDS = [
    {"_id": "script", "title": "<img src=x onerror=alert(1)>", "text": "掲示板 <script>alert(1)</script>"},
    {"_id": "part", "title": "パート規程", "text": "パートの有給休暇は5日とする。", "dept": "人事", "year": 2026},
    {"_id": "part-pay", "text": "パートの場合は、時給で支払う。", "dept": "経理", "year": 2024, "on": "2024-04-01"},
    {"_id": "a/b?c#1%", "text": "𠮷田さんの駐車場は北側にある。", "dept": "総務", "year": 2025, "on": "2025-04-01"},
    {"_id": "hr", "text": "休暇の極秘、人事", "acl": ["hr"]},
    {"_id": "level", "text": "休暇の極秘、役員", "classification": 2},
    {"_id": "tenant", "text": "休暇の極秘、他社", "tenant_id": "acme"},
    {"_id": "expired", "text": "休暇の極秘、失効", "valid_until": "2001-01-01"},
]
FILES = "https://files.example/share"
KEYS = """
[[keys]]
key = "hr-0123456789abcdef"
groups = ["hr"]
[[keys]]
key = "backend-0123456789abcdef"
trusted = true
[[keys]]
key = "acme-0123456789abcdef"
tenant = "acme"
trusted = true
"""


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write(folder / "keys.toml", KEYS)
    with Index.open(folder / ".ragpipe") as index:
        index.ingest([HANDBOOK, write_records(folder / "r.jsonl", RECORDS)], model=MINILM)
    return folder


@pytest.fixture(scope="package")
def model():
    """The address of a language model that repeats its prompt."""

    def echo(request):
        prompt = json.loads(request.body)["messages"][1]["content"]
        finish = None if prompt.endswith("break") else "stop"
        request.reply(200, chat_stream(prompt, " [1]", finish=finish), content_type="text/event-stream")

    with local_server(echo) as url:
        yield url


@pytest.fixture(scope="package")
def url(folder, model):
    """`ragpipe serve` in its own process."""
    environment = {**os.environ, "RAGPIPE_LLM_URL": model, "RAGPIPE_LLM_MODEL": "echo"}
    command = [*COMMAND, "serve", "--port", "0", "--keys", "keys.toml", "--files-url", FILES]
    log = folder / "serve.log"
    with log.open("w") as errors, subprocess.Popen(command, cwd=folder, env=environment, stderr=errors) as process:
        try:
            while b"http://" not in log.read_bytes():
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.1)
            yield log.read_text(encoding="utf-8").split()[-1].rstrip("/")
        finally:
            process.terminate()


@pytest.fixture
def client(url):
    with httpx.Client(base_url=url, timeout=60) as client:
        yield client


@pytest.fixture
def serve():
    """Serves an index in this process."""

    def client(index, keys=None, *, local=True, **backend):
        return TestClient(create_app(Backend(index, **backend), Keys(keys), local=local), base_url="http://localhost")

    return client


@pytest.fixture
def listen():
    """Serves an index on a port from a thread of this process, and gives its address."""
    with ExitStack() as stack:

        def address(index, **backend):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            app = create_app(Backend(index, **backend), Keys(), local=True)
            server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return f"http://127.0.0.1:{listener.getsockname()[1]}"

        yield address


@pytest.fixture(scope="package")
def small(tmp_path_factory):
    """The records alone, with no model. Tests leave it as it is."""
    folder = tmp_path_factory.mktemp("small")
    with Index.open(folder / "index") as index:
        index.ingest(write_records(folder / "small.jsonl", RECORDS), model="none")
        yield index
