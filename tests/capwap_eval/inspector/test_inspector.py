"""`score --html`: the file, and the page in real browsers."""

import base64
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from selenium.webdriver import Keys

from capwap_eval import Metric, metric
from capwap_eval._models.reader import loading
from support import LastWordReader, write_lines
from systems import HOSTILE, write_inputs, write_photographs

PAGE = Path("page.html")
DOG = "<think>A black dog?</think>🐕 A  black\ndog naps on a red sofa, cafe\u0301 style. Lovely."
CLAIMS = {
    **{"dog": True, "black dog": False, "dog naps": True},
    **{"sofa": False, "red sofa": False, "on a red sofa": False, "café": False},
}


class Claims(Metric):
    """The share of claims that hold."""

    name = "claims"

    def measure(self, examples):
        found = ([each["supported"] for each in own if "supported" in each] for own in self.evidence(examples))
        return [sum(own) / len(own) if own else 1 for own in found]

    def evidence(self, examples):
        return [list(self.findings(example.caption)) for example in examples]

    def findings(self, text):
        for claim, supported in CLAIMS.items():
            if match := re.search(claim, text):
                place = {"start": match.start(), "end": match.end()}
                yield {"claim": claim, **place, "probability": 0.1 + 0.8 * supported, "supported": supported}
        if match := re.search("Lovely", text):
            yield {"remark": match[0], "start": match.start(), "end": match.end()}
            yield {"remark": HOSTILE, "start": 0.0, "end": 2.0}
            yield {"remark": "beyond what was scored", "start": len(text), "end": len(text) + 3}


@pytest.fixture
def inspect(output_of):
    metric(Claims)

    def written(captions, *more):
        records = [each if isinstance(each, dict) else {"image_id": each[0], "caption": each[1]} for each in captions]
        return output_of("score", write_lines(Path("captions.jsonl"), records), "--html", PAGE, *more)

    return written


def data():
    return json.loads(re.search('id="data">(.*?)</script>', PAGE.read_text(encoding="utf-8"))[1])


def ids(page):
    return page.locator(".row h3 bdi").all_inner_texts()


def test_the_page_changes_no_result_and_has_pictures_that_no_metric_needs(json_of):
    write_inputs()
    write_photographs()
    command = ["score", "odd.jsonl", "--references", "references.jsonl", "--images", "photos", "--limit", 3]
    plain, inspected = json_of(*command), json_of(*command, "--html", PAGE)
    assert inspected | {"inputs": 0} == plain | {"inputs": 0}
    assert len(data()["rows"]) == len(data()["pictures"]) == 3


@pytest.mark.parametrize("needed", [False, True])
def test_missing_and_unreadable_pictures_are_named(needed, inspect):
    metric("width")(lambda caption, image: image.width)
    content = io.BytesIO()
    Image.new("RGB", (900, 600), "red").save(content, "PNG")
    pictures = [base64.b64encode(content.getvalue()[:size]).decode() for size in (None, 60)]
    records = [{"image_id": id, "caption": "a dog", "image": each} for id, each in enumerate([*pictures, None])]
    inspect(records, "--metrics", "width" if needed else "claims")
    [(_, url)] = data()["pictures"]
    assert Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size == (560, 373)
    text = PAGE.read_text(encoding="utf-8")
    assert "1 picture could not be read: 1." in text
    assert "No picture was found for 1 image: 2." in text
    assert ("3 images, 1 unreadable picture" in text) == needed


def test_pictures_come_from_parquet_too(inspect):
    content = io.BytesIO()
    Image.new("RGB", (8, 8)).save(content, "JPEG")
    pd.DataFrame({"image_id": [1, 2], "image": [{"bytes": content.getvalue()}] * 2}).to_parquet("pictures.parquet")
    inspect([(2, "a dog"), (2, "a cat")], "--images", "pictures.parquet", "--metrics", "claims")
    assert [key for key, _ in data()["pictures"]] == ["2"]


def test_a_bad_output_is_refused_before_scoring(error_of):
    metric("never")(lambda caption: 1 / 0)
    Path("captions").write_text("a dog")
    for out, problem in [("captions", "would overwrite"), (".", "is a folder"), ("photos/1.jpg", "End its name")]:
        assert problem in error_of("score", "captions", "--metrics", "never", "--html", out)


def test_no_folder_of_the_machine_is_in_the_page(inspect, tmp_path):
    (tmp_path / "my words").mkdir()
    (synonyms := tmp_path / "my words" / "names.txt").write_text("dog, puppy")
    write_lines(objects := tmp_path / "objects.jsonl", [{"image_id": 1, "objects": ["cat"]}])
    inspect([(1, "a puppy")], "--objects", objects, "--metrics", f"chair_s:synonyms={synonyms}")
    assert data()["metrics"][0]["name"] == "chair_s:synonyms=…/names.txt"
    assert not re.search(f"{tmp_path.name}|my words", PAGE.read_text(encoding="utf-8"))


def test_past_the_limit_the_worst_captions_are_kept_and_the_page_says_so(inspect, monkeypatch):
    monkeypatch.setattr("capwap_eval._inspector.page.MOST_CAPTIONS", 2)
    printed = inspect(enumerate(["a dog", "a sofa", "a cat", "a black dog"]), "--metrics", "length", "claims")
    assert [row["id"] for row in data()["rows"]] == ["1", "3"]
    assert "only the first 2 of the 4 captions, worst first by claims" in printed.err
    assert "only the first 2 of the 4 captions" in PAGE.read_text(encoding="utf-8")


def test_evidence_that_fails_costs_no_score(inspect, monkeypatch):
    monkeypatch.setattr(Claims, "measure", lambda self, examples: [0.5] * len(examples))
    monkeypatch.setattr(Claims, "findings", None)
    assert "lacks the evidence of claims" in inspect([(1, "a dog")], "--metrics", "claims").err
    assert data()["rows"][0]["values"] == [0.5]


def test_the_words_that_were_made_up_stand_out_and_text_stays_text(inspect, open_page):
    inspect([(HOSTILE, f"a dog {HOSTILE}"), (2, DOG)], "--metrics", "length", "claims")
    page = open_page(PAGE)
    assert ids(page) == ["2", HOSTILE]
    assert page.locator(".caption").all_text_contents() == [DOG, f"a dog {HOSTILE}"]
    assert page.locator(".caption .unsupported").all_text_contents() == ["black\ndog", "on a red sofa", "cafe\u0301"]
    assert page.locator(".caption strong").all_text_contents() == ["black", "sofa", "cafe\u0301"]
    assert page.locator(".caption .noted").all_text_contents() == ["Lovely"]
    assert page.locator(".caption .dropped").all_text_contents() == ["<think>A black dog?</think>"]
    assert "(unsupported) on a red" in page.locator(".caption").first.aria_snapshot()
    page.get_by_text("5 unsupported, 3 notes, 2 supported").click()
    listed = page.locator(".evidence").first.inner_text()
    assert "unsupported black dog probability: 0.10" in listed
    assert f"{HOSTILE} start: 0, end: 2.00" in listed
    assert page.locator("img").count() == 0


def test_it_sorts_searches_and_turns_pages(inspect, open_page):
    metric("faults", direction="lower", scale=1)(lambda caption, rank: rank)
    records = [{"image_id": id, "caption": f"word{id % 7} Café", "rank": id or None} for id in range(30)]
    inspect([*records, {"image_id": 29, "caption": "", "rank": 0.5}], "--metrics", "length", "faults")
    page = open_page(PAGE)
    assert page.get_by_role("status").inner_text() == "1 to 25 of 31 captions, worst first by faults."
    assert ids(page)[:2] == ["29", "28"]
    page.get_by_role("button", name="Next").press("Enter")
    assert ids(page) == ["4", "3", "2", "1", "29", "0"]
    assert "caption 2 of 2" in page.locator(".row").nth(4).inner_text()
    assert "faults no value" in page.locator(".row").last.inner_text()
    page.get_by_label("Order").select_option("Best first")
    assert ids(page)[:2] == ["29", "1"]
    for query, found in [("0003.jpg", ["3"]), ("cafe\u0301 WORD6", ["6", "13", "20", "27"]), ("zebra", [])]:
        page.get_by_label("Search").fill(query)
        assert ids(page) == found
    page.get_by_label("Search").fill("9")
    assert ids(page) == ["9", "29", "19", "29"]
    page.get_by_label("Search").fill("")
    page.get_by_label("Sort by").select_option("length")
    assert page.get_by_role("status").inner_text().endswith("highest first by length.")


@pytest.fixture
def full_page(inspect, monkeypatch):
    monkeypatch.setattr(loading, "load_reader", lambda *_, **__: LastWordReader())
    write_inputs()
    write_photographs()
    Path("photos/2.jpg").unlink()
    write_lines(Path("objects.jsonl"), [{"image_id": id, "objects": ["couch"]} for id in range(4)])
    captions = enumerate([DOG, "A cat on a sofa that is blue", "W" * 200, "<think>" + "Hm. " * 50 + "</think>كلب"])
    inputs = ["--questions", "questions.jsonl", "--objects", "objects.jsonl", "--images", "photos"]
    inspect(captions, *inputs, "--metrics", "claims", "qa_f1", "answer_present", "chair_s", "chair_i")


def test_questions_and_objects_are_marked_and_the_dark_page_passes_axe(full_page, open_page, accessibility_faults):
    page = open_page(PAGE, color_scheme="dark")
    cat, dog = (page.locator(".row", has_text=each) for each in ("A cat on", "naps"))
    assert cat.locator(".caption strong").all_inner_texts() == ["cat", "sofa"]
    assert cat.locator(".caption .answered").inner_text() == "blue"
    assert cat.locator(".heading").all_text_contents() == ["claims", "chair_s, chair_i", "Questions"]
    assert page.locator(".caption .unanswered").all_inner_texts() == ["W" * 200, "كلب"]
    assert "unanswered Which shade is the sofa? Read: “كلب”. Gold: pink." in page.locator("#rows").inner_text()
    assert "partly answered" in dog.inner_text()
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert accessibility_faults(page) == []


def test_on_a_phone_it_fits_and_works_by_taps_and_keys(full_page, open_tab):
    tab = open_tab(PAGE)
    tab.press("#search", "naps", Keys.ENTER)
    assert tab.texts(".row h3") == ["Image 0"]
    tab.tap(".evidence summary")
    assert "probability: 0.90" in tab.text(".evidence")
    tab.press("#search", *[Keys.BACKSPACE] * 4)
    tab.run("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert tab.each(".row img", "each.naturalWidth") == [560] * 3
    assert tab.faults() == []
