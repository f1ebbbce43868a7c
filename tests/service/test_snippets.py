"""The Python in docs/serving.md, run against a server with the real packages."""

import re

import pytest

from kit import REPOSITORY

SNIPPETS = re.findall(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs/serving.md").read_text(encoding="utf-8"))


@pytest.fixture
def run(url):
    def run(package):
        (code,) = (snippet for snippet in SNIPPETS if f"from {package}" in snippet)
        code = code.replace("http://127.0.0.1:8000", url).replace("YOUR_KEY", "hr-0123456789abcdef")
        exec(code, names := {"__name__": __name__})
        return names

    return run


def test_langchain(run):
    best = run("langchain_core")["Ragpipe"]().invoke("慶弔休暇")[0]
    assert ("結婚" in best.page_content, best.metadata["source"]) == (True, "handbook/leave.md")


def test_llamaindex(run):
    best, second, *_ = run("llama_index")["Ragpipe"]().retrieve("慶弔休暇")
    assert ("結婚" in best.text, best.metadata["source"]) == (True, "handbook/leave.md")
    assert best.score > second.score


def test_openai(run, capsys):
    run("openai")
    assert "handbook/leave.md" in capsys.readouterr().out
