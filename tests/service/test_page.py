import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from kit import SHARED, needs_shared, ragpipe, write, write_records
from ragpipe import Index

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, url):
    page, trouble = browser.new_page(locale="ja-JP"), []
    page.on("request", lambda r: r.url.startswith(("http://127.0.0.1:", "data:")) or trouble.append(r.url))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog) or dialog.dismiss())
    page.goto(url)
    expect(page.locator("#status")).to_contain_text("キーワード")
    yield page
    page.close()
    assert trouble == []


@pytest.fixture
def office(listen, tmp_path):
    """The address of a server on a real shared drive."""
    with Index.open(tmp_path / "index") as index:
        index.ingest(SHARED / "folders/office/docs", model="none", ocr=False)
        yield listen(index, files_url="https://files.example")


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    with page.expect_response("**/search"):
        page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("件")


@needs_shared
def test_search_narrow_open_go_back_and_reload_on_a_shared_drive(page, office):
    page.goto(office)
    files, passage = page.locator(".card .file > span"), page.locator("#reader .passage")
    outside = files.filter(has_not_text="docs/人事/")
    search(page, "秘密の保持")
    expect(outside.first).to_be_visible()
    page.get_by_role("button", name="さらに表示").click()
    expect(page.locator("a.hit")).to_have_count(40)
    assert len(set(files.all_inner_texts())) == files.count()

    page.get_by_label("フォルダー").select_option("docs/人事")
    expect(outside).to_have_count(0)
    narrowed, address = files.all_inner_texts(), page.url
    pdf = page.locator(".card", has_text="001018385.pdf")
    number = re.search(r"(\d+) ページ", pdf.locator(".where").first.inner_text())[1]
    assert pdf.get_by_role("link", name="元のファイルを開く").get_attribute("href").endswith(f".pdf#page={number}")
    snippet = pdf.locator(".snippet").first.text_content().strip("…")
    pdf.locator("a.hit").first.click()
    for _ in range(2):
        expect(passage).to_be_in_viewport()
        assert "".join(snippet.split())[:20] in "".join(passage.text_content().split())
        assert passage.locator("mark").count() > 0
        assert page.locator("#reader .text").evaluate("text => text.scrollTop") > 1000
        page.reload()

    page.go_back()
    for _ in range(2):
        expect(files).to_have_text(narrowed)
        expect(page.locator("#reader")).to_be_hidden()
        expect(page.get_by_role("searchbox")).to_have_value("秘密の保持")
        expect(page.get_by_label("フォルダー")).to_have_value("docs/人事")
        assert page.url == address
        page.reload()
    page.go_back()
    expect(outside.first).to_be_visible()


def test_a_long_file_leaves_room_for_others_and_copies_and_tables_can_be_read(page, listen, tmp_path):
    rule = "# 備品\n\n備品を買うときは、前もって申請する。\n\n| 品名 | 上限 |\n|---|---|\n| 𠮷野の机 | 3万円 |\n"
    for name in ("総務/備品.md", "経理/写し.md"):
        write(tmp_path / "docs" / name, rule)
    write_records(tmp_path / "docs/総務/一覧.jsonl", [f"申請の申請、{number}番" for number in range(30)])
    with Index.open(tmp_path / "index") as index:
        index.ingest(tmp_path / "docs", model="none")
        page.goto(listen(index))
        page.get_by_role("link", name="総務").click()
        expect(page.get_by_role("searchbox")).to_be_focused()
        search(page, "申請")
        expect(page.locator("a.hit")).to_have_count(5 + 1)
        page.get_by_text("このファイルのほかの 3 件").click()
        page.get_by_role("link", name="このファイルの中だけを検索").click()
        expect(page.locator("a.hit")).to_have_count(20)
        page.get_by_role("button", name="さらに表示").click()
        expect(page.locator("a.hit")).to_have_count(30)

        page.get_by_role("link", name="絞り込みを解除").click()
        page.get_by_text("同じ文章がほかの 1 ファイルにもあります").click()
        copy = page.locator(".copies a").inner_text()
        page.locator(".copies a").click()
        expect(page.locator(".card .file > span")).to_have_text([copy])
        page.locator("a.hit").click()
        expect(page.locator(".row").last.locator("> span")).to_have_text(["品名: 𠮷野の机 | ", "上限: 3万円"])


def test_a_hit_and_a_citation_open_their_passage_by_keyboard(page):
    search(page, "結婚するときの休暇")
    assert not re.search(r"\d\.\d{3}|ms", page.inner_text("#results"))
    for opener in (page.locator("a.hit").first, page.locator("#answer p .citation").last):
        opener.focus()
        page.keyboard.press("Enter")
        expect(page.locator(".passage")).to_be_focused()
        expect(page.locator(".passage").get_by_role("heading", name="第3条 慶弔休暇")).to_be_visible()
        expect(page.locator(".passage mark", has_text="結婚")).to_be_visible()
        page.keyboard.press("Escape")
        expect(opener).to_be_focused()


def test_filters_narrow_and_a_key_shows_more(page, url):
    search(page, "休暇の極秘")
    expect(page.locator("body")).not_to_contain_text("極秘、")
    page.get_by_label("アクセスキー").fill("hr-0123456789abcdef")
    page.keyboard.press("Enter")
    expect(page.locator("#results")).to_contain_text("極秘、人事")
    page.get_by_label("種類").select_option("md")
    expect(page.locator("#results")).not_to_contain_text("r.jsonl")
    page.get_by_label("更新日").fill("2990-01-01")
    expect(page.locator("#status")).to_contain_text("この条件では見つかりませんでした")
    page.get_by_role("link", name="絞り込みを解除").click()
    page.reload()
    expect(page.locator("#results")).to_contain_text("極秘、人事")
    assert "0123" not in page.url
    page.goto(f"{url}/?doc=level")
    expect(page.locator("#reader")).to_contain_text("存在しないか、閲覧できません")


def test_an_odd_id_opens_and_marks_stay_in_place_after_a_rare_kanji(page):
    search(page, "駐車場")
    page.locator("a.hit", has_text="𠮷田").click()
    expect(page.locator(".passage")).to_contain_text("𠮷田さんの駐車場は北側にある。")
    assert "".join(page.locator(".passage mark").all_inner_texts()) == "駐車場"


def test_search_compare_mark_download_and_evaluate(page, folder, tmp_path):
    search(page, "パソコンをなくしてしまった")
    expect(page.locator("mark").first).to_be_visible()
    page.get_by_label("スコアと比較").check()
    expect(page.locator("#results section")).to_have_count(3)
    expect(page.locator("#results section").last).to_contain_text("embed")
    page.get_by_label("統合の方法").select_option("linear")
    page.get_by_label("ベクトルの重み").fill("0")
    expect(page.locator("#status")).to_contain_text("件")
    expect(page.locator("#results section").last.locator("li").first).to_contain_text("備品の購入")

    page.locator("#results section").nth(1).get_by_role("button").first.focus()
    page.keyboard.press("Space")
    page.reload()
    page.get_by_role("button", name="English").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download marks (1)").click()
    download.value.save_as(tmp_path / "questions.jsonl")
    evaluated = json.loads(ragpipe("eval", tmp_path / "questions.jsonl", "--json", cwd=folder).stdout)
    assert (evaluated["queries"], evaluated["systems"]["dense"]["mrr@10"]) == (1, 1)


def test_markup_in_a_document_shows_as_text_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    search(page, "掲示板")
    expect(page.locator("#answer li").first).to_contain_text("<img src=x onerror=alert(1)>")
    page.locator("a.hit").first.click()
    for part in ("#reader", "#results", "#answer"):
        expect(page.locator(part)).to_contain_text("<script>alert(1)</script>")
        expect(page.locator(part)).to_contain_text("<img src=x onerror=alert(1)>")
    page.get_by_role("link", name="閉じる").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_label("スコアと比較").check()
    expect(page.locator("h3").first).to_contain_text("<img src=x onerror=alert(1)>")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("body img, body script").count() == 0


def test_the_enter_that_ends_an_ime_conversion_does_not_search(page):
    searches = []
    page.on(
        "request", lambda request: request.url.endswith("/search") and searches.append(request.post_data_json["query"])
    )
    page.get_by_role("searchbox").focus()
    devtools = page.context.new_cdp_session(page)
    devtools.send("Input.imeSetComposition", {"text": "きゅうか", "selectionStart": 4, "selectionEnd": 4})
    devtools.send(
        "Input.dispatchKeyEvent", {"type": "keyDown", "key": "Enter", "windowsVirtualKeyCode": 229, "text": "\r"}
    )
    devtools.send("Input.insertText", {"text": "休暇"})
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("件")
    assert searches == ["休暇"]
