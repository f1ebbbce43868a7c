import json
import runpy
import subprocess
import sys

import pytest
from rank_bm25 import BM25Okapi

from kit import REPOSITORY, SHARED, needs_shared, write

BENCHMARKS = REPOSITORY / "benchmarks"


def quality(*arguments):
    command = [sys.executable, BENCHMARKS / "quality.py", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


@needs_shared
def test_the_reference_method_gives_its_published_bm25_figures():
    done = quality(SHARED / "data", "words-bm25")
    assert (done.returncode, done.stdout.count("ok ")) == (0, 5), done.stdout + done.stderr


def test_the_reference_formulas():
    experiments = runpy.run_path(str(BENCHMARKS / "references.py"))
    texts = ["a b b", "b c", "c d e", "f", "g"]
    scores = experiments["bm25_scores"](texts, ["b c b", "c"], str.split)
    assert scores[0] == pytest.approx(BM25Okapi([text.split() for text in texts]).get_scores(["b", "c", "b"]))
    assert experiments["rrf"](scores[:1], scores[1:])[0, :3] == pytest.approx(
        [1 / 62 + 1 / 63, 1 / 61 + 1 / 61, 1 / 63 + 1 / 62]
    )


@pytest.mark.parametrize(("published", "status"), [({"a/b": 0.505}, 0), ({"a/b": 0.52}, 1), ({"a/c": 0.5}, 1)])
def test_a_figure_that_drifts_or_vanishes_fails(tmp_path, published, status):
    write(tmp_path / "print.py", """print('{"a": {"b": 0.5}}')""")
    entry = {"name": "x", "model": "none", "commands": ["python $DATA/print.py"], "tolerance": 0.01}
    figures = write(tmp_path / "figures.json", json.dumps([entry | {"figures": published}]))
    done = quality(tmp_path, "--figures", figures)
    assert (done.returncode, "DRIFT" in done.stdout) == (status, bool(status))
