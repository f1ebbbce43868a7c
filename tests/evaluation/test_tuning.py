import random
import shutil

import numpy as np
import pytest

from kit import MINILM, found
from ragpipe import Index
from ragpipe.evaluation.datasets import load_dataset
from ragpipe.evaluation.replay import Replay
from ragpipe.evaluation.tuning import grid, held_out_gain
from ragpipe.search.fusion import Fusion, exact_first, fuse, in_order


def random_lists(chance):
    chunks = [f"c{number:03}" for number in range(150)]
    lists = {}
    for name, sizes in {"dense": (1, 30, 100), "bm25": (0, 1, 5, 100), "exact": (0, 0, 3)}.items():
        scored = in_order(
            [(chunk, chance.randint(1, 400) / 8) for chunk in chance.sample(chunks, chance.choice(sizes))]
        )
        lists[name] = [(chunk, chunk[:3] + str(int(chunk[3]) // 3), score) for chunk, score in scored]
    return lists


@pytest.mark.parametrize("seed", range(12))
def test_cached_lists_fuse_as_the_search_fuses_them(seed):
    lists = random_lists(random.Random(seed))
    documents = {chunk: doc_id for scored in lists.values() for chunk, doc_id, _ in scored}
    settings = [setting for setting in grid() if setting.method != "rescore"]
    for setting, ours in zip(settings, Replay(settings).rankings(lists, 10), strict=True):
        cut = [[(chunk, score) for chunk, _, score in scored[: setting.candidates]] for scored in lists.values()]
        fused = fuse(cut, [*setting.weights, 1], setting.method, setting.rrf_k)
        fused = exact_first(fused, dict(cut[2]), setting.method)
        assert ours == tuple(dict.fromkeys(documents[chunk] for chunk, _ in fused))[:10]


def test_cached_lists_rank_as_the_engine_does(handbook, dense_index):
    settings = grid()[::7] + grid()[-2:]
    with Index.open(dense_index) as index:
        for question in load_dataset(handbook).questions:
            query = index.prepare(question.text)
            for setting, ours in zip(
                settings, Replay(settings).rankings(index.candidates(query, 100), 10), strict=True
            ):
                assert list(ours) == found(index, query, fusion=setting)


def test_the_luckiest_of_many_equal_settings_is_not_taken_for_a_gain():
    chance = np.random.default_rng(0)
    tables = [(chance.random((40, 100)) < 0.7).astype(float) for _ in range(200)]
    gains = [held_out_gain(scores, range(40)) for scores in tables]
    assert np.mean([scores.mean(axis=0).max() - scores[:, 0].mean() for scores in tables]) > 0.15
    assert abs(np.mean([gain.difference for gain in gains])) < 0.02
    assert np.mean([gain.verdict == "better" for gain in gains]) <= 0.05


def test_paraphrases_do_not_vouch_for_each_other():
    chance = np.random.default_rng(1)
    tables = [np.repeat(chance.random((20, 100)), 5, axis=0) for _ in range(20)]
    assert np.mean([held_out_gain(scores, range(100)).difference for scores in tables]) > 0.08
    assert abs(np.mean([held_out_gain(scores, np.arange(100) // 5).difference for scores in tables])) < 0.04


@pytest.fixture
def own_index(dense_index, tmp_path):
    """A copy of the dense index in the default place."""
    return shutil.copytree(dense_index, tmp_path / ".ragpipe")


def stored(location):
    with Index.open(location) as index:
        return index.fusion


def test_a_gain_that_is_noise_keeps_the_default(results, handbook, own_index):
    tuning = results("tune", handbook / "questions.jsonl", "--apply")
    assert (tuning["chosen"], tuning["applied"]) == (tuning["default"], False)
    assert set(tuning["held_out"]) == {"default", "tuned"}
    assert stored(own_index) == Fusion()


def test_a_real_gain_is_stored_only_with_apply_and_then_queries_use_it(cli, results, sheet, own_index):
    lexical_only = Fusion(weights=(0.0, 1.0))
    with Index.open(own_index) as index:
        index.set_fusion(lexical_only)
    english = {
        "When is payday?": "salary",
        "How are wages paid?": "salary",
        "What to do in a fire?": "fire",
        "Evacuate by the stairs": "fire",
        "Can I work from home?": "remote",
        "annual paid vacation": "leave",
        "submit receipts for expenses": "expenses",
        "connect from outside the company": "vpn",
    }
    questions = sheet(*({"question": question, "relevant": [doc_id]} for question, doc_id in english.items()))
    assert "run this with --apply" in cli("tune", questions).stdout
    assert stored(own_index) == lexical_only
    assert results("query", "What to do in a fire?")["hits"] == []
    tuning = results("tune", questions, "--apply")
    assert (tuning["gain"]["verdict"], tuning["held_out"]["default"], tuning["applied"]) == ("better", 0, True)
    assert stored(own_index) == Fusion(**tuning["chosen"] | {"weights": tuple(tuning["chosen"]["weights"])})
    assert results("query", "What to do in a fire?")["hits"][0]["doc_id"] == "fire"


def test_the_weight_of_titles_is_learned(sheet, tmp_path):
    topics = ["休暇", "経費", "給与", "避難", "在宅", "出張", "研修", "健診", "食堂", "名刺", "備品", "契約"]
    about = [{"_id": t, "title": t, "text": "担当の部署が窓口となり、所定の様式で受け付ける。"} for t in topics]
    mentions = [{"_id": f"not {topic}", "text": f"{topic}の手続きの流れ"} for topic in topics]
    with Index.open(tmp_path / "index") as index:
        index.add(about + mentions, model=MINILM)
        assert found(index, "休暇の手続きの流れ")[0] == "not 休暇"
        tuning = index.tune(sheet(*({"question": f"{t}の手続きの流れ", "relevant": [t]} for t in topics)), apply=True)
        assert (tuning.applied, index.fusion.title_weight > 0) == (True, True)
        assert found(index, "休暇の手続きの流れ")[0] == "休暇"


def test_a_data_set_is_tuned_with_the_model_of_the_index_that_gets_the_result(cli, results, handbook, tmp_path):
    (tmp_path / "memo.txt").write_text("memo")
    cli("ingest", "memo.txt", "--model", MINILM, "--index", "mine")
    tuning = results("tune", handbook, "--apply", "--index", "mine")
    assert (tuning["model"], tuning["gain"]["queries"]) == (MINILM, 8)
    assert results("status", "--index", "mine")["documents"] == 1


def test_tune_refuses_what_it_cannot_do(cli, lexical, handbook, dense_index):
    assert "no index at" in cli("tune", handbook, "--model", MINILM, "--apply", status=1).stderr
    other_model = cli("tune", handbook, "--model", "another/model", "--apply", "--index", dense_index, status=1)
    assert f"built with model {MINILM}, not another/model" in other_model.stderr
    assert "at least 5" in cli("tune", handbook, "--index", dense_index, "--sample", 4, status=2).stderr
    lexical([{"_id": "leave", "text": "休暇"}])
    assert "nothing to fuse" in cli("tune", handbook / "questions.jsonl", status=2).stderr
