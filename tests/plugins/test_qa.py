import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capwap_eval import Answer, QAPair, score
from support import CAPTIONS, QUESTIONS, LastWordReader

PIECES = ["a", "An", "the", "dog", "Dog", "dogs", "red", "caf\u00e9", "3", " ", " ", " ", ".", "-", "'s", "_", "\u2019"]
phrases = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
golds = phrases.filter(lambda text: any(letter.isalnum() for word in QAPair.words(text) for letter in word))


class Always:
    def __init__(self, text, log_odds=0.0):
        self.answer = Answer(text, log_odds)

    def read(self, pairs):
        return [self.answer] * len(pairs)


@pytest.mark.slow
@given(phrases, st.lists(golds, min_size=1, max_size=3))
def test_exact_match_and_f1_equal_torchmetrics(answer, answers):
    from torchmetrics.functional.text import squad

    report = score(["a caption"], [[("What?", answers)]], reader=Always(answer))
    expected = squad({"prediction_text": answer, "id": "1"}, {"answers": {"text": answers}, "id": "1"})
    assert report["qa_em"] == pytest.approx(expected["exact_match"].item() / 100)
    assert report["qa_f1"] == pytest.approx(expected["f1"].item() / 100)


@given(phrases, golds, phrases)
def test_an_answer_inside_a_caption_is_present(before, gold, after):
    assert score([f"{before} {gold} {after}"], [[("What?", gold)]], metrics="answer_present")["answer_present"] == 1


@pytest.mark.parametrize(
    ("caption", "present"),
    [("A Red, sofa.", 1), ("red the sofa", 1), ("a sofa, red", 0), ("a red leather sofa", 0), ("a tired sofa", 0)],
)
def test_answer_present_needs_whole_words_side_by_side(caption, present):
    assert score([caption], [[("What?", "a red sofa")]], metrics="answer_present")["answer_present"] == present


@pytest.mark.parametrize(("log_odds", "supported"), [(-9.0, 0), (2.0, 0), (2.01, 1)])
def test_support_needs_log_odds_above_the_threshold(log_odds, supported):
    metrics = ["capwap", "qa_f1:no_answer_threshold=2"]
    report = score(["a red sofa"], [[("What colour?", "red")]], metrics=metrics, reader=Always("red", log_odds))
    assert report["qa_em"] == report["qa_f1"] == 1
    assert report["qa_supported"] == report["qa_f1:no_answer_threshold=2.0"] == supported


def test_the_mean_is_over_questions_and_not_images():
    assert score(CAPTIONS, QUESTIONS, reader=LastWordReader())["qa_em"] == 1 / 3


def test_evidence_has_the_answer_its_log_odds_and_the_best_gold():
    questions = [{"image_id": 7, "question": "What?", "answers": ["couch", "red sofa"], "question_id": 70}]
    assert score({7: "a sofa"}, questions, reader=Always("sofa", 1.5)).evidence("qa_f1") == [
        {
            "image_id": 7,
            "caption": "a sofa",
            "question": "What?",
            "question_id": 70,
            "best_gold": "red sofa",
            "score": 2 / 3,
            "answer": "sofa",
            "log_odds": 1.5,
        }
    ]


def test_the_metrics_their_evidence_and_their_groups_cost_one_reader_pass():
    reader = LastWordReader()
    report = score(CAPTIONS, [{**each, "group": each["question"]} for each in QUESTIONS], reader=reader)
    assert len(report.groups) == len(report.evidence("qa_supported")) == 3
    assert [len(call) for call in reader.calls] == [3]


class Quoting:
    """Answers with any run of the caption's words, where a word also ends at a digit or a mark."""

    def __init__(self, first, count, extractive):
        self.first, self.count, self.extractive, self.pairs = first, count, extractive, []

    def read(self, pairs):
        self.pairs += pairs
        parts = [re.findall(r"\s*(?:[^\W\d_]+|\S)", caption) for _, caption in pairs]
        return [Answer("".join(each[self.first % len(each) :][: self.count]), 3.0) for each in parts]


@pytest.mark.slow
@settings(max_examples=300)
@given(golds, st.lists(golds, min_size=1, max_size=3), st.integers(0, 9), st.integers(1, 4))
def test_sparing_an_extractive_reader_changes_no_score(caption, answers, first, count):
    questions = [[("What?", answer) for answer in answers]]
    spared, whole = (score([caption], questions, reader=Quoting(first, count, flag)) for flag in (True, False))
    assert dict(spared) == dict(whole)


def test_a_question_that_cannot_score_is_read_only_for_its_evidence():
    reader = Quoting(1, 1, extractive=True)
    report = score(["a dog is sitting"], [[("Who?", "the dog"), ("Where?", "in bed")]], reader=reader)
    assert (report["qa_f1"], [question for question, _ in reader.pairs]) == (0.5, ["Who?"])
    assert [each["answer"].strip() for each in report.evidence("qa_f1")] == ["dog", "dog"]
    assert [question for question, _ in reader.pairs] == ["Who?", "Where?"]
