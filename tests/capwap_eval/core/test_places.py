"""A finding's place is in the text that its metric saw, and a report gives it in the caption as written."""

import json
import re
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import Metric, Report, score
from capwap_eval._base.text import MAX_TEXT_LENGTH, clean_text
from capwap_eval._core.places import _reply_in, as_written
from capwap_eval._inputs.extraction import without_scaffolding


class Words(Metric):
    name = "words"

    def measure(self, examples):
        return [1] * len(examples)

    def evidence(self, examples):
        found = (re.finditer(r"\S+", example.caption) for example in examples)
        return [[{"word": each[0], "start": each.start(), "end": each.end()} for each in own] for own in found]


def report_on(written, extract="auto"):
    with warnings.catch_warnings(action="ignore"):
        return score({1: written}, metrics=Words, extract=extract)


def bracketed(written, extract="auto"):
    for each in reversed(report_on(written, extract).evidence("words")):
        if "start" in each:
            written = f"{written[: each['start']]}«{written[each['start'] : each['end']]}»{written[each['end'] :]}"
    return written


@pytest.mark.parametrize(
    ("expected", "extract"),
    [
        ("  «A»\r\n\n«dog.»\t", "none"),
        ("«cafe\u0301» «🐕‍🦺» \u200b«do\u00adg» \x1b[31m«man»|||«\u1112\u1161\u11ab»", "auto"),
        ("<think>a dog</think>«a» «dog»", "auto"),
        ("«a» «dog»<think>a dog runs</think>«runs»<think>a dog runs", "auto"),
        ("USER: a dog ASSISTANT: «a» «dog»<eos>a dog", "auto"),
        ("«<think>a» «dog</think>»", "none"),
        ("<think>**a** dog</think># «A» **«dog»**\n\n1. «1» [«cat»](http://x.org/a-cat) «caf&eacute;»", "plain"),
        ("Draft: a dog\nCaption: «a» «dog»\nOr: a doge", r"Caption: ([^\n]*)"),
        ("<think>«a» «cat»</think>a dog", "<think>(.*)</think>"),
        ('{"plan": "a dog", "caption": "«A» «dog»\\n«sits»"}', lambda text: json.loads(text)["caption"].lower()),
        ("a dog lies on a red sofa", lambda text: "ein Hund liegt auf dem roten Sofa"),
    ],
)
def test_places_are_in_the_caption_as_written(expected, extract):
    assert bracketed(re.sub("[«»]", "", expected), extract) == expected


WORDS = st.lists(st.sampled_from(["a", "dog", "dog.", "e\u0301", "é", "🐕", "狗", "q\u0323\u0307", "İ", "a\u200bb"]))
GAPS = st.sampled_from([" ", "\n\n", "\t ", "\u00a0", "\x00", "<think>a dog</think>", "<pad>", " \ufeff"])


@given(WORDS, st.data())
def test_each_word_is_found_where_it_was_put(words, data):
    expected = "".join(f"{data.draw(GAPS)}«{word}»" for word in words) + data.draw(st.sampled_from(["", "<think>a"]))
    assert bracketed(re.sub("[«»]", "", expected)) == expected


@given(st.text())
def test_any_word_of_any_text_cleans_to_what_the_metric_saw(written):
    for each in report_on([written], "none").evidence("words"):
        assert clean_text(written[each["start"] : each["end"]], "word") in each["word"]


PIECES = "<think> </think> <eos> <s> [INST] [/INST] <|im_start|> assistant USER: ASSISTANT: endseq a dog \n".split(" ")


@given(st.lists(st.sampled_from([*PIECES, " "])).map("".join))
def test_the_reply_is_what_extraction_keeps(output):
    assert _reply_in(output).split() == without_scaffolding(output).split()


@pytest.mark.parametrize("unit", ["a\n", "**a** "])
def test_the_longest_caption_has_all_its_places(unit):
    written = unit * (MAX_TEXT_LENGTH // len(unit))
    starts = [each["start"] for each in report_on(written, "plain").evidence("words")]
    assert starts == list(range(unit.index("a"), len(written), len(unit)))


@pytest.mark.parametrize("ends", [(0.0, 1.0), (False, True), (-1, 2), (3, 2), (0, 6), ("0", "1"), (0, None), ([], {})])
def test_what_is_no_place_is_left_alone(ends):
    finding = dict(zip(("start", "end"), ends, strict=True))
    assert as_written([finding], "a dog", "   a  dog") == [finding]


def test_places_survive_saving_and_reach_the_groups():
    report = score([{"image_id": 1, "caption": " a\n dog", "group": "pets"}], metrics=Words)
    report.save("report.json")
    for each in (Report.load("report.json"), report.groups["pets"]):
        assert [(word["start"], word["end"]) for word in each.evidence("words")] == [(1, 2), (4, 7)]
