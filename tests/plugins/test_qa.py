import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capwap_eval import Answer, CapwapWarning, QAPair, load_reader, reward, score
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


@pytest.mark.parametrize(
    ("answer", "caption", "place"),
    [
        ("Red", "a bored\n\nred dog", (9, 12)),
        ("dog, cat.", "a dog , cat", (2, 11)),
        ("(a+", "so (a+", (3, 6)),
        ("\u72d7", "\u4e00\u53ea\u72d7", (2, 3)),
        ("", "a dog", (None, None)),
        ("red", "a bored dog", (None, None)),
    ],
)
def test_evidence_has_the_place_of_the_answer_in_the_caption_as_written(answer, caption, place):
    [found] = score([caption], [[("What?", "dog")]], reader=Always(answer, 1.5), metrics="qa_f1").evidence("qa_f1")
    assert (found.get("start"), found.get("end")) == place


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
            "start": 2,
            "end": 6,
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


@pytest.mark.parametrize(
    ("caption", "gold", "present"),
    [
        ("A sign says \u201cSTOP\u201d.", "stop", 1),
        ("A sign says \u2018STOP\u2019\u2026", "stop", 1),
        ("A sign\u2014stop\u2014is red", "stop", 1),
        ("A sign says STOP", "\u00abstop\u00bb", 1),
        ("The man\u2019s hat", "man's hat", 1),
        ("The man's hat", "man\u2019s hat", 1),
        ("The man\u2019s hat", "s hat", 0),
        ("A t\u2011shirt", "T-shirt", 1),
        ("It is 3\u20132", "3-2", 1),
        ("A Coke\u2122 at 25\u00b0", "coke at 25", 1),
        ("A caf\u00e9", "caf", 0),
        ("一只黑狗在跑。", "黑狗", 1),
        ("一只黑狗在跑。", "黑猫", 0),
    ],
)
def test_answer_present_reads_typographic_punctuation(caption, gold, present):
    assert score([caption], [[("What?", gold)]], metrics="answer_present")["answer_present"] == present


def test_the_readers_metrics_keep_squads_normalisation():
    report = score(["a sign"], [[("What?", "stop")]], metrics=["qa_em", "qa_f1"], reader=Always("\u201cstop\u201d"))
    assert (dict(report), QAPair.words("\u201cStop\u201d")) == ({"qa_em": 0, "qa_f1": 0}, ["\u201cstop\u201d"])


YES_NO = [[("Is the dog black?", "yes"), ("Is the sofa blue?", ["no", "No", "maybe"])]]


@pytest.mark.parametrize("metrics", ["capwap", "qa_f1", "answer_present"])
def test_yes_or_no_questions_warn_once_of_what_can_score_them(metrics):
    made = reward(metrics, reader=Quoting(1, 1, extractive=True))
    with pytest.warns(CapwapWarning, match="Is the dog black.*generative reader.*flan-t5-base") as caught:
        assert made([CAPTIONS[1]], qa_pairs=YES_NO) == made([CAPTIONS[1]], qa_pairs=YES_NO) == [0]
    assert len(caught) == 1


def test_other_questions_and_other_readers_do_not_warn_of_yes_or_no():
    questions = [[("What does the sign say?", "no"), ("Is it a cat or a dog?", ["dog", "dog", "yes"])]]
    assert score(["a dog and a no"], questions, metrics="answer_present")["answer_present"] == 1
    assert score([CAPTIONS[1]], YES_NO, metrics="qa_em", reader=Always("yes"))["qa_em"] == 0.5


@pytest.mark.slow
def test_the_reader_that_the_warning_names_answers_yes_or_no_and_its_small_kin_warns():
    assert score([CAPTIONS[1]], YES_NO, metrics="qa_em", reader="google/flan-t5-base")["qa_em"] == 1
    with pytest.warns(CapwapWarning, match="does not answer yes or no"):
        score([CAPTIONS[1]], YES_NO, metrics="qa_em", reader="google/flan-t5-small")


@pytest.mark.slow
def test_a_reader_that_never_abstains_warns_where_a_threshold_relies_on_it():
    reader = load_reader("distilbert/distilbert-base-cased-distilled-squad")
    assert score(CAPTIONS, QUESTIONS, metrics="qa_f1", reader=reader)["qa_f1"] > 0.5
    for metrics in ("qa_supported", "qa_f1:no_answer_threshold=0"):
        made = reward(metrics, QUESTIONS, reader=reader)
        with pytest.warns(CapwapWarning, match="never abstains") as caught:
            assert made([CAPTIONS[1]], [1]) == made([CAPTIONS[1]], [1]) == [0.5]
        assert len(caught) == 1
    assert score(CAPTIONS, QUESTIONS, metrics={"it": "qa_f1:no_answer_threshold=-20"})["it"] > 0.5  # the default
