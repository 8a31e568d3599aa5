import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import CapwapWarning, InputError, score
from capwap_eval._base.text import clean_text
from support import QUESTIONS, LastWordReader, examples_of

ASKED = [[("What does the dog do?", "dog runs")], [("Where is the cat?", "bed")]]


@pytest.mark.parametrize("gap", ["\r", "\n", "\r\n", "\u2028", "\u2029", "\v", "\f", "\x85", "\0", "|||", " ||| "])
def test_a_separator_counts_as_a_space(gap):
    def values(caption):
        report = score([caption, "a cat in bed"], ASKED, reader=LastWordReader())
        return [[row[key] for key in report] for row in report.per_caption]

    assert values(f"a dog{gap}runs") == values("a dog runs") == [[0, 2 / 3, 2 / 3, 1], [1, 1, 1, 1]]


def test_terminal_colours_do_not_stick_to_words():
    assert examples_of(["\x1b[1;32ma dog\x1b[0m"])[0].caption == "a dog"


def test_results_carry_the_caption_as_it_was_written():
    assert score([" a dog\nruns"], ASKED[:1], metrics="answer_present").per_caption[0]["caption"] == " a dog\nruns"


@pytest.mark.parametrize("empty", ["", "...", "   ", "\u200b"])
def test_an_empty_caption_earns_nothing_and_is_counted(empty):
    reader = LastWordReader()
    with pytest.warns(CapwapWarning, match=r"1 empty caption.*image 0"):
        report = score([empty, "a cat in bed"], ASKED, reader=reader)
    assert [report.per_caption[0][key] for key in report] == [0, 0, 0, 0]
    assert report.coverage["empty_captions"] == 1
    assert reader.calls == [[("Where is the cat?", "A cat in bed.")]]


@pytest.mark.parametrize("caption", [None, 7, 0.5, float("nan"), "a \ud83d dog", b"a dog", [], [None], "x" * 100_001])
@pytest.mark.parametrize("as_records", [False, True])
def test_what_is_not_text_is_refused_by_image(caption, as_records):
    captions = {1: "a dog", 2: caption}
    if as_records:
        captions = [{"image_id": image_id, "caption": text} for image_id, text in captions.items()]
    with pytest.raises(InputError, match=r"\(image 2\): the caption"):
        score(captions, QUESTIONS, metrics="answer_present")


def test_accents_are_composed_and_invisible_marks_dropped():
    assert examples_of(["\ufeffcafe\u0301 ta\u00adble"])[0].caption == "caf\u00e9 table"


@given(st.text() | st.text("a |\n\x00\u200b\u0301"))
def test_clean_text_is_one_line_and_stays_as_it_is(text):
    cleaned = clean_text(text, "caption")
    assert len(cleaned.splitlines()) <= 1
    assert "|||" not in cleaned
    assert clean_text(cleaned, "caption") == cleaned
