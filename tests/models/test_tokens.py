"""Windows lose no text, and a partial vocabulary gives the tokens of the whole."""

import pytest
import tokenizers
from hypothesis import example, given
from hypothesis import strategies as st

from kit import MINILM
from ragpipe.errors import ModelError
from ragpipe.models.compile.probes import TUNING
from ragpipe.models.partial_vocabulary import PartialVocabulary, write_sorted_vocabulary
from ragpipe.models.revisions import locate
from ragpipe.models.windows import Window, split

FRAGMENTS = st.builds(lambda start, size: TUNING.long[start : start + size], st.integers(0, 1300), st.integers(0, 40))
TEXTS = st.lists(FRAGMENTS | st.text(max_size=5) | st.sampled_from([" ", "\n", "\0", "▁", "㌔", "𠮷"])).map("".join)


def by_bytes(head, text):
    ids = list((head + text).encode())
    return Window(head, text, ids, ids)


@given(TEXTS, st.integers(7, 80))
def test_windows_fit_and_hold_all_the_text(text, limit):
    windows = split(by_bytes, "q: ", text, limit)
    assert "".join(window.text for window in windows) == text
    assert all(window.head == "q: " and len(window.ids) <= limit for window in windows)


def test_a_cut_prefers_the_end_of_a_sentence():
    first, second = "あ" * 40 + "。", "い" * 2 + "、" + "う" * 43
    assert [window.text for window in split(by_bytes, "", first + second, 200)] == [first, second]


def test_a_head_that_fills_the_window():
    with pytest.raises(ModelError, match="no room"):
        split(by_bytes, "query: ", "text", 7)


@pytest.fixture(scope="module", params=["MiniLM", "ruri layout"])
def both(request, tmp_path_factory):
    files = locate(MINILM, None).files() if request.param == "MiniLM" else request.getfixturevalue("tiny_ruri")
    whole = tokenizers.Tokenizer.from_file(str(files / "tokenizer.json"))
    whole.no_truncation()
    whole.no_padding()
    folder = tmp_path_factory.mktemp("partial")
    assert write_sorted_vocabulary(whole, folder)
    return whole, PartialVocabulary(folder)


@given(st.lists(TEXTS, min_size=1, max_size=2))
@example([TUNING.long])
def test_a_partial_vocabulary_tokenizes_like_the_whole(both, texts):
    whole, partial = both
    wanted = whole.encode(*texts)
    assert partial.encode(*texts) == (wanted.ids, wanted.type_ids)


def test_special_tokens_are_left_to_the_whole(both):
    assert both[1].encode("<s>取り消し線</s>") is None
