import json
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from kit import write

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</script><script>document.title='run'</script><img src=x>"


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_the_report_in_a_browser(cli, handbook, dense_index, tmp_path):
    questions = tmp_path / "questions.jsonl"
    extra = f'{{"question": "{MARKUP}", "relevant": ["{MARKUP}"], "type": "{MARKUP}", "critical": true}}\n'
    questions.write_bytes((handbook / "questions.jsonl").read_bytes() + extra.encode())
    cli("eval", questions, "--index", dense_index, "--systems", "bm25,hybrid", "--out", "out", "--gate", status=1)
    figures = json.loads((tmp_path / "out/results.json").read_bytes())["systems"]["hybrid"]
    first, in_top = f"{figures['hit@1']:.0%}", f"{figures['recall@10']:.0%}"
    report = (tmp_path / "out/report.html").as_uri()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(
            locale="en-GB", viewport={"width": 390, "height": 800}
        )
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(report)
        rows = page.locator("#rows summary")

        sentence = (
            f"The default search puts the answer first for {first} of 9 questions, and in the top 10 for {in_top}."
        )
        assert page.inner_text("h1") == sentence
        assert page.inner_text(".lead").startswith("hybrid against bm25: cannot tell from these 9 queries")
        assert page.locator("#differences circle").count() == 1
        assert page.locator("#moves rect.better").first.bounding_box()["height"] > 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert rows.count() == 9
        page.fill("#search", "ｘｒ－２００ 保証")
        assert rows.all_inner_texts() == ["XR-200Bの保証期間"]
        page.fill("#search", "")
        page.select_option("#filter", label="Rescued: hybrid against bm25")
        assert rows.all_inner_texts() == ["How do I evacuate the building?"]
        page.select_option("#filter", "missed")
        assert rows.all_inner_texts() == [f"{MARKUP} critical"]
        assert MARKUP in page.inner_text("#types")
        assert MARKUP in page.locator(".notice").first.inner_text()
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)

        page.get_by_role("button", name="日本語").click()
        sentence = f"標準の検索は、9 件の質問のうち {first} で正解を 1 位に、{in_top} で 10 位以内に表示します。"
        assert (page.inner_text("h1"), rows.count()) == (sentence, 9)
        prose = page.inner_text("main").replace(MARKUP, "").replace("How do I evacuate the building?", "")
        assert re.findall("[a-z]+ [a-z]+ [a-z]+", prose) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator("#queries .scroll").evaluate("table => table.scrollWidth <= table.clientWidth")
        assert (requests, complaints) == ([report], [])


def test_without_scripts_it_is_in_the_language_of_the_questions_and_names_a_system_that_is_not_the_default(
    cli, handbook, dense_index, tmp_path
):
    cli("eval", handbook / "questions.jsonl", "--index", dense_index, "--systems", "bm25", "--out", "out")
    heading = re.search("(?s)<h1>(.*?)</h1>", (tmp_path / "out/report.html").read_text(encoding="utf-8"))[1]
    assert heading.strip().startswith("bm25は、8 件の質問のうち")


def test_figures_that_flatter_are_said_to_in_both_languages(cli, tmp_path):
    write(tmp_path / "rules.md", "".join(f"## 第{n}条\n\n{'休暇は別に定める。' * 20}\n\n" for n in range(1, 23)))
    cli("ingest", "rules.md", "--model", "none")
    cli("eval", write(tmp_path / "q.csv", "question,file\n休暇,rules.md"), "--out", "out")
    cautions = re.findall('class="caution">(.{12})', (tmp_path / "out/report.html").read_text(encoding="utf-8"))
    assert sorted(cautions) == ["These figure", "この成績は実際より高めに"]
