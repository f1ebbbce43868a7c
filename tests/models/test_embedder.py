"""The embedder, on real models."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kit import MINILM
from ragpipe.errors import ModelError
from ragpipe.models import load_embedder
from ragpipe.models.revisions import locate

TEXTS = [
    "育児休業は子が1歳になるまで取得できる。",
    "富士山は静岡県と山梨県にまたがる活火山で、標高は3,776メートルである。",
    "The printer on the third floor jams when the paper is damp.",
    "ｺｰﾋｰ☕",
    "健康診断は毎年10月に実施します。" * 6,
    "",
]


def test_vectors_agree_with_sentence_transformers(minilm):
    from sentence_transformers import SentenceTransformer

    reference = SentenceTransformer(str(locate(MINILM, None).files()), device="cpu")
    vectors = minilm.embed_documents(TEXTS)
    assert minilm.runtime == "onnx int8"
    assert (vectors.dtype, vectors.shape) == (np.float32, (len(TEXTS), 384))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert (vectors * reference.encode(TEXTS, normalize_embeddings=True)).sum(axis=1).min() >= 0.999


def test_a_paraphrase_finds_its_passage(minilm):
    assert (minilm.embed_documents(TEXTS) @ minilm.embed_query("日本一高い山の高さ")).argmax() == 1


def test_a_vector_depends_on_neither_its_batch_nor_other_threads(minilm):
    together = minilm.embed_documents(TEXTS)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: minilm.embed_documents([text])[0], TEXTS * 3))
        backwards = list(pool.map(minilm.embed_documents, [TEXTS[::-1]] * 3))
    np.testing.assert_allclose(alone, np.tile(together, (3, 1)), atol=1e-6)
    np.testing.assert_allclose(backwards, [together[::-1]] * 3, atol=1e-6)


def test_text_beyond_the_window_counts(minilm):
    filler = "会議室の予約は前日までに総務部へ申し込んでください。" * 14
    assert not minilm.fits(filler)
    with_answer, without = minilm.embed_documents([filler + TEXTS[1] * 2, filler])
    query = minilm.embed_query("富士山の標高")
    assert with_answer @ query > without @ query + 0.1


def test_fits_counts_the_special_tokens(minilm):
    assert minilm.spec.window == 128
    assert minilm.fits("a " * 126)
    assert not minilm.fits("a " * 127)


def test_no_texts_and_broken_text(minilm):
    assert minilm.embed_documents([]).shape == (0, 384)
    assert minilm.embed_query("休暇\udc80\0") @ minilm.embed_query("休暇") > 0.8


def test_e5_gets_its_prefixes():
    from sentence_transformers import SentenceTransformer

    e5 = load_embedder("intfloat/e5-small-v2")
    reference = SentenceTransformer(str(locate(e5.spec.name, None).files()), device="cpu")
    wanted = reference.encode(["query: damp paper", "passage: damp paper", "damp paper"])
    assert (wanted @ e5.embed_query("damp paper")).argmax() == 0
    assert (wanted @ e5.embed_documents(["damp paper"])[0]).argmax() == 1


@pytest.mark.parametrize("pinned", [True, False])
def test_a_prepared_model_answers_in_silence_without_the_heavy_libraries(minilm, pinned):
    program = f"""
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit("network"))
from ragpipe.models import load_embedder
assert not {{"onnxruntime", "tokenizers"}} & set(sys.modules)
model = load_embedder({MINILM!r}, {minilm.spec.revision if pinned else None!r})
print(len(model.embed_query("休暇")), *{{"torch", "transformers", "huggingface_hub", "onnx"}} & set(sys.modules))
import os
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "384\n", "")


@pytest.mark.parametrize(("value", "message"), [(np.nan, "not finite"), (0, "zeros")])
def test_useless_vectors_are_an_error(minilm, monkeypatch, value, message):
    monkeypatch.setattr("ragpipe.models.session.Session.run", lambda *_: np.full((1, 384), value, np.float32))
    with pytest.raises(ModelError, match=message):
        minilm.embed_query("休暇")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux servers fork after loading a model")
def test_parent_and_child_both_embed_after_a_fork(minilm):
    program = f"""
import os
from ragpipe.models import load_embedder
model = load_embedder({MINILM!r})
before = model.embed_query("休暇の申請" * 20)
child = os.fork()
assert (model.embed_query("休暇の申請" * 20) == before).all()
assert not child or os.waitpid(child, 0)[1] == 0
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60, check=False).returncode == 0
