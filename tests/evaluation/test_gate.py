import pytest

TOPICS = ["休暇", "経費", "給与", "避難", "在宅", "出張", "研修", "健診", "食堂", "名刺"]
RECORDS = [f"{topic}の手続きを定める" for topic in TOPICS]
ROWS = [{"question": topic, "relevant": [f"d{number}"]} for number, topic in enumerate(TOPICS)]


@pytest.fixture
def saved(cli, lexical, sheet):
    """Evaluates the rows on the whole corpus into the folder "before"."""

    def save(rows):
        lexical(RECORDS)
        cli("eval", sheet(*rows), "--out", "before")

    return save


def test_an_unchanged_index_passes_whatever_the_order_of_the_rows(results, saved, sheet):
    saved(ROWS[:8])
    evaluation = results("eval", sheet(*reversed(ROWS)), "--against", "before", "--gate")
    change = evaluation["comparisons"][0]
    assert (change["baseline"], change["difference"]) == ("hybrid (before)", 0)
    assert (change["verdict"], evaluation["gate"]) == ("cannot tell from these 8 queries", [])


def test_a_significant_fall_fails_only_when_gated(cli, saved, lexical, sheet):
    saved(ROWS)
    lexical([*RECORDS, *TOPICS])
    assert "hybrid is worse than before" in cli("eval", sheet(*ROWS), "--against", "before").stdout
    assert (
        "ndcg@10 fell from 1.000 to 0.631"
        in cli("eval", sheet(*ROWS), "--against", "before", "--gate", status=1).stderr
    )
    cli("eval", sheet(*ROWS), "--against", "before", "--gate", "--metric", "recall@5")


def test_one_lost_question_fails_only_if_it_is_critical(results, saved, lexical, sheet):
    rows = [*ROWS[:-1], {"question": "名刺", "phrase": "名刺の手続き"}]
    saved(rows)
    lexical(RECORDS[:-1])
    assert results("eval", sheet(*rows), "--against", "before", "--gate")["moves"][0]["dragged"] == ["d9"]
    rows[-1]["critical"] = True
    assert results("eval", sheet(*rows), "--against", "before", "--gate", status=1)["gate"] == [
        f"{name}: a critical question left the top 10 (was rank 1, now not found): 名刺" for name in ("hybrid", "bm25")
    ]


def test_a_corrected_label_is_no_change_in_the_system(results, saved, sheet):
    saved([{**ROWS[0], "relevant": ["d5"]}, *ROWS[1:]])
    assert results("eval", sheet(*ROWS), "--against", "before")["comparisons"][0]["difference"] == 0


def test_without_an_earlier_run_a_critical_question_must_be_in_the_top_k(cli, lexical, sheet):
    lexical([*RECORDS, "休暇"])
    questions = sheet({**ROWS[0], "critical": True})
    cli("eval", questions, "--gate")
    assert "not in the top 1 (rank 2)" in cli("eval", questions, "--gate", "--metric", "hit@1", status=1).stderr


def test_another_index_is_compared_by_what_a_plain_query_does_on_each(cli, results, handbook, dense_index):
    cli("ingest", handbook / "corpus.jsonl", "--model", "none")
    evaluation = results("eval", handbook / "questions.jsonl", "--index", dense_index, "--against-index", ".ragpipe")
    plain, same = evaluation["comparisons"][:2]
    assert (plain["system"], plain["baseline"], plain["baseline_score"]) == ("hybrid", "hybrid (before)", 7 / 8)
    assert plain["difference"] > 0
    assert (same["system"], same["baseline"], same["difference"]) == ("bm25", "bm25 (before)", 0)


def test_a_run_of_other_questions_is_refused(cli, saved, sheet):
    saved(ROWS[:5])
    assert "none of today's questions" in cli("eval", sheet(*ROWS[5:]), "--against", "before", status=2).stderr
