"""The rating page on a phone, in Chromium and Firefox. Every rating here is made up."""

import json
from pathlib import Path

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.expected_conditions import alert_is_present

from systems import write_inputs, write_photographs, write_system

PAGE, KEY = Path("study/rate.html"), Path("study/key.json")
FULL = (
    "() => { Storage.prototype.keep = Storage.prototype.setItem; Storage.prototype.setItem = () => { throw Error() } }"
)
BLOCKED = """() => {
  for (const name of ["localStorage", "sessionStorage"]) Object.defineProperty(window, name, {get() { throw Error() }});
}"""


@pytest.fixture(autouse=True)
def study(own_folder, output_of):
    def made(*arguments, out="study"):
        output_of("ab", "page", "good.jsonl", *arguments, "--out", out)
        return Path(out, "rate.html")

    write_inputs()
    made("blind.jsonl", "--items", "6")
    return made


@pytest.fixture
def save(downloads):
    """Presses Save, and gives the file's rater and choices."""

    def saved(tab):
        tab.press("#saving .main", Keys.ENTER)
        (path,) = tab.wait_for(lambda: [each for each in downloads.glob("ratings-*.json") if each.stat().st_size])
        content = json.loads(path.read_text())
        path.unlink()
        return content["rater"], {each["item"]: each["chosen"] for each in content["ratings"]}

    return saved


def rate(tab, count, option=0):
    for _ in range(count):
        tab.press(f"#options label:nth-child({option + 1}) input", Keys.SPACE, Keys.ENTER)


def sign(tab, name):
    tab.run("document.getElementById('rater').select()")
    tab.press("#rater", name, Keys.TAB)


def rated(tab):
    return int(tab.text("#count").split()[3])


def item(tab):
    return int(tab.text("#heading").split()[1])


def firsts(*items):
    return {each: [0] for each in items}


def test_two_tabs_add_to_each_others_ratings(open_tab, save):
    first, second = open_tab(PAGE), open_tab(PAGE)
    rate(first, 3)
    second.wait_for(lambda: rated(second) == 3)
    assert second.each("#options input", "each.checked") == [True, False, False]
    second.tap("#next")
    rate(second, 1, option=1)
    sign(second, "Ann")
    first.wait_for(lambda: "Rating as Ann" in first.text("#who"))
    rate(first, 1)
    assert save(first) == ("Ann", firsts(0, 2, 3) | {1: [1]})


def test_a_second_name_starts_with_nothing_and_each_tab_keeps_its_rater(open_tab, save):
    ann = open_tab(PAGE)
    sign(ann, "Ann")
    rate(ann, 3)
    bo = open_tab(PAGE)
    assert "already held 3 ratings by “Ann”" in bo.text("#notice")
    sign(bo, "Bo")
    assert (rated(bo), item(bo), bo.each("#options :checked", "1")) == (0, 1, [])
    bo.press("#rater", Keys.ENTER)
    assert "nothing was saved" in bo.text("#status")
    assert bo.faults() == []
    rate(bo, 1, option=1)
    ann.driver.refresh()
    rate(ann, 1)
    assert (save(ann), save(bo)) == (("Ann", firsts(0, 1, 2, 3)), ("Bo", {0: [1]}))
    sign(bo, " ann")
    assert rated(bo) == 4


def test_a_rater_who_began_under_the_last_ones_name_takes_only_their_own_answers(open_tab, save):
    tab = open_tab(PAGE)
    sign(tab, "Ann")
    rate(tab, 2)
    save(tab)
    tab.press("#previous", Keys.ENTER)
    rate(tab, 2, option=1)
    sign(tab, "Bo")
    tab.tap("#notice button:last-child")
    assert save(tab) == ("Bo", {1: [1], 2: [1]})
    tab.press("#others button", Keys.ENTER)
    assert save(tab) == ("Ann", firsts(0, 1))


def test_a_misspelt_name_can_be_corrected_and_ratings_without_a_name_are_kept_for_their_rater(open_tab, save):
    tab = open_tab(PAGE)
    rate(tab, 1, option=1)
    tab.press("#another", Keys.ENTER)
    sign(tab, "Anm")
    rate(tab, 2)
    sign(tab, "Ann")
    tab.tap("#notice button")
    assert save(tab) == ("Ann", firsts(0, 1))
    assert tab.texts("#others button") == ["1 rating without a name"]


@pytest.mark.parametrize("kind", ["touch", "mouse"])
def test_a_double_tap_neither_skips_the_next_item_nor_votes_on_it(kind, study, open_tab):
    write_photographs()
    long = write_system("long", bool, ending=" and a lamp" * 30)
    tab = open_tab(study(long, "--items", "3", "--tasks", "fluency", "best", "--images", "photos", out="other"))
    tab.press("#next", Keys.ENTER)
    assert tab.tap("#next", times=2, kind=kind) == "next"
    assert (item(tab), rated(tab)) == (3, 0)
    tab.pause()
    assert tab.tap("#next", times=2, kind=kind) == "options"  # the photograph has pushed the captions down
    assert (item(tab), rated(tab)) == (4, 0)
    tab.pause()
    tab.tap("#options label", times=1 + (kind == "mouse"), kind=kind)  # a double click leaves the box ticked
    assert rated(tab) == 1


def test_a_quick_rater_is_not_taken_to_tap_twice(open_tab):
    tab = open_tab(PAGE)
    for _ in range(3):
        tab.tap("#options label", after_ms=100)
        tab.tap("#next", after_ms=100)
    assert (item(tab), rated(tab)) == (4, 3)


def test_a_key_that_is_held_down_acts_once(open_tab):
    tab = open_tab(PAGE)
    tab.press("#next", Keys.ENTER, Keys.ENTER, Keys.SPACE)
    assert (item(tab), rated(tab)) == (2, 0)
    # WebDriver cannot hold a key until it repeats.
    repeated = "new KeyboardEvent('keydown', {key: 'Enter', repeat: true, bubbles: true, cancelable: true})"
    assert tab.run(f"document.getElementById('rater').dispatchEvent({repeated})") is False


def test_a_vote_can_be_withdrawn_and_skipped_items_are_found(open_tab, save):
    tab = open_tab(PAGE)
    rate(tab, 1)
    tab.tap("#next")
    tab.tap("#options label")
    tab.tap("#withdraw")
    assert (rated(tab), tab.each("#options :checked", "1")) == (1, [])
    tab.press("#next", Keys.ENTER)
    rate(tab, 2)
    tab.press("#next", Keys.ENTER)
    assert tab.texts("#skipped button") == ["Item 2", "Item 3", "Item 6"]
    tab.tap("#skipped button")
    assert item(tab) == 2
    tab.tap("#options label")
    tab.tap("#unrated")
    assert item(tab) == 3
    sign(tab, "Ann")
    assert save(tab) == ("Ann", firsts(0, 1, 3, 4))


def test_clear_says_what_would_be_lost_and_another_tab_does_not_undo_it(open_tab, save):
    def asked(accept):
        tab.run("setTimeout(() => document.getElementById('reset').click())")
        dialog = tab.wait_for(lambda: alert_is_present()(tab.driver))
        text = dialog.text
        dialog.accept() if accept else dialog.dismiss()
        return text

    tab, other = open_tab(PAGE), open_tab(PAGE)
    sign(tab, "Ann")
    rate(tab, 2)
    assert "Nothing has been saved to a file" in asked(accept=False)
    save(tab)
    assert "you have the file" in asked(accept=False)
    rate(tab, 1)
    assert "Not saved to a file, and so lost: 1 rating." in asked(accept=True)
    other.wait_for(lambda: "No name" in other.text("#who"))
    other.tap("#next")
    tab.driver.refresh()
    assert (rated(tab), rated(other), tab.texts("#others")) == (0, 0, [])


@pytest.mark.parametrize("storage", [FULL, BLOCKED], ids=["full", "blocked"])
def test_without_storage_the_page_warns_and_still_saves(storage, open_tab, save):
    tab = open_tab(PAGE, before=storage)
    sign(tab, "Ann")
    rate(tab, 2)
    assert "cannot keep your ratings" in tab.text("#unkept")
    assert tab.run("onbeforeunload()") is True
    assert save(tab) == ("Ann", firsts(0, 1))
    assert tab.run("onbeforeunload()") is None


def test_storage_that_frees_up_or_is_emptied_loses_nothing(open_tab):
    tab = open_tab(PAGE, before=FULL)
    rate(tab, 1)
    tab.run("void (Storage.prototype.setItem = Storage.prototype.keep)")
    rate(tab, 1)
    assert tab.texts("#unkept") == []
    tab.run("localStorage.clear()")
    rate(tab, 1)
    assert rated(open_tab(PAGE)) == 3


def test_two_studies_at_one_address_keep_their_own_ratings(study, open_tab):
    tab = open_tab(PAGE)
    rate(tab, 2)
    first = PAGE.read_text()
    for text, expected in [(study("odd.jsonl", "--items", "6", out="other").read_text(), 0), (first, 2)]:
        PAGE.write_text(text)
        tab.driver.refresh()
        assert rated(tab) == expected


def test_what_the_first_release_left_in_storage_still_opens_and_damage_costs_only_itself(open_tab, save):
    def opened(stored):
        key = f"capwap-ab-{json.loads(KEY.read_text())['study']}"
        return open_tab(PAGE, before=f"() => localStorage.setItem('{key}', {json.dumps(stored)})")

    tab = opened('{"rater":"Ann ","position":3,"chosen":{"0":[1],"2":[0,1]}}')
    assert (item(tab), tab.texts("#skipped button")) == (4, ["Item 2"])
    assert save(tab) == ("Ann", {0: [1], 2: [0, 1]})
    tab = opened('{"position":99,"chosen":{"0":[1],"1":[7],"2":null,"99":[0]}}')
    assert (item(tab), rated(tab)) == (1, 1)
    assert rated(opened("{")) == 0


def test_each_task_starts_at_the_top_of_a_phone_and_fits_its_width(study, open_tab):
    write_photographs()
    long = write_system("long", bool, ending=" and a lamp" * 60 + "x" * 90)
    tab = open_tab(study(long, "--items", "1", "--questions", "questions.jsonl", "--images", "photos", out="other"))
    sign(tab, "W" * 100)
    for _ in range(3):
        rate(tab, 1)
        assert 0 < tab.each("#heading", "each.getBoundingClientRect().top")[0] < 200
        assert tab.run("document.documentElement.scrollWidth") <= 360
    assert tab.faults() == []
