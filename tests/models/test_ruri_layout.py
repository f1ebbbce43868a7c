"""ruri-v3's path, on random weights in its layout, against transformers with tokenizer.json loaded directly."""

import shutil

import numpy as np
import pytest

from ragpipe.errors import ModelError
from ragpipe.models import load_embedder, load_reranker
from ragpipe.models.compile.probes import TUNING
from ragpipe.models.session import attention_blocks

pytestmark = pytest.mark.usefixtures("in_process")

SHORT = "通勤手当の上限は月額5万円です。"


def test_prefixes_tokens_and_local_attention(tiny_ruri, expected):
    model = load_embedder(str(tiny_ruri))
    assert model.runtime.startswith("onnx")
    assert (model.spec.name, model.spec.dimension, model.spec.window) == (str(tiny_ruri.resolve()), 64, 8192)
    query = expected(tiny_ruri, "検索クエリ: " + SHORT)
    assert expected(tiny_ruri, SHORT) @ query < 0.99
    assert model.embed_query(SHORT) @ query >= 0.999
    assert model.embed_query("検索クエリ: " + SHORT) @ query >= 0.999

    texts = [SHORT, TUNING.long[:250], TUNING.long[:700], TUNING.long * 3]
    for text, vector in zip(texts, model.embed_documents(texts), strict=True):
        assert vector @ expected(tiny_ruri, "検索文書: " + text) >= 0.999

    beyond = TUNING.long * 12
    assert not model.fits(beyond)
    assert model.embed_documents([beyond])[0] @ model.embed_documents([TUNING.long * 6])[0] > 0.9


@pytest.mark.parametrize("length", [1, 65, 256, 257, 320, 1000])
def test_blocks_let_each_token_see_exactly_its_neighbours(length):
    blocks = attention_blocks(length, 64)
    assert list(blocks["query_rows"].ravel()[:length]) == list(range(length))
    for queries, keys, bias in zip(blocks["query_rows"], blocks["key_rows"], blocks["bias"][:, 0], strict=True):
        for position, row in zip(queries, bias, strict=True):
            assert list(keys[row == 0]) == list(range(max(0, position - 64), min(length, position + 65)))


def test_a_gpu_takes_documents_and_leaves_queries_to_the_cpu(tiny_ruri, expected, monkeypatch):
    from ragpipe.models import pytorch

    on_cpu = load_embedder(str(tiny_ruri))
    real, devices = pytorch.TorchModel, []
    monkeypatch.setattr("ragpipe.models.model.best_device", lambda: "cuda")
    monkeypatch.setattr(pytorch, "TorchModel", lambda *given: devices.append(given[2]) or real(*given[:2], "cpu"))
    model = load_embedder(str(tiny_ruri))
    model.embed_query(SHORT)
    assert devices == []
    vectors = model.embed_documents([SHORT, TUNING.long])
    assert (devices, model.runtime, model.spec) == (["cuda"], "torch cuda", on_cpu.spec)
    wanted = [expected(tiny_ruri, "検索文書: " + text) for text in (SHORT, TUNING.long)]
    np.testing.assert_allclose(vectors, wanted, atol=1e-4)


def test_a_folder_is_known_by_its_content(tiny_ruri, tmp_path, monkeypatch):
    from ragpipe.models.revisions import locate

    copy = shutil.copytree(tiny_ruri, tmp_path / "model")
    revision = locate(str(tiny_ruri), None).id
    monkeypatch.chdir(tmp_path)
    assert locate("model", revision).name == str(copy.resolve())
    with monkeypatch.context() as patch:
        patch.delattr("hashlib.file_digest")
        assert locate("model", None).id == revision

    with (copy / "model.safetensors").open("r+b") as weights:
        weights.seek(-4, 2)
        weights.write(b"\1\2\3\4")
    with pytest.raises(ModelError, match=r"(?s)files have changed.*ragpipe reindex"):
        load_embedder(str(copy), revision)


def test_a_modernbert_cross_encoder(tiny_reranker, expected, monkeypatch):
    # Random weights score all passages much alike, so the usual tolerance would hide a wrong head.
    monkeypatch.setattr("ragpipe.models.compile.check._LOGIT_TOLERANCE", 0.01)
    model = load_reranker(str(tiny_reranker))
    passages = [SHORT, *(passage for _, passage in TUNING.pairs[:5]), TUNING.long]
    wanted = [expected(tiny_reranker, "通勤手当", passage) for passage in passages]
    assert model.runtime.startswith("onnx")
    assert np.ptp(wanted) > 0.02
    assert model.score("通勤手当", passages) == pytest.approx(wanted, abs=0.005)
