import pytest

from capwap_eval import score
from support import CAPTIONS, QUESTIONS, LastWordReader, RootMeanSquare


def signature(captions=CAPTIONS, questions=QUESTIONS, spec="qa_f1", reader=None):
    return score(captions, questions, metrics={"f1": spec}, reader=reader or LastWordReader()).signature


def test_the_table_is_scaled_and_says_so():
    text = str(score(CAPTIONS, QUESTIONS, metrics=["answer_present", RootMeanSquare]))
    rows = [line.split() for line in text.splitlines()]
    assert ["answer_present", "66.67", "[50.00,", "100.00]", "2"] in rows
    assert ["rms_length", "7.07", "[6.00,", "8.00]", "2"] in rows
    assert "Scores are x100; rms_length: unscaled." in text


def test_one_image_has_no_interval():
    assert score(["red"], [[("What?", "red")]], metrics="answer_present").intervals == {"answer_present": None}


def test_an_unknown_key_lists_the_known_ones():
    with pytest.raises(KeyError, match="answer_present"):
        score(CAPTIONS, QUESTIONS, metrics="answer_present")["qa_f1"]


def test_each_group_of_questions_scores_as_it_would_alone():
    questions = [{**each, "group": name} for each, name in zip(QUESTIONS, ["what", None, "what"], strict=True)]
    groups = score(CAPTIONS, questions, reader=LastWordReader()).groups
    alone = score(CAPTIONS, QUESTIONS[::2], reader=LastWordReader())
    assert list(groups) == ["what", "(no group)"]
    assert (groups["what"], groups["what"].intervals) == (alone, alone.intervals)
    assert groups["(no group)"]["answer_present"] == 0


def test_groups_of_captions():
    report = score(["a", "a b c", "a"], fields={"group": ["x", "y", "x"]}, metrics=RootMeanSquare)
    assert {name: group["rms_length"] for name, group in report.groups.items()} == {"x": 1, "y": 3}


def test_evidence_costs_nothing_until_it_is_asked_for():
    calls = []

    class Explained(RootMeanSquare):
        def evidence(self, examples):
            calls.append(len(examples))
            return [[{"first": example.caption[0]}] for example in examples]

    report = score(["dog"], metrics=Explained)
    assert "rms_length" in str(report)
    assert not calls
    assert report.evidence("rms_length") == [{"image_id": 0, "caption": "dog", "first": "d"}]


def test_the_signature_ignores_the_captions_their_order_and_the_spelling_of_ids():
    assert signature({"2.jpg": "a bus", "0001": ["a bed", "a bag"]}, QUESTIONS[::-1]) == signature()
    assert signature(spec="qa_f1:no_answer_threshold=2") == signature(spec="qa_f1:no_answer_threshold=2.0")


def test_the_signature_follows_whatever_changes_the_number():
    other_reader = LastWordReader()
    other_reader.signature = {"model": "mine", "revision": "2"}
    changed = [
        signature(questions=[*QUESTIONS[:2], {**QUESTIONS[2], "answers": ["crate"]}]),
        signature({2: "a box"}, QUESTIONS[2:]),
        signature(spec="qa_f1:no_answer_threshold=2"),
        signature(reader=other_reader),
    ]
    assert signature() not in changed
