import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import ir_measures
import pytest

from kit import CROSS_ENCODER, MINILM, found, write
from ragpipe import Index, UsageError
from ragpipe.evaluation.systems import baselines, parse_systems
from ragpipe.models import Embedder
from ragpipe.records import Document, Section


def test_the_default_systems_are_the_products_searches_with_one_embedding_a_query(
    results, handbook, dense_index, tmp_path, monkeypatch
):
    embedded, embed = [], Embedder.embed_query
    monkeypatch.setattr(Embedder, "embed_query", lambda self, text: embedded.append(text) or embed(self, text))
    printed = results("eval", handbook / "questions.jsonl", "--index", dense_index, "--out", "out")
    saved = json.loads((tmp_path / "out/results.json").read_bytes())
    assert list(printed["systems"]) == ["hybrid", "bm25", "dense", "rrf", "linear", "dbsf"]
    assert printed["setting"]["model"] == MINILM
    assert printed["systems"] == saved["systems"]
    # The first question also warms the systems up.
    assert [embedded.count(question["text"]) for question in saved["questions"][1:]] == [1] * 7
    with Index.open(dense_index) as index:
        for question in saved["questions"]:
            for name, ranking in question["rankings"].items():
                options = {"mode": name} if name in ("hybrid", "bm25", "dense") else {"fusion": name}
                assert ranking == found(index, question["text"], **options)

    english = printed["questions"][5]
    assert (english["type"], english["ranks"]["bm25"], english["ranks"]["rrf"]) == ("another language", None, 1)
    assert printed["types"]["another language"]["systems"]["bm25"]["ndcg@10"] == 0
    assert all(0 < row["p50_ms"] <= row["p95_ms"] for row in printed["systems"].values())


def test_the_trec_files_give_the_same_figures_in_ir_measures(results, lexical, sheet, tmp_path):
    lexical([{"_id": f"file {n}%.md", "text": "申請 " + "休暇 " * n} for n in range(6)])
    questions = sheet(
        {"question": "申請", "relevant": {"file 1%.md": 1, "file 4%.md": 3}},
        {"question": "休暇", "relevant": ["file 2%.md", "gone.md"]},
        {"question": "xyz", "relevant": ["file 2%.md"]},
    )
    ours = results("eval", questions, "--out", "out", "-k", 4)["systems"]["bm25"]
    qrels = list(ir_measures.read_trec_qrels(str(tmp_path / "out/qrels.trec")))
    run = list(ir_measures.read_trec_run(str(tmp_path / "out/runs/bm25.trec")))
    for name, theirs in {"ndcg@10": "nDCG@10", "map@4": "AP@4", "recall@4": "R@4", "mrr@10": "RR@10"}.items():
        measure = ir_measures.parse_measure(theirs)
        assert 0 < ours[name] == pytest.approx(measure.calc_aggregate(qrels, run), abs=1e-9)


def test_a_data_set_runs_in_a_scratch_index_that_is_removed(results, handbook, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("RAGPIPE_INDEX", str(tmp_path / "everyday"))
    evaluation = results("eval", handbook, "--model", "none")
    assert list(evaluation["systems"]) == ["hybrid", "bm25"]
    assert evaluation["systems"]["bm25"]["hit@1"] == 7 / 8
    assert list(tmp_path.iterdir()) == []


def test_evaluating_leaves_the_index_as_it_was(cli, handbook, dense_index):
    def state():
        return [cli(command, "--index", dense_index).stdout for command in ("export", "status")]

    before = state()
    cli("eval", handbook, "--index", dense_index, "--systems", "bm25")
    assert state() == before


def test_a_document_with_more_chunks_than_a_search_returns_counts_once(results, lexical, sheet):
    short = [f"休暇の申請について定める第{n}の短い規程。" for n in range(12)]
    lexical([{"_id": "long", "text": "休暇の申請。休暇の申請。休暇の申請。\n\n" * 1100}, *short], "--chunk-size", 30)
    figures = results("eval", sheet({"question": "休暇の申請", "relevant": [f"d{n}" for n in range(1, 13)]}))
    assert figures["systems"]["bm25"]["precision@10"] == 9 / 10
    assert figures["systems"]["bm25"]["mrr@10"] == 1 / 2


def test_a_phrase_is_also_scored_by_passage(results, lexical, sheet):
    lexical(["休暇の申請、休暇の申請。\n\n休暇は前日までに届け出る。"], "--chunk-size", 15)
    figures = results("eval", sheet({"question": "休暇の申請", "phrase": "前日まで"}))["systems"]["bm25"]
    assert (figures["hit@1"], figures["phrase@1"], figures["phrase@3"]) == (1, 0, 1)


def test_a_label_may_name_an_article_or_a_workbook_and_long_files_are_said_to_flatter(cli, results, tmp_path):
    filler = "".join(f"## 第{n}条\n\n{'細目は別に定める。' * 20}\n\n" for n in range(3, 23))
    write(tmp_path / "docs/rules.md", f"## 第1条\n\n休暇、休暇。\n\n## 第2条\n\n休暇は前日に届け出る。\n\n{filler}")
    write(tmp_path / "docs/prices.csv", "品名,単価\n机,100\n椅子,50\n")
    cli("ingest", "docs", "--model", "none")

    def evaluated(*rows):
        return results("eval", write(tmp_path / "q.csv", "\n".join(["question,file,article", *rows])))

    by_file = evaluated("休暇,rules.md,")
    assert (by_file["questions"][0]["ranks"]["hybrid"], by_file["setting"]["flattering"]) == (1, True)
    assert "These figures flatter" in cli("eval", "q.csv").stdout
    by_place = evaluated("休暇,rules.md,2", "休暇？,rules.md 第二条,", "椅子,prices.csv,", "細目,rules.md,第99条")
    assert [question["ranks"]["hybrid"] for question in by_place["questions"]] == [2, 2, 1, None]
    assert (by_place["cautions"], len(by_place["missing_labels"])) == ([], 1)


def test_a_label_may_name_a_page(results, sheet, tmp_path):
    pages = [Section(0, location="page 1"), Section(7, location="page 2")]
    with Index.open(".ragpipe") as index:
        index.add([Document("休暇、休暇。\n休暇は前日に届け出る。", id="a.pdf", sections=tuple(pages))], model="none")
    rows = [{"question": "休暇", "files": ["a.pdf"], "pages": [2]}, {"question": "休暇？", "relevant": "a.pdf p.1"}]
    assert [question["ranks"]["bm25"] for question in results("eval", sheet(*rows))["questions"]] == [2, 1]


def test_a_hit_answers_for_its_copies(cli, results, sheet, tmp_path):
    for name in "ab":
        write(tmp_path / f"docs/{name}.txt", "休暇の申請")
    cli("ingest", "docs", "--model", "none")
    rows = [{"question": "休暇", "relevant": "a.txt"}, {"question": "申請", "relevant": "b.txt"}]
    assert results("eval", sheet(*rows))["systems"]["hybrid"]["hit@1"] == 1


def test_eval_and_tune_are_methods_and_agree_on_each_retriever(handbook, dense_index, tmp_path):
    with Index.open(dense_index) as index:
        evaluation, tuning = index.eval(handbook, out=tmp_path / "out"), index.tune(handbook)
        assert index.eval(handbook, systems=["bm25"], against=tmp_path / "out", gate=True).gate == []
        for wrong in ({"sample": "3"}, {"cutoffs": 5}, {"systems": [1]}, {"caller": "me"}, {"out": 3}):
            with pytest.raises(UsageError):
                index.eval(handbook, **wrong)
    figures = {name: row["ndcg@10"] for name, row in evaluation.systems.items()}
    assert tuning.single == pytest.approx({name: figures[name] for name in ("bm25", "dense")})
    assert tuning.gain.baseline_score == pytest.approx(figures["hybrid"])
    with Index.open(tmp_path / "absent") as index:
        assert index.eval(handbook, model="none").queries == 8
    assert not (tmp_path / "absent").exists()


def test_missing_labels_count_as_misses_and_unanswerable_queries_stand_apart(cli, lexical, sheet):
    lexical(["休暇の申請", "経費の精算"])
    questions = sheet(
        {"question": "休暇", "relevant": ["d0"]},
        {"question": "経費", "relevant": ["d7"]},
        {"question": "食堂", "relevant": []},
        {"question": "申請", "relevant": []},
    )
    done = cli("eval", questions, "--json")
    evaluation = json.loads(done.stdout)
    assert (evaluation["queries"], evaluation["systems"]["bm25"]["ndcg@10"]) == (2, 1 / 2)
    assert evaluation["unanswerable"] == {"queries": 2, "returned_nothing": {"hybrid": 1 / 2, "bm25": 1 / 2}}
    assert [missing["label"] for missing in evaluation["missing_labels"]] == ["d7"]
    assert "d7 is not the id of a document" in done.stderr


def test_restricted_documents_need_their_caller(cli, results, lexical, sheet):
    lexical([{"text": "休暇の申請", "tenant_id": "a"}, {"text": "給与の表", "tenant_id": "a", "acl": ["hr"]}])
    questions = sheet({"question": "休暇", "relevant": ["d0"]}, {"question": "給与", "phrase": "給与の表"})
    assert "--tenant" in cli("eval", questions, status=1).stderr
    outsider = results("eval", questions, "--tenant", "a")
    assert (outsider["setting"]["documents"], len(outsider["missing_labels"])) == (1, 1)
    assert results("eval", questions, "--tenant", "a", "--group", "hr")["systems"]["bm25"]["ndcg@10"] == 1


def test_the_terminal_shows_users_text_as_text(cli, lexical, sheet):
    lexical(["休暇の申請"])
    shown = cli("eval", sheet({"question": "休暇", "relevant": ["d0"], "type": "[bold]x[/bold]\x1b[2J"})).stdout
    assert "[bold]x[/bold]\\x1b[2J" in shown
    assert "hybrid against bm25: cannot tell" in shown


def test_a_sample_is_fixed(results, handbook):
    first, second = (results("eval", handbook, "--model", "none", "--sample", 3)["questions"] for _ in range(2))
    assert len(first) == 3
    assert first == second


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--systems", "splade"], 2, "no system 'splade'"),
        (["--systems", "rrf+k=x"], 2, "Cannot read 'k=x'"),
        (["--systems", "linear+k=60"], 2, "k changes nothing in linear"),
        (["--systems", "rrf+weights=0:0"], 2, "not both 0"),
        (["--systems", "dense"], 2, "no dense vectors"),
        (["--metric", "ndcg"], 2, "not a metric"),
        (["-k", "0"], 2, "cut-off"),
        (["--split", "dev"], 2, "not a folder"),
        (["--gate"], 2, "nothing to check"),
        (["--model", MINILM], 1, "built with model none"),
        (["--index", "elsewhere"], 1, "no index at"),
        (["--against", "."], 1, "results.json cannot be read"),
        (["--against", "questions.jsonl"], 1, "not a saved evaluation"),
        (["--out", "questions.jsonl"], 1, "cannot be written"),
    ],
)
def test_a_wrong_request_names_its_cause(cli, lexical, sheet, options, status, message):
    lexical(["休暇の申請"])
    assert message in cli("eval", sheet({"question": "休暇", "relevant": ["d0"]}), *options, status=status).stderr


def test_each_system_is_tested_against_what_it_has_to_beat():
    systems = parse_systems(["bm25", "dense", "rrf", "rrf+title", "rrf+title+rerank"])
    assert baselines(systems, {"bm25": 0.5, "dense": 0.6}) == [
        ("bm25", "dense"),
        ("rrf", "dense"),
        ("rrf", "bm25"),
        ("rrf+title", "rrf"),
        ("rrf+title+rerank", "rrf+title"),
    ]
    assert baselines(parse_systems(["linear", "dbsf"]), {}) == [("dbsf", "linear")]


def test_a_reranker_rescues_an_answer_and_its_threshold_declines_the_unanswerable(results, lexical, sheet):
    lexical(["Trust is the capital of France Telecom.", "Paris is the capital of France, and lies on the river Seine."])
    questions = sheet(
        {"question": "What is the capital of France?", "relevant": ["d1"]},
        {"question": "Who wrote the song about a yellow river?", "relevant": []},
    )
    reranked = f"bm25+rerank={CROSS_ENCODER}+min-score=0.5"
    evaluation = results("eval", questions, "--systems", f"bm25,{reranked}")
    assert evaluation["questions"][0]["ranks"] == {"bm25": 2, reranked: 1}
    assert evaluation["moves"] == [{"system": reranked, "baseline": "bm25", "rescued": ["d0"], "dragged": []}]
    assert evaluation["unanswerable"]["returned_nothing"] == {"bm25": 0, reranked: 1}


@pytest.fixture
def language_model(monkeypatch):
    """A local endpoint that gives every question the same reply. Yields the requests that it got."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["Content-Length"])))
            choice = {"index": 0, "delta": {"content": "給与は毎月２５日です [1]"}, "finish_reason": "stop"}
            chunk = {"choices": [choice], "usage": {"prompt_tokens": 90, "completion_tokens": 10}}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("RAGPIPE_LLM_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("RAGPIPE_LLM_MODEL", "test")
        yield requests
        server.shutdown()


def test_hyde_answer_accuracy_and_tokens(results, language_model, dense_index, tmp_path):
    # The reply cites [1], which must not pass for the answer 1.
    questions = write(tmp_path / "q.csv", "question,relevant,answer\nあれはいつ？,salary,25日\n避難の回数,fire,1\n")
    evaluation = results("eval", questions, "--index", dense_index, "--systems", "dense,dense+hyde,bm25+answer")
    ranks, answering = evaluation["questions"][0]["ranks"], evaluation["systems"]["bm25+answer"]
    assert ranks["dense+hyde"] == 1 < ranks["dense"]
    assert "answer_accuracy" not in evaluation["systems"]["dense"]
    # BM25 finds nothing for the first question, so the model is not asked.
    assert (answering["answer_accuracy"], answering["tokens_per_query"], len(language_model)) == (0, 100 / 2, 3)
    answering = results("eval", questions, "--index", dense_index, "--systems", "answer")["systems"]["hybrid+answer"]
    assert (answering["answer_accuracy"], answering["tokens_per_query"]) == (1 / 2, 100)
