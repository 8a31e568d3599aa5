import json
import pickle
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import Answer, CapwapWarning, InputError, PluginError, QAPair, SetupError, compare, reward, score
from capwap_eval.testing import check_metric
from capwap_plugins._vqa import vqa_accuracy
from capwap_plugins.accuracy import options_of

CAPTION = "A black dog sleeps on a red sofa."
COLOUR = {"question": "What colour is the sofa?", "choices": ["red", "blue", "green", "pink"], "answer": "A"}
CAT = {"question": "What does the cat wear?", "choices": ["hat", "scarf", "collar", "bow"], "answer": 2}


class Looker:
    """Picks an option that the caption has. Otherwise it cannot tell, or takes the first in the alphabet if it must."""

    def read(self, pairs):
        return [Answer(caption.split()[-1], 5.0) for _, caption in pairs]

    def choose(self, questions):
        found = []
        for _, options, caption, may_decline in questions:
            said = [each for each in options if each in caption.lower()]
            pick = said[0] if said else None if may_decline else min(options)
            found.append([float(each == pick) for each in (*options, None)])
        return found


class Says:
    def __init__(self, text, log_odds=5.0):
        self.answer = Answer(text, log_odds)

    def read(self, pairs):
        return [self.answer] * len(pairs)


def accuracy(question, reader, caption=CAPTION, options=""):
    return score([caption], [[question]], metrics={"it": f"qa_accuracy{options}"}, reader=reader)["it"]


def test_it_follows_the_contract():
    check_metric("qa_accuracy", reader=Looker())


@pytest.mark.parametrize("answer", ["A", "a", 0, "red", "Red."])
def test_the_answer_is_a_letter_a_position_or_the_text(answer):
    assert accuracy(COLOUR | {"answer": answer}, Looker()) == 1
    assert accuracy(COLOUR | {"answer": answer}, Looker(), "A blue sofa.") == 0


@given(st.permutations(COLOUR["choices"]))
def test_the_order_shown_does_not_depend_on_the_files(choices):
    shown = options_of(QAPair(COLOUR["question"], ("red",), choices=tuple(choices)))
    assert shown == options_of(QAPair(COLOUR["question"], ("pink",), choices=tuple(COLOUR["choices"])))


def test_each_place_is_as_likely_and_an_option_that_names_others_keeps_its_sense():
    places = [options_of(QAPair(f"Q{n}?", ("a1",), choices=("a1", "b1", "c1", "d1"))).index("a1") for n in range(400)]
    assert all(70 < places.count(each) < 130 for each in range(4))
    for n in range(20):
        assert options_of(QAPair(f"{n}?", ("x",), choices=("All of the above", "x", "y")))[-1] == "All of the above"
        assert options_of(QAPair(f"{n}?", ("y",), choices=("y", "x", "Both A and B"))) == ["y", "x", "Both A and B"]


def test_cannot_tell_earns_nothing_or_captionqas_credit():
    assert accuracy(CAT, Looker()) == 0
    assert accuracy(CAT, Looker(), options=":cannot_tell=credit") == pytest.approx(1 / 4 + 0.05)
    assert accuracy(CAT | {"answer": "bow"}, Looker(), options=":cannot_tell=off") == 1
    asked = {"question": "Is it wet?", "answers": ["no"]}
    assert [accuracy(asked, Looker(), options=each) for each in ("", ":cannot_tell=credit")] == [0, 1]
    assert reward("qa_accuracy:cannot_tell=credit", reader=Looker())([""], qa_pairs=[[CAT]]) == [0]
    with pytest.raises(InputError, match="cannot_tell"):
        accuracy(CAT, Looker(), options=":cannot_tell=maybe")


@pytest.mark.parametrize(
    ("said", "gold"),
    [("3", "three"), ("Three.", 3), ("the T-shirt", "t shirt"), ("1,000", "1000"), ("dont walk", "don't walk")],
)
def test_open_answers_are_normalised_as_in_vqa(said, gold):
    assert accuracy(("What?", gold), Says(said)) == 1
    assert accuracy(("What?", gold), Says("1.5")) == 0


def test_the_papers_metrics_keep_squads_rule():
    report = score([CAPTION], [[("How many?", "three")]], metrics=["qa_em", "qa_accuracy"], reader=Says("3"))
    assert dict(report) == {"qa_em": 0, "qa_accuracy": 1}
    assert accuracy(("How many women sit?", "2"), Says("two women")) == 1


def test_ten_answers_give_soft_accuracy_and_any_other_number_full_credit():
    found = [vqa_accuracy("red", ["red"] * n + ["blue"] * (10 - n)) for n in range(6)]
    assert found == pytest.approx([0, 0.3, 0.6, 0.9, 1, 1])
    assert accuracy(("What?", ["red"] * 2 + ["blue"] * 8), Says("red")) == pytest.approx(0.6)
    assert accuracy(("What?", ["red", "blue", "blue"]), Says("red")) == 1


def test_an_unanswerable_question_is_earned_by_saying_that_the_picture_is_unreadable():
    asked, blurred = ("When does it expire?", ["unanswerable"] * 6 + ["unsuitable"] * 4), "The label is too blurry."
    for reader in (Says("soon", -3.0), Says("unanswerable")):
        assert [accuracy(asked, reader, each) for each in (blurred, CAPTION)] == [1, 0]
    assert accuracy(asked, Says("May"), blurred) == 0


def test_the_report_says_what_an_empty_caption_gets():
    report = score(
        [CAPTION], [[COLOUR, CAT | {"answer": "bow"}]], metrics="qa_accuracy:cannot_tell=off", reader=Looker()
    )
    assert "From an empty caption, the reader gets a qa_accuracy of 50.00" in " ".join(str(report).split())
    assert [each["without_caption"] for each in report.evidence("qa_accuracy:cannot_tell=off")] == [0, 1]


def test_it_is_a_default_where_questions_have_choices():
    assert "qa_accuracy" in score([CAPTION], iter([[COLOUR]]), reader=Looker())
    assert "qa_accuracy" in score([{"image_id": 1, "caption": CAPTION, "qa_pairs": [COLOUR]}], reader=Looker())
    assert "qa_accuracy" not in score([CAPTION], [[("What?", "red")]], reader=Looker())


def test_as_a_default_it_gives_way_where_its_model_cannot_be_had(monkeypatch):
    def opened(name, *_):
        if "flan" in name:
            raise SetupError("It needs torch.")
        return Looker()

    monkeypatch.setattr("capwap_eval._models.reader.loading._kept_reader", opened)
    with pytest.warns(CapwapWarning, match="qa_accuracy is left out. It needs torch"):
        assert score([CAPTION], [[COLOUR]])["answer_present"] == 1
    with pytest.raises(SetupError):
        score([CAPTION], [[COLOUR]], metrics=["qa_accuracy", "qa_f1"])


def test_a_reader_that_only_reads_is_matched_to_an_option():
    readers = Says("a red one"), Says("red", -1.0), Says("red or blue"), Says("wood")
    assert [accuracy(COLOUR, each) for each in readers] == [1, 0, 0, 0]
    with pytest.warns(CapwapWarning, match=r"named no option.* for 1 of 1 questions"):
        assert accuracy(COLOUR, Says("wood"), options=":cannot_tell=off") == 0


def test_faults_in_questions_and_readers_are_named():
    with pytest.warns(CapwapWarning, match="none of their question's choices. That is so for 2 questions"):
        assert score([CAPTION], [[COLOUR | {"answer": "teal"}] * 2], metrics="qa_accuracy", reader=Says("teal"))
    with pytest.raises(InputError, match="none of the choices"):
        accuracy(COLOUR | {"answer": "E"}, Looker())
    with pytest.raises(InputError, match="the limit is 25"):
        accuracy(COLOUR | {"choices": [f"c{n}" for n in range(26)]}, Looker())
    broken = Looker()
    broken.choose = lambda questions: [[1.0]] * len(questions)
    with pytest.raises(PluginError, match="a probability for each option"):
        accuracy(COLOUR, broken)


def test_reports_on_other_choices_are_not_compared():
    one, other = (
        score([CAPTION], [[COLOUR | {"choices": ["red", each]}]], metrics="qa_accuracy", reader=Looker())
        for each in ("blue", "pink")
    )
    with pytest.raises(InputError, match="not comparable"):
        compare(one, other)


def test_peoples_own_answers_do_not_make_a_wrong_choice_right():
    asked = {"question": "Which?", "choices": ["red", "pink"], "correct_choice_idx": 1, "direct_answers": ["red"]}
    assert [accuracy(asked, Looker(), each) for each in ("A red sofa.", "A pink sofa.")] == [0, 1]


def test_qa_gain_takes_off_what_the_reader_would_have_guessed():
    gain = reward("qa_gain", {1: [COLOUR], 2: [COLOUR | {"answer": "blue"}]}, reader=Looker())
    captions = ["A red sofa.", "A blue sofa.", "A sofa."]
    assert gain(captions, [1] * 3) == [1, 0, 0]
    assert pickle.loads(pickle.dumps(gain))(captions, [2] * 3) == [-1, 0, 0]


def letter_of(request, word):
    return next((line[0] for line in request.text.splitlines() if line[1:] == f". {word}"), "A")


def test_a_served_reader_chooses_reads_and_keeps_to_the_cap(chat_server):
    chat_server.answer = lambda asked: (
        {letter_of(asked, "red"): 0.9, "Z": 0.1} if asked.body.get("logprobs") else "Dog."
    )
    questions = [[COLOUR, ("Which animal sleeps?", "dog")]]
    with pytest.raises(InputError, match=r"max.requests"):
        score([CAPTION], questions, metrics="qa_accuracy", reader=chat_server.url, max_requests=1)
    report = score([CAPTION], questions, metrics=["qa_accuracy", "qa_f1"], reader=chat_server.url)
    assert dict(report) == {"qa_accuracy": 1, "qa_f1": 0.5}
    assert "mock" in json.dumps(report.signature["qa_accuracy"]["reader"])


@pytest.mark.filterwarnings("ignore:.*with none of", "ignore:.*gave no log-probabilities")
def test_a_letter_past_the_last_and_a_reply_without_one_are_counted(chat_server):
    replies = {"One": "E", "Two": "I would rather not.", "Three": None}
    chat_server.answer = lambda asked: next(
        reply or letter_of(asked, "red") for word, reply in replies.items() if f"{word}?" in asked.text
    )
    questions = [{"question": f"{word}?", "choices": ["red", "blue"], "answer": "red"} for word in replies]
    with pytest.warns(CapwapWarning, match="a letter past the last one, for 2 of 3 questions"):
        report = score([CAPTION], [questions], metrics="qa_accuracy", reader=chat_server.url)
    assert report["qa_accuracy"] == pytest.approx(1 / 3)


def test_a_served_reader_keeps_sixteen_requests_in_flight(chat_server):
    together = threading.Barrier(16, timeout=30)

    def answer(request):
        if 1 < chat_server.requests.index(request) + 1 <= 17:  # the first goes alone
            together.wait()
        return {"A": 0.9, "B": 0.1}

    chat_server.answer = answer
    questions = [COLOUR | {"question": f"What colour is sofa {n}?"} for n in range(10)]
    score([CAPTION], [questions], metrics="qa_accuracy", reader=chat_server.url)
    assert len(chat_server.requests) == 20
    assert not together.broken


@pytest.mark.slow
def test_the_default_reader_answers_every_kind_from_the_right_caption_alone():
    questions = [COLOUR, ("Is the dog black?", "yes"), ("How many women are sitting?", "2")]
    captions = {"own": f"{CAPTION} Two women are sitting beside it.", "other": "A yellow bus waits in the rain."}
    report = score(captions, dict.fromkeys(captions, questions), metrics="qa_accuracy")
    assert [row["qa_accuracy"] for row in report.per_caption] == [1, pytest.approx(0, abs=0.34)]
    assert report.evidence("qa_accuracy")[3]["outcome"] == "cannot tell"
    assert report.signature["qa_accuracy"]["reader"]["model"] == "google/flan-t5-base"
