import importlib.util
import os
import subprocess
from pathlib import Path

import pytest

from kit import MINILM, REPOSITORY
from ragpipe.models import first_use, load_embedder
from ragpipe.models.compile.probes import CHECK, TUNING

# Tests run side by side, and PyTorch's threads would spin while they wait for a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def script():
    """Imports one of the repository's scripts."""

    def load(path):
        spec = importlib.util.spec_from_file_location(Path(path).stem, REPOSITORY / path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture(scope="session")
def ruri_shape(script, tmp_path_factory):
    """Writes random weights, laid out like ruri-v3, in a folder whose name does not say so."""

    def write(shape, **options):
        folder, texts = tmp_path_factory.mktemp("copy"), [*TUNING.long.splitlines(), *CHECK.long.splitlines()]
        script("benchmarks/ruri_shape.py").write_model(texts, folder, shape, **options)
        return folder

    return write


@pytest.fixture(scope="session")
def tiny_ruri(ruri_shape):
    return ruri_shape("tiny")


@pytest.fixture(scope="session")
def tiny_reranker(ruri_shape):
    return ruri_shape("tiny", reranker=True)


@pytest.fixture(scope="session")
def minilm():
    return load_embedder(MINILM)


@pytest.fixture(autouse=True)
def _on_the_cpu(monkeypatch):
    monkeypatch.setenv("RAGPIPE_DEVICE", "cpu")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RAGPIPE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def in_process(empty_cache, monkeypatch):
    """Prepares models in this process, which saves importing PyTorch for each and lets a test alter a step."""
    from ragpipe.models.compile.__main__ import attempt

    def run(task, name, files, out):
        reason = attempt(task, name, Path(files), Path(out))
        return subprocess.CompletedProcess([], int(bool(reason)), "", reason or "")

    monkeypatch.setattr(first_use, "_run_preparation", run)


@pytest.fixture
def without_torch(in_process, monkeypatch):
    """As in the default install."""
    monkeypatch.setattr("ragpipe.models.torch_extra.is_installed", lambda: False)


@pytest.fixture(scope="session")
def expected():
    """What a transformers model gives for one input, with tokens straight from tokenizer.json."""
    import functools

    import torch
    import transformers
    from tokenizers import Tokenizer

    @functools.cache
    def load(folder, kind):
        return kind.from_pretrained(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))

    def run(folder, *texts):
        is_pair = len(texts) == 2
        kind = transformers.AutoModelForSequenceClassification if is_pair else transformers.AutoModel
        model, tokenizer = load(folder, kind)
        with torch.no_grad():
            output = model(torch.tensor([tokenizer.encode(*texts).ids]))[0][0]
        return output.sigmoid().item() if is_pair else torch.nn.functional.normalize(output.mean(0), dim=0).numpy()

    return run
