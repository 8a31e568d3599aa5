"""The page in real browsers."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver import Keys

from capwap_eval import metric
from capwap_eval._leaderboard.cache import load_entry, save_entry
from capwap_eval._models.reader import loading
from support import LastWordReader, write_lines
from systems import HOSTILE, write_inputs, write_photographs, write_system

PAGE = Path("board/index.html")


@pytest.fixture
def board(own_folder, output_of, monkeypatch):
    monkeypatch.setattr(loading, "load_reader", lambda *_, **__: LastWordReader())
    write_inputs()
    write_photographs()
    inputs = ["--questions", "questions.jsonl", "--references", "references.jsonl", "--images", "photos"]
    return lambda *more: output_of("run", *more, *inputs, "--metrics", "qa_f1", "rouge_l", "chair_s", "--out", "board")


def row_names(page):
    return page.locator("#board tbody th").all_inner_texts()


def test_the_table_sorts_by_keyboard_and_says_so(board, open_page):
    board("blind.jsonl", "good.jsonl", "odd.jsonl")
    page = open_page(PAGE)
    control = "control: references, shuffled"
    assert row_names(page) == ["good", "odd", "blind", control]
    while page.evaluate("document.activeElement.innerText") != "qa_f1":
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.tagName") in ("A", "DIV", "BUTTON")
    page.keyboard.press("Enter")
    page.keyboard.press("Space")
    assert row_names(page) == ["blind", "odd", "good", control]
    assert page.locator("#board [aria-sort=ascending]").inner_text() == "qa_f1"
    assert page.get_by_role("status").first.text_content() == "Sorted by qa_f1, ascending."
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    assert row_names(page) == ["blind", "good", "odd", control]
    assert page.locator("#board [aria-sort]").count() == 1


def test_a_screen_reader_hears_the_rank_the_interval_and_the_mark(board, open_page):
    board("blind.jsonl", "good.jsonl")
    heard = " ".join(open_page(PAGE).locator("#board").aria_snapshot().replace(" ,", ",").split())
    assert 'rowheader "good"' in heard
    assert "rank 1, 100.0, 95% interval 100.0 to 100.0" in heard
    assert "rank 2, 0.0, not significantly better than the control" in heard


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 340)])
def test_it_passes_axe_and_fits_its_window(scheme, width, board, open_page, accessibility_faults):
    board("even.jsonl", "odd.jsonl")
    page = open_page(PAGE, color_scheme=scheme, viewport={"width": width, "height": 800})
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert accessibility_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_examples_mark_the_readers_answer_beside_the_photograph(board, open_page):
    board("good.jsonl", write_system("emoji", lambda image: image != 13, ending=" 🛋️"))
    page = open_page(PAGE)
    (example,) = page.locator(".example").all()
    assert example.get_by_role("heading").inner_text().startswith("Image 13: 100.0")
    assert example.locator("mark").all_inner_texts() == ["pink", "old"]
    assert example.get_by_role("img", name="The pink sofa 13").evaluate("image => image.naturalWidth") == 280
    page.get_by_label("Metric", exact=True).press("ArrowDown")
    assert "by rouge_l" in page.locator("#verdict").inner_text()
    assert page.locator(".example mark").count() == 0
    page.get_by_label("Second system").select_option("good")
    assert "Choose two different systems" in page.locator("#verdict").inner_text()


def test_examples_mark_places_in_the_caption_as_written_also_from_the_cache(output_of, open_page):
    write_lines(Path("objects.jsonl"), [{"image_id": id, "objects": ["dog"]} for id in (1, 2)])
    write_lines(Path("b.jsonl"), [{"image_id": id, "caption": "A dog."} for id in (1, 2)])
    for before in ("", "<think>A cat?</think>\n"):
        write_lines(Path("a.jsonl"), [{"image_id": id, "caption": f"{before}🐕 A dog and a cat."} for id in (1, 2)])
        run = output_of(
            "run", "a.jsonl", "b.jsonl", "--objects", "objects.jsonl", "--metrics", "chair_i", "--out", "board"
        )
    assert "Scoring" not in run.err
    caption = open_page(PAGE).locator(".example .caption", has_text="cat").first
    assert caption.locator(".unsupported strong").all_inner_texts() == ["cat"]
    assert caption.locator(".unsupported").evaluate("mark => mark.previousSibling.data") == "🐕 A dog and a "


def test_a_cache_from_before_all_evidence_was_kept_still_gives_the_answers(board, open_page):
    board("good.jsonl", "odd.jsonl")
    for path in Path("board/cache/scores").iterdir():
        entry = load_entry(path)
        asked = ([each for each in json.loads(own) if "question" in each] for own in entry.pop("evidence"))
        keys = ("question", "best_gold", "answer", "score")
        save_entry(path, entry | {"findings": [[[each[key] for key in keys] for each in own] for own in asked]})
    assert "Scoring" not in board("good.jsonl", "odd.jsonl").err
    assert open_page(PAGE).locator(".example").first.locator("mark").all_inner_texts() == ["red", "old"]


def test_the_examples_are_the_largest_differences_even_when_the_lists_are_cut(output_of, open_page, monkeypatch):
    monkeypatch.setattr("capwap_eval._leaderboard.examples.MOST_IMAGES", 20)
    metric("number", scale=1)(lambda caption: float(caption))
    table = np.random.default_rng(0).random((3, 200))
    for name, row in zip("abc", table.tolist(), strict=True):
        write_lines(Path(f"{name}.jsonl"), [{"image_id": id, "caption": str(each)} for id, each in enumerate(row)])
    output_of("run", "a.jsonl", "b.jsonl", "c.jsonl", "--metrics", "number", "--out", "board")
    page = open_page(PAGE)
    page.get_by_label("First system").select_option("c")
    page.get_by_label("Second system").select_option("a")
    shown = [int(text.split()[1][:-1]) for text in page.locator("#sides > :first-child h4").all_inner_texts()]
    assert 3 <= len(shown) < 10
    assert shown == np.argsort(table[0] - table[2])[: len(shown)].tolist()
    higher = (table[2] > table[0]).sum()
    assert f"c scores higher on {higher}, a scores higher on {200 - higher}," in page.locator("#verdict").inner_text()
    assert f"Showing {len(shown)} of {higher}," in page.locator("#sides > :first-child").inner_text()


def test_examples_know_that_lower_is_better_and_count_what_they_leave_out(output_of, open_page):
    metric("number", scale=1, direction="lower")(lambda caption: float(caption))
    write_lines(Path("a.jsonl"), [{"image_id": id, "caption": "1"} for id in (1, 2, 3) for _ in range(12)])
    write_lines(Path("b.jsonl"), [{"image_id": id, "caption": str(id)} for id in (1, 2, 3)])
    write_lines(Path("many.jsonl"), [{"image_id": id, "caption": str(n)} for id in (1, 2, 3) for n in range(50)])
    output_of("run", "a.jsonl", "b.jsonl", "--references", "many.jsonl", "--metrics", "number", "--out", "board")
    page = open_page(PAGE)
    assert page.locator("#verdict").inner_text() == (
        "Of 3 images, by number, a scores lower (better) on 2, b scores lower (better) on 0, and they are equal on 1."
    )
    first = page.locator(".example").first.inner_text()
    assert all(each in first for each in ("Image 3: 1.0", "caption 10 of 12", "References: 10 of 50"))


def test_users_text_stays_text(board, open_page):
    write_system("hostile", lambda image: False, ending=HOSTILE)
    Path("plan.toml").write_text(f'systems = {{{json.dumps(HOSTILE)} = "hostile.jsonl"}}')
    questions = Path("questions.jsonl")
    questions.write_text(questions.read_text().replace('"b"', json.dumps(HOSTILE)))
    board("plan.toml", "good.jsonl", "--title", HOSTILE)
    page = open_page(PAGE)
    assert page.title() == page.locator("h1").inner_text() == row_names(page)[1] == HOSTILE
    assert page.locator(".example dd").nth(1).inner_text() == f"A sofa{HOSTILE} that is old"
    assert page.get_by_role("button", name=HOSTILE).count() == 1
    assert page.locator("img[src=x]").count() == 0


def test_without_scripts_the_tables_and_plots_are_there_and_a_bad_photograph_costs_nothing(board, open_page):
    for path in Path("photos").iterdir():
        path.write_text("not an image")
    assert "The page lacks" in board("good.jsonl", "odd.jsonl").err
    page = open_page(PAGE, java_script_enabled=False)
    assert row_names(page)[:2] == ["good", "odd"]
    good, odd, control = (each.bounding_box()["x"] for each in page.locator(".plot").first.locator("circle").all())
    assert good > odd > control


@pytest.fixture
def awkward_board(board, output_of):
    """Long names, and numbers of many digits."""
    metric("a_very_small_number", scale=1)(lambda caption, image_id: 1e-3 + len(caption) * image_id * 1e-6)
    metric("large", scale=1)(lambda caption, image_id: -100 * len(caption) - image_id)
    systems = ["Qwen2.5-VL-72B-Instruct_checkpoint120000=good.jsonl", f"{'W' * 40}=odd.jsonl", "blind.jsonl"]
    metrics = ["answer_present", "cider:idf=corpus,eos=true", "a_very_small_number", "large", "vocabulary_size"]
    inputs = ["--questions", "questions.jsonl", "--references", "references.jsonl", "--images", "photos"]
    output_of("run", *systems, *inputs, "--metrics", *metrics, "--out", "board")


def test_on_a_phone_every_number_label_and_verdict_is_whole_and_in_sight(awkward_board, open_tab):
    tab = open_tab(PAGE)
    tab.run("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert tab.faults() == []
    assert tab.texts("#control-tests-1 + table td b") == ["better", "better", "worse"]
    assert "2 of 3 better" in tab.text("#control-tests-1")
    edges = "[each.getBoundingClientRect().left, each.getBoundingClientRect().right]"
    for width in (360, 390):
        tab.resize({"width": width, "height": 740})
        for left, right in tab.each(".plot :is(th, td, text, circle), .tests :is(th, td), select", edges):
            assert 0 <= left < right <= width
        assert not any(tab.each("th, td:not(.bar)", "each.scrollWidth > each.clientWidth + 1"))
        for labels in tab.each(".plot thead svg", f"[...each.children].map((each) => {edges})"):
            assert all(before[1] + 4 < after[0] for before, after in pairwise(labels))


def test_on_a_phone_names_stay_beside_their_scores_and_no_score_is_cut(awkward_board, open_tab):
    tab = open_tab(PAGE)
    assert "see all 5 metrics" in tab.texts(".swipe")[0]
    for distance, in_sight in [(0, [1, 2]), (80, [2, 3]), (100, [3, 4]), (999, [4, 5])]:
        tab.run(f"document.querySelector('.scroll').scrollBy({distance}, 0)")
        (window,) = tab.each("main", "each.getBoundingClientRect().toJSON()")
        cells = tab.each("#board tbody:first-of-type tr:last-child > *", "each.getBoundingClientRect().toJSON()")
        assert cells[0]["left"] == pytest.approx(window["left"], abs=1)
        assert cells[in_sight[0]]["left"] == pytest.approx(cells[0]["right"], abs=2)
        assert cells[in_sight[1]]["right"] == pytest.approx(window["right"], abs=2)


@pytest.mark.parametrize("before", [None, "() => addEventListener('unload', () => {})"], ids=["kept", "loaded again"])
def test_the_pickers_and_the_examples_agree_after_back(before, board, open_tab):
    def shown():
        picked = tab.each("select", "each.selectedOptions[0].text")
        assert f"by {picked[0]}," in tab.text("#verdict")
        assert [each.split()[1] for each in tab.texts("#sides h3")] == picked[1:]
        return picked

    board("blind.jsonl", "good.jsonl", "odd.jsonl")
    Path("elsewhere.html").write_text("<title>Elsewhere</title>")
    tab = open_tab(PAGE, before=before)
    tab.press("#pick-metric", Keys.DOWN)
    tab.tap("nav [href='#examples']")
    tab.press("#pick-second", Keys.DOWN)
    tab.visit(Path("elsewhere.html"))
    for leave in (tab.driver.back, tab.driver.refresh, tab.driver.back):
        leave()
        assert tab.wait_for(shown) == ["rouge_l", "good", "blind"]
