"""Every rating here is made up."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from capwap_eval._study.results import rater_agreement
from systems import HOSTILE, write_inputs, write_photographs, write_system

INPUTS = ["--questions", "questions.jsonl", "--images", "photos", "--out", "study"]
PAGE, KEY = Path("study/rate.html"), Path("study/key.json")
STORED = Path(__file__).parent


@pytest.fixture(autouse=True)
def inputs(own_folder):
    write_inputs()
    write_photographs()


@pytest.fixture
def study(output_of):
    def made(*arguments):
        output_of("ab", "page", *arguments, *INPUTS)
        return json.loads(KEY.read_text())

    return made


def made_up_ratings(key, rater, choose):
    ratings = [{"item": position, "chosen": choose(item)} for position, item in enumerate(key["items"])]
    header = {"format": "capwap-ab-ratings", "format_version": 1, "study": key["study"], "rater": rater}
    Path(f"{rater}.json").write_text(json.dumps(header | {"ratings": ratings}))
    return f"{rater}.json"


def likes_colours(item):
    options = range(len(item["captions"]))
    return [option for option in options if "old" not in item["captions"][option]] or list(options)


def test_the_page_is_blind_and_the_order_is_balanced(study):
    key = study("alpha7=good.jsonl", "beta7=odd.jsonl", "gamma7=blind.jsonl", "--items", "60")
    assert not any(word in PAGE.read_text() for word in ("alpha7", "beta7", "gamma7", "good.jsonl", "photos"))
    assert Counter(item["task"] for item in key["items"]) == dict.fromkeys(
        ("informativeness", "fluency", "fidelity", "best"), 60
    )
    orders = Counter(str(item["systems"]) for item in key["items"] if item["task"] == "fluency")
    assert list(orders.values()) == [10] * 6
    best = [item for item in key["items"] if item["task"] == "best"]
    assert {len(item["captions"]) for item in best} == {2}
    assert 15 < sum("gamma7" in item["systems"][0] for item in best) < 45
    assert all(
        ("old" in text) == ("gamma7" in names)
        for item in best
        for text, names in zip(item["captions"], item["systems"], strict=True)
    )


def test_a_key_is_never_replaced_by_another_studys(study, error_of):
    first = study("good.jsonl", "odd.jsonl", "--items", "5")
    assert study("good.jsonl", "odd.jsonl", "--items", "5") == first
    assert "the key to another study" in error_of("ab", "page", "good.jsonl", "odd.jsonl", "--seed", "1", *INPUTS)
    assert json.loads(KEY.read_text()) == first


def test_ratings_become_the_papers_tables(study, json_of, output_of):
    key = study("odd.jsonl", "good.jsonl", "--items", "60")
    files = [made_up_ratings(key, rater, likes_colours) for rater in ("ann", "bo")]
    tasks = json_of("ab", "results", KEY, *files)["tasks"]
    (pair,) = tasks["fidelity"]["pairs"]
    shares = [pair[name]["value"] for name in ("a_better", "b_better", "tie", "a_no_worse")]
    assert (pair["a"], pair["b"], shares) == ("odd", "good", [0, 0.5, 0.5, 0.5])
    assert pair["b_better"]["interval"] == pytest.approx([0.5 - 0.127, 0.5 + 0.127], abs=0.02)
    assert pair["p_corrected"] < 0.001
    assert {name: each["value"] for name, each in tasks["best"]["shares"].items()} == {"odd": 0.25, "good": 0.75}
    assert {each["agreement"]["alpha"] for each in tasks.values()} == {1}
    assert (
        "| A | B | A &gt; B | B &gt; A | Equal |" in output_of("ab", "results", KEY, *files, "--format", "markdown").out
    )
    assert "best,good,,best,0.75," in output_of("ab", "results", KEY, *files, "--format", "csv").out


def test_a_rater_who_always_picks_the_first_favours_no_system_and_is_exposed(study, json_of):
    key = study("good.jsonl", "blind.jsonl", "--items", "60", "--tasks", "fluency")
    lazy = made_up_ratings(key, "lazy", lambda item: [0])
    task = json_of("ab", "results", KEY, lazy)["tasks"]["fluency"]
    assert (task["pairs"][0]["a_better"]["value"], task["pairs"][0]["p_value"]) == (0.5, 1)
    assert (task["first_shown_wins"], task["agreement"]) == (1, None)
    task = json_of("ab", "results", KEY, lazy, made_up_ratings(key, "keen", likes_colours))["tasks"]["fluency"]
    assert task["agreement"]["observed"] == 0.5
    assert task["agreement"]["alpha"] < 0


def with_noise(seed, care):
    """A rater who likes colours on this share of the items, and answers the others at random."""
    rng = random.Random(seed)
    return lambda item: likes_colours(item) if rng.random() < care else [rng.randrange(len(item["captions"]))]


@pytest.mark.parametrize("copied", [range(60), range(1, 60), range(30), range(20, 55)], ids=str)
def test_a_file_that_is_wholly_or_partly_a_copy_is_noticed(copied, study, output_of, json_of):
    key = study("good.jsonl", "blind.jsonl", "--items", "60", "--tasks", "fluency")
    files = [made_up_ratings(key, rater, with_noise(rater, 0)) for rater in ("ann", "bo", "cy")]
    ann, bo = (json.loads(Path(each).read_text()) for each in files[:2])
    bo["ratings"][copied.start : copied.stop] = ann["ratings"][copied.start : copied.stop]
    Path("bo.json").write_text(json.dumps(bo))
    (found,) = json_of("ab", "results", KEY, *files)["possible_copies"]
    assert (found["a"], found["b"], found["items"]) == ("ann", "bo", 60)
    assert found["in_a_row"] >= len(copied)
    printed = output_of("ab", "results", KEY, *files)
    assert all(f"'ann' and 'bo' gave the same answer on {found['same']} of 60" in each for each in printed)


def test_careful_raters_are_not_taken_for_copies_even_where_most_captions_are_equal(study, json_of):
    key = study("good.jsonl", "blind.jsonl", "--items", "60")
    files = [made_up_ratings(key, f"rater{seed}", with_noise(seed, 0.8)) for seed in range(6)]
    assert json_of("ab", "results", KEY, *files)["possible_copies"] == []
    KEY.unlink()
    key = study("good.jsonl", write_system("nearly", lambda image: image > 2), "--items", "60", "--tasks", "fluency")
    files = [made_up_ratings(key, rater, likes_colours) for rater in ("ann", "bo")]
    assert json_of("ab", "results", KEY, *files)["possible_copies"] == []


def test_one_raters_files_from_two_browsers_are_not_called_old_and_new(study, error_of):
    saved = json.loads(
        Path(made_up_ratings(study("good.jsonl", "odd.jsonl", "--items", "2"), "a", likes_colours)).read_text()
    )
    for name, part in {"first": slice(3), "all": slice(8), "last": slice(3, 8)}.items():
        Path(name).write_text(json.dumps(saved | {"ratings": saved["ratings"][part]}))
    assert "holds the earlier ratings too" in error_of("ab", "results", KEY, "first", "all")
    assert "Each has items that the other lacks (3 and 5)" in error_of("ab", "results", KEY, "first", "last")


def test_alpha_on_a_case_worked_by_hand():
    # Of 9 pairable verdicts, 2 + 2 + 1 coincide; a has 5 and b has 4.
    units = [["a", "a"], ["b", "b"], ["a", "b"], ["a", "a", "b"], ["a"]]
    found = rater_agreement([[unit] for unit in units])
    assert (found["items"], found["observed"]) == (4, pytest.approx(5 / 9))
    assert found["alpha"] == pytest.approx(1 - (4 / 9) / (2 * 5 * 4 / (9 * 8)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"study": "other"}, "is of another study"),
        ({"format": None}, "is not a file of ratings"),
        ({"format_version": 2}, "Upgrade CapWAP"),
        ({"rater": " ANN"}, "are both by"),
        ({"ratings": [{"item": 99, "chosen": [0]}]}, "/ratings/0/item cannot be 99"),
        ({"ratings": [{"item": 0, "chosen": [0]}] * 2}, "/ratings/1/item cannot be 0"),
        ({"ratings": [{"item": 0, "chosen": [2]}]}, "/ratings/0/chosen/0 cannot be 2"),
        ({"ratings": [{"item": 0, "chosen": []}]}, "/ratings/0/chosen cannot be []"),
    ],
)
def test_bad_ratings_are_named(change, message, study, error_of):
    good = made_up_ratings(study("good.jsonl", "odd.jsonl", "--items", "2"), "ann", likes_colours)
    Path("bad.json").write_text(json.dumps(json.loads(Path(good).read_text()) | {"rater": "bo"} | change))
    found = error_of("ab", "results", KEY, good, "bad.json")
    assert "bad.json" in found
    assert message in found


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("good.jsonl", "two or more"),
        ("good.jsonl odd.jsonl --tasks fidelity", "fidelity needs --images"),
        ("good.jsonl odd.jsonl --items 0", "from 1 to 5,000"),
        ("good.jsonl odd.jsonl even.jsonl --items 2", "cannot cover the 3 pairs"),
    ],
)
def test_a_study_that_cannot_work_is_refused(arguments, message, error_of):
    assert message in error_of("ab", "page", *arguments.split(), "--out", "study")


def test_a_key_and_ratings_of_format_1_still_open(json_of):
    """Never write these files again: they stand for what users have stored."""
    results = json_of("ab", "results", STORED / "key_v1.json", STORED / "ratings_v1.json")
    assert results["raters"] == {"made-up": 4}
    assert results["tasks"]["informativeness"]["pairs"][0]["b_better"]["value"] == 1
    assert results["tasks"]["best"]["shares"]["b"]["value"] == 1


def test_a_whole_study_by_keyboard_with_a_reload_in_the_middle(study, open_page, json_of, accessibility_faults):
    key = study(write_system("hostile", lambda image: False, ending=HOSTILE), "good.jsonl", "--items", "2")
    page = open_page(PAGE)
    page.locator("#heading").focus()
    for position, item in enumerate(key["items"]):
        assert page.locator("#options span").all_inner_texts()[:2] == item["captions"]
        assert page.get_by_role("img").count() == (item["task"] in ("fidelity", "best"))
        assert ("Question:" in page.locator("#context").inner_text()) == (item["task"] == "informativeness")
        second = item["systems"][1] == ["good"]
        keys = ["Tab"] * second + ["Space"] if item["task"] == "best" else ["ArrowDown" if second else "Space"]
        for each in ["Tab", *keys]:
            page.keyboard.press(each)
        if position == 4:
            page.reload()
            assert page.locator("#options :checked").count() == 1
            page.locator("#options :checked").focus()
        if position % 2:
            assert accessibility_faults(page) == []
        page.keyboard.press("Enter")
    page.keyboard.type("Made Up")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    download.value.save_as(download.value.suggested_filename)
    results = json_of("ab", "results", KEY, "ratings-Made-Up.json")
    assert results["raters"] == {"Made Up": 8}
    assert [each["pairs"][0].get("b_better", {}).get("value") for each in results["tasks"].values()] == [1, 1, 1, None]
    assert results["tasks"]["best"]["shares"]["good"]["value"] == 1
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Clear").click()
    assert page.locator("#count").inner_text() == "You have rated 0 of 8 items."
