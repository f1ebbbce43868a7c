"""The reranker, on a real English cross-encoder."""

import numpy as np
import pytest

from kit import CROSS_ENCODER
from ragpipe.errors import ModelError
from ragpipe.models import load_reranker
from ragpipe.models.revisions import locate

QUERY = "How tall is Mount Fuji?"
ANSWER = "Mount Fuji rises 3,776 metres above the sea."
OTHERS = ["Mount Fuji last erupted in 1707.", "Tall people often duck in doorways.", ""]
FILLER = "Meeting rooms are booked at the front desk. " * 70


@pytest.fixture(scope="module")
def reranker():
    return load_reranker(CROSS_ENCODER)


def test_scores_agree_with_sentence_transformers(reranker):
    from sentence_transformers import CrossEncoder

    passages = [ANSWER, *OTHERS]
    reference = CrossEncoder(str(locate(CROSS_ENCODER, None).files()), device="cpu")
    logits = reference.predict([(QUERY, passage) for passage in passages])
    scores = reranker.score(QUERY, passages)
    assert reranker.runtime.startswith("onnx")
    assert np.log(scores / (1 - scores)) == pytest.approx(logits, abs=0.2)
    assert scores[0] > 0.9 > scores[1:].max()
    assert reranker.score(QUERY, []).shape == (0,)


def test_a_long_passage_gets_the_score_of_its_best_window(reranker):
    with_answer, without = reranker.score(QUERY, [FILLER + ANSWER, FILLER])
    assert with_answer > 100 * without


def test_a_query_longer_than_the_window_is_read_to_its_end(reranker):
    padding = "- " * 600
    assert reranker.score(padding + QUERY, [ANSWER]) != pytest.approx(reranker.score(padding, [ANSWER]), abs=1e-4)
    assert reranker.score(padding + QUERY, [ANSWER]) > reranker.score(padding + QUERY, ["Cats sleep all day."])


@pytest.mark.usefixtures("in_process")
def test_an_embedding_model_is_refused(tiny_ruri):
    with pytest.raises(ModelError, match=r"(?s)not a cross-encoder.*--rerank"):
        load_reranker(str(tiny_ruri))
